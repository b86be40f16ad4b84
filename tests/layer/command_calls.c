/* The calls that enqueue a command. Each is checked, may be refused, waits behind its gate, and may be
 * swapped for a marker that reports failure. */
#include "tests/layer/internal.h"

#include <stdatomic.h>
#include <stdlib.h>

struct command {
    /* As the caller gave them. */
    enum layer_function function;
    cl_command_queue queue;
    cl_bool blocking;
    cl_mem read, written; /* Either may be null. */
    cl_kernel kernel;
    cl_uint given_count;
    const cl_event *given_waits;
    cl_event *result;
    /* For the driver. */
    cl_int failure;
    cl_uint wait_count;
    cl_event *waits;
    cl_event gate;
    cl_event event;
};

static unsigned hold_kind_of(enum layer_function function) {
    switch (function) {
    case LAYER_clEnqueueWriteBuffer:
    case LAYER_clEnqueueWriteBufferRect:
    case LAYER_clEnqueueWriteImage:
    case LAYER_clEnqueueUnmapMemObject:
        return LAYER_UPLOADS;
    case LAYER_clEnqueueReadBuffer:
    case LAYER_clEnqueueReadBufferRect:
    case LAYER_clEnqueueReadImage:
    case LAYER_clEnqueueMapBuffer:
        return LAYER_DOWNLOADS;
    case LAYER_clEnqueueMigrateMemObjects:
        return 0;
    default:
        return LAYER_COMPUTE;
    }
}

static cl_int command_check_memory(struct command *command, cl_mem memory) {
    enum layer_refusal refusal = LAYER_AT_CREATION;
    if (!memory)
        return CL_SUCCESS;
    if (!object_check(LAYER_MEMORY, memory, command->function))
        return CL_INVALID_MEM_OBJECT;
    if (memory_commit(memory, &refusal))
        return CL_SUCCESS;
    command->failure = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return refusal == LAYER_AT_FIRST_EXECUTION ? CL_SUCCESS : command->failure;
}

/* A real GPU with memory of its own is discrete under any pose. */
static bool is_integrated(cl_command_queue queue) {
    cl_device_id device = NULL;
    cl_bool shares_memory = CL_FALSE;
    real()->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL);
    real()->clGetDeviceInfo(device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof shares_memory, &shares_memory,
                            NULL);
    return shares_memory && !poses_as_discrete();
}

static bool intel_would_block(const struct command *command) {
    if (command->function == LAYER_clEnqueueMapBuffer)
        return command->given_count > 0 && is_integrated(command->queue);
    return hold_kind_of(command->function) == LAYER_DOWNLOADS && command->given_count == 0;
}

static cl_int command_check(struct command *command) {
    if (command->blocking ? !excuses_blocking()
                          : posed_driver() == LAYER_INTEL_DRIVER && intel_would_block(command))
        violation("%s was called to block", layer_function_name(command->function));
    if (!object_check(LAYER_QUEUE, command->queue, command->function))
        return CL_INVALID_COMMAND_QUEUE;
    for (cl_uint index = 0; index < command->given_count; index++)
        if (!object_check(LAYER_EVENT, command->given_waits[index], command->function))
            return CL_INVALID_EVENT_WAIT_LIST;
    cl_int code = command_check_memory(command, command->read);
    return code == CL_SUCCESS ? command_check_memory(command, command->written) : code;
}

static cl_int command_begin(struct command *command) {
    cl_int code = call_fails(command->function) ? LAYER_CALL_FAILURE : command_check(command);
    if (code != CL_SUCCESS)
        return code;
    if (command_fails(command->function))
        command->failure = LAYER_COMMAND_FAILURE;
    if (!command->failure)
        command->failure = history_queue_failure(command->queue);
    command->gate = command->blocking ? NULL : gate_make(command->queue, hold_kind_of(command->function));
    command->wait_count = command->given_count + (command->gate != NULL);
    if (command->wait_count > 0)
        command->waits = record_alloc(command->wait_count * sizeof(cl_event));
    for (cl_uint index = 0; index < command->wait_count; index++)
        command->waits[index] = index < command->given_count ? command->given_waits[index] : command->gate;
    return CL_SUCCESS;
}

static cl_int command_end(struct command *command, cl_int code) {
    free(command->waits);
    if (command->gate)
        real()->clReleaseEvent(command->gate);
    if (code != CL_SUCCESS)
        return code;
    history_add(&(struct enqueued){command->function, command->queue, command->read, command->written,
                                   command->kernel, command->given_count, command->given_waits,
                                   command->result ? command->event : NULL, command->failure});
    if (!command->result)
        return real()->clReleaseEvent(command->event);
    object_add(LAYER_EVENT, command->event);
    if (command->failure)
        event_mark_failed(command->event, command->failure);
    *command->result = command->event;
    return CL_SUCCESS;
}

