/* An operation, from its recording until it is accepted. Everything that can fail is checked and reserved
 * first, so a refusal changes nothing, and acceptance needs nothing more. */
#ifndef LIB_EXEC_OPERATION_H
#define LIB_EXEC_OPERATION_H

#include "lib/exec/admission.h"
#include "lib/exec/engine.h"
#include "lib/record/recording.h"

enum operation_state { OPERATION_RECORDING, OPERATION_ADMITTED, OPERATION_ACCEPTED };

struct operation {
    /* The caller records into this, and may set the next two. */
    struct recording recording;
    bool ignores_limits; /* This is for a marker of the library's own, in a call that may not wait. */
    bool is_move;        /* The pool is moving a buffer, which counts as no operation and against no limit. */

    struct receipt receipt; /* This is set on acceptance. */

    /* The rest is for this folder. */
    enum operation_state state;
    struct engine *engine;
    struct held_objects *held;
    const clpool_submit *options;
    bool has_handle;             /* The caller keeps the receipt. */
    struct stopwatch *stopwatch; /* This is null unless it does, and the pool times its work. */
    struct node *first, *last;
    cl_event *outside; /* These outside events were still pending. Each is retained. */
    uint32_t outside_count;
    struct token *token;
    struct lease *lease; /* The operation begins this one. */
    bool ends_lease;
    bool is_fitted; /* Its recorder has seen to fit_operation. */
    struct host_load load;
    uint64_t merge_key;  /* This and the next are for merge.c. */
    struct group *group; /* The operation is to open this one. */
};

/* Whatever this returns, operation_end must follow. Until then `options` must stay, and so must the buffers
 * and regions that are recorded. `held` has all those buffers that could move, pinned or not. It is null for
 * a move. */
clpool_status operation_begin(struct operation *operation, struct engine *engine, struct held_objects *held,
                              const clpool_submit *options, clpool_error *error);

/* Says, before anything is bound, that the caller will keep the receipt. */
clpool_status operation_expect_handle(struct operation *operation);

/* Returns what the handle of an accepted operation stands for. That has a reference to its stopwatch. */
static inline struct handle_value operation_as_value(const struct operation *operation) {
    ASSERT(operation->state == OPERATION_ACCEPTED && operation->has_handle);
    return (struct handle_value){.object = operation->receipt.point.timeline,
                                 .timeline_value = operation->receipt.point.value,
                                 .sequence = operation->receipt.sequence,
                                 .stopwatch =
                                     operation->stopwatch ? stopwatch_retain(operation->stopwatch) : NULL};
}

/* Abandons what was not accepted, and lets go of the temporary buffers. */
void operation_end(struct operation *operation);

/* Call this before reading the caller's memory. It waits for earlier work that has yet to write that. */
clpool_status operation_await_writers(struct operation *operation, const void *address, uint64_t bytes);

/* Lets the pool move the operation's buffers until it is prepared, for a caller that may wait for another
 * first. */
void operation_unpin(struct operation *operation);

/* Binds what has been recorded, waits at the limits of work in flight, and copies the copied sources. */
clpool_status operation_prepare(struct operation *operation);

/* Accepts a prepared operation, unless the pool has failed or the memory is leased. */
clpool_status operation_commit(struct operation *operation);

/* Prepares the operation and commits it. */
clpool_status operation_submit(struct operation *operation);

/* Submits an operation of the library's own if `status` is CLPOOL_OK, and ends it in any case. */
clpool_status operation_submit_and_end(struct operation *operation, clpool_status status);

/* Poisons a new buffer, if the pool is set to. `held` is as for operation_begin. */
clpool_status operation_poison(struct engine *engine, struct held_objects *held, struct buffer *buffer,
                               uint32_t flags, clpool_error *error);

/* Queues a node of an accepted operation, after `previous` if there is one. This needs the engine's lock. */
void operation_queue_node(struct engine *engine, struct node *node, const struct node *previous);

/* This is for merge.c, which holds the engine's lock and has found room. The operation ends with `last`,
 * which is queued already. */
void operation_accept_as_rider(struct operation *operation, struct node *last);

#endif
