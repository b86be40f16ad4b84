/* Pinned memory is host memory that the device moves at full speed. Commands use only its address. */
#ifndef LIB_DEVICE_PINNED_H
#define LIB_DEVICE_PINNED_H

#include "lib/device/device.h"

enum { PINNED_ALIGNMENT = 128 }; /* The widest vector needs this. */

struct pinned {
    cl_mem memory;
    char *address;
    uint64_t bytes;
    void *mapped;                /* This is where the driver has mapped its own memory, or null. */
    struct wrapped_pages *pages; /* These are the pages of ours that `memory` wraps, or null. */
};

/* `bytes` may be up to the device's largest allocation. The address is a multiple of `alignment`, which is at
 * least a page, if they are that much less than the largest, and always of PINNED_ALIGNMENT. If
 * `is_cancelled` is not null, another thread may set it to make this fail soon. */
clpool_status pinned_create(struct device *device, uint64_t bytes, uint64_t alignment,
                            const atomic_bool *is_cancelled, struct pinned *pinned, clpool_error *error);

/* On NVIDIA this stalls every thread until the device is idle. */
void pinned_release(struct device *device, const struct pinned *pinned);

#endif
