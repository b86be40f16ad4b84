/* Keeping a pipeline's commands from the driver until the device is about to need them. Where several queues
 * take turns at transfers and kernels, commands that only wait there slow the others down by a few percent.
 *
 * A node is held only behind work of its own stream, for which it would have waited on the device. A hold
 * lapses soon after the pool's last advance, since the progress thread then polls too rarely to end it in
 * time.
 *
 * All of it needs the engine's lock. */
#ifndef LIB_EXEC_THROTTLE_H
#define LIB_EXEC_THROTTLE_H

#include "lib/exec/stream.h"

struct throttle {
    uint64_t lookahead; /* A stream may have this much weight in the driver, beyond its last heavy node. */
};

/* A stream that has the device to itself gains nothing. This spares most nodes the next call. */
static inline bool throttle_may_apply(const struct streams *streams) {
    return streams->busy.next != streams->busy.previous;
}

/* Whether a node that is ready should be issued now. */
bool throttle_admits(struct engine *engine, const struct node *node);

#endif
