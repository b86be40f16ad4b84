#include "lib/device/enqueue.h"

#include <string.h>

/* Every enqueue call ends with these three arguments. */
#define WAITS_AND_EVENT(target)                                                                              \
    (target).wait_count, (target).wait_count ? (target).waits : NULL, (target).event

static void *address_of(const struct endpoint *host) {
    ASSERT(!host->memory);
    return (void *)host->position.offset;
}

static bool is_image(const struct endpoint *endpoint) {
    return endpoint->position.pixel_bytes != 0;
}

/* This is a linear endpoint in the terms of the rect calls. A pitch that the box does not use is made
 * regular. */
struct rect {
    size_t origin[3];
    size_t row, slice;
};

static struct rect rect_of(const struct endpoint *endpoint, struct box box) {
    struct rect rect = {.row = endpoint->position.pitches.row, .slice = endpoint->position.pitches.slice};
    if (box.slices == 1) {
        rect.row = box.rows == 1 ? box.width : rect.row;
        rect.slice = rect.row * box.rows;
    }
    if (endpoint->memory) {
        rect.origin[0] = endpoint->position.offset % rect.row;
        rect.origin[1] = endpoint->position.offset % rect.slice / rect.row;
        rect.origin[2] = endpoint->position.offset / rect.slice;
    }
    return rect;
}

static cl_int copy_range(struct enqueue_target target, const struct endpoint *to, const struct endpoint *from,
                         size_t bytes) {
    if (!from->memory)
        return clEnqueueWriteBuffer(target.queue, to->memory, CL_FALSE, to->position.offset, bytes,
                                    address_of(from), WAITS_AND_EVENT(target));
    if (!to->memory)
        return clEnqueueReadBuffer(target.queue, from->memory, CL_FALSE, from->position.offset, bytes,
                                   address_of(to), WAITS_AND_EVENT(target));
    return clEnqueueCopyBuffer(target.queue, from->memory, to->memory, from->position.offset,
                               to->position.offset, bytes, WAITS_AND_EVENT(target));
}

static cl_int copy_rect(struct enqueue_target target, const struct endpoint *to, const struct endpoint *from,
                        struct box box) {
    size_t region[3] = {box.width, box.rows, box.slices};
    struct rect t = rect_of(to, box);
    struct rect f = rect_of(from, box);
    if (!from->memory)
        return clEnqueueWriteBufferRect(target.queue, to->memory, CL_FALSE, t.origin, f.origin, region, t.row,
                                        t.slice, f.row, f.slice, address_of(from), WAITS_AND_EVENT(target));
    if (!to->memory)
        return clEnqueueReadBufferRect(target.queue, from->memory, CL_FALSE, f.origin, t.origin, region,
                                       f.row, f.slice, t.row, t.slice, address_of(to),
                                       WAITS_AND_EVENT(target));
    return clEnqueueCopyBufferRect(target.queue, from->memory, to->memory, f.origin, t.origin, region, f.row,
                                   f.slice, t.row, t.slice, WAITS_AND_EVENT(target));
}

static cl_int copy_image(struct enqueue_target target, const struct endpoint *to, const struct endpoint *from,
                         struct box box) {
    const struct endpoint *image = is_image(to) ? to : from;
    const struct endpoint *other = image == to ? from : to;
    size_t region[3] = {box.width / image->position.pixel_bytes, box.rows, box.slices};
    if (is_image(other))
        return clEnqueueCopyImage(target.queue, from->memory, to->memory, from->position.origin,
                                  to->position.origin, region, WAITS_AND_EVENT(target));
    if (other->memory)
        return image == to
                   ? clEnqueueCopyBufferToImage(target.queue, from->memory, to->memory, from->position.offset,
                                                to->position.origin, region, WAITS_AND_EVENT(target))
                   : clEnqueueCopyImageToBuffer(target.queue, from->memory, to->memory, from->position.origin,
                                                region, to->position.offset, WAITS_AND_EVENT(target));
    struct rect host = rect_of(other, box);
    size_t slice = box.slices > 1 ? host.slice : 0; /* A 2D image demands 0. */
    return image == to ? clEnqueueWriteImage(target.queue, to->memory, CL_FALSE, to->position.origin, region,
                                             host.row, slice, address_of(from), WAITS_AND_EVENT(target))
                       : clEnqueueReadImage(target.queue, from->memory, CL_FALSE, from->position.origin,
                                            region, host.row, slice, address_of(to), WAITS_AND_EVENT(target));
}

