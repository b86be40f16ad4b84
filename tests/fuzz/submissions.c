/* The calls that submit work. As in calls.c, each draws into variables first. */
#include "tests/fuzz/caller.h"
#include "tests/layer/layer.h"

struct tail {
    const clpool_submit *submit;
    clpool_op **op;
    clpool_error *error;
};
#define TAIL(tail) (tail).submit, (tail).op, (tail).error

static const clpool_submit *draw_submit(void) {
    clpool_submit submit = {.flags = draw_enum(CLPOOL_NO_WAIT)};
    submit.label = draw_label();
    if (draw_slip()) {
        submit.wait_event_count = 1 + draw_below(2);
        submit.wait_events = draw_below(2) ? room(submit.wait_event_count * sizeof(void *)) : NULL;
    }
    clpool_submit *given = draw_descriptor(&submit, sizeof submit);
    if (given && given->size >= sizeof submit && draw_below(2))
        given->token = new_token(&given->release);
    return given;
}

static struct tail draw_tail(void) {
    const clpool_submit *submit = draw_submit();
    clpool_op **op = new_handle(OP);
    return (struct tail){submit, op, call_error()};
}

/* The library knows a staging region's bounds, so a pointer there may stray. */
static clpool_host draw_host_memory(uint64_t count) {
    clpool_host host = {.count = count, .flags = draw_enum(CLPOOL_LENT)};
    host.type = draw_type();
    host.reserved = draw_enum(0);
    host.staging = draw_below(4) == 3 ? draw_spare_handle(STAGING) : NULL;
    if (host.staging)
        host.data =
            draw_below(2) ? (void *)((uintptr_t)staging_address(host.staging) + draw_number(8) * 2) : NULL;
    else if (!draw_slip())
        host.data = draw_below(2) ? draw_shared_memory() : room_for(host.type, count);
    return host;
}

/* Never cut short, which would leave a pointer into a staging region without the region. */
static const clpool_host *draw_host(uint64_t count) {
    clpool_host host = draw_host_memory(count);
    const clpool_host *given = draw_descriptor(&host, sizeof host);
    return given && given->size < sizeof host && host.staging ? NULL : given;
}

/* Nothing reads registered memory, so any length will do, as will memory that is read-only or not there. */
static clpool_status host_register(void) {
    static const char read_only[] = "read-only";
    static const void *const odd[] = {NULL, read_only, (void *)1, (void *)INTPTR_MAX, (void *)UINTPTR_MAX};
    clpool_pool *pool = draw_handle(POOL);
    const void *data = draw_slip() ? DRAW_FROM(odd) : draw_shared_memory();
    uint64_t bytes = draw_slip() ? draw_number(0) : 8 * draw_number(255);
    const clpool_submit *submit = draw_submit();
    clpool_registration **registration = new_handle(REGISTRATION);
    uint32_t is_pinned = UINT32_MAX;
    bool asks = !draw_slip();
    clpool_status status =
        clpool_host_register(pool, data, bytes, submit, registration, asks ? &is_pinned : NULL, call_error());
    bool may_be_pinned = status == CLPOOL_OK && bytes > 0 && data != read_only;
    REQUIRE(!asks || is_pinned <= may_be_pinned, "`is_pinned` is %u after %s", is_pinned,
            clpool_status_name(status));
    return status;
}

/* ---- Transfers ---- */

static clpool_status upload_or_download(void) {
    clpool_buffer *buffer = draw_handle(BUFFER);
    uint64_t offset = draw_number(32);
    const clpool_host *host = draw_host(draw_number(100));
    struct tail tail = draw_tail();
    return draw_below(2) ? clpool_download(host, buffer, offset, TAIL(tail))
                         : clpool_upload(buffer, offset, host, TAIL(tail));
}

