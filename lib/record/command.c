#include "lib/record/command.h"

void command_destroy(struct scratch *scratch, struct command *command) {
    if (command_is_host_transfer(command) && command_host_operand(command)->resource.kind == RESOURCE_RELAY)
        relay_release(command_host_operand(command)->resource.relay);
    if (command->kind == COMMAND_KERNEL) {
        ARRAYS_EACH(array, &command->launch) {
            if (array->host.store)
                bounce_buffer_give(array->host.store, array->host.address);
        }
    }
    scratch_give(scratch, (char *)command - command_annex_bytes(command->kind));
}

const char *command_kind_name(enum command_kind kind) {
    static const char *const names[] = {[COMMAND_MARKER] = "marker",
                                        [COMMAND_UPLOAD] = "upload",
                                        [COMMAND_DOWNLOAD] = "download",
                                        [COMMAND_COPY] = "copy",
                                        [COMMAND_FILL] = "fill",
                                        [COMMAND_KERNEL] = "kernel",
                                        [COMMAND_READ_BACK] = "read-back",
                                        [COMMAND_MAP] = "map",
                                        [COMMAND_UNMAP] = "unmap",
                                        [COMMAND_LOAN_BEGIN] = "start of a loan",
                                        [COMMAND_LOAN_END] = "end of a loan"};
    ASSERT(kind < COUNT_OF(names));
    return names[kind];
}
