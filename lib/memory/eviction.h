/* From cached to free, and from an empty slab back to the driver. All of it needs the growth lock and the
 * pool's lock, and drops the latter meanwhile. */
#ifndef LIB_MEMORY_EVICTION_H
#define LIB_MEMORY_EVICTION_H

#include "lib/memory/block_cache.h"

/* Merges some of a tier's cached blocks whose work the caller has seen complete. Returns whether there were
 * any. */
bool eviction_merge_seen(struct block_cache *cache, enum tier tier);

/* Merges every idle block that is retiring, or cached in a carved slab. */
void eviction_merge_idle(struct block_cache *cache);

/* Merges a slab's cached blocks that are idle, and have been unused for `ticks` whole ticks. */
void eviction_merge_stale(struct block_cache *cache, struct slab *slab, uint32_t ticks);

/* Releases the slabs that have been drained or were adopted, as far as they are empty and idle. */
void eviction_release_spent(struct block_cache *cache);

/* Releases about `bytes` of a tier's empty slabs. */
void eviction_release_empty(struct block_cache *cache, enum tier tier, uint64_t bytes);

/* Releases unused slabs of the tiers up to `last`, until at most `limit` bytes are reserved. */
void eviction_shed(struct block_cache *cache, uint64_t limit, enum tier last);

/* This describes the memory that has no owner. */
struct unowned {
    uint64_t releasable; /* These bytes are in slabs that could go back to the driver now. */
    uint64_t busy;       /* Work in flight holds these. */
    uint64_t gated;      /* These are the part of them whose work waits for something outside the pool. */
};

/* Merges what is idle, and describes the rest. */
struct unowned eviction_survey(struct block_cache *cache);

/* Counts the bytes that have no owner but work in flight. This merges nothing, and keeps the lock. */
uint64_t eviction_busy_bytes(struct block_cache *cache);

/* Whether releasing a slab now would hold up no work. */
static inline bool eviction_is_free(const struct block_cache *cache) {
    return cache->device->traits.runs_on_host_threads || activity_is_idle(cache->activity);
}

/* Beside running work, no less than this is worth a release that may stall it. */
#define LEAST_BYTES_WORTH_A_STALL (256 * MIB)

#endif
