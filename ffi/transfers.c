/* Uploads, downloads, copies and fills, of ranges and of boxes. */
#include "ffi/submission.h"
#include "lib/base/element_type.h"
#include "lib/record/fill.h"
#include "lib/record/rect.h"

#include <inttypes.h>

/* Gives the byte of the view's buffer that is `offset` elements into the view, if `count` fit there. */
static clpool_status find_start(const char *role, struct view view, uint64_t offset, uint64_t count,
                                uint64_t *start, clpool_error *error) {
    uint64_t element = type_size(view.type);
    if (saturating_add(offset, count) > view.bytes / element)
        return FAIL(error, CLPOOL_ERROR_RANGE,
                    "%" PRIu64 " elements from element %" PRIu64 " do not fit the %s, which has %" PRIu64,
                    count, offset, role, view.bytes / element);
    *start = view.offset + offset * element;
    return CLPOOL_OK;
}

static clpool_status locate(const char *role, struct view view, uint64_t offset, uint64_t count,
                            struct operand *operand, struct box *box, clpool_error *error) {
    uint64_t start;
    TRY(find_start(role, view, offset, count, &start, error));
    *box = box_of_bytes(count * type_size(view.type));
    *operand = operand_in_buffer(view.buffer, start, box_packed(*box));
    return CLPOOL_OK;
}

static clpool_status record_with_host(struct submission *submission, struct view view, uint64_t offset,
                                      const clpool_host *given, enum command_kind kind) {
    struct recording *recording = &submission->operation.recording;
    struct host_array array;
    uint64_t start;
    TRY(submission_host(submission, given, view.type, &array));
    TRY(type_check_equal("host array", array.type, "buffer", view.type, recording->error));
    TRY(find_start("buffer", view, offset, array.bytes / type_size(array.type), &start, recording->error));
    return kind == COMMAND_UPLOAD ? record_upload(recording, view.buffer, start, &array)
                                  : record_download(recording, &array, view.buffer, start);
}

static clpool_status transfer(clpool_buffer *buffer, uint64_t offset, const clpool_host *host,
                              enum command_kind kind, const clpool_submit *submit, clpool_op **op,
                              clpool_error *error) {
    struct submission submission;
    struct handle_value value;
    clpool_status status = submission_begin(&submission, buffer, HANDLE_BUFFER, &value, submit, op, error);
    if (USUALLY(status == CLPOOL_OK))
        status = record_with_host(&submission, view_of(&value), offset, host, kind);
    return submission_end(&submission, status);
}

clpool_status clpool_upload(clpool_buffer *to, uint64_t offset, const clpool_host *from,
                            const clpool_submit *submit, clpool_op **op, clpool_error *error) {
    return transfer(to, offset, from, COMMAND_UPLOAD, submit, op, error);
}

clpool_status clpool_download(const clpool_host *to, clpool_buffer *from, uint64_t offset,
                              const clpool_submit *submit, clpool_op **op, clpool_error *error) {
    return transfer(from, offset, to, COMMAND_DOWNLOAD, submit, op, error);
}

/* This is a call that copies, whose source may be in a pool of its own. */
struct copy_call {
    struct submission submission;
    struct call source;
    struct operand to, from;
    struct box box;
};

/* If the receiver is refused, the sender may have read its source in vain. */
static clpool_status submit_both(struct operation *receiver, struct operation *sender) {
    /* They are admitted in one order everywhere, or opposite copies could each hold the room that the other
     * awaits. */
    bool receiver_first = (uintptr_t)receiver->engine < (uintptr_t)sender->engine;
    struct operation *first = receiver_first ? receiver : sender;
    struct operation *second = receiver_first ? sender : receiver;
    operation_unpin(second);
    TRY(operation_prepare(first));
    TRY(operation_prepare(second));
    TRY(operation_commit(sender));
    return operation_commit(receiver);
}

static clpool_status submit_between_pools(struct copy_call *copy) {
    struct submission *submission = &copy->submission;
    struct pool *pool = submission->call.pool;
    clpool_submit options = {.flags = submission->options.flags, .label = submission->options.label};
    /* The outside events may stand for the writing of the source. */
    if (copy->source.pool->device.context == pool->device.context) {
        options.wait_events = submission->options.wait_events;
        options.wait_event_count = submission->options.wait_event_count;
    }
    struct operation sender;
    clpool_status status = operation_begin(&sender, copy->source.pool->engine, &copy->source.held, &options,
                                           submission->call.error);
    if (status == CLPOOL_OK)
        status =
            record_relayed_copy(&submission->operation.recording, &copy->to, &sender.recording, &copy->from,
                                copy->box, engine_bounce_store(pool->engine), &pool->anchor->wake);
    if (status == CLPOOL_OK)
        status = submit_both(&submission->operation, &sender);
    operation_end(&sender);
    return status;
}

