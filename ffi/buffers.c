/* Buffers, views, images and samplers. */
#include "ffi/call.h"
#include "lib/base/element_type.h"
#include "lib/exec/mem.h"
#include "lib/exec/operation.h"
#include "lib/exec/reclaim.h"
#include "lib/memory/bins.h"

#include <inttypes.h>

static void *hand_out_newest(struct pool *pool, clpool_type type, uint64_t bytes, uint32_t size_class,
                             const char *label) {
    struct handle_shard *shard = &pool->anchor->shard;
    if (RARELY(handle_make_ready(shard, label, NULL) != CLPOOL_OK))
        return NULL;
    struct block *block = bins_take_plain(&pool->cache, bytes, size_class);
    struct buffer *buffer = USUALLY(block) ? buffer_create(&pool->buffers, block, label) : NULL;
    if (RARELY(!buffer))
        return NULL;
    struct view view = {buffer, 0, bytes, type};
    return handle_of(handle_open_ready(shard, HANDLE_BUFFER, label, view_as_value(view)));
}

/* This is the common case, under one lock. If it returns null, the general path sees to everything, errors
 * too. */
static clpool_buffer *acquire_cached(clpool_pool *handle, clpool_type type, uint64_t bytes,
                                     const char *label) {
    struct pool *pool;
    struct handle_slot *slot;
    if (RARELY(bytes > CLASS_MOST_BYTES))
        return NULL;
    uint32_t size_class = size_class_of(bytes);
    if (lock_handle(handle, HANDLE_POOL, &pool, &slot, NULL) != CLPOOL_OK)
        return NULL;
    bool is_plain = USUALLY(pool->state == POOL_OPEN) &&
                    USUALLY(!(pool->debug & (CLPOOL_DEBUG_POISON | CLPOOL_DEBUG_GUARD))) &&
                    USUALLY(activity_failure(&pool->activity) == CLPOOL_OK);
    clpool_buffer *buffer = is_plain ? hand_out_newest(pool, type, bytes, size_class, label) : NULL;
    pool_unlock(pool);
    return buffer;
}

/* A label takes calls, for which the other case would otherwise have to save its registers. */
FLATTEN NOINLINE static clpool_buffer *acquire_labelled(clpool_pool *handle, clpool_type type, uint64_t bytes,
                                                        const char *label) {
    return acquire_cached(handle, type, bytes, label);
}

static clpool_status hand_out(struct call *call, const struct block_request *request, clpool_type type,
                              uint32_t flags, const char *label, void *result) {
    struct view view = {.bytes = request->bytes, .type = type};
    TRY(require_flags(flags, CLPOOL_NO_WAIT, "flags", call->error));
    TRY(handle_check_label(label, call->error));
    TRY(reclaim_buffer(call->pool->engine, request, flags, label, &view.buffer, call->error));
    call_hold(call, HANDLE_BUFFER, view.buffer);
    TRY(operation_poison(call->pool->engine, &call->held, view.buffer, flags, call->error));
    return call_give_handle(call, request->format ? HANDLE_IMAGE : HANDLE_BUFFER, label, view_as_value(view),
                            result);
}

static clpool_status acquire_buffer(struct call *call, clpool_type type, uint64_t count, uint32_t flags,
                                    const char *label, clpool_buffer **buffer) {
    struct block_request request = {.depth = PIPELINE_DEPTH};
    TRY(require_pointer(buffer, "buffer", call->error));
    TRY(type_bytes(type, count, &request.bytes, call->error));
    return hand_out(call, &request, type, flags, label, buffer);
}

/* Its frame would otherwise be the common case's too. */
NOINLINE static clpool_status acquire_slowly(clpool_pool *pool, clpool_type type, uint64_t count,
                                             uint32_t flags, const char *label, clpool_buffer **buffer,
                                             clpool_error *error) {
    set_handle(buffer, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, acquire_buffer(&call, type, count, flags, label, buffer));
}

/* Calls would be a fifth of the price of acquiring and releasing a buffer. */
FLATTEN clpool_status clpool_buffer_acquire(clpool_pool *pool, clpool_type type, uint64_t count,
                                            uint32_t flags, const char *label, clpool_buffer **buffer,
                                            clpool_error *error) {
    uint64_t element = type_size(type);
    uint64_t bytes = saturating_multiply(element, count);
    if (RARELY(!buffer || !element || flags > CLPOOL_NO_WAIT) ||
        RARELY(!(*buffer = RARELY(label) ? acquire_labelled(pool, type, bytes, label)
                                         : acquire_cached(pool, type, bytes, NULL))))
        return acquire_slowly(pool, type, count, flags, label, buffer, error);
    return CLPOOL_OK;
}