cl_int enqueue_copy(struct enqueue_target target, const struct endpoint *to, const struct endpoint *from,
                    struct box box) {
    ASSERT((to->memory || from->memory) && box_bytes(box) > 0);
    if (copy_is_range(&to->position, &from->position, box))
        return copy_range(target, to, from, box_bytes(box));
    if (is_image(to) || is_image(from))
        return copy_image(target, to, from, box);
    return copy_rect(target, to, from, box);
}

cl_int enqueue_fill(struct enqueue_target target, cl_mem memory, const struct fill *fill) {
    ASSERT(fill->bytes > 0 && (fill->offset | fill->bytes) % fill->pattern_bytes == 0);
    return clEnqueueFillBuffer(target.queue, memory, fill->pattern, fill->pattern_bytes, fill->offset,
                               fill->bytes, WAITS_AND_EVENT(target));
}

/* A short value that is set already is not set again. */
static cl_int set_argument(const struct compiled_kernel *kernel, cl_uint index,
                           const struct packed_arg *arg) {
    struct set_argument wanted = {0};
    struct set_argument *set = &kernel->set[index];
    if (USUALLY(arg->has_value && arg->bytes <= sizeof wanted.value)) {
        wanted.bytes = arg->bytes;
        memcpy(&wanted.value, arg + 1, sizeof wanted.value);
        if (set->bytes == wanted.bytes && set->value == wanted.value)
            return CL_SUCCESS;
    }
    cl_int code = clSetKernelArg(kernel->kernel, index, arg->bytes, arg->has_value ? arg + 1 : NULL);
    *set = code == CL_SUCCESS ? wanted : (struct set_argument){0};
    return code;
}

static cl_int set_arguments(struct compiled_kernel *kernel, const char *at) {
    ASSERT_HELD(RANK_DRIVER);
    uint64_t releases = atomic_load(kernel->releases);
    if (RARELY(kernel->releases_when_set != releases))
        memset(kernel->set, 0, kernel->parameter_count * sizeof *kernel->set);
    kernel->releases_when_set = releases;
    cl_int code = CL_SUCCESS;
    for (cl_uint i = 0; i < kernel->parameter_count && code == CL_SUCCESS; i++) {
        const struct packed_arg *arg = (const void *)at;
        code = set_argument(kernel, i, arg);
        at += sizeof *arg + (arg->has_value ? round_up(arg->bytes, 8) : 0);
    }
    return code;
}

cl_int enqueue_kernel(struct enqueue_target target, struct compiled_kernel *kernel, const void *packed_args,
                      const struct work_size *size) {
    const size_t *offset = size->offset[0] | size->offset[1] | size->offset[2] ? size->offset : NULL;
    cl_int code = set_arguments(kernel, packed_args);
    if (RARELY(code != CL_SUCCESS))
        return code;
    return clEnqueueNDRangeKernel(target.queue, kernel->kernel, size->dimensions, offset, size->global,
                                  size->local[0] ? size->local : NULL, WAITS_AND_EVENT(target));
}

cl_int enqueue_map(const struct device *device, struct enqueue_target target, cl_mem memory, uint64_t offset,
                   uint64_t bytes, uint32_t access, void **address) {
    ASSERT(bytes > 0);
    cl_int code;
    if (device->traits.maps_in_call && target.wait_count) {
        if ((code = clEnqueueBarrierWithWaitList(target.queue, target.wait_count, target.waits, NULL)))
            return code;
        target.wait_count = 0;
    }
    cl_map_flags flags = access & CLPOOL_WRITE ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ;
    *address = clEnqueueMapBuffer(target.queue, memory, CL_FALSE, flags, offset, bytes,
                                  WAITS_AND_EVENT(target), &code);
    return code;
}

cl_int enqueue_unmap(struct enqueue_target target, cl_mem memory, void *address) {
    ASSERT(address);
    return clEnqueueUnmapMemObject(target.queue, memory, address, WAITS_AND_EVENT(target));
}

cl_int enqueue_barrier(struct enqueue_target target) {
    ASSERT(target.event);
    return clEnqueueBarrierWithWaitList(target.queue, WAITS_AND_EVENT(target));
}

cl_int enqueue_fence(const struct device *device, cl_command_queue queue, cl_event *event) {
    ASSERT(event);
    return device->traits.delays_kernel_events ? clEnqueueBarrierWithWaitList(queue, 0, NULL, event)
                                               : clEnqueueMarkerWithWaitList(queue, 0, NULL, event);
}

cl_int queue_capture(const struct device *device, cl_command_queue queue, cl_event *event) {
    cl_int code = enqueue_fence(device, queue, event);
    if (code == CL_SUCCESS && (code = clFlush(queue)) != CL_SUCCESS)
        clReleaseEvent(*event);
    return code;
}

cl_int queue_flush(cl_command_queue queue) {
    return clFlush(queue);
}
