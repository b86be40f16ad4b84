/* Keeps a pool's thread where it otherwise stays too briefly for a test to meet it: in a call to the driver,
 * or on its way to a round. */
#include "tests/layer/internal.h" /* This comes before the OpenCL headers. */

#include "lib/exec/progress.h"
#include "lib/exec/state.h"

#include <unistd.h>

enum { LINGER_POLL_US = 200 };

static atomic_bool lingers, has_lingered, holds_rounds, has_held_round;

void layer_linger_in_driver(bool on) {
    has_lingered = false;
    lingers = on;
}

bool layer_has_lingered(void) {
    return has_lingered;
}

static bool is_awaited(struct engine *engine) {
    engine_lock(engine);
    bool awaited = engine->pace.awaiting_driver > 0;
    engine_unlock(engine);
    return awaited;
}

DIVERT(void, pace_leave_driver, (struct engine * engine)) {
    while (atomic_load_explicit(&lingers, memory_order_relaxed) && !is_awaited(engine)) {
        has_lingered = true;
        usleep(LINGER_POLL_US);
    }
    real_pace_leave_driver(engine);
}

void layer_hold_rounds(bool holds) {
    has_held_round = false;
    holds_rounds = holds;
}

bool layer_has_held_round(void) {
    return has_held_round;
}

DIVERT(enum progress_state, progress_round, (struct engine * engine, struct progress *progress)) {
    while (atomic_load_explicit(&holds_rounds, memory_order_relaxed)) {
        has_held_round = true;
        usleep(LINGER_POLL_US);
    }
    return real_progress_round(engine, progress);
}
