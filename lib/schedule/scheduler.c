#include "lib/schedule/scheduler.h"

#include "lib/base/process.h"
#include "lib/memory/arena.h"

#include <stdio.h>

clpool_status scheduler_init(struct scheduler *scheduler, struct heap *heap, struct staging *staging,
                             const clpool_config *config, clpool_error *error) {
    scheduler->domain = heap->domain;
    scheduler->device = heap->device;
    scheduler->heap = heap;
    scheduler->staging = staging;
    scheduler->growth = heap->growth;
    scheduler->max_operations = config->max_operations;
    scheduler->max_copied_bytes = config->max_copied_bytes;
    scheduler->debug = config->debug;
    scheduler->stages = config->transfer == CLPOOL_TRANSFER_STAGED;
    /* A CPU device needs every core for itself. */
    scheduler->eager = heap->device->info.kind != CLPOOL_DEVICE_CPU && process_usable_cores() >= 4;
    scheduler->tracing = config->trace != NULL;

    uint64_t ring_bytes = smaller(config->ring_bytes, heap->device->info.max_buffer_bytes);
    mutex_init(&scheduler->lock, RANK_SCHEDULE);
    recycler_init(&scheduler->steps, sizeof(struct step));
    recycler_init(&scheduler->small_scratch, SMALL_SCRATCH_BYTES);
    recycler_init(&scheduler->large_scratch, MAX_SCRATCH_BYTES);
    ring_init(&scheduler->source_ring, ring_bytes);
    copier_init(&scheduler->copier, config->workers, scheduler->eager ? 200 * MICROSECOND : 0);
    for (struct lane *lane = scheduler->lanes; lane < scheduler->lanes + LANES; lane++) {
        lane->failed_from = UINT64_MAX;
        atomic_init(&lane->good, UINT64_MAX);
        ring_init(&lane->pieces.ring, ring_bytes);
    }
    return tokens_init(&scheduler->tokens, error);
}

static void unpin_rings(struct scheduler *scheduler) {
    ring_unpin(&scheduler->source_ring, scheduler->device);
    for (uint32_t lane = 0; lane < LANES; lane++)
        ring_unpin(&scheduler->lanes[lane].pieces.ring, scheduler->device);
    spill_purge();
}

void scheduler_trim(struct scheduler *scheduler) {
    mutex_lock(scheduler->growth);
    scheduler_lock(scheduler);
    /* A plan counts as in flight before it touches a ring. */
    if (counter_read(&scheduler->in_flight) == 0)
        unpin_rings(scheduler);
    scheduler_unlock(scheduler);
    mutex_unlock(scheduler->growth);
}

void scheduler_close(struct scheduler *scheduler) {
    copier_stop(&scheduler->copier);
    mutex_lock(scheduler->growth);
    unpin_rings(scheduler);
    mutex_unlock(scheduler->growth);
}

void scheduler_destroy(struct scheduler *scheduler) {
    tokens_destroy(scheduler);
    recycler_destroy(&scheduler->steps);
    recycler_destroy(&scheduler->small_scratch);
    recycler_destroy(&scheduler->large_scratch);
    mutex_destroy(&scheduler->lock);
}

void scheduler_adopt_later(struct scheduler *scheduler, struct step *step) {
    step->next = atomic_load(&scheduler->orphans);
    while (!atomic_compare_exchange_weak(&scheduler->orphans, &step->next, step))
        cpu_relax();
    bell_ring(&scheduler->domain->bell);
}

void scheduler_fail(struct scheduler *scheduler, const clpool_error *cause) {
    ASSERT_HELD(RANK_SCHEDULE);
    if (scheduler_has_failed(scheduler))
        return;
    scheduler->cause = *cause;
    error_prefix(&scheduler->cause, -1, "the pool has failed: ");
    scheduler->last_advance_at = clock_now();
    atomic_store_explicit(&scheduler->failure, cause->status, memory_order_release);
    for (uint32_t lane = 0; lane < LANES; lane++)
        atomic_store(&scheduler->lanes[lane].good, scheduler_settled(scheduler, lane));
    bell_ring(&scheduler->advanced);
    bell_ring(&scheduler->domain->bell);
}

void scheduler_fail_step(struct scheduler *scheduler, const struct step *step, cl_int code) {
    char what[STEP_NAME_BYTES + 48];
    const char *kind = step->outside_count ? "awaited outside event" : command_name(&step->command);
    (void)snprintf(what, sizeof what, "the %s%s%s", kind, step->name[0] ? " " : "", step->name);
    clpool_error cause;
    driver_record(&cause, CLPOOL_ERROR_FAILED, code, what);
    scheduler_fail(scheduler, &cause);
}

void scheduler_watch(struct scheduler *scheduler, struct step *step) {
    scheduler->lanes[step->lane].watched_count += !step->watched;
    step->watched = true;
}

void scheduler_announce_advance(struct scheduler *scheduler) {
    scheduler->advances++;
    tokens_note_progress(scheduler);
    if (scheduler->news || scheduler->progress_watchers)
        bell_ring(&scheduler->advanced);
    scheduler->news = false;
}

bool scheduler_pump_with(struct scheduler *scheduler, enum diligence diligence) {
    ASSERT_HELD(RANK_SCHEDULE);
    order_adopt_orphans(scheduler);
    if (scheduler->in_driver)
        return false;
    scheduler->diligence = scheduler_has_failed(scheduler) ? LOOK_AT_EACH : diligence;
    bool advanced = settle_ended_steps(scheduler);
    advanced |= issue_ready_steps(scheduler, false);
    if (advanced)
        scheduler_announce_advance(scheduler);
    return advanced;
}
