/* Handing steps to the driver. Order within a queue is free; a need in another costs a wait and a flush. */
#include "lib/device/event.h"
#include "lib/schedule/scheduler.h"

/* Up to this size, crossing between queues takes longer than the transfer could overlap. */
#define SMALL_TRANSFER (16 * KIB)

enum { MAX_WAITS = LANES + 1 };

static const enum queue_role home_queue[LANES] = {QUEUE_UPLOAD, QUEUE_COMPUTE, QUEUE_DOWNLOAD};

void issue_flush(struct scheduler *scheduler, enum queue_role queue) {
    if (!scheduler->unflushed[queue])
        return;
    scheduler->unflushed[queue] = false;
    cl_int code = queue_flush(scheduler->device->queues[queue]);
    if (code != CL_SUCCESS) {
        clpool_error cause;
        driver_record(&cause, CLPOOL_ERROR_FAILED, code, "flushing a queue");
        scheduler_fail(scheduler, &cause);
        queue_flush(scheduler->device->queues[queue]); /* what was enqueued must still come to an end */
    }
}

/* A small transfer joins the compute queue if nothing there would hold it up needlessly. */
static enum queue_role choose_queue(const struct scheduler *scheduler, const struct step *step) {
    const struct lane *compute = &scheduler->lanes[LANE_COMPUTE];
    const struct step *before = scheduler->lanes[step->lane].last_issued;
    bool is_small = step->command.kind == COMMAND_COPY && box_bytes(step->command.copy.box) <= SMALL_TRANSFER;
    bool way_is_clear = !compute->last_issued || step->needs[LANE_COMPUTE].ticket == compute->issued;
    if (is_small && way_is_clear && (!before || before->queue == QUEUE_COMPUTE))
        return QUEUE_COMPUTE;
    return home_queue[step->lane];
}

static bool add_wait(struct scheduler *scheduler, const struct step *step, struct step *earlier,
                     cl_event *events, cl_uint *count) {
    if (earlier->queue == step->queue)
        return true;
    if (scheduler->device->hangs_on_failed_wait) {
        cl_int state = event_state(earlier->event);
        if (state < CL_COMPLETE)
            scheduler_fail_step(scheduler, earlier, state);
    }
    issue_flush(scheduler, earlier->queue);
    events[(*count)++] = earlier->event;
    return !scheduler_has_failed(scheduler);
}

static bool gather_waits(struct scheduler *scheduler, const struct step *step, cl_event *events,
                         cl_uint *count) {
    struct step *before = scheduler->lanes[step->lane].last_issued;
    if (before && !add_wait(scheduler, step, before, events, count))
        return false;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        bool pending = lane != step->lane && step->needs[lane].ticket > scheduler_settled(scheduler, lane);
        if (pending && !add_wait(scheduler, step, step->needs[lane].step, events, count))
            return false;
    }
    return true;
}

static cl_int enqueue(struct scheduler *scheduler, cl_command_queue queue, const struct command *command,
                      struct wait_list waits, cl_event *event) {
    bool lets_submitter_in = atomic_load_explicit(&scheduler->delegated, memory_order_relaxed) &&
                             serve_is_this_thread(scheduler) &&
                             (command->kind == COMMAND_COPY || command->kind == COMMAND_KERNEL);
    if (!lets_submitter_in)
        return command_enqueue(queue, command, waits, event);
    cl_event made;
    scheduler->in_driver = true;
    scheduler_unlock(scheduler);
    cl_int code = command_enqueue(queue, command, waits, &made);
    scheduler_lock(scheduler);
    scheduler->in_driver = false;
    *event = made;
    return code;
}

bool issue_command(struct scheduler *scheduler, struct step *step, const struct command *command, bool first,
                   cl_event *event) {
    cl_event events[MAX_WAITS];
    struct wait_list waits = {0, events};
    *event = NULL;
    if (first) {
        step->queue = choose_queue(scheduler, step);
        step->issued_at = scheduler->tracing ? clock_now() : 0;
        if (!gather_waits(scheduler, step, events, &waits.count))
            return false;
    }
    if (step->outside_count) {
        ASSERT(waits.count == 0); /* a marker in the compute lane, and the first of its chain */
        waits = (struct wait_list){step->outside_count, step->outside};
    }
    cl_int code = enqueue(scheduler, scheduler->device->queues[step->queue], command, waits, event);
    scheduler->unflushed[step->queue] = true;
    if (code != CL_SUCCESS)
        scheduler_fail_step(scheduler, step, code);
    return code == CL_SUCCESS;
}

static bool is_ready(struct scheduler *scheduler, struct step *step) {
    for (uint32_t lane = 0; lane < LANES; lane++)
        if (step->needs[lane].ticket > scheduler->lanes[lane].issued)
            return false;
    if (!step_may_start(scheduler, step))
        return false;
    if (!step->hooks || !step->hooks->gate)
        return true;
    clpool_error cause;
    clpool_status status = step->hooks->gate(step, &cause);
    if (status != CLPOOL_OK && status != CLPOOL_PENDING)
        scheduler_fail(scheduler, &cause);
    return status == CLPOOL_OK;
}

/* Returns whether the step is done with. In a failed pool it is passed over, and has no event. */
static bool issue_step(struct scheduler *scheduler, struct step *step, bool *advanced) {
    if (!scheduler_has_failed(scheduler) && is_ready(scheduler, step)) {
        if (!step->staged)
            issue_command(scheduler, step, &step->command, true, &step->event);
        else
            *advanced |= pieces_issue(scheduler, step);
    }
    return step->event || scheduler_has_failed(scheduler);
}

static bool issue_lane(struct scheduler *scheduler, struct lane *lane) {
    bool advanced = false;
    while (lane->unissued && issue_step(scheduler, lane->unissued, &advanced)) {
        lane->last_issued = lane->unissued;
        lane->issued = lane->unissued->ticket;
        lane->unissued = lane->unissued->next;
        advanced = true;
    }
    return advanced;
}

bool issue_ready_steps(struct scheduler *scheduler, bool may_leave_unflushed) {
    ASSERT_HELD(RANK_SCHEDULE);
    bool advanced = false;
    for (bool again = true; again && scheduler_has_unissued(scheduler); advanced |= again) {
        again = pieces_fill_ahead(scheduler);
        for (uint32_t lane = 0; lane < LANES; lane++)
            again |= issue_lane(scheduler, &scheduler->lanes[lane]);
    }
    for (uint32_t lane = 0; lane < LANES; lane++)
        if (lane != LANE_COMPUTE || !may_leave_unflushed)
            issue_flush(scheduler, home_queue[lane]);
    return advanced;
}
