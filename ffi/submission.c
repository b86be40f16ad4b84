#include "ffi/submission.h"

clpool_status submission_read_given_options(clpool_submit *options, const clpool_submit *given,
                                            clpool_error *error) {
    TRY(descriptor_read(options, SIZES_OF(clpool_submit), given, "submit", error));
    TRY(require_flags(options->flags, CLPOOL_NO_WAIT, "submit", error));
    return handle_check_label(options->label, error);
}

clpool_status submission_begin(struct submission *submission, const void *handle, enum handle_kind kind,
                               struct handle_value *value, const clpool_submit *submit, clpool_op **op,
                               clpool_error *error) {
    set_handle(op, NULL);
    submission->result = op;
    submission->reserved = NULL;
    submission->operation.engine = NULL;
    struct call *call = &submission->call;
    TRY(call_enter(call, handle, kind, NEED_DEVICE, value, error));
    TRY(submission_read_options(&submission->options, submit, error));
    if (op)
        TRY(call_reserve_handle(call, HANDLE_OPERATION, submission->options.label, &submission->reserved));
    TRY(operation_begin(&submission->operation, call->pool->engine, &call->held, &submission->options,
                        error));
    return op ? operation_expect_handle(&submission->operation) : CLPOOL_OK;
}

clpool_status submission_leave(struct submission *submission, clpool_status status) {
    struct handle_value operation = {0};
    if (status == CLPOOL_OK && submission->reserved)
        operation = operation_as_value(&submission->operation);
    if (submission->operation.engine)
        operation_end(&submission->operation);
    return call_leave_with_handle(&submission->call, status, submission->reserved, operation,
                                  submission->result);
}

clpool_status submission_host(struct submission *submission, const clpool_host *given, clpool_type fallback,
                              struct host_array *array) {
    struct call *call = &submission->call;
    clpool_host host;
    struct handle_value region = {0};
    TRY(descriptor_read(&host, SIZES_OF(clpool_host), given, "host", call->error));
    TRY(require_flags(host.reserved, 0, "reserved", call->error));
    if (host.staging)
        TRY(call_resolve(call, host.staging, HANDLE_STAGING, &region));
    return host_array_check(&host, region.object, region.type, fallback, array, call->error);
}
