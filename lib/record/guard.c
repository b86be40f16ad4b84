#include "lib/record/guard.h"

#include "lib/base/text.h"
#include "lib/record/fill.h"

#include <inttypes.h>

static const char guard_byte = (char)0xA7;

/* The program or the label may be gone by the time that the guard is inspected, so the words are made at
 * once. */
struct guard {
    char found[CLPOOL_GUARD_BYTES];
    char overrun[3 * CLPOOL_MAX_NAME];
    uint32_t index;
    uint64_t buffer_bytes;
};

/* The caller of clpool_mem_acquire may use all of the cl_mem. */
static bool is_guarded(const struct recording *recording, struct guarded guarded) {
    return recording->debug & CLPOOL_DEBUG_GUARD && !guarded.buffer->is_adopted && !guarded.buffer->is_mem &&
           !guarded.buffer->format && guarded.access & CLPOOL_WRITE;
}

static void describe_overrun(struct text text, const struct kernel *kernel, struct guarded guarded) {
    if (kernel)
        text_add(&text, "kernel %.255s wrote past the end of argument %" PRIu32 " (%s)", kernel->name,
                 guarded.index, kernel->parameters[guarded.index].name);
    else
        text_add(&text, "outside code wrote past the end of item %" PRIu32 " of a loan%s%.512s%s",
                 guarded.index, guarded.label ? " (" : "", guarded.label ? guarded.label : "",
                 guarded.label ? ")" : "");
}

static struct operand guard_of(struct buffer *buffer) {
    return operand_in_buffer(buffer, buffer->bytes, box_packed(box_of_bytes(CLPOOL_GUARD_BYTES)));
}

clpool_status record_guard_setting(struct recording *recording, struct guarded guarded) {
    if (!is_guarded(recording, guarded))
        return CLPOOL_OK;
    struct operand guard = guard_of(guarded.buffer);
    return record_box_fill(recording, &guard, box_of_bytes(CLPOOL_GUARD_BYTES),
                           (struct pattern){&guard_byte, 1});
}

clpool_status record_guard_check(struct recording *recording, struct guarded guarded) {
    if (!is_guarded(recording, guarded))
        return CLPOOL_OK;
    struct copy copy = {.to.resource.kind = RESOURCE_PRIVATE,
                        .from = guard_of(guarded.buffer),
                        .box = box_of_bytes(CLPOOL_GUARD_BYTES)};
    struct command *download;
    void *extra;
    TRY(record_copy_command(recording, &copy, sizeof(struct guard), &extra, &download));
    struct guard *guard = download->copy.guard = extra;
    download->copy.to.position = position_at((uintptr_t)guard->found, box_packed(copy.box));
    describe_overrun(text_into(guard->overrun, sizeof guard->overrun), recording->kernel, guarded);
    guard->index = guarded.index;
    guard->buffer_bytes = guarded.buffer->bytes;
    return CLPOOL_OK;
}

clpool_status guard_inspect(const struct guard *guard, clpool_error *error) {
    for (size_t at = 0; at < CLPOOL_GUARD_BYTES; at++) {
        if (guard->found[at] == guard_byte)
            continue;
        error_record(error, CLPOOL_ERROR_CORRUPT, "%s: byte %" PRIu64 " of a buffer of %" PRIu64 " bytes",
                     guard->overrun, guard->buffer_bytes + at, guard->buffer_bytes);
        error->argument = (int32_t)guard->index;
        return CLPOOL_ERROR_CORRUPT;
    }
    return CLPOOL_OK;
}
