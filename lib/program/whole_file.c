#include "lib/program/whole_file.h"

#include "lib/base/host_alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

/* Asks for one byte more than is expected, since only that shows that the end was reached. */
static int read_to_end(int descriptor, size_t expected_bytes, struct whole_file *file) {
    while (file->bytes <= expected_bytes) {
        ssize_t got = read(descriptor, file->data + file->bytes, expected_bytes + 1 - file->bytes);
        if (got == 0)
            return 0;
        if (got > 0)
            file->bytes += (size_t)got;
        else if (errno != EINTR)
            return errno;
    }
    return EAGAIN;
}

static int read_descriptor(int descriptor, size_t max_bytes, struct whole_file *file) {
    if (fstat(descriptor, &file->status) != 0)
        return errno;
    if (!S_ISREG(file->status.st_mode))
        return S_ISDIR(file->status.st_mode) ? EISDIR : ENODEV;
    if ((uint64_t)file->status.st_size > max_bytes)
        return EFBIG;
    size_t expected_bytes = (size_t)file->status.st_size;
    file->data = host_alloc(expected_bytes + 1);
    return file->data ? read_to_end(descriptor, expected_bytes, file) : ENOMEM;
}

int whole_file_read(const char *path, int open_flags, size_t max_bytes, struct whole_file *file) {
    *file = (struct whole_file){0};
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | open_flags);
    if (descriptor < 0)
        return errno;
    int failure = read_descriptor(descriptor, max_bytes, file);
    (void)close(descriptor);
    if (failure) {
        host_free(file->data);
        file->data = NULL;
    }
    return failure;
}
