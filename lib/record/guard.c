#include "lib/record/guard.h"

#include "lib/base/text.h"
#include "lib/record/fill.h"

#include <inttypes.h>

static const char guard_byte = (char)0xA7;

/* The names are copies, since the program may be gone by the time that the guard is inspected. */
struct guard {
    char found[CLPOOL_GUARD_BYTES];
    char kernel[CLPOOL_MAX_NAME], parameter[CLPOOL_MAX_NAME];
    uint32_t argument;
    uint64_t buffer_bytes;
};

static bool is_guarded(const struct recording *recording, const struct pointer *pointer) {
    return recording->debug & CLPOOL_DEBUG_GUARD && !pointer->buffer->is_adopted &&
           !pointer->buffer->format && pointer->access & CLPOOL_WRITE;
}

static struct operand guard_of(struct buffer *buffer) {
    return operand_in_buffer(buffer, buffer->bytes, box_packed(box_of_bytes(CLPOOL_GUARD_BYTES)));
}

clpool_status record_guard_setting(struct recording *recording, const struct pointer *pointer) {
    if (!is_guarded(recording, pointer))
        return CLPOOL_OK;
    struct operand guard = guard_of(pointer->buffer);
    return record_fill(recording, &guard, box_of_bytes(CLPOOL_GUARD_BYTES), (struct pattern){&guard_byte, 1});
}

clpool_status record_guard_check(struct recording *recording, const struct pointer *pointer) {
    if (!is_guarded(recording, pointer))
        return CLPOOL_OK;
    struct copy copy = {.to.resource.kind = RESOURCE_PRIVATE,
                        .from = guard_of(pointer->buffer),
                        .box = box_of_bytes(CLPOOL_GUARD_BYTES)};
    struct command *download;
    void *extra;
    TRY(record_copy_command(recording, &copy, sizeof(struct guard), &extra, &download));
    struct guard *guard = download->copy.guard = extra;
    download->copy.to.position = position_at((uintptr_t)guard->found, box_packed(copy.box));
    text_copy(guard->kernel, sizeof guard->kernel, recording->kernel->name);
    text_copy(guard->parameter, sizeof guard->parameter,
              recording->kernel->parameters[pointer->argument].name);
    guard->argument = pointer->argument;
    guard->buffer_bytes = pointer->buffer->bytes;
    return CLPOOL_OK;
}

clpool_status guard_inspect(const struct guard *guard, clpool_error *error) {
    for (size_t at = 0; at < CLPOOL_GUARD_BYTES; at++) {
        if (guard->found[at] == guard_byte)
            continue;
        error_record(error, CLPOOL_ERROR_CORRUPT,
                     "kernel %s wrote past the end of argument %" PRIu32 " (%s): byte %" PRIu64
                     " of a buffer of %" PRIu64 " bytes",
                     guard->kernel, guard->argument, guard->parameter, guard->buffer_bytes + at,
                     guard->buffer_bytes);
        error->argument = (int32_t)guard->argument;
        return CLPOOL_ERROR_CORRUPT;
    }
    return CLPOOL_OK;
}
