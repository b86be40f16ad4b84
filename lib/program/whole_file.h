/* Reading a regular file in one piece. */
#ifndef LIB_PROGRAM_WHOLE_FILE_H
#define LIB_PROGRAM_WHOLE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct whole_file {
    char *data; /* A terminator follows `bytes`. Free this with host_free. */
    size_t bytes;
    struct stat status;
};

/* Returns 0, or an errno value and no data: EISDIR for a folder, ENODEV for a pipe or device, EFBIG beyond
 * `max_bytes`, EAGAIN if the file grew meanwhile. `open_flags` are added to those for reading. */
int whole_file_read(const char *path, int open_flags, size_t max_bytes, struct whole_file *file);

static inline bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif
