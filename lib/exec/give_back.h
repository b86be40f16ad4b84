/* Giving device memory and the spilled buffers' host memory back. These take the locks themselves. */
#ifndef LIB_EXEC_GIVE_BACK_H
#define LIB_EXEC_GIVE_BACK_H

#include "lib/exec/engine.h"

/* Frees idle memory, and compacts what is idle, until at most `keep_bytes` are cached. */
void give_back_until(struct engine *engine, uint64_t keep_bytes);

/* The next two are for the progress thread, and do nothing if another thread has the growth lock. */

/* Releases the slabs that are on their way back to the driver, for when that stalls nothing. */
void give_back_spent(struct engine *engine);

/* Counts a tick of the block cache's age, and sets going the moves that it calls for. */
void give_back_by_age(struct engine *engine);

#endif
