/* Getting memory that work in flight may be holding. Each of these tries, and while only such work stands in
 * the way, waits for some of it to end and tries again. Under CLPOOL_NO_WAIT it gives CLPOOL_WOULD_BLOCK
 * instead. */
#ifndef LIB_EXEC_RECLAIM_H
#define LIB_EXEC_RECLAIM_H

#include "lib/exec/engine.h"

/* Gives a block with one reference. */
clpool_status reclaim_block(struct engine *engine, const struct block_request *request, uint32_t flags,
                            struct block **block, clpool_error *error);

/* See block_cache_reserve. */
clpool_status reclaim_reserve(struct engine *engine, uint64_t bytes, uint64_t count, clpool_error *error);

/* See staging_take. */
clpool_status reclaim_region(struct engine *engine, uint64_t bytes, uint32_t flags, struct region **region,
                             clpool_error *error);

#endif
