/* Checking a launch's arguments against the kernel's signature. */
#ifndef LIB_RECORD_ARGUMENT_H
#define LIB_RECORD_ARGUMENT_H

#include "lib/record/recording.h"

struct argument {
    /* The caller fills these in. */
    clpool_arg given;
    struct handle_value resolved; /* Its object is null if the argument has no handle. */
    union {
        clpool_footprint footprint; /* This is a copy of what `given.data` points to, for a ranged parent. */
        struct host_array host;     /* The check sets this for a host array. */
        uint64_t offset;            /* The check sets this for a view's offset. */
    };

    /* The check sets the rest. */
    struct view window; /* The kernel gets this memory. A host array has no buffer. */
    uint32_t access;    /* This is what the kernel may do to the window. */
    bool needs_sub_buffer;
    uint64_t bytes; /* This is the size of the value, or of the local memory. */
};

static inline bool argument_is_output(const struct argument *argument) {
    return argument->given.kind == CLPOOL_ARG_HOST && argument->given.access & CLPOOL_WRITE;
}

static inline bool argument_is_ranged(const clpool_arg *given) {
    return RARELY(given->kind == CLPOOL_ARG_PARENT) && given->flags & CLPOOL_RANGED;
}

/* Returns the kind of handle that an argument has, or HANDLE_KINDS if it has none. */
enum handle_kind argument_handle_kind(const clpool_arg *given);

/* There is one argument for each parameter of the recording's kernel. */
clpool_status arguments_check(const struct recording *recording, struct argument *arguments);

#endif
