#include "lib/record/array.h"

#include "lib/record/fill.h"
#include "lib/record/guard.h"
#include "lib/record/transfer.h"

static void seek(struct recording *recording, const struct command *command) {
    for (recording->cursor = &recording->first; *recording->cursor != command;)
        recording->cursor = &(*recording->cursor)->next;
}

static struct pointer *add_pointer(struct command *command, const struct array_argument *array) {
    struct pointer *pointer = &command->launch.pointers[command->launch.pointer_count++];
    *pointer = (struct pointer){.buffer = array->buffer,
                                .bytes = array->host.bytes,
                                .access = array->access,
                                .slot = array->slot,
                                .argument = array->argument,
                                .first_reference = (uint16_t)command->reference_count,
                                .reference_count = 1};
    command_refer(command, reference_to_buffer(array->buffer, 0, array->host.bytes, array->access));
    return pointer;
}

static clpool_status record_way_in(struct recording *recording, const struct array_argument *array) {
    if (array->direction & CLPOOL_READ)
        return record_upload(recording, array->buffer, 0, &array->host);
    return recording->debug & CLPOOL_DEBUG_POISON ? record_poison(recording, array->buffer) : CLPOOL_OK;
}

static clpool_status record_transfers(struct recording *recording, struct array_argument *array) {
    struct command *kernel = recording->launch;
    /* A launch's arrays often share a size class, and each needs a block in every stage of a pipeline. */
    struct block_request request = {.bytes = array->host.bytes,
                                    .depth = (PIPELINE_DEPTH - 1U) * kernel->launch.array_count + 1};
    TRY(recording_add_temporary(recording, request, &array->buffer));
    const struct pointer *pointer = add_pointer(kernel, array);
    seek(recording, kernel);
    TRY(record_way_in(recording, array));
    TRY(record_guard_setting(recording, guarded_pointer(pointer)));
    seek(recording, NULL);
    TRY(record_guard_check(recording, guarded_pointer(pointer)));
    return array->direction & CLPOOL_WRITE ? record_download(recording, &array->host, array->buffer, 0)
                                           : CLPOOL_OK;
}

clpool_status record_array_transfers(struct recording *recording) {
    ARRAYS_EACH(array, &recording->launch->launch) {
        if (array->is_wrapped)
            continue;
        recording->argument = array->argument;
        TRY(recording_blame(recording, array->argument, record_transfers(recording, array)));
    }
    recording->argument = -1;
    return CLPOOL_OK;
}

clpool_status record_array_read_backs(struct recording *recording) {
    seek(recording, NULL);
    ARRAYS_EACH(array, &recording->launch->launch) {
        struct command *command;
        if (!array->is_wrapped || !(array->direction & CLPOOL_WRITE))
            continue;
        TRY(recording_add(recording, COMMAND_READ_BACK, 0, 0, NULL, &command));
        command->read_back = array;
    }
    return CLPOOL_OK;
}