static cl_int enqueue_stand_in(struct command *command) {
    return real()->clEnqueueMarkerWithWaitList(command->queue, command->wait_count, command->waits,
                                               &command->event);
}

/* Every function here ends in these parameters, and calls the first `queue`. */
#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *event
#define COMMAND(name, ...)                                                                                   \
    {                                                                                                        \
        .function = LAYER_##name, .queue = queue, .given_count = wait_count, .given_waits = waits,           \
        .result = event, __VA_ARGS__                                                                         \
    }
#define REAL_WAITS command.wait_count, command.waits, &command.event

/* Enqueues `command`, which does nothing if it is to fail, and returns. */
#define RUN(name, ...)                                                                                       \
    cl_int code = command_begin(&command);                                                                   \
    if (code != CL_SUCCESS)                                                                                  \
        return code;                                                                                         \
    return command_end(&command,                                                                             \
                       command.failure ? enqueue_stand_in(&command) : real()->name(__VA_ARGS__, REAL_WAITS))

#define ENQUEUE(name, blocks, source, target, ...)                                                           \
    struct command command = COMMAND(name, .blocking = (blocks), .read = (source), .written = (target));     \
    RUN(name, __VA_ARGS__)

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem from, cl_bool blocking, size_t offset, size_t bytes,
                           void *to, WAITS) {
    ENQUEUE(clEnqueueReadBuffer, blocking, from, NULL, queue, from, blocking, offset, bytes, to);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem to, cl_bool blocking, size_t offset, size_t bytes,
                            const void *from, WAITS) {
    ENQUEUE(clEnqueueWriteBuffer, blocking, NULL, to, queue, to, blocking, offset, bytes, from);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t bytes, WAITS) {
    ENQUEUE(clEnqueueCopyBuffer, CL_FALSE, from, to, queue, from, to, from_offset, to_offset, bytes);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem to, const void *pattern, size_t pattern_bytes,
                           size_t offset, size_t bytes, WAITS) {
    ENQUEUE(clEnqueueFillBuffer, CL_FALSE, NULL, to, queue, to, pattern, pattern_bytes, offset, bytes);
}

/* NVIDIA refuses a box that begins within a wrapper and ends beyond it. Pixels count as one byte wide here.
 */
static bool refuses_box(const void *host, const size_t *extent, size_t row, size_t slice) {
    uintptr_t wrapped_end = posed_driver() == LAYER_NVIDIA_DRIVER ? memory_wrapped_end(host) : 0;
    return wrapped_end &&
           (uintptr_t)host + (extent[2] - 1) * slice + (extent[1] - 1) * row + extent[0] > wrapped_end;
}

/* An image has no pitch to compare, so its caller passes the other end's twice. */
static void check_square(const size_t *extent, size_t pixel, size_t first_row, size_t second_row) {
    if (posed_driver() == LAYER_MESA_DRIVER && first_row == second_row && extent[1] * pixel == first_row &&
        extent[0] != extent[1] && extent[1] > 1)
        violation("a box of %zu rows was taken for one range", extent[1]);
}

static size_t pixel_bytes_of(cl_mem image) {
    size_t bytes = 0;
    real()->clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof bytes, &bytes, NULL);
    return bytes;
}

#define RECT_PARAMETERS                                                                                      \
    const size_t *first_origin, const size_t *second_origin, const size_t *extent, size_t first_row,         \
        size_t first_slice, size_t second_row, size_t second_slice
#define RECT_ARGUMENTS first_origin, second_origin, extent, first_row, first_slice, second_row, second_slice

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem from, cl_bool blocking, RECT_PARAMETERS,
                               void *to, WAITS) {
    if (refuses_box(to, extent, second_row, second_slice))
        return CL_INVALID_VALUE;
    check_square(extent, 1, first_row, second_row);
    ENQUEUE(clEnqueueReadBufferRect, blocking, from, NULL, queue, from, blocking, RECT_ARGUMENTS, to);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem to, cl_bool blocking, RECT_PARAMETERS,
                                const void *from, WAITS) {
    if (refuses_box(from, extent, second_row, second_slice))
        return CL_INVALID_VALUE;
    check_square(extent, 1, first_row, second_row);
    ENQUEUE(clEnqueueWriteBufferRect, blocking, NULL, to, queue, to, blocking, RECT_ARGUMENTS, from);
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to, RECT_PARAMETERS, WAITS) {
    check_square(extent, 1, first_row, second_row);
    ENQUEUE(clEnqueueCopyBufferRect, CL_FALSE, from, to, queue, from, to, RECT_ARGUMENTS);
}

cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem from, cl_bool blocking, const size_t *origin,
                          const size_t *extent, size_t row, size_t slice, void *to, WAITS) {
    if (refuses_box(to, extent, row, slice))
        return CL_INVALID_VALUE;
    check_square(extent, pixel_bytes_of(from), row, row);
    ENQUEUE(clEnqueueReadImage, blocking, from, NULL, queue, from, blocking, origin, extent, row, slice, to);
}

cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem to, cl_bool blocking, const size_t *origin,
                           const size_t *extent, size_t row, size_t slice, const void *from, WAITS) {
    if (refuses_box(from, extent, row, slice))
        return CL_INVALID_VALUE;
    ENQUEUE(clEnqueueWriteImage, blocking, NULL, to, queue, to, blocking, origin, extent, row, slice, from);
}

cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin,
                          const size_t *to_origin, const size_t *extent, WAITS) {
    for (int axis = 0; axis < 2 && from == to && posed_driver() == LAYER_AMD_DRIVER; axis++)
        if (from_origin[axis] < to_origin[axis] + extent[axis] &&
            to_origin[axis] < from_origin[axis] + extent[axis])
            return CL_MEM_COPY_OVERLAP;
    ENQUEUE(clEnqueueCopyImage, CL_FALSE, from, to, queue, from, to, from_origin, to_origin, extent);
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *origin,
                                  const size_t *extent, size_t offset, WAITS) {
    if (offset && posed_driver() == LAYER_MESA_DRIVER)
        violation("an image was copied to the wrong place in a buffer");
    ENQUEUE(clEnqueueCopyImageToBuffer, CL_FALSE, from, to, queue, from, to, origin, extent, offset);
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem from, cl_mem to, size_t offset,
                                  const size_t *origin, const size_t *extent, WAITS) {
    ENQUEUE(clEnqueueCopyBufferToImage, CL_FALSE, from, to, queue, from, to, offset, origin, extent);
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *memory,
                                  cl_mem_migration_flags flags, WAITS) {
    if (count != 1) {
        violation("the layer follows only the migration of one memory object, not of %u", count);
        return CL_INVALID_VALUE;
    }
    ENQUEUE(clEnqueueMigrateMemObjects, CL_FALSE, *memory, NULL, queue, count, memory, flags);
}

static cl_int enqueue_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                             const size_t *offset, const size_t *global, const size_t *local, WAITS) {
    for (cl_uint axis = 0; axis < dimensions && local && posed_driver() == LAYER_AMD_DRIVER; axis++)
        if (global[axis] > UINT32_MAX)
            return CL_INVALID_GLOBAL_WORK_SIZE;
    struct command command = COMMAND(clEnqueueNDRangeKernel, .kernel = kernel);
    RUN(clEnqueueNDRangeKernel, queue, kernel, dimensions, offset, global, local);
}

/* These are relaxed, so that they hide no race from TSan. */
static atomic_uint launches_under_way, sub_buffers_beside_launches;

void note_new_sub_buffer(void) {
    if (atomic_load_explicit(&launches_under_way, memory_order_relaxed))
        atomic_fetch_add_explicit(&sub_buffers_beside_launches, 1, memory_order_relaxed);
}

unsigned layer_sub_buffers_beside_launches(void) {
    return atomic_load_explicit(&sub_buffers_beside_launches, memory_order_relaxed);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offset, const size_t *global, const size_t *local, WAITS) {
    atomic_fetch_add_explicit(&launches_under_way, 1, memory_order_relaxed);
    cl_int code = enqueue_kernel(queue, kernel, dimensions, offset, global, local, wait_count, waits, event);
    atomic_fetch_sub_explicit(&launches_under_way, 1, memory_order_relaxed);
    return code;
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, WAITS) {
    ENQUEUE(clEnqueueMarkerWithWaitList, CL_FALSE, NULL, NULL, queue);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, WAITS) {
    ENQUEUE(clEnqueueBarrierWithWaitList, CL_FALSE, NULL, NULL, queue);
}

/* Maps and unmaps take place even if they are to report failure: the caller needs an address either way. */
void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking, cl_map_flags flags,
                         size_t offset, size_t bytes, WAITS, cl_int *code) {
    struct command command = COMMAND(clEnqueueMapBuffer, .blocking = blocking);
    *(flags == CL_MAP_READ ? &command.read : &command.written) = memory;
    void *address = NULL;
    cl_int outcome = command_begin(&command);
    if (outcome == CL_SUCCESS) {
        address =
            real()->clEnqueueMapBuffer(queue, memory, blocking, flags, offset, bytes, REAL_WAITS, &outcome);
        outcome = command_end(&command, outcome);
    }
    if (address)
        memory_note_map(memory, queue, address);
    if (address && command.failure)
        memory_note_unmap(memory, true);
    if (code)
        *code = outcome;
    return address;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *address, WAITS) {
    struct command command = COMMAND(clEnqueueUnmapMemObject, .read = memory);
    cl_int code = command_begin(&command);
    if (code == CL_SUCCESS)
        code = command_end(&command, real()->clEnqueueUnmapMemObject(queue, memory, address, REAL_WAITS));
    memory_note_unmap(memory, code != CL_SUCCESS);
    return code;
}
