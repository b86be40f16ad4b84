/* Opening, closing and tending pools. */
#include "ffi/call.h"
#include "lib/base/clock.h"
#include "lib/base/settings.h"
#include "lib/exec/reclaim.h"
#include "lib/exec/token.h"
#include "lib/exec/wait.h"
#include "lib/inspect/exit_hook.h"

clpool_status clpool_pool_open(const clpool_config *given, clpool_pool **result, clpool_error *error) {
    set_handle(result, NULL);
    TRY(require_unforked(error));
    TRY(require_pointer(result, "pool", error));
    struct settings settings = {0};
    if (given)
        TRY(descriptor_read(&settings.config, SIZES_OF(clpool_config), given, "config", error));
    const char *label = settings.config.label;
    TRY(handle_check_label(label, error));
    TRY(settings_complete(&settings, error));
    struct pool *pool;
    TRY(pool_open(&settings, &pool, error));
    exit_hook_install();
    struct call call = {.pool = pool, .error = error};
    clpool_status status =
        call_give_handle(&call, HANDLE_POOL, label, (struct handle_value){.object = pool}, result);
    if (status != CLPOOL_OK)
        pool_close(pool, NULL);
    pool_release(pool);
    return status;
}

clpool_status clpool_pool_close(clpool_pool *pool, clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error));
    return call_leave(&call, pool_close(call.pool, error));
}

clpool_status clpool_pool_finish(clpool_pool *pool, uint64_t timeout_ns, clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_THREAD, NULL, error));
    return call_leave(&call, wait_for_all_work(call.pool->engine, deadline_after(timeout_ns), error));
}

clpool_status clpool_pool_trim(clpool_pool *pool, uint64_t keep_bytes, clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    pool_trim(call.pool, keep_bytes);
    return call_leave(&call, CLPOOL_OK);
}

clpool_status clpool_pool_reserve(clpool_pool *pool, uint64_t bytes, uint64_t count, clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, reclaim_reserve(call.pool->engine, bytes, count, error));
}

static clpool_pool_info info_of(struct pool *pool) {
    clpool_status failure = engine_health(pool->engine, NULL);
    pool_lock(pool);
    bool is_open = pool->state == POOL_OPEN;
    cl_context context = is_open ? pool->device.context : NULL;
    pool_unlock(pool);
    return (clpool_pool_info){.status = failure != CLPOOL_OK || is_open ? failure : CLPOOL_ERROR_CLOSED,
                              .transfer = pool->transfer,
                              .debug = pool->debug,
                              .token_fd = tokens_descriptor(pool->engine),
                              .context = context,
                              .device_id = pool->device.info.id};
}

static clpool_status describe(struct pool *pool, clpool_pool_info *info, clpool_device_info *device,
                              clpool_error *error) {
    if (info)
        TRY(descriptor_check_size(info, SIZES_OF(clpool_pool_info), "info", error));
    if (device) {
        TRY(descriptor_check_size(device, SIZES_OF(clpool_device_info), "device", error));
        descriptor_write(device, &pool->device.info, SIZES_OF(clpool_device_info));
    }
    if (info) {
        clpool_pool_info found = info_of(pool);
        descriptor_write(info, &found, SIZES_OF(clpool_pool_info));
    }
    return CLPOOL_OK;
}

clpool_status clpool_pool_describe(clpool_pool *pool, clpool_pool_info *info, clpool_device_info *device,
                                   clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error));
    return call_leave(&call, describe(call.pool, info, device, error));
}
