/* Waiting for operations, and getting tokens back. */
#include "ffi/call.h"
#include "lib/base/clock.h"
#include "lib/device/event.h"
#include "lib/exec/token.h"
#include "lib/exec/wait.h"

#include <inttypes.h>

static clpool_status wait_until(clpool_op *op, uint64_t deadline, clpool_error *error) {
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, op, HANDLE_OPERATION, NEED_RECORD, &value, error));
    return call_leave(&call, wait_for_operation(call.pool->engine, receipt_of(&value), deadline, error));
}

clpool_status clpool_op_poll(clpool_op *op, clpool_error *error) {
    return wait_until(op, 0, error);
}

clpool_status clpool_op_wait(clpool_op *op, uint64_t timeout_ns, clpool_error *error) {
    return wait_until(op, deadline_after(timeout_ns), error);
}

/* A stopwatch lasts only as long as its handle, so it is read under the pool's lock. With null `times`, this
 * only checks that there is one. */
static clpool_status read_times(clpool_op *op, clpool_times *times, clpool_error *error) {
    struct pool *pool;
    struct handle_slot *slot;
    clpool_status status = CLPOOL_OK;
    TRY(lock_handle(op, HANDLE_OPERATION, &pool, &slot, error));
    if (!slot->value.stopwatch)
        status = FAIL(error, CLPOOL_ERROR_UNSUPPORTED,
                      "the pool does not time its work: open it with `timing`, or set CLPOOL_TIMING=on");
    else if (times)
        status = stopwatch_read(slot->value.stopwatch, times, error);
    pool_unlock(pool);
    return status;
}

clpool_status clpool_op_times(clpool_op *op, uint64_t timeout_ns, clpool_times *times, clpool_error *error) {
    clpool_times found;
    TRY(read_times(op, NULL, error));
    TRY(descriptor_check_size(times, SIZES_OF(clpool_times), "times", error));
    TRY(wait_until(op, deadline_after(timeout_ns), error));
    TRY(read_times(op, &found, error));
    descriptor_write(times, &found, SIZES_OF(clpool_times));
    return CLPOOL_OK;
}

static clpool_status blame(uint64_t index, clpool_status status, clpool_error *error) {
    error_prefix(error, (int32_t)smaller(index, INT32_MAX), "operation %" PRIu64 ": ", index);
    return status;
}

enum { MOST_POINTS = 64 };

/* This is what one look at a list of operations finds. */
struct survey {
    uint64_t first_retired; /* This is the count if none has. */
    /* Work on one timeline retires in order, so these stand for all the operations, unless those are
     * scattered over several pools or too many timelines. */
    struct timepoint earliest[MOST_POINTS];
    size_t point_count;
    bool is_scattered;
};

static void note_point(struct survey *survey, struct timepoint point) {
    size_t at = 0;
    while (at < survey->point_count && survey->earliest[at].timeline != point.timeline)
        at++;
    if (at < survey->point_count)
        survey->earliest[at].value = smaller(survey->earliest[at].value, point.value);
    else if (at < MOST_POINTS)
        survey->earliest[survey->point_count++] = point;
    else
        survey->is_scattered = true;
}

static clpool_status survey_operations(clpool_op *const *ops, uint64_t count, struct survey *survey,
                                       clpool_error *error) {
    TRY(require_unforked(error));
    if (count)
        TRY(require_pointer((const void *)ops, "ops", error));
    survey->first_retired = count;
    survey->point_count = 0;
    survey->is_scattered = false;
    const struct anchor *first = NULL;
    for (uint64_t i = 0; i < count; i++) {
        struct pool *pool;
        struct handle_slot *slot;
        clpool_status status = lock_handle(ops[i], HANDLE_OPERATION, &pool, &slot, error);
        if (status != CLPOOL_OK)
            return blame(i, status, error);
        struct receipt receipt = receipt_of(&slot->value);
        if (receipt_has_retired(receipt))
            survey->first_retired = smaller(survey->first_retired, i);
        /* Once the lock is gone, the handle may be released, and then lead to any pool. */
        first = first ? first : pool->anchor;
        survey->is_scattered |= pool->anchor != first;
        pool_unlock(pool);
        note_point(survey, receipt.point);
    }
    return CLPOOL_OK;
}

clpool_status clpool_op_wait_all(clpool_op *const *ops, uint64_t count, uint64_t timeout_ns,
                                 clpool_error *error) {
    struct survey survey;
    TRY(survey_operations(ops, count, &survey, error));
    uint64_t deadline = deadline_after(timeout_ns);
    clpool_status outcome = CLPOOL_OK;
    /* The last one most often ends last, so starting there makes one sleep enough. */
    for (uint64_t i = count; i-- > 0;) {
        clpool_status status = wait_until(ops[i], deadline, error);
        if (status != CLPOOL_OK)
            outcome = blame(i, status, error);
        if (status == CLPOOL_PENDING || status == CLPOOL_ERROR_DEADLOCK)
            break;
    }
    return outcome;
}

static clpool_status await_scattered(clpool_op *const *ops, uint64_t count, uint64_t deadline,
                                     clpool_error *error) {
    uint32_t seen = wait_across_pools_read();
    const struct anchor *previous = NULL;
    for (uint64_t i = 0; i < count; i++) {
        struct call call;
        struct handle_value value;
        TRY(call_enter(&call, ops[i], HANDLE_OPERATION, NEED_RECORD, &value, error));
        wait_across_pools_watch(call.pool->engine, receipt_of(&value).point, call.pool->anchor != previous);
        previous = call.pool->anchor;
        bool has_retired = receipt_has_retired(receipt_of(&value));
        call_leave(&call, CLPOOL_OK);
        if (has_retired)
            return CLPOOL_OK;
    }
    return wait_across_pools_sleep(seen, deadline, error);
}

/* This may return early, with nothing retired. */
static clpool_status await_any(clpool_op *const *ops, uint64_t count, const struct survey *survey,
                               uint64_t deadline, clpool_error *error) {
    if (survey->is_scattered)
        return await_scattered(ops, count, deadline, error);
    struct call call;
    TRY(call_enter(&call, ops[0], HANDLE_OPERATION, NEED_RECORD, NULL, error));
    return call_leave(
        &call, wait_for_any(call.pool->engine, survey->earliest, survey->point_count, deadline, error));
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
    return token_notify(call->pool->engine, receipt, when, value, release, call->error);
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

static clpool_status drain(struct engine *engine, clpool_record *records, uint32_t capacity, uint32_t stride,
                           uint32_t *count, clpool_error *error) {
    struct array array;
    TRY(require_pointer(count, "count", error));
    TRY(array_open(&array, records, capacity, stride, SIZES_OF(clpool_record), "records", error));
    clpool_status status = CLPOOL_OK;
    for (clpool_record record;
         *count < capacity && (status = tokens_drain_one(engine, &record)) == CLPOOL_OK;)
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
    return call_leave(&call, drain(call.pool->engine, records, capacity, stride, count, error));
}

static clpool_status export_event(struct pool *pool, struct receipt receipt, uint64_t deadline,
                                  cl_event *event, clpool_error *error) {
    TRY(require_pointer((void *)event, "event", error));
    TRY(wait_for_issue(pool->engine, receipt.point, deadline, event, error));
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
