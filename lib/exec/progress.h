/* The progress thread's share of the work. It drives the engine while no submitter or waiter does, and runs
 * the release functions. The pool owns the thread, and calls progress_round and progress_pause in turn. */
#ifndef LIB_EXEC_PROGRESS_H
#define LIB_EXEC_PROGRESS_H

#include "lib/exec/engine.h"

/* This is what the thread remembers from one round to the next. It starts zeroed. */
struct progress {
    uint64_t advances;  /* This count changes whenever something happens. */
    uint64_t active_at; /* This is when it last did. */
    enum {
        ROUND_ADVANCED,
        ROUND_QUIET,
        ROUND_STOOD_BACK, /* Another thread is driving. */
        ROUND_STANDS_BY   /* Likewise, but this one must take over as soon as that stops. */
    } last_round;
};

enum progress_state {
    PROGRESS_BUSY,
    PROGRESS_RESTING, /* Nothing is in flight. */
    PROGRESS_IDLE     /* Nothing has been for a little while. */
};

/* Marks the calling thread as the engine's progress thread. */
void progress_begin(const struct engine *engine);

enum progress_state progress_round(struct engine *engine, struct progress *progress);

/* Waits for a wake after `seen`, or until it is time to poll again. With `may_sleep`, an idle engine has no
 * such time. The wait ends at the deadline in any case. */
void progress_pause(struct engine *engine, const struct progress *progress, uint32_t seen, bool may_sleep,
                    uint64_t deadline);

/* ---- For any thread ---- */

bool progress_is_driving(const struct engine *engine);

/* No progress thread may wait for any pool, since the work that it awaits could need its own. */
bool progress_allows_waiting(uint32_t flags);
clpool_status progress_check_may_wait(clpool_error *error);

#endif
