#include "lib/device/command.h"

#include <string.h>

struct place place_after(struct place place, struct box box, uint64_t done) {
    uint64_t row = done / box.width;
    if (place.kind == PLACE_IMAGE) {
        place.origin[0] += done % box.width / place.pixel_bytes;
        place.origin[1] += row % box.rows;
        place.origin[2] += row / box.rows;
    } else {
        place.offset += box_row_offset(box, place.pitches, row) + done % box.width;
    }
    return place;
}

/* What every enqueue call ends with. */
struct target {
    cl_command_queue queue;
    struct wait_list waits;
    cl_event *event;
};
#define WAITS_AND_EVENT(target) (target).waits.count, (target).waits.events, (target).event

/* A linear place in the terms of the rect calls. A pitch that the box does not use is made regular. */
struct rect {
    size_t origin[3];
    size_t row, slice;
};

static struct rect rect_of(const struct place *place, struct box box) {
    struct rect rect = {.row = place->pitches.row, .slice = place->pitches.slice};
    if (box.slices == 1) {
        rect.row = box.rows == 1 ? box.width : rect.row;
        rect.slice = rect.row * box.rows;
    }
    if (place->kind == PLACE_BUFFER) {
        rect.origin[0] = place->offset % rect.row;
        rect.origin[1] = place->offset % rect.slice / rect.row;
        rect.origin[2] = place->offset / rect.slice;
    }
    return rect;
}

static cl_int copy_range(struct target target, const struct place *to, const struct place *from,
                         size_t bytes) {
    if (from->kind == PLACE_HOST)
        return clEnqueueWriteBuffer(target.queue, to->memory, CL_FALSE, to->offset, bytes,
                                    place_address(from), WAITS_AND_EVENT(target));
    if (to->kind == PLACE_HOST)
        return clEnqueueReadBuffer(target.queue, from->memory, CL_FALSE, from->offset, bytes,
                                   place_address(to), WAITS_AND_EVENT(target));
    return clEnqueueCopyBuffer(target.queue, from->memory, to->memory, from->offset, to->offset, bytes,
                               WAITS_AND_EVENT(target));
}

static cl_int copy_rect(struct target target, const struct place *to, const struct place *from,
                        struct box box) {
    size_t region[3] = {box.width, box.rows, box.slices};
    struct rect t = rect_of(to, box);
    struct rect f = rect_of(from, box);
    if (from->kind == PLACE_HOST)
        return clEnqueueWriteBufferRect(target.queue, to->memory, CL_FALSE, t.origin, f.origin, region, t.row,
                                        t.slice, f.row, f.slice, place_address(from),
                                        WAITS_AND_EVENT(target));
    if (to->kind == PLACE_HOST)
        return clEnqueueReadBufferRect(target.queue, from->memory, CL_FALSE, f.origin, t.origin, region,
                                       f.row, f.slice, t.row, t.slice, place_address(to),
                                       WAITS_AND_EVENT(target));
    return clEnqueueCopyBufferRect(target.queue, from->memory, to->memory, f.origin, t.origin, region, f.row,
                                   f.slice, t.row, t.slice, WAITS_AND_EVENT(target));
}

static cl_int copy_image(struct target target, const struct place *to, const struct place *from,
                         struct box box) {
    const struct place *image = to->kind == PLACE_IMAGE ? to : from;
    const struct place *other = image == to ? from : to;
    size_t region[3] = {box.width / image->pixel_bytes, box.rows, box.slices};
    if (other->kind == PLACE_IMAGE)
        return clEnqueueCopyImage(target.queue, from->memory, to->memory, from->origin, to->origin, region,
                                  WAITS_AND_EVENT(target));
    if (other->kind == PLACE_BUFFER)
        return image == to ? clEnqueueCopyBufferToImage(target.queue, from->memory, to->memory, from->offset,
                                                        to->origin, region, WAITS_AND_EVENT(target))
                           : clEnqueueCopyImageToBuffer(target.queue, from->memory, to->memory, from->origin,
                                                        region, to->offset, WAITS_AND_EVENT(target));
    struct rect host = rect_of(other, box);
    size_t slice = box.slices > 1 ? host.slice : 0; /* a 2D image demands 0 */
    return image == to ? clEnqueueWriteImage(target.queue, to->memory, CL_FALSE, to->origin, region, host.row,
                                             slice, place_address(from), WAITS_AND_EVENT(target))
                       : clEnqueueReadImage(target.queue, from->memory, CL_FALSE, from->origin, region,
                                            host.row, slice, place_address(to), WAITS_AND_EVENT(target));
}

static cl_int copy(struct target target, const struct place *to, const struct place *from, struct box box) {
    if (to->kind == PLACE_IMAGE || from->kind == PLACE_IMAGE)
        return copy_image(target, to, from, box);
    if (box_is_packed(box, to->pitches) && box_is_packed(box, from->pitches))
        return copy_range(target, to, from, box_bytes(box));
    return copy_rect(target, to, from, box);
}

