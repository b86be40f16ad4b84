#include "lib/device/compiler.h"

#include "lib/base/basics.h"
#include "lib/base/element_type.h"
#include "lib/base/host_alloc.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <string.h>

/* The property says whether `object` is a kernel or a program. */
static cl_int query(const struct device *device, void *object, cl_uint property, size_t capacity, char *text,
                    size_t *bytes) {
    if (property == CL_KERNEL_FUNCTION_NAME)
        return clGetKernelInfo(object, property, capacity, text, bytes);
    if (property == CL_PROGRAM_BUILD_LOG || property == CL_PROGRAM_BUILD_OPTIONS)
        return clGetProgramBuildInfo(object, device->info.id, property, capacity, text, bytes);
    return clGetProgramInfo(object, property, capacity, text, bytes);
}

/* `text` is for host_free, on failure too. */
static clpool_status read_text(const struct device *device, void *object, cl_uint property, char **text,
                               const char *what, clpool_error *error) {
    size_t bytes = 0;
    TRY(driver_check(error, query(device, object, property, 0, NULL, &bytes), what));
    if (!(*text = host_alloc(bytes + 1)))
        return FAIL_HOST_MEMORY(error, what);
    return driver_check(error, bytes ? query(device, object, property, bytes, *text, NULL) : CL_SUCCESS,
                        what);
}

/* Returns the log, for host_free, or null. */
static char *read_log(const struct device *device, cl_program program) {
    char *log = NULL;
    (void)read_text(device, program, CL_PROGRAM_BUILD_LOG, &log, "reading the log", NULL);
    return log;
}

static clpool_status refuse_build(cl_int code, const struct code *given, const char *log,
                                  clpool_error *error) {
    const char *options = given->options;
    /* This is all that rusticl says of a bad option. */
    bool never_started = strstr(log, "create Clang invocation") != NULL;
    bool is_invalid =
        code == CL_INVALID_BINARY || code == CL_INVALID_VALUE || code == CL_BUILD_PROGRAM_FAILURE;
    if (is_invalid && given->form != CODE_TEXT)
        error_record(error, CLPOOL_ERROR_BUILD, "the driver refuses the %s:\n%s",
                     given->form == CODE_SPIRV ? "SPIR-V module"
                                               : "binary, which may be for another device or driver",
                     log);
    else if (code == CL_INVALID_BUILD_OPTIONS || (code == CL_BUILD_PROGRAM_FAILURE && never_started))
        error_record(error, CLPOOL_ERROR_BUILD, "the compiler refuses the options \"%s\":\n%s", options, log);
    else if (code == CL_BUILD_PROGRAM_FAILURE)
        error_record(error, CLPOOL_ERROR_BUILD, "the program does not compile:\n%s", log);
    else
        return driver_refusal(error, code, "building the program");
    if (error)
        error->cl_code = code;
    return CLPOOL_ERROR_BUILD;
}

/* NVIDIA's assembler chokes on the empty signature of a kernel without parameters. */
static bool failed_over_signatures(const struct device *device, cl_program program) {
    char *log = read_log(device, program);
    bool did = log && strstr(log, "ptxas") && strstr(log, "Parsing error");
    host_free(log);
    return did;
}

/* The loader of OpenCL 1.2 has no entry for this, so the platform is asked for that of cl_khr_il_program. */
static clpool_status create_from_spirv(const struct device *device, const struct code *given,
                                       cl_program *made, cl_int *code, clpool_error *error) {
    cl_program(CL_API_CALL * create)(cl_context, const void *, size_t, cl_int *) = NULL;
    void *entry = device->info.has_spirv
                      ? clGetExtensionFunctionAddressForPlatform(device->platform, "clCreateProgramWithILKHR")
                      : NULL;
    if (!entry)
        return FAIL(error, CLPOOL_ERROR_UNSUPPORTED,
                    "%s takes no SPIR-V (cl_khr_il_program); build from source instead", device->info.name);
    memcpy((void *)&create, (const void *)&entry, sizeof create);
    *made = create(device->context, given->data, given->bytes, code);
    return CLPOOL_OK;
}

