/* Learning which steps have ended. A step settles only after those it needed, and every command's status is
 * read, so a failure can never be hidden behind a later success. */
#include "lib/device/event.h"
#include "lib/schedule/scheduler.h"

/* How long a command may sit unstarted behind a failed one before it is taken never to run. */
#define STUCK_AFTER (2 * SECOND)

enum { LONGEST_RUN = 128 };

static void note_failure(struct scheduler *scheduler, const struct step *step, cl_int code) {
    struct lane *lane = &scheduler->lanes[step->lane];
    lane->failed_from = smaller(lane->failed_from, step->ticket);
    scheduler_fail_step(scheduler, step, code);
}

/* Drivers need not pass an outside event's failure on. Returns whether any of them is still to come. */
static bool check_outside_events(struct scheduler *scheduler, const struct step *step) {
    bool pending = false;
    for (uint32_t i = 0; i < step->outside_count; i++) {
        cl_int state = event_state(step->outside[i]);
        if (state < CL_COMPLETE)
            note_failure(scheduler, step, state);
        pending |= state > CL_COMPLETE;
    }
    return pending;
}

/* PoCL never starts a command that was enqueued behind one that had already failed. */
static bool is_stuck(const struct scheduler *scheduler, const struct step *step) {
    if (!scheduler->device->hangs_on_failed_wait)
        return false;
    bool behind_failure = scheduler->lanes[step->lane].failed_from <= step->ticket;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        if (step->needs[lane].ticket > scheduler_settled(scheduler, lane))
            return false;
        /* Small transfers of every lane share the compute queue. */
        uint64_t last_before = step->queue == QUEUE_COMPUTE ? UINT64_MAX - 1 : step->needs[lane].ticket;
        behind_failure |= scheduler->lanes[lane].failed_from <= last_before;
    }
    return behind_failure && clock_now() > scheduler->last_advance_at + STUCK_AFTER;
}

