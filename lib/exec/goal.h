/* How a caller waits. It drives the work itself, and polls briefly before it sleeps, because a callback takes
 * several times as long as a poll to tell of a short command's end. While it sleeps, the progress thread
 * drives the work, as it does throughout a wait in the middle of a stream. Where the driver runs on the
 * host's cores, polling can take time from the work, so a wait for one node sleeps until that node's
 * callback, and polls first only as poll_choice.h decides.
 *
 * All of it needs the engine's lock, which is dropped while waiting. */
#ifndef LIB_EXEC_GOAL_H
#define LIB_EXEC_GOAL_H

#include "lib/base/event_count.h"
#include "lib/exec/node.h"

struct waiters {
    atomic_bool is_spinning; /* One of them is polling. */
    bool wake_pending;       /* A watched node has completed since the sleepers were last woken. */
    uint64_t advances;       /* This changes whenever anything happens. */
    uint64_t watched_count;
    uint32_t for_every_advance; /* So many sleepers may be satisfied by anything at all. */
    uint32_t for_issue;         /* So many callers wait for the driver to have some node. */
    uint32_t for_gated_issue;   /* So many of those nodes are behind a gate. */
};

/* This says what can bring a sleeper to its goal. */
enum interest {
    INTEREST_POINTS,
    INTEREST_SERIAL, /* Every node up to the serial number in `amount` must complete. */
    INTEREST_EVERY_ADVANCE
};

struct goal {
    bool (*is_reached)(struct engine *engine, const struct goal *goal);
    enum interest interest;
    const struct timepoint *points;
    size_t point_count;
    uint64_t amount; /* This and the next are for `is_reached`. */
    const void *subject;
    bool binds_any_thread; /* Even a progress thread waits for it. */
};

/* A thread that waits for several pools sleeps on this. It is signalled when watched work retires in any. */
extern struct event_count any_pool_advanced;

/* This goal is reached when the point has passed. */
struct goal goal_of_point(const struct timepoint *point);

/* Returns CLPOOL_OK, CLPOOL_PENDING with no message, or CLPOOL_ERROR_DEADLOCK. */
clpool_status goal_await(struct engine *engine, const struct goal *goal, uint64_t deadline,
                         clpool_error *error);

/* This is a submission's wait, which has no deadline. Where it may not wait, it gives CLPOOL_WOULD_BLOCK. */
clpool_status goal_await_to_proceed(struct engine *engine, const struct goal *goal, uint32_t flags,
                                    const char *reason, clpool_error *error);

/* A watched node's completion is looked out for, and wakes the sleepers. */
void waiters_watch(struct engine *engine, struct node *node);
void waiters_watch_point(struct engine *engine, struct timepoint point);
void waiters_watch_through(struct engine *engine, uint64_t serial);

/* Tells the sleepers and the tokens that an advance may satisfy. */
void waiters_note_advance(struct engine *engine);

#endif