static clpool_status create_program(const struct device *device, const struct code *given, cl_program *made,
                                    clpool_error *error) {
    cl_int code;
    const char *text = given->data;
    const unsigned char *binary = given->data;
    if (given->form == CODE_TEXT)
        *made = clCreateProgramWithSource(device->context, 1, &text, NULL, &code);
    else if (given->form == CODE_BINARY)
        *made = clCreateProgramWithBinary(device->context, 1, &device->info.id, &given->bytes, &binary, NULL,
                                          &code);
    else
        TRY(create_from_spirv(device, given, made, &code, error));
    return code == CL_SUCCESS ? CLPOOL_OK : refuse_build(code, given, "(no log)", error);
}

clpool_status compiler_build(const struct device *device, const struct code *given, cl_program *program,
                             clpool_error *error) {
    const size_t skipped = strlen(SIGNATURES_OPTION);
    cl_program made;
    TRY(create_program(device, given, &made, error));
    cl_int code = clBuildProgram(made, 1, &device->info.id, given->options, NULL, NULL);
    if (code == CL_BUILD_PROGRAM_FAILURE && strncmp(given->options, SIGNATURES_OPTION, skipped) == 0 &&
        failed_over_signatures(device, made))
        code = clBuildProgram(made, 1, &device->info.id, given->options + skipped, NULL, NULL);
    char *log = code != CL_SUCCESS || given->log_capacity ? read_log(device, made) : NULL;
    text_copy(given->log, given->log_capacity, log ? log : "");
    clpool_status status = CLPOOL_OK;
    if (code == CL_SUCCESS) {
        *program = made;
    } else {
        status = refuse_build(code, given, log ? log : "(no log)", error);
        clReleaseProgram(made);
    }
    host_free(log);
    return status;
}

clpool_status compiler_inspect_kernel(const struct device *device, cl_kernel kernel, cl_program *program,
                                      char **name, clpool_error *error) {
    const char *what = "inspecting the given kernel";
    cl_context context;
    TRY(driver_check(error, clGetKernelInfo(kernel, CL_KERNEL_CONTEXT, sizeof(cl_context), &context, NULL),
                     what));
    if (context != device->context)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the kernel belongs to another context than the pool's");
    TRY(driver_check(error, clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), program, NULL),
                     what));
    cl_build_status built = CL_BUILD_NONE;
    cl_int code =
        clGetProgramBuildInfo(*program, device->info.id, CL_PROGRAM_BUILD_STATUS, sizeof built, &built, NULL);
    TRY(driver_check(error, code == CL_INVALID_DEVICE ? CL_SUCCESS : code, what));
    if (built != CL_BUILD_SUCCESS)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "the kernel's program is not built for the pool's device, %s", device->info.name);
    return read_text(device, kernel, CL_KERNEL_FUNCTION_NAME, name, what, error);
}

clpool_status compiler_recall_source(const struct device *device, cl_program program, char **source,
                                     char **options, clpool_error *error) {
    const char *what = "inspecting the given kernel's program";
    TRY(read_text(device, program, CL_PROGRAM_BUILD_OPTIONS, options, what, error));
    TRY(read_text(device, program, CL_PROGRAM_SOURCE, source, what, error));
    if (!**source) {
        host_free(*source);
        *source = NULL;
    }
    return CLPOOL_OK;
}

void *compiler_binary(const struct device *device, cl_program program, size_t header_bytes,
                      size_t *binary_bytes) {
    /* The answers cover every device of the context. */
    enum { MAX_DEVICES = 64 };
    cl_device_id ids[MAX_DEVICES] = {0};
    size_t sizes[MAX_DEVICES] = {0};
    unsigned char *binaries[MAX_DEVICES] = {0};
    size_t listed;
    if (clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof ids, ids, &listed) != CL_SUCCESS ||
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, listed, sizes, NULL) != CL_SUCCESS)
        return NULL;
    size_t ours = MAX_DEVICES;
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        if (sizes[i] && ids[i] != device->info.id)
            return NULL; /* Not every driver honours a null pointer for a binary that is not wanted. */
        ours = sizes[i] ? i : ours;
    }
    unsigned char *room = ours < MAX_DEVICES ? host_alloc(header_bytes + sizes[ours] + 1) : NULL;
    if (!room)
        return NULL;
    binaries[ours] = room + header_bytes;
    *binary_bytes = sizes[ours];
    if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, listed, binaries, NULL) == CL_SUCCESS)
        return room;
    host_free(room);
    return NULL;
}