static clpool_status make_view(struct call *call, struct view parent, uint64_t offset, clpool_type type,
                               uint64_t count, const char *label, clpool_buffer **result) {
    struct view view = {.buffer = parent.buffer, .type = type ? type : parent.type};
    uint64_t start = saturating_multiply(offset, type_size(parent.type));
    TRY(require_pointer(result, "view", call->error));
    TRY(type_bytes(view.type, count, &view.bytes, call->error));
    if (saturating_add(start, view.bytes) > parent.bytes)
        return FAIL(call->error, CLPOOL_ERROR_RANGE,
                    "a view of %" PRIu64 " %s from element %" PRIu64 " does not fit its parent of %" PRIu64
                    " %s",
                    count, type_name(view.type).text, offset, parent.bytes / type_size(parent.type),
                    type_name(parent.type).text);
    view.offset = parent.offset + start;
    if (view.offset % type_alignment(view.type))
        return FAIL(call->error, CLPOOL_ERROR_RANGE,
                    "the view starts at byte %" PRIu64 ", but %s has an alignment of %" PRIu64 " bytes",
                    view.offset, type_name(view.type).text, type_alignment(view.type));
    return call_give_handle(call, HANDLE_BUFFER, label, view_as_value(view), result);
}

clpool_status clpool_buffer_view(clpool_buffer *parent, uint64_t offset, clpool_type type, uint64_t count,
                                 const char *label, clpool_buffer **view, clpool_error *error) {
    set_handle(view, NULL);
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, parent, HANDLE_BUFFER, NEED_DEVICE, &value, error));
    return call_leave(&call, make_view(&call, view_of(&value), offset, type, count, label, view));
}

/* Makes a buffer of the block, whose reference it takes over, for the call to hold. */
static clpool_status hold_as_buffer(struct call *call, struct block *block, struct buffer **buffer) {
    pool_lock(call->pool);
    if ((*buffer = buffer_create(&call->pool->buffers, block, NULL)))
        (*buffer)->pins = 1;
    pool_unlock(call->pool);
    if (!*buffer)
        return FAIL_HOST_MEMORY(call->error, "a buffer's record");
    call_hold(call, HANDLE_BUFFER, *buffer);
    return CLPOOL_OK;
}

/* A pooled cl_mem has its buffer already, through which its next taker will know of the work on it. */
static bool hold_mem(struct call *call, cl_mem memory, struct view *view) {
    pool_lock(call->pool);
    if ((view->buffer = mem_find_buffer(call->pool->engine, memory))) {
        buffer_retain(view->buffer);
        view->buffer->pins++;
        view->bytes = view->buffer->bytes;
        call_hold(call, HANDLE_BUFFER, view->buffer);
    }
    pool_unlock(call->pool);
    return view->buffer != NULL;
}

/* A marker that waits for the event stands for the outside work that writes the view. */
static clpool_status await_arrival(struct call *call, struct view view, cl_event ready, const char *label) {
    struct operation operation;
    clpool_submit options = {.label = label, .wait_events = &ready, .wait_event_count = 1};
    struct reference written = reference_to_buffer(view.buffer, view.offset, view.bytes, CLPOOL_WRITE);
    clpool_status status =
        operation_begin(&operation, call->pool->engine, &call->held, &options, call->error);
    operation.ignores_limits = true;
    return operation_submit_and_end(
        &operation, status == CLPOOL_OK ? record_marker(&operation.recording, &written) : status);
}

static clpool_status adopt(struct call *call, cl_mem memory, clpool_type type, cl_event ready,
                           const char *label, clpool_buffer **buffer) {
    uint64_t element;
    struct block *block;
    struct view view = {.type = type};
    TRY(require_pointer(buffer, "buffer", call->error));
    TRY(require_pointer(memory, "memory", call->error));
    TRY(type_bytes(type, 1, &element, call->error));
    TRY(handle_check_label(label, call->error));
    if (!hold_mem(call, memory, &view)) {
        TRY(block_cache_adopt(&call->pool->cache, memory, &block, &view.offset, &view.bytes, call->error));
        TRY(hold_as_buffer(call, block, &view.buffer));
    }
    if (ready)
        TRY(await_arrival(call, view, ready, label));
    view.bytes -= view.bytes % element;
    return call_give_handle(call, HANDLE_BUFFER, label, view_as_value(view), buffer);
}

