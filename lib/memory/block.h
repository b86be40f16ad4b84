/* A block: one cl_mem, and what is known of the work on it. Types live on handles, not here. */
#ifndef LIB_MEMORY_BLOCK_H
#define LIB_MEMORY_BLOCK_H

#include "lib/base/list.h"
#include "lib/base/range_tree.h"
#include "lib/device/driver.h"
#include "lib/memory/timeline.h"

/* Under the schedule lock while the block has references, and constant otherwise. It outlives the owner: that
 * is how the next one inherits the work in flight. */
struct usage {
    uint64_t sequence; /* of the last operation on it */
    struct mark last[LANES];
    struct mark written;
    uint32_t written_lane;
    uint32_t readers_out, writers_out; /* mappings and loans */
    void *mapped;
};

struct sub_buffer {
    uint64_t offset, bytes;
    cl_mem memory;
};

struct block {
    struct link in_bin;  /* domain lock; while cached */
    struct link in_age;  /* domain lock; while cached or retiring */
    uint32_t references; /* domain lock: handles, and calls under way */
    uint32_t bin;
    uint64_t requested; /* constant while referenced */
    uint64_t bytes;
    cl_mem memory;
    bool adopted;
    bool device_reads_only;
    struct usage usage;

    clpool_image_format format; /* all zero for a buffer */
    struct link in_heap;        /* domain lock */
    struct range identity;      /* domain lock: the cl_mem's address, for adoption */

    struct sub_buffer *subs; /* growth lock; sorted */
    uint32_t sub_count, sub_capacity;
};

static inline bool block_is_image(const struct block *block) {
    return block->format.channels != 0;
}

/* A typed range of a block: what a buffer or image handle stands for. */
struct span {
    struct block *block;
    uint64_t offset, bytes;
    clpool_type type;
};

#endif
