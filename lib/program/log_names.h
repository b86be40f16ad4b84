/* The compiler reaches some files and folders through descriptors, and its log names those. That tells the
 * caller nothing, so the real names are put back. */
#ifndef LIB_PROGRAM_LOG_NAMES_H
#define LIB_PROGRAM_LOG_NAMES_H

#include "lib/program/build.h"

/* Rewrites the log where it lies. If host memory is short, it stays as it is. */
void log_names_restore(const struct build *build, char *log, size_t capacity);

#endif
