/* A call that submits an operation: enter, plan, and submission_end. */
#ifndef FFI_SUBMISSION_H
#define FFI_SUBMISSION_H

#include "ffi/call.h"
#include "lib/transfer/host_array.h"

struct submission {
    struct call call;
    struct plan plan;
    clpool_submit options;
    clpool_op **result;
    struct handle_slot *reserved; /* for the result */
};

/* Whatever it returns, submission_end or submission_leave must follow. */
clpool_status submission_begin(struct submission *submission, const void *handle, enum handle_kind kind,
                               struct handle_value *value, const clpool_submit *submit, clpool_op **op,
                               clpool_error *error);

/* Prepares and commits the plan if `status` is CLPOOL_OK, and leaves. */
clpool_status submission_end(struct submission *submission, clpool_status status);

/* For a caller that has seen to the commit: `status` says whether it succeeded. */
clpool_status submission_leave(struct submission *submission, clpool_status status);

/* Reads and checks a clpool_host. `fallback` is the other end's type. */
clpool_status submission_host(struct submission *submission, const clpool_host *given, clpool_type fallback,
                              struct host_array *array);

/* Submits work of the library's own, such as a poisoning fill, from a call that has a device. */
clpool_status submit_for_block(struct call *call, const clpool_submit *options, struct block *block,
                               clpool_status (*add_steps)(struct plan *, struct block *));

#endif
