/* How ordinary host memory gets to and from a device that does not share it. Such a transfer is ordered as if
 * the host copied it, which is the strictest way, so its route can stay open until it is issued.
 *
 *   - One of the first few large ones, or with one worker any very large one, waits a moment for a caller
 *     who could pin it in place: see call_pin.h.
 *   - Any other goes through its ring, if that has memory.
 *   - The first small ones go straight to the driver, while the ring is not worth pinning or is being pinned.
 *   - The rest wait for the ring, and go straight to the driver only if that cannot be pinned.
 *
 * All of it needs the engine's lock, unless it says otherwise. */
#ifndef LIB_EXEC_ROUTE_H
#define LIB_EXEC_ROUTE_H

#include "lib/exec/node.h"
#include "lib/memory/pinner.h"

enum { MOST_PIN_CANDIDATES = 64 };

struct routes {
    /* These are constant. */
    uint32_t forced;  /* This is the setting, which may be CLPOOL_TRANSFER_AUTO. */
    bool uses_rings;  /* Ordinary memory travels through the rings. */
    bool pins_lazily; /* The pinner grows the rings. Otherwise a submitter does, at once. */
    bool wraps, merges;

    struct pinner pinner;
    struct link awaiting_ring; /* The oldest comes first. */
    struct node *candidates[MOST_PIN_CANDIDATES];
    uint32_t candidate_count;
    uint64_t candidate_bytes;
    uint64_t candidates_until; /* They take another route if nobody has pinned them by then. */
};

/* Whether any transfer has been queued whose route has yet to be decided. */
static inline bool routes_are_open(const struct routes *routes) {
    return routes->candidate_count || !list_is_empty(&routes->awaiting_ring);
}

void routes_init(struct engine *engine, uint32_t transfer);

/* Sees to the ring for a transfer that is about to use it. This neither needs nor takes the engine's lock. */
void route_fit_ring(struct engine *engine, struct ring *ring, uint64_t bytes);

/* This is for a transfer that has just been queued with its route open. */
void route_choose(struct engine *engine, struct node *node);

/* This is for a candidate that is not to be pinned after all. */
void route_choose_unpinned(struct engine *engine, struct node *node);

/* Decides the routes that can be decided now, and with `is_awaited` those of the candidates too. */
void routes_decide(struct engine *engine, bool is_awaited);

#endif
