/* A pool, and its life. It is open until it is closed or its last handle is released. Its record outlives
 * that for as long as a handle or a call refers to it.
 *
 * pool.c opens and closes, keeper.c is the pool's thread, and holdings.c counts what handles hold. */
#ifndef LIB_POOL_POOL_H
#define LIB_POOL_POOL_H

#include "lib/kernel/programs.h"
#include "lib/schedule/plan.h"

enum pool_state {
    POOL_OPEN,
    POOL_DRAINING, /* takes no more work, but still takes tokens that await earlier work */
    POOL_STOPPING, /* all work has retired */
    POOL_CLOSED
};

/* What the pool's thread is to do. After a close it lingers while memory is still held. */
enum keeper_duty { KEEPER_SERVE, KEEPER_STOP, KEEPER_LINGER };

enum { SAMPLER_MODES = 2 * 5 * 2 };

struct pool {
    /* Constant. */
    struct domain *domain;
    char *label; /* or null */
    pthread_t keeper;
    /* Optional: runs once, when all work has retired and before anything is freed. */
    clpool_status (*on_close)(struct pool *pool, clpool_error *error);

    /* Under the domain's lock. */
    enum pool_state state;
    enum keeper_duty duty;
    uint64_t pins;          /* calls under way, which keep the record */
    uint64_t users;         /* those of them that need the device */
    uint64_t listeners;     /* those that need only the pool's thread, and may come while it drains */
    struct step *late_ends; /* of checkouts released after the close began */

    struct bell users_left;
    struct mutex closing, growth;
    cl_sampler samplers[SAMPLER_MODES]; /* the growth lock */
    struct device device;
    struct heap heap;
    struct staging staging;
    struct scheduler scheduler;
    struct programs programs;
};

/* Gives the pool with one pin and no handle. `config` has been through settings_complete. */
clpool_status pool_open(clpool_config *config, struct pool **opened, clpool_error *error);

/* The caller has a pin, and is no user. */
clpool_status pool_close(struct pool *pool, clpool_error *error);

clpool_status pool_sampler(struct pool *pool, const clpool_sampler_mode *mode, cl_sampler *sampler,
                           clpool_error *error);
void pool_trim(struct pool *pool, uint64_t keep_bytes);

/* Drops the domain's lock, and sees to the pool's end if nothing refers to it any more. */
void pool_unlock_and_reap(struct pool *pool);

static inline void pool_unlock(struct pool *pool) {
    if (pool->state == POOL_OPEN && pool->domain->held)
        spin_unlock(&pool->domain->lock);
    else
        pool_unlock_and_reap(pool);
}

void pool_unpin(struct pool *pool);

/* ---- Between pool.c and keeper.c ---- */

void *keeper_run(void *argument);

/* Frees what it can of a pool in which nothing is in flight or can be submitted. */
clpool_status pool_dismantle(struct pool *pool, clpool_error *error);

/* Frees what has been let go since. Returns whether that was all, so that the device is closed. */
bool pool_free_remains(struct pool *pool);

#endif
