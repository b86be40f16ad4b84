/* Splitting slabs into blocks, and merging those again. A request gets a free block of the smallest class
 * that is sure to hold it, in constant time, and leaves the rest free.
 *
 * All of it needs the growth lock and the pool's lock, unless it says otherwise. */
#ifndef LIB_MEMORY_SLAB_H
#define LIB_MEMORY_SLAB_H

#include "lib/memory/block_cache.h"

/* These take the growth lock and the pool's, and give them up. */
static inline void slabs_lock(struct block_cache *cache) {
    mutex_lock(&cache->growth);
    spin_lock(cache->lock);
}

static inline void slabs_unlock(struct block_cache *cache) {
    spin_unlock(cache->lock);
    mutex_unlock(&cache->growth);
}

/* Returns the tier that is right for a slab of this size, which is made for blocks of `block_bytes`. */
enum tier tier_for(const struct block_cache *cache, uint64_t block_bytes, uint64_t slab_bytes);

/* Takes in a slab that has its constant fields and its tier. Returns its one block, detached, or null if
 * there is no memory for that record. */
struct block *slab_register(struct block_cache *cache, struct slab *slab);

/* Takes an empty slab out of every list, by its one block. Its bytes count as retiring from now on. */
struct slab *slab_unregister(struct block_cache *cache, struct block *block);

/* Returns a detached block of at least `least` bytes from the free ones of a tier, cut down to about
 * `wanted`; or null. */
struct block *slabs_carve(struct block_cache *cache, enum tier tier, uint64_t least, uint64_t wanted);

/* Cuts a detached block that was free down to about `wanted` bytes, if there is memory for another record. */
void block_split(struct block_cache *cache, struct block *block, uint64_t wanted);

/* Releases what the driver holds for an idle block that has no other user: its sub-buffers, and a mapping
 * whose unmap a failed pool has skipped. This calls the driver, so the pool's lock must not be held. */
void block_strip(struct block_cache *cache, struct block *block);

/* Makes a detached block free. It must be idle and stripped. */
void block_merge(struct block_cache *cache, struct block *block);

/* Stops handing out the slab's memory. Its live blocks retire as they are released. */
void slab_drain(struct block_cache *cache, struct slab *slab);

/* This is for a whole block that is live or detached, and needs only the pool's lock. */
void slab_change_tier(struct block_cache *cache, struct block *block, enum tier tier);

/* Whether a slab can serve no request as it is, once it is empty. */
static inline bool slab_is_spent(const struct slab *slab) {
    return slab->is_draining || slab->tier >= CARVED_TIERS;
}

#endif
