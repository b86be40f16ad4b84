#include "lib/memory/ring.h"

enum { CLAIM_ALIGNMENT = 256 };

void ring_init(struct ring *ring, uint64_t most_bytes) {
    spin_init(&ring->lock, RANK_LEAF);
    ring->most_bytes = most_bytes / (4 * KIB) * (4 * KIB);
}

/* Room for at least sixteen transfers, in few sizes, since each is pinned anew. */
static uint64_t size_for(const struct ring *ring, uint64_t bytes) {
    uint64_t wanted = bytes <= 128 * KIB ? 2 * MIB : bytes <= MIB ? 16 * MIB : UINT64_MAX;
    return smaller(wanted, ring->most_bytes);
}

bool ring_fit(struct ring *ring, struct device *device, struct mutex *growth, uint64_t bytes) {
    uint64_t wanted = size_for(ring, bytes);
    if (counter_read(&ring->capacity) >= wanted)
        return true;
    mutex_lock(growth);
    struct pinned pinned;
    if (counter_read(&ring->capacity) < wanted && pinned_create(device, wanted, &pinned, NULL) == CLPOOL_OK) {
        spin_lock(&ring->lock);
        struct ring_slab *slab = &ring->slabs[ring->slab_count++];
        slab->pinned = pinned;
        list_init(&slab->claims);
        atomic_store(&ring->capacity, wanted);
        counter_add(&ring->pinned_bytes, wanted);
        spin_unlock(&ring->lock);
    }
    mutex_unlock(growth);
    return counter_read(&ring->capacity) > 0;
}

void ring_unpin(struct ring *ring, struct device *device) {
    ASSERT_HELD(RANK_GROWTH);
    for (; ring->slab_count > 0; ring->slab_count--) {
        ASSERT(list_is_empty(&ring->slabs[ring->slab_count - 1].claims));
        pinned_release(device, &ring->slabs[ring->slab_count - 1].pinned);
    }
    atomic_store(&ring->capacity, 0);
    atomic_store(&ring->pinned_bytes, 0);
}

/* Free space runs from the newest claim round to the oldest. */
static char *find_room(const struct ring_slab *slab, uint64_t bytes) {
    char *start = slab->pinned.address;
    if (list_is_empty(&slab->claims))
        return bytes <= slab->pinned.bytes ? start : NULL;
    const struct ring_claim *newest = CONTAINER_OF(slab->claims.previous, struct ring_claim, link);
    char *oldest = CONTAINER_OF(slab->claims.next, struct ring_claim, link)->address;
    char *head = newest->address + newest->bytes;
    if (head <= oldest)
        return bytes <= (uint64_t)(oldest - head) ? head : NULL;
    if (bytes <= (uint64_t)(start + slab->pinned.bytes - head))
        return head;
    return bytes <= (uint64_t)(oldest - start) ? start : NULL;
}

bool ring_claim(struct ring *ring, uint64_t bytes, struct ring_claim *claim) {
    spin_lock(&ring->lock);
    struct ring_slab *slab = ring->slab_count ? &ring->slabs[ring->slab_count - 1] : NULL;
    claim->bytes = round_up(larger(1, bytes), CLAIM_ALIGNMENT);
    claim->address = slab ? find_room(slab, claim->bytes) : NULL;
    if (claim->address)
        list_append(&slab->claims, &claim->link);
    spin_unlock(&ring->lock);
    return claim->address != NULL;
}

void ring_return(struct ring *ring, struct ring_claim *claim) {
    spin_lock(&ring->lock);
    list_remove(&claim->link);
    spin_unlock(&ring->lock);
    claim->address = NULL;
}
