/* The calls that create, query, retain and release objects. */
#include "tests/layer/internal.h"

#include <CL/cl_ext.h>
#include <string.h>
#include <unistd.h>

/* The body of a call that the layer only counts and fails. */
#define FORWARD(name, ...) return call_fails(LAYER_##name) ? LAYER_CALL_FAILURE : real()->name(__VA_ARGS__)

/* The value of a call that creates an object, and whose last parameter is `code`. */
#define CREATE(kind, name, ...)                                                                              \
    (call_fails(LAYER_##name) ? refuse(code, LAYER_CALL_FAILURE)                                             \
                              : track(kind, real()->name(__VA_ARGS__, code)))

#define RETAIN(kind, name, object)                                                                           \
    if (call_fails(LAYER_##name))                                                                            \
        return LAYER_CALL_FAILURE;                                                                           \
    object_retain(kind, object);                                                                             \
    return real()->name(object)

/* A failed release still releases: no caller could do anything else about it. */
#define RELEASE(kind, name, object)                                                                          \
    if (object_release(kind, object) >= 0)                                                                   \
        real()->name(object);                                                                                \
    return outcome(LAYER_##name)

static cl_int outcome(enum layer_function function) {
    return call_fails(function) ? LAYER_CALL_FAILURE : CL_SUCCESS;
}

static void *refuse(cl_int *code, cl_int failure) {
    if (code)
        *code = failure;
    return NULL;
}

static void *track(enum layer_kind kind, void *object) {
    object_add(kind, object);
    return object;
}

/* ---- Devices, contexts and queues ---- */

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
    FORWARD(clGetPlatformIDs, capacity, platforms, count);
}

/* The old GPU is known by the address of this, which is the real device that answers for it. */
static cl_device_id behind_old_gpu;
#define OLD_GPU ((cl_device_id)&behind_old_gpu)

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *devices,
                      cl_uint *count) {
    if (offers_old_gpu() &&
        real()->clGetDeviceIDs(platform, type, capacity - 1, devices + 1, count) == CL_SUCCESS) {
        behind_old_gpu = devices[1];
        devices[0] = OLD_GPU;
        ++*count;
        return CL_SUCCESS;
    }
    FORWARD(clGetDeviceIDs, platform, type, capacity, devices, count);
}

#define QUERY(name, object_type, name_type)                                                                  \
    cl_int name(object_type object, name_type what, size_t capacity, void *value, size_t *bytes) {           \
        FORWARD(name, object, what, capacity, value, bytes);                                                 \
    }

#define QUERY_PART(name, object_type, part_type)                                                             \
    cl_int name(object_type object, part_type part, cl_uint what, size_t capacity, void *value,              \
                size_t *bytes) {                                                                             \
        FORWARD(name, object, part, what, capacity, value, bytes);                                           \
    }

QUERY(clGetContextInfo, cl_context, cl_context_info)
QUERY(clGetCommandQueueInfo, cl_command_queue, cl_command_queue_info)
QUERY(clGetMemObjectInfo, cl_mem, cl_mem_info)
QUERY(clGetProgramInfo, cl_program, cl_program_info)
QUERY(clGetKernelInfo, cl_kernel, cl_kernel_info)
QUERY_PART(clGetProgramBuildInfo, cl_program, cl_device_id)
QUERY_PART(clGetKernelWorkGroupInfo, cl_kernel, cl_device_id)

cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint index, cl_kernel_arg_info what, size_t capacity,
                          void *value, size_t *bytes) {
    if (hides_signatures())
        return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
    FORWARD(clGetKernelArgInfo, kernel, index, what, capacity, value, bytes);
}

static cl_int answer(const void *known, size_t needed, size_t capacity, void *value, size_t *bytes) {
    if (value && capacity < needed)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, known, needed);
    if (bytes)
        *bytes = needed;
    return CL_SUCCESS;
}

