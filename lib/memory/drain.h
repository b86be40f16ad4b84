/* Choosing the slabs whose live blocks should move elsewhere, so that the slabs can go back to the driver.
 * The engine makes the moves. All of it needs the growth lock and the pool's lock. */
#ifndef LIB_MEMORY_DRAIN_H
#define LIB_MEMORY_DRAIN_H

#include "lib/memory/block_cache.h"

/* This says how much of a slab emptying it is meant to win. */
enum drain_aim {
    DRAIN_IDLE,  /* It wins what is cached, from slabs that have nothing in flight. */
    DRAIN_WASTE, /* It also wins what blocks have beyond their requests, from slabs with no gated work. */
    DRAIN_ALL    /* It also wins the padding between blocks, from any slab that has nothing leased. */
};

/* Drains the slabs that have the most to win, until that makes `bytes`. Returns whether it drained any. */
bool drain_for_room(struct block_cache *cache, uint64_t bytes, enum drain_aim aim);

/* Returns the bytes that the slab's live blocks would take if they were packed. */
uint64_t slab_packed_bytes(const struct block_cache *cache, const struct slab *slab);

/* Counts a tick. This drains the slabs that have been empty for AGE_TICKS, and those that have been nearly so
 * if that is a large part of the pool. It drops the pool's lock meanwhile. If a later tick could do nothing
 * more, it leaves the cache dormant. Returns whether any slab is drained, now or from before. */
bool drain_tick(struct block_cache *cache);

#endif
