/* Compaction empties the slabs that have been drained, by moving their buffers to other slabs. Where the
 * device has no room for both places at once, the buffers go by way of the host.
 *
 * All of it needs the cache's growth lock and the pool's lock, and drops the latter meanwhile. */
#ifndef LIB_EXEC_COMPACTION_H
#define LIB_EXEC_COMPACTION_H

#include "lib/exec/engine.h"
#include "lib/memory/drain.h"

/* Goes on with the slabs that are being drained, or if there are none drains more to win `bytes`. With
 * `is_needed` it may use the host, and asks for the buffers that are pinned. Sets `has_moved` if any buffer
 * moved. CLPOOL_WOULD_BLOCK means that more can move when other calls or moves have ended. */
clpool_status compaction_step(struct engine *engine, uint64_t bytes, enum drain_aim aim, bool is_needed,
                              bool *has_moved, clpool_error *error);

/* Brings back, as far as there is room, the buffers that compaction has left on the host of a pool that does
 * not spill. */
clpool_status compaction_restore(struct engine *engine, clpool_error *error);

#endif
