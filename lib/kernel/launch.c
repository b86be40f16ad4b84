#include "lib/kernel/launch.h"

#include "lib/base/text.h"
#include "lib/kernel/guard.h"
#include "lib/kernel/views.h"
#include "lib/kernel/work_size.h"
#include "lib/transfer/fill.h"

#include <inttypes.h>
#include <string.h>

/* Gives a host array its block, and sends up what the kernel is to read. */
static clpool_status bring_to_device(struct plan *plan, struct argument *argument, uint32_t array_count) {
    /* The arrays of one launch often share a size class, and each needs a block in every lane. */
    struct request request = {.bytes = argument->host.bytes, .depth = LANES * array_count + 1};
    TRY(plan_temporary(plan, request, &argument->span.block));
    if (argument->given.access != CLPOOL_WRITE)
        return plan_upload(plan, argument->span.block, 0, &argument->host);
    return plan->scheduler->debug & CLPOOL_DEBUG_POISON ? plan_poison(plan, argument->span.block) : CLPOOL_OK;
}

static clpool_status pack_value(struct plan *plan, const struct argument *argument, void *value) {
    if (argument->span.block) {
        *(cl_mem *)value = argument->needs_sub_buffer ? argument->memory : argument->span.block->memory;
        return CLPOOL_OK;
    }
    memset(value, 0, sizeof(uint64_t));
    if (argument->given.kind == CLPOOL_ARG_VALUE) {
        TRY(plan_read_host(plan, argument->given.data, argument->bytes));
        memcpy(value, argument->given.data, argument->bytes);
    } else if (argument->given.kind != CLPOOL_ARG_OFFSET) {
        *(void **)value = argument->resolved.object; /* a sampler, or null */
    } else if (argument->bytes == sizeof(uint32_t)) {
        *(uint32_t *)value = (uint32_t)argument->offset;
    } else {
        *(uint64_t *)value = argument->offset;
    }
    return CLPOOL_OK;
}

static uint64_t packed_bytes(const struct argument *argument) {
    return sizeof(struct packed_arg) +
           (argument->given.kind == CLPOOL_ARG_LOCAL ? 0 : round_up(argument->bytes, 8));
}

/* The step's scratch holds its uses, and then its arguments. */
static clpool_status pack_arguments(struct plan *plan, struct step *step, const struct kernel *kernel,
                                    const struct argument *arguments) {
    uint32_t count = kernel->compiled.parameter_count;
    uint64_t bytes = count * sizeof(struct use);
    for (uint32_t i = 0; i < count; i++)
        bytes += packed_bytes(&arguments[i]);
    if (bytes > MAX_SCRATCH_BYTES)
        return FAIL(plan->error, CLPOOL_ERROR_LIMIT,
                    "the arguments of kernel %.256s exceed the limit of %d bytes", kernel->name,
                    MAX_SCRATCH_BYTES);
    struct use *uses = step_scratch(plan->scheduler, step, bytes);
    if (!uses)
        return FAIL_HOST_MEMORY(plan->error, "a kernel's arguments");
    char *at = (char *)(uses + count);
    step->uses = uses;
    step->command.launch.args = at;
    for (uint32_t i = 0; i < count; at += packed_bytes(&arguments[i++])) {
        const struct argument *argument = &arguments[i];
        struct packed_arg *packed = (void *)at;
        *packed = (struct packed_arg){(uint32_t)argument->bytes, argument->given.kind != CLPOOL_ARG_LOCAL};
        clpool_status status = packed->has_value ? pack_value(plan, argument, packed + 1) : CLPOOL_OK;
        if (status != CLPOOL_OK)
            return argument_blame(kernel, i, status, plan->error);
        if (argument->span.block)
            uses[step->use_count++] = (struct use){argument->span.block, argument->access};
    }
    return CLPOOL_OK;
}

static clpool_status add_kernel(struct plan *plan, struct kernel *kernel, const struct work_size *size,
                                const struct argument *arguments) {
    struct step *step;
    TRY(plan_add(plan, LANE_COMPUTE, &step));
    if (step->name[0]) {
        struct text name = text_into(step->name, sizeof step->name);
        text_add(&name, "%s: %s", kernel->name, plan->options->label);
    } else {
        text_copy(step->name, sizeof step->name, kernel->name);
    }
    step->command.kind = COMMAND_KERNEL;
    step->command.launch.kernel = &kernel->compiled;
    step->command.launch.dimensions = size->dimensions;
    memcpy(step->command.launch.global, size->global, sizeof size->global);
    memcpy(step->command.launch.local, size->local, sizeof size->local);
    memcpy(step->command.launch.offset, size->offset, sizeof size->offset);
    return pack_arguments(plan, step, kernel, arguments);
}

static clpool_status add_inputs(struct plan *plan, const struct kernel *kernel, struct argument *arguments) {
    uint32_t count = kernel->compiled.parameter_count;
    uint32_t array_count = 0;
    for (uint32_t i = 0; i < count; i++)
        array_count += arguments[i].given.kind == CLPOOL_ARG_HOST;
    for (uint32_t i = 0; i < count && array_count; i++) {
        bool is_array = arguments[i].given.kind == CLPOOL_ARG_HOST;
        clpool_status status = is_array ? bring_to_device(plan, &arguments[i], array_count) : CLPOOL_OK;
        if (status != CLPOOL_OK)
            return argument_blame(kernel, i, status, plan->error);
    }
    return CLPOOL_OK;
}

clpool_status plan_launch(struct plan *plan, struct kernel *kernel, const clpool_range *range,
                          struct argument *arguments) {
    struct work_size size;
    clpool_status status = work_size_settle(plan->scheduler->device, kernel, range, &size, plan->error);
    if (status != CLPOOL_OK) {
        error_prefix(plan->error, -1, "kernel %.256s: ", kernel->name);
        return status;
    }
    TRY(arguments_check(plan->scheduler, kernel, arguments, plan->error));
    if (size.is_empty)
        return CLPOOL_OK;
    uint32_t count = kernel->compiled.parameter_count;
    uint32_t guarded_count = plan->scheduler->debug & CLPOOL_DEBUG_GUARD ? count : 0;
    TRY(add_inputs(plan, kernel, arguments));
    TRY(plan_views(plan, kernel, arguments));
    for (uint32_t i = 0; i < guarded_count; i++)
        TRY(plan_guard_setting(plan, &arguments[i]));
    TRY(add_kernel(plan, kernel, &size, arguments));
    for (uint32_t i = 0; i < guarded_count; i++)
        TRY(plan_guard_check(plan, kernel, i, &arguments[i]));
    for (uint32_t i = 0; i < count; i++) {
        if (arguments[i].needs_sub_buffer)
            TRY(plan_view_return(plan, &arguments[i]));
        if (argument_is_output(&arguments[i]))
            TRY(plan_download(plan, &arguments[i].host, arguments[i].span.block, 0));
    }
    return CLPOOL_OK;
}