static clpool_status copy(void) {
    clpool_buffer *to = draw_handle(BUFFER);
    clpool_buffer *from = draw_handle(BUFFER);
    uint64_t to_offset = draw_number(64);
    uint64_t from_offset = draw_number(64);
    uint64_t count = draw_number(64);
    struct tail tail = draw_tail();
    return clpool_copy(to, to_offset, from, from_offset, count, TAIL(tail));
}

static const void *draw_pattern(uint64_t *bytes) {
    *bytes = draw_slip() ? draw_below(256) : 4 * draw_below(40);
    return draw_slip() ? NULL : room(*bytes);
}

static clpool_status fill(void) {
    clpool_buffer *to = draw_handle(BUFFER);
    uint64_t offset = draw_number(32);
    uint64_t count = draw_number(255);
    uint64_t bytes = 0;
    const void *pattern = draw_pattern(&bytes);
    struct tail tail = draw_tail();
    return clpool_fill(to, offset, count, pattern, bytes, TAIL(tail));
}

/* A host's count is all that bounds a pitched transfer, so here it is always true. */
static const clpool_rect *draw_rect(void) {
    enum { IN_BUFFER = 1, IN_IMAGE = 2, ON_HOST = 4 };
    uint32_t ends = draw_slip() ? draw_below(8) : 1U << draw_below(3);
    clpool_rect rect = {.reserved = draw_enum(0)};
    rect.buffer = ends & IN_BUFFER ? draw_spare_handle(BUFFER) : NULL;
    rect.image = ends & IN_IMAGE ? draw_spare_handle(IMAGE) : NULL;
    rect.host = ends & ON_HOST ? draw_host(4 * draw_below(256)) : NULL;
    for (uint32_t axis = 0; axis < 3; axis++)
        rect.origin[axis] = draw_number(2 - axis);
    if (ends != IN_IMAGE || draw_slip()) {
        rect.row_pitch = draw_number(24);
        rect.slice_pitch = draw_slip() ? draw_number(255) : rect.row_pitch * draw_number(12);
    }
    return draw_descriptor(&rect, sizeof rect);
}

static const uint64_t *draw_extent(void) {
    uint64_t *extent = room(3 * sizeof *extent);
    for (uint32_t axis = 0; axis < 3; axis++)
        extent[axis] = draw_number(7 - 3 * axis) ^ 1;
    return draw_slip() ? NULL : extent;
}

static clpool_status copy_rect(void) {
    const clpool_rect *to = draw_rect();
    const clpool_rect *from = draw_rect();
    const uint64_t *extent = draw_extent();
    struct tail tail = draw_tail();
    return clpool_copy_rect(to, from, extent, TAIL(tail));
}

static clpool_status fill_rect(void) {
    const clpool_rect *to = draw_rect();
    const uint64_t *extent = draw_extent();
    uint64_t bytes = 0;
    const void *pattern = draw_pattern(&bytes);
    struct tail tail = draw_tail();
    return clpool_fill_rect(to, extent, pattern, bytes, TAIL(tail));
}

/* ---- Launches ---- */

/* The kernels touch no memory, so they keep to any footprint. Half write nothing, as a const parameter needs.
 */
static const clpool_footprint *draw_footprint(void) {
    clpool_footprint footprint = {.reserved = draw_enum(0)};
    footprint.read_offset = draw_number(64);
    footprint.read_count = draw_number(64);
    footprint.write_offset = draw_number(64);
    footprint.write_count = draw_below(2) ? draw_number(64) : 0;
    return draw_descriptor(&footprint, sizeof footprint);
}

