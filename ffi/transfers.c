/* Uploads, downloads, copies and fills, of ranges and of boxes. */
#include "ffi/submission.h"
#include "lib/base/element_type.h"
#include "lib/transfer/fill.h"
#include "lib/transfer/rect.h"
#include "lib/transfer/relay.h"

#include <inttypes.h>

/* The end `offset` elements into the buffer, if `count` fit there. */
static clpool_status locate(const char *role, struct span span, uint64_t offset, uint64_t count,
                            struct end *end, struct box *box, clpool_error *error) {
    uint64_t element = type_size(span.type);
    if (saturating_add(offset, count) > span.bytes / element)
        return FAIL(error, CLPOOL_ERROR_RANGE,
                    "%" PRIu64 " elements from element %" PRIu64 " do not fit the %s, which has %" PRIu64,
                    count, offset, role, span.bytes / element);
    *box = box_of_bytes(count * element);
    *end = end_in_block(span.block, span.offset + offset * element, box_packed(*box));
    return CLPOOL_OK;
}

static clpool_status plan_with_host(struct submission *submission, struct span span, uint64_t offset,
                                    const clpool_host *given, enum lane_id lane) {
    clpool_error *error = submission->call.error;
    struct host_array array;
    struct end device;
    struct box box;
    TRY(submission_host(submission, given, span.type, &array));
    TRY(type_check_equal("host array", array.type, "buffer", span.type, error));
    TRY(locate("buffer", span, offset, array.bytes / type_size(array.type), &device, &box, error));
    return lane == LANE_UPLOAD ? plan_upload(&submission->plan, span.block, device.place.offset, &array)
                               : plan_download(&submission->plan, &array, span.block, device.place.offset);
}

static clpool_status transfer(clpool_buffer *buffer, uint64_t offset, const clpool_host *host,
                              enum lane_id lane, const clpool_submit *submit, clpool_op **op,
                              clpool_error *error) {
    struct submission submission;
    struct handle_value value;
    clpool_status status = submission_begin(&submission, buffer, HANDLE_BUFFER, &value, submit, op, error);
    if (status == CLPOOL_OK)
        status = plan_with_host(&submission, span_of(&value), offset, host, lane);
    return submission_end(&submission, status);
}

clpool_status clpool_upload(clpool_buffer *to, uint64_t offset, const clpool_host *from,
                            const clpool_submit *submit, clpool_op **op, clpool_error *error) {
    return transfer(to, offset, from, LANE_UPLOAD, submit, op, error);
}

clpool_status clpool_download(const clpool_host *to, clpool_buffer *from, uint64_t offset,
                              const clpool_submit *submit, clpool_op **op, clpool_error *error) {
    return transfer(from, offset, to, LANE_DOWNLOAD, submit, op, error);
}

/* A copy, whose source may be in a pool of its own. */
struct copy {
    struct submission submission;
    struct call source;
    struct end to, from;
    struct box box;
};

static clpool_status submit_copy(struct copy *copy) {
    struct plan *plan = &copy->submission.plan;
    if (!copy->source.pool || copy->source.pool == copy->submission.call.pool) {
        TRY(plan_transfer(plan, &copy->to, &copy->from, copy->box));
        return plan_submit(plan);
    }
    struct plan sender;
    clpool_submit options = {.flags = plan->options->flags, .label = plan->options->label};
    if (copy->source.pool->device.context == plan->scheduler->device->context) {
        options.wait_events = plan->options->wait_events; /* they may stand for the writing of the source */
        options.wait_event_count = plan->options->wait_event_count;
    }
    clpool_status status = plan_begin(&sender, &copy->source.pool->scheduler, &options, plan->error);
    if (status == CLPOOL_OK)
        status = plan_relay(plan, &copy->to, &sender, &copy->from, copy->box);
    if (status == CLPOOL_OK)
        status = relay_commit(plan, &sender);
    plan_end(&sender);
    return status;
}

static clpool_status copy_range(struct copy *copy, struct span to, uint64_t to_offset, clpool_buffer *from,
                                uint64_t from_offset, uint64_t count) {
    clpool_error *error = copy->submission.call.error;
    struct handle_value source;
    TRY(call_enter(&copy->source, from, HANDLE_BUFFER, NEED_DEVICE, &source, error));
    TRY(type_check_equal("destination", to.type, "source", source.type, error));
    TRY(locate("destination", to, to_offset, count, &copy->to, &copy->box, error));
    TRY(locate("source", span_of(&source), from_offset, count, &copy->from, &copy->box, error));
    return submit_copy(copy);
}

clpool_status clpool_copy(clpool_buffer *to, uint64_t to_offset, clpool_buffer *from, uint64_t from_offset,
                          uint64_t count, const clpool_submit *submit, clpool_op **op, clpool_error *error) {
    struct copy copy;
    struct handle_value value;
    copy.source.pool = NULL;
    clpool_status status = submission_begin(&copy.submission, to, HANDLE_BUFFER, &value, submit, op, error);
    if (status == CLPOOL_OK)
        status = copy_range(&copy, span_of(&value), to_offset, from, from_offset, count);
    return submission_leave(&copy.submission, call_leave(&copy.source, status));
}

static clpool_status check_pattern(const void *pattern, uint64_t bytes, uint64_t unit, clpool_error *error) {
    TRY(require_pointer(pattern, "pattern", error));
    if (bytes == 0 || bytes % unit)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "a pattern of %" PRIu64 " bytes is not one or more whole elements of %" PRIu64 " bytes",
                    bytes, unit);
    return CLPOOL_OK;
}