/* PTX declares a variable in the global state space as ".global .align", where a pointer parameter has
 * ".ptr .global .align". The compiler's own strings and tables count too, which errs on the safe side. */
static bool ptx_may_have_variables(const struct device *device, cl_program program) {
    static const char pointer[] = ".ptr ";
    size_t bytes;
    char *ptx = compiler_binary(device, program, strlen(pointer), &bytes);
    if (!ptx)
        return true;
    const char *at = strstr(ptx + strlen(pointer), ".global .");
    while (at && memcmp(at - strlen(pointer), pointer, strlen(pointer)) == 0)
        at = strstr(at + 1, ".global .");
    bool found = at != NULL;
    host_free(ptx);
    return found;
}

/* Such variables need OpenCL C 2.0 or later, which must be asked for, except of NVIDIA's compiler. The query
 * for their size is no help, since both PoCL and NVIDIA answer 0. */
bool compiler_may_have_variables(const struct device *device, cl_program program, const char *options) {
    if (device->traits.binary_is_ptx)
        return ptx_may_have_variables(device, program);
    for (const char *at = options; (at = strcasestr(at, "-cl-std=")); at++)
        if (strncasecmp(at, "-cl-std=CL1.", strlen("-cl-std=CL1.")) != 0)
            return true;
    return false;
}

clpool_status compiler_kernel_names(cl_program program, char **names, clpool_error *error) {
    return read_text(NULL, program, CL_PROGRAM_KERNEL_NAMES, names, "listing the program's kernels", error);
}

clpool_status compiler_retain_program(cl_program program, clpool_error *error) {
    return driver_check(error, clRetainProgram(program), "retaining the given kernel's program");
}

void compiler_release_program(cl_program program) {
    clReleaseProgram(program);
}

static cl_int group_info(const struct device *device, cl_kernel kernel, cl_kernel_work_group_info property,
                         size_t bytes, void *value) {
    return clGetKernelWorkGroupInfo(kernel, device->info.id, property, bytes, value, NULL);
}

clpool_status compiler_required_group(const struct device *device, cl_program program, const char *name,
                                      size_t group[3]) {
    cl_int code;
    cl_kernel kernel = clCreateKernel(program, name, &code);
    if (code == CL_SUCCESS) {
        code = group_info(device, kernel, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, 3 * sizeof *group, group);
        clReleaseKernel(kernel);
    }
    return driver_check(NULL, code, "reading a work-group size");
}

clpool_status compiler_create_kernel(const struct device *device, cl_program program, const char *name,
                                     struct compiled_kernel *compiled, clpool_error *error) {
    cl_int code;
    cl_kernel kernel = compiled->kernel = clCreateKernel(program, name, &code);
    if (code == CL_SUCCESS)
        code = clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof(cl_uint), &compiled->parameter_count, NULL);
    if (code == CL_SUCCESS)
        code =
            group_info(device, kernel, CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t), &compiled->max_group_size);
    if (code == CL_SUCCESS)
        code = group_info(device, kernel, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                          sizeof compiled->required_group_size, compiled->required_group_size);
    if (code == CL_SUCCESS)
        code = group_info(device, kernel, CL_KERNEL_LOCAL_MEM_SIZE, sizeof(cl_ulong), &compiled->local_bytes);
    if (code == CL_SUCCESS)
        code = group_info(device, kernel, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, sizeof(size_t),
                          &compiled->preferred_group_multiple);
    TRY(driver_check(error, code, "creating a kernel"));
    compiled->releases = &device->memory_objects_released;
    compiled->set = host_alloc((compiled->parameter_count + 1) * sizeof *compiled->set);
    return compiled->set ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "a kernel");
}

void compiler_release_kernel(struct compiled_kernel *compiled) {
    if (compiled->kernel)
        clReleaseKernel(compiled->kernel);
    host_free(compiled->set);
}

static cl_int parameter_text(cl_kernel kernel, cl_uint index, cl_kernel_arg_info property, char *text) {
    char whole[4096] = "";
    cl_int code = clGetKernelArgInfo(kernel, index, property, sizeof whole - 1, whole, NULL);
    text_copy(text, CLPOOL_MAX_NAME, whole);
    return code;
}

