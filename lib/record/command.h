/* A command says what one part of an operation does, and to which bytes. It says nothing of where or when: it
 * has no cl_mem, no queue and no event. */
#ifndef LIB_RECORD_COMMAND_H
#define LIB_RECORD_COMMAND_H

#include "lib/base/scratch.h"
#include "lib/device/enqueue.h"
#include "lib/program/program.h"
#include "lib/resource/reference.h"

enum command_kind {
    COMMAND_MARKER, /* This does nothing but take its place in the order. */
    COMMAND_UPLOAD,
    COMMAND_DOWNLOAD,
    COMMAND_COPY, /* This one is from the device to the device. */
    COMMAND_FILL,
    COMMAND_KERNEL,
    COMMAND_READ_BACK, /* This brings a wrapped array up to date, where the driver may have used a copy. */
    COMMAND_MAP,
    COMMAND_UNMAP,
    COMMAND_LOAN_BEGIN,
    COMMAND_LOAN_END
};

/* Uploads and downloads have these parameters too. */
struct copy {
    struct operand to, from;
    struct box box;
    uint64_t repeat_bytes; /* Unless this is 0, the source is this long, and repeats to fill the box. */
    struct guard *guard;   /* If this is not null, the download brings back a guard, to be inspected. */
};

/* A pointer is a buffer or image that a kernel takes. The kernel sees a window of it, which starts at the
 * pointer. */
struct pointer {
    struct buffer *buffer;
    uint64_t offset, bytes;
    uint32_t access;
    uint32_t slot; /* The cl_mem goes this many bytes into the packed arguments. */
    uint16_t argument;
    uint16_t first_reference, reference_count; /* These say what the kernel touches through the pointer. */
    bool needs_sub_buffer;
    bool is_copy; /* The buffer is a temporary copy of the window that the caller gave. */
};

/* This is a host array that a kernel takes. */
struct array_argument {
    struct host_array host;
    uint32_t direction; /* It is an input with CLPOOL_READ, and an output with CLPOOL_WRITE. */
    uint32_t access;    /* This is what the kernel may do to it. */
    uint32_t slot;      /* See struct pointer. */
    uint16_t argument;
    bool is_wrapped;
    struct buffer *buffer; /* This is its temporary, if it has one. */
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define ARRAYS_EACH(name, launch)                                                                            \
    for (struct array_argument *name = (launch)->arrays; name < (launch)->arrays + (launch)->array_count;    \
         name++)
// NOLINTEND(bugprone-macro-parentheses)

struct launch {
    struct kernel *kernel;
    struct work_size size;
    char *packed_args;
    struct pointer *pointers;
    struct array_argument *arrays; /* Each has room for a pointer and a reference. */
    uint32_t pointer_count;
    uint16_t array_count, wrapped_count;
    uint64_t signature; /* Launches that have the same one are likely to take about as long. */
};

static inline void launch_set_memory(const struct launch *launch, uint32_t slot, cl_mem memory) {
    ASSERT(memory);
    __builtin_memcpy(launch->packed_args + slot, (const void *)&memory, sizeof(cl_mem));
}

struct map {
    uint64_t offset, bytes;
    uint32_t access;
};

struct command {
    struct command *next;
    enum command_kind kind;
    int32_t argument; /* A refusal blames this argument of the recording's kernel, unless it is -1. */
    uint32_t reference_count;
    struct reference *references;
    union {
        struct copy copy;
        struct fill fill; /* The buffer is that of the one reference. */
        struct launch launch;
        struct map map;
        /* This is the launch's, and lasts only until that is bound. */
        const struct array_argument *read_back;
    };
};

/* An annex lies before each command, so that whoever runs it needs no record of its own. An upload or a
 * download has a second one before that. */
enum { COMMAND_ANNEX_BYTES = 424, TRANSFER_ANNEX_BYTES = 312 };

static inline size_t command_annex_bytes(enum command_kind kind) {
    return COMMAND_ANNEX_BYTES +
           (kind == COMMAND_UPLOAD || kind == COMMAND_DOWNLOAD ? TRANSFER_ANNEX_BYTES : 0);
}

/* Returns a command with room for its references, followed by `extra_bytes` for its own use; or null. */
static inline struct command *command_create(struct scratch *scratch, enum command_kind kind,
                                             uint32_t most_references, size_t extra_bytes, void **extra) {
    char *record = scratch_take(scratch, command_annex_bytes(kind) + sizeof(struct command) +
                                             most_references * sizeof(struct reference) + extra_bytes);
    if (!record)
        return NULL;
    struct command *command = (void *)(record + command_annex_bytes(kind));
    command->next = NULL;
    command->kind = kind;
    command->argument = -1;
    command->reference_count = 0;
    command->references = (struct reference *)(command + 1);
    if (extra)
        *extra = command->references + most_references;
    return command;
}

void command_destroy(struct scratch *scratch, struct command *command);

static inline void command_refer(struct command *command, struct reference reference) {
    command->references[command->reference_count++] = reference;
}

static inline bool command_is_host_transfer(const struct command *command) {
    return command->kind == COMMAND_UPLOAD || command->kind == COMMAND_DOWNLOAD;
}

/* Whether the command is work within the device. */
static inline bool command_computes(const struct command *command) {
    return command->kind == COMMAND_KERNEL || command->kind == COMMAND_COPY || command->kind == COMMAND_FILL;
}

static inline bool command_moves_to_host(const struct command *command) {
    return command->kind == COMMAND_DOWNLOAD || command->kind == COMMAND_READ_BACK ||
           command->kind == COMMAND_MAP;
}

static inline bool command_begins_lease(const struct command *command) {
    return command->kind == COMMAND_MAP || command->kind == COMMAND_LOAN_BEGIN;
}

static inline bool command_ends_lease(const struct command *command) {
    return command->kind == COMMAND_UNMAP || command->kind == COMMAND_LOAN_END;
}

static inline struct operand *command_host_operand(struct command *command) {
    ASSERT(command_is_host_transfer(command));
    return command->kind == COMMAND_UPLOAD ? &command->copy.from : &command->copy.to;
}

/* This is the word for the kind in messages and in the trace. */
const char *command_kind_name(enum command_kind kind);

#endif
