#include "lib/record/launch.h"

#include "lib/base/element_type.h"
#include "lib/record/guard.h"
#include "lib/record/transfer.h"

#include <string.h>

#define MOST_PACKED_BYTES (48 * KIB)

static uint64_t mix(uint64_t signature, uint64_t value) {
    return fibonacci_hash(signature ^ value);
}

/* An integer may be the bound of a loop, so its order of magnitude goes into the signature. */
static void pack_value(struct launch *launch, const clpool_parameter_info *parameter,
                       const struct argument *argument, void *value) {
    uint64_t word = 0;
    memcpy(value, &word, sizeof word);
    if (argument->given.kind == CLPOOL_ARG_VALUE) {
        memcpy(value, argument->given.data, argument->bytes);
        memcpy(&word, value, sizeof word);
        if (parameter->type && parameter->type <= CLPOOL_ULONG)
            launch->signature = mix(launch->signature, bit_length(word));
    } else if (argument->given.kind != CLPOOL_ARG_OFFSET) {
        *(void **)value = argument->resolved.object; /* This is a sampler, or null. */
    } else if (argument->bytes == sizeof(uint32_t)) {
        *(uint32_t *)value = (uint32_t)argument->offset;
    } else {
        *(uint64_t *)value = argument->offset;
    }
}

static void refer_to_footprint(struct command *command, const struct argument *argument) {
    ASSERT(argument_is_ranged(&argument->given) && argument->window.offset == 0);
    const clpool_footprint *footprint = &argument->footprint;
    struct buffer *buffer = argument->window.buffer;
    uint64_t element = type_size(argument->window.type);
    /* An argument with an empty footprint is still referred to, since its cl_mem must outlast the launch. */
    if (footprint->read_count || !footprint->write_count)
        command_refer(command, reference_to_buffer(buffer, footprint->read_offset * element,
                                                   footprint->read_count * element, CLPOOL_READ));
    if (footprint->write_count)
        command_refer(command, reference_to_buffer(buffer, footprint->write_offset * element,
                                                   footprint->write_count * element, CLPOOL_READ_WRITE));
}

static void add_pointer(struct command *command, const struct argument *argument, uint32_t index,
                        char *value) {
    struct launch *launch = &command->launch;
    const struct view *window = &argument->window;
    uint32_t first = command->reference_count;
    if (!argument_is_ranged(&argument->given))
        command_refer(command,
                      reference_to_buffer(window->buffer, window->offset, window->bytes, argument->access));
    else if (argument->given.data)
        refer_to_footprint(command, argument);
    else
        command_refer(command, reference_to_buffer(window->buffer, argument->resolved.offset,
                                                   argument->resolved.bytes, argument->access));
    launch->pointers[launch->pointer_count++] =
        (struct pointer){.buffer = window->buffer,
                         .offset = window->offset,
                         .bytes = window->bytes,
                         .access = argument->access,
                         .slot = (uint32_t)(value - launch->packed_args),
                         .argument = (uint16_t)index,
                         .first_reference = (uint16_t)first,
                         .reference_count = (uint16_t)(command->reference_count - first),
                         .needs_sub_buffer = argument->needs_sub_buffer};
}

static void add_array(struct launch *launch, const struct argument *argument, uint32_t index,
                      const char *value) {
    launch->arrays[launch->array_count++] =
        (struct array_argument){.host = argument->host,
                                .direction = argument->given.access ? argument->given.access : CLPOOL_READ,
                                .access = argument->access,
                                .slot = (uint32_t)(value - launch->packed_args),
                                .argument = (uint16_t)index};
}

static uint64_t packed_bytes(const struct argument *argument) {
    return sizeof(struct packed_arg) +
           (argument->given.kind == CLPOOL_ARG_LOCAL ? 0 : round_up(argument->bytes, 8));
}

static void pack_arguments(struct command *command, const struct argument *arguments, uint32_t count) {
    char *at = command->launch.packed_args;
    for (uint32_t i = 0; i < count; at += packed_bytes(&arguments[i++])) {
        const struct argument *argument = &arguments[i];
        struct packed_arg *packed = (void *)at;
        *packed = (struct packed_arg){(uint32_t)argument->bytes, argument->given.kind != CLPOOL_ARG_LOCAL};
        if (USUALLY(argument->window.buffer))
            add_pointer(command, argument, i, (char *)(packed + 1));
        else if (argument->given.kind == CLPOOL_ARG_HOST)
            add_array(&command->launch, argument, i, (char *)(packed + 1));
        else if (packed->has_value)
            pack_value(&command->launch, &command->launch.kernel->parameters[i], argument, packed + 1);
    }
}

/* This is what a launch's arguments add up to. */
struct tally {
    uint32_t arrays, pointers, references;
    uint64_t packed_bytes;
};

