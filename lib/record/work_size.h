/* Checking a launch's work sizes, and choosing the work-group size if the caller has not. */
#ifndef LIB_RECORD_WORK_SIZE_H
#define LIB_RECORD_WORK_SIZE_H

#include "lib/device/enqueue.h"
#include "lib/program/program.h"

#include <string.h>

/* Makes the range the kernel's last, unless it is refused. */
clpool_status work_size_check_anew(const struct device *device, struct kernel *kernel,
                                   const clpool_range *range, clpool_error *error);

/* This needs the pool's lock. */
static inline clpool_status work_size_check(const struct device *device, struct kernel *kernel,
                                            const clpool_range *range, struct work_size *size,
                                            clpool_error *error) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(range->size);
    if (RARELY(memcmp(range, &kernel->last_range.given, sizeof *range) != 0))
        TRY(work_size_check_anew(device, kernel, range, error));
    *size = kernel->last_range.size;
    return CLPOOL_OK;
}

static inline bool work_size_is_empty(const struct work_size *size) {
    return !size->global[0] || !size->global[1] || !size->global[2];
}

#endif
