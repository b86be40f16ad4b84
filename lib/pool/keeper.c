/* The pool's thread: it moves work along, evicts while the device is idle, and shuts down a pool that was let
 * go without a close. */
#include "lib/base/process.h"
#include "lib/pool/pool.h"

static void tidy(struct pool *pool) {
    spin_lock(&pool->domain->lock);
    bool is_due = pool->state == POOL_OPEN && heap_is_untidy(&pool->heap);
    pool->users += is_due;
    spin_unlock(&pool->domain->lock);
    if (!is_due)
        return;
    if (process_enter_background()) {
        heap_tidy(&pool->heap);
        process_leave_background();
    }
    spin_lock(&pool->domain->lock);
    pool->users--;
    spin_unlock(&pool->domain->lock);
    bell_ring(&pool->users_left);
}

/* Ends with the thread's pin, which may be the last. At exit it leaves the rest to the system. */
static void linger(struct pool *pool) {
    struct bell *bell = &pool->domain->bell;
    for (bool is_freed = false; !is_freed;) {
        uint32_t seen = bell_peek(bell);
        if (!process_enter_background())
            return;
        is_freed = pool_free_remains(pool);
        process_leave_background();
        if (!is_freed)
            bell_sleep(bell, seen, NO_DEADLINE);
    }
    pool_unpin(pool);
}

/* False if the exit handler has pinned the pool meanwhile. */
static bool claim_for_shutdown(struct pool *pool) {
    spin_lock(&pool->domain->lock);
    bool is_unwanted = pool->pins == 0;
    if (is_unwanted) {
        pool->state = POOL_CLOSED;
        pool->pins = 1;
    }
    spin_unlock(&pool->domain->lock);
    return is_unwanted;
}

static void shut_down_unwanted(struct pool *pool) {
    pthread_detach(pthread_self());
    if (!process_enter_background())
        return;
    pool_dismantle(pool, NULL);
    pool_free_remains(pool);
    pool_unpin(pool);
    process_leave_background();
}

void *keeper_run(void *argument) {
    struct pool *pool = argument;
    struct domain *domain = pool->domain;
    struct service service = {0};
    serve_begin(&pool->scheduler);
    for (;;) {
        uint32_t seen = bell_peek(&domain->bell);
        spin_lock(&domain->lock);
        enum keeper_duty duty = pool->duty;
        bool is_unwanted = !domain->held && !pool->pins;
        spin_unlock(&domain->lock);
        if (duty == KEEPER_LINGER)
            linger(pool);
        if (duty != KEEPER_SERVE)
            return NULL;
        enum service_state state = serve_once(&pool->scheduler, &service);
        if (is_unwanted && state != SERVICE_BUSY && claim_for_shutdown(pool)) {
            shut_down_unwanted(pool);
            return NULL;
        }
        if (state == SERVICE_IDLE)
            tidy(pool);
        service.may_sleep = state == SERVICE_IDLE;
        serve_pause(&pool->scheduler, &service, seen);
    }
}
