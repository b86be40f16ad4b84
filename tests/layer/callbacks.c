/* Runs event callbacks at each of the moments that OpenCL allows, or, as some drivers do, never. */
#include "tests/layer/internal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { LATENESS_US = 3000, POLL_US = 50, INLINE_POLLS = 4 };

typedef void(CL_CALLBACK *callback_function)(cl_event, cl_int, void *);

struct callback {
    struct callback *next;
    callback_function function;
    void *data;
    cl_event event; /* the layer's own reference, in a late callback */
    cl_int status;
};

static _Atomic enum layer_callbacks current_mode;
static _Atomic uint64_t callbacks_due;
static _Thread_local bool inside_callback;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static struct callback *late_callbacks;

static void callback_run(struct callback *callback, cl_event event) {
    inside_callback = true;
    callback->function(event, callback->status, callback->data);
    inside_callback = false;
    free(callback);
    atomic_fetch_sub_explicit(&callbacks_due, 1, memory_order_release);
}

static void CL_CALLBACK callback_run_now(cl_event event, cl_int status, void *data) {
    struct callback *callback = data;
    if (status < 0)
        callback->status = status;
    callback_run(callback, event);
}

static struct callback *late_callbacks_take(void) {
    pthread_mutex_lock(&lock);
    while (!late_callbacks)
        pthread_cond_wait(&arrived, &lock);
    struct callback *taken = late_callbacks;
    late_callbacks = NULL;
    pthread_mutex_unlock(&lock);
    return taken;
}

/* Newest first, since OpenCL promises no order either. */
static void *late_callbacks_run(void *unused) {
    for (;;) {
        struct callback *callback = late_callbacks_take();
        usleep(LATENESS_US);
        while (callback) {
            struct callback due = *callback;
            callback_run(callback, due.event);
            real()->clReleaseEvent(due.event);
            callback = due.next;
        }
    }
    return unused;
}

static void late_thread_start(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, late_callbacks_run, NULL) != 0)
        abort();
    pthread_detach(thread);
}

static void CL_CALLBACK callback_run_later(cl_event event, cl_int status, void *data) {
    (void)status;
    struct callback *callback = data;
    callback->event = event;
    pthread_mutex_lock(&lock);
    callback->next = late_callbacks;
    late_callbacks = callback;
    pthread_cond_signal(&arrived);
    pthread_mutex_unlock(&lock);
}

static bool event_ends_soon(cl_event event) {
    for (int poll = 0; poll < INLINE_POLLS; poll++) {
        cl_int status = CL_QUEUED;
        real()->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
        if (status == CL_COMPLETE)
            return true;
        usleep(POLL_US);
    }
    return false;
}

static cl_int callback_register(struct callback *callback, cl_event event, cl_int type,
                                enum layer_callbacks mode) {
    if (mode == LAYER_CALLBACKS_INLINE && event_ends_soon(event)) {
        callback_run(callback, event);
        return CL_SUCCESS;
    }
    if (mode != LAYER_CALLBACKS_LATE)
        return real()->clSetEventCallback(event, type, callback_run_now, callback);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, late_thread_start);
    real()->clRetainEvent(event);
    return real()->clSetEventCallback(event, type, callback_run_later, callback);
}

cl_int clSetEventCallback(cl_event event, cl_int type, callback_function function, void *data) {
    if (call_fails(LAYER_clSetEventCallback))
        return LAYER_CALL_FAILURE;
    if (!object_check(LAYER_EVENT, event, LAYER_clSetEventCallback))
        return CL_INVALID_EVENT;
    enum layer_callbacks mode = atomic_load_explicit(&current_mode, memory_order_relaxed);
    if (mode == LAYER_CALLBACKS_NEVER)
        return CL_SUCCESS;
    struct callback *callback = record_alloc(sizeof *callback);
    *callback = (struct callback){.function = function, .data = data, .status = event_failure(event)};
    atomic_fetch_add_explicit(&callbacks_due, 1, memory_order_relaxed);
    cl_int code = callback_register(callback, event, type, mode);
    if (code != CL_SUCCESS)
        violation("the driver refused a callback with %d", code);
    return code;
}

void layer_set_callbacks(enum layer_callbacks mode) {
    current_mode = mode;
}

bool layer_in_callback(void) {
    return inside_callback;
}

/* Bounded, because a real driver may drop a callback too. */
void layer_await_callbacks(void) {
    for (int waited_us = 0; callbacks_due > 0 && waited_us < 1000000; waited_us += POLL_US)
        usleep(POLL_US);
}
