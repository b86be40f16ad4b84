/* A pool, and its life. It is open until it is closed or its last handle is released. Its record outlives
 * that for as long as a handle or a call refers to it. */
#ifndef LIB_POOL_POOL_H
#define LIB_POOL_POOL_H

#include "lib/base/settings.h"
#include "lib/exec/engine.h"
#include "lib/pool/anchor.h"
#include "lib/program/programs.h"

enum pool_state {
    POOL_OPEN,
    POOL_DRAINING, /* It takes no more work, but still takes tokens that await earlier work. */
    POOL_STOPPING, /* All work has retired. */
    POOL_CLOSED
};

enum thread_duty {
    THREAD_DRIVE,
    THREAD_STOP,
    THREAD_LINGER /* The pool is closed, but a lease, a mem or a staging region still holds memory. */
};

enum { SAMPLER_MODES = 2 * 5 * 2 };

struct pool {
    /* These are constant. */
    struct anchor *anchor;
    struct engine *engine;
    char *label; /* This may be null. */
    uint32_t debug, transfer;
    uint64_t tick_length; /* Memory ages by ticks of this length, or with NO_DEADLINE not at all. */
    pthread_t progress_thread;

    /* The pool's lock guards these. */
    enum pool_state state;
    enum thread_duty duty;
    uint64_t references;        /* Each call under way has one, which keeps the record. */
    uint64_t device_references; /* So many of those calls need the device. */
    uint64_t thread_references; /* So many need only the thread, and may come while the pool drains. */
    struct buffers buffers;

    /* The rest have locks of their own, or need none. */
    struct event_count call_left; /* A close sleeps on this. */
    struct mutex close_lock;
    struct mutex sampler_lock;
    cl_sampler samplers[SAMPLER_MODES];
    struct trace *_Atomic trace;                       /* This is null unless a trace is being written. */
    struct allocation_trace *_Atomic allocation_trace; /* So is this. */
    struct timing_log timing;
    struct activity activity;
    struct scratch scratch;
    struct device device;
    struct block_cache cache;
    struct staging staging;
    struct staging store; /* This has the homes of spilled buffers. */
    struct programs programs;
};

/* Gives the pool with one reference and no handle. The settings have been completed. */
clpool_status pool_open(struct settings *settings, struct pool **opened, clpool_error *error);

/* The caller has a reference, but needs neither the device nor the thread. */
clpool_status pool_close(struct pool *pool, clpool_error *error);

clpool_status pool_sampler(struct pool *pool, const clpool_sampler_mode *mode, cl_sampler *sampler,
                           clpool_error *error);
void pool_trim(struct pool *pool, uint64_t keep_bytes);

/* Completes the trace files, if there are any. This may be repeated. */
clpool_status pool_finish_traces(struct pool *pool, clpool_error *error);

static inline void pool_lock(struct pool *pool) {
    spin_lock(&pool->anchor->lock);
}

static inline void pool_unlock(struct pool *pool) {
    spin_unlock(&pool->anchor->lock);
}

void pool_unlock_and_reap_slowly(struct pool *pool);

/* Unlocks after a reference or a handle has gone, and sees to the pool's end if nothing refers to it any
 * more. */
static inline void pool_unlock_and_reap(struct pool *pool) {
    if (USUALLY(pool->state == POOL_OPEN) && USUALLY(pool->anchor->shard.live_count))
        pool_unlock(pool);
    else
        pool_unlock_and_reap_slowly(pool);
}

void pool_release(struct pool *pool);

/* ---- Between pool.c and progress_thread.c ---- */

void *progress_thread_run(void *argument);

/* Frees what it can of a pool in which nothing is in flight or can be submitted. */
clpool_status pool_dismantle(struct pool *pool, clpool_error *error);

/* Frees what has been let go since. Returns whether that was all, so that the device is closed. */
bool pool_free_remains(struct pool *pool);

#endif