static cl_int platform_query(cl_platform_id platform, cl_platform_info what, size_t capacity, void *value,
                             size_t *bytes) {
    const char *name = what == CL_PLATFORM_NAME ? layer_driver_name(posed_driver()) : NULL;
    return name ? answer(name, strlen(name) + 1, capacity, value, bytes)
                : real()->clGetPlatformInfo(platform, what, capacity, value, bytes);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t capacity, void *value,
                         size_t *bytes) {
    return call_fails(LAYER_clGetPlatformInfo) ? LAYER_CALL_FAILURE
                                               : platform_query(platform, what, capacity, value, bytes);
}

static cl_int amd_device_query(cl_device_id device, cl_device_info what, size_t capacity, void *value,
                               size_t *bytes) {
    static const char extensions[] = "cl_khr_byte_addressable_store cl_amd_device_attribute_query";
    const size_t free_kib[] = {memory_free() / 1024, memory_free() / 1024};
    switch (what) {
    case CL_DEVICE_TYPE:
        return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), capacity, value, bytes);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
        return answer(&(cl_bool){CL_FALSE}, sizeof(cl_bool), capacity, value, bytes);
    case CL_DEVICE_EXTENSIONS:
        return answer(extensions, sizeof extensions, capacity, value, bytes);
    case CL_DEVICE_GLOBAL_FREE_MEMORY_AMD:
        return answer(free_kib, sizeof free_kib, capacity, value, bytes);
    default:
        return real()->clGetDeviceInfo(device, what, capacity, value, bytes);
    }
}

static cl_int old_gpu_query(cl_device_info what, size_t capacity, void *value, size_t *bytes) {
    static const char version[] = "OpenCL 1.1 Mesa";
    if (what == CL_DEVICE_VERSION)
        return answer(version, sizeof version, capacity, value, bytes);
    return amd_device_query(behind_old_gpu, what, capacity, value, bytes);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t capacity, void *value,
                       size_t *bytes) {
    if (call_fails(LAYER_clGetDeviceInfo))
        return LAYER_CALL_FAILURE;
    if (device == OLD_GPU)
        return old_gpu_query(what, capacity, value, bytes);
    if (what == CL_DEVICE_IL_VERSION_KHR && source_for_spirv())
        return answer("SPIR-V_1.0", sizeof "SPIR-V_1.0", capacity, value, bytes);
    if (tells_free_memory())
        return amd_device_query(device, what, capacity, value, bytes);
    cl_int code = real()->clGetDeviceInfo(device, what, capacity, value, bytes);
    if (code == CL_SUCCESS && value && what == CL_DEVICE_TYPE && poses_as_gpu())
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (code == CL_SUCCESS && value && what == CL_DEVICE_HOST_UNIFIED_MEMORY && poses_as_discrete())
        *(cl_bool *)value = CL_FALSE;
    return code;
}

/* A pool makes its service queue straight after it has created or retained its context. */
static _Thread_local bool service_queue_is_next;

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *), void *data,
                           cl_int *code) {
    service_queue_is_next = true;
    return CREATE(LAYER_CONTEXT, clCreateContext, properties, count, devices, notify, data);
}

cl_int clRetainContext(cl_context context) {
    service_queue_is_next = true;
    RETAIN(LAYER_CONTEXT, clRetainContext, context);
}

cl_int clReleaseContext(cl_context context) {
    /* Real drivers take long over this, which gives a pool's thread time to look at what has gone. */
    if (posed_driver() == LAYER_NVIDIA_DRIVER)
        usleep(2000);
    RELEASE(LAYER_CONTEXT, clReleaseContext, context);
}

static bool device_needs_flush(cl_device_id device) {
    cl_platform_id platform = NULL;
    char name[256] = "";
    real()->clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    platform_query(platform, CL_PLATFORM_NAME, sizeof name, name, NULL);
    return strcmp(name, layer_driver_name(LAYER_NVIDIA_DRIVER)) != 0;
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *code) {
    cl_command_queue queue = CREATE(LAYER_QUEUE, clCreateCommandQueue, context, device, properties);
    if (queue)
        stream_open(queue, context, service_queue_is_next, device_needs_flush(device));
    service_queue_is_next = false;
    return queue;
}

