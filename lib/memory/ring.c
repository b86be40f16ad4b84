#include "lib/memory/ring.h"

#include "lib/base/pages.h"

/* A search gives up after LONGEST_SEARCH gaps, so that a ring full of small allocations refuses quickly. */
enum { ALLOCATION_ALIGNMENT = 256, LONGEST_SEARCH = 128 };

void ring_init(struct ring *ring, uint64_t most_bytes) {
    mutex_init(&ring->growth, RANK_GROWTH);
    spin_init(&ring->lock, RANK_LEAF);
    ring->most_bytes = most_bytes / (4 * KIB) * (4 * KIB);
}

void ring_destroy(struct ring *ring) {
    ASSERT(ring->slab_count == 0);
    mutex_destroy(&ring->growth);
}

/* ---- Growing ---- */

#define SMALL_RING_BYTES (2 * MIB)

/* A ring saves a small transfer more time than its size suggests. */
#define LEAST_TRAFFIC_EACH (256 * KIB)

/* The choice of routes reads the traffic too, so it is counted this far however small the ring. */
#define AMPLE_TRAFFIC GIB

/* A stream slows down if the ring has room for fewer than a dozen or so of its transfers beside the reserve,
 * or for less than a millisecond's. The sizes are few, since each is pinned anew. */
static uint64_t size_for(const struct ring *ring, uint64_t bytes) {
    uint64_t wanted = bytes <= 16 * KIB    ? SMALL_RING_BYTES
                      : bytes <= 128 * KIB ? 8 * MIB
                      : bytes <= MIB       ? 20 * MIB
                                           : UINT64_MAX;
    return smaller(wanted, ring->most_bytes);
}

bool ring_suits(const struct ring *ring, uint64_t bytes) {
    uint64_t capacity = counter_read(&ring->capacity);
    return capacity && capacity >= size_for(ring, bytes);
}

void ring_note_traffic(struct ring *ring, uint64_t bytes) {
    age_reset(&ring->age);
    if (counter_read(&ring->traffic) < larger(ring->most_bytes, AMPLE_TRAFFIC))
        atomic_fetch_add_explicit(&ring->traffic, larger(bytes, LEAST_TRAFFIC_EACH), memory_order_relaxed);
}

static bool want_size(struct ring *ring, uint64_t size) {
    if (size <= counter_read(&ring->wanted))
        return false;
    spin_lock(&ring->lock);
    atomic_store(&ring->wanted, larger(size, counter_read(&ring->wanted)));
    spin_unlock(&ring->lock);
    return true;
}

bool ring_want(struct ring *ring, uint64_t bytes, bool must) {
    uint64_t traffic = larger(counter_read(&ring->traffic), must ? SMALL_RING_BYTES : 0);
    uint64_t size = size_for(ring, bytes);
    if (size > traffic)
        size = traffic >= SMALL_RING_BYTES ? SMALL_RING_BYTES : 0;
    return want_size(ring, size);
}

uint64_t ring_next_size(const struct ring *ring) {
    uint64_t wanted = atomic_load(&ring->wanted);
    uint64_t capacity = atomic_load(&ring->capacity);
    return wanted <= capacity ? 0 : capacity ? wanted : smaller(wanted, SMALL_RING_BYTES);
}

void ring_stop_growing(struct ring *ring) {
    spin_lock(&ring->lock);
    atomic_store(&ring->wanted, counter_read(&ring->capacity));
    atomic_store(&ring->traffic, 0);
    spin_unlock(&ring->lock);
}

/* Returns false if the ring was emptied while the slab was being pinned. */
static bool add_slab(struct ring *ring, struct pinned pinned) {
    spin_lock(&ring->lock);
    bool is_wanted = counter_read(&ring->wanted) >= pinned.bytes;
    if (is_wanted) {
        ASSERT(ring->slab_count < RING_SIZES && pinned.bytes > counter_read(&ring->capacity));
        struct ring_slab *slab = &ring->slabs[ring->slab_count++];
        slab->pinned = pinned;
        list_init(&slab->allocations);
        slab->cursor = &slab->allocations;
        atomic_store(&ring->capacity, pinned.bytes);
        counter_add(&ring->pinned_bytes, pinned.bytes);
    }
    spin_unlock(&ring->lock);
    return is_wanted;
}

