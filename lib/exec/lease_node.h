/* Leases, as the rest of the engine meets them. */
#ifndef LIB_EXEC_LEASE_NODE_H
#define LIB_EXEC_LEASE_NODE_H

#include "lib/exec/operation.h"
#include "lib/exec/stream.h"

struct leases {
    _Atomic uint64_t count;         /* Mems count too. */
    struct range *mems;             /* The pool's lock guards these, which are in the caller's hands. */
    struct lease *_Atomic deferred; /* These have been released, and have yet to be ended. */
    struct lease *_Atomic late;     /* These were released after the pool began to close. */
};

static inline bool leases_have_deferred(const struct leases *leases) {
    return atomic_load_explicit(&leases->deferred, memory_order_relaxed) != NULL;
}

/* Binds the node that ends the operation's lease, and moves the nodes that are to follow that out of the
 * operation. The operation has been bound. */
void lease_bind_end(struct operation *operation);

/* This is for a lease that never began, or whose pool has closed. */
void lease_abandon(struct engine *engine, struct lease *lease);

/* The node that ends the lease calls this as it is destroyed. */
void lease_destroy(struct engine *engine, struct lease *lease);

/* ---- These need the engine's lock ---- */

/* Refuses a node that conflicts with a lease. */
clpool_status leases_check(const struct engine *engine, const struct node *node, clpool_error *error);

/* Notes that the lease's first node has been queued. */
void lease_confirm(struct engine *engine, struct lease *lease, const struct node *first,
                   struct receipt receipt);

/* Queues the node that ends a lease and those that follow it, after `previous` if that is not null. */
void lease_queue_end(struct engine *engine, struct node *end, const struct node *previous);

/* Returns the stream that the lease has had on loan, where its end belongs; or null. */
struct stream *lease_take_stream_back(struct lease *lease);

/* Queues the ends of the leases that have been released. */
void leases_adopt_deferred(struct engine *engine);

#endif
