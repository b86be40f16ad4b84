/* Keeps a pool's thread in a call to the driver, which is otherwise too short for a test to meet it there. */
#include "tests/layer/internal.h" /* This comes before the OpenCL headers. */

#include "lib/exec/state.h"

#include <unistd.h>

enum { LINGER_POLL_US = 200 };

static atomic_bool lingers, has_lingered;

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
