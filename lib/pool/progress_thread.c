/* The pool's own thread drives the engine, trims the block cache while the device is idle, and shuts down a
 * pool that was let go without a close. */
#include "lib/base/clock.h"
#include "lib/base/process.h"
#include "lib/exec/progress.h"
#include "lib/pool/pool.h"

static void trim_in_background(struct pool *pool) {
    pool_lock(pool);
    bool is_due = pool->state == POOL_OPEN && block_cache_has_excess(&pool->cache);
    pool->device_references += is_due;
    pool_unlock(pool);
    if (!is_due)
        return;
    if (process_enter_background()) {
        block_cache_trim_excess(&pool->cache);
        process_leave_background();
    }
    pool_lock(pool);
    pool->device_references--;
    pool_unlock(pool);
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
        if (state == PROGRESS_IDLE)
            trim_in_background(pool);
        progress_pause(pool->engine, &progress, seen, state == PROGRESS_IDLE);
    }
}
