#include "lib/device/event.h"

static cl_int query_state(cl_event event, cl_int *state) {
    return clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof *state, state, NULL);
}

cl_int event_state(cl_event event) {
    cl_int state;
    if (query_state(event, &state) == CL_SUCCESS)
        return state;
    cl_int code = query_state(event, &state);
    if (code == CL_SUCCESS)
        return state;
    /* The outcome is unknowable, but the command may still be using host memory. */
    clWaitForEvents(1, &event);
    return code;
}

cl_int event_await(cl_event event) {
    cl_int code = clWaitForEvents(1, &event);
    if (code == CL_SUCCESS)
        return code;
    cl_int state = event_state(event);
    if (state > CL_COMPLETE)
        clWaitForEvents(1, &event); /* it was the wait that failed, and the command still runs */
    return state < CL_COMPLETE ? state : code;
}

/* A query costs NVIDIA microseconds, and holds up other threads' calls, so a run of events gets few. */
bool events_confirm(const cl_event *events, size_t count, size_t enough, size_t *complete) {
    size_t low = 0;      /* this many have completed */
    size_t high = count; /* and no more than this many */
    *complete = 0;
    for (size_t probe = enough ? enough - 1 : 0; low < high;) {
        cl_int state = CL_QUEUED;
        if (query_state(events[probe], &state) != CL_SUCCESS || state < CL_COMPLETE)
            return false;
        if (state == CL_COMPLETE)
            low = probe + 1;
        else
            high = probe;
        if (enough && low >= enough)
            break;
        probe = low == 0 ? 0 : high == count ? high - 1 : (low + high) / 2;
    }
    /* This also tells if one that was not queried has failed. */
    if (low && clWaitForEvents((cl_uint)low, events) != CL_SUCCESS)
        return false;
    *complete = low;
    return true;
}

static void CL_CALLBACK ring(cl_event event, cl_int state, void *bell) {
    (void)event;
    (void)state;
    bell_ring(bell);
}

void event_hint(cl_event event, struct bell *bell) {
    clSetEventCallback(event, CL_COMPLETE, ring, bell);
}

cl_int event_retain(cl_event event) {
    return clRetainEvent(event);
}

void event_release(cl_event event) {
    clReleaseEvent(event);
}

clpool_status event_import(const struct device *device, cl_event event, clpool_error *error) {
    if (!event)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the event to wait for is null");
    cl_context context;
    cl_command_queue queue;
    cl_int state;
    const char *what = "inspecting the event to wait for";
    TRY(driver_check(error, clGetEventInfo(event, CL_EVENT_CONTEXT, sizeof(cl_context), &context, NULL),
                     what));
    if (context != device->context)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the event to wait for belongs to another context");
    TRY(driver_check(error, query_state(event, &state), what));
    if (state < CL_COMPLETE) {
        driver_record(error, CLPOOL_ERROR_ARGUMENT, state, "the event to wait for has already");
        return CLPOOL_ERROR_ARGUMENT;
    }
    if (state == CL_QUEUED) {
        TRY(driver_check(
            error, clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue, NULL),
            what));
        if (queue)
            TRY(driver_check(error, clFlush(queue), "flushing the queue of the event to wait for"));
    }
    return driver_check(error, clRetainEvent(event), "retaining the event to wait for");
}

clpool_status event_make_complete(const struct device *device, cl_event *event, clpool_error *error) {
    cl_int code;
    cl_event made = clCreateUserEvent(device->context, &code);
    if (code == CL_SUCCESS && (code = clSetUserEventStatus(made, CL_COMPLETE)) != CL_SUCCESS)
        clReleaseEvent(made);
    *event = code == CL_SUCCESS ? made : NULL;
    return driver_check(error, code, "creating an event");
}

static bool read_time(cl_event event, cl_profiling_info which, uint64_t *time) {
    return clGetEventProfilingInfo(event, which, sizeof *time, time, NULL) == CL_SUCCESS;
}

bool event_read_times(cl_event event, struct event_times *times) {
    return read_time(event, CL_PROFILING_COMMAND_QUEUED, &times->queued) &&
           read_time(event, CL_PROFILING_COMMAND_START, &times->started) &&
           read_time(event, CL_PROFILING_COMMAND_END, &times->ended);
}
