/* Events: learning that a command has ended, and how. */
#ifndef LIB_DEVICE_EVENT_H
#define LIB_DEVICE_EVENT_H

#include "lib/base/event_count.h"
#include "lib/device/device.h"

/* Returns CL_COMPLETE, a positive state before it, or a negative failure. It does not synchronise memory. */
cl_int event_state(cl_event event);

/* Blocks until the command has ended and makes its writes visible. Returns the cause if it failed. */
cl_int event_await(cl_event event);

/* Of events that end in their order, counts those that have completed, and makes their writes visible.
 * Returns false if anything has gone wrong, without telling what. */
bool events_confirm(const struct device *device, const cl_event *events, size_t count, size_t *complete);

/* Asks for a signal on `count`, which must never be freed, when the command ends. It may never come. */
void event_request_callback(cl_event event, struct event_count *count);

cl_int event_retain(cl_event event);
void event_release(cl_event event);

/* Checks that the caller's event can be waited for here. If it is still pending, this starts its queue and
 * retains it. */
clpool_status event_import(const struct device *device, cl_event event, bool *is_pending,
                           clpool_error *error);

clpool_status event_make_complete(const struct device *device, cl_event *event, clpool_error *error);

struct event_times {
    uint64_t queued, started, ended; /* These are on the device's clock. */
};
bool event_read_times(cl_event event, struct event_times *times);

#endif
