#include "lib/pool/trace_file.h"

#include "lib/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { MOST_TRIES = 10000 };

static bool name_file(struct trace_file *file, const char *path, unsigned number) {
    const char *slash = strrchr(path, '/');
    const char *extension = strrchr(slash ? slash : path, '.');
    struct text name = text_into(file->path, sizeof file->path);
    if (number == 1)
        text_add(&name, "%s", path);
    else if (extension)
        text_add(&name, "%.*s.%u%s", (int)(extension - path), path, number, extension);
    else
        text_add(&name, "%s.%u", path, number);
    return name.length < name.capacity;
}

/* Returns an errno, or 0. */
static int open_file(struct trace_file *file, const char *path, unsigned number) {
    for (unsigned last = number + MOST_TRIES; number < last; number++) {
        if (!name_file(file, path, number))
            return ENAMETOOLONG;
        file->descriptor = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
        if (file->descriptor < 0)
            return errno;
        if (flock(file->descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
            if (ftruncate(file->descriptor, 0) != 0 &&
                errno != EINVAL) /* A pipe cannot be cut, and need not be. */
                file->failure = errno;
            return 0;
        }
        close(file->descriptor);
    }
    return EBUSY;
}

static clpool_status refuse(const struct trace_file *file, const char *reason, clpool_error *error) {
    return FAIL(error, CLPOOL_ERROR_FILE, "the trace cannot be written to %.2048s: %s", file->path, reason);
}

clpool_status trace_file_start(struct trace_file *file, const char *path, atomic_uint *taken,
                               void *(*write_all)(void *), void *argument, clpool_error *error) {
    int failure = open_file(file, path, taken ? atomic_fetch_add(taken, 1) + 1 : 1);
    if (failure)
        return refuse(file, strerror(failure), error);
    file->pending = text_into(file->buffer, sizeof file->buffer);
    if (thread_start(&file->writer, "clpool-trace", write_all, argument))
        return CLPOOL_OK;
    close(file->descriptor);
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY, "the system will not start the trace's thread");
}

static void flush(struct trace_file *file) {
    for (size_t done = 0; done < file->pending.length && !file->failure;) {
        ssize_t written = write(file->descriptor, file->buffer + done, file->pending.length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            file->failure = errno;
    }
    file->pending = text_into(file->buffer, sizeof file->buffer);
}

void trace_file_make_room(struct trace_file *file) {
    if (file->pending.length > TRACE_BUFFER_BYTES - LONGEST_TRACE_ENTRIES)
        flush(file);
}

clpool_status trace_file_close(struct trace_file *file, uint64_t dropped, const char *entries,
                               clpool_error *error) {
    flush(file);
    if (close(file->descriptor) != 0 && !file->failure)
        file->failure = errno;
    if (file->failure)
        return refuse(file, strerror(file->failure), error);
    if (dropped)
        return FAIL(error, CLPOOL_ERROR_FILE,
                    "the trace in %.2048s lacks %" PRIu64 " %s: the file was too slow, or memory too short",
                    file->path, dropped, entries);
    return CLPOOL_OK;
}
