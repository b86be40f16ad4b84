/* A call under way. It keeps its pool, and the objects of the handles that it has resolved, from going away
 * under it, whatever other threads release or close. */
#ifndef FFI_CALL_H
#define FFI_CALL_H

#include "ffi/descriptor.h"
#include "lib/base/process.h"
#include "lib/pool/holdings.h"

/* What a call needs of its pool. */
enum need {
    NEED_RECORD, /* nothing: it may be closed or failed */
    NEED_THREAD, /* that tokens can still be returned */
    NEED_DEVICE  /* that it is open and sound */
};

struct call {
    struct pool *pool; /* null until entered */
    clpool_error *error;
    enum need need;
    uint32_t held_count, region_count;
    struct {
        enum handle_kind kind;
        void *object;
    } held[CLPOOL_MAX_ARGS + 1];
};

static inline clpool_status require_unforked(clpool_error *error) {
    if (process_was_forked())
        return FAIL(error, CLPOOL_ERROR_FORKED,
                    "OpenCL cannot be used in a child forked after the parent used it");
    return CLPOOL_OK;
}

/* Finds a live handle, and leaves its domain locked if that succeeds. */
static inline clpool_status lock_handle(const void *handle, enum handle_kind kind, struct domain **locked,
                                        struct handle_slot **slot, clpool_error *error) {
    TRY(require_unforked(error));
    struct domain *domain = *locked = handle_domain(handle);
    if (domain && handle_kind_of(handle) == kind) {
        spin_lock(&domain->lock);
        if ((*slot = handle_find(domain, handle)) && (*slot)->value.object)
            return CLPOOL_OK;
        spin_unlock(&domain->lock);
    }
    handle_explain(NULL, handle, kind, error);
    return CLPOOL_ERROR_HANDLE;
}

/* Enters the pool of `handle`. `value` may be null. call_leave must follow, unless it fails. */
clpool_status call_enter(struct call *call, const void *handle, enum handle_kind kind, enum need need,
                         struct handle_value *value, clpool_error *error);

/* Returns `status`. */
clpool_status call_leave(struct call *call, clpool_status status);

/* The same, and fills a handle from call_reserve_handle, or on failure gives it up. */
clpool_status call_leave_with_handle(struct call *call, clpool_status status, struct handle_slot *reserved,
                                     struct handle_value value, void *result);

/* Resolves another handle of the same pool. */
clpool_status call_resolve(struct call *call, const void *handle, enum handle_kind kind,
                           struct handle_value *value);

/* Makes the call the owner of a reference that the caller has. */
static inline void call_hold(struct call *call, enum handle_kind kind, void *object) {
    ASSERT(call->held_count < COUNT_OF(call->held));
    call->held[call->held_count].kind = kind;
    call->held[call->held_count++].object = object;
    call->region_count += kind == HANDLE_STAGING;
}

static inline void call_take(struct call *call, enum handle_kind kind, const struct handle_slot *slot,
                             struct handle_value *value) {
    holding_retain(kind, slot->value.object);
    call_hold(call, kind, slot->value.object);
    if (value)
        *value = slot->value;
}

/* As call_resolve, with the domain's lock held. */
static inline clpool_status call_resolve_locked(struct call *call, const void *handle, enum handle_kind kind,
                                                struct handle_value *value) {
    struct domain *domain = call->pool->domain;
    const struct handle_slot *slot = handle_kind_of(handle) == kind ? handle_find(domain, handle) : NULL;
    if (!slot || !slot->value.object) {
        handle_explain(domain, handle, kind, call->error);
        return CLPOOL_ERROR_HANDLE;
    }
    call_take(call, kind, slot, value);
    return CLPOOL_OK;
}

/* Makes a handle with a reference of its own to the object, and stores it in `result`. Not for regions. */
clpool_status call_give_handle(struct call *call, enum handle_kind kind, const char *label,
                               struct handle_value value, void *result);

/* A handle that stands for nothing yet, so that what follows cannot fail for the lack of one. */
clpool_status call_reserve_handle(struct call *call, enum handle_kind kind, const char *label,
                                  struct handle_slot **reserved);

/* Sets an optional result, a pointer to any kind of handle. */
static inline void set_handle(void *result, void *handle) {
    if (result)
        __builtin_memcpy(result, (const void *)&handle, sizeof handle);
}

#endif
