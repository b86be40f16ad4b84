/* How long a pool holds a pipeline's commands back, which would otherwise depend on the machine's speed. */
#include "tests/layer/internal.h" /* This comes before the OpenCL headers. */

#include "lib/exec/state.h"

static atomic_bool keeps_holds;
static _Atomic uint64_t holds;

void layer_keep_throttle(bool keeps) {
    keeps_holds = keeps;
    holds = 0;
}

uint64_t layer_throttled(void) {
    return holds;
}

DIVERT(bool, throttle_admits, (struct engine * engine, const struct node *node)) {
    struct fences *fences = &node->stream->fences;
    if (atomic_load_explicit(&keeps_holds, memory_order_relaxed)) {
        engine->completion.advanced_at = engine->now;
        fences->passed_at = fences->passed ? engine->now : 0;
    }
    bool admits = real_throttle_admits(engine, node);
    atomic_fetch_add_explicit(&holds, !admits, memory_order_relaxed);
    return admits;
}
