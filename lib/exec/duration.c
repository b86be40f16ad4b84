#include "lib/exec/state.h"

/* A brief kernel keeps within the first of these on average, and is never seen to exceed the second. */
#define BRIEF_ON_AVERAGE (50 * MICROSECOND)
#define BRIEF_AT_MOST MILLISECOND

void durations_note_ended(struct durations *durations, const struct node *node, uint64_t through) {
    const struct launch *launch = &node->command->launch;
    ASSERT(node->value <= through);
    if (node->command->kind != COMMAND_KERNEL || launch_is_brief(durations, launch))
        return;
    if (clock_now() - node->issued_at <=
        smaller((through - node->value + 1) * BRIEF_ON_AVERAGE, BRIEF_AT_MOST))
        durations->brief[duration_slot_of(launch)] = launch->signature;
}

/* Any of the nodes before the fence may be the one that takes long. */
void durations_note_running(struct durations *durations, const struct stream *stream, uint64_t now) {
    const struct node *node = stream->unfinished;
    if (now <= larger(node->issued_at, stream->fences.passed_at) + BRIEF_AT_MOST)
        return;
    for (; node && node->value <= stream->fences.first->node->value; node = node->next)
        if (node->command->kind == COMMAND_KERNEL && launch_is_brief(durations, &node->command->launch))
            durations->brief[duration_slot_of(&node->command->launch)] = 0;
}
