/* A mem is a pooled cl_mem in the caller's hands, ordered on the caller's own queue. It is a buffer with a
 * slab to itself, which does not move while it is out.
 *
 * That queue is a foreign stream. Giving a mem back puts a barrier there, which stays on the block as a
 * hazard like any other. So the next taker on the same queue has nothing to wait for, and anyone else waits
 * for the barrier. Every node of a foreign stream is issued by the call that queues it, since it would
 * otherwise come behind commands that the caller has enqueued later. */
#ifndef LIB_EXEC_MEM_H
#define LIB_EXEC_MEM_H

#include "lib/exec/engine.h"

/* See clpool_mem_acquire. */
clpool_status mem_acquire(struct engine *engine, uint64_t bytes, cl_command_queue queue, uint32_t flags,
                          const char *label, cl_mem *memory, clpool_error *error);

/* Takes a mem back, behind all that is on `queue`, or with null on the queue that it was made for. */
clpool_status mem_take_back(struct engine *engine, cl_mem memory, cl_command_queue queue,
                            clpool_error *error);

/* Takes it back into a pool that has failed or begun to close, which keeps the memory until its end. */
clpool_status mem_take_back_late(struct engine *engine, cl_mem memory, clpool_error *error);

/* Returns the buffer behind a mem of the caller's, or null. This needs the pool's lock. */
struct buffer *mem_find_buffer(const struct engine *engine, cl_mem memory);

#endif
