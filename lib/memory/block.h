/* A block is one cl_mem, with what is known of the work on it. It has no type: that belongs to a handle. */
#ifndef LIB_MEMORY_BLOCK_H
#define LIB_MEMORY_BLOCK_H

#include "lib/base/list.h"
#include "lib/base/range_tree.h"
#include "lib/device/driver.h"
#include "lib/memory/hazards.h"

struct sub_buffer {
    uint64_t offset, bytes;
    cl_mem memory;
};

struct block {
    /* The pool's lock guards these. */
    struct link in_bin; /* This is linked while the block is cached. */
    struct link in_age; /* This is linked while it is cached or retiring. */
    uint32_t references;
    uint64_t requested; /* This is constant while there are references. */

    /* These are constant. */
    uint32_t bin;
    bool adopted;
    bool device_reads_only;
    uint64_t bytes;
    cl_mem memory;

    /* The engine's lock guards these while the block has references, and they are constant otherwise. They
     * outlive an owner, which is how the next one inherits the work in flight. */
    uint64_t sequence; /* This is the number of the last operation on the block. */
    uint32_t reading_leases, writing_leases;
    struct hazards hazards;
    void *mapped; /* Only work in flight writes this. */

    clpool_image_format format; /* This is constant, and all zero for a buffer. */
    struct link in_all;         /* The pool's lock guards this and the next. */
    struct range identity;      /* This holds the cl_mem's address, by which adoption finds the block. */

    struct sub_buffer *subs; /* These are sorted. The cache's sub-buffer lock guards them. */
    uint32_t sub_count, sub_capacity;
};

static inline bool block_is_idle(const struct block *block) {
    return hazards_have_passed(&block->hazards);
}

static inline bool block_is_leased(const struct block *block) {
    return block->reading_leases || block->writing_leases;
}

#endif
