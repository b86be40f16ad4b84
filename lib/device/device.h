/* An open device: its context, its limits and the traits of its driver. */
#ifndef LIB_DEVICE_DEVICE_H
#define LIB_DEVICE_DEVICE_H

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/device/driver.h"
#include "lib/device/traits.h"

#include <stdatomic.h>

struct device_limits {
    size_t group_extent[3];
    size_t parameter_bytes;
    size_t image_2d[2], image_3d[3];
    cl_uint address_bits;
};

/* All but the lock and the atomic fields are constant from open to close. */
struct device {
    clpool_device_info info;
    struct device_limits limits;
    char version[CLPOOL_MAX_NAME];
    cl_platform_id platform;
    cl_context context;
    struct driver_traits traits;
    uint32_t tells_free_memory; /* See headroom.h. */
    bool profiles;              /* Its queues time their commands. */
    cl_event past_event;        /* This is complete. It is made only if reads need something to wait for. */
    struct mutex driver_lock;
    /* This queue maps slabs and forces allocations, and never waits for another. */
    cl_command_queue service_queue;
    _Atomic cl_event last_unawaited; /* This is its latest command that nobody has waited for, or null. */
    _Atomic uint64_t memory_objects_created, memory_objects_released;
};

/* Takes the device, context and trace settings from `config`. On failure too, call device_close. */
clpool_status device_open(struct device *device, const clpool_config *config, clpool_error *error);
void device_close(struct device *device);

/* The route that a pool with this setting reports. */
static inline uint32_t device_transfer_in_use(const struct device *device, uint32_t transfer) {
    bool gains_by_staging = !device->info.shares_host_memory && !device->traits.ignores_pinning;
    return transfer != CLPOOL_TRANSFER_AUTO ? transfer
           : gains_by_staging               ? CLPOOL_TRANSFER_STAGED
                                            : CLPOOL_TRANSFER_DIRECT;
}

/* These go around each command's call. The lock guards the arguments that are set on the pool's kernels. */
static inline void device_lock_driver(struct device *device) {
    mutex_lock_spinning(&device->driver_lock, 50 * MICROSECOND);
}

static inline void device_unlock_driver(struct device *device) {
    mutex_unlock(&device->driver_lock);
}

/* These go around making or releasing a sub-buffer, which on some drivers must not meet a command's call. */
static inline void device_lock_sub_buffers(struct device *device) {
    if (device->traits.races_on_sub_buffers)
        device_lock_driver(device);
}

static inline void device_unlock_sub_buffers(struct device *device) {
    if (device->traits.races_on_sub_buffers)
        device_unlock_driver(device);
}

/* Makes an in-order queue. */
clpool_status device_create_queue(const struct device *device, cl_command_queue *queue, clpool_error *error);

/* Checks that the caller's queue is of the device's context, and retains it. */
clpool_status device_retain_queue(const struct device *device, cl_command_queue queue, clpool_error *error);
void device_release_queue(cl_command_queue queue);

#endif
