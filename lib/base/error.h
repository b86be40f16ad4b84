/* Filling the caller's error record. Every function here accepts a null record. */
#ifndef LIB_BASE_ERROR_H
#define LIB_BASE_ERROR_H

#include "clpool.h"
#include "lib/base/basics.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

COLD void error_record(clpool_error *error, clpool_status status, const char *format, ...) PRINTF_LIKE(3);

/* Records a failure and yields its status. A macro, so that analysers see which status comes back. */
#define FAIL(error, status, ...) (error_record(error, status, __VA_ARGS__), (clpool_status)(status))

#define FAIL_HOST_MEMORY(error, what)                                                                        \
    FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY, "out of host memory for %s", what)

/* Leaves the function with the status of `call` unless that is CLPOOL_OK. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        clpool_status tried_status = (call);                                                                 \
        if (RARELY(tried_status != CLPOOL_OK))                                                               \
            return tried_status;                                                                             \
    } while (0)

/* Puts context in front of the message, and blames an argument unless `argument` is -1. */
COLD void error_prefix(clpool_error *error, int32_t argument, const char *format, ...) PRINTF_LIKE(3);

/* Copies `cause` to `error` and returns its status. */
COLD clpool_status error_repeat(clpool_error *error, const clpool_error *cause);

const char *status_name(clpool_status status);

#endif
