/* The pool of device memory. reserved = live + cached + retiring, and never exceeds the budget.
 * cache.c chooses blocks, growth.c creates and evicts them, and adoption.c takes in the caller's. */
#ifndef LIB_MEMORY_HEAP_H
#define LIB_MEMORY_HEAP_H

#include "lib/base/handle_table.h"
#include "lib/device/memory_object.h"
#include "lib/memory/block.h"
#include "lib/memory/size_class.h"

/* Images are binned by a hash of their format, after the size classes. */
enum { IMAGE_BINS = 64, BINS = SIZE_CLASSES + IMAGE_BINS, BIN_WORDS = (BINS + 63) / 64, MISS_MEMORY = 2048 };

/* Busy blocks that a class keeps before one is reused: one for each lane, and one for the host. */
enum { PIPELINE_DEPTH = 4 };

struct bin {
    struct link cached; /* oldest release first */
    uint64_t cached_count, live_count, waste, hits, misses;
    uint64_t evicted; /* for the cap, and not missed since */
};

struct accounts {
    uint64_t reserved, live, cached, retiring, requested;
    uint64_t peak_reserved, peak_requested;
    uint64_t hits, busy_hits, misses, evictions;
};

struct heap {
    struct domain *domain; /* its lock guards all that follows the constants */
    struct device *device;
    const struct timeline *timeline;
    struct mutex *growth;
    uint64_t budget, largest, guard_bytes;

    struct accounts accounts;
    uint64_t creating; /* bytes promised to allocations under way */
    bool closed;

    /* The cap on reserved bytes that idle time enforces; see growth.c. */
    uint64_t recent_peak, loop_allowance, pipeline_allowance;
    uint64_t history; /* the last eight bins asked for */

    struct link by_age;   /* cached, least recently used first */
    struct link kept;     /* cached by a reserve, and not used since */
    struct link retiring; /* to be released once idle */
    struct link all;
    struct range *by_identity;
    uint64_t filled[BIN_WORDS];
    struct bin bins[BINS];
    uint32_t missed_at[MISS_MEMORY];
};

struct request {
    uint64_t bytes;
    const clpool_image_format *format; /* null for a buffer */
    uint32_t depth;                    /* see PIPELINE_DEPTH */
    bool is_snug;                      /* no block of a larger class will do */
};

static inline struct span span_of(const struct handle_value *value) {
    return (struct span){value->object, value->offset, value->bytes, value->type};
}

static inline struct handle_value span_as_value(struct span span) {
    return (struct handle_value){
        .object = span.block, .offset = span.offset, .bytes = span.bytes, .type = span.type};
}

void heap_init(struct heap *heap, struct domain *domain, struct device *device,
               const struct timeline *timeline, struct mutex *growth, const clpool_config *config);

/* Releases the cl_mem of every block that is not mapped or on loan, or with `all` of those too. No work may
 * be in flight. The records stay, for surviving handles, until heap_destroy. */
void heap_close(struct heap *heap, bool all);
void heap_destroy(struct heap *heap);

/* ---- With the domain lock held ---- */

/* A cached block with one reference, or null if heap_grow should be asked. */
struct block *heap_take_cached(struct heap *heap, const struct request *request);

/* The common case of that, for a buffer: the newest block of its own class, if that is idle. */
struct block *heap_take_newest(struct heap *heap, uint64_t bytes);

static inline void block_retain(struct block *block) {
    ASSERT_HELD(RANK_DOMAIN);
    block->references++;
}

void heap_release(struct heap *heap, struct block *block);

/* Whether heap_tidy has anything to do. */
bool heap_is_untidy(const struct heap *heap);

/* ---- With no lock held ---- */

/* The out-of-memory ladder. CLPOOL_WOULD_BLOCK: work in flight holds memory that would make room. */
clpool_status heap_grow(struct heap *heap, const struct request *request, struct block **block,
                        clpool_error *error);

clpool_status heap_reserve(struct heap *heap, uint64_t bytes, uint64_t count, clpool_error *error);
void heap_trim(struct heap *heap, uint64_t keep_bytes);

/* Releases idle retiring blocks and cached ones beyond the cap. For when the device is idle. */
void heap_tidy(struct heap *heap);

/* The caller's buffer as a span with one reference. Adopting the same memory again gives the same block. */
clpool_status heap_adopt(struct heap *heap, cl_mem memory, struct span *span, clpool_error *error);

#endif
