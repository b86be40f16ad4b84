/* A recording is the list of one operation's commands, each of which is to follow the one before. Recording
 * checks everything that the caller gave, and has no effect on the pool, so a refusal has nothing to undo. */
#ifndef LIB_RECORD_RECORDING_H
#define LIB_RECORD_RECORDING_H

#include "lib/record/command.h"

/* A temporary is a buffer that lives for one operation. It gets its block when the recording is bound. */
struct temporary {
    struct buffer buffer;
    struct temporary *next;
    struct block_request request;
    int32_t argument;    /* See struct command. */
    bool may_share_slab; /* Its request is for a whole block, but it can do without. */
};

struct recording {
    struct device *device;
    struct scratch *scratch;
    uint32_t debug;
    clpool_error *error;
    struct command *first;
    struct command **cursor;       /* The next command goes here, which is normally the end. */
    struct temporary *temporaries; /* The oldest comes first. */
    struct temporary **temporaries_end;
    struct kernel *kernel;  /* This is null unless the operation is a launch. */
    struct command *launch; /* This is the kernel's command, if that has host arrays. See array.h. */
    int32_t argument;       /* What is recorded now is for this argument, unless it is -1. */
};

/* The recording must have been zeroed. */
static inline void recording_begin(struct recording *recording, struct device *device,
                                   struct scratch *scratch, uint32_t debug, clpool_error *error) {
    ASSERT(!recording->first && !recording->temporaries && !recording->kernel && !recording->launch);
    recording->device = device;
    recording->scratch = scratch;
    recording->debug = debug;
    recording->error = error;
    recording->cursor = &recording->first;
    recording->temporaries_end = &recording->temporaries;
    recording->argument = -1;
}

/* Frees the commands that nobody has taken, and the temporaries, whose blocks must have been released. */
void recording_end(struct recording *recording);

/* Adds a command, whose parameters and references the caller fills in. See command_create. */
static inline clpool_status recording_add(struct recording *recording, enum command_kind kind,
                                          uint32_t most_references, size_t extra_bytes, void **extra,
                                          struct command **command) {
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
                                      struct buffer **buffer);

/* Adds a marker that counts as using the bytes of `reference`, or with null as using none. */
clpool_status record_marker(struct recording *recording, const struct reference *reference);

COLD void recording_name_argument(const struct recording *recording, int32_t argument);

/* Names the kernel and the argument in the error, unless `status` is CLPOOL_OK or `argument` is -1. Returns
 * `status`. */
static inline clpool_status recording_blame(const struct recording *recording, int32_t argument,
                                            clpool_status status) {
    if (RARELY(status != CLPOOL_OK) && argument >= 0)
        recording_name_argument(recording, argument);
    return status;
}

#endif