cl_int clRetainCommandQueue(cl_command_queue queue) {
    RETAIN(LAYER_QUEUE, clRetainCommandQueue, queue);
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
    int left = object_release(LAYER_QUEUE, queue);
    stream_flush(queue);
    if (left == 0)
        stream_close(queue);
    if (left >= 0)
        real()->clReleaseCommandQueue(queue);
    return outcome(LAYER_clReleaseCommandQueue);
}

/* ---- Memory and samplers ---- */

static cl_mem track_memory(cl_mem memory, cl_mem_flags flags, cl_int *code) {
    size_t bytes = 0;
    bool pins_on_device = posed_driver() == LAYER_NVIDIA_DRIVER ||
                          (posed_driver() == LAYER_INTEL_DRIVER && poses_as_discrete());
    cl_mem_flags on_host =
        CL_MEM_USE_HOST_PTR | CL_MEM_FORCE_HOST_MEMORY_INTEL | (pins_on_device ? 0 : CL_MEM_ALLOC_HOST_PTR);
    if (memory && !(flags & on_host))
        real()->clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    if (!memory || memory_add(memory, bytes))
        return memory;
    real()->clReleaseMemObject(memory);
    return refuse(code, CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *code) {
    if (call_fails(LAYER_clCreateBuffer))
        return refuse(code, LAYER_CALL_FAILURE);
    bool wraps = flags & CL_MEM_USE_HOST_PTR;
    cl_mem_flags known = flags & ~(cl_mem_flags)CL_MEM_FORCE_HOST_MEMORY_INTEL;
    cl_mem made = real()->clCreateBuffer(context, wraps ? wrapper_begin(known) : known, bytes, host, code);
    made = track_memory(made, flags, code);
    if (wraps)
        memory_note_wrapped(made, host, bytes);
    return made;
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                     const cl_image_desc *shape, void *host, cl_int *code) {
    if (call_fails(LAYER_clCreateImage))
        return refuse(code, LAYER_CALL_FAILURE);
    return track_memory(real()->clCreateImage(context, flags, format, shape, host, code), flags, code);
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                         cl_int *code) {
    if (!object_check(LAYER_MEMORY, parent, LAYER_clCreateSubBuffer))
        return refuse(code, CL_INVALID_MEM_OBJECT);
    note_new_sub_buffer();
    cl_mem made = CREATE(LAYER_MEMORY, clCreateSubBuffer, parent, flags, type, region);
    history_change_sub_buffer(made);
    return made;
}

cl_int clRetainMemObject(cl_mem memory) {
    RETAIN(LAYER_MEMORY, clRetainMemObject, memory);
}

cl_int clReleaseMemObject(cl_mem memory) {
    if (layer_in_callback())
        violation("memory was released in a callback");
    history_change_sub_buffer(memory);
    gates_suspend();
    if (object_release(LAYER_MEMORY, memory) >= 0)
        real()->clReleaseMemObject(memory);
    gates_resume();
    return outcome(LAYER_clReleaseMemObject);
}

cl_int clSetMemObjectDestructorCallback(cl_mem memory, void(CL_CALLBACK *notify)(cl_mem, void *),
                                        void *data) {
    FORWARD(clSetMemObjectDestructorCallback, memory, notify, data);
}

cl_int clGetSupportedImageFormats(cl_context context, cl_mem_flags flags, cl_mem_object_type type,
                                  cl_uint capacity, cl_image_format *formats, cl_uint *count) {
    FORWARD(clGetSupportedImageFormats, context, flags, type, capacity, formats, count);
}

cl_sampler clCreateSampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                           cl_filter_mode filter, cl_int *code) {
    return CREATE(LAYER_SAMPLER, clCreateSampler, context, normalized, addressing, filter);
}

