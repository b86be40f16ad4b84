/* Serving the requests that the bins cannot. All of it needs the growth lock and the pool's lock, and drops
 * the latter meanwhile.
 *
 * Each of these gives a block with one reference, or CLPOOL_ERROR_OUT_OF_MEMORY if it finds no room. They
 * take more and more trouble to find it, but none waits or moves a buffer. */
#ifndef LIB_MEMORY_GROWTH_H
#define LIB_MEMORY_GROWTH_H

#include "lib/memory/block_cache.h"

/* This says why there was no room. */
struct shortage {
    enum { SHORT_OF_BUDGET, SHORT_OF_DEVICE, SHORT_OF_HOST } cause;
    clpool_error error; /* This is not set where the budget is the cause. */
};

/* Carves a block from free memory, or from a new slab that has room for more. */
clpool_status growth_take(struct block_cache *cache, const struct block_request *request,
                          struct block **block, struct shortage *shortage);

/* Also takes a busy block or free memory of any tier, and gives cached slabs back to make room. */
clpool_status growth_squeeze(struct block_cache *cache, const struct block_request *request,
                             struct block **block, struct shortage *shortage);

/* Gives a new slab of just the size that is needed. */
clpool_status growth_take_exact(struct block_cache *cache, const struct block_request *request,
                                struct block **block, struct shortage *shortage);

/* Gives a block with no more than the alignment's waste, for a buffer that is leaving a drained slab. Failing
 * free memory, it comes from a new slab of `slab_bytes`, in which the buffer's companions have room too. */
clpool_status growth_take_packed(struct block_cache *cache, const struct block_request *request,
                                 uint64_t slab_bytes, struct block **block, struct shortage *shortage);

/* Sees to it that `count` whole blocks for the request are cached in the reserved tier, and gives none out.
 * If it fails, `missing` is set to the bytes that it still needs. */
clpool_status growth_reserve(struct block_cache *cache, const struct block_request *request, uint64_t count,
                             uint64_t *missing, struct shortage *shortage);

/* Forgets how much the program has needed so far. */
void growth_forget(struct block_cache *cache);

#endif
