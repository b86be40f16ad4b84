#include "lib/schedule/wait.h"

#include "lib/device/event.h"

#include <sched.h>

#define EAGER_POLLING (300 * MICROSECOND)
#define MODEST_POLLING (50 * MICROSECOND)

static bool pump_reaches(struct scheduler *scheduler, const struct goal *goal) {
    scheduler_catch_up(scheduler);
    return goal->is_reached(scheduler, goal);
}

/* One waiter at a time, since more would only fight over the lock. */
static bool poll_briefly(struct scheduler *scheduler, const struct goal *goal, uint64_t deadline) {
    if (atomic_exchange(&scheduler->waiter_spinning, true))
        return false;
    bool reached = false;
    uint64_t end = smaller(deadline, clock_now() + (scheduler->eager ? EAGER_POLLING : MODEST_POLLING));
    while (!reached && clock_now() < end) {
        uint32_t seen = bell_peek(&scheduler->advanced);
        scheduler_unlock(scheduler);
        if (scheduler->eager)
            bell_spin(&scheduler->advanced, seen, clock_now() + MICROSECOND / 2);
        else
            sched_yield();
        scheduler_lock(scheduler);
        reached = pump_reaches(scheduler, goal);
    }
    atomic_store(&scheduler->waiter_spinning, false);
    return reached;
}

static bool sleep_until_reached(struct scheduler *scheduler, const struct goal *goal, uint64_t deadline) {
    for (uint32_t lane = 0; lane < LANES; lane++)
        if (goal->marks[lane].ticket > scheduler_settled(scheduler, lane))
            scheduler_watch(scheduler, goal->marks[lane].step);
    scheduler->progress_watchers += goal->any_advance;
    serve_summon(scheduler);
    bool reached;
    while (!(reached = goal->is_reached(scheduler, goal)) && clock_now() < deadline) {
        uint32_t seen = bell_peek(&scheduler->advanced);
        scheduler_unlock(scheduler);
        bell_sleep(&scheduler->advanced, seen, deadline);
        scheduler_lock(scheduler);
    }
    scheduler->progress_watchers -= goal->any_advance;
    return reached;
}

/* Takes the lock as held, and leaves it so. CLPOOL_OK, CLPOOL_PENDING with no message, or a deadlock. */
static clpool_status wait_locked(struct scheduler *scheduler, const struct goal *goal, uint64_t deadline,
                                 clpool_error *error) {
    ASSERT_HELD(RANK_SCHEDULE);
    if (goal->is_reached(scheduler, goal) || pump_reaches(scheduler, goal))
        return CLPOOL_OK;
    if (deadline == 0)
        return CLPOOL_PENDING;
    if (serve_is_this_thread(scheduler))
        return FAIL(error, CLPOOL_ERROR_DEADLOCK, "a release function may not wait for its own pool");
    bool reached = poll_briefly(scheduler, goal, deadline) || sleep_until_reached(scheduler, goal, deadline);
    return reached ? CLPOOL_OK : CLPOOL_PENDING;
}

clpool_status wait_to_proceed(struct scheduler *scheduler, const struct goal *goal, uint32_t flags,
                              const char *reason, clpool_error *error) {
    if (wait_locked(scheduler, goal, 0, error) == CLPOOL_OK)
        return CLPOOL_OK;
    counter_add(&scheduler->stalls, 1);
    if (!serve_allows_waiting(flags))
        return FAIL(error, CLPOOL_WOULD_BLOCK, "the call would wait: %s", reason);
    return wait_locked(scheduler, goal, NO_DEADLINE, error);
}

static clpool_status explain_pending(clpool_status status, clpool_error *error) {
    return status == CLPOOL_PENDING ? FAIL(error, CLPOOL_PENDING, "the work is still in flight") : status;
}

static clpool_status wait_for(struct scheduler *scheduler, const struct goal *goal, uint64_t deadline,
                              clpool_error *error) {
    scheduler_lock(scheduler);
    clpool_status status = wait_locked(scheduler, goal, deadline, error);
    scheduler_unlock(scheduler);
    return explain_pending(status, error);
}

