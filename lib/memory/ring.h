/* Pinned memory for the library's own transfers, handed out in a circle. Its size follows from the size of
 * the transfers alone, never from timing, so that a warm loop pins nothing more. */
#ifndef LIB_MEMORY_RING_H
#define LIB_MEMORY_RING_H

#include "lib/base/list.h"
#include "lib/base/lock.h"
#include "lib/device/memory_object.h"

enum { RING_SIZES = 3 };

struct ring {
    struct spin lock;
    uint64_t most_bytes;
    /* A smaller slab may have commands in flight when it is outgrown, so all stay until ring_unpin. */
    struct ring_slab {
        struct pinned pinned;
        struct link claims; /* lock; oldest first */
    } slabs[RING_SIZES];
    uint32_t slab_count; /* lock and the growth lock; the last is in use */
    counter capacity;    /* of that one */
    counter pinned_bytes;
};

struct ring_claim {
    struct link link;
    char *address; /* null if nothing is claimed */
    uint64_t bytes;
};

void ring_init(struct ring *ring, uint64_t most_bytes);

/* Grows the ring to suit transfers of `bytes`. Returns whether it has any memory: if pinning fails, the
 * caller does without. */
bool ring_fit(struct ring *ring, struct device *device, struct mutex *growth, uint64_t bytes);

/* Needs the growth lock, and that nothing is claimed or about to be. */
void ring_unpin(struct ring *ring, struct device *device);

/* False if there is no room now. Claims may be returned in any order. */
bool ring_claim(struct ring *ring, uint64_t bytes, struct ring_claim *claim);
void ring_return(struct ring *ring, struct ring_claim *claim);

#endif
