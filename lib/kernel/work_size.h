/* Checking a launch's work sizes, and choosing the work-group size if the caller has not. */
#ifndef LIB_KERNEL_WORK_SIZE_H
#define LIB_KERNEL_WORK_SIZE_H

#include "lib/kernel/program.h"

struct work_size {
    cl_uint dimensions;
    size_t global[3], local[3], offset[3]; /* local[0] is 0 to leave it to the driver */
    bool is_empty;
};

clpool_status work_size_settle(const struct device *device, const struct kernel *kernel,
                               const clpool_range *range, struct work_size *size, clpool_error *error);

#endif
