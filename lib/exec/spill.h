/* Which buffers leave the device when it is full. The best victim is the one whose next use is furthest off,
 * and a buffer is expected to be used again after the interval that it had last time. So a cyclic sweep keeps
 * a fixed part of its data on the device, where least-recently-used would keep none. The longer a buffer is
 * overdue, the less it is expected, which gives least-recently-used where the working set moves on.
 *
 * Only the two ends of the list by use are looked at, so the cost does not grow with the number of buffers.
 *
 * All of it needs the pool's lock, and all but the first function the growth lock too. */
#ifndef LIB_EXEC_SPILL_H
#define LIB_EXEC_SPILL_H

#include "lib/exec/engine.h"

/* Notes that an operation uses the buffers, which are resident. */
void spill_note_use(struct buffers *buffers, const struct held_objects *held);

/* Moves buffers away until their blocks make `bytes`, and prefers one whose block would hold `wanted` as it
 * is. Sets `has_spilled` if any went. CLPOOL_WOULD_BLOCK means that more can go when other calls or moves
 * have ended. */
clpool_status spill_for_room(struct engine *engine, uint64_t bytes, uint64_t wanted, bool *has_spilled,
                             clpool_error *error);

/* Writes the next victim back now, so that the next shortage need not wait for that. */
void spill_write_ahead(struct engine *engine);

/* Makes a buffer with a block the next victim, and writes it back if that is possible now. */
void spill_expect_not_soon(struct engine *engine, struct buffer *buffer);

#endif
