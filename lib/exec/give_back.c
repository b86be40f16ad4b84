#include "lib/exec/give_back.h"

#include "lib/exec/compaction.h"
#include "lib/exec/progress.h"
#include "lib/exec/state.h"
#include "lib/memory/eviction.h"
#include "lib/memory/growth.h"
#include "lib/memory/slab.h"

/* Waits for the moves that a trim has queued. They follow no other work, since their slabs were idle. */
static bool await_moves(struct engine *engine) {
    slabs_unlock(engine->parts.cache);
    engine_lock(engine);
    clpool_status status = CLPOOL_OK;
    for (struct stream *stream = engine->streams.newest; stream && status == CLPOOL_OK;
         stream = stream->older) {
        struct timepoint point = {&stream->timeline, stream->last_move};
        struct goal goal = goal_of_point(&point);
        status = timepoint_is_gated(point) ? CLPOOL_OK : goal_await(engine, &goal, NO_DEADLINE, NULL);
    }
    engine_unlock(engine);
    slabs_lock(engine->parts.cache);
    return status == CLPOOL_OK;
}

static uint64_t excess_of(const struct block_cache *cache, uint64_t keep_bytes) {
    uint64_t cached = accounts_cached(&cache->accounts);
    return cached - smaller(cached, keep_bytes);
}

static void shed(struct block_cache *cache, uint64_t keep_bytes) {
    eviction_shed(cache, saturating_add(cache->accounts.live, keep_bytes), TIER_RESERVED);
}

/* Other threads could keep a trim going for ever, so it stops after a round that has won nothing. */
void give_back_until(struct engine *engine, uint64_t keep_bytes) {
    struct block_cache *cache = engine->parts.cache;
    slabs_lock(cache);
    buffers_bury(engine->parts.buffers);
    shed(cache, keep_bytes);
    for (uint64_t least = UINT64_MAX, excess; (excess = excess_of(cache, keep_bytes)) && excess < least;
         least = excess) {
        bool has_moved = false;
        compaction_step(engine, excess, DRAIN_IDLE, progress_allows_waiting(0), &has_moved, NULL);
        if (!has_moved || !await_moves(engine))
            break;
        shed(cache, keep_bytes);
        compaction_restore(engine, NULL);
    }
    growth_forget(cache);
    slabs_unlock(cache);
}

void give_back_in_background(struct engine *engine, bool has_spent, bool is_tick) {
    struct block_cache *cache = engine->parts.cache;
    if (!(has_spent || is_tick) || !mutex_try_lock(&cache->growth))
        return;
    spin_lock(cache->lock);
    if (has_spent)
        eviction_release_spent(cache);
    if (is_tick && drain_tick(cache)) {
        bool has_moved = false;
        compaction_step(engine, 0, DRAIN_IDLE, false, &has_moved, NULL);
        eviction_release_spent(cache);
    }
    slabs_unlock(cache);
}
