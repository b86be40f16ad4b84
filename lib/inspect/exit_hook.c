#include "lib/inspect/exit_hook.h"

#include "lib/base/clock.h"
#include "lib/base/process.h"
#include "lib/exec/lease.h"
#include "lib/exec/wait.h"
#include "lib/pool/leaks.h"

#include <stdlib.h>

static void see_to_pool(struct anchor *anchor) {
    spin_lock(&anchor->lock);
    struct pool *pool = anchor->pool;
    if (pool)
        pool->references++;
    bool is_open = pool && pool->state == POOL_OPEN;
    spin_unlock(&anchor->lock);
    if (!pool)
        return;
    /* A finalizer may just have released a mapping, or the pool may be moving a buffer of its own accord.
     * Neither must meet the driver's teardown. */
    clpool_stats work = {0};
    engine_read_stats(pool->engine, &work);
    if (is_open &&
        (leases_count(pool->engine) || (!work.operations_in_flight && !activity_is_idle(&pool->activity))))
        wait_for_all_work(pool->engine, deadline_after(SECOND), NULL);
    if (is_open && pool->debug & CLPOOL_DEBUG_LEAKS)
        leaks_print(pool, true, "exit");
    pool_finish_traces(pool, NULL);
    pool_release(pool);
}

static void at_exit(void) {
    if (process_was_forked())
        return;
    process_stop_background();
    for (struct anchor *anchor = NULL; (anchor = anchor_next(anchor));)
        see_to_pool(anchor);
}

static void register_handler(void) {
    (void)atexit(at_exit);
}

void exit_hook_install(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handler);
}
