/* Checking a launch's arguments against the kernel's signature. */
#ifndef LIB_KERNEL_ARGUMENT_H
#define LIB_KERNEL_ARGUMENT_H

#include "lib/base/handle_table.h"
#include "lib/kernel/program.h"
#include "lib/schedule/scheduler.h"
#include "lib/transfer/host_array.h"

struct argument {
    clpool_arg given;
    struct handle_value resolved; /* its object is null if there is no handle */

    /* Set by the check. */
    struct span span; /* the device memory that the kernel gets; a host array's block comes later */
    uint32_t access;  /* of the kernel to that */
    bool needs_sub_buffer;
    uint64_t bytes; /* of the value, or of local memory */
    union {
        struct host_array host;
        uint64_t offset; /* CLPOOL_ARG_OFFSET */
    };

    /* Set by plan_views, if it needs a sub-buffer. */
    cl_mem memory;
    struct span home; /* what `span` was, if the kernel gets a copy; else its block is null */
};

static inline bool argument_is_output(const struct argument *argument) {
    return argument->given.kind == CLPOOL_ARG_HOST && argument->given.access & CLPOOL_WRITE;
}

/* The kind of handle that an argument has, or HANDLE_KINDS if it has none. */
enum handle_kind argument_handle_kind(const clpool_arg *given);

/* Puts the kernel's and the parameter's name in front of the error, and returns `status`. */
clpool_status argument_blame(const struct kernel *kernel, uint32_t index, clpool_status status,
                             clpool_error *error);

/* There is one argument for each parameter. */
clpool_status arguments_check(struct scheduler *scheduler, const struct kernel *kernel,
                              struct argument *arguments, clpool_error *error);

#endif
