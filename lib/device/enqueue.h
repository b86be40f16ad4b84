/* Handing commands to the driver. None of these functions waits for the device. */
#ifndef LIB_DEVICE_ENQUEUE_H
#define LIB_DEVICE_ENQUEUE_H

#include "lib/base/box.h"
#include "lib/device/compiler.h"

/* Where a command goes, what it waits for, and where its event goes. */
struct enqueue_target {
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event; /* This is null for a command that is to have none. A failed call leaves it undefined. */
};

/* One end of a copy. */
struct endpoint {
    cl_mem memory; /* This is null on the host, where the position's offset is an address. */
    struct position position;
};

/* Whether the driver gets the copy as a plain range, and not as a box or an image. */
static inline bool copy_is_range(const struct position *to, const struct position *from, struct box box) {
    return !to->pixel_bytes && !from->pixel_bytes && box_is_packed(box, to->pitches) &&
           box_is_packed(box, from->pitches);
}

/* Between a buffer and an image, the buffer's side must be packed. */
cl_int enqueue_copy(struct enqueue_target target, const struct endpoint *to, const struct endpoint *from,
                    struct box box);

enum { MAX_DRIVER_PATTERN = 128 };

struct fill {
    uint64_t offset, bytes;
    uint64_t pattern_bytes; /* This is a power of two that divides the other two. */
    char pattern[MAX_DRIVER_PATTERN];
};

cl_int enqueue_fill(struct enqueue_target target, cl_mem memory, const struct fill *fill);

struct work_size {
    cl_uint dimensions;
    size_t global[3], offset[3];
    size_t local[3]; /* If the first is 0, the driver chooses. */
};

/* A kernel's arguments lie one after another: this header, then the value, padded with zeros to 8 bytes. */
struct packed_arg {
    uint32_t bytes;
    uint32_t has_value; /* Local memory has a size but no value. */
};

/* This needs device_lock_driver. */
cl_int enqueue_kernel(struct enqueue_target target, struct compiled_kernel *kernel, const void *packed_args,
                      const struct work_size *size);

/* `address` is set at once, but may be used only when the command has ended. */
cl_int enqueue_map(const struct device *device, struct enqueue_target target, cl_mem memory, uint64_t offset,
                   uint64_t bytes, uint32_t access, void **address);
cl_int enqueue_unmap(struct enqueue_target target, cl_mem memory, void *address);

/* Everything enqueued later waits for the barrier, on an out-of-order queue too. Keep its event until it
 * has ended, because PoCL aborts if a command that nobody refers to inherits a failure. */
cl_int enqueue_barrier(struct enqueue_target target);

/* Gives an event that ends when everything on the queue so far has. */
cl_int enqueue_fence(const struct device *device, cl_command_queue queue, cl_event *event);

/* This is enqueue_fence, and also starts the work. */
cl_int queue_capture(const struct device *device, cl_command_queue queue, cl_event *event);

cl_int queue_flush(cl_command_queue queue);

#endif