static void grow_to(struct ring *ring, struct device *device, uint64_t size,
                    const atomic_bool *is_cancelled) {
    struct pinned pinned;
    mutex_lock(&ring->growth);
    if (size > counter_read(&ring->capacity)) {
        if (pinned_create(device, size, system_page_bytes(), is_cancelled, &pinned, NULL) != CLPOOL_OK)
            ring_stop_growing(ring);
        else if (!add_slab(ring, pinned))
            pinned_release(device, &pinned);
    }
    mutex_unlock(&ring->growth);
}

void ring_grow(struct ring *ring, struct device *device, const atomic_bool *is_cancelled) {
    grow_to(ring, device, ring_next_size(ring), is_cancelled);
}

void ring_fit(struct ring *ring, struct device *device, uint64_t bytes) {
    uint64_t size = size_for(ring, bytes);
    if (counter_read(&ring->capacity) >= size)
        return;
    want_size(ring, size);
    grow_to(ring, device, size, NULL);
}

/* ---- Using ---- */

size_t ring_take_slabs(struct ring *ring, struct pinned slabs[RING_SIZES]) {
    spin_lock(&ring->lock);
    size_t count = ring->slab_count;
    for (size_t i = 0; i < count; i++) {
        ASSERT(list_is_empty(&ring->slabs[i].allocations));
        slabs[i] = ring->slabs[i].pinned;
    }
    ring->slab_count = 0;
    atomic_store(&ring->capacity, 0);
    atomic_store(&ring->pinned_bytes, 0);
    atomic_store(&ring->wanted, 0);
    atomic_store(&ring->traffic, 0);
    spin_unlock(&ring->lock);
    return count;
}

static const struct ring_allocation *allocation_at(const struct link *link) {
    return CONTAINER_OF(link, struct ring_allocation, link);
}

/* Returns the start of the gap after `link` if `bytes` fit there and below `limit`, or else null. */
static char *room_after(const struct ring_slab *slab, const struct link *link, uint64_t bytes, char *limit) {
    const struct link *head = &slab->allocations;
    char *start =
        link == head ? slab->pinned.address : allocation_at(link)->address + allocation_at(link)->bytes;
    char *end = link->next == head || allocation_at(link->next)->address > limit
                    ? limit
                    : allocation_at(link->next)->address;
    return start <= end && bytes <= (uint64_t)(end - start) ? start : NULL;
}

static void allocate_in(struct ring_slab *slab, bool may_use_reserve, struct ring_allocation *allocation) {
    uint64_t reserve = may_use_reserve ? 0 : ring_reserve_of(slab->pinned.bytes);
    char *limit = slab->pinned.address + slab->pinned.bytes - reserve;
    struct link *link = slab->cursor;
    for (size_t searched = 1; !(allocation->address = room_after(slab, link, allocation->bytes, limit));
         searched++) {
        link = link->next;
        if (link == slab->cursor || searched == LONGEST_SEARCH) {
            slab->cursor = link;
            return;
        }
    }
    list_append(link->next, &allocation->link);
    allocation->slab = slab;
    slab->cursor = &allocation->link;
}

bool ring_allocate(struct ring *ring, uint64_t bytes, bool may_use_reserve,
                   struct ring_allocation *allocation) {
    allocation->bytes = round_up(larger(1, bytes), ALLOCATION_ALIGNMENT);
    allocation->address = NULL;
    spin_lock(&ring->lock);
    if (ring->slab_count)
        allocate_in(&ring->slabs[ring->slab_count - 1], may_use_reserve, allocation);
    spin_unlock(&ring->lock);
    return allocation->address != NULL;
}

void ring_free(struct ring *ring, struct ring_allocation *allocation) {
    ASSERT(allocation->address);
    age_reset(&ring->age);
    spin_lock(&ring->lock);
    if (allocation->slab->cursor == &allocation->link)
        allocation->slab->cursor = allocation->link.previous;
    list_remove(&allocation->link);
    spin_unlock(&ring->lock);
    allocation->address = NULL;
}
