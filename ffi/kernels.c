/* Building, adopting, describing and launching kernels. */
#include "ffi/submission.h"
#include "lib/record/launch.h"
#include "lib/record/work_size.h"

#include <inttypes.h>

static clpool_status give_kernel(struct call *call, struct kernel *kernel, const char *label,
                                 clpool_kernel **result) {
    call_hold(call, HANDLE_KERNEL, kernel);
    return call_give_handle(call, HANDLE_KERNEL, label, (struct handle_value){.object = kernel}, result);
}

static clpool_status build(struct call *call, const clpool_source *given, const char *name, const char *label,
                           clpool_kernel **result) {
    clpool_source source;
    struct kernel *kernel;
    TRY(require_pointer(result, "kernel", call->error));
    TRY(require_pointer(name, "name", call->error));
    TRY(descriptor_read(&source, SIZES_OF(clpool_source), given, "source", call->error));
    TRY(require_flags(source.reserved, 0, "reserved", call->error));
    TRY(handle_check_label(label, call->error));
    TRY(programs_get_kernel(&call->pool->programs, &source, name, &kernel, call->error));
    return give_kernel(call, kernel, label, result);
}

clpool_status clpool_kernel_build(clpool_pool *pool, const clpool_source *source, const char *name,
                                  const char *label, clpool_kernel **kernel, clpool_error *error) {
    set_handle(kernel, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, build(&call, source, name, label, kernel));
}

static clpool_status adopt(struct call *call, cl_kernel own, const char *label, clpool_kernel **result) {
    struct kernel *kernel;
    TRY(require_pointer(result, "kernel", call->error));
    TRY(require_pointer(own, "own", call->error));
    TRY(handle_check_label(label, call->error));
    TRY(programs_adopt_kernel(&call->pool->programs, own, &kernel, call->error));
    return give_kernel(call, kernel, label, result);
}

clpool_status clpool_kernel_adopt(clpool_pool *pool, struct _cl_kernel *own, const char *label,
                                  clpool_kernel **kernel, clpool_error *error) {
    set_handle(kernel, NULL);
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_DEVICE, NULL, error));
    return call_leave(&call, adopt(&call, own, label, kernel));
}

static clpool_status describe(const struct kernel *kernel, clpool_kernel_info *info,
                              clpool_parameter_info *parameters, uint32_t capacity, uint32_t stride,
                              clpool_error *error) {
    const struct compiled_kernel *compiled = &kernel->compiled;
    const size_t *required = compiled->required_group_size;
    clpool_kernel_info found = {.parameter_count = compiled->parameter_count,
                                .max_group_size = compiled->max_group_size,
                                .required_group_size = {required[0], required[1], required[2]},
                                .preferred_group_multiple = larger(1, compiled->preferred_group_multiple),
                                .local_bytes = compiled->local_bytes};
    text_copy(found.name, sizeof found.name, kernel->name);
    struct array array;
    TRY(array_open(&array, parameters, capacity, stride, SIZES_OF(clpool_parameter_info), "parameters",
                   error));
    if (info)
        TRY(descriptor_give(info, &found, SIZES_OF(clpool_kernel_info), "info", error));
    for (uint32_t i = 0; i < capacity && i < compiled->parameter_count; i++)
        array_write_sized(&array, i, &kernel->parameters[i]);
    return CLPOOL_OK;
}

clpool_status clpool_kernel_describe(clpool_kernel *kernel, clpool_kernel_info *info,
                                     clpool_parameter_info *parameters, uint32_t capacity, uint32_t stride,
                                     clpool_error *error) {
    struct call call;
    struct handle_value value;
    TRY(call_enter(&call, kernel, HANDLE_KERNEL, NEED_DEVICE, &value, error));
    return call_leave(&call, describe(value.object, info, parameters, capacity, stride, error));
}

/* ---- Launches ---- */

/* The arguments of a kernel with more go into scratch memory, so that a launch needs little stack. */
enum { MOST_ARGUMENTS_ON_STACK = 16 };

static clpool_status read_footprint(struct argument *argument, clpool_error *error) {
    TRY(descriptor_read(&argument->footprint, SIZES_OF(clpool_footprint), argument->given.data, "footprint",
                        error));
    return require_flags(argument->footprint.reserved, 0, "reserved", error);
}

