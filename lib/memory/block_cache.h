/* The block cache is the pool of device memory: size classes in front, and slabs behind. At all times
 * reserved = live + cached + retiring, and that never exceeds the budget.
 *
 * A released block waits in the bin of its class, so that a warm acquire takes only the pool's lock.
 * Everything that changes the slabs takes the growth lock first, and drops the pool's lock for each call to
 * the driver.
 *
 * block_cache.c chooses among cached blocks, slab.c splits and merges, growth.c serves what the bins cannot,
 * eviction.c gives slabs back, drain.c chooses those to be emptied, and adoption.c takes in the caller's own.
 */
#ifndef LIB_MEMORY_BLOCK_CACHE_H
#define LIB_MEMORY_BLOCK_CACHE_H

#include "lib/base/audit.h"
#include "lib/base/event_count.h"
#include "lib/base/free_list.h"
#include "lib/device/memory_object.h"
#include "lib/memory/block.h"
#include "lib/memory/size_class.h"

/* Images are binned by a hash of their format, after the size classes. */
enum { IMAGE_BINS = 64, BINS = SIZE_CLASSES + IMAGE_BINS, MISS_MEMORY = 2048 };

/* A class keeps this many busy blocks before it reuses one: one each for an upload, a kernel, a download and
 * the host. */
enum { PIPELINE_DEPTH = 4 };

struct bin {
    struct link cached; /* The block that was released first comes first. */
    uint64_t live_count, cached_count, waste, misses, hits;
    uint64_t evicted; /* So many blocks were evicted for the soft cap, and have not been missed since. */
};

struct tier_cache {
    struct link by_age; /* These blocks are cached, and the least recently used comes first. */
    uint64_t binned;    /* They have so many bytes. */
    uint64_t reserved;
};

/* A free block is listed under the largest class that it holds. */
struct free_blocks {
    uint64_t filled[(SIZE_CLASSES + 63) / 64]; /* A bit is set for each class that has any. */
    struct link classes[SIZE_CLASSES];
};

struct accounts {
    uint64_t reserved, live, retiring, requested;
    uint64_t peak_reserved, peak_requested;
    uint64_t hits, busy_hits, misses, evictions, allocations;
};

static inline uint64_t accounts_cached(const struct accounts *accounts) {
    return accounts->reserved - accounts->live - accounts->retiring;
}

struct block_cache {
    /* These are constant. */
    struct spin *lock;        /* This is the pool's lock. */
    struct event_count *wake; /* This tells the progress thread that there is something to give back. */
    struct device *device;
    const struct activity *activity;
    uint64_t budget, largest, guard_bytes;
    uint64_t alignment; /* Every block starts at a multiple of this. */

    struct mutex growth;
    struct mutex sub_buffer_lock;
    struct link in_process; /* See peers.h. */

    /* The pool's lock guards the rest. */
    struct accounts accounts;
    bool closed;
    bool is_barred;  /* Earlier callers wait for memory, so nothing is handed out but in turn. */
    bool is_dormant; /* The progress thread has stopped counting ticks, so a release must wake it. */
    uint32_t tick;

    /* These make up the soft cap on reserved bytes, which growth.c explains. */
    uint64_t recent_peak, loop_allowance, pipeline_allowance;
    uint64_t history; /* This is a hash of the last eight bins that were asked for. */

    /* The block that was cached last joins the lists only with the next, since a loop often takes it back
     * first. */
    struct block *newest;
    struct tier_cache tiers[TIERS];
    struct link retiring;
    struct link empty; /* These free blocks are whole slabs. Those that serve no request come first. */
    struct link slabs;
    struct range *by_identity;
    struct free_list records;
    struct bin bins[BINS];
    struct free_blocks free[CARVED_TIERS];
    uint32_t missed_at[MISS_MEMORY];
};

struct block_request {
    uint64_t bytes;
    const clpool_image_format *format; /* This is null for a buffer. */
    uint32_t depth;                    /* See PIPELINE_DEPTH. */
    bool is_snug;                      /* No block of a larger class will do. */
    bool is_whole;                     /* The block must have its slab to itself. */
    bool is_move;                   /* It is for a buffer that exists, and counts as neither hit nor miss. */
    const struct timeline *follows; /* If this is not null, the block will first be used there. */
};

/* The least that a block must hold for a buffer of this size. */
static inline uint64_t bytes_with_guard(const struct block_cache *cache, uint64_t bytes) {
    return larger(1, bytes + cache->guard_bytes);
}

static inline uint64_t request_bytes(const struct block_cache *cache, const struct block_request *request) {
    return request->format ? request->bytes : bytes_with_guard(cache, request->bytes);
}

void block_cache_init(struct block_cache *cache, struct spin *lock, struct event_count *wake,
                      struct device *device, const struct activity *activity, const clpool_config *config);

/* Releases every slab that is not leased, or with `all` those too. No work may be in flight. The records stay
 * until block_cache_destroy, for the sake of surviving handles. */
void block_cache_close(struct block_cache *cache, bool all);
void block_cache_destroy(struct block_cache *cache);

/* Refuses what exceeds the device's largest allocation. */
clpool_status block_cache_check_size(const struct block_cache *cache, uint64_t bytes, clpool_error *error);

/* Gives the block of the caller's buffer, with one reference, and says where in it that buffer lies. Adopting
 * the same memory again gives the same block. */
clpool_status block_cache_adopt(struct block_cache *cache, cl_mem memory, struct block **block,
                                uint64_t *offset, uint64_t *bytes, clpool_error *error);

/* ---- These need the pool's lock ---- */

/* Returns a cached block with one reference, or null if block_cache_grow should be asked. */
struct block *block_cache_take(struct block_cache *cache, const struct block_request *request);

/* Has the progress thread count ticks again, because something of the pool's has been released. */
static inline void block_cache_resume_ageing(struct block_cache *cache) {
    if (RARELY(cache->is_dormant)) {
        cache->is_dormant = false;
        event_count_signal(cache->wake);
    }
}

/* Keeps a whole block from being split after its release, since its class needs whole ones. */
void block_keep_whole(struct block_cache *cache, struct block *block);

/* Walks every list, and checks it against the accounts. This needs the growth lock too. */
void block_cache_audit(struct block_cache *cache, struct audit *audit);

#endif
