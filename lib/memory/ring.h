/* A ring is pinned memory for the library's own transfers. Its size follows from the size and number of the
 * transfers alone, and never from timing, so that a warm loop pins nothing more.
 *
 * Allocations go round in address order, and step over any that is still held, because transfers on different
 * streams end in any order. Its end is a reserve, which a caller may keep for work that is sure to end. */
#ifndef LIB_MEMORY_RING_H
#define LIB_MEMORY_RING_H

#include "lib/base/list.h"
#include "lib/base/lock.h"
#include "lib/device/pinned.h"
#include "lib/memory/age.h"

enum { RING_SIZES = 4 };

static inline uint64_t ring_reserve_of(uint64_t capacity) {
    return smaller(capacity / 4, 4 * MIB);
}

struct ring_slab {
    struct pinned pinned;
    struct link allocations; /* These are in address order. */
    struct link *cursor;     /* The search for room begins after this link. */
};

struct ring {
    uint64_t most_bytes;
    struct age age; /* A transfer resets this when it is submitted, and as it frees an allocation. */
    struct mutex growth;
    struct spin lock; /* This guards the rest. */
    /* The last slab is the one in use. A smaller one may have commands in flight when it is outgrown, so all
     * stay until the ring is emptied. */
    struct ring_slab slabs[RING_SIZES];
    uint32_t slab_count;
    counter capacity; /* This is the size of the slab in use. */
    counter pinned_bytes;
    counter wanted;           /* It is to grow to this size, if that is more than its capacity. */
    _Atomic uint64_t traffic; /* This weighs the transfers that could have used it. */
};

struct ring_allocation {
    struct link link;
    struct ring_slab *slab;
    char *address; /* This is null while nothing is allocated. */
    uint64_t bytes;
};

void ring_init(struct ring *ring, uint64_t most_bytes);
void ring_destroy(struct ring *ring);

/* ---- Growing ---- */

/* Counts a transfer, whether or not the ring has memory for it. */
void ring_note_traffic(struct ring *ring, uint64_t bytes);

/* Whether the ring has all the memory that it could want for transfers of this size. */
bool ring_suits(const struct ring *ring, uint64_t bytes);

/* Notes the size that transfers of `bytes` and the traffic so far warrant, which if it `must` is not 0.
 * Returns whether that is more than was wanted before. */
bool ring_want(struct ring *ring, uint64_t bytes, bool must);

static inline bool ring_is_growing(const struct ring *ring) {
    return atomic_load(&ring->wanted) > atomic_load(&ring->capacity);
}

/* Returns the size that ring_grow would pin, or 0. */
uint64_t ring_next_size(const struct ring *ring);

/* Takes one step towards the size that is wanted. If pinning fails, the ring stops growing. */
void ring_grow(struct ring *ring, struct device *device, const atomic_bool *is_cancelled);

/* The ring stays as it is until there has been enough traffic again. */
void ring_stop_growing(struct ring *ring);

/* Grows the ring at once, on this thread, to suit transfers of `bytes`. If pinning fails, they do without. */
void ring_fit(struct ring *ring, struct device *device, uint64_t bytes);

/* ---- Using ---- */

/* Takes the slabs out of the ring for the caller to release, and counts them. Nothing may be allocated or
 * about to be. */
size_t ring_take_slabs(struct ring *ring, struct pinned slabs[RING_SIZES]);

/* Returns false if there is no room now. */
bool ring_allocate(struct ring *ring, uint64_t bytes, bool may_use_reserve,
                   struct ring_allocation *allocation);
void ring_free(struct ring *ring, struct ring_allocation *allocation);

#endif
