/* A call that submits an operation: it enters, records, and ends with submission_end. */
#ifndef FFI_SUBMISSION_H
#define FFI_SUBMISSION_H

#include "ffi/call.h"
#include "lib/exec/operation.h"

struct submission {
    struct call call;
    struct operation operation;
    clpool_submit options;
    clpool_op **result;
    struct handle_slot *reserved; /* This is for the result. */
};

clpool_status submission_read_given_options(clpool_submit *options, const clpool_submit *given,
                                            clpool_error *error);

/* `given` may be null. */
static inline clpool_status submission_read_options(clpool_submit *options, const clpool_submit *given,
                                                    clpool_error *error) {
    if (given)
        return submission_read_given_options(options, given, error);
    *options = (clpool_submit){0};
    return CLPOOL_OK;
}

/* Whatever it returns, submission_end or submission_leave must follow. */
clpool_status submission_begin(struct submission *submission, const void *handle, enum handle_kind kind,
                               struct handle_value *value, const clpool_submit *submit, clpool_op **op,
                               clpool_error *error);

/* This is for a caller that has seen to the commit. `status` says whether it succeeded. */
clpool_status submission_leave(struct submission *submission, clpool_status status);

/* Submits the operation if `status` is CLPOOL_OK, and leaves. */
static inline clpool_status submission_end(struct submission *submission, clpool_status status) {
    return submission_leave(submission,
                            status == CLPOOL_OK ? operation_submit(&submission->operation) : status);
}

/* Reads and checks a clpool_host. `fallback` is the other side's type. */
clpool_status submission_host(struct submission *submission, const clpool_host *given, clpool_type fallback,
                              struct host_array *array);

#endif
