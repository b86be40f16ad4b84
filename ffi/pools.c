/* Opening, closing and tending pools. */
#include "ffi/call.h"
#include "lib/inspect/farewell.h"
#include "lib/inspect/trace.h"

static clpool_status present(struct pool *pool, const clpool_config *config, bool trace_from_environment,
                             clpool_pool **result, clpool_error *error) {
    farewell_arrange(pool);
    if (config->trace)
        TRY(trace_start(pool, config->trace, trace_from_environment, error));
    struct call call = {.pool = pool, .error = error};
    return call_give_handle(&call, HANDLE_POOL, config->label, (struct handle_value){.object = pool}, result);
}

clpool_status clpool_pool_open(const clpool_config *given, clpool_pool **result, clpool_error *error) {
    set_handle(result, NULL);
    TRY(require_unforked(error));
    TRY(require_pointer(result, "pool", error));
    clpool_config config = {0};
    if (given)
        TRY(descriptor_read(&config, SIZES_OF(clpool_config), given, "config", error));
    const char *own_trace = config.trace;
    TRY(handle_check_label(config.label, error));
    TRY(settings_complete(&config, error));
    struct pool *pool;
    TRY(pool_open(&config, &pool, error));
    clpool_status status = present(pool, &config, config.trace != own_trace, result, error);
    if (status != CLPOOL_OK)
        pool_close(pool, NULL);
    pool_unpin(pool);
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
    return call_leave(&call, wait_for_all_work(&call.pool->scheduler, deadline_after(timeout_ns), error));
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
    clpool_error met;
    clpool_status status;
    for (uint64_t tries = 0;
         (status = heap_reserve(&call.pool->heap, bytes, count, &met)) == CLPOOL_WOULD_BLOCK;)
        if ((status = wait_for_memory(&call.pool->scheduler, 0, tries++, &met)) != CLPOOL_OK)
            break;
    return call_leave(&call, status == CLPOOL_OK ? CLPOOL_OK : error_repeat(error, &met));
}

static clpool_pool_info info_of(struct pool *pool) {
    const struct scheduler *scheduler = &pool->scheduler;
    clpool_status failure = atomic_load(&scheduler->failure);
    spin_lock(&pool->domain->lock);
    bool is_open = pool->state == POOL_OPEN;
    cl_context context = is_open ? pool->device.context : NULL;
    spin_unlock(&pool->domain->lock);
    return (clpool_pool_info){.status = failure != CLPOOL_OK || is_open ? failure : CLPOOL_ERROR_CLOSED,
                              .transfer = scheduler->stages ? CLPOOL_TRANSFER_STAGED : CLPOOL_TRANSFER_DIRECT,
                              .debug = scheduler->debug,
                              .token_fd = scheduler->tokens.descriptor,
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
