/* The sub-buffers that kernels take as pointers: one for a block that shares its slab, and one for each view.
 * A block keeps them for reuse until it is merged. Every other command uses the slab and an offset.
 *
 * Where the driver races on sub-buffers, a slab is contended while a thread that does not take our driver
 * lock may use it: a borrower's, or the driver's own with a deferred command. It then gains and loses none.
 */
#ifndef LIB_MEMORY_SUB_BUFFER_H
#define LIB_MEMORY_SUB_BUFFER_H

#include "lib/memory/block_cache.h"

/* With overlapping sub-buffers NVIDIA's driver slows down by the cube of their number, and crashes as they
 * are released. So on a GPU ours are disjoint: a block has views only if it needs no sub-buffer for itself,
 * and adopted memory, whose owner may have some too, gets none. */
static inline bool sub_buffers_may_overlap(const struct block_cache *cache) {
    return cache->device->info.kind != CLPOOL_DEVICE_GPU;
}

/* NVIDIA's driver does not refuse a misaligned one, so this is never left to the driver. */
static inline bool sub_buffer_may_start_at(const struct block_cache *cache, uint64_t offset) {
    return offset % cache->device->info.alignment_bytes == 0;
}

/* Makes the live block's `memory`, unless it has that. In a contended slab it takes `insists` to do so. */
clpool_status sub_buffer_for_block(struct block_cache *cache, struct block *block, bool insists,
                                   clpool_error *error);

/* Sets `memory` to null where the driver cannot be trusted with such a sub-buffer. */
clpool_status sub_buffer_for_view(struct block_cache *cache, struct block *block, uint64_t offset,
                                  uint64_t bytes, cl_mem *memory, clpool_error *error);

/* Releases all the sub-buffers of a block that is idle and has no other user. On NVIDIA that stalls nothing,
 * because the slab was written to before it had any. */
void sub_buffers_release(struct block_cache *cache, struct block *block);

/* Releases those that outlived their blocks while the slab was contended. Call it before the slab goes. */
void sub_buffers_release_stale(struct block_cache *cache, struct slab *slab);

#endif
