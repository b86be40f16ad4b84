/* The driver's compiler: programs, their binaries, their kernels and those kernels' signatures. */
#ifndef LIB_DEVICE_COMPILER_H
#define LIB_DEVICE_COMPILER_H

#include "lib/base/lock.h"
#include "lib/device/device.h"

#define SIGNATURES_OPTION "-cl-kernel-arg-info"

enum code_form { CODE_TEXT, CODE_SPIRV, CODE_BINARY };

struct code {
    enum code_form form;
    const void *data;
    /* Text has a terminator instead. A binary must be whole: PoCL crashes on a truncated one. */
    size_t bytes;
    const char *options;
    char *log; /* This receives the compiler's log, and may have no capacity. */
    size_t log_capacity;
};

/* Sets `program` only on success. */
clpool_status compiler_build(const struct device *device, const struct code *given, cl_program *program,
                             clpool_error *error);

/* Checks that the caller's kernel can run on the device. Gives its program, unretained, and its name, for
 * host_free on failure too. */
clpool_status compiler_inspect_kernel(const struct device *device, cl_kernel kernel, cl_program *program,
                                      char **name, clpool_error *error);

/* Gives what a program was built from, for host_free on failure too. `source` is null unless it was text. */
clpool_status compiler_recall_source(const struct device *device, cl_program program, char **source,
                                     char **options, clpool_error *error);

/* Returns the binary, for host_free, or null. It has `header_bytes` of room for the caller before it, and a
 * terminator after it. */
void *compiler_binary(const struct device *device, cl_program program, size_t header_bytes,
                      size_t *binary_bytes);

/* Whether the program may have variables at program scope, through which its kernels share data that no
 * argument shows. When in doubt, the answer is yes. */
bool compiler_may_have_variables(const struct device *device, cl_program program, const char *options);

/* Gives the kernels' names between semicolons, for host_free. */
clpool_status compiler_kernel_names(cl_program program, char **names, clpool_error *error);
clpool_status compiler_retain_program(cl_program program, clpool_error *error);
void compiler_release_program(cl_program program);

/* Gives the work-group size that the source fixes for a kernel, or zeros. */
clpool_status compiler_required_group(const struct device *device, cl_program program, const char *name,
                                      size_t group[3]);

/* This is what an argument was last set to. If that was longer than 8 bytes, `bytes` is 0. */
struct set_argument {
    uint64_t value, bytes;
};

struct compiled_kernel {
    cl_kernel kernel;
    cl_uint parameter_count;
    size_t max_group_size, preferred_group_multiple, required_group_size[3];
    cl_ulong local_bytes; /* The kernel itself declares this much local memory. */

    /* The driver's lock guards the rest, and the arguments that the driver holds. Once any cl_mem has been
     * released, an equal value may stand for another object, so `set` is then forgotten. */
    struct set_argument *set;
    uint64_t releases_when_set;
    const _Atomic uint64_t *releases;
};

/* On failure too, call compiler_release_kernel. */
clpool_status compiler_create_kernel(const struct device *device, cl_program program, const char *name,
                                     struct compiled_kernel *compiled, clpool_error *error);
void compiler_release_kernel(struct compiled_kernel *compiled);

/* Where the driver does not tell, the kind is unknown. It gives only the name of a typedef or a struct. */
clpool_status compiler_describe_parameter(cl_kernel kernel, cl_uint index, clpool_parameter_info *info,
                                          clpool_error *error);

/* Sets one argument, to learn whether the driver takes its size. */
cl_int compiler_try_argument(struct device *device, struct compiled_kernel *compiled, cl_uint index,
                             size_t bytes, const void *value);

#endif
