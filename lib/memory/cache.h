/* What the heap's files share. All of it needs the domain lock. */
#ifndef LIB_MEMORY_CACHE_H
#define LIB_MEMORY_CACHE_H

#include "lib/memory/heap.h"

/* A block with more sub-buffers than this is not cached again: they cannot be released while it is in use. */
enum { MOST_CACHED_SUB_BUFFERS = 1024 };

static inline bool block_is_idle(const struct heap *heap, const struct block *block) {
    return timeline_has_passed(heap->timeline, block->usage.last);
}

/* The least that a block for this request must hold. */
static inline uint64_t request_bytes(const struct heap *heap, const struct request *request) {
    return request->format ? request->bytes : larger(1, request->bytes + heap->guard_bytes);
}

uint32_t cache_bin_of(const struct heap *heap, const struct request *request);

/* `age` is the heap's by_age or kept list. */
void cache_insert(struct heap *heap, struct block *block, struct link *age);
void cache_remove(struct heap *heap, struct block *block);

/* The oldest cached block that fits, busy or not, with one reference; or null. */
struct block *cache_take_any(struct heap *heap, const struct request *request);

void cache_hand_out(struct heap *heap, struct block *block, const struct request *request);

/* Makes a new block known to the heap. */
void heap_enrol(struct heap *heap, struct block *block);

/* Releases the retiring blocks that are idle, dropping the lock meanwhile. */
void heap_release_retiring(struct heap *heap);

#endif
