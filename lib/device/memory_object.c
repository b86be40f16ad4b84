#include "lib/device/memory_object.h"

#include "lib/base/basics.h"
#include "lib/base/element_type.h"
#include "lib/base/text.h"
#include "lib/device/event.h"
#include "lib/device/headroom.h"

#include <inttypes.h>

static const char blank_pixel[16];

cl_int memory_await_service(cl_int code, const cl_event *event) {
    if (code != CL_SUCCESS)
        return code;
    code = event_await(*event);
    if (code == CL_SUCCESS)
        code = event_state(*event);
    event_release(*event);
    return code;
}

/* Makes the driver allocate, where it does so as a command is enqueued. The command changes no byte, so
 * nothing has to wait for it. */
static cl_int allocate_unawaited(struct device *device, cl_mem memory) {
    cl_event event;
    cl_int code = clEnqueueMigrateMemObjects(device->service_queue, 1, &memory, 0, 0, NULL, &event);
    if (code != CL_SUCCESS)
        return code;
    cl_event before = atomic_exchange(&device->last_unawaited, event);
    if (before)
        event_release(before);
    return clFlush(device->service_queue);
}

clpool_status memory_keep_if_sound(struct device *device, cl_mem made, cl_int code, const char *what,
                                   cl_mem *memory, clpool_error *error) {
    if (code != CL_SUCCESS) {
        if (made)
            clReleaseMemObject(made);
        return driver_refusal(error, code, what);
    }
    atomic_fetch_add(&device->memory_objects_created, 1);
    *memory = made;
    return CLPOOL_OK;
}

clpool_status memory_create_buffer(struct device *device, uint64_t bytes, cl_mem *memory,
                                   clpool_error *error) {
    TRY(headroom_enter(device, bytes, error));
    cl_int code;
    cl_event event;
    cl_mem made = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (code == CL_SUCCESS && device->traits.runs_on_host_threads)
        code = allocate_unawaited(device, made);
    else if (code == CL_SUCCESS)
        code = memory_await_service(
            clEnqueueWriteBuffer(device->service_queue, made, CL_FALSE, 0, 1, blank_pixel, 0, NULL, &event),
            &event);
    headroom_leave(device);
    return memory_keep_if_sound(device, made, code, "allocating device memory", memory, error);
}

clpool_status memory_create_sub_buffer(struct device *device, cl_mem parent, uint64_t offset, uint64_t bytes,
                                       cl_mem *memory, clpool_error *error) {
    cl_int code;
    cl_buffer_region region = {offset, bytes};
    cl_mem made = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    return memory_keep_if_sound(device, made, code, "creating a sub-buffer", memory, error);
}

clpool_status memory_wrap(const struct device *device, void *address, uint64_t bytes, uint32_t access,
                          cl_mem *memory, clpool_error *error) {
    cl_int code;
    cl_mem_flags flags = CL_MEM_USE_HOST_PTR | (access & CLPOOL_WRITE ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY);
    *memory = clCreateBuffer(device->context, flags, bytes, address, &code);
    return driver_check(error, code, "wrapping host memory");
}

void memory_unmap(struct device *device, cl_mem memory, void *mapped) {
    cl_event event;
    memory_await_service(clEnqueueUnmapMemObject(device->service_queue, memory, mapped, 0, NULL, &event),
                         &event);
}

void memory_release(struct device *device, cl_mem memory, void *mapped) {
    if (mapped)
        memory_unmap(device, memory, mapped);
    atomic_fetch_add(&device->memory_objects_released, 1);
    clReleaseMemObject(memory);
}

static clpool_status inspect(cl_mem memory, cl_mem_info property, size_t bytes, void *value,
                             clpool_error *error) {
    return driver_check(error, clGetMemObjectInfo(memory, property, bytes, value, NULL),
                        "inspecting the given cl_mem");
}

