/* Staging regions. */
#include "ffi/call.h"
#include "lib/base/clock.h"
#include "lib/base/element_type.h"
#include "lib/exec/reclaim.h"
#include "lib/exec/wait.h"
#include "lib/inspect/statistics.h"

#include <string.h>

static clpool_status acquire(struct call *call, uint64_t count, uint32_t flags, struct handle_value *value,
                             void **address) {
    struct region *region;
    TRY(require_flags(flags, CLPOOL_NO_WAIT, "flags", call->error));
    TRY(type_bytes(value->type, count, &value->bytes, call->error));
    clpool_status status = reclaim_region(call->pool->engine, value->bytes, flags, &region, call->error);
    if (status == CLPOOL_ERROR_OUT_OF_MEMORY)
        statistics_name_region_holders(call->pool, call->error);
    TRY(status);
    if (call->pool->debug & CLPOOL_DEBUG_POISON)
        memset(region->address, CLPOOL_POISON_BYTE, region->bytes);
    value->object = region;
    *address = region->address;
    return CLPOOL_OK;
}

clpool_status clpool_staging_acquire(clpool_pool *pool, clpool_type type, uint64_t count, uint32_t flags,
                                     const char *label, clpool_staging **staging, void **address,
                                     clpool_error *error) {
    set_handle(staging, NULL);
    set_handle((void *)address, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    struct handle_slot *reserved = NULL;
    struct handle_value value = {.type = type};
    clpool_status status = require_pointer(staging, "staging", error);
    if (status == CLPOOL_OK)
        status = require_pointer((void *)address, "address", error);
    if (status == CLPOOL_OK)
        status = call_reserve_handle(&call, HANDLE_STAGING, label, &reserved);
    if (status == CLPOOL_OK)
        status = acquire(&call, count, flags, &value, address);
    return call_leave_with_handle(&call, status, reserved, value, staging);
}

clpool_status clpool_staging_wait(clpool_staging *staging, uint32_t access, uint64_t timeout_ns,
                                  clpool_error *error) {
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, staging, HANDLE_STAGING, NEED_RECORD, &value, error));
    const struct region *region = value.object;
    clpool_status status = require_access(access, error);
    if (status == CLPOOL_OK)
        status = wait_for_host_memory(call.pool->engine, region->address, region->bytes, access,
                                      deadline_after(timeout_ns), error);
    return call_leave(&call, status);
}
