/* Giving device memory and the spilled buffers' host memory back. These take the locks themselves. */
#ifndef LIB_EXEC_GIVE_BACK_H
#define LIB_EXEC_GIVE_BACK_H

#include "lib/exec/engine.h"

/* Frees idle memory, and compacts what is idle, until at most `keep_bytes` are cached. */
void give_back_until(struct engine *engine, uint64_t keep_bytes);

/* This is for the progress thread, and does nothing if another thread has the growth lock. With `has_spent`,
 * which is for when that stalls nothing, it releases the slabs that are on their way back to the driver. With
 * `is_tick` it counts a tick of the block cache's age, and sets going the moves that it calls for. */
void give_back_in_background(struct engine *engine, bool has_spent, bool is_tick);

#endif