clpool_status foreign_buffer_retain(const struct device *device, cl_mem memory, struct foreign_buffer *buffer,
                                    clpool_error *error) {
    cl_context context;
    cl_mem_object_type kind;
    cl_mem_flags flags;
    cl_mem parent;
    TRY(inspect(memory, CL_MEM_CONTEXT, sizeof(cl_context), &context, error));
    if (context != device->context)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the cl_mem belongs to another context than the pool's");
    TRY(inspect(memory, CL_MEM_TYPE, sizeof kind, &kind, error));
    if (kind != CL_MEM_OBJECT_BUFFER)
        return FAIL(error, CLPOOL_ERROR_TYPE, "the cl_mem is an image; only buffers can be adopted");
    TRY(inspect(memory, CL_MEM_FLAGS, sizeof flags, &flags, error));
    if (flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY))
        return FAIL(error, CLPOOL_ERROR_UNSUPPORTED,
                    "the cl_mem restricts host access (a CL_MEM_HOST_* flag)");
    TRY(inspect(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, error));
    *buffer = (struct foreign_buffer){.root = parent ? parent : memory};
    TRY(inspect(buffer->root, CL_MEM_FLAGS, sizeof flags, &flags, error));
    buffer->device_reads_only = (flags & CL_MEM_READ_ONLY) != 0;
    TRY(inspect(memory, CL_MEM_OFFSET, sizeof buffer->offset, &buffer->offset, error));
    TRY(inspect(memory, CL_MEM_SIZE, sizeof buffer->bytes, &buffer->bytes, error));
    TRY(inspect(buffer->root, CL_MEM_SIZE, sizeof buffer->root_bytes, &buffer->root_bytes, error));
    return driver_check(error, clRetainMemObject(buffer->root), "retaining the given cl_mem");
}

/* ---- Images ---- */

/* Returns 0 if OpenCL has no such channel. */
static cl_channel_type channel_type_of(const clpool_image_format *format) {
    static const cl_channel_type by_scalar[][2] = {
        [CLPOOL_CHAR] = {CL_SIGNED_INT8, CL_SNORM_INT8},
        [CLPOOL_UCHAR] = {CL_UNSIGNED_INT8, CL_UNORM_INT8},
        [CLPOOL_SHORT] = {CL_SIGNED_INT16, CL_SNORM_INT16},
        [CLPOOL_USHORT] = {CL_UNSIGNED_INT16, CL_UNORM_INT16},
        [CLPOOL_INT] = {CL_SIGNED_INT32},
        [CLPOOL_UINT] = {CL_UNSIGNED_INT32},
        [CLPOOL_HALF] = {CL_HALF_FLOAT},
        [CLPOOL_FLOAT] = {CL_FLOAT},
    };
    bool listed = format->channel_type < COUNT_OF(by_scalar) && format->normalized <= 1;
    return listed ? by_scalar[format->channel_type][format->normalized] : 0;
}

static cl_channel_order channel_order_of(const clpool_image_format *format) {
    static const cl_channel_order by_count[] = {[1] = CL_R, [2] = CL_RG, [4] = CL_RGBA};
    return format->channels < COUNT_OF(by_count) ? by_count[format->channels] : 0;
}

uint64_t image_pixel_bytes(const clpool_image_format *format) {
    return type_size(format->channel_type) * format->channels;
}

struct image_format_name image_format_name(const clpool_image_format *format) {
    struct image_format_name name;
    struct text text = text_into(name.text, sizeof name.text);
    text_add(&text, "%" PRIu32 "-channel %s%s, %" PRIu64 " x %" PRIu64, format->channels,
             format->normalized ? "normalized " : "", type_name(format->channel_type).text, format->width,
             format->height);
    if (format->depth)
        text_add(&text, " x %" PRIu64, format->depth);
    return name;
}

static clpool_status refuse_format(const struct device *device, const clpool_image_format *format,
                                   clpool_error *error) {
    return FAIL(error, CLPOOL_ERROR_UNSUPPORTED, "the image format (%s) is not supported by %s",
                image_format_name(format).text, device->info.name);
}