static clpool_status fill_range(struct plan *plan, struct span span, uint64_t offset, uint64_t count,
                                struct pattern pattern) {
    struct end end;
    struct box box;
    TRY(check_pattern(pattern.data, pattern.bytes, type_size(span.type), plan->error));
    TRY(locate("buffer", span, offset, count, &end, &box, plan->error));
    return plan_fill(plan, &end, box, pattern);
}

clpool_status clpool_fill(clpool_buffer *to, uint64_t offset, uint64_t count, const void *pattern,
                          uint64_t pattern_bytes, const clpool_submit *submit, clpool_op **op,
                          clpool_error *error) {
    struct submission submission;
    struct handle_value value;
    clpool_status status = submission_begin(&submission, to, HANDLE_BUFFER, &value, submit, op, error);
    if (status == CLPOOL_OK)
        status = fill_range(&submission.plan, span_of(&value), offset, count,
                            (struct pattern){pattern, pattern_bytes});
    return submission_end(&submission, status);
}

static clpool_status read_side(struct rect_side *side, const clpool_rect *given, const char *name,
                               const char *role, clpool_error *error) {
    *side = (struct rect_side){.role = role};
    const clpool_rect *rect = &side->given;
    TRY(descriptor_read(&side->given, SIZES_OF(clpool_rect), given, name, error));
    TRY(require_flags(rect->reserved, 0, "reserved", error));
    if ((rect->buffer != NULL) + (rect->image != NULL) + (rect->host != NULL) != 1)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the %s needs exactly one of `buffer`, `image` and `host`",
                    role);
    return CLPOOL_OK;
}

static const void *handle_in(const struct rect_side *side) {
    return side->given.image ? (const void *)side->given.image : side->given.buffer;
}

static enum handle_kind kind_in(const struct rect_side *side) {
    return side->given.image ? HANDLE_IMAGE : HANDLE_BUFFER;
}

/* `entered` is the side on the device through which the call came in. */
static clpool_status copy_box(struct copy *copy, struct rect_side *to, struct rect_side *from,
                              const struct rect_side *entered, const uint64_t *extent) {
    clpool_error *error = copy->submission.call.error;
    struct rect_side *other = entered == to ? from : to;
    if (other->given.host) {
        TRY(submission_host(&copy->submission, other->given.host, entered->span.type, &other->host));
    } else {
        struct handle_value source;
        TRY(call_enter(&copy->source, handle_in(other), kind_in(other), NEED_DEVICE, &source, error));
        other->span = span_of(&source);
    }
    uint64_t unit;
    TRY(rect_unit(to, from, &unit, error));
    TRY(rect_locate(to, extent, unit, &copy->to, &copy->box, error));
    TRY(rect_locate(from, extent, unit, &copy->from, &copy->box, error));
    return submit_copy(copy);
}

clpool_status clpool_copy_rect(const clpool_rect *to_rect, const clpool_rect *from_rect,
                               const uint64_t *extent, const clpool_submit *submit, clpool_op **op,
                               clpool_error *error) {
    struct rect_side to;
    struct rect_side from;
    set_handle(op, NULL);
    TRY(require_unforked(error));
    TRY(read_side(&to, to_rect, "to", "destination", error));
    TRY(read_side(&from, from_rect, "from", "source", error));
    TRY(require_pointer(extent, "extent", error));
    if (to.given.host && from.given.host)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the source and the destination are both on the host");
    struct rect_side *entered = to.given.host ? &from : &to;
    struct copy copy;
    struct handle_value value;
    copy.source.pool = NULL;
    clpool_status status =
        submission_begin(&copy.submission, handle_in(entered), kind_in(entered), &value, submit, op, error);
    if (status == CLPOOL_OK) {
        entered->span = span_of(&value);
        status = copy_box(&copy, &to, &from, entered, extent);
    }
    return submission_leave(&copy.submission, call_leave(&copy.source, status));
}

static clpool_status fill_box(struct plan *plan, const struct rect_side *side, const uint64_t *extent,
                              struct pattern pattern) {
    uint64_t unit;
    struct end end;
    struct box box;
    TRY(rect_unit(side, side, &unit, plan->error));
    TRY(check_pattern(pattern.data, pattern.bytes, unit, plan->error));
    TRY(rect_locate(side, extent, unit, &end, &box, plan->error));
    return plan_fill(plan, &end, box, pattern);
}

clpool_status clpool_fill_rect(const clpool_rect *to_rect, const uint64_t *extent, const void *pattern,
                               uint64_t pattern_bytes, const clpool_submit *submit, clpool_op **op,
                               clpool_error *error) {
    struct rect_side to;
    set_handle(op, NULL);
    TRY(require_unforked(error));
    TRY(read_side(&to, to_rect, "to", "destination", error));
    TRY(require_pointer(extent, "extent", error));
    if (to.given.host)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "only a buffer or an image can be filled, not host memory");
    struct submission submission;
    struct handle_value value;
    clpool_status status =
        submission_begin(&submission, handle_in(&to), kind_in(&to), &value, submit, op, error);
    if (status == CLPOOL_OK) {
        to.span = span_of(&value);
        status = fill_box(&submission.plan, &to, extent, (struct pattern){pattern, pattern_bytes});
    }
    return submission_end(&submission, status);
}