static bool has_retired(const struct scheduler *scheduler, const struct goal *goal, uint32_t lane) {
    return operation_has_retired(scheduler, (struct receipt){goal->marks[lane], lane, 0});
}

static bool all_have_retired(struct scheduler *scheduler, const struct goal *goal) {
    return has_retired(scheduler, goal, LANE_UPLOAD) && has_retired(scheduler, goal, LANE_COMPUTE) &&
           has_retired(scheduler, goal, LANE_DOWNLOAD);
}

static bool one_has_retired(struct scheduler *scheduler, const struct goal *goal) {
    for (uint32_t lane = 0; lane < LANES; lane++)
        if (goal->marks[lane].ticket && has_retired(scheduler, goal, lane))
            return true;
    return false;
}

static void note_seen(struct scheduler *scheduler, uint64_t sequence) {
    _Atomic uint64_t *seen = &scheduler->timeline.seen_sequence;
    for (uint64_t before = counter_read(seen); before < sequence;)
        if (atomic_compare_exchange_weak(seen, &before, sequence))
            return;
}

static clpool_status outcome_of(struct scheduler *scheduler, struct receipt receipt, clpool_error *error) {
    bool is_good = receipt.mark.ticket <= atomic_load(&scheduler->lanes[receipt.lane].good);
    return is_good ? CLPOOL_OK : error_repeat(error, &scheduler->cause);
}

clpool_status wait_for_operation(struct scheduler *scheduler, struct receipt receipt, uint64_t deadline,
                                 clpool_error *error) {
    if (!operation_has_retired(scheduler, receipt)) {
        struct goal goal = {.is_reached = all_have_retired};
        goal.marks[receipt.lane] = receipt.mark;
        TRY(wait_for(scheduler, &goal, deadline, error));
    }
    note_seen(scheduler, receipt.sequence);
    return outcome_of(scheduler, receipt, error);
}

clpool_status wait_for_any(struct scheduler *scheduler, const struct mark marks[LANES], uint64_t deadline,
                           clpool_error *error) {
    struct goal goal = {.is_reached = one_has_retired, .marks = {marks[0], marks[1], marks[2]}};
    return wait_for(scheduler, &goal, deadline, error);
}

static void mark_all_work(struct scheduler *scheduler, struct mark marks[LANES]) {
    order_adopt_orphans(scheduler);
    for (uint32_t lane = 0; lane < LANES; lane++)
        marks[lane] =
            (struct mark){scheduler->lanes[lane].tail, counter_read(&scheduler->timeline.submitted[lane])};
}

clpool_status wait_for_all_work(struct scheduler *scheduler, uint64_t deadline, clpool_error *error) {
    struct goal goal = {.is_reached = all_have_retired};
    scheduler_lock(scheduler);
    mark_all_work(scheduler, goal.marks);
    uint64_t sequence = counter_read(&scheduler->sequence);
    clpool_status status = wait_locked(scheduler, &goal, deadline, error);
    scheduler_unlock(scheduler);
    TRY(explain_pending(status, error));
    note_seen(scheduler, sequence);
    return scheduler_health(scheduler, error);
}

bool goal_has_settled(struct scheduler *scheduler, const struct goal *goal) {
    return timeline_has_passed(&scheduler->timeline, goal->marks);
}

clpool_status wait_for_host_memory(struct scheduler *scheduler, const void *address, uint64_t bytes,
                                   uint32_t access, uint64_t deadline, clpool_error *error) {
    struct goal goal = {.is_reached = goal_has_settled};
    uintptr_t begin = (uintptr_t)address;
    scheduler_lock(scheduler);
    goal.marks[LANE_DOWNLOAD] = order_host_mark(scheduler, LANE_DOWNLOAD, begin, begin + bytes);
    if (access & CLPOOL_WRITE)
        goal.marks[LANE_UPLOAD] = order_host_mark(scheduler, LANE_UPLOAD, begin, begin + bytes);
    clpool_status status = wait_locked(scheduler, &goal, deadline, error);
    scheduler_unlock(scheduler);
    TRY(explain_pending(status, error));
    return scheduler_health(scheduler, error);
}

