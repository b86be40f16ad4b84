/* A slab is one allocation of the driver's, and a block is a range of it, with what is known of the work on
 * it. Neither has a type: that belongs to a handle. */
#ifndef LIB_MEMORY_BLOCK_H
#define LIB_MEMORY_BLOCK_H

#include "lib/base/list.h"
#include "lib/base/range_tree.h"
#include "lib/device/driver.h"
#include "lib/memory/hazards.h"

/* Blocks of very different sizes are carved from different slabs, so that a small one does not keep a large
 * slab from the driver, and no slab has more sub-buffers than the driver is good at. */
enum tier {
    TIER_TINY,
    TIER_SMALL,
    TIER_LARGE,
    TIER_WHOLE,    /* The slab is one block, which is never split. */
    TIER_RESERVED, /* Likewise, and only a trim or a shortage gives it back. */
    TIERS,
    CARVED_TIERS = TIER_WHOLE
};

struct slab {
    /* These are constant. */
    cl_mem memory;
    uint64_t bytes;
    clpool_image_format format; /* This is all zero for a buffer. */
    bool is_adopted;
    bool device_reads_only;

    /* The pool's lock guards the rest, and the lists change only under the cache's growth lock too. */
    enum tier tier;
    bool is_draining; /* Nothing more is handed out of it, and it goes back to the driver once it is empty. */
    struct link in_cache;
    struct link blocks; /* These cover the slab, in address order. */
    uint32_t block_count;
    uint32_t quiet_ticks;  /* For so many ticks, little or none of it has been needed. */
    uint64_t carved;       /* These bytes are in blocks that are not free. */
    uint64_t peak_carved;  /* This is the most that a request has brought that to, since the last tick. */
    struct range identity; /* This holds the cl_mem's address, by which adoption finds the slab. */

    /* These tell whether it is contended, which sub_buffer.h explains. */
    _Atomic uint64_t last_deferred; /* This is the serial number of a command. */
    _Atomic uint32_t loans;
    struct stale_sub_buffer *stale; /* The device's driver lock guards this. */
};

enum block_state {
    BLOCK_LIVE,
    BLOCK_CACHED,   /* It waits in its bin for the next request of its class, perhaps with work in flight. */
    BLOCK_RETIRING, /* It is never handed out again, and becomes free once it is idle. */
    BLOCK_DETACHED, /* It is in no list, and belongs to the holder of the growth lock. */
    BLOCK_FREE      /* It is idle, has no sub-buffer, and has been merged with its free neighbours. */
};

struct sub_buffer {
    uint64_t offset, bytes; /* The offset counts from the start of the block. */
    cl_mem memory;
};

struct block {
    /* The pool's lock guards these. They come first because they are all that a warm acquire touches. */
    struct link in_bin;   /* A cached block is in its class's list, and a free one may be in a free list. */
    struct link in_age;   /* This is linked while it is cached, retiring, or all of an empty slab. */
    struct buffer *owner; /* This is null in a temporary. The cache itself never follows it. */
    uint64_t requested;
    uint64_t bytes; /* This is constant while the block is live, as are the slab and the offset. */
    uint32_t references;
    uint32_t released_at; /* This is the tick. */
    uint16_t bin;
    uint8_t state;      /* This is an enum block_state. */
    uint8_t tier;       /* This is its slab's. */
    bool retires;       /* It is not cached when it is released. */
    bool has_new_owner; /* It has been handed out since it last got a sub-buffer. */
    bool is_plain;      /* It is neither adopted nor an image. */

    /* The engine's lock guards these while the block is live, and they are constant otherwise. They outlive
     * an owner, which is how the next one inherits the work in flight. */
    uint64_t sequence; /* This is the number of the last operation on the block. */
    struct hazards hazards;
    uint32_t reading_leases, writing_leases; /* These change only under the pool's lock too. */
    bool is_out;  /* So does this. The caller has the slab's cl_mem, for its own queue. */
    void *mapped; /* Only work in flight writes this. */

    struct slab *slab;
    uint64_t offset;
    struct link in_slab;

    /* The cache's sub-buffer lock guards these while the block is live. */
    _Atomic cl_mem memory;   /* Kernels get this: the slab's own, a sub-buffer, or null as yet. */
    struct sub_buffer *subs; /* These are for views, and are sorted. */
    uint32_t sub_count, sub_capacity;
    uint32_t inherited_subs; /* So many of them were made for earlier owners. */
};

/* Each block's record has an annex for its owner's, so that a release finds both in one page. The annex lasts
 * as long as the cache, whatever becomes of the block, and the cache never touches it. */
enum { BLOCK_ANNEX_BYTES = 2 * CACHE_LINE_BYTES };

static inline void *block_annex(struct block *block) {
    return (char *)block - BLOCK_ANNEX_BYTES;
}

static inline struct block *block_of_annex(void *annex) {
    return (struct block *)((char *)annex + BLOCK_ANNEX_BYTES);
}

static inline bool block_is_idle(const struct block *block) {
    return hazards_have_passed(&block->hazards);
}

static inline bool block_is_leased(const struct block *block) {
    return block->reading_leases || block->writing_leases || block->is_out;
}

/* Whether the block has its slab's cl_mem to itself. */
static inline bool block_is_whole(const struct block *block) {
    return block->bytes == block->slab->bytes;
}

/* Whether a live block is whole, and has no waste that would be worth winning back while it cannot move. */
static inline bool block_is_whole_and_snug(const struct block *block) {
    return block_is_whole(block) && block->bytes - block->requested <= larger(block->requested / 8, MIB);
}

#define BLOCK_IN(link, member) CONTAINER_OF(link, struct block, member)
#define SLAB_IN(link) CONTAINER_OF(link, struct slab, in_cache)

#endif
