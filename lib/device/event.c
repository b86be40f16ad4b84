#include "lib/device/event.h"

#include "lib/base/basics.h"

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
        clWaitForEvents(1, &event); /* It was the wait that failed, and the command still runs. */
    return state < CL_COMPLETE ? state : code;
}

/* A query can hold up other threads' calls, so a run of events gets few: its first, its last, and a
 * bisection. But on NVIDIA a kernel's event can end after a later one, and has no times until then. So each
 * is asked if those will be read. */
bool events_confirm(const struct device *device, const cl_event *events, size_t count, size_t *complete) {
    size_t at_least = 0;
    size_t at_most = count;
    *complete = 0;
    for (size_t probe = 0; at_least < at_most;) {
        cl_int state = CL_QUEUED;
        ASSERT(at_least <= probe && probe < at_most);
        if (query_state(events[probe], &state) != CL_SUCCESS || state < CL_COMPLETE)
            return false;
        if (state == CL_COMPLETE)
            at_least = probe + 1;
        else
            at_most = probe;
        if (device->profiles)
            probe = at_least;
        else
            probe = at_most == count ? count - 1 : (at_least + at_most) / 2;
    }
    /* This also tells if one that was not queried has failed. */
    if (at_least && !device->traits.spreads_failure &&
        clWaitForEvents((cl_uint)at_least, events) != CL_SUCCESS)
        return false;
    *complete = at_least;
    return true;
}

static void CL_CALLBACK signal_completion(cl_event event, cl_int state, void *count) {
    (void)event;
    (void)state;
    event_count_signal(count);
}

void event_request_callback(cl_event event, struct event_count *count) {
    clSetEventCallback(event, CL_COMPLETE, signal_completion, count);
}

cl_int event_retain(cl_event event) {
    return clRetainEvent(event);
}

void event_release(cl_event event) {
    clReleaseEvent(event);
}

clpool_status event_import(const struct device *device, cl_event event, bool *is_pending,
                           clpool_error *error) {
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
    *is_pending = state != CL_COMPLETE;
    if (!*is_pending)
        return driver_check(error, event_await(event), what);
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
           read_time(event, CL_PROFILING_COMMAND_END, &times->ended) && times->started <= times->ended;
}
