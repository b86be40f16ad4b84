/* The block caches of the process, so that one that finds the device full can have the others make room. */
#ifndef LIB_MEMORY_PEERS_H
#define LIB_MEMORY_PEERS_H

#include "lib/memory/block_cache.h"

/* None of these may be called with a growth lock held. Leaving may be repeated. */
void peers_join(struct block_cache *cache);
void peers_leave(struct block_cache *cache);

/* Releases the unused slabs of every other cache on the same device, but for their reserves. Returns whether
 * there were any. */
bool peers_yield_to(const struct block_cache *cache);

/* Whether no other pool on the same device has work in flight. This gives false rather than wait. */
bool peers_are_idle(const struct block_cache *cache);

#endif
