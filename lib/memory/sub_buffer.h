/* The sub-buffers behind views that kernels take as pointers. Their block keeps them for reuse. */
#ifndef LIB_MEMORY_SUB_BUFFER_H
#define LIB_MEMORY_SUB_BUFFER_H

#include "lib/memory/heap.h"

/* Takes the growth lock. */
clpool_status sub_buffer_get(struct heap *heap, struct block *block, uint64_t offset, uint64_t bytes,
                             cl_mem *memory, clpool_error *error);

/* Whether a new one for this range would overlap too many. Needs the growth lock. */
bool sub_buffers_are_crowded(const struct block *block, uint64_t offset, uint64_t bytes);

/* For an idle block, whose sub-buffers no plan has. */
void sub_buffers_release(struct heap *heap, struct block *block);

#endif