cl_int clReleaseSampler(cl_sampler sampler) {
    RELEASE(LAYER_SAMPLER, clReleaseSampler, sampler);
}

/* ---- Programs and kernels ---- */

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *code) {
    return CREATE(LAYER_PROGRAM, clCreateProgramWithSource, context, count, texts, lengths);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *lengths, const unsigned char **binaries, cl_int *statuses,
                                     cl_int *code) {
    return CREATE(LAYER_PROGRAM, clCreateProgramWithBinary, context, count, devices, lengths, binaries,
                  statuses);
}

typedef cl_program spirv_creator(cl_context context, const void *module, size_t bytes, cl_int *code);

/* The thread that looks this up calls it next. */
static _Thread_local spirv_creator *real_spirv_creator;

static cl_program create_from_spirv(cl_context context, const void *module, size_t bytes, cl_int *code) {
    const char *source = source_for_spirv();
    if (!source)
        return track(LAYER_PROGRAM, real_spirv_creator(context, module, bytes, code));
    return module && bytes ? clCreateProgramWithSource(context, 1, &source, NULL, code)
                           : refuse(code, CL_INVALID_VALUE);
}

/* This has no way to report a failure, so it is neither counted nor failed. */
void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    void *entry = real()->clGetExtensionFunctionAddressForPlatform(platform, name);
    if (strcmp(name, "clCreateProgramWithILKHR") != 0 || (!entry && !source_for_spirv()))
        return entry;
    real_spirv_creator = __extension__(spirv_creator *) entry;
    return __extension__(void *) create_from_spirv;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
    build_pass_hold();
    FORWARD(clBuildProgram, program, count, devices, options, notify, data);
}

cl_int clRetainProgram(cl_program program) {
    RETAIN(LAYER_PROGRAM, clRetainProgram, program);
}

cl_int clReleaseProgram(cl_program program) {
    RELEASE(LAYER_PROGRAM, clReleaseProgram, program);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *code) {
    return CREATE(LAYER_KERNEL, clCreateKernel, program, name);
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint capacity, cl_kernel *kernels, cl_uint *count) {
    if (call_fails(LAYER_clCreateKernelsInProgram))
        return LAYER_CALL_FAILURE;
    cl_uint made = 0;
    cl_int code = real()->clCreateKernelsInProgram(program, capacity, kernels, &made);
    for (cl_uint index = 0; code == CL_SUCCESS && kernels && index < made; index++)
        object_add(LAYER_KERNEL, kernels[index]);
    if (count)
        *count = made;
    return code;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
    if (call_fails(LAYER_clSetKernelArg))
        return LAYER_CALL_FAILURE;
    cl_int code = real()->clSetKernelArg(kernel, index, bytes, value);
    if (code == CL_SUCCESS)
        history_set_argument(kernel, index, bytes, value);
    return code;
}

cl_int clReleaseKernel(cl_kernel kernel) {
    RELEASE(LAYER_KERNEL, clReleaseKernel, kernel);
}

/* ---- Events ---- */

cl_event clCreateUserEvent(cl_context context, cl_int *code) {
    cl_event event = CREATE(LAYER_EVENT, clCreateUserEvent, context);
    history_add_user_event(event);
    return event;
}

cl_int clSetUserEventStatus(cl_event event, cl_int status) {
    if (call_fails(LAYER_clSetUserEventStatus))
        return LAYER_CALL_FAILURE;
    bool is_hidden = status < 0 && history_fail_user_event(event, status);
    return real()->clSetUserEventStatus(event, is_hidden ? CL_COMPLETE : status);
}

cl_int clRetainEvent(cl_event event) {
    RETAIN(LAYER_EVENT, clRetainEvent, event);
}

cl_int clReleaseEvent(cl_event event) {
    RELEASE(LAYER_EVENT, clReleaseEvent, event);
}
