/* A built program with all its kernels and their signatures. */
#ifndef LIB_KERNEL_PROGRAM_H
#define LIB_KERNEL_PROGRAM_H

#include "lib/base/list.h"
#include "lib/device/compiler.h"
#include "lib/kernel/program_key.h"

struct kernel {
    struct program *program;
    const char *name;
    struct compiled_kernel compiled;
    clpool_parameter_info *parameters;
    /* For each parameter of the kernel's own type, a size that the driver has taken; else 0. */
    _Atomic uint32_t *known_sizes;
};

struct program {
    struct link link; /* the build lock */
    struct program_key key;
    cl_program built;
    char *names; /* each with a terminator */
    size_t names_bytes;
    struct kernel *kernels;
    size_t kernel_count;
    clpool_parameter_info *parameters; /* of all kernels, in order */
    _Atomic uint32_t *known_sizes;
    size_t parameter_count;
    uint32_t references;  /* domain lock */
    uint64_t last_ticket; /* domain lock: no later step of the compute lane runs it */
};

/* These two fill a zeroed program. On failure too, program_clear must follow. */
clpool_status program_compile(struct program *program, const struct device *device, const char *source,
                              const char *options, const clpool_source *given, clpool_error *error);
/* False unless the payload is whole and the driver takes it. */
bool program_load(struct program *program, const struct device *device, const void *payload, size_t bytes,
                  const char *options);

/* What program_load takes, for host_free; or null. */
void *program_save(const struct program *program, const struct device *device, size_t *bytes);

/* Releases the driver's objects. Names and signatures stay for surviving handles. */
void program_unload(struct program *program);
/* Frees everything but the record, and leaves that as new but for its key. */
void program_clear(struct program *program);

clpool_status program_find_kernel(const struct program *program, const char *name, struct kernel **kernel,
                                  clpool_error *error);

#endif
