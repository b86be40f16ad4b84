/* The block cache is the pool of device memory. At all times reserved = live + cached + retiring, and that
 * never exceeds the budget.
 *
 * block_cache.c chooses among cached blocks, growth.c creates and evicts them, and adoption.c takes in the
 * caller's own. */
#ifndef LIB_MEMORY_BLOCK_CACHE_H
#define LIB_MEMORY_BLOCK_CACHE_H

#include "lib/base/event_count.h"
#include "lib/device/memory_object.h"
#include "lib/memory/block.h"
#include "lib/memory/size_class.h"

/* Images are binned by a hash of their format, after the size classes. */
enum { IMAGE_BINS = 64, BINS = SIZE_CLASSES + IMAGE_BINS, BIN_WORDS = (BINS + 63) / 64, MISS_MEMORY = 2048 };

/* A class keeps this many busy blocks before it reuses one: one each for an upload, a kernel, a download and
 * the host. */
enum { PIPELINE_DEPTH = 4 };

struct bin {
    struct link cached; /* The block that was released first comes first. */
    uint64_t cached_count, live_count, waste, hits, misses;
    uint64_t evicted; /* So many blocks were evicted for the soft cap, and have not been missed since. */
};

struct accounts {
    uint64_t reserved, live, cached, retiring, requested;
    uint64_t peak_reserved, peak_requested;
    uint64_t hits, busy_hits, misses, evictions;
};

struct block_cache {
    /* These are constant. */
    struct spin *lock;        /* This is the pool's lock. */
    struct event_count *wake; /* This is signalled when there is something for a background trim to do. */
    struct device *device;
    const struct activity *activity;
    uint64_t budget, largest, guard_bytes;

    struct mutex sub_buffer_lock;

    /* The pool's lock guards the rest. */
    struct accounts accounts;
    uint64_t creating; /* These bytes are promised to allocations under way. */
    bool closed;

    /* These make up the soft cap on reserved bytes, which growth.c explains. */
    uint64_t recent_peak, loop_allowance, pipeline_allowance;
    uint64_t history; /* This is a hash of the last eight bins that were asked for. */

    struct link by_age;   /* These blocks are cached, and the least recently used comes first. */
    struct link kept;     /* These were cached by a reserve, and have not been used since. */
    struct link retiring; /* These are to be released once they are idle. */
    struct link all;
    struct range *by_identity;
    uint64_t filled[BIN_WORDS]; /* A bit is set for each bin that has a cached block. */
    struct bin bins[BINS];
    uint32_t missed_at[MISS_MEMORY];
};

struct block_request {
    uint64_t bytes;
    const clpool_image_format *format; /* This is null for a buffer. */
    uint32_t depth;                    /* See PIPELINE_DEPTH. */
    bool is_snug;                      /* No block of a larger class will do. */
};

void block_cache_init(struct block_cache *cache, struct spin *lock, struct event_count *wake,
                      struct device *device, const struct activity *activity, const clpool_config *config);

/* Releases the cl_mem of every block that is not leased, or with `all` of those too. No work may be in
 * flight. The records stay until block_cache_destroy, for the sake of surviving handles. */
void block_cache_close(struct block_cache *cache, bool all);
void block_cache_destroy(struct block_cache *cache);

/* ---- These need the pool's lock ---- */

/* Returns a cached block with one reference, or null if block_cache_grow should be asked. */
struct block *block_cache_take(struct block_cache *cache, const struct block_request *request);

void block_release(struct block_cache *cache, struct block *block);

/* Whether block_cache_trim_excess has anything to do. */
bool block_cache_has_excess(const struct block_cache *cache);

/* ---- These take the lock themselves ---- */

/* Creates a block, and falls back on reuse and eviction when memory is short. Here and in a reserve,
 * CLPOOL_WOULD_BLOCK means that work in flight holds memory that would make room. */
clpool_status block_cache_grow(struct block_cache *cache, const struct block_request *request,
                               struct block **block, clpool_error *error);

clpool_status block_cache_reserve(struct block_cache *cache, uint64_t bytes, uint64_t count,
                                  clpool_error *error);
void block_cache_trim(struct block_cache *cache, uint64_t keep_bytes);

/* The background trim, for when the device is idle: it releases retiring blocks, and cached ones beyond the
 * cap. */
void block_cache_trim_excess(struct block_cache *cache);

/* Gives the block of the caller's buffer, with one reference, and says where in it that buffer lies. Adopting
 * the same memory again gives the same block. */
clpool_status block_cache_adopt(struct block_cache *cache, cl_mem memory, struct block **block,
                                uint64_t *offset, uint64_t *bytes, clpool_error *error);

#endif