static clpool_arg draw_arg(uint32_t kind) {
    clpool_arg arg = {.kind = kind, .access = draw_below(4) == 3 ? draw_enum(3) : 0};
    if (kind == CLPOOL_ARG_HOST) {
        clpool_host host = draw_host_memory(draw_number(64));
        return (clpool_arg){kind, arg.access, host.type, host.flags, host.staging, host.data, host.count};
    }
    if (kind == CLPOOL_ARG_VALUE) {
        arg.type = draw_slip() ? draw_type() : CLPOOL_LONG;
        arg.data = draw_slip() ? NULL : room_for(arg.type, 1);
    } else if (kind == CLPOOL_ARG_LOCAL) {
        arg.type = draw_type();
        arg.count = draw_number(64);
    } else if (kind != CLPOOL_ARG_NULL) {
        arg.handle = draw_spare_handle(kind == CLPOOL_ARG_IMAGE     ? IMAGE
                                       : kind == CLPOOL_ARG_SAMPLER ? SAMPLER
                                                                    : BUFFER);
    }
    bool is_ranged = kind == CLPOOL_ARG_PARENT && draw_below(4) > 0;
    arg.flags = draw_enum(0) ^ (is_ranged ? CLPOOL_RANGED : 0);
    if (kind == CLPOOL_ARG_PARENT && (is_ranged ? draw_below(4) > 0 : draw_slip()))
        arg.data = draw_footprint();
    return arg;
}

static uint32_t draw_kind_for(const clpool_parameter_info *parameter) {
    static const uint32_t pointers[] = {CLPOOL_ARG_BUFFER, CLPOOL_ARG_HOST, CLPOOL_ARG_PARENT,
                                        CLPOOL_ARG_NULL};
    static const uint32_t values[] = {CLPOOL_ARG_VALUE, CLPOOL_ARG_OFFSET};
    if (draw_slip())
        return draw_enum(CLPOOL_ARG_OFFSET + 1);
    switch (parameter->kind) {
    case CLPOOL_PARAMETER_LOCAL:
        return CLPOOL_ARG_LOCAL;
    case CLPOOL_PARAMETER_VALUE:
        return DRAW_FROM(values);
    case CLPOOL_PARAMETER_IMAGE_2D:
        return CLPOOL_ARG_IMAGE;
    case CLPOOL_PARAMETER_SAMPLER:
        return CLPOOL_ARG_SAMPLER;
    default:
        return DRAW_FROM(pointers);
    }
}

/* The global size stays small, since a huge one is no error and would run for ever. */
static const clpool_range *draw_range(void) {
    clpool_range range = {.dimensions = draw_enum(3)};
    bool has_local = draw_below(2);
    range.flags = draw_enum(1) * CLPOOL_ROUND_UP;
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (axis > 0 && axis >= range.dimensions && !draw_slip())
            break;
        range.global[axis] = draw_below(9);
        range.local[axis] = has_local ? draw_number(2) : 0;
        range.offset[axis] = draw_number(1);
    }
    return draw_descriptor(&range, sizeof range);
}

static clpool_status launch(void) {
    enum { MOST_ARGS = 6 };
    clpool_kernel *kernel = draw_handle(KERNEL);
    clpool_kernel_info info = {.size = sizeof info};
    clpool_parameter_info parameters[MOST_ARGS] = {0};
    clpool_kernel_describe(kernel, &info, CLPOOL_ARRAY(parameters), NULL);
    uint32_t count = draw_slip() ? draw_below(MOST_ARGS + 1) : info.parameter_count;
    clpool_arg sound[MOST_ARGS];
    for (uint32_t index = 0; index < count; index++)
        sound[index] = draw_arg(draw_kind_for(&parameters[index]));
    struct array args = draw_array(sound, count, sizeof *sound);
    const clpool_range *range = draw_range();
    struct tail tail = draw_tail();
    return clpool_launch(kernel, range, args.items, args.count, args.stride, TAIL(tail));
}

/* ---- Mappings, loans and OpenCL objects ---- */

static clpool_status mapping_begin(void) {
    clpool_buffer *buffer = draw_handle(BUFFER);
    uint32_t access = draw_enum(3);
    clpool_mapping **mapping = new_handle(MAPPING);
    struct tail tail = draw_tail();
    return clpool_mapping_begin(buffer, access, mapping, TAIL(tail));
}

