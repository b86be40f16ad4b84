/* The caller's own memory becomes a slab that is retained, never cached, and outside the budget. */
#include "lib/base/host_alloc.h"
#include "lib/memory/eviction.h"
#include "lib/memory/slab.h"

/* Beyond these, adopted memory that is no longer used is released though that may stall. */
#define MOST_RETIRING_BYTES (64 * MIB)
enum { MOST_RETIRING_BLOCKS = 16 };

/* Gives the one block of an adopted slab another reference, wherever it is on its way back to the driver. */
static struct block *revive(struct block_cache *cache, struct slab *slab) {
    struct block *block = BLOCK_IN(slab->blocks.next, in_slab);
    if (block->state == BLOCK_RETIRING || block->state == BLOCK_FREE)
        list_remove(&block->in_age);
    if (block->state == BLOCK_DETACHED || block->state == BLOCK_FREE) {
        block->state = BLOCK_DETACHED;
        block_split(cache, block, slab->bytes);
    }
    block->state = BLOCK_LIVE;
    block->requested = slab->bytes;
    block->retires = true;
    block->references++;
    return block;
}

static clpool_status find_or_register(struct block_cache *cache, struct slab *fresh, struct block **block,
                                      clpool_error *error) {
    uintptr_t address = (uintptr_t)fresh->memory;
    struct range *known = range_tree_newest(cache->by_identity, address, address + 1);
    struct slab *slab = known ? CONTAINER_OF(known, struct slab, identity) : fresh;
    if (!slab->is_adopted)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "the cl_mem is the pool's own: make a view of its buffer instead");
    if (!known && !slab_register(cache, fresh))
        return FAIL_HOST_MEMORY(error, "a block's record");
    *block = revive(cache, slab);
    return CLPOOL_OK;
}

static void count_adoptions(const struct link *list, uint64_t *count, uint64_t *bytes) {
    LIST_EACH(link, list) {
        const struct slab *slab = BLOCK_IN(link, in_age)->slab;
        *count += slab->is_adopted;
        *bytes += slab->is_adopted ? slab->bytes : 0;
    }
}

/* No pressure on the budget would free these in a pool that is never idle for long. */
static void return_unused_adoptions(struct block_cache *cache) {
    uint64_t count = 0;
    uint64_t bytes = 0;
    count_adoptions(&cache->retiring, &count, &bytes);
    count_adoptions(&cache->empty, &count, &bytes);
    if (count >= MOST_RETIRING_BLOCKS || bytes >= MOST_RETIRING_BYTES || activity_is_idle(cache->activity))
        eviction_release_spent(cache);
}

clpool_status block_cache_adopt(struct block_cache *cache, cl_mem memory, struct block **block,
                                uint64_t *offset, uint64_t *bytes, clpool_error *error) {
    struct foreign_buffer foreign;
    TRY(foreign_buffer_retain(cache->device, memory, &foreign, error));
    *offset = foreign.offset;
    *bytes = foreign.bytes;
    struct slab *fresh = host_alloc(sizeof *fresh);
    clpool_status status = fresh ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "a block's record");
    if (fresh) {
        *fresh = (struct slab){.memory = foreign.root,
                               .bytes = foreign.root_bytes,
                               .is_adopted = true,
                               .device_reads_only = foreign.device_reads_only,
                               .tier = TIER_WHOLE,
                               .is_draining = true};
        slabs_lock(cache);
        status = find_or_register(cache, fresh, block, error);
        return_unused_adoptions(cache);
        slabs_unlock(cache);
    }
    if (status != CLPOOL_OK || (*block)->slab != fresh) {
        memory_release(cache->device, foreign.root, NULL);
        host_free(fresh);
    }
    return status;
}
