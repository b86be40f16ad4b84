/* The sub-buffers behind views that kernels take as pointers. Their block keeps them for reuse. */
#ifndef LIB_MEMORY_SUB_BUFFER_H
#define LIB_MEMORY_SUB_BUFFER_H

#include "lib/memory/block_cache.h"

/* Sets `memory` to null where the driver cannot be trusted with such a sub-buffer. */
clpool_status sub_buffer_get(struct block_cache *cache, struct block *block, uint64_t offset, uint64_t bytes,
                             cl_mem *memory, clpool_error *error);

#endif
