#include "lib/memory/sub_buffer.h"

#include "lib/base/host_alloc.h"

#include <string.h>

/* Further views of one block get none. */
enum { MAX_SUB_BUFFERS = 65536 };

/* A block that has inherited more than this and needs others is not cached again, or they would pile up. */
enum { MOST_INHERITED = 1024 };

/* ---- The driver's calls ---- */

struct stale_sub_buffer {
    struct stale_sub_buffer *next;
    cl_mem memory;
};

/* A command is issued under the driver lock after its slab is marked, so the answer holds while that lock
 * does. */
static bool is_contended(const struct block_cache *cache, const struct slab *slab) {
    return cache->device->traits.races_on_sub_buffers &&
           (atomic_load(&slab->loans) ||
            atomic_load(&slab->last_deferred) > atomic_load(&cache->activity->completed_serial));
}

static void release_stale(struct device *device, struct slab *slab) {
    for (struct stale_sub_buffer *stale; (stale = slab->stale);) {
        slab->stale = stale->next;
        memory_release(device, stale->memory, NULL);
        host_free(stale);
    }
}

/* Leaves `memory` alone if it makes none. The stale ones go first, since they might overlap the new one. */
static clpool_status create(struct block_cache *cache, const struct block *block, uint64_t offset,
                            uint64_t bytes, bool insists, cl_mem *memory, clpool_error *error) {
    clpool_status status = CLPOOL_OK;
    device_lock_sub_buffers(cache->device);
    if (insists || !is_contended(cache, block->slab)) {
        release_stale(cache->device, block->slab);
        status = memory_create_sub_buffer(cache->device, block->slab->memory, block->offset + offset, bytes,
                                          memory, error);
    }
    device_unlock_sub_buffers(cache->device);
    return status;
}

/* An idle block that is whole leaves nothing for another thread to use. */
static void release(struct block_cache *cache, const struct block *block, cl_mem memory) {
    struct slab *slab = block->slab;
    device_lock_sub_buffers(cache->device);
    struct stale_sub_buffer *stale =
        !block_is_whole(block) && is_contended(cache, slab) ? host_alloc(sizeof *stale) : NULL;
    if (stale) {
        *stale = (struct stale_sub_buffer){slab->stale, memory};
        slab->stale = stale;
    } else {
        memory_release(cache->device, memory, NULL);
    }
    device_unlock_sub_buffers(cache->device);
}

/* ---- Making ---- */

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

static bool is_safe(const struct block_cache *cache, const struct block *block, uint32_t at, uint64_t offset,
                    uint64_t bytes) {
    if (sub_buffers_may_overlap(cache))
        return true;
    for (uint32_t i = at ? at - 1 : 0; i <= at && i < block->sub_count; i++)
        if (ranges_overlap(block->subs[i].offset, block->subs[i].bytes, offset, bytes))
            return false;
    return block_is_whole(block) && !block->slab->is_adopted;
}

static clpool_status make_room(struct block *block, clpool_error *error) {
    if (block->sub_count < block->sub_capacity)
        return CLPOOL_OK;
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

static void note_new_view(struct block_cache *cache, struct block *block) {
    spin_lock(cache->lock);
    if (block->has_new_owner)
        block->inherited_subs = block->sub_count;
    block->has_new_owner = false;
    block->retires |= block->inherited_subs > MOST_INHERITED;
    if (block_is_whole(block))
        block_keep_whole(cache, block);
    spin_unlock(cache->lock);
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
    if (block->sub_count == MAX_SUB_BUFFERS || !sub_buffer_may_start_at(cache, offset) ||
        !is_safe(cache, block, at, offset, bytes))
        return CLPOOL_OK;
    TRY(make_room(block, error));
    TRY(create(cache, block, offset, bytes, false, memory, error));
    if (!*memory)
        return CLPOOL_OK;
    note_new_view(cache, block);
    memmove(block->subs + at + 1, block->subs + at, (block->sub_count++ - at) * sizeof *block->subs);
    block->subs[at] = (struct sub_buffer){offset, bytes, *memory};
    return CLPOOL_OK;
}

clpool_status sub_buffer_for_view(struct block_cache *cache, struct block *block, uint64_t offset,
                                  uint64_t bytes, cl_mem *memory, clpool_error *error) {
    mutex_lock(&cache->sub_buffer_lock);
    clpool_status status = find_or_create(cache, block, offset, bytes, memory, error);
    mutex_unlock(&cache->sub_buffer_lock);
    return status;
}

clpool_status sub_buffer_for_block(struct block_cache *cache, struct block *block, bool insists,
                                   clpool_error *error) {
    mutex_lock(&cache->sub_buffer_lock);
    cl_mem memory = atomic_load(&block->memory);
    clpool_status status =
        memory ? CLPOOL_OK : create(cache, block, 0, block->bytes, insists, &memory, error);
    atomic_store(&block->memory, memory);
    mutex_unlock(&cache->sub_buffer_lock);
    return status;
}

/* ---- Releasing ---- */

static bool has_own_sub_buffer(const struct block *block) {
    return atomic_load_explicit(&block->memory, memory_order_relaxed) && !block_is_whole(block);
}

void sub_buffers_release(struct block_cache *cache, struct block *block) {
    if (has_own_sub_buffer(block)) {
        release(cache, block, block->memory);
        block->memory = NULL;
    }
    for (; block->sub_count > 0; block->sub_count--)
        release(cache, block, block->subs[block->sub_count - 1].memory);
    host_free(block->subs);
    block->subs = NULL;
    block->sub_capacity = 0;
}

void sub_buffers_release_stale(struct block_cache *cache, struct slab *slab) {
    device_lock_sub_buffers(cache->device);
    release_stale(cache->device, slab);
    device_unlock_sub_buffers(cache->device);
}
