/* Getting memory that others may be holding. Each of these tries, and while only work in flight or other
 * calls stand in the way, waits in line and tries again. Under CLPOOL_NO_WAIT it gives CLPOOL_WOULD_BLOCK
 * instead. */
#ifndef LIB_EXEC_RECLAIM_H
#define LIB_EXEC_RECLAIM_H

#include "lib/exec/engine.h"
#include "lib/record/recording.h"

/* Gives a buffer with one reference and one pin. */
clpool_status reclaim_buffer(struct engine *engine, const struct block_request *request, uint32_t flags,
                             const char *label, struct buffer **buffer, clpool_error *error);

/* Gives the recording's temporaries their blocks, and sees to it that the buffers, if there are any, are
 * pinned in blocks that suit them. Meanwhile, any of them may change its block. */
clpool_status reclaim_for_recording(struct engine *engine, struct held_objects *held,
                                    struct recording *recording, uint32_t flags);

/* Sees to it that `count` buffers of `bytes` each are cached, and stay so. */
clpool_status reclaim_reserve(struct engine *engine, uint64_t bytes, uint64_t count, clpool_error *error);

/* Acts on a hint about the one buffer that is held, as far as that needs no wait. */
clpool_status reclaim_hint(struct engine *engine, struct held_objects *held, enum expectation expectation,
                           clpool_error *error);

/* See staging_take. */
clpool_status reclaim_region(struct engine *engine, uint64_t bytes, uint32_t flags, struct region **region,
                             clpool_error *error);

#endif
