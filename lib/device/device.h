/* An open device: its context, queues and limits. */
#ifndef LIB_DEVICE_DEVICE_H
#define LIB_DEVICE_DEVICE_H

#include "lib/device/driver.h"

#include <stdatomic.h>
#include <stdbool.h>

/* All in order. The service queue maps slabs and forces allocations, and never waits for the others. */
enum queue_role { QUEUE_UPLOAD, QUEUE_COMPUTE, QUEUE_DOWNLOAD, QUEUE_SERVICE, QUEUE_COUNT };

struct device_limits {
    size_t group_extent[3];
    cl_ulong local_bytes, constant_bytes;
    size_t parameter_bytes;
    size_t image_2d[2], image_3d[3];
    cl_uint address_bits;
};

/* Fixed from open to close, but for the counters. */
struct device {
    clpool_device_info info;
    struct device_limits limits;
    char version[CLPOOL_MAX_NAME];
    cl_context context;
    cl_command_queue queues[QUEUE_COUNT];
    bool hangs_on_failed_wait; /* an event that has already failed must not enter a wait list */
    _Atomic uint64_t memory_objects_created, memory_objects_released;
};

/* Takes the device, context and trace settings from `config`. On failure too, call device_close. */
clpool_status device_open(struct device *device, const clpool_config *config, clpool_error *error);
void device_close(struct device *device);

/* Checks that the caller's queue is one of this device, and retains it. */
clpool_status device_retain_queue(const struct device *device, cl_command_queue queue, clpool_error *error);
void device_release_queue(cl_command_queue queue);

#endif
