/* A built program with all its kernels and their signatures. */
#ifndef LIB_PROGRAM_PROGRAM_H
#define LIB_PROGRAM_PROGRAM_H

#include "lib/base/list.h"
#include "lib/base/timeline.h"
#include "lib/device/compiler.h"
#include "lib/device/enqueue.h"
#include "lib/program/program_key.h"

enum { KNOWN_VARIANTS = 8 };

/* This is what the engine knows of a driver's variants of a kernel's code. The engine's lock guards it. */
struct variants {
    struct work_size known[KNOWN_VARIANTS]; /* Launches of these sizes have completed. */
    struct work_size latest;
    uint32_t learnt;
    uint32_t count, novel_count; /* So many launches are in flight. */
    uint32_t alike_count;        /* At least so many of them have the latest size. */
    bool has_used_offset[2];     /* These tell of launches without one, and with one. */
};

/* A loop launches a kernel over the same range again and again, which then need not be checked anew. */
struct checked_range {
    clpool_range given; /* Its `size` is 0 until there has been one. */
    struct work_size size;
};

struct kernel {
    struct program *program;
    const char *name;
    struct compiled_kernel compiled;
    clpool_parameter_info *parameters;
    /* For each parameter that is of no built-in type, this is a size that the driver has taken, or else 0. */
    _Atomic uint32_t *known_sizes;
    struct checked_range last_range; /* The pool's lock guards this. */
    struct variants variants;
};

enum program_state { PROGRAM_BUILDING, PROGRAM_BUILT };

/* Kernels may affect each other in ways that their arguments do not show. */
enum launch_order {
    ORDER_BY_DATA,    /* These do not. */
    ORDER_IN_PROGRAM, /* These may share variables at program scope. */
    ORDER_IN_POOL     /* These may print, and what they print must come in order. */
};

struct program {
    struct link link; /* The lock of the pool's programs guards this and the next two. */
    enum program_state state;
    struct program_key key;
    atomic_ulong references;      /* Kernel handles and calls under way have one each. */
    counter launches;             /* So many are in flight. The engine's lock guards the writing. */
    struct timepoint last_launch; /* The engine's lock guards this. It is kept under ORDER_IN_PROGRAM only. */

    /* The rest belongs to the builder, and is constant once the program is built. */
    enum launch_order order;
    bool has_source; /* Without source, a signature may name only a type's likeness, as int for uint. */
    cl_program built;
    /* These told the parameters' types. They stay, since releasing a program may wait for running kernels. */
    cl_program *probes;
    size_t probe_count;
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

/* This frees nothing: a program that is not in use is merely one that may be evicted. */
static inline void kernel_release(const struct kernel *kernel) {
    ASSERT(atomic_load(&kernel->program->references) > 0);
    atomic_fetch_sub_explicit(&kernel->program->references, 1, memory_order_release);
}

/* These two need the engine's lock, which spares a launch two atomic operations. The caller of the first has
 * a reference. */
static inline void kernel_begin_launch(const struct kernel *kernel) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(atomic_load(&kernel->program->references) > 0);
    counter_add(&kernel->program->launches, 1);
}

static inline void kernel_end_launch(const struct kernel *kernel) {
    ASSERT_HELD(RANK_ENGINE);
    counter *launches = &kernel->program->launches;
    ASSERT(counter_read(launches) > 0);
    atomic_store_explicit(launches, counter_read(launches) - 1, memory_order_release);
}

/* A launch begins before its call gives up its reference, so the references are read first. */
static inline bool program_is_in_use(const struct program *program) {
    return atomic_load_explicit(&program->references, memory_order_acquire) ||
           atomic_load_explicit(&program->launches, memory_order_acquire);
}

/* Either of these two fills a zeroed program. On failure too, program_clear must follow. */
/* Takes over the reference to `built`, and asks the driver for its kernels and their signatures. */
clpool_status program_read(struct program *program, const struct device *device, cl_program built,
                           clpool_error *error);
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
