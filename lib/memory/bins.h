/* What the block cache's files share. All of it needs the pool's lock. */
#ifndef LIB_MEMORY_BINS_H
#define LIB_MEMORY_BINS_H

#include "lib/memory/block_cache.h"

/* A block with more sub-buffers than this is not cached again, since they cannot be released while it is in
 * use. */
enum { MOST_CACHED_SUB_BUFFERS = 1024 };

/* The least that a block for this request must hold. */
static inline uint64_t request_bytes(const struct block_cache *cache, const struct block_request *request) {
    return request->format ? request->bytes : larger(1, request->bytes + cache->guard_bytes);
}

uint32_t bin_of(const struct block_cache *cache, const struct block_request *request);

/* `age` is the cache's by_age or kept list. */
void bin_insert(struct block_cache *cache, struct block *block, struct link *age);
void bin_remove(struct block_cache *cache, struct block *block);

/* Returns the best cached block that fits, busy or not, with one reference; or null. */
struct block *bins_take_any(struct block_cache *cache, const struct block_request *request);

void block_hand_out(struct block_cache *cache, struct block *block, const struct block_request *request);

/* Makes a new block known to the cache. */
void block_register(struct block_cache *cache, struct block *block);

/* Releases the retiring blocks that are idle, and drops the lock meanwhile. */
void blocks_release_retiring(struct block_cache *cache);

#endif
