/* Learning what has ended. A node completes only after those that it depends on, and no failure is ever
 * hidden behind a later success: either each command has an event whose status is read, or the driver passes
 * the failure on.
 *
 * All of it needs the engine's lock. */
#ifndef LIB_EXEC_COMPLETION_H
#define LIB_EXEC_COMPLETION_H

#include "lib/exec/node.h"

enum poll_mode {
    POLL_BRIEFLY, /* This adds no fence unless a node is watched, which is enough for a submitter. */
    POLL_FULLY
};

struct completion {
    uint64_t polled_at, advanced_at;
    uint64_t alive_at; /* In a failed pool, this is when a command was last seen to run or to end. */
    /* A waiter that polls leaves its last event to the next poll, which is likely to have time to spare. */
    cl_event spent_event;
};

/* Returns whether anything advanced. */
bool completion_poll(struct engine *engine, enum poll_mode mode);

/* Releases the spent event, if there is one. */
void completion_release_spent(struct completion *completion);

/* Returns whether any of the node's outside events is still to come. One that has failed fails the pool,
 * since drivers need not pass that on. */
bool completion_check_outside(struct engine *engine, const struct node *node);

/* Adds a command that has ended well to the trace and to the times, in a pool whose queues profile. */
void completion_note_times(struct engine *engine, const struct node *node, cl_event event, uint64_t bytes);

#endif