static clpool_status read_argument(struct call *call, const struct array *array, uint32_t index,
                                   struct argument *argument) {
    TRY(array_read(array, index, &argument->given, sizeof argument->given, call->error));
    if (USUALLY(argument->given.kind == CLPOOL_ARG_BUFFER))
        return call_resolve_locked(call, argument->given.handle, HANDLE_BUFFER, &argument->resolved);
    if (argument_is_ranged(&argument->given) && argument->given.data)
        TRY(read_footprint(argument, call->error));
    enum handle_kind kind = argument_handle_kind(&argument->given);
    if (kind != HANDLE_KINDS)
        return call_resolve_locked(call, argument->given.handle, kind, &argument->resolved);
    argument->resolved = (struct handle_value){0};
    return CLPOOL_OK;
}

/* This needs the pool's lock. */
static clpool_status read_arguments(struct submission *submission, const struct array *array, uint32_t count,
                                    struct argument *arguments) {
    for (uint32_t i = 0; i < count; i++)
        TRY(recording_blame(&submission->operation.recording, (int32_t)i,
                            read_argument(&submission->call, array, i, &arguments[i])));
    return CLPOOL_OK;
}

/* A value is read now, and so must first have been written by any download that is under way. */
static clpool_status await_values(struct operation *operation, const struct argument *arguments,
                                  uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (arguments[i].given.kind == CLPOOL_ARG_VALUE)
            TRY(recording_blame(
                &operation->recording, (int32_t)i,
                operation_await_writers(operation, arguments[i].given.data, arguments[i].bytes)));
    return CLPOOL_OK;
}

static clpool_status check_and_record(struct submission *submission, const clpool_range *range,
                                      const struct array *array, struct argument *arguments) {
    struct recording *recording = &submission->operation.recording;
    struct kernel *kernel = recording->kernel;
    struct work_size size;
    TRY(call_make_room(&submission->call, kernel->compiled.parameter_count));
    pool_lock(submission->call.pool);
    clpool_status status = read_arguments(submission, array, kernel->compiled.parameter_count, arguments);
    if (status == CLPOOL_OK)
        status = work_size_check(recording->device, kernel, range, &size, recording->error);
    pool_unlock(submission->call.pool);
    TRY(status);
    TRY(arguments_check(recording, arguments));
    if (RARELY(work_size_is_empty(&size)))
        return CLPOOL_OK;
    TRY(await_values(&submission->operation, arguments, kernel->compiled.parameter_count));
    return record_launch(recording, &size, arguments);
}

static clpool_status check_count(const struct kernel *kernel, uint32_t count, clpool_error *error) {
    if (count > CLPOOL_MAX_ARGS)
        return FAIL(error, CLPOOL_ERROR_LIMIT, "%" PRIu32 " arguments exceed the limit of %d", count,
                    CLPOOL_MAX_ARGS);
    if (count != kernel->compiled.parameter_count)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "kernel %.256s takes %u arguments, not %" PRIu32,
                    kernel->name, kernel->compiled.parameter_count, count);
    return CLPOOL_OK;
}

static clpool_status launch(struct submission *submission, struct kernel *kernel, const clpool_range *given,
                            const clpool_arg *args, uint32_t count, uint32_t stride) {
    struct call *call = &submission->call;
    clpool_range range;
    struct array array;
    TRY(descriptor_read(&range, SIZES_OF(clpool_range), given, "range", call->error));
    TRY(check_count(kernel, count, call->error));
    TRY(array_open(&array, args, count, stride, SIZES_OF(clpool_arg), "args", call->error));
    submission->operation.recording.kernel = kernel;
    struct argument on_stack[MOST_ARGUMENTS_ON_STACK];
    struct argument *arguments = USUALLY(count <= MOST_ARGUMENTS_ON_STACK)
                                     ? on_stack
                                     : scratch_take(&call->pool->scratch, count * sizeof *arguments);
    if (!arguments)
        return FAIL_HOST_MEMORY(call->error, "a kernel's arguments");
    clpool_status status = check_and_record(submission, &range, &array, arguments);
    if (RARELY(arguments != on_stack))
        scratch_give(&call->pool->scratch, arguments);
    return status;
}

clpool_status clpool_launch(clpool_kernel *kernel, const clpool_range *range, const clpool_arg *args,
                            uint32_t count, uint32_t stride, const clpool_submit *submit, clpool_op **op,
                            clpool_error *error) {
    struct submission submission;
    struct handle_value value;
    clpool_status status = submission_begin(&submission, kernel, HANDLE_KERNEL, &value, submit, op, error);
    if (USUALLY(status == CLPOOL_OK))
        status = launch(&submission, value.object, range, args, count, stride);
    return submission_end(&submission, status);
}
