/* Moving blocks in and out of the cache's bins. All of it needs the pool's lock, and most is inline for the
 * sake of a warm acquire. */
#ifndef LIB_MEMORY_BINS_H
#define LIB_MEMORY_BINS_H

#include "lib/memory/block_cache.h"

#include <string.h>

/* A tier merges its idle cached blocks for a request of another class only once it has more bytes of them
 * than this. So a loop over a few small sizes always hits. */
#define MOST_UNMERGED_BYTES (4 * MIB)

uint16_t bin_of(const struct block_cache *cache, const struct block_request *request);

static inline void bin_link(struct block_cache *cache, struct block *block) {
    struct bin *bin = &cache->bins[block->bin];
    struct tier_cache *tier = &cache->tiers[block->tier];
    list_append(&bin->cached, &block->in_bin);
    list_append(&tier->by_age, &block->in_age);
    bin->cached_count++;
    tier->binned += block->bytes;
}

/* Whoever reads the lists of cached blocks, or their counts, calls this first. */
static inline void bins_settle(struct block_cache *cache) {
    ASSERT_HELD(RANK_POOL);
    if (RARELY(cache->newest))
        bin_link(cache, cache->newest);
    cache->newest = NULL;
}

static inline void bin_insert(struct block_cache *cache, struct block *block) {
    ASSERT(block->references == 0 && !block->retires && block->tier == block->slab->tier);
    bins_settle(cache);
    cache->newest = block;
    block->state = BLOCK_CACHED;
    block->released_at = cache->tick;
}

static inline void bin_remove(struct block_cache *cache, struct block *block) {
    ASSERT(block->state == BLOCK_CACHED);
    block->state = BLOCK_DETACHED;
    if (USUALLY(block == cache->newest)) {
        cache->newest = NULL;
        return;
    }
    ASSERT(cache->bins[block->bin].cached_count > 0 && cache->tiers[block->tier].binned >= block->bytes);
    list_remove(&block->in_bin);
    list_remove(&block->in_age);
    cache->bins[block->bin].cached_count--;
    cache->tiers[block->tier].binned -= block->bytes;
}

static inline void block_hand_out(struct block_cache *cache, struct block *block,
                                  const struct block_request *request) {
    struct accounts *accounts = &cache->accounts;
    ASSERT(block->state == BLOCK_DETACHED && block->bytes >= request_bytes(cache, request));
    block->state = BLOCK_LIVE;
    block->references = 1;
    block->owner = NULL;
    block->has_new_owner = true;
    block->requested = request->bytes;
    cache->bins[block->bin].live_count++;
    cache->bins[block->bin].waste += block->bytes - block->requested;
    accounts->live += block->bytes;
    accounts->requested += block->requested;
    /* A buffer that is being moved has two blocks for a moment. */
    if (RARELY(accounts->requested > cache->recent_peak) && !request->is_move) {
        cache->recent_peak = accounts->requested;
        accounts->peak_requested = larger(accounts->peak_requested, accounts->requested);
    }
}

static inline struct block *block_hand_out_hit(struct block_cache *cache, struct block *block,
                                               const struct block_request *request) {
    block_hand_out(cache, block, request);
    cache->accounts.hits += !request->is_move;
    cache->bins[block->bin].hits += !request->is_move;
    return block;
}

static inline struct block *bin_take(struct block_cache *cache, struct block *block,
                                     const struct block_request *request) {
    bin_remove(cache, block);
    return block_hand_out_hit(cache, block, request);
}

static inline bool block_is_seen_idle(const struct block_cache *cache, const struct block *block) {
    return USUALLY(block->sequence <= counter_read(&cache->activity->seen_sequence)) && block_is_idle(block);
}

/* Whether the request would have nothing to wait for in the block. */
static inline bool block_is_ready_for(const struct block_cache *cache, const struct block *block,
                                      const struct block_request *request) {
    return request->follows ? hazards_precede(&block->hazards, request->follows)
                            : block_is_seen_idle(cache, block);
}

/* A block that was cut to the budget or the device's limit is smaller than its class. */
static inline bool block_fits(const struct block_cache *cache, const struct block *block,
                              const struct block_request *request) {
    if (request->format)
        return memcmp(&block->slab->format, request->format, sizeof *request->format) == 0;
    return USUALLY(block->bytes >= request_bytes(cache, request)) &&
           (!request->is_whole || block_is_whole(block));
}

/* The newest is the warmest, and taking it lets the others age. */
static inline struct block *bin_take_newest(struct block_cache *cache, const struct block_request *request,
                                            uint32_t bin) {
    struct link *cached = &cache->bins[bin].cached;
    struct block *newest = cache->newest;
    if (RARELY(!newest) || RARELY(newest->bin != bin))
        newest = list_is_empty(cached) ? NULL : BLOCK_IN(cached->previous, in_bin);
    return newest && block_fits(cache, newest, request) && block_is_ready_for(cache, newest, request)
               ? bin_take(cache, newest, request)
               : NULL;
}

static inline void bins_remember_request(struct block_cache *cache, uint32_t bin) {
    cache->history = cache->history << 8 ^ bin;
}

/* This is the common case of block_cache_take, for a buffer with no guard: the newest block of its own class,
 * if that is idle. The caller works out the class before it takes the lock. */
static inline struct block *bins_take_plain(struct block_cache *cache, uint64_t bytes, uint32_t size_class) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(cache->guard_bytes == 0 && size_class == size_class_of(bytes));
    struct block *block = RARELY(cache->is_barred)
                              ? NULL
                              : bin_take_newest(cache, &(struct block_request){.bytes = bytes}, size_class);
    if (block)
        bins_remember_request(cache, size_class);
    return block;
}

/* Returns the best cached block that fits, busy or not, with one reference; or null. */
struct block *bins_take_any(struct block_cache *cache, const struct block_request *request);

/* Takes a block that has no owner out of use. */
void block_retire(struct block_cache *cache, struct block *block);

static inline void block_release(struct block_cache *cache, struct block *block) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(block->state == BLOCK_LIVE && block->references > 0);
    if (RARELY(--block->references > 0) || RARELY(cache->closed))
        return;
    if (USUALLY(block->is_plain) || !block->slab->is_adopted) {
        cache->bins[block->bin].live_count--;
        cache->bins[block->bin].waste -= block->bytes - block->requested;
        cache->accounts.live -= block->bytes;
        cache->accounts.requested -= block->requested;
    }
    if (RARELY(block->retires)) {
        block_retire(cache, block);
        return;
    }
    bin_insert(cache, block);
    block_cache_resume_ageing(cache);
}

#endif
