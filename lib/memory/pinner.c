#include "lib/memory/pinner.h"

#include "lib/base/process.h"

/* The smallest step comes first, since transfers may be waiting for a ring that has no memory at all. */
static struct ring *next_to_grow(const struct pinner *pinner) {
    struct ring *next = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < RINGS; i++) {
        uint64_t step = ring_next_size(pinner->rings[i]);
        if (step && step < least) {
            next = pinner->rings[i];
            least = step;
        }
    }
    return next;
}

static void grow(struct pinner *pinner, struct ring *ring) {
    if (process_enter_background()) {
        ring_grow(ring, pinner->device, &pinner->is_stopping);
        process_leave_background();
    } else {
        ring_stop_growing(ring);
    }
    event_count_signal(pinner->done);
}

static void *run(void *argument) {
    struct pinner *pinner = argument;
    for (;;) {
        uint32_t seen = event_count_read(&pinner->work);
        if (atomic_load(&pinner->is_stopping))
            return NULL;
        struct ring *ring = next_to_grow(pinner);
        if (ring)
            grow(pinner, ring);
        else
            event_count_sleep(&pinner->work, seen, NO_DEADLINE);
    }
}

/* Other rings may have counted on this thread too. */
static void give_up(struct pinner *pinner) {
    atomic_store(&pinner->is_claimed, false);
    for (size_t i = 0; i < RINGS; i++)
        ring_stop_growing(pinner->rings[i]);
}

void pinner_request(struct pinner *pinner, struct ring *ring, uint64_t bytes, bool must) {
    if (!ring_want(ring, bytes, must))
        return;
    if (!atomic_exchange(&pinner->is_claimed, true) &&
        !thread_start(&pinner->thread, "clpool-pin", run, pinner))
        give_up(pinner);
    event_count_signal(&pinner->work);
}

void pinner_stop(struct pinner *pinner) {
    atomic_store(&pinner->is_stopping, true);
    event_count_signal(&pinner->work);
    if (atomic_exchange(&pinner->is_claimed, false))
        pthread_join(pinner->thread, NULL);
}
