/* The calls that start commands and ask after them. A command that the layer fails ends well on the real
 * driver, since some drivers hang or abort after a true failure; only its reported status differs. */
#include "tests/layer/internal.h"

cl_int clFlush(cl_command_queue queue) {
    bool fails = call_fails(LAYER_clFlush);
    if (!object_check(LAYER_QUEUE, queue, LAYER_clFlush))
        return CL_INVALID_COMMAND_QUEUE;
    cl_int code = real()->clFlush(queue);
    stream_flush(queue);
    return fails ? LAYER_CALL_FAILURE : code;
}

cl_int clFinish(cl_command_queue queue) {
    if (!excuses_blocking())
        violation("clFinish was called");
    stream_flush(queue);
    cl_int code = real()->clFinish(queue);
    return call_fails(LAYER_clFinish) ? LAYER_CALL_FAILURE : code;
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t capacity, void *value, size_t *bytes) {
    if (call_fails(LAYER_clGetEventInfo))
        return LAYER_CALL_FAILURE;
    if (!object_check(LAYER_EVENT, event, LAYER_clGetEventInfo))
        return CL_INVALID_EVENT;
    cl_int code = real()->clGetEventInfo(event, what, capacity, value, bytes);
    cl_int *status = code == CL_SUCCESS && what == CL_EVENT_COMMAND_EXECUTION_STATUS ? value : NULL;
    if (status && *status == CL_COMPLETE) {
        history_see_complete(event);
        *status = event_failure(event);
    }
    /* Intel's runtime submits at once, but behind a gate the command may yet need a flush. */
    if (status && *status == CL_SUBMITTED && gates_wanted())
        *status = CL_QUEUED;
    return code;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t capacity, void *value,
                               size_t *bytes) {
    if (call_fails(LAYER_clGetEventProfilingInfo))
        return LAYER_CALL_FAILURE;
    if (posed_driver() == LAYER_NVIDIA_DRIVER && history_awaits_query(event))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return real()->clGetEventProfilingInfo(event, what, capacity, value, bytes);
}

static void flush_queue_of(cl_event event) {
    cl_command_queue queue = NULL;
    real()->clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue, NULL);
    if (queue)
        stream_flush(queue);
}

/* Even a failed wait waits: its caller has no other way to learn that the device is done with host memory. */
cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    bool fails = call_fails(LAYER_clWaitForEvents);
    if (layer_in_callback())
        violation("clWaitForEvents was called in a callback");
    for (cl_uint index = 0; index < count; index++) {
        if (!object_check(LAYER_EVENT, events[index], LAYER_clWaitForEvents))
            return CL_INVALID_EVENT;
        flush_queue_of(events[index]);
    }
    cl_int code = real()->clWaitForEvents(count, events);
    for (cl_uint index = 0; index < count; index++) {
        history_see_complete(events[index]);
        if (event_failure(events[index]) != CL_COMPLETE)
            code = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return fails ? LAYER_CALL_FAILURE : code;
}
