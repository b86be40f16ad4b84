#include "ffi/call.h"

#include <string.h>

static clpool_status meet_need(const struct pool *pool, enum need need, clpool_error *error) {
    if (need == NEED_RECORD || (need == NEED_THREAD && pool->state < POOL_STOPPING))
        return CLPOOL_OK;
    if (pool->state != POOL_OPEN)
        return FAIL(error, CLPOOL_ERROR_CLOSED, "the pool is closed");
    return RARELY(activity_failure(&pool->activity)) ? engine_health(pool->engine, error) : CLPOOL_OK;
}

clpool_status call_enter(struct call *call, const void *handle, enum handle_kind kind, enum need need,
                         struct handle_value *value, clpool_error *error) {
    call->pool = NULL;
    call->error = error;
    call->need = need;
    call->held = (struct held_objects){.items = call->own};
    call->held_capacity = OWN_HELD_OBJECTS;
    call->region_count = 0;
    struct pool *pool;
    struct handle_slot *slot;
    TRY(lock_handle(handle, kind, &pool, &slot, error));
    clpool_status status = meet_need(pool, need, error);
    if (status == CLPOOL_OK) {
        call->pool = pool;
        pool->references++;
        pool->device_references += need == NEED_DEVICE;
        pool->thread_references += need == NEED_THREAD;
        call_take(call, kind, slot, value);
    }
    pool_unlock(pool);
    return status;
}

static void fill_handle(struct pool *pool, struct handle_slot *reserved, struct handle_value value,
                        void *result) {
    ASSERT(!reserved->value.object);
    if (value.object) {
        reserved->value = value;
        set_handle(result, handle_of(reserved));
    } else {
        handle_close(&pool->anchor->shard, reserved);
    }
}

void call_fill_handle(struct call *call, struct handle_slot *reserved, struct handle_value value,
                      void *result) {
    pool_lock(call->pool);
    fill_handle(call->pool, reserved, value, result);
    pool_unlock(call->pool);
}

clpool_status call_leave_with_handle(struct call *call, clpool_status status, struct handle_slot *reserved,
                                     struct handle_value value, void *result) {
    struct pool *pool = call->pool;
    if (!pool)
        return status;
    for (uint32_t i = 0; RARELY(call->region_count) && i < call->held.count; i++)
        if (call->held.items[i].kind == HANDLE_STAGING)
            region_release(call->held.items[i].object);
    pool_lock(pool);
    if (reserved)
        fill_handle(pool, reserved, status == CLPOOL_OK ? value : (struct handle_value){0}, result);
    for (uint32_t i = 0; i < call->held.count; i++) {
        struct buffer *buffer = held_buffer(&call->held, i);
        if (buffer) {
            buffer->pins -= !call->held.is_unpinned;
            buffer_release(&pool->buffers, buffer);
        } else if (call->held.items[i].kind == HANDLE_KERNEL) {
            kernel_release(call->held.items[i].object);
        }
    }
    if (RARELY(call->held.items != call->own))
        scratch_give(&pool->scratch, call->held.items);
    pool->device_references -= call->need == NEED_DEVICE;
    pool->thread_references -= call->need == NEED_THREAD;
    pool->references--;
    pool_unlock_and_reap(pool);
    return status;
}

clpool_status call_leave(struct call *call, clpool_status status) {
    return call_leave_with_handle(call, status, NULL, (struct handle_value){0}, NULL);
}

void call_take_over(struct call *call, struct call *other) {
    ASSERT(other->pool == call->pool && other->held.count == 1);
    call_hold(call, other->own[0].kind, other->own[0].object);
    other->held.count = 0;
}

clpool_status call_grow_room(struct call *call, uint32_t capacity) {
    ASSERT(capacity > call->held_capacity);
    struct held_object *held = scratch_take(&call->pool->scratch, capacity * sizeof *held);
    if (!held)
        return FAIL_HOST_MEMORY(call->error, "a call's handles");
    call->held.items = memcpy(held, call->own, call->held.count * sizeof *held);
    call->held_capacity = capacity;
    return CLPOOL_OK;
}

clpool_status call_resolve(struct call *call, const void *handle, enum handle_kind kind,
                           struct handle_value *value) {
    pool_lock(call->pool);
    clpool_status status = call_resolve_locked(call, handle, kind, value);
    pool_unlock(call->pool);
    return status;
}

clpool_status call_give_handle(struct call *call, enum handle_kind kind, const char *label,
                               struct handle_value value, void *result) {
    ASSERT(kind != HANDLE_STAGING);
    struct handle_slot *slot;
    pool_lock(call->pool);
    clpool_status status = handle_open(&call->pool->anchor->shard, kind, label, &slot, call->error);
    if (status == CLPOOL_OK) {
        object_retain(kind, value.object);
        fill_handle(call->pool, slot, value, result);
    }
    pool_unlock(call->pool);
    return status;
}

clpool_status call_reserve_handle(struct call *call, enum handle_kind kind, const char *label,
                                  struct handle_slot **reserved) {
    pool_lock(call->pool);
    clpool_status status = handle_open(&call->pool->anchor->shard, kind, label, reserved, call->error);
    pool_unlock(call->pool);
    return status;
}
