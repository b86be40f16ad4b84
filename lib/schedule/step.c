#include "lib/device/event.h"
#include "lib/memory/arena.h"
#include "lib/schedule/scheduler.h"

#include <string.h>

struct step *step_create(struct scheduler *scheduler, enum lane_id lane) {
    struct step *step = recycler_take(&scheduler->steps);
    if (!step)
        return NULL;
    memset(step, 0, offsetof(struct step, command));
    step->lane = lane;
    step->uses = step->own_uses;
    step->command.kind = COMMAND_MARKER;
    step->command.marker.outside = NULL;
    step->name[0] = '\0';
    return step;
}

void *step_scratch(struct scheduler *scheduler, struct step *step, size_t bytes) {
    ASSERT(!step->scratch && bytes <= MAX_SCRATCH_BYTES);
    step->scratch_home = bytes <= SMALL_SCRATCH_BYTES ? &scheduler->small_scratch : &scheduler->large_scratch;
    step->scratch = recycler_take(step->scratch_home);
    return step->scratch;
}

void step_destroy(struct scheduler *scheduler, struct step *step) {
    if (step->event)
        event_release(step->event);
    for (uint32_t i = 0; i < step->outside_count; i++)
        event_release(step->outside[i]);
    if (step->region)
        staging_release(scheduler->staging, step->region);
    if (step->claim.address)
        ring_return(&scheduler->source_ring, &step->claim);
    if (step->spill)
        spill_give(step->spill);
    if (step->scratch)
        recycler_give(step->scratch_home, step->scratch);
    recycler_give(&scheduler->steps, step);
}

void step_abandon(struct scheduler *scheduler, struct step *step) {
    if (step->hooks && step->hooks->finish)
        step->hooks->finish(scheduler, step, CLPOOL_ERROR_FAILED, NULL);
    step_destroy(scheduler, step);
}
