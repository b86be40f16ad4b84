/* A built program with all its kernels and their signatures. */
#ifndef LIB_PROGRAM_PROGRAM_H
#define LIB_PROGRAM_PROGRAM_H

#include "lib/base/list.h"
#include "lib/base/timeline.h"
#include "lib/device/compiler.h"
#include "lib/program/program_key.h"

struct kernel {
    struct program *program;
    const char *name;
    struct compiled_kernel compiled;
    clpool_parameter_info *parameters;
    /* For each parameter of the kernel's own type, this is a size that the driver has taken, or else 0. */
    _Atomic uint32_t *known_sizes;
};

enum program_state { PROGRAM_BUILDING, PROGRAM_BUILT };

/* Kernels may affect each other in ways that their arguments do not show. */
enum launch_order {
    ORDER_BY_DATA,    /* These do not. */
    ORDER_IN_PROGRAM, /* These may share variables at program scope. */
    ORDER_IN_POOL     /* These may print, and what they print must come in order. */
};

struct program {
    struct link link; /* The lock of the pool's programs guards this and the next. */
    enum program_state state;
    struct program_key key;
    /* Kernel handles, calls under way and launches in flight have one each. */
    atomic_ulong references;
    struct timepoint last_launch; /* The engine's lock guards this. It is kept under ORDER_IN_PROGRAM only. */

    /* The rest belongs to the builder, and is constant once the program is built. */
    enum launch_order order;
    cl_program built;
    char *names; /* Each name has a terminator. */
    size_t names_bytes;
    struct kernel *kernels;
    size_t kernel_count;
    clpool_parameter_info *parameters; /* These are of all the kernels, in order. */
    _Atomic uint32_t *known_sizes;
    size_t parameter_count;
};

static inline void kernel_retain(const struct kernel *kernel) {
    atomic_fetch_add_explicit(&kernel->program->references, 1, memory_order_relaxed);
}

/* This frees nothing: a program with no references is merely one that may be evicted. */
static inline void kernel_release(const struct kernel *kernel) {
    ASSERT(atomic_load(&kernel->program->references) > 0);
    atomic_fetch_sub_explicit(&kernel->program->references, 1, memory_order_release);
}

/* These two fill a zeroed program. On failure too, program_clear must follow. */
clpool_status program_compile(struct program *program, const struct device *device, const char *source,
                              const char *options, const clpool_source *given, clpool_error *error);
/* Returns false unless the payload is whole and the driver takes it. */
bool program_load(struct program *program, const struct device *device, const void *payload, size_t bytes,
                  const char *options);

/* Returns what program_load takes, for host_free, or null. */
void *program_save(const struct program *program, const struct device *device, size_t *bytes);

/* Releases the driver's objects. Names and signatures stay for surviving handles. */
void program_unload(struct program *program);
/* Frees all that was built, so that building can start again. */
void program_clear(struct program *program);

clpool_status program_find_kernel(const struct program *program, const char *name, struct kernel **kernel,
                                  clpool_error *error);

#endif
