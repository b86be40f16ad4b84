/* A buffer is device memory as a caller sees it: a size, a shape if it is an image, and the block that holds
 * its bytes. Commands name buffers and never blocks, so the block is looked up only when a command is bound.
 */
#ifndef LIB_RESOURCE_BUFFER_H
#define LIB_RESOURCE_BUFFER_H

#include "lib/base/free_list.h"
#include "lib/base/handle_table.h"
#include "lib/memory/block_cache.h"

struct buffer {
    struct block *block;               /* A temporary has none until it is bound. */
    uint64_t bytes;                    /* This is what was asked for. The block may hold more. */
    const clpool_image_format *format; /* This is null unless the buffer is an image. */
    uint32_t references; /* Handles, calls under way and leases have one each, under the pool's lock. */
    bool is_adopted;
    bool device_reads_only;
};

/* Two buffers have one block if the caller has adopted the same cl_mem twice. */
static inline bool buffers_share_memory(const struct buffer *one, const struct buffer *other) {
    return one == other || (one->is_adopted && one->block == other->block);
}

/* A view is a typed range of a buffer. Every buffer or image handle stands for one. */
struct view {
    struct buffer *buffer;
    uint64_t offset, bytes;
    clpool_type type;
};

static inline struct view view_of(const struct handle_value *value) {
    return (struct view){value->object, value->offset, value->bytes, value->type};
}

static inline struct handle_value view_as_value(struct view view) {
    return (struct handle_value){
        .object = view.buffer, .offset = view.offset, .bytes = view.bytes, .type = view.type};
}

/* These are a pool's buffers. The pool's lock guards them, and all the functions below but the first two need
 * it. */
struct buffers {
    struct block_cache *cache;
    struct free_list records;
};

void buffers_init(struct buffers *buffers, struct block_cache *cache);
void buffers_destroy(struct buffers *buffers);

/* Makes a buffer with one reference, which takes over the caller's reference to the block. If there is no
 * memory for its record, this releases the block and returns null. */
static inline struct buffer *buffer_create(struct buffers *buffers, struct block *block) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(block->references > 0);
    struct buffer *buffer = free_list_take(&buffers->records);
    if (!buffer) {
        block_release(buffers->cache, block);
        return NULL;
    }
    *buffer = (struct buffer){.block = block,
                              .bytes = block->requested,
                              .format = block->format.channels ? &block->format : NULL,
                              .references = 1,
                              .is_adopted = block->adopted,
                              .device_reads_only = block->device_reads_only};
    return buffer;
}

static inline void buffer_retain(struct buffer *buffer) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(buffer->references > 0);
    buffer->references++;
}

static inline void buffer_release(struct buffers *buffers, struct buffer *buffer) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(buffer->references > 0);
    if (--buffer->references > 0)
        return;
    block_release(buffers->cache, buffer->block);
    free_list_give(&buffers->records, buffer);
}

#endif