static clpool_status submit_copy(struct copy_call *copy) {
    struct operation *operation = &copy->submission.operation;
    if (copy->source.pool && copy->source.pool != copy->submission.call.pool)
        return submit_between_pools(copy);
    if (copy->source.pool)
        call_take_over(&copy->submission.call, &copy->source);
    TRY(record_transfer(&operation->recording, &copy->to, &copy->from, copy->box));
    return operation_submit(operation);
}

static clpool_status copy_range(struct copy_call *copy, struct view to, uint64_t to_offset,
                                clpool_buffer *from, uint64_t from_offset, uint64_t count) {
    clpool_error *error = copy->submission.call.error;
    struct handle_value source;
    TRY(call_enter(&copy->source, from, HANDLE_BUFFER, NEED_DEVICE, &source, error));
    TRY(type_check_equal("destination", to.type, "source", source.type, error));
    TRY(locate("destination", to, to_offset, count, &copy->to, &copy->box, error));
    TRY(locate("source", view_of(&source), from_offset, count, &copy->from, &copy->box, error));
    return submit_copy(copy);
}

clpool_status clpool_copy(clpool_buffer *to, uint64_t to_offset, clpool_buffer *from, uint64_t from_offset,
                          uint64_t count, const clpool_submit *submit, clpool_op **op, clpool_error *error) {
    struct copy_call copy;
    struct handle_value value;
    copy.source.pool = NULL;
    clpool_status status = submission_begin(&copy.submission, to, HANDLE_BUFFER, &value, submit, op, error);
    if (status == CLPOOL_OK)
        status = copy_range(&copy, view_of(&value), to_offset, from, from_offset, count);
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

/* An empty fill does not read its pattern, so it has no writer to wait for. */
static clpool_status await_pattern(struct operation *operation, struct pattern pattern, uint64_t fill_bytes) {
    return USUALLY(fill_bytes) ? operation_await_writers(operation, pattern.data, pattern.bytes) : CLPOOL_OK;
}

static clpool_status fill_range(struct operation *operation, struct view view, uint64_t offset,
                                uint64_t count, struct pattern pattern) {
    clpool_error *error = operation->recording.error;
    uint64_t element = type_size(view.type);
    uint64_t start;
    TRY(check_pattern(pattern.data, pattern.bytes, element, error));
    TRY(find_start("buffer", view, offset, count, &start, error));
    TRY(await_pattern(operation, pattern, count * element));
    return record_fill(&operation->recording, view.buffer, start, count * element, pattern);
}

FLATTEN clpool_status clpool_fill(clpool_buffer *to, uint64_t offset, uint64_t count, const void *pattern,
                                  uint64_t pattern_bytes, const clpool_submit *submit, clpool_op **op,
                                  clpool_error *error) {
    struct submission submission;
    struct handle_value value;
    clpool_status status = submission_begin(&submission, to, HANDLE_BUFFER, &value, submit, op, error);
    if (USUALLY(status == CLPOOL_OK))
        status = fill_range(&submission.operation, view_of(&value), offset, count,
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
static clpool_status copy_box(struct copy_call *copy, struct rect_side *to, struct rect_side *from,
                              const struct rect_side *entered, const uint64_t *extent) {
    clpool_error *error = copy->submission.call.error;
    struct rect_side *other = entered == to ? from : to;
    if (other->given.host) {
        TRY(submission_host(&copy->submission, other->given.host, entered->view.type, &other->host));
    } else {
        struct handle_value source;
        TRY(call_enter(&copy->source, handle_in(other), kind_in(other), NEED_DEVICE, &source, error));
        other->view = view_of(&source);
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
    from.is_source = true;
    TRY(require_pointer(extent, "extent", error));
    if (to.given.host && from.given.host)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the source and the destination are both on the host");
    struct rect_side *entered = to.given.host ? &from : &to;
    struct copy_call copy;
    struct handle_value value;
    copy.source.pool = NULL;
    clpool_status status =
        submission_begin(&copy.submission, handle_in(entered), kind_in(entered), &value, submit, op, error);
    if (status == CLPOOL_OK) {
        entered->view = view_of(&value);
        status = copy_box(&copy, &to, &from, entered, extent);
    }
    return submission_leave(&copy.submission, call_leave(&copy.source, status));
}

static clpool_status fill_box(struct operation *operation, const struct rect_side *side,
                              const uint64_t *extent, struct pattern pattern) {
    clpool_error *error = operation->recording.error;
    uint64_t unit;
    struct operand to;
    struct box box;
    TRY(rect_unit(side, side, &unit, error));
    TRY(check_pattern(pattern.data, pattern.bytes, unit, error));
    TRY(rect_locate(side, extent, unit, &to, &box, error));
    TRY(await_pattern(operation, pattern, box_bytes(box)));
    return record_box_fill(&operation->recording, &to, box, pattern);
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
        to.view = view_of(&value);
        status = fill_box(&submission.operation, &to, extent, (struct pattern){pattern, pattern_bytes});
    }
    return submission_end(&submission, status);
}
