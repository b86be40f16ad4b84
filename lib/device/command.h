/* Commands as data, so that one can wait in a lane before it is handed to the driver. None blocks. */
#ifndef LIB_DEVICE_COMMAND_H
#define LIB_DEVICE_COMMAND_H

#include "lib/base/box.h"
#include "lib/device/compiler.h"

enum place_kind { PLACE_HOST, PLACE_BUFFER, PLACE_IMAGE };

/* Where a box starts. */
struct place {
    enum place_kind kind;
    uint32_t pixel_bytes; /* image */
    cl_mem memory;        /* buffer, image */
    union {
        struct {
            uintptr_t offset; /* an address on the host */
            struct pitches pitches;
        };
        size_t origin[3]; /* image, in pixels */
    };
};

static inline struct place place_on_host(const void *address, struct pitches pitches) {
    return (struct place){.kind = PLACE_HOST, .offset = (uintptr_t)address, .pitches = pitches};
}

static inline struct place place_in_buffer(cl_mem memory, uint64_t offset, struct pitches pitches) {
    return (struct place){.kind = PLACE_BUFFER, .memory = memory, .offset = offset, .pitches = pitches};
}

static inline char *place_address(const struct place *place) {
    return (char *)place->offset;
}

/* The place `done` bytes into the box, counted as if packed. */
struct place place_after(struct place place, struct box box, uint64_t done);

/* A kernel's arguments lie one after another: this header, then the value, padded with zeros to 8 bytes. */
struct packed_arg {
    uint32_t bytes;
    uint32_t has_value; /* local memory has none */
};

enum { MAX_DRIVER_PATTERN = 128 };

enum command_kind { COMMAND_MARKER, COMMAND_COPY, COMMAND_FILL, COMMAND_KERNEL, COMMAND_MAP, COMMAND_UNMAP };

struct command {
    enum command_kind kind;
    union {
        struct {
            cl_command_queue outside; /* optional: also waits for everything enqueued there */
        } marker;
        struct {
            struct place to, from; /* between a buffer and an image, the buffer's side is packed */
            struct box box;
        } copy;
        struct {
            cl_mem memory;
            uint64_t offset, bytes, pattern_bytes; /* the pattern is a power of two that divides the others */
            char pattern[MAX_DRIVER_PATTERN];
        } fill;
        struct {
            struct compiled_kernel *kernel;
            const void *args;
            cl_uint dimensions;
            size_t global[3], local[3], offset[3]; /* local[0] is 0 to leave it to the driver */
        } launch;
        struct {
            cl_mem memory;
            uint64_t offset, bytes;
            uint32_t access;
            void **address; /* set by the map, cleared by the unmap */
        } map;
    };
};

struct wait_list {
    cl_uint count;
    const cl_event *events;
};

/* On failure `event` is null. Commands of one kernel need a lock around them. */
cl_int command_enqueue(cl_command_queue queue, const struct command *command, struct wait_list waits,
                       cl_event *event);
cl_int queue_flush(cl_command_queue queue);

/* Makes what is enqueued from now on wait for the event. */
cl_int queue_hold_until(cl_command_queue queue, cl_event event);

/* "upload", "kernel" and so on. */
const char *command_name(const struct command *command);

#endif
