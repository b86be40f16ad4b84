/* Handing nodes to the driver. Order within a stream is free, while a dependency on another costs an event
 * and a flush.
 *
 * An event is a large part of a launch's price, so where the driver lets a later event tell of a failure,
 * brief work that nobody is looking at gets none. The next fence on its stream then covers it. So that this
 * fence is never far off, one goes in before anything that may take long, and whenever somebody polls fully.
 * Such kernels need nothing but their calls, and go to the driver in runs.
 *
 * All of it needs the engine's lock. */
#ifndef LIB_EXEC_ISSUE_H
#define LIB_EXEC_ISSUE_H

#include "lib/exec/stream.h"

/* While its submission lasts, nothing depends on a move to or from the host. So if the driver refuses it
 * then, it only fails to happen, and the pool goes on. */
struct newest_move {
    uint64_t serial; /* This is its node's, or 0 at any other time. */
    cl_int refusal;
};

/* Issues the nodes that are ready, the oldest first. The progress thread stops after a few dozen, since
 * nothing completes meanwhile. Returns whether anything advanced. */
bool issue_ready_nodes(struct engine *engine);

/* Issues the barriers on a foreign stream, and nothing else. What they depend on must have been issued. */
void issue_foreign(struct engine *engine, struct stream *stream);

enum flush_mode {
    FLUSH_ALL,
    FLUSH_DUE /* This leaves out work that can wait for company, or that the driver will start anyway. */
};
void issue_flush(struct engine *engine, enum flush_mode mode);

/* Puts a fence behind the nodes that have none yet. */
void issue_cover(struct engine *engine, struct stream *stream);

/* Returns a flushed event that ends no sooner than the issued node at `point`, or null if that fails the
 * pool. */
cl_event issue_event_for(struct engine *engine, struct timepoint point);

enum { SHORT_WAIT_LIST = 32 };

/* Gives a node that waits for very many things room to list them, so that issuing it needs no memory. This
 * needs no lock. */
clpool_status issue_reserve_waits(struct node *node, struct scratch *scratch, clpool_error *error);

/* This is one call to the driver on a node's behalf. */
struct driver_call {
    struct enqueue_target target;
    unsigned place;
    cl_event event;
    cl_event short_list[SHORT_WAIT_LIST];
};

/* This says which of a node's commands a call is, if the node has several. */
enum call_place { CALL_FIRST = 1, CALL_LAST = 2, CALL_ONLY = CALL_FIRST | CALL_LAST };

/* These two go around an enqueue function, which takes `call->target`. The lock may be dropped between them.
 * If the command gets an event, it goes into `fence`. Both return false if the pool has failed instead. */
bool issue_begin_call(struct engine *engine, struct node *node, unsigned place, struct driver_call *call);
bool issue_end_call(struct engine *engine, struct node *node, const struct driver_call *call, cl_int code,
                    struct fence *fence);

#endif
