/* The file of a trace, and the text that has yet to be written to it. One thread at a time uses it. */
#ifndef LIB_POOL_TRACE_FILE_H
#define LIB_POOL_TRACE_FILE_H

#include "lib/base/text.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

enum { TRACE_BUFFER_BYTES = 256 * 1024, LONGEST_TRACE_ENTRIES = 16 * 1024 };

struct trace_file {
    pthread_t writer;
    int descriptor;
    int failure; /* This is the first errno. */
    struct text pending;
    char path[PATH_MAX];
    char buffer[TRACE_BUFFER_BYTES];
};

/* Opens the first file that no other pool is writing, and starts the thread that writes it. The first is the
 * path itself, and then come "trace.2.json" and so on. Unless `taken` is null, it counts the pools that have
 * had this path, whose files are passed over too. */
clpool_status trace_file_start(struct trace_file *file, const char *path, atomic_uint *taken,
                               void *(*write_all)(void *), void *argument, clpool_error *error);

/* Writes the pending text out if there may not be room for LONGEST_TRACE_ENTRIES more. */
void trace_file_make_room(struct trace_file *file);

/* This is for when the writer has been joined. `dropped` counts the `entries` that never reached it. */
clpool_status trace_file_close(struct trace_file *file, uint64_t dropped, const char *entries,
                               clpool_error *error);

#endif
