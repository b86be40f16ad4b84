/* The pool's own thread drives the engine, gives back memory that is not needed, and shuts down a
 * pool that was let go without a close. */
#include "lib/base/clock.h"
#include "lib/base/process.h"
#include "lib/exec/give_back.h"
#include "lib/exec/progress.h"
#include "lib/memory/eviction.h"
#include "lib/pool/pool.h"

static bool has_host_cache(const struct pool *pool) {
    return staging_has_cache(&pool->staging) || staging_has_cache(&pool->store) ||
           engine_has_cache(pool->engine);
}

static void age_staging(struct pool *pool, struct staging *staging) {
    staging_age(staging, eviction_is_free(&pool->cache) ||
                             counter_read(&staging->cache.bytes) >= LEAST_BYTES_WORTH_A_STALL);
}

static void age_host_memory(struct pool *pool) {
    age_staging(pool, &pool->staging);
    age_staging(pool, &pool->store);
    engine_age(pool->engine, eviction_is_free(&pool->cache));
}

static void give_back(struct pool *pool, bool is_tick, bool has_spent) {
    pool_lock(pool);
    buffers_bury(&pool->buffers);
    pool_unlock(pool);
    if (!process_enter_background())
        return;
    give_back_in_background(pool->engine, has_spent, is_tick);
    if (is_tick)
        age_host_memory(pool);
    process_leave_background();
}

/* This needs the pool's lock. Whoever next gives it reason to be true wakes the thread. */
static bool is_ageing(const struct pool *pool) {
    return pool->state == POOL_OPEN && (!pool->cache.is_dormant || has_host_cache(pool));
}

/* Sets `next_tick`, which is NO_DEADLINE while there is nothing to age. */
static void keep_up(struct pool *pool, bool is_idle, uint64_t *next_tick) {
    bool is_tick = *next_tick != NO_DEADLINE && clock_now() >= *next_tick;
    pool_lock(pool);
    bool has_spent = is_idle && !list_is_empty(&pool->cache.retiring);
    bool is_due = pool->state == POOL_OPEN && (is_tick || has_spent || !list_is_empty(&pool->buffers.dead));
    if (is_due) {
        pool->device_references++;
        pool_unlock(pool);
        give_back(pool, is_tick, has_spent);
        pool_lock(pool);
        pool->device_references--;
    }
    if (is_tick || *next_tick == NO_DEADLINE)
        *next_tick = is_ageing(pool) ? deadline_after(pool->tick_length) : NO_DEADLINE;
    pool_unlock(pool);
    if (is_due)
        event_count_signal(&pool->call_left);
}

/* This ends by dropping the thread's reference, which may be the last. At exit it leaves the rest to the
 * system. */
static void linger(struct pool *pool) {
    struct event_count *wake = &pool->anchor->wake;
    for (bool is_freed = false; !is_freed;) {
        uint32_t seen = event_count_read(wake);
        if (!process_enter_background())
            return;
        is_freed = pool_free_remains(pool);
        process_leave_background();
        if (!is_freed)
            event_count_sleep(wake, seen, NO_DEADLINE);
    }
    pool_release(pool);
}

/* Returns false if the exit hook has taken a reference meanwhile. */
static bool claim_for_shutdown(struct pool *pool) {
    pool_lock(pool);
    bool is_unwanted = pool->references == 0;
    if (is_unwanted) {
        pool->state = POOL_CLOSED;
        pool->references = 1;
    }
    pool_unlock(pool);
    return is_unwanted;
}

static void shut_down_unwanted(struct pool *pool) {
    pthread_detach(pthread_self());
    if (!process_enter_background())
        return;
    pool_dismantle(pool, NULL);
    pool_free_remains(pool);
    pool_release(pool);
    process_leave_background();
}

void *progress_thread_run(void *argument) {
    struct pool *pool = argument;
    struct anchor *anchor = pool->anchor;
    struct progress progress = {0};
    uint64_t next_tick = NO_DEADLINE;
    progress_begin(pool->engine);
    for (;;) {
        uint32_t seen = event_count_read(&anchor->wake);
        pool_lock(pool);
        enum thread_duty duty = pool->duty;
        bool is_unwanted = !anchor->shard.live_count && !pool->references;
        pool_unlock(pool);
        if (duty == THREAD_LINGER)
            linger(pool);
        if (duty != THREAD_DRIVE)
            return NULL;
        enum progress_state state = progress_round(pool->engine, &progress);
        if (is_unwanted && state != PROGRESS_BUSY && claim_for_shutdown(pool)) {
            shut_down_unwanted(pool);
            return NULL;
        }
        keep_up(pool, state == PROGRESS_IDLE, &next_tick);
        progress_pause(pool->engine, &progress, seen, state == PROGRESS_IDLE, next_tick);
    }
}