clpool_status clpool_buffer_adopt(clpool_pool *pool, cl_mem memory, clpool_type type, cl_event ready,
                                  const char *label, clpool_buffer **buffer, clpool_error *error) {
    set_handle(buffer, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, adopt(&call, memory, type, ready, label, buffer));
}

clpool_status clpool_buffer_describe(clpool_buffer *buffer, clpool_buffer_info *info, clpool_error *error) {
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, buffer, HANDLE_BUFFER, NEED_DEVICE, &value, error));
    struct view view = view_of(&value);
    pool_lock(call.pool);
    uint64_t capacity = view.buffer->block ? view.buffer->block->bytes : view.buffer->bytes;
    pool_unlock(call.pool);
    clpool_buffer_info found = {.type = view.type,
                                .count = view.bytes / type_size(view.type),
                                .offset_bytes = view.offset,
                                .capacity_bytes = capacity};
    return call_leave(&call, descriptor_give(info, &found, SIZES_OF(clpool_buffer_info), "info", error));
}

clpool_status clpool_buffer_hint(clpool_buffer *buffer, uint32_t hint, clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, buffer, HANDLE_BUFFER, NEED_DEVICE, NULL, error));
    if (hint != CLPOOL_NEEDED_SOON && hint != CLPOOL_NOT_NEEDED_SOON)
        return call_leave(&call, FAIL(error, CLPOOL_ERROR_ARGUMENT,
                                      "`hint` is %" PRIu32
                                      ", but must be CLPOOL_NEEDED_SOON or CLPOOL_NOT_NEEDED_SOON",
                                      hint));
    enum expectation expectation = hint == CLPOOL_NEEDED_SOON ? EXPECT_SOON : EXPECT_NOT_SOON;
    return call_leave(&call, reclaim_hint(call.pool->engine, &call.held, expectation, error));
}

static clpool_status acquire_image(struct call *call, const clpool_image_format *given, uint32_t flags,
                                   const char *label, clpool_image **image) {
    clpool_image_format format;
    TRY(require_pointer(image, "image", call->error));
    TRY(descriptor_read(&format, SIZES_OF(clpool_image_format), given, "format", call->error));
    TRY(image_format_check(&call->pool->device, &format, call->error));
    format.size = sizeof format;
    uint64_t pixels = saturating_multiply(format.width * format.height, larger(1, format.depth));
    struct block_request request = {.bytes = saturating_multiply(pixels, image_pixel_bytes(&format)),
                                    .format = &format,
                                    .depth = PIPELINE_DEPTH};
    return hand_out(call, &request, format.channel_type, flags, label, image);
}

clpool_status clpool_image_acquire(clpool_pool *pool, const clpool_image_format *format, uint32_t flags,
                                   const char *label, clpool_image **image, clpool_error *error) {
    set_handle(image, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, acquire_image(&call, format, flags, label, image));
}

clpool_status clpool_image_describe(clpool_image *image, clpool_image_format *format, clpool_error *error) {
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, image, HANDLE_IMAGE, NEED_DEVICE, &value, error));
    return call_leave(&call, descriptor_give(format, view_of(&value).buffer->format,
                                             SIZES_OF(clpool_image_format), "format", error));
}

static clpool_status acquire_sampler(struct call *call, const clpool_sampler_mode *given, const char *label,
                                     clpool_sampler **result) {
    clpool_sampler_mode mode = {0};
    cl_sampler sampler;
    TRY(require_pointer(result, "sampler", call->error));
    if (given)
        TRY(descriptor_read(&mode, SIZES_OF(clpool_sampler_mode), given, "mode", call->error));
    TRY(pool_sampler(call->pool, &mode, &sampler, call->error));
    return call_give_handle(call, HANDLE_SAMPLER, label, (struct handle_value){.object = sampler}, result);
}

clpool_status clpool_sampler_acquire(clpool_pool *pool, const clpool_sampler_mode *mode, const char *label,
                                     clpool_sampler **sampler, clpool_error *error) {
    set_handle(sampler, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, acquire_sampler(&call, mode, label, sampler));
}
