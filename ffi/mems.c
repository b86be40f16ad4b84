/* Pooled cl_mems, for code that has its own queue. */
#include "ffi/call.h"
#include "lib/exec/mem.h"

static clpool_status acquire(struct call *call, uint64_t bytes, cl_command_queue queue, uint32_t flags,
                             const char *label, cl_mem *memory) {
    TRY(require_pointer((void *)memory, "memory", call->error));
    TRY(require_pointer(queue, "queue", call->error));
    TRY(require_flags(flags, CLPOOL_NO_WAIT, "flags", call->error));
    TRY(handle_check_label(label, call->error));
    return mem_acquire(call->pool->engine, bytes, queue, flags, label, memory, call->error);
}

clpool_status clpool_mem_acquire(clpool_pool *pool, uint64_t bytes, cl_command_queue queue, uint32_t flags,
                                 const char *label, cl_mem *memory, clpool_error *error) {
    set_handle((void *)memory, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, acquire(&call, bytes, queue, flags, label, memory));
}

clpool_status clpool_mem_release(clpool_pool *pool, cl_mem memory, cl_command_queue queue,
                                 clpool_error *error) {
    struct call call;
    if (!memory)
        return CLPOOL_OK;
    if (call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, NULL) == CLPOOL_OK)
        return call_leave(&call, mem_take_back(call.pool->engine, memory, queue, error));
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error));
    return call_leave(&call, mem_take_back_late(call.pool->engine, memory, error));
}
