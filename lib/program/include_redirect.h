/* Drivers look in the working directory before any folder that an option names, and a library may not change
 * that directory. So if a file there would hide a header of the kernel file's, the compiler gets copies of
 * the kernel file and its headers in memory, whose includes name each other outright. */
#ifndef LIB_PROGRAM_INCLUDE_REDIRECT_H
#define LIB_PROGRAM_INCLUDE_REDIRECT_H

#include "clpool.h"

#define DESCRIPTOR_FOLDER "/proc/self/fd/"

struct file_copy;

/* This starts zeroed. */
struct redirection {
    struct file_copy *copies;
    char source[48]; /* This is to be compiled instead of the kernel file's text, unless it is empty. */
};

/* `text` is that of the file at `path`, which lies in `folder`. On failure too, call redirection_end. */
clpool_status redirection_begin(struct redirection *redirection, const char *path, const char *folder,
                                const char *text, clpool_error *error);
void redirection_end(struct redirection *redirection);

/* Returns the path of the file whose copy is open as `descriptor`, or null. */
const char *redirection_original(const struct redirection *redirection, int descriptor);

#endif