struct qualifiers {
    cl_kernel_arg_address_qualifier space;
    cl_kernel_arg_access_qualifier image_access;
    cl_kernel_arg_type_qualifier type;
};

static void classify(clpool_parameter_info *info, struct qualifiers qualifiers) {
    bool is_2d = strcmp(info->type_name, "image2d_t") == 0;
    bool is_pointer = strchr(info->type_name, '*') != NULL;
    info->type = type_parse(info->type_name);
    info->element_bytes = (uint32_t)type_size(info->type);
    if (is_2d || strcmp(info->type_name, "image3d_t") == 0) {
        info->kind = is_2d ? CLPOOL_PARAMETER_IMAGE_2D : CLPOOL_PARAMETER_IMAGE_3D;
        info->access = qualifiers.image_access == CL_KERNEL_ARG_ACCESS_READ_ONLY    ? CLPOOL_READ
                       : qualifiers.image_access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY ? CLPOOL_WRITE
                                                                                    : CLPOOL_READ_WRITE;
    } else if (strcmp(info->type_name, "sampler_t") == 0) {
        info->kind = CLPOOL_PARAMETER_SAMPLER;
    } else if (qualifiers.image_access != CL_KERNEL_ARG_ACCESS_NONE && !is_pointer && !info->type) {
        info->kind = CLPOOL_PARAMETER_UNKNOWN; /* It is an image behind a typedef. */
        info->access = CLPOOL_READ_WRITE;
    } else if (qualifiers.space == CL_KERNEL_ARG_ADDRESS_GLOBAL) {
        info->kind = CLPOOL_PARAMETER_GLOBAL;
        info->access = qualifiers.type & CL_KERNEL_ARG_TYPE_CONST ? CLPOOL_READ : CLPOOL_READ_WRITE;
    } else if (qualifiers.space == CL_KERNEL_ARG_ADDRESS_CONSTANT) {
        info->kind = CLPOOL_PARAMETER_CONSTANT;
        info->access = CLPOOL_READ;
    } else {
        info->kind =
            qualifiers.space == CL_KERNEL_ARG_ADDRESS_LOCAL ? CLPOOL_PARAMETER_LOCAL : CLPOOL_PARAMETER_VALUE;
    }
}

static cl_int read_qualifiers(cl_kernel kernel, cl_uint index, struct qualifiers *found) {
    cl_int code = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof found->space,
                                     &found->space, NULL);
    if (code == CL_SUCCESS)
        code = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof found->image_access,
                                  &found->image_access, NULL);
    if (code == CL_SUCCESS)
        code = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof found->type,
                                  &found->type, NULL);
    return code;
}

/* Of SPIR-V, a driver may know a parameter's name and not its type, or the reverse. */
clpool_status compiler_describe_parameter(cl_kernel kernel, cl_uint index, clpool_parameter_info *info,
                                          clpool_error *error) {
    *info = (clpool_parameter_info){.size = sizeof *info};
    struct qualifiers found;
    cl_int code = parameter_text(kernel, index, CL_KERNEL_ARG_NAME, info->name);
    if (!*info->name)
        (void)snprintf(info->name, sizeof info->name, "#%u", index);
    if (code == CL_SUCCESS || code == CL_KERNEL_ARG_INFO_NOT_AVAILABLE)
        code = parameter_text(kernel, index, CL_KERNEL_ARG_TYPE_NAME, info->type_name);
    if (code == CL_SUCCESS)
        code = read_qualifiers(kernel, index, &found);
    if (code == CL_SUCCESS && *info->type_name)
        classify(info, found);
    else
        info->access = CLPOOL_READ_WRITE;
    return driver_check(error, code == CL_KERNEL_ARG_INFO_NOT_AVAILABLE ? CL_SUCCESS : code,
                        "reading a kernel's signature");
}

cl_int compiler_try_argument(struct device *device, struct compiled_kernel *compiled, cl_uint index,
                             size_t bytes, const void *value) {
    ASSERT(index < compiled->parameter_count);
    device_lock_driver(device);
    compiled->set[index].bytes = 0;
    cl_int code = clSetKernelArg(compiled->kernel, index, bytes, value);
    device_unlock_driver(device);
    return code;
}