static clpool_status loan_begin(void) {
    clpool_pool *pool = draw_handle(POOL);
    clpool_loan_item sound[3] = {0};
    uint32_t count = draw_below(4);
    for (uint32_t index = 0; index < count; index++) {
        sound[index].handle = draw_spare_handle(draw_below(4) ? BUFFER : IMAGE);
        sound[index].access = draw_enum(3);
        sound[index].reserved = draw_enum(0);
    }
    struct array items = draw_array(sound, count, sizeof *sound);
    cl_command_queue *queue = draw_slip() ? NULL : room(sizeof(cl_command_queue));
    uint32_t flags = draw_enum(CLPOOL_NO_WAIT);
    flags |= draw_below(2) * CLPOOL_NO_OFFSETS;
    clpool_loan **loan = new_handle(LOAN);
    return clpool_loan_begin(pool, items.items, items.count, items.stride, queue, flags, NULL, loan,
                             call_error());
}

static clpool_status mapping_or_loan_end(void) {
    bool is_loan = draw_below(2);
    void *handle = draw_handle(is_loan ? LOAN : MAPPING);
    struct tail tail = draw_tail();
    clpool_status status =
        is_loan ? clpool_loan_end(handle, TAIL(tail)) : clpool_mapping_end(handle, TAIL(tail));
    if (status == CLPOOL_OK)
        handle_forget(handle);
    return status;
}

/* The memory and the event may be another pool's. */
static clpool_status buffer_adopt(void) {
    clpool_pool_info info = {.size = sizeof info};
    cl_event ready = NULL;
    clpool_pool_describe(draw_spare_handle(POOL), &info, NULL, NULL);
    cl_mem memory = info.context ? clCreateBuffer(info.context, 0, 1 + draw_below(256), NULL, NULL) : NULL;
    clpool_op *op = draw_spare_handle(OP);
    clpool_op_event(op, CLPOOL_FOREVER, draw_slip() ? NULL : &ready, NULL);
    clpool_pool *pool = draw_handle(POOL);
    clpool_type type = draw_type();
    clpool_buffer **buffer = new_handle(BUFFER);
    clpool_status status = clpool_buffer_adopt(pool, memory, type, ready, NULL, buffer, call_error());
    if (ready)
        clReleaseEvent(ready);
    if (memory)
        clReleaseMemObject(memory);
    return status;
}

/* The queue may be another pool's. The cl_mem is first offered to any pool, and then to its own. */
static clpool_status mem_acquire(void) {
    clpool_pool_info info = {.size = sizeof info};
    clpool_pool_describe(draw_spare_handle(POOL), &info, NULL, NULL);
    cl_command_queue queue =
        info.context ? clCreateCommandQueue(info.context, info.device_id, 0, NULL) : NULL;
    clpool_pool *pool = draw_handle(POOL);
    uint64_t bytes = draw_number(255);
    uint32_t flags = draw_enum(CLPOOL_NO_WAIT);
    cl_mem *memory = draw_slip() ? NULL : room(sizeof(cl_mem));
    clpool_status status = clpool_mem_acquire(pool, bytes, queue, flags, draw_label(), memory, call_error());
    if (memory && clpool_mem_release(draw_spare_handle(POOL), *memory, queue, NULL) != CLPOOL_OK)
        clpool_mem_release(pool, *memory, NULL, NULL);
    if (queue)
        clReleaseCommandQueue(queue);
    return status;
}

const struct call submitting_calls[] = {
    CALL(upload_or_download),  CALL(copy),         CALL(fill),          CALL(copy_rect),
    CALL(fill_rect),           CALL(launch),       CALL(mapping_begin), CALL(loan_begin),
    CALL(mapping_or_loan_end), CALL(buffer_adopt), CALL(host_register), CALL(mem_acquire),
};
const uint32_t submitting_call_count = sizeof submitting_calls / sizeof *submitting_calls;
