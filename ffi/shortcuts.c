/* Calls that only join others, for the steps that every program takes. */
#include "lib/base/error.h"
#include "lib/exec/progress.h"

clpool_status clpool_buffer_from_host(clpool_pool *pool, clpool_type type, const void *data, uint64_t count,
                                      const char *label, clpool_buffer **buffer, clpool_error *error) {
    TRY(clpool_buffer_acquire(pool, type, count, 0, label, buffer, error));
    clpool_status status = clpool_upload(*buffer, 0, CLPOOL_HOST(.data = data, .count = count),
                                         CLPOOL_SUBMIT(.label = label), NULL, error);
    if (status != CLPOOL_OK) {
        clpool_release(*buffer);
        *buffer = NULL;
    }
    return status;
}

clpool_status clpool_download_wait(void *to, clpool_buffer *from, uint64_t offset, uint64_t count,
                                   clpool_error *error) {
    clpool_op *download;
    /* A wait that was refused after the submission would leave the device writing to the caller's memory. */
    TRY(progress_check_may_wait(error));
    TRY(clpool_download(CLPOOL_HOST(.data = to, .count = count), from, offset, NULL, &download, error));
    clpool_status status = clpool_op_wait(download, CLPOOL_FOREVER, error);
    clpool_release(download);
    return status;
}
