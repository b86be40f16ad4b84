/* Registering the caller's own memory. */
#include "ffi/submission.h"
#include "lib/exec/registration.h"

#include <inttypes.h>

static clpool_status check_request(const void *data, uint64_t bytes, const clpool_submit *options,
                                   clpool_error *error) {
    if (options->wait_event_count)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "a registration takes no `wait_events`");
    if (bytes)
        TRY(require_pointer(data, "data", error));
    if (saturating_add((uintptr_t)data, bytes) > INTPTR_MAX)
        return FAIL(error, CLPOOL_ERROR_RANGE, "%" PRIu64 " bytes at %p exceed the address space", bytes,
                    data);
    return CLPOOL_OK;
}

static clpool_status register_memory(struct call *call, const void *data, const clpool_submit *submit,
                                     struct handle_slot **reserved, struct handle_value *value,
                                     uint32_t *is_pinned) {
    clpool_submit options;
    struct registration *registration;
    bool has_pin;
    TRY(submission_read_options(&options, submit, call->error));
    TRY(check_request(data, value->bytes, &options, call->error));
    TRY(call_reserve_handle(call, HANDLE_REGISTRATION, options.label, reserved));
    TRY(registration_create(call->pool->engine, (uintptr_t)data, value->bytes, &options, &registration,
                            &has_pin, call->error));
    value->object = registration;
    if (is_pinned)
        *is_pinned = has_pin;
    return CLPOOL_OK;
}

clpool_status clpool_host_register(clpool_pool *pool, const void *data, uint64_t bytes,
                                   const clpool_submit *submit, clpool_registration **registration,
                                   uint32_t *is_pinned, clpool_error *error) {
    set_handle(registration, NULL);
    if (is_pinned)
        *is_pinned = 0;
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    struct handle_slot *reserved = NULL;
    struct handle_value value = {.offset = (uintptr_t)data, .bytes = bytes};
    clpool_status status = require_pointer(registration, "registration", error);
    if (status == CLPOOL_OK)
        status = register_memory(&call, data, submit, &reserved, &value, is_pinned);
    return call_leave_with_handle(&call, status, reserved, value, registration);
}
