/* Buffers, views, images and samplers. */
#include "ffi/submission.h"
#include "lib/base/element_type.h"
#include "lib/transfer/fill.h"

#include <inttypes.h>

/* The common case, under one lock. False leaves everything, errors included, to the general path. */
static bool acquire_cached(clpool_pool *handle, clpool_type type, uint64_t bytes, const char *label,
                           clpool_buffer **result) {
    struct domain *domain;
    struct handle_slot *slot;
    if (lock_handle(handle, HANDLE_POOL, &domain, &slot, NULL) != CLPOOL_OK)
        return false;
    struct pool *pool = domain->owner;
    struct block *block = NULL;
    if (pool->state == POOL_OPEN && !scheduler_has_failed(&pool->scheduler) &&
        !(pool->scheduler.debug & CLPOOL_DEBUG_POISON) &&
        handle_open(domain, HANDLE_BUFFER, label, &slot, NULL) == CLPOOL_OK) {
        block = heap_take_newest(&pool->heap, bytes);
        if (block) {
            slot->value = span_as_value((struct span){block, 0, bytes, type});
            *result = handle_of(slot);
        } else {
            handle_close(domain, slot);
        }
    }
    spin_unlock(&domain->lock);
    return block != NULL;
}

static clpool_status hand_out(struct call *call, const struct request *request, clpool_type type,
                              uint32_t flags, const char *label, void *result) {
    enum handle_kind kind = request->format ? HANDLE_IMAGE : HANDLE_BUFFER;
    struct scheduler *scheduler = &call->pool->scheduler;
    struct block *block;
    TRY(require_flags(flags, CLPOOL_NO_WAIT, "flags", call->error));
    TRY(handle_check_label(label, call->error));
    TRY(scheduler_take_block(scheduler, request, flags, &block, call->error));
    call_hold(call, kind, block);
    if (scheduler->debug & CLPOOL_DEBUG_POISON)
        TRY(submit_for_block(call, &(clpool_submit){.flags = flags, .label = "poison"}, block, plan_poison));
    return call_give_handle(call, kind, label, span_as_value((struct span){block, 0, request->bytes, type}),
                            result);
}

static clpool_status acquire_buffer(struct call *call, clpool_type type, uint64_t count, uint32_t flags,
                                    const char *label, clpool_buffer **buffer) {
    struct request request = {.depth = PIPELINE_DEPTH};
    TRY(require_pointer(buffer, "buffer", call->error));
    TRY(type_bytes(type, count, &request.bytes, call->error));
    return hand_out(call, &request, type, flags, label, buffer);
}

clpool_status clpool_buffer_acquire(clpool_pool *pool, clpool_type type, uint64_t count, uint32_t flags,
                                    const char *label, clpool_buffer **buffer, clpool_error *error) {
    uint64_t element = type_size(type);
    if (buffer && element && flags <= CLPOOL_NO_WAIT &&
        acquire_cached(pool, type, saturating_multiply(element, count), label, buffer))
        return CLPOOL_OK;
    set_handle(buffer, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, acquire_buffer(&call, type, count, flags, label, buffer));
}

static clpool_status make_view(struct call *call, struct span parent, uint64_t offset, clpool_type type,
                               uint64_t count, const char *label, clpool_buffer **result) {
    struct span view = {.block = parent.block, .type = type ? type : parent.type};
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
    return call_give_handle(call, HANDLE_BUFFER, label, span_as_value(view), result);
}

clpool_status clpool_buffer_view(clpool_buffer *parent, uint64_t offset, clpool_type type, uint64_t count,
                                 const char *label, clpool_buffer **view, clpool_error *error) {
    set_handle(view, NULL);
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, parent, HANDLE_BUFFER, NEED_DEVICE, &value, error));
    return call_leave(&call, make_view(&call, span_of(&value), offset, type, count, label, view));
}

static clpool_status plan_arrival(struct plan *plan, struct block *block) {
    step_use(plan->last, block, CLPOOL_WRITE); /* the step that waits for the outside event */
    plan->ignores_limits = true;
    return CLPOOL_OK;
}

static clpool_status adopt(struct call *call, cl_mem memory, clpool_type type, cl_event ready,
                           const char *label, clpool_buffer **buffer) {
    uint64_t element;
    struct span span;
    TRY(require_pointer(buffer, "buffer", call->error));
    TRY(require_pointer(memory, "memory", call->error));
    TRY(type_bytes(type, 1, &element, call->error));
    TRY(handle_check_label(label, call->error));
    TRY(heap_adopt(&call->pool->heap, memory, &span, call->error));
    call_hold(call, HANDLE_BUFFER, span.block);
    span.type = type;
    span.bytes -= span.bytes % element;
    if (ready)
        TRY(submit_for_block(call,
                             &(clpool_submit){.label = label, .wait_events = &ready, .wait_event_count = 1},
                             span.block, plan_arrival));
    return call_give_handle(call, HANDLE_BUFFER, label, span_as_value(span), buffer);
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
    struct span span = span_of(&value);
    clpool_buffer_info found = {.type = span.type,
                                .count = span.bytes / type_size(span.type),
                                .offset_bytes = span.offset,
                                .capacity_bytes = span.block->bytes};
    return call_leave(&call, descriptor_give(info, &found, SIZES_OF(clpool_buffer_info), "info", error));
}

static clpool_status acquire_image(struct call *call, const clpool_image_format *given, uint32_t flags,
                                   const char *label, clpool_image **image) {
    clpool_image_format format;
    TRY(require_pointer(image, "image", call->error));
    TRY(descriptor_read(&format, SIZES_OF(clpool_image_format), given, "format", call->error));
    TRY(image_format_check(&call->pool->device, &format, call->error));
    format.size = sizeof format;
    uint64_t pixels = saturating_multiply(format.width * format.height, larger(1, format.depth));
    struct request request = {.bytes = saturating_multiply(pixels, image_pixel_bytes(&format)),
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
    return call_leave(&call, descriptor_give(format, &span_of(&value).block->format,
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