static struct tally tally_of(const struct argument *arguments, uint32_t count) {
    struct tally tally = {0};
    for (const struct argument *argument = arguments; argument < arguments + count; argument++) {
        bool is_array = argument->given.kind == CLPOOL_ARG_HOST;
        tally.arrays += is_array;
        tally.pointers += is_array || argument->window.buffer;
        tally.references += argument_is_ranged(&argument->given);
        tally.packed_bytes += packed_bytes(argument);
    }
    tally.references += tally.pointers;
    return tally;
}

/* `link` is the kernel's link in the list. */
NOINLINE static clpool_status record_guards(struct recording *recording, struct command **link) {
    struct command *command = *link;
    const struct launch *launch = &command->launch;
    recording->cursor = link;
    for (uint32_t i = 0; i < launch->pointer_count; i++)
        TRY(record_guard_setting(recording, guarded_pointer(&launch->pointers[i])));
    recording->cursor = &command->next;
    for (uint32_t i = 0; i < launch->pointer_count; i++)
        TRY(record_guard_check(recording, guarded_pointer(&launch->pointers[i])));
    return CLPOOL_OK;
}

clpool_status record_launch(struct recording *recording, const struct work_size *size,
                            const struct argument *arguments) {
    struct kernel *kernel = recording->kernel;
    struct tally tally = tally_of(arguments, kernel->compiled.parameter_count);
    if (tally.packed_bytes > MOST_PACKED_BYTES)
        return FAIL(recording->error, CLPOOL_ERROR_LIMIT,
                    "the arguments of kernel %.256s exceed the limit of %d bytes", kernel->name,
                    (int)MOST_PACKED_BYTES);
    struct command **link = recording->cursor;
    struct command *command;
    void *extra;
    TRY(recording_add(recording, COMMAND_KERNEL, tally.references,
                      tally.pointers * sizeof(struct pointer) + tally.arrays * sizeof(struct array_argument) +
                          tally.packed_bytes,
                      &extra, &command));
    struct launch *launch = &command->launch;
    launch->kernel = kernel;
    launch->size = *size;
    launch->pointers = extra;
    launch->pointer_count = 0;
    launch->arrays = (struct array_argument *)(launch->pointers + tally.pointers);
    launch->array_count = launch->wrapped_count = 0;
    launch->packed_args = (char *)(launch->arrays + tally.arrays);
    launch->signature =
        mix((uintptr_t)kernel, bit_length(size->global[0] * size->global[1] * size->global[2]));
    pack_arguments(command, arguments, kernel->compiled.parameter_count);
    ASSERT(launch->pointer_count + launch->array_count == tally.pointers &&
           command->reference_count <= tally.references);
    recording->launch = tally.arrays ? command : NULL;
    return RARELY(recording->debug & CLPOOL_DEBUG_GUARD) ? record_guards(recording, link) : CLPOOL_OK;
}

/* Points every pointer that has the window of `home` at the copy instead, and returns their joint access. */
static uint32_t redirect(struct command *command, const struct pointer *home, struct buffer *copy) {
    uint32_t access = 0;
    for (struct pointer *pointer = command->launch.pointers;
         pointer < command->launch.pointers + command->launch.pointer_count; pointer++) {
        if (!buffers_share_memory(pointer->buffer, home->buffer) || pointer->offset != home->offset ||
            pointer->bytes != home->bytes)
            continue;
        access |= pointer->access;
        pointer->buffer = copy;
        pointer->offset = 0;
        pointer->needs_sub_buffer = false;
        pointer->is_copy = true;
        for (uint32_t i = 0; i < pointer->reference_count; i++)
            command->references[pointer->first_reference + i] =
                reference_to_buffer(copy, 0, pointer->bytes, pointer->access);
    }
    return access;
}

clpool_status record_window_copy(struct recording *recording, struct command ***link,
                                 struct pointer *pointer) {
    struct command *command = **link;
    ASSERT(command->kind == COMMAND_KERNEL);
    const struct pointer home = *pointer;
    bool is_constant = recording->kernel->parameters[home.argument].kind == CLPOOL_PARAMETER_CONSTANT;
    struct block_request request = {.bytes = home.bytes, .depth = 1, .is_snug = is_constant};
    struct pointer copy = {.argument = home.argument};
    TRY(recording_add_temporary(recording, request, &copy.buffer));
    copy.access = redirect(command, &home, copy.buffer);

    struct box box = box_of_bytes(home.bytes);
    struct operand at_home = operand_in_buffer(home.buffer, home.offset, box_packed(box));
    struct operand in_copy = operand_in_buffer(copy.buffer, 0, box_packed(box));
    recording->cursor = *link;
    TRY(record_transfer(recording, &in_copy, &at_home, box));
    TRY(record_guard_setting(recording, guarded_pointer(&copy)));
    *link = recording->cursor;
    recording->cursor = &command->next;
    TRY(record_guard_check(recording, guarded_pointer(&copy)));
    return copy.access & CLPOOL_WRITE ? record_transfer(recording, &at_home, &in_copy, box) : CLPOOL_OK;
}
