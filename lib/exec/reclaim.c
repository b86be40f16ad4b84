#include "lib/exec/reclaim.h"

#include "lib/exec/progress.h"
#include "lib/exec/state.h"

#include <sched.h>

/* This covers an advance that comes between a try and the wait that follows it. */
#define LONGEST_WAIT (10 * MILLISECOND)

struct demand {
    enum { DEMAND_BLOCK, DEMAND_RESERVE, DEMAND_REGION } kind;
    struct block_request request;
    uint64_t count;
    struct block **block;
    struct region **region;
};

static clpool_status try_once(struct engine *engine, const struct demand *demand, clpool_error *error) {
    if (demand->kind == DEMAND_BLOCK)
        return block_cache_grow(engine->parts.cache, &demand->request, demand->block, error);
    if (demand->kind == DEMAND_RESERVE)
        return block_cache_reserve(engine->parts.cache, demand->request.bytes, demand->count, error);
    return staging_take(engine->parts.staging, demand->request.bytes, demand->region, error);
}

static bool has_advanced(struct engine *engine, const struct goal *goal) {
    return engine->waiters.advances > goal->amount || engine_is_idle(engine);
}

static void await_advance(struct engine *engine, uint64_t deadline, bool is_stall) {
    engine_lock(engine);
    counter_add(&engine->totals.stalls, is_stall);
    struct goal goal = {
        .is_reached = has_advanced, .interest = INTEREST_EVERY_ADVANCE, .amount = engine->waiters.advances};
    goal_await(engine, &goal, deadline, NULL);
    engine_unlock(engine);
}

/* This is not inline, so that its error record takes stack only when the cache has missed. */
NOINLINE static clpool_status satisfy(struct engine *engine, const struct demand *demand, uint32_t flags,
                                      clpool_error *error) {
    /* A mapping or loan that has been released may still hold memory. */
    if (atomic_load(&engine->leases.deferred)) {
        engine_lock(engine);
        leases_adopt_deferred(engine);
        engine_unlock(engine);
    }
    /* A try that fails must leave the caller's record alone if a later one succeeds. */
    clpool_error met;
    clpool_status status;
    bool may_wait = progress_allows_waiting(flags);
    for (uint64_t tries = 0;
         (status = try_once(engine, demand, &met)) == CLPOOL_WOULD_BLOCK && (may_wait || tries < 2);
         tries++) {
        /* The first time, a poll may be enough. */
        await_advance(engine, tries && may_wait ? deadline_after(LONGEST_WAIT) : 0, tries == 1);
        TRY(engine_health(engine, error));
        if (tries && activity_is_idle(engine->parts.activity))
            sched_yield(); /* It is another thread that is releasing the memory. */
    }
    return status == CLPOOL_OK ? CLPOOL_OK : error_repeat(error, &met);
}

static void wake_for_excess(struct engine *engine) {
    spin_lock(engine->parts.pool_lock);
    bool has_excess = block_cache_has_excess(engine->parts.cache);
    spin_unlock(engine->parts.pool_lock);
    if (has_excess)
        event_count_signal(engine->parts.wake);
}

clpool_status reclaim_block(struct engine *engine, const struct block_request *request, uint32_t flags,
                            struct block **block, clpool_error *error) {
    spin_lock(engine->parts.pool_lock);
    *block = block_cache_take(engine->parts.cache, request);
    spin_unlock(engine->parts.pool_lock);
    if (*block)
        return CLPOOL_OK;
    TRY(satisfy(engine, &(struct demand){.kind = DEMAND_BLOCK, .request = *request, .block = block}, flags,
                error));
    if (activity_is_idle(engine->parts.activity))
        wake_for_excess(engine);
    return CLPOOL_OK;
}

clpool_status reclaim_reserve(struct engine *engine, uint64_t bytes, uint64_t count, clpool_error *error) {
    return satisfy(engine, &(struct demand){.kind = DEMAND_RESERVE, .request.bytes = bytes, .count = count},
                   0, error);
}

clpool_status reclaim_region(struct engine *engine, uint64_t bytes, uint32_t flags, struct region **region,
                             clpool_error *error) {
    return satisfy(engine, &(struct demand){.kind = DEMAND_REGION, .request.bytes = bytes, .region = region},
                   flags, error);
}