static cl_int set_argument(const struct compiled_kernel *kernel, cl_uint index,
                           const struct packed_arg *arg) {
    struct set_argument wanted = {0};
    struct set_argument *set = &kernel->set[index];
    if (arg->has_value && arg->bytes <= sizeof wanted.value) {
        wanted.bytes = arg->bytes;
        memcpy(&wanted.value, arg + 1, sizeof wanted.value);
        if (set->bytes == wanted.bytes && set->value == wanted.value)
            return CL_SUCCESS;
    }
    cl_int code = clSetKernelArg(kernel->kernel, index, arg->bytes, arg->has_value ? arg + 1 : NULL);
    *set = code == CL_SUCCESS ? wanted : (struct set_argument){0};
    return code;
}

static cl_int launch(struct target target, const struct command *command) {
    struct compiled_kernel *kernel = command->launch.kernel;
    uint64_t releases = atomic_load(kernel->releases);
    if (kernel->releases_when_set != releases)
        memset(kernel->set, 0, kernel->parameter_count * sizeof *kernel->set);
    kernel->releases_when_set = releases;
    const char *at = command->launch.args;
    for (cl_uint i = 0; i < kernel->parameter_count; i++) {
        const struct packed_arg *arg = (const void *)at;
        cl_int code = set_argument(kernel, i, arg);
        if (code != CL_SUCCESS)
            return code;
        at += sizeof *arg + (arg->has_value ? round_up(arg->bytes, 8) : 0);
    }
    const size_t *offset = command->launch.offset;
    return clEnqueueNDRangeKernel(target.queue, kernel->kernel, command->launch.dimensions,
                                  offset[0] | offset[1] | offset[2] ? offset : NULL, command->launch.global,
                                  command->launch.local[0] ? command->launch.local : NULL,
                                  WAITS_AND_EVENT(target));
}

static cl_int map(struct target target, const struct command *command) {
    cl_int code;
    cl_map_flags flags = command->map.access & CLPOOL_WRITE ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ;
    *command->map.address =
        clEnqueueMapBuffer(target.queue, command->map.memory, CL_FALSE, flags, command->map.offset,
                           command->map.bytes, WAITS_AND_EVENT(target), &code);
    return code;
}

static cl_int unmap(struct target target, const struct command *command) {
    cl_int code = clEnqueueUnmapMemObject(target.queue, command->map.memory, *command->map.address,
                                          WAITS_AND_EVENT(target));
    if (code == CL_SUCCESS)
        *command->map.address = NULL;
    return code;
}

cl_int queue_flush(cl_command_queue queue) {
    return clFlush(queue);
}

cl_int queue_hold_until(cl_command_queue queue, cl_event event) {
    /* With an event of its own: PoCL aborts if a command without one inherits a failure. */
    cl_event barrier;
    cl_int code = clEnqueueBarrierWithWaitList(queue, 1, &event, &barrier);
    if (code == CL_SUCCESS)
        clReleaseEvent(barrier);
    return code;
}

static cl_int follow(cl_command_queue queue, cl_command_queue outside) {
    cl_event reached;
    cl_int code = clEnqueueMarkerWithWaitList(outside, 0, NULL, &reached);
    if (code != CL_SUCCESS)
        return code;
    code = clFlush(outside);
    if (code == CL_SUCCESS)
        code = queue_hold_until(queue, reached);
    clReleaseEvent(reached);
    return code;
}

static cl_int mark(struct target target, cl_command_queue outside) {
    cl_int code = outside ? follow(target.queue, outside) : CL_SUCCESS;
    return code != CL_SUCCESS ? code : clEnqueueBarrierWithWaitList(target.queue, WAITS_AND_EVENT(target));
}

static cl_int enqueue(struct target target, const struct command *command) {
    switch (command->kind) {
    case COMMAND_COPY:
        return copy(target, &command->copy.to, &command->copy.from, command->copy.box);
    case COMMAND_FILL:
        return clEnqueueFillBuffer(target.queue, command->fill.memory, command->fill.pattern,
                                   command->fill.pattern_bytes, command->fill.offset, command->fill.bytes,
                                   WAITS_AND_EVENT(target));
    case COMMAND_KERNEL:
        return launch(target, command);
    case COMMAND_MAP:
        return map(target, command);
    case COMMAND_UNMAP:
        return unmap(target, command);
    default:
        return mark(target, command->marker.outside);
    }
}

cl_int command_enqueue(cl_command_queue queue, const struct command *command, struct wait_list waits,
                       cl_event *event) {
    waits.events = waits.count ? waits.events : NULL;
    cl_int code = enqueue((struct target){queue, waits, event}, command);
    if (code != CL_SUCCESS)
        *event = NULL;
    return code;
}

const char *command_name(const struct command *command) {
    static const char *const names[] = {"marker", "copy", "fill", "kernel", "map", "unmap"};
    if (command->kind == COMMAND_COPY && command->copy.from.kind == PLACE_HOST)
        return "upload";
    if (command->kind == COMMAND_COPY && command->copy.to.kind == PLACE_HOST)
        return "download";
    return names[command->kind];
}
