/* How much a submitter does at once. Two threads in a driver slow each other down more than the second helps,
 * so during a burst of submissions the pool's thread stands back, and the submitter looks at what has ended
 * now and then. What a long burst leaves undone, the next wait or the pool's thread sees to. */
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

/* Staged uploads that are issued together share their flushes, and so does all that waits for them. */
static bool gathers_uploads(const struct scheduler *scheduler) {
    const struct step *upload = scheduler->lanes[LANE_UPLOAD].unissued;
    return scheduler->eager && scheduler->burst > LONG_BURST && upload && upload->staged;
}

void pace_submission(struct scheduler *scheduler) {
    uint64_t now = clock_now();
    scheduler->burst = now - counter_read(&scheduler->submitted_at) < BURST_GAP ? scheduler->burst + 1 : 0;
    if (scheduler->burst == 0)
        scheduler->pumped_at = now;
    if (now - scheduler->pumped_at >= PUMP_EVERY) {
        scheduler_pump_with(scheduler, LOOK_BRIEFLY);
        now = scheduler->pumped_at = clock_now();
    } else if (gathers_uploads(scheduler)) {
        pieces_fill_ahead(scheduler);
    } else {
        issue_at_once(scheduler, now);
    }
    atomic_store_explicit(&scheduler->submitted_at, now, memory_order_relaxed);
    serve_nudge(scheduler);
}
