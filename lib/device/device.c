#include "lib/device/device.h"

#include "lib/base/basics.h"
#include "lib/base/process.h"
#include "lib/device/discovery.h"
#include "lib/device/event.h"
#include "lib/device/headroom.h"
#include "lib/device/signal_handlers.h"

#include <string.h>

static clpool_status device_in_context(cl_context context, cl_device_id *id, clpool_error *error) {
    cl_device_id members[256];
    size_t bytes = 0;
    TRY(driver_check(error, clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof members, members, &bytes),
                     "listing the devices of the given context"));
    size_t count = bytes / sizeof(cl_device_id);
    if (!*id && count != 1)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the context has %zu devices: name one in `device_id`",
                    count);
    if (!*id)
        *id = members[0];
    for (size_t i = 0; i < count; i++)
        if (members[i] == *id)
            return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_ARGUMENT, "`device_id` is not a device of the given context");
}

static clpool_status read_limits(struct device *device, clpool_error *error) {
    struct device_limits *limits = &device->limits;
    size_t extents[16] = {1, 1, 1};
    const struct device_query queries[] = {
        {CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &device->platform},
        {CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof extents, extents},
        {CL_DEVICE_MAX_PARAMETER_SIZE, sizeof(size_t), &limits->parameter_bytes},
        {CL_DEVICE_IMAGE2D_MAX_WIDTH, sizeof(size_t), &limits->image_2d[0]},
        {CL_DEVICE_IMAGE2D_MAX_HEIGHT, sizeof(size_t), &limits->image_2d[1]},
        {CL_DEVICE_IMAGE3D_MAX_WIDTH, sizeof(size_t), &limits->image_3d[0]},
        {CL_DEVICE_IMAGE3D_MAX_HEIGHT, sizeof(size_t), &limits->image_3d[1]},
        {CL_DEVICE_IMAGE3D_MAX_DEPTH, sizeof(size_t), &limits->image_3d[2]},
        {CL_DEVICE_ADDRESS_BITS, sizeof(cl_uint), &limits->address_bits},
    };
    const char *what = "reading the device's limits";
    TRY(driver_check(error, discovery_text(device->info.id, CL_DEVICE_VERSION, device->version), what));
    TRY(driver_check(error, discovery_query(device->info.id, queries, COUNT_OF(queries)), what));
    memcpy(limits->group_extent, extents, sizeof limits->group_extent);
    if (discovery_is_too_old(device->version))
        return FAIL(error, CLPOOL_ERROR_UNSUPPORTED, "%s offers %s; clpool needs OpenCL 1.2",
                    device->info.name, device->version);
    return CLPOOL_OK;
}

static clpool_status open_context(struct device *device, cl_context given, clpool_error *error) {
    if (given) {
        TRY(driver_check(error, clRetainContext(given), "retaining the given context"));
        device->context = given;
        return CLPOOL_OK;
    }
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)device->platform, 0};
    cl_int code;
    struct signal_handlers handlers;
    signal_handlers_save(&handlers);
    device->context = clCreateContext(properties, 1, &device->info.id, NULL, NULL, &code);
    signal_handlers_reclaim(&handlers);
    return driver_check(error, code, "creating an OpenCL context");
}

clpool_status device_open(struct device *device, const clpool_config *config, clpool_error *error) {
    process_watch_forks();
    mutex_init(&device->driver_lock, RANK_DRIVER);
    cl_device_id id = config->device_id;
    if (config->context)
        TRY(device_in_context(config->context, &id, error));
    else if (!id)
        TRY(discovery_choose(config->device, &id, error));
    TRY(discovery_describe(id, &device->info, error));
    TRY(read_limits(device, error));
    device->traits = driver_traits_of(&device->info);
    TRY(headroom_init(device, error));
    device->profiles = config->trace || config->timing;
    TRY(open_context(device, config->context, error));
    if (device->traits.reads_in_call)
        TRY(event_make_complete(device, &device->past_event, error));
    return device_create_queue(device, &device->service_queue, error);
}

clpool_status device_create_queue(const struct device *device, cl_command_queue *queue, clpool_error *error) {
    ASSERT(device->context);
    cl_int code;
    cl_command_queue_properties properties = device->profiles ? CL_QUEUE_PROFILING_ENABLE : 0;
    *queue = clCreateCommandQueue(device->context, device->info.id, properties, &code);
    return driver_check(error, code, "creating a command queue");
}

void device_close(struct device *device) {
    cl_event unawaited = atomic_exchange(&device->last_unawaited, NULL);
    if (unawaited) {
        clWaitForEvents(1, &unawaited);
        clReleaseEvent(unawaited);
    }
    if (device->past_event)
        clReleaseEvent(device->past_event);
    device->past_event = NULL;
    if (device->service_queue)
        clReleaseCommandQueue(device->service_queue);
    device->service_queue = NULL;
    if (device->context)
        clReleaseContext(device->context);
    device->context = NULL;
}

clpool_status device_retain_queue(const struct device *device, cl_command_queue queue, clpool_error *error) {
    cl_context context;
    TRY(driver_check(error,
                     clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL),
                     "inspecting the given queue"));
    if (context != device->context)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the queue belongs to another context than the pool's");
    return driver_check(error, clRetainCommandQueue(queue), "retaining the given queue");
}

void device_release_queue(cl_command_queue queue) {
    clReleaseCommandQueue(queue);
}
