#include "ffi/call.h"

static clpool_status meet_need(const struct pool *pool, enum need need, clpool_error *error) {
    if (need == NEED_RECORD || (need == NEED_THREAD && pool->state < POOL_STOPPING))
        return CLPOOL_OK;
    if (pool->state != POOL_OPEN)
        return FAIL(error, CLPOOL_ERROR_CLOSED, "the pool is closed");
    return scheduler_health(&pool->scheduler, error);
}

clpool_status call_enter(struct call *call, const void *handle, enum handle_kind kind, enum need need,
                         struct handle_value *value, clpool_error *error) {
    call->pool = NULL;
    call->error = error;
    call->held_count = call->region_count = 0;
    call->need = need;
    struct domain *domain;
    struct handle_slot *slot;
    TRY(lock_handle(handle, kind, &domain, &slot, error));
    clpool_status status = meet_need(domain->owner, need, error);
    if (status == CLPOOL_OK) {
        call->pool = domain->owner;
        call->pool->pins++;
        call->pool->users += need == NEED_DEVICE;
        call->pool->listeners += need == NEED_THREAD;
        call_take(call, kind, slot, value);
    }
    spin_unlock(&domain->lock);
    return status;
}

clpool_status call_leave_with_handle(struct call *call, clpool_status status, struct handle_slot *reserved,
                                     struct handle_value value, void *result) {
    struct pool *pool = call->pool;
    if (!pool)
        return status;
    for (uint32_t i = 0; i < call->held_count && call->region_count; i++)
        if (call->held[i].kind == HANDLE_STAGING)
            staging_release(&pool->staging, call->held[i].object);
    spin_lock(&pool->domain->lock);
    if (reserved && status == CLPOOL_OK) {
        reserved->value = value;
        set_handle(result, handle_of(reserved));
    } else if (reserved) {
        handle_close(pool->domain, reserved);
    }
    for (uint32_t i = 0; i < call->held_count; i++)
        holding_release(pool, call->held[i].kind, call->held[i].object);
    pool->users -= call->need == NEED_DEVICE;
    pool->listeners -= call->need == NEED_THREAD;
    pool->pins--;
    pool_unlock(pool);
    return status;
}

clpool_status call_leave(struct call *call, clpool_status status) {
    return call_leave_with_handle(call, status, NULL, (struct handle_value){0}, NULL);
}

clpool_status call_resolve(struct call *call, const void *handle, enum handle_kind kind,
                           struct handle_value *value) {
    spin_lock(&call->pool->domain->lock);
    clpool_status status = call_resolve_locked(call, handle, kind, value);
    spin_unlock(&call->pool->domain->lock);
    return status;
}

clpool_status call_give_handle(struct call *call, enum handle_kind kind, const char *label,
                               struct handle_value value, void *result) {
    struct domain *domain = call->pool->domain;
    struct handle_slot *slot;
    spin_lock(&domain->lock);
    clpool_status status = handle_open(domain, kind, label, &slot, call->error);
    if (status == CLPOOL_OK) {
        slot->value = value;
        holding_retain(kind, value.object);
        set_handle(result, handle_of(slot));
    }
    spin_unlock(&domain->lock);
    return status;
}

clpool_status call_reserve_handle(struct call *call, enum handle_kind kind, const char *label,
                                  struct handle_slot **reserved) {
    spin_lock(&call->pool->domain->lock);
    clpool_status status = handle_open(call->pool->domain, kind, label, reserved, call->error);
    spin_unlock(&call->pool->domain->lock);
    return status;
}
