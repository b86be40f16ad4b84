/* A call under way. It keeps its pool, and the objects of the handles that it has resolved, from going away
 * under it, whatever other threads release or close. */
#ifndef FFI_CALL_H
#define FFI_CALL_H

#include "ffi/descriptor.h"
#include "lib/base/process.h"
#include "lib/pool/pool.h"

/* This is what a call needs of its pool. */
enum need {
    NEED_RECORD, /* The pool may be closed or have failed. */
    NEED_THREAD, /* It must still be able to return tokens. */
    NEED_DEVICE  /* It must be open and sound. */
};

enum { OWN_HELD_OBJECTS = 18 };

struct call {
    struct pool *pool; /* This is null until the call has entered. */
    clpool_error *error;
    enum need need;
    uint32_t held_capacity, region_count;
    struct held_objects held;
    struct held_object own[OWN_HELD_OBJECTS];
};

static inline clpool_status require_unforked(clpool_error *error) {
    if (process_was_forked())
        return FAIL(error, CLPOOL_ERROR_FORKED,
                    "OpenCL cannot be used in a child forked after the parent used it");
    return CLPOOL_OK;
}

/* Finds a live handle, and leaves its pool locked if that succeeds. */
static inline clpool_status lock_handle(const void *handle, enum handle_kind kind, struct pool **locked,
                                        struct handle_slot **slot, clpool_error *error) {
    TRY(require_unforked(error));
    *slot = handle_slot_of(handle);
    struct anchor *anchor = anchor_of_slot(handle, *slot);
    if (anchor && handle_kind_of(handle) == kind) {
        spin_lock(&anchor->lock);
        *locked = anchor->pool;
        if (handle_is_live(&anchor->shard, *slot, handle) && (*slot)->value.object)
            return CLPOOL_OK;
        spin_unlock(&anchor->lock);
    }
    handle_explain(NULL, handle, kind, error);
    return CLPOOL_ERROR_HANDLE;
}

/* Enters the pool of `handle`. `value` may be null. call_leave must follow, unless this fails. */
clpool_status call_enter(struct call *call, const void *handle, enum handle_kind kind, enum need need,
                         struct handle_value *value, clpool_error *error);

/* Returns `status`. */
clpool_status call_leave(struct call *call, clpool_status status);

/* This also fills a handle from call_reserve_handle, or on failure gives it up. */
clpool_status call_leave_with_handle(struct call *call, clpool_status status, struct handle_slot *reserved,
                                     struct handle_value value, void *result);

/* Hands the one object of `other`, which has entered the same pool, over to the call. */
void call_take_over(struct call *call, struct call *other);

clpool_status call_grow_room(struct call *call, uint32_t capacity);

/* A call that resolves a list of handles makes room for them first. */
static inline clpool_status call_make_room(struct call *call, uint32_t count) {
    ASSERT(call->held.items == call->own);
    uint32_t capacity = call->held.count + count;
    return USUALLY(capacity <= call->held_capacity) ? CLPOOL_OK : call_grow_room(call, capacity);
}

/* Resolves another handle of the same pool. */
clpool_status call_resolve(struct call *call, const void *handle, enum handle_kind kind,
                           struct handle_value *value);

/* Makes the call the owner of a reference that the caller has, and of a buffer's pin. */
static inline void call_hold(struct call *call, enum handle_kind kind, void *object) {
    ASSERT(call->held.count < call->held_capacity && !call->held.is_unpinned);
    call->held.items[call->held.count++] = (struct held_object){kind, object};
    call->region_count += kind == HANDLE_STAGING;
}

/* This and the next need the pool's lock. */
static inline void object_retain(enum handle_kind kind, void *object) {
    if (kind == HANDLE_BUFFER || kind == HANDLE_IMAGE)
        buffer_retain(object);
    else if (kind == HANDLE_KERNEL)
        kernel_retain(object);
    else if (kind == HANDLE_STAGING)
        region_retain(object);
}

static inline void call_take(struct call *call, enum handle_kind kind, const struct handle_slot *slot,
                             struct handle_value *value) {
    object_retain(kind, slot->value.object);
    if (kind == HANDLE_BUFFER || kind == HANDLE_IMAGE)
        ((struct buffer *)slot->value.object)->pins++;
    call_hold(call, kind, slot->value.object);
    if (value)
        *value = slot->value;
}

/* This is call_resolve for a caller that holds the pool's lock. */
static inline clpool_status call_resolve_locked(struct call *call, const void *handle, enum handle_kind kind,
                                                struct handle_value *value) {
    const struct handle_shard *shard = &call->pool->anchor->shard;
    const struct handle_slot *slot = handle_kind_of(handle) == kind ? handle_find(shard, handle) : NULL;
    if (!slot || !slot->value.object) {
        handle_explain(shard, handle, kind, call->error);
        return CLPOOL_ERROR_HANDLE;
    }
    call_take(call, kind, slot, value);
    return CLPOOL_OK;
}

/* Stores in `result` a new handle, with a reference of its own to the object, which is not a region. */
clpool_status call_give_handle(struct call *call, enum handle_kind kind, const char *label,
                               struct handle_value value, void *result);

/* Makes a handle that stands for nothing yet, so that what follows cannot fail for the lack of one. */
clpool_status call_reserve_handle(struct call *call, enum handle_kind kind, const char *label,
                                  struct handle_slot **reserved);

/* Gives a reserved handle its value and stores it in `result`. If the value has no object, it gives the
 * handle up. */
void call_fill_handle(struct call *call, struct handle_slot *reserved, struct handle_value value,
                      void *result);

/* Sets an optional result, which is a pointer to any kind of handle. */
static inline void set_handle(void *result, void *handle) {
    if (result)
        __builtin_memcpy(result, (const void *)&handle, sizeof handle);
}

#endif