static bool all_are_issued(struct scheduler *scheduler, const struct goal *goal) {
    for (uint32_t lane = 0; lane < LANES; lane++)
        if (goal->marks[lane].ticket > scheduler->lanes[lane].issued)
            return false;
    return true;
}

clpool_status wait_for_issue(struct scheduler *scheduler, struct receipt receipt, uint64_t deadline,
                             cl_event *event, clpool_error *error) {
    struct goal goal = {.is_reached = all_are_issued, .any_advance = true};
    goal.marks[receipt.lane] = receipt.mark;
    *event = NULL;
    scheduler_lock(scheduler);
    clpool_status status = explain_pending(wait_locked(scheduler, &goal, deadline, error), error);
    if (status == CLPOOL_OK) {
        issue_flush(scheduler, QUEUE_COMPUTE); /* another queue may be about to wait for it */
        status = outcome_of(scheduler, receipt, error);
    }
    if (status == CLPOOL_OK && receipt.mark.ticket > scheduler_settled(scheduler, receipt.lane)) {
        status = driver_check(error, event_retain(receipt.mark.step->event), "retaining an event");
        *event = status == CLPOOL_OK ? receipt.mark.step->event : NULL;
    }
    scheduler_unlock(scheduler);
    return status;
}

static bool is_at_rest(struct scheduler *scheduler, const struct goal *goal) {
    (void)goal;
    return timeline_is_idle(&scheduler->timeline) && tokens_are_all_called(&scheduler->tokens) &&
           !scheduler->tokens.awaiting_progress && !atomic_load(&scheduler->orphans);
}

void wait_for_rest(struct scheduler *scheduler) {
    wait_for_all_work(scheduler, NO_DEADLINE, NULL);
    wait_for(scheduler, &(struct goal){.is_reached = is_at_rest, .any_advance = true}, NO_DEADLINE, NULL);
}

static bool has_advanced(struct scheduler *scheduler, const struct goal *goal) {
    return scheduler->advances > goal->amount || timeline_is_idle(&scheduler->timeline);
}

clpool_status wait_for_memory(struct scheduler *scheduler, uint32_t flags, uint64_t tries,
                              clpool_error *error) {
    if (tries > 1 && !serve_allows_waiting(flags))
        return CLPOOL_WOULD_BLOCK;
    scheduler_lock(scheduler);
    struct goal goal = {.is_reached = has_advanced, .any_advance = true, .amount = scheduler->advances};
    counter_add(&scheduler->stalls, tries == 1);
    /* The deadline covers an advance between the caller's try and this wait. */
    uint64_t deadline = tries && serve_allows_waiting(flags) ? deadline_after(10 * MILLISECOND) : 0;
    wait_locked(scheduler, &goal, deadline, NULL);
    scheduler_unlock(scheduler);
    if (tries && timeline_is_idle(&scheduler->timeline))
        sched_yield(); /* it is another thread that is releasing the memory */
    return scheduler_health(scheduler, error);
}

void notify_when(struct scheduler *scheduler, struct token *token, const struct receipt *receipt,
                 uint32_t when) {
    scheduler_lock(scheduler);
    if (receipt) {
        token->awaits[receipt->lane] = receipt->mark;
    } else if (when == CLPOOL_WHEN_FINISHED) {
        mark_all_work(scheduler, token->awaits);
        token->status = atomic_load(&scheduler->failure);
    }
    if (receipt || when == CLPOOL_WHEN_FINISHED)
        tokens_pass_on(scheduler, token);
    else
        tokens_await_progress(scheduler, token);
    scheduler_unlock(scheduler);
    serve_summon(scheduler);
}