bool settle_event_is_over(struct scheduler *scheduler, struct step *step, cl_event event) {
    cl_int state = event_state(event);
    bool outside_pending = check_outside_events(scheduler, step);
    if (state < CL_COMPLETE)
        note_failure(scheduler, step, state);
    cl_int code = state == CL_COMPLETE ? event_await(event) : CL_SUCCESS;
    if (code != CL_SUCCESS)
        scheduler_fail_step(scheduler, step, code);
    if (!scheduler_has_failed(scheduler))
        return state == CL_COMPLETE;
    if (state <= CL_RUNNING) {
        scheduler->last_advance_at = clock_now();
        return state <= CL_COMPLETE;
    }
    if (outside_pending || !is_stuck(scheduler, step))
        return false;
    note_failure(scheduler, step, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    return true;
}

size_t settle_confirm(struct scheduler *scheduler, const cl_event *events, size_t count, size_t enough) {
    size_t complete = 0;
    if (scheduler->diligence != LOOK_AT_EACH &&
        !events_confirm(events, count, scheduler->diligence == LOOK_BRIEFLY ? enough : 0, &complete))
        scheduler->diligence = LOOK_AT_EACH;
    return complete;
}

static bool must_still_be_waiting(const struct scheduler *scheduler, const struct step *step) {
    for (uint32_t lane = 0; lane < step->lane; lane++)
        if (step->needs[lane].ticket >
            larger(scheduler->lanes[lane].confirmed, scheduler_settled(scheduler, lane)))
            return true;
    return false;
}

/* Looks at the lane's next commands together. Returns whether others that it left out may have ended too. */
static bool confirm_run(struct scheduler *scheduler, struct lane *lane) {
    cl_event events[LONGEST_RUN];
    uint64_t tickets[LONGEST_RUN];
    size_t count = 0;
    size_t enough = 0;
    struct step *step = lane->head;
    for (; step != lane->unissued && count < LONGEST_RUN; step = step->next) {
        if (step->ticket <= lane->confirmed || step->staged)
            continue;
        bool is_futile =
            !count && scheduler->diligence == LOOK_FULLY && must_still_be_waiting(scheduler, step);
        if (step->outside_count || !step->event || is_futile)
            break;
        enough += step->ticket <= lane->issued_before;
        tickets[count] = step->ticket;
        events[count++] = step->event;
    }
    lane->issued_before = lane->issued;
    size_t complete = settle_confirm(scheduler, events, count, enough);
    if (complete)
        lane->confirmed = tickets[complete - 1];
    return complete == count && step != lane->unissued;
}

static bool is_over(struct scheduler *scheduler, struct step *step) {
    const struct lane *own = &scheduler->lanes[step->lane];
    if (step->ticket > own->issued)
        return false;
    for (uint32_t lane = 0; lane < LANES; lane++)
        if (lane != step->lane && step->needs[lane].ticket > scheduler_settled(scheduler, lane))
            return false;
    if (step->staged)
        return step->open_pieces == 0;
    if (!step->event || step->ticket <= own->confirmed)
        return true;
    return (scheduler->diligence == LOOK_AT_EACH || step->outside_count) &&
           settle_event_is_over(scheduler, step, step->event);
}

static void run_hooks(struct scheduler *scheduler, struct step *step) {
    clpool_status outcome = atomic_load(&scheduler->failure);
    if (scheduler->observer && !step->staged && outcome == CLPOOL_OK) {
        uint64_t bytes = step->command.kind == COMMAND_COPY ? box_bytes(step->command.copy.box) : 0;
        scheduler->observer->command_ended(scheduler->observer, step, step->event, bytes);
    }
    if (!step->hooks || !step->hooks->finish)
        return;
    clpool_error cause;
    if (step->hooks->finish(scheduler, step, outcome, &cause) != CLPOOL_OK)
        scheduler_fail(scheduler, &cause);
}

static void settle_head(struct scheduler *scheduler, struct lane *lane) {
    struct step *step = lane->head;
    run_hooks(scheduler, step);
    lane->head = step->next;
    if (lane->last_issued == step)
        lane->last_issued = NULL;
    if (step->host_range.stamp)
        range_tree_remove(&lane->host_ranges, &step->host_range);
    if (step->staged)
        pieces_forget_step(&lane->pieces, step);
    if (step->ends_operation) {
        counter_subtract(&scheduler->in_flight, 1);
        scheduler->copied_bytes -= step->copied_bytes;
    }
    lane->watched_count -= step->watched;
    scheduler->news |= step->watched;
    struct token *tokens = step->tokens;
    _Atomic uint64_t *settled = &scheduler->timeline.settled[step->lane];
    uint64_t ticket = step->ticket;
    step_destroy(scheduler, step);
    atomic_store_explicit(settled, ticket, memory_order_release);
    tokens_pass_on(scheduler, tokens);
}

static bool settle_lane(struct scheduler *scheduler, struct lane *lane) {
    bool advanced = false;
    for (; lane->head && is_over(scheduler, lane->head); advanced = true)
        settle_head(scheduler, lane);
    return advanced;
}

bool settle_ended_steps(struct scheduler *scheduler) {
    ASSERT_HELD(RANK_SCHEDULE);
    bool advanced = false;
    for (bool has_more = true; has_more;) {
        has_more = false;
        for (uint32_t id = 0; id < LANES; id++) {
            struct lane *lane = &scheduler->lanes[id];
            if (!lane->head)
                continue;
            advanced |= pieces_collect(scheduler, id);
            bool was_cut_short = confirm_run(scheduler, lane);
            bool settled = settle_lane(scheduler, lane);
            advanced |= settled;
            has_more |= was_cut_short && settled;
        }
        for (bool again = advanced; again;) {
            again = false;
            for (uint32_t id = 0; id < LANES; id++)
                again |= settle_lane(scheduler, &scheduler->lanes[id]);
        }
    }
    if (advanced)
        tokens_publish_retired(scheduler);
    return advanced;
}
