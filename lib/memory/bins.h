/* Moving blocks in and out of the cache's bins. All of it needs the pool's lock, and most is inline for the
 * sake of a warm acquire. */
#ifndef LIB_MEMORY_BINS_H
#define LIB_MEMORY_BINS_H

#include "lib/memory/block_cache.h"

#include <string.h>

/* A block with more sub-buffers than this is not cached again, since they cannot be released while it is in
 * use. */
enum { MOST_CACHED_SUB_BUFFERS = 1024 };

/* The least that a block for this request must hold. */
static inline uint64_t request_bytes(const struct block_cache *cache, const struct block_request *request) {
    return request->format ? request->bytes : larger(1, request->bytes + cache->guard_bytes);
}

uint32_t bin_of(const struct block_cache *cache, const struct block_request *request);

static inline struct block *block_in_bin(struct link *link) {
    return CONTAINER_OF(link, struct block, in_bin);
}

/* `age` is the cache's by_age or kept list. */
static inline void bin_insert(struct block_cache *cache, struct block *block, struct link *age) {
    struct bin *bin = &cache->bins[block->bin];
    ASSERT(block->references == 0 && !block->adopted);
    list_append(&bin->cached, &block->in_bin);
    list_append(age, &block->in_age);
    bin->cached_count++;
    cache->filled[block->bin / 64] |= (uint64_t)1 << block->bin % 64;
    cache->accounts.cached += block->bytes;
}

static inline void bin_remove(struct block_cache *cache, struct block *block) {
    ASSERT(block->references == 0 && cache->bins[block->bin].cached_count > 0);
    ASSERT(cache->accounts.cached >= block->bytes);
    list_remove(&block->in_bin);
    list_remove(&block->in_age);
    if (--cache->bins[block->bin].cached_count == 0)
        cache->filled[block->bin / 64] &= ~((uint64_t)1 << block->bin % 64);
    cache->accounts.cached -= block->bytes;
}

static inline void block_hand_out(struct block_cache *cache, struct block *block,
                                  const struct block_request *request) {
    struct accounts *accounts = &cache->accounts;
    ASSERT(block->references == 0 && block->bytes >= request->bytes);
    block->references = 1;
    block->requested = request->bytes;
    cache->bins[block->bin].live_count++;
    cache->bins[block->bin].waste += block->bytes - block->requested;
    accounts->live += block->bytes;
    accounts->requested += block->requested;
    if (accounts->requested > cache->recent_peak) {
        cache->recent_peak = accounts->requested;
        accounts->peak_requested = larger(accounts->peak_requested, accounts->requested);
    }
}

static inline struct block *bin_take(struct block_cache *cache, struct block *block,
                                     const struct block_request *request) {
    bin_remove(cache, block);
    block_hand_out(cache, block, request);
    cache->accounts.hits++;
    cache->bins[block->bin].hits++;
    return block;
}

static inline bool block_is_seen_idle(const struct block_cache *cache, const struct block *block) {
    return block->sequence <= counter_read(&cache->activity->seen_sequence) && block_is_idle(block);
}

/* A block that was cut to the budget or the device's limit is smaller than its class. */
static inline bool block_fits(const struct block_cache *cache, const struct block *block,
                              const struct block_request *request) {
    if (request->format)
        return memcmp(&block->format, request->format, sizeof block->format) == 0;
    return block->bytes >= request_bytes(cache, request);
}

/* The newest is the warmest, and taking it lets the others age. */
static inline struct block *bin_take_newest(struct block_cache *cache, const struct block_request *request,
                                            uint32_t bin) {
    struct link *cached = &cache->bins[bin].cached;
    if (list_is_empty(cached))
        return NULL;
    struct block *newest = block_in_bin(cached->previous);
    return block_fits(cache, newest, request) && block_is_seen_idle(cache, newest)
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
    struct block *block = bin_take_newest(cache, &(struct block_request){.bytes = bytes}, size_class);
    if (block)
        bins_remember_request(cache, size_class);
    return block;
}

/* Returns the best cached block that fits, busy or not, with one reference; or null. */
struct block *bins_take_any(struct block_cache *cache, const struct block_request *request);

/* Makes a new block known to the cache. */
void block_register(struct block_cache *cache, struct block *block);

/* Releases the retiring blocks that are idle, and drops the lock meanwhile. */
void blocks_release_retiring(struct block_cache *cache);

#endif
