/* Kernel source as users save it. */
#ifndef LIB_PROGRAM_SOURCE_FILE_H
#define LIB_PROGRAM_SOURCE_FILE_H

#include "clpool.h"

/* Both give plain UTF-8 with no byte-order mark and LF line ends, terminated, for host_free. Bytes of a
 * legacy 8-bit encoding pass unchanged: compilers accept them in comments and strings. */
clpool_status source_read_file(const char *path, char **text, clpool_error *error);
clpool_status source_copy_text(const char *given, char **text, clpool_error *error);

#endif
