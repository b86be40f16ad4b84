/* Waiting for operations, and getting tokens back. */
#include "ffi/call.h"
#include "lib/device/event.h"

#include <inttypes.h>

/* A thread can sleep on one pool only, so with several it looks at the others this often. */
#define LOOK_AROUND_EVERY (500 * MICROSECOND)

static clpool_status wait_until(clpool_op *op, uint64_t deadline, clpool_error *error) {
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, op, HANDLE_OPERATION, NEED_RECORD, &value, error));
    return call_leave(&call, wait_for_operation(&call.pool->scheduler, receipt_of(&value), deadline, error));
}

clpool_status clpool_op_poll(clpool_op *op, clpool_error *error) {
    return wait_until(op, 0, error);
}

clpool_status clpool_op_wait(clpool_op *op, uint64_t timeout_ns, clpool_error *error) {
    return wait_until(op, deadline_after(timeout_ns), error);
}

static clpool_status blame(uint64_t index, clpool_status status, clpool_error *error) {
    error_prefix(error, (int32_t)smaller(index, INT32_MAX), "operation %" PRIu64 ": ", index);
    return status;
}

/* What one look at a list of operations finds. */
struct survey {
    uint64_t first_retired;      /* the count if there is none */
    struct mark earliest[LANES]; /* of those in the first one's pool */
    bool has_other_pools;
};

static clpool_status survey_operations(clpool_op *const *ops, uint64_t count, struct survey *survey,
                                       clpool_error *error) {
    TRY(require_unforked(error));
    if (count)
        TRY(require_pointer((const void *)ops, "ops", error));
    *survey = (struct survey){.first_retired = count};
    for (uint64_t i = 0; i < count; i++) {
        struct domain *domain;
        struct handle_slot *slot;
        clpool_status status = lock_handle(ops[i], HANDLE_OPERATION, &domain, &slot, error);
        if (status != CLPOOL_OK)
            return blame(i, status, error);
        struct receipt receipt = receipt_of(&slot->value);
        if (operation_has_retired(&domain->owner->scheduler, receipt))
            survey->first_retired = smaller(survey->first_retired, i);
        spin_unlock(&domain->lock);
        struct mark *earliest = &survey->earliest[receipt.lane];
        if (domain != handle_domain(ops[0]))
            survey->has_other_pools = true;
        else if (!earliest->ticket || receipt.mark.ticket < earliest->ticket)
            *earliest = receipt.mark;
    }
    return CLPOOL_OK;
}

clpool_status clpool_op_wait_all(clpool_op *const *ops, uint64_t count, uint64_t timeout_ns,
                                 clpool_error *error) {
    struct survey survey;
    TRY(survey_operations(ops, count, &survey, error));
    uint64_t deadline = deadline_after(timeout_ns);
    clpool_status outcome = CLPOOL_OK;
    /* From the last, which most often ends last, so that one sleep is enough. */
    for (uint64_t i = count; i-- > 0;) {
        clpool_status status = wait_until(ops[i], deadline, error);
        if (status != CLPOOL_OK)
            outcome = blame(i, status, error);
        if (status == CLPOOL_PENDING || status == CLPOOL_ERROR_DEADLOCK)
            break;
    }
    return outcome;
}

/* Moves the other pools along, and then waits a while in the first operation's. */
static clpool_status await_any(clpool_op *const *ops, uint64_t count, const struct survey *survey,
                               uint64_t deadline, clpool_error *error) {
    for (uint64_t i = 1; i < count && survey->has_other_pools; i++)
        if (handle_domain(ops[i]) != handle_domain(ops[i - 1]) &&
            wait_until(ops[i], 0, NULL) != CLPOOL_PENDING)
            return CLPOOL_OK;
    if (survey->has_other_pools)
        deadline = smaller(deadline, deadline_after(LOOK_AROUND_EVERY));
    struct call call;
    TRY(call_enter(&call, ops[0], HANDLE_OPERATION, NEED_RECORD, NULL, error));
    return call_leave(&call, wait_for_any(&call.pool->scheduler, survey->earliest, deadline, error));
}

