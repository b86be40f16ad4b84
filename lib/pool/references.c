#include "lib/pool/references.h"

#include "lib/exec/lease.h"
#include "lib/exec/registration.h"

/* The end of these takes the driver, and so another thread. A close ends every registration by itself. */
NOINLINE static void end_later(struct pool *pool, enum handle_kind kind, void *object) {
    ASSERT(kind == HANDLE_MAPPING || kind == HANDLE_LOAN || kind == HANDLE_REGISTRATION);
    bool is_open = pool->state == POOL_OPEN;
    if (kind == HANDLE_REGISTRATION && is_open)
        registration_release(pool->engine, object);
    else if (kind != HANDLE_REGISTRATION)
        (is_open ? lease_end_later : lease_end_late)(pool->engine, object);
}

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
    if (kind < HANDLE_MAPPING)
        object_release(pool, kind, object);
    else
        end_later(pool, kind, object);
    pool_unlock_and_reap(pool);
}
