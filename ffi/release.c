/* Giving up what a handle holds: a reference to a buffer, a region or a kernel, or the duty to end a lease or
 * a registration. */
#include "lib/base/process.h"
#include "lib/exec/lease.h"
#include "lib/exec/registration.h"
#include "lib/pool/pool.h"

/* A region is released with no lock held. */
static void release_region(struct pool *pool, struct region *region) {
    pool->references++;
    pool_unlock(pool);
    region_disown(region);
    pool_lock(pool);
    block_cache_resume_ageing(&pool->cache);
    pool->references--;
}

/* The end of a lease or a registration takes the driver, and so another thread. A close ends every
 * registration by itself. */
NOINLINE static void release_other(struct pool *pool, enum handle_kind kind, void *object,
                                   struct stopwatch *stopwatch) {
    bool is_open = pool->state == POOL_OPEN;
    if (kind == HANDLE_OPERATION)
        stopwatch_release(&pool->scratch, stopwatch);
    else if (kind == HANDLE_STAGING)
        release_region(pool, object);
    else if (kind == HANDLE_MAPPING || kind == HANDLE_LOAN)
        (is_open ? lease_end_later : lease_end_late)(pool->engine, object);
    else if (kind == HANDLE_IMAGE)
        buffer_release(&pool->buffers, object);
    else if (kind == HANDLE_KERNEL)
        kernel_release(object);
    else if (kind == HANDLE_REGISTRATION && is_open)
        registration_release(pool->engine, object);
}

/* Calls would be a fifth of the price of releasing a buffer. */
FLATTEN void clpool_release(void *handle) {
    struct handle_slot *slot = handle_slot_of(handle);
    struct anchor *anchor = anchor_of_slot(handle, slot);
    enum handle_kind kind = handle_kind_of(handle);
    if (RARELY(!anchor || kind >= HANDLE_MEM || process_was_forked()))
        return;
    spin_lock(&anchor->lock);
    if (!handle_is_live(&anchor->shard, slot, handle) || RARELY(!slot->value.object)) {
        spin_unlock(&anchor->lock);
        return;
    }
    struct pool *pool = anchor->pool;
    void *object = slot->value.object;
    struct stopwatch *stopwatch = RARELY(kind == HANDLE_OPERATION) ? slot->value.stopwatch : NULL;
    handle_close(&anchor->shard, slot);
    if (RARELY(kind != HANDLE_BUFFER))
        release_other(pool, kind, object, stopwatch);
    else
        buffer_release(&pool->buffers, object);
    pool_unlock_and_reap(pool);
}