clpool_status clpool_op_wait_any(clpool_op *const *ops, uint64_t count, uint64_t timeout_ns, uint64_t *index,
                                 clpool_error *error) {
    struct survey survey;
    TRY(survey_operations(ops, count, &survey, error));
    TRY(require_pointer(index, "index", error));
    if (count == 0)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "there must be at least one operation to wait for");
    uint64_t deadline = deadline_after(timeout_ns);
    while (survey.first_retired == count) {
        clpool_error met;
        clpool_status status = await_any(ops, count, &survey, deadline, &met);
        TRY(survey_operations(ops, count, &survey, error));
        bool goes_on = status == CLPOOL_OK || (status == CLPOOL_PENDING && clock_now() < deadline);
        if (!goes_on && survey.first_retired == count)
            return error_repeat(error, &met);
    }
    *index = survey.first_retired;
    clpool_status outcome = wait_until(ops[*index], 0, error);
    return outcome == CLPOOL_OK ? CLPOOL_OK : blame(*index, outcome, error);
}

static clpool_status notify(struct call *call, const struct receipt *receipt, uint32_t when, void *value,
                            clpool_release_fn release) {
    if (!value && !release)
        return FAIL(call->error, CLPOOL_ERROR_ARGUMENT, "a notification needs a token or a release function");
    struct token *token;
    TRY(token_reserve(&call->pool->scheduler, value, release, "notification", &token, call->error));
    notify_when(&call->pool->scheduler, token, receipt, when);
    return CLPOOL_OK;
}

clpool_status clpool_op_notify(clpool_op *op, void *token, clpool_release_fn release, clpool_error *error) {
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, op, HANDLE_OPERATION, NEED_THREAD, &value, error));
    struct receipt receipt = receipt_of(&value);
    return call_leave(&call, notify(&call, &receipt, 0, token, release));
}

clpool_status clpool_pool_notify(clpool_pool *pool, uint32_t when, void *token, clpool_release_fn release,
                                 clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_THREAD, NULL, error));
    if (when != CLPOOL_WHEN_FINISHED && when != CLPOOL_WHEN_PROGRESS)
        return call_leave(
            &call, FAIL(error, CLPOOL_ERROR_ARGUMENT,
                        "`when` is %" PRIu32 ", not CLPOOL_WHEN_FINISHED or CLPOOL_WHEN_PROGRESS", when));
    return call_leave(&call, notify(&call, NULL, when, token, release));
}

static clpool_status drain(struct scheduler *scheduler, clpool_record *records, uint32_t capacity,
                           uint32_t stride, uint32_t *count, clpool_error *error) {
    struct array array;
    TRY(require_pointer(count, "count", error));
    TRY(array_open(&array, records, capacity, stride, SIZES_OF(clpool_record), "records", error));
    clpool_status status = CLPOOL_OK;
    for (clpool_record record;
         *count < capacity && (status = tokens_drain_one(scheduler, &record)) == CLPOOL_OK;)
        array_write(&array, (*count)++, &record);
    if (status == CLPOOL_ERROR_CLOSED && *count == 0)
        return FAIL(error, CLPOOL_ERROR_CLOSED, "the pool is closed, and every token has been drained");
    return CLPOOL_OK;
}

clpool_status clpool_pool_drain(clpool_pool *pool, clpool_record *records, uint32_t capacity, uint32_t stride,
                                uint32_t *count, clpool_error *error) {
    if (count)
        *count = 0;
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error));
    return call_leave(&call, drain(&call.pool->scheduler, records, capacity, stride, count, error));
}

static clpool_status export_event(struct pool *pool, struct receipt receipt, uint64_t deadline,
                                  cl_event *event, clpool_error *error) {
    TRY(require_pointer((void *)event, "event", error));
    TRY(wait_for_issue(&pool->scheduler, receipt, deadline, event, error));
    return *event ? CLPOOL_OK : event_make_complete(&pool->device, event, error);
}

clpool_status clpool_op_event(clpool_op *op, uint64_t timeout_ns, cl_event *event, clpool_error *error) {
    set_handle((void *)event, NULL);
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, op, HANDLE_OPERATION, NEED_DEVICE, &value, error));
    return call_leave(&call,
                      export_event(call.pool, receipt_of(&value), deadline_after(timeout_ns), event, error));
}
