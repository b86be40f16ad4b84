#include "lib/record/recording.h"

#include <inttypes.h>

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

void recording_name_argument(const struct recording *recording, int32_t argument) {
    const struct kernel *kernel = recording->kernel;
    ASSERT(kernel && (uint32_t)argument < kernel->compiled.parameter_count);
    error_prefix(recording->error, argument, "kernel %.256s, argument %" PRId32 " (%s): ", kernel->name,
                 argument, kernel->parameters[argument].name);
}
