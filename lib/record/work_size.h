/* Checking a launch's work sizes, and choosing the work-group size if the caller has not. */
#ifndef LIB_RECORD_WORK_SIZE_H
#define LIB_RECORD_WORK_SIZE_H

#include "lib/device/enqueue.h"
#include "lib/program/program.h"

clpool_status work_size_check(const struct device *device, const struct kernel *kernel,
                              const clpool_range *range, struct work_size *size, clpool_error *error);

static inline bool work_size_is_empty(const struct work_size *size) {
    return !size->global[0] || !size->global[1] || !size->global[2];
}

#endif
