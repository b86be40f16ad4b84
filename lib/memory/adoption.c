/* Blocks for the caller's own memory, which are retained, never cached, and outside the budget. */
#include "lib/base/host_alloc.h"
#include "lib/memory/cache.h"

/* Beyond these, retiring blocks are released though that may stall. */
#define MOST_RETIRING_BYTES (64 * MIB)
enum { MOST_RETIRING_BLOCKS = 16 };

static clpool_status find_or_enrol(struct heap *heap, struct block *fresh, struct block **block,
                                   clpool_error *error) {
    uintptr_t address = (uintptr_t)fresh->memory;
    struct range *known = range_tree_newest(heap->by_identity, address, address + 1);
    *block = known ? CONTAINER_OF(known, struct block, identity) : fresh;
    if (!(*block)->adopted)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "the cl_mem is the pool's own: make a view of its buffer instead");
    if (!known)
        heap_enrol(heap, fresh);
    else if ((*block)->references == 0)
        list_remove(&(*block)->in_age);
    block_retain(*block);
    return CLPOOL_OK;
}

/* No pressure on the budget would free these in a pool that is never idle for long. */
static void return_unused_adoptions(struct heap *heap) {
    uint64_t count = 0;
    uint64_t bytes = 0;
    LIST_EACH(link, &heap->retiring) {
        count++;
        bytes += CONTAINER_OF(link, struct block, in_age)->bytes;
    }
    if (count >= MOST_RETIRING_BLOCKS || bytes >= MOST_RETIRING_BYTES || timeline_is_idle(heap->timeline))
        heap_release_retiring(heap);
}

clpool_status heap_adopt(struct heap *heap, cl_mem memory, struct span *span, clpool_error *error) {
    struct foreign_buffer foreign;
    TRY(foreign_buffer_retain(heap->device, memory, &foreign, error));
    *span = (struct span){.offset = foreign.offset, .bytes = foreign.bytes};
    struct block *fresh = host_alloc(sizeof *fresh);
    clpool_status status = fresh ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "a block's record");
    if (fresh) {
        *fresh = (struct block){.memory = foreign.root,
                                .bytes = foreign.root_bytes,
                                .requested = foreign.root_bytes,
                                .adopted = true,
                                .device_reads_only = foreign.device_reads_only};
        spin_lock(&heap->domain->lock);
        status = find_or_enrol(heap, fresh, &span->block, error);
        return_unused_adoptions(heap);
        spin_unlock(&heap->domain->lock);
    }
    if (!fresh || span->block != fresh) {
        memory_release(heap->device, foreign.root, NULL);
        host_free(fresh);
    }
    return status;
}
