/* Moving a buffer's bytes to another block, to the host, or back. A move is a command like any other: it
 * follows the earlier writes of the buffer, and later work follows it, so no move waits for anything. A
 * buffer that was never written moves with no command at all.
 *
 * All of it needs the cache's growth lock and the pool's lock, and drops the latter meanwhile. If a move is
 * refused, the buffer stays as it was. */
#ifndef LIB_EXEC_MOVE_H
#define LIB_EXEC_MOVE_H

#include "lib/exec/engine.h"

/* Whether the buffer, which has a block, could be moved now. */
static inline bool move_is_possible(const struct buffer *buffer) {
    return buffer_can_move(buffer) && !buffer->pins && !block_is_leased(buffer->block);
}

/* A claim keeps a buffer alive, and new work off it, while the pool's lock is dropped. */
void move_claim(struct engine *engine, struct buffer *buffer);

/* Claims the buffer only if its work is all over, or is sure to end. */
enum claim_condition { CLAIM_IDLE, CLAIM_UNGATED };
bool move_claim_if(struct engine *engine, struct buffer *buffer, enum claim_condition condition);

void move_unclaim(struct engine *engine, struct buffer *buffer);

/* Moves a buffer that is claimed or away into the block, whose reference this takes over in any case. */
clpool_status move_into(struct engine *engine, struct buffer *buffer, struct block *block,
                        clpool_error *error);

/* Brings a claimed buffer's home up to date. Beyond the spill budget, the home is ordinary memory if
 * `is_needed`, and else the call is refused. CLPOOL_WOULD_BLOCK means that earlier moves will make room. */
clpool_status move_write_back(struct engine *engine, struct buffer *buffer, bool is_needed,
                              clpool_error *error);

/* Writes a claimed buffer back, and takes its block away. */
clpool_status move_away(struct engine *engine, struct buffer *buffer, clpool_error *error);

#endif
