/* Making room on the device for all that one call needs at once. An attempt waits for nothing: it takes what
 * it can, sets going what will make more room, and if that is not enough yet, gives back the blocks that it
 * took. So callers that wait hold nothing that others need.
 *
 * In this order, an attempt takes cached and free memory; gives unused slabs back for new ones; spills;
 * leaves it to work in flight and other calls to give memory up; takes other pools' cached memory; and
 * compacts. Each step of compaction lowers what is reserved, until that is no more than what is held. */
#ifndef LIB_EXEC_ROOM_H
#define LIB_EXEC_ROOM_H

#include "lib/exec/engine.h"
#include "lib/record/recording.h"

struct demand {
    struct held_objects *held;     /* These buffers must be resident, in blocks that suit them. */
    struct temporary *temporaries; /* Each of these needs a block. */
    struct buffer **made;          /* If this is set, the one temporary becomes a pinned buffer. */
    const char *label;
    uint64_t reserve_count; /* If this is not 0, so many blocks like the one temporary's are cached. */
    int32_t blamed;         /* A refusal sets this to the kernel argument at fault, or to -1. */
    bool sees_gates;        /* Some work waits for something outside the pool as the attempt begins. */
    bool awaits_device;     /* An attempt sets this if it waits for work that is sure to end. */
};

/* ---- These take the locks themselves ---- */

/* Refuses a demand that no waiting or moving could meet. */
clpool_status room_check(struct engine *engine, struct demand *demand, clpool_error *error);

/* Meets a demand whose buffers are ready, if that takes nothing from anyone. CLPOOL_WOULD_BLOCK means that it
 * takes room_make. */
clpool_status room_take(struct engine *engine, struct demand *demand, clpool_error *error);

/* Makes one attempt, with the demand's buffers unpinned, and pins them if it succeeds. CLPOOL_WOULD_BLOCK
 * means that a later one may succeed, and has no message. */
clpool_status room_make(struct engine *engine, struct demand *demand, clpool_error *error);

/* ---- These need the pool's lock ---- */

/* Meets a demand for temporaries if the bins have them all. */
bool room_take_cached(struct engine *engine, struct temporary *temporaries);
void room_give_back(struct engine *engine, struct temporary *temporaries);

/* Lets the buffers and temporaries make do with shared slabs. Returns whether any wanted a whole block. */
bool room_give_up_moves(struct held_objects *held, struct temporary *temporaries);

#endif
