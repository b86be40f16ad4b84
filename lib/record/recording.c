#include "lib/record/recording.h"

#include <inttypes.h>

void recording_begin(struct recording *recording, const struct device *device, struct scratch *scratch,
                     uint32_t debug, clpool_error *error) {
    zero_record(recording, sizeof *recording);
    recording->device = device;
    recording->scratch = scratch;
    recording->debug = debug;
    recording->error = error;
    recording->cursor = &recording->first;
    recording->temporaries_end = &recording->temporaries;
    recording->argument = -1;
}

void recording_end(struct recording *recording) {
    for (struct command *command = recording->first, *next; command; command = next) {
        next = command->next;
        command_destroy(recording->scratch, command);
    }
    for (struct temporary *temporary = recording->temporaries, *next; temporary; temporary = next) {
        next = temporary->next;
        ASSERT(!temporary->buffer.block);
        scratch_give(recording->scratch, temporary);
    }
}

clpool_status recording_add(struct recording *recording, enum command_kind kind, uint32_t most_references,
                            size_t extra_bytes, void **extra, struct command **command) {
    struct command *added = command_create(recording->scratch, kind, most_references, extra_bytes, extra);
    if (!added)
        return FAIL_HOST_MEMORY(recording->error, "an operation");
    added->argument = recording->argument;
    added->next = *recording->cursor;
    *recording->cursor = added;
    recording->cursor = &added->next;
    *command = added;
    return CLPOOL_OK;
}

clpool_status recording_add_temporary(struct recording *recording, struct block_request request,
                                      struct buffer **buffer) {
    ASSERT(!request.format && request.depth > 0);
    struct temporary *temporary = scratch_take(recording->scratch, sizeof *temporary);
    if (!temporary)
        return FAIL_HOST_MEMORY(recording->error, "a temporary buffer");
    *temporary = (struct temporary){.buffer = {.bytes = request.bytes, .is_temporary = true},
                                    .request = request,
                                    .argument = recording->argument};
    *recording->temporaries_end = temporary;
    recording->temporaries_end = &temporary->next;
    *buffer = &temporary->buffer;
    return CLPOOL_OK;
}

clpool_status record_marker(struct recording *recording, const struct reference *reference) {
    struct command *marker;
    TRY(recording_add(recording, COMMAND_MARKER, 1, 0, NULL, &marker));
    if (reference)
        command_refer(marker, *reference);
    return CLPOOL_OK;
}

clpool_status recording_blame(const struct recording *recording, int32_t argument, clpool_status status) {
    if (status == CLPOOL_OK || argument < 0)
        return status;
    const struct kernel *kernel = recording->kernel;
    ASSERT(kernel && (uint32_t)argument < kernel->compiled.parameter_count);
    error_prefix(recording->error, argument, "kernel %.256s, argument %" PRId32 " (%s): ", kernel->name,
                 argument, kernel->parameters[argument].name);
    return status;
}
