/* The driver's compiler: programs, their binaries, their kernels and those kernels' signatures. */
#ifndef LIB_DEVICE_COMPILER_H
#define LIB_DEVICE_COMPILER_H

#include "lib/device/device.h"

#define SIGNATURES_OPTION "-cl-kernel-arg-info"

/* `options` begin with SIGNATURES_OPTION. `log` receives the compiler's log, and may have no capacity. */
clpool_status compiler_build(const struct device *device, const char *source, const char *options, char *log,
                             size_t log_capacity, cl_program *program, clpool_error *error);

/* Null if the driver will not have the binary. It must be whole: PoCL crashes on a truncated one. */
cl_program compiler_load(const struct device *device, const void *binary, size_t bytes, const char *options);

/* The binary, after `header_bytes` of room for the caller, for host_free; or null. */
void *compiler_binary(const struct device *device, cl_program program, size_t header_bytes,
                      size_t *binary_bytes);

/* The kernels' names between semicolons, for host_free. */
clpool_status compiler_kernel_names(cl_program program, char **names, clpool_error *error);
void compiler_release_program(cl_program program);

/* What an argument was last set to, if that is 8 bytes or fewer; else `bytes` is 0. */
struct set_argument {
    uint64_t value, bytes;
};

struct compiled_kernel {
    cl_kernel kernel;
    cl_uint parameter_count;
    size_t max_group_size, required_group_size[3];
    cl_ulong local_bytes; /* declared inside the kernel */

    /* These need the lock of command_enqueue. Once any cl_mem has been released, an equal value may stand for
     * another object. */
    struct set_argument *set;
    uint64_t releases_when_set;
    const _Atomic uint64_t *releases;
};

/* On failure too, call compiler_release_kernel. */
clpool_status compiler_create_kernel(const struct device *device, cl_program program, const char *name,
                                     struct compiled_kernel *compiled, clpool_error *error);
void compiler_release_kernel(const struct compiled_kernel *compiled);

/* Works on programs built from source. Where the driver does not tell, the kind is unknown. */
clpool_status compiler_describe_parameter(cl_kernel kernel, cl_uint index, clpool_parameter_info *info,
                                          clpool_error *error);

/* Sets one argument, to learn whether the driver takes its size. Needs the lock of command_enqueue. */
cl_int compiler_try_argument(const struct compiled_kernel *compiled, cl_uint index, size_t bytes,
                             const void *value);

#endif
