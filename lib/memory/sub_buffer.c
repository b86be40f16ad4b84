#include "lib/memory/sub_buffer.h"

#include "lib/base/host_alloc.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SUB_BUFFERS = 65536 };

/* On NVIDIA the cost of a launch grows with the cube of the number of sub-buffers that overlap. */
enum { MOST_OVERLAPPING = 128 };

static uint32_t position_of(const struct block *block, uint64_t offset, uint64_t bytes) {
    uint32_t low = 0;
    for (uint32_t high = block->sub_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        const struct sub_buffer *sub = &block->subs[middle];
        if (sub->offset < offset || (sub->offset == offset && sub->bytes < bytes))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const struct block *block, uint32_t at, uint64_t offset, uint64_t bytes) {
    return at < block->sub_count && block->subs[at].offset == offset && block->subs[at].bytes == bytes;
}

bool sub_buffers_are_crowded(const struct block *block, uint64_t offset, uint64_t bytes) {
    ASSERT_HELD(RANK_GROWTH);
    if (block->sub_count < MOST_OVERLAPPING || is_at(block, position_of(block, offset, bytes), offset, bytes))
        return false;
    uint32_t overlapping = 0;
    for (uint32_t i = 0; i < block->sub_count; i++)
        overlapping += ranges_overlap(block->subs[i].offset, block->subs[i].bytes, offset, bytes);
    return overlapping >= MOST_OVERLAPPING;
}

static clpool_status make_room(struct block *block, clpool_error *error) {
    if (block->sub_count < block->sub_capacity)
        return CLPOOL_OK;
    if (block->sub_count == MAX_SUB_BUFFERS)
        return FAIL(error, CLPOOL_ERROR_LIMIT,
                    "one buffer has been passed as %d different views; pass its parent and an offset instead",
                    MAX_SUB_BUFFERS);
    uint32_t capacity = block->sub_capacity ? 2 * block->sub_capacity : 4;
    struct sub_buffer *subs = host_alloc(capacity * sizeof *subs);
    if (!subs)
        return FAIL_HOST_MEMORY(error, "a view");
    if (block->subs)
        memcpy(subs, block->subs, block->sub_count * sizeof *subs);
    host_free(block->subs);
    block->subs = subs;
    block->sub_capacity = capacity;
    return CLPOOL_OK;
}

static clpool_status find_or_create(struct heap *heap, struct block *block, uint64_t offset, uint64_t bytes,
                                    cl_mem *memory, clpool_error *error) {
    uint32_t at = position_of(block, offset, bytes);
    if (is_at(block, at, offset, bytes)) {
        *memory = block->subs[at].memory;
        return CLPOOL_OK;
    }
    TRY(make_room(block, error));
    TRY(sub_buffer_create(heap->device, block->memory, offset, bytes, memory, error));
    memmove(block->subs + at + 1, block->subs + at, (block->sub_count - at) * sizeof *block->subs);
    block->subs[at] = (struct sub_buffer){offset, bytes, *memory, block->sub_count++};
    return CLPOOL_OK;
}

clpool_status sub_buffer_get(struct heap *heap, struct block *block, uint64_t offset, uint64_t bytes,
                             cl_mem *memory, clpool_error *error) {
    mutex_lock(heap->growth);
    clpool_status status = find_or_create(heap, block, offset, bytes, memory, error);
    mutex_unlock(heap->growth);
    return status;
}

static int newest_first(const void *left, const void *right) {
    return (int)((const struct sub_buffer *)right)->serial - (int)((const struct sub_buffer *)left)->serial;
}

void sub_buffers_release(struct heap *heap, struct block *block) {
    /* NVIDIA's driver crashes if overlapping sub-buffers are released in any other order. */
    if (block->sub_count > 1)
        qsort(block->subs, block->sub_count, sizeof *block->subs, newest_first);
    for (uint32_t i = 0; i < block->sub_count; i++)
        memory_release(heap->device, block->subs[i].memory, NULL);
    block->sub_count = 0;
}
