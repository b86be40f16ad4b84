/* The engine's record, for the files of this folder. Each part of it belongs to the file that is named like
 * it.
 *
 * One lock guards the engine, and whoever holds it may drive the work: a submitter, a waiter or the progress
 * thread. The one exception is `pace.in_driver`, which pace.h explains. */
#ifndef LIB_EXEC_STATE_H
#define LIB_EXEC_STATE_H

#include "lib/base/clock.h"
#include "lib/exec/admission.h"
#include "lib/exec/call_pin.h"
#include "lib/exec/chunk.h"
#include "lib/exec/completion.h"
#include "lib/exec/duration.h"
#include "lib/exec/engine.h"
#include "lib/exec/goal.h"
#include "lib/exec/issue.h"
#include "lib/exec/lease_node.h"
#include "lib/exec/mapped_upload.h"
#include "lib/exec/merge.h"
#include "lib/exec/order.h"
#include "lib/exec/pace.h"
#include "lib/exec/placement.h"
#include "lib/exec/poll_choice.h"
#include "lib/exec/registry.h"
#include "lib/exec/retirement.h"
#include "lib/exec/route.h"
#include "lib/exec/source.h"
#include "lib/exec/throttle.h"

struct totals {
    counter operations, uploaded_bytes, downloaded_bytes, stalls;
    counter moved_bytes, written_back_bytes, fetched_bytes;
    counter staged_bytes, pinned_bytes, wrapped_bytes, merged_launches;
    counter device_time[TIMED_KINDS];
};

/* A route that is forced waits this long for its occasion, so that it is taken in a slow build too. */
#define FORCED_ROUTE_PATIENCE (2 * MILLISECOND)

struct engine {
    /* These are constant. */
    struct engine_parts parts;
    uint32_t debug;
    uint64_t compute_streams;
    bool times_work; /* This is the setting `timing`. */
    bool may_spin;   /* There are cores to spare for polling. */

    /* These have locks of their own, or need none. */
    struct copier copier;
    struct ring source_ring; /* This holds the copies of copied sources. */
    struct bounce_store *bounce_store;
    struct leases leases;
    struct registry registry;
    clpool_error cause; /* This is constant once the pool has failed. */

    /* The block cache's growth lock guards these. */
    bool is_compacting;   /* Buffers have been compacted for a demand that has yet to be met. */
    bool has_spare_homes; /* A buffer that has a block may have a home too. */

    struct mutex lock; /* This guards the rest, but for the atomic fields in it. */
    uint64_t now;      /* This is when the submission or poll under way began. */
    struct admission admission;
    struct link device_line, staging_line; /* These callers wait for memory. See reclaim.c. */
    atomic_bool staging_is_barred;
    struct newest_move newest_move;
    struct order order;
    struct gates gates;
    struct pace pace;
    struct completion completion;
    struct retirement retirement;
    struct waiters waiters;
    struct totals totals;
    struct throttle throttle;
    struct durations durations;
    struct routes routes;
    struct call_pins call_pins;
    struct merges merges;
    struct streams streams;
    struct chunks chunks;
    struct poll_choice poll_choice;
};

static inline void engine_lock(struct engine *engine) {
    if (engine->may_spin)
        mutex_lock_spinning(&engine->lock, 100 * MICROSECOND);
    else
        mutex_lock(&engine->lock);
}

static inline void engine_unlock(struct engine *engine) {
    mutex_unlock(&engine->lock);
}

/* This is for the holder of the growth lock and the pool's lock, to look at the work on live blocks. The
 * pool's lock is dropped for a moment. */
static inline void engine_lock_under_growth(struct engine *engine) {
    spin_unlock(engine->parts.pool_lock);
    engine_lock(engine);
    spin_lock(engine->parts.pool_lock);
}

static inline bool engine_has_failed(const struct engine *engine) {
    return activity_failure(engine->parts.activity) != CLPOOL_OK;
}

/* ---- These need the engine's lock ---- */

static inline bool engine_is_idle(const struct engine *engine) {
    return list_is_empty(&engine->streams.busy);
}

/* Whether, beyond that, no release function is due and no registration is ending. */
static inline bool engine_is_at_rest(const struct engine *engine) {
    return engine_is_idle(engine) && retirement_is_done(&engine->retirement) &&
           registry_is_at_rest(&engine->registry);
}

/* These fail the pool. Only the first cause is kept. */
COLD void engine_fail(struct engine *engine, const clpool_error *cause);
COLD void engine_fail_call(struct engine *engine, cl_int code, const char *what);
COLD void engine_fail_node(struct engine *engine, const struct node *node, cl_int code);

/* Lets go of the nodes that are held back for a better route, since somebody is waiting. */
void engine_release_holds(struct engine *engine);

/* Completes and issues what it can, without waiting. Returns whether anything advanced. */
bool engine_poll(struct engine *engine, enum poll_mode mode);

/* This is the half of a brief poll that only completes. */
bool engine_collect(struct engine *engine);

/* This is a full poll by a thread other than the progress thread, which it tells of anything that is left to
 * do. */
void engine_poll_in_passing(struct engine *engine);

#endif
