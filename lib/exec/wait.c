#include "lib/exec/wait.h"

#include "lib/exec/progress.h"
#include "lib/exec/state.h"

static clpool_status explain_pending(clpool_status status, clpool_error *error) {
    return status == CLPOOL_PENDING ? FAIL(error, CLPOOL_PENDING, "the work is still in flight") : status;
}

static clpool_status wait_for(struct engine *engine, const struct goal *goal, uint64_t deadline,
                              clpool_error *error) {
    engine_lock(engine);
    if (deadline == NO_DEADLINE && goal->point_count == 1)
        call_pins_try(engine, goal->points);
    clpool_status status = goal_await(engine, goal, deadline, error);
    engine_unlock(engine);
    return explain_pending(status, error);
}

/* ---- Operations ---- */

static bool point_has_retired(struct timepoint point) {
    return point.value <= atomic_load_explicit(&stream_of(point)->retired, memory_order_acquire);
}

bool receipt_has_retired(struct receipt receipt) {
    return point_has_retired(receipt.point);
}

static bool one_has_retired(struct engine *engine, const struct goal *goal) {
    (void)engine;
    for (size_t i = 0; i < goal->point_count; i++)
        if (point_has_retired(goal->points[i]))
            return true;
    return false;
}

static void note_seen(struct engine *engine, uint64_t sequence) {
    _Atomic uint64_t *seen = &engine->parts.activity->seen_sequence;
    for (uint64_t before = counter_read(seen); before < sequence;)
        if (atomic_compare_exchange_weak(seen, &before, sequence))
            return;
}

static clpool_status outcome_of(const struct engine *engine, struct timepoint point, clpool_error *error) {
    return point.value <= atomic_load(&stream_of(point)->succeeded) ? CLPOOL_OK
                                                                    : error_repeat(error, &engine->cause);
}

clpool_status wait_for_any(struct engine *engine, const struct timepoint *points, size_t count,
                           uint64_t deadline, clpool_error *error) {
    ASSERT(count > 0);
    struct goal goal = {.is_reached = one_has_retired, .points = points, .point_count = count};
    return wait_for(engine, &goal, deadline, error);
}

clpool_status wait_for_operation(struct engine *engine, struct receipt receipt, uint64_t deadline,
                                 clpool_error *error) {
    if (!receipt_has_retired(receipt))
        TRY(wait_for_any(engine, &receipt.point, 1, deadline, error));
    note_seen(engine, receipt.sequence);
    return outcome_of(engine, receipt.point, error);
}

uint32_t wait_across_pools_read(void) {
    return event_count_read(&any_pool_advanced);
}

void wait_across_pools_watch(struct engine *engine, struct timepoint point, bool polls) {
    engine_lock(engine);
    engine_release_holds(engine);
    if (polls)
        engine_poll_in_passing(engine);
    struct node *node = timepoint_has_passed(point) ? NULL : streams_find_node(&engine->streams, point);
    if (node && !node->is_watched) {
        waiters_watch(engine, node);
        pace_hand_over(engine);
    }
    engine_unlock(engine);
}

clpool_status wait_across_pools_sleep(uint32_t seen, uint64_t deadline, clpool_error *error) {
    if (deadline)
        TRY(progress_check_may_wait(error));
    bool has_advanced = clock_now() < deadline && event_count_sleep(&any_pool_advanced, seen, deadline);
    return has_advanced ? CLPOOL_OK : explain_pending(CLPOOL_PENDING, error);
}

/* ---- All work ---- */

static bool serial_has_retired(struct engine *engine, const struct goal *goal) {
    return engine->retirement.retired_serial >= goal->amount;
}

clpool_status wait_for_all_work(struct engine *engine, uint64_t deadline, clpool_error *error) {
    engine_lock(engine);
    leases_adopt_deferred(engine);
    struct goal goal = {
        .is_reached = serial_has_retired, .interest = INTEREST_SERIAL, .amount = engine->streams.serial};
    uint64_t sequence = counter_read(&engine->totals.operations);
    struct goal unpinning = registry_goal(&engine->registry);
    if (deadline == NO_DEADLINE)
        call_pins_try(engine, NULL);
    clpool_status status = goal_await(engine, &goal, deadline, error);
    if (status == CLPOOL_OK)
        status = goal_await(engine, &unpinning, deadline, error);
    engine_unlock(engine);
    TRY(explain_pending(status, error));
    note_seen(engine, sequence);
    return engine_health(engine, error);
}

