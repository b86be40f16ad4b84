/* What a pool learns of its kernels' durations, which would otherwise depend on the machine's speed. */
#include "tests/layer/internal.h" /* This comes before the OpenCL headers. */

#include "lib/exec/duration.h"

static atomic_bool are_brief;

void layer_call_kernels_brief(bool calls) {
    are_brief = calls;
}

DIVERT(void, durations_note_ended,
       (struct durations * durations, const struct node *node, uint64_t through)) {
    const struct launch *launch = &node->command->launch;
    if (atomic_load_explicit(&are_brief, memory_order_relaxed) && node->command->kind == COMMAND_KERNEL)
        durations->brief[duration_slot_of(launch)] = launch->signature;
    else
        real_durations_note_ended(durations, node, through);
}

DIVERT(void, durations_note_running,
       (struct durations * durations, const struct stream *stream, uint64_t now)) {
    if (!atomic_load_explicit(&are_brief, memory_order_relaxed))
        real_durations_note_running(durations, stream, now);
}
