#include "lib/base/error.h"

#include "lib/base/basics.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define NAMED(status) [status] = #status
static const char *const status_names[] = {
    NAMED(CLPOOL_OK),
    NAMED(CLPOOL_PENDING),
    NAMED(CLPOOL_WOULD_BLOCK),
    NAMED(CLPOOL_ERROR_ARGUMENT),
    NAMED(CLPOOL_ERROR_HANDLE),
    NAMED(CLPOOL_ERROR_TYPE),
    NAMED(CLPOOL_ERROR_RANGE),
    NAMED(CLPOOL_ERROR_OUT_OF_MEMORY),
    NAMED(CLPOOL_ERROR_LIMIT),
    NAMED(CLPOOL_ERROR_NO_DEVICE),
    NAMED(CLPOOL_ERROR_BUILD),
    NAMED(CLPOOL_ERROR_FILE),
    NAMED(CLPOOL_ERROR_UNSUPPORTED),
    NAMED(CLPOOL_ERROR_BUSY),
    NAMED(CLPOOL_ERROR_CLOSED),
    NAMED(CLPOOL_ERROR_FORKED),
    NAMED(CLPOOL_ERROR_DEADLOCK),
    NAMED(CLPOOL_ERROR_DRIVER),
    NAMED(CLPOOL_ERROR_FAILED),
    NAMED(CLPOOL_ERROR_CORRUPT),
    NAMED(CLPOOL_ERROR_LEAK),
};

const char *status_name(clpool_status status) {
    return status >= 0 && (size_t)status < COUNT_OF(status_names) ? status_names[status] : "unknown status";
}

void error_record(clpool_error *error, clpool_status status, const char *format, ...) {
    if (!error)
        return;
    error->status = status;
    error->cl_code = 0;
    error->argument = -1;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void error_prefix(clpool_error *error, int32_t argument, const char *format, ...) {
    if (!error)
        return;
    char prefix[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    size_t shift = strlen(prefix);
    size_t kept = strnlen(error->message, sizeof error->message - 1 - shift);
    memmove(error->message + shift, error->message, kept);
    memcpy(error->message, prefix, shift);
    error->message[shift + kept] = '\0';
    if (argument >= 0)
        error->argument = argument;
}

clpool_status error_repeat(clpool_error *error, const clpool_error *cause) {
    if (error)
        *error = *cause;
    return cause->status;
}