static bool is_at_rest(struct engine *engine, const struct goal *goal) {
    (void)goal;
    return engine_is_at_rest(engine) && !engine->retirement.awaiting_progress.first &&
           !atomic_load(&engine->leases.deferred);
}

void wait_for_rest(struct engine *engine) {
    wait_for_all_work(engine, NO_DEADLINE, NULL);
    struct goal goal = {
        .is_reached = is_at_rest, .interest = INTEREST_EVERY_ADVANCE, .binds_any_thread = true};
    wait_for(engine, &goal, NO_DEADLINE, NULL);
}

bool wait_is_at_rest(struct engine *engine) {
    return wait_for(engine, &(struct goal){.is_reached = is_at_rest}, 0, NULL) == CLPOOL_OK;
}

/* ---- Host memory ---- */

clpool_status wait_for_host_memory(struct engine *engine, const void *address, uint64_t bytes,
                                   uint32_t access, uint64_t deadline, clpool_error *error) {
    struct dependencies users;
    dependencies_init(&users);
    unsigned uses = access & CLPOOL_WRITE ? HOST_WRITES | HOST_READS : HOST_WRITES;
    engine_lock(engine);
    clpool_status status = order_find_host_uses(engine, (uintptr_t)address, (uintptr_t)address + bytes, uses,
                                                WAIT_ON_HOST, &users)
                               ? CLPOOL_OK
                               : FAIL_HOST_MEMORY(error, "a wait");
    for (uint32_t i = 0; i < users.count && status == CLPOOL_OK; i++) {
        struct goal goal = goal_of_point(&users.entries[i].point);
        status = goal_await(engine, &goal, deadline, error);
    }
    engine_unlock(engine);
    dependencies_destroy(&users, engine->parts.scratch);
    TRY(explain_pending(status, error));
    return engine_health(engine, error);
}

/* ---- The driver's events ---- */

static bool is_issued(struct engine *engine, const struct goal *goal) {
    (void)engine;
    const struct timepoint *point = goal->subject;
    return point->value <= stream_of(*point)->issued;
}

/* The event may have to be made, which must not meet a command that is being enqueued. */
static clpool_status export_event(struct engine *engine, struct timepoint point, cl_event *event,
                                  clpool_error *error) {
    pace_await_driver(engine);
    cl_event found =
        timepoint_has_passed(point) || engine_has_failed(engine) ? NULL : issue_event_for(engine, point);
    TRY(outcome_of(engine, point, error));
    if (found)
        TRY(driver_check(error, event_retain(found), "retaining an event"));
    *event = found;
    return CLPOOL_OK;
}

clpool_status wait_for_issue(struct engine *engine, struct timepoint point, uint64_t deadline,
                             cl_event *event, clpool_error *error) {
    struct goal goal = {.is_reached = is_issued, .interest = INTEREST_EVERY_ADVANCE, .subject = &point};
    if (event)
        *event = NULL;
    engine_lock(engine);
    bool is_gated = timepoint_is_gated(point);
    engine->waiters.for_issue++;
    engine->waiters.for_gated_issue += is_gated;
    pace_await_driver(engine); /* A poll would otherwise do nothing, and the caller may have only one. */
    clpool_status status = explain_pending(goal_await(engine, &goal, deadline, error), error);
    engine->waiters.for_gated_issue -= is_gated;
    if (status == CLPOOL_OK && event)
        status = export_event(engine, point, event, error);
    engine->waiters.for_issue--;
    engine_unlock(engine);
    return status;
}

clpool_status wait_to_hand_over(struct engine *engine, struct timepoint point, uint32_t flags,
                                cl_event *event, clpool_error *error) {
    clpool_status status =
        wait_for_issue(engine, point, progress_allows_waiting(flags) ? NO_DEADLINE : 0, event, error);
    if (status == CLPOOL_PENDING)
        return FAIL(error, CLPOOL_WOULD_BLOCK,
                    "the call would wait: earlier work has yet to reach the driver");
    return status;
}
