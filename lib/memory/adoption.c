/* Blocks for the caller's own memory. They are retained, never cached, and outside the budget. */
#include "lib/base/host_alloc.h"
#include "lib/memory/bins.h"

/* Beyond these, retiring blocks are released though that may stall. */
#define MOST_RETIRING_BYTES (64 * MIB)
enum { MOST_RETIRING_BLOCKS = 16 };

static clpool_status find_or_register(struct block_cache *cache, struct block *fresh, struct block **block,
                                      clpool_error *error) {
    uintptr_t address = (uintptr_t)fresh->memory;
    struct range *known = range_tree_newest(cache->by_identity, address, address + 1);
    *block = known ? CONTAINER_OF(known, struct block, identity) : fresh;
    if (!(*block)->adopted)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "the cl_mem is the pool's own: make a view of its buffer instead");
    if (!known)
        block_register(cache, fresh);
    else if ((*block)->references == 0)
        list_remove(&(*block)->in_age);
    (*block)->references++;
    return CLPOOL_OK;
}

/* No pressure on the budget would free these in a pool that is never idle for long. */
static void return_unused_adoptions(struct block_cache *cache) {
    uint64_t count = 0;
    uint64_t bytes = 0;
    LIST_EACH(link, &cache->retiring) {
        count++;
        bytes += CONTAINER_OF(link, struct block, in_age)->bytes;
    }
    if (count >= MOST_RETIRING_BLOCKS || bytes >= MOST_RETIRING_BYTES || activity_is_idle(cache->activity))
        blocks_release_retiring(cache);
}

clpool_status block_cache_adopt(struct block_cache *cache, cl_mem memory, struct block **block,
                                uint64_t *offset, uint64_t *bytes, clpool_error *error) {
    struct foreign_buffer foreign;
    TRY(foreign_buffer_retain(cache->device, memory, &foreign, error));
    *offset = foreign.offset;
    *bytes = foreign.bytes;
    struct block *fresh = host_alloc(sizeof *fresh);
    clpool_status status = fresh ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "a block's record");
    if (fresh) {
        *fresh = (struct block){.memory = foreign.root,
                                .bytes = foreign.root_bytes,
                                .requested = foreign.root_bytes,
                                .adopted = true,
                                .device_reads_only = foreign.device_reads_only};
        spin_lock(cache->lock);
        status = find_or_register(cache, fresh, block, error);
        return_unused_adoptions(cache);
        spin_unlock(cache->lock);
    }
    if (!fresh || *block != fresh) {
        memory_release(cache->device, foreign.root, NULL);
        host_free(fresh);
    }
    return status;
}