clpool_status image_format_check(const struct device *device, const clpool_image_format *format,
                                 clpool_error *error) {
    if (!device->info.has_images || !channel_type_of(format) || !channel_order_of(format))
        return refuse_format(device, format, error);
    if (!format->width || !format->height || format->depth == 1)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "an image (%s) needs a width and a height, and a depth of 0 (2D) or at least 2 (3D)",
                    image_format_name(format).text);
    const size_t *most = format->depth ? device->limits.image_3d : device->limits.image_2d;
    size_t most_depth = format->depth ? most[2] : 0;
    if (format->width > most[0] || format->height > most[1] || format->depth > most_depth)
        return FAIL(error, CLPOOL_ERROR_LIMIT, "the image (%s) exceeds the device's limit of %zu x %zu x %zu",
                    image_format_name(format).text, most[0], most[1], larger(1, most_depth));
    return CLPOOL_OK;
}

/* Not every driver refuses a format that it does not list. */
static clpool_status check_listed(const struct device *device, const clpool_image_format *format,
                                  cl_image_format wanted, cl_mem_object_type kind, clpool_error *error) {
    cl_image_format listed[512];
    cl_uint count = 0;
    TRY(driver_check(error,
                     clGetSupportedImageFormats(device->context, CL_MEM_READ_WRITE, kind, COUNT_OF(listed),
                                                listed, &count),
                     "listing the image formats"));
    for (size_t i = 0; i < smaller(count, COUNT_OF(listed)); i++)
        if (listed[i].image_channel_order == wanted.image_channel_order &&
            listed[i].image_channel_data_type == wanted.image_channel_data_type)
            return CLPOOL_OK;
    return refuse_format(device, format, error);
}

clpool_status memory_create_image(struct device *device, const clpool_image_format *format, cl_mem *memory,
                                  clpool_error *error) {
    cl_image_format wanted = {channel_order_of(format), channel_type_of(format)};
    cl_image_desc shape = {.image_type = format->depth ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D,
                           .image_width = format->width,
                           .image_height = format->height,
                           .image_depth = format->depth};
    TRY(check_listed(device, format, wanted, shape.image_type, error));
    uint64_t pixels = format->width * format->height * larger(1, format->depth);
    TRY(headroom_enter(device, pixels * image_pixel_bytes(format), error));
    cl_int code;
    cl_event event;
    cl_mem made = clCreateImage(device->context, CL_MEM_READ_WRITE, &wanted, &shape, NULL, &code);
    if (code == CL_SUCCESS && device->traits.runs_on_host_threads)
        code = allocate_unawaited(device, made);
    else if (code == CL_SUCCESS)
        code = memory_await_service(clEnqueueWriteImage(device->service_queue, made, CL_FALSE, (size_t[3]){0},
                                                        (size_t[3]){1, 1, 1}, 0, 0, blank_pixel, 0, NULL,
                                                        &event),
                                    &event);
    headroom_leave(device);
    if (!made && code == CL_IMAGE_FORMAT_NOT_SUPPORTED)
        return refuse_format(device, format, error);
    return memory_keep_if_sound(device, made, code, "allocating an image", memory, error);
}

clpool_status sampler_create(const struct device *device, const clpool_sampler_mode *mode,
                             cl_sampler *sampler, clpool_error *error) {
    static const cl_addressing_mode addressing[] = {CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP,
                                                    CL_ADDRESS_NONE, CL_ADDRESS_REPEAT,
                                                    CL_ADDRESS_MIRRORED_REPEAT};
    if (!device->info.has_images)
        return FAIL(error, CLPOOL_ERROR_UNSUPPORTED, "%s has no images, and so no samplers",
                    device->info.name);
    cl_int code;
    *sampler =
        clCreateSampler(device->context, mode->normalized_coordinates, addressing[mode->addressing],
                        mode->filter == CLPOOL_FILTER_LINEAR ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &code);
    return driver_check(error, code, "creating a sampler");
}

void sampler_release(cl_sampler sampler) {
    clReleaseSampler(sampler);
}
