#include "lib/memory/sub_buffer.h"

#include "lib/base/host_alloc.h"

#include <string.h>

enum { MAX_SUB_BUFFERS = 65536 };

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

/* With overlapping sub-buffers NVIDIA's driver slows down by the cube of their number, and crashes as they
 * are released. So on a GPU ours are disjoint, and adopted memory, whose owner may have some too, gets none.
 */
static bool is_safe(const struct block_cache *cache, const struct block *block, uint32_t at, uint64_t offset,
                    uint64_t bytes) {
    if (cache->device->info.kind != CLPOOL_DEVICE_GPU)
        return true;
    for (uint32_t i = at ? at - 1 : 0; i <= at && i < block->sub_count; i++)
        if (ranges_overlap(block->subs[i].offset, block->subs[i].bytes, offset, bytes))
            return false;
    return !block->adopted;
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

static clpool_status find_or_create(struct block_cache *cache, struct block *block, uint64_t offset,
                                    uint64_t bytes, cl_mem *memory, clpool_error *error) {
    ASSERT_HELD(RANK_GROWTH);
    ASSERT(bytes > 0 && offset + bytes <= block->bytes);
    uint32_t at = position_of(block, offset, bytes);
    if (is_at(block, at, offset, bytes)) {
        *memory = block->subs[at].memory;
        return CLPOOL_OK;
    }
    *memory = NULL;
    if (!is_safe(cache, block, at, offset, bytes))
        return CLPOOL_OK;
    TRY(make_room(block, error));
    TRY(memory_create_sub_buffer(cache->device, block->memory, offset, bytes, memory, error));
    memmove(block->subs + at + 1, block->subs + at, (block->sub_count++ - at) * sizeof *block->subs);
    block->subs[at] = (struct sub_buffer){offset, bytes, *memory};
    return CLPOOL_OK;
}

clpool_status sub_buffer_get(struct block_cache *cache, struct block *block, uint64_t offset, uint64_t bytes,
                             cl_mem *memory, clpool_error *error) {
    mutex_lock(&cache->sub_buffer_lock);
    clpool_status status = find_or_create(cache, block, offset, bytes, memory, error);
    mutex_unlock(&cache->sub_buffer_lock);
    return status;
}
