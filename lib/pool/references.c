#include "lib/pool/references.h"

#include "lib/exec/lease.h"

/* Calls would be a fifth of the price of releasing a buffer. */
FLATTEN void handle_release(void *handle) {
    struct anchor *anchor = anchor_of(handle);
    enum handle_kind kind = handle_kind_of(handle);
    if (!anchor || kind == HANDLE_TOKEN)
        return;
    spin_lock(&anchor->lock);
    struct handle_slot *slot = handle_find(&anchor->shard, handle);
    if (!slot || !slot->value.object) {
        spin_unlock(&anchor->lock);
        return;
    }
    struct pool *pool = anchor->pool;
    void *object = slot->value.object;
    handle_close(&anchor->shard, slot);
    if (kind == HANDLE_STAGING) {
        pool->references++;
        pool_unlock(pool);
        region_disown(object);
        pool_lock(pool);
        block_cache_resume_ageing(&pool->cache);
        pool->references--;
        pool_unlock_and_reap(pool);
        return;
    }
    if (kind != HANDLE_MAPPING && kind != HANDLE_LOAN)
        object_release(pool, kind, object);
    else if (pool->state == POOL_OPEN)
        lease_end_later(pool->engine, object);
    else
        lease_end_late(pool->engine, object);
    pool_unlock_and_reap(pool);
}
