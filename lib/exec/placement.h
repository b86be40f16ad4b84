/* Choosing a node's stream. A node should wait for little but its dependencies, and crossing between streams
 * costs an event and a flush. So, in this order, a node:
 *
 *   1. follows a dependency onto its stream, if hardly anything has been queued there since;
 *   2. joins the least loaded stream of its role, if the role has as many as it may;
 *   3. takes a stream that is idle, or nearly so;
 *   4. gets a new stream.
 *
 * So a batch's upload, kernel and download share a stream, and overlap with the batches on other streams.
 * A stream behind a gate that the node has nothing to do with, or on loan, does not count as one of them.
 * Gates get half the streams at most, so that other work always finds one.
 *
 * "Hardly anything" is measured in weights, which are guesses at how long a node may keep its stream. */
#ifndef LIB_EXEC_PLACEMENT_H
#define LIB_EXEC_PLACEMENT_H

#include "lib/exec/node.h"

enum {
    WEIGHT_LIGHT = 1,   /* This is a marker, or a transfer too small to be worth a stream of its own. */
    WEIGHT_BRIEF = 16,  /* This is work on the device that is known to be soon over. */
    WEIGHT_HEAVY = 1024 /* This is anything else, and anything that may have to wait where it is. */
};

/* All need the engine's lock. */

/* Makes the first stream of an engine that has none, so that placing a node cannot fail. */
clpool_status placement_prepare(struct engine *engine, clpool_error *error);

/* Queues a node that has all its dependencies. */
void placement_queue(struct engine *engine, struct node *node);
void placement_queue_foreign(struct engine *engine, struct stream *stream, struct node *node);

#endif
