#include "lib/inspect/farewell.h"

#include "lib/base/process.h"
#include "lib/inspect/leaks.h"
#include "lib/inspect/trace.h"

#include <stdlib.h>

static clpool_status at_close(struct pool *pool, clpool_error *error) {
    if (pool->scheduler.debug & CLPOOL_DEBUG_LEAKS)
        leaks_print(pool, false, "close");
    return trace_finish(pool, error);
}

static void at_exit(void) {
    if (process_was_forked())
        return;
    process_stop_background();
    for (struct domain *domain = domain_first(); domain; domain = domain->next) {
        spin_lock(&domain->lock);
        struct pool *pool = domain->owner;
        if (pool)
            pool->pins++;
        bool is_open = pool && pool->state == POOL_OPEN;
        spin_unlock(&domain->lock);
        if (!pool)
            continue;
        /* A finalizer may just have released a mapping, whose end must not meet the driver's teardown. */
        if (is_open && atomic_load(&pool->scheduler.checkouts))
            wait_for_all_work(&pool->scheduler, deadline_after(SECOND), NULL);
        if (is_open && pool->scheduler.debug & CLPOOL_DEBUG_LEAKS)
            leaks_print(pool, true, "exit");
        if (pool->scheduler.tracing)
            trace_finish(pool, NULL);
        pool_unpin(pool);
    }
}

static void watch_exit(void) {
    (void)atexit(at_exit);
}

void farewell_arrange(struct pool *pool) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_exit);
    pool->on_close = at_close;
}
