/* How much a submitter does at once. Two threads in a driver slow each other down more than the second helps,
 * so in a burst of submissions only one goes there: the pool's thread if data is streaming through the rings,
 * and else the submitter, which then also looks now and then at what has ended. What a long burst leaves
 * undone, the next wait or the pool's thread sees to. */
#include "lib/schedule/scheduler.h"

#define PUMP_EVERY (250 * MICROSECOND)
#define LONGEST_UNFLUSHED MILLISECOND

enum { LONG_BURST = 8, FLUSH_EVERY = 8 };

static void issue_at_once(struct scheduler *scheduler, uint64_t now) {
    bool thread_is_near = !scheduler->thread_asleep && scheduler->thread_wakes_at <= now + LONGEST_UNFLUSHED;
    bool shares_flush = scheduler->burst > LONG_BURST && scheduler->burst % FLUSH_EVERY && thread_is_near;
    bool is_awaited = scheduler->progress_watchers || scheduler->tokens.awaiting_progress;
    if (issue_ready_steps(scheduler, shares_flush) && is_awaited)
        scheduler_announce_advance(scheduler);
}

/* Staged uploads that are issued together share their flushes, and so does all that waits for them. One with
 * none before it may be all there is, and goes at once. */
static bool has_upload_backlog(const struct scheduler *scheduler) {
    const struct lane *lane = &scheduler->lanes[LANE_UPLOAD];
    return scheduler->eager && lane->unissued && lane->unissued->staged && lane->head != lane->tail;
}

/* While workers have copies to make, the pool's thread is awake anyway. It then makes all the driver's calls,
 * and drops the lock for them, so that they overlap with whatever the submitter does between its own. */
static bool is_streaming(const struct scheduler *scheduler) {
    return has_upload_backlog(scheduler) && scheduler->lanes[LANE_UPLOAD].pieces.large_count > 0;
}

void pace_submission(struct scheduler *scheduler) {
    uint64_t now = clock_now();
    scheduler->burst = now - counter_read(&scheduler->submitted_at) < BURST_GAP ? scheduler->burst + 1 : 0;
    if (scheduler->burst == 0)
        scheduler->pumped_at = now;
    bool delegates = scheduler->in_driver || is_streaming(scheduler);
    atomic_store_explicit(&scheduler->delegated, delegates, memory_order_relaxed);
    if (delegates) {
        scheduler->pumped_at = now;
    } else if (now - scheduler->pumped_at >= PUMP_EVERY) {
        scheduler_pump_with(scheduler, LOOK_BRIEFLY);
        now = scheduler->pumped_at = clock_now();
    } else if (scheduler->burst > LONG_BURST && has_upload_backlog(scheduler)) {
        pieces_fill_ahead(scheduler);
    } else {
        issue_at_once(scheduler, now);
    }
    atomic_store_explicit(&scheduler->submitted_at, now, memory_order_relaxed);
    serve_nudge(scheduler);
}
