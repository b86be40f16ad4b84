/* Delays commands without changing them: each waits on a user event, its gate, that the layer's thread opens.
 * A queue's gates form a stream, and open in order once they are flushed, due and not held. */
#include "tests/layer/internal.h"
#include "tests/layer/random.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_SECOND = 1000000000, DELAYED_ONE_IN = 8, BUILD_POLL_US = 200 };

struct gate {
    struct gate *next;
    cl_event event;
    unsigned kind;
    uint64_t number;
    uint64_t due_ns;
};

struct stream {
    struct stream *next;
    cl_command_queue queue; /* null once released: the stream goes when its last gate has opened */
    cl_context context;
    bool is_service, needs_flush;
    uint64_t random;
    uint64_t made, flushed; /* numbers of gates */
    struct gate *first, *last;
};

static _Atomic uint32_t longest_delay_us;
static atomic_uint held_kinds;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the streams and all below */
static pthread_cond_t changed;
static struct stream *streams;
static uint64_t schedule_seed;
static int suspensions;

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static struct stream *stream_find(cl_command_queue queue) {
    struct stream *stream = streams;
    while (stream && stream->queue != queue)
        stream = stream->next;
    return stream;
}

static bool stream_holds(const struct stream *stream, unsigned kind) {
    return !stream->is_service && atomic_load_explicit(&held_kinds, memory_order_relaxed) & kind;
}

/* When the stream's first gate opens; UINT64_MAX if time alone will not open it. */
static uint64_t stream_due_ns(const struct stream *stream) {
    if (!stream->first || stream_holds(stream, stream->first->kind))
        return UINT64_MAX;
    if (suspensions > 0)
        return 0;
    return !stream->needs_flush || stream->first->number <= stream->flushed ? stream->first->due_ns
                                                                            : UINT64_MAX;
}

static struct stream *stream_due_first(void) {
    struct stream *first = streams;
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream_due_ns(stream) < stream_due_ns(first))
            first = stream;
    return first;
}

static void stream_drop_if_spent(struct stream *stream) {
    if (stream->queue || stream->first)
        return;
    struct stream **link = &streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    free(stream);
}

/* Drops the lock meanwhile, since the driver may run callbacks inside. */
static void stream_open_first_gate(struct stream *stream) {
    struct gate *gate = stream->first;
    stream->first = gate->next;
    stream_drop_if_spent(stream);
    pthread_mutex_unlock(&lock);
    real()->clSetUserEventStatus(gate->event, CL_COMPLETE);
    real()->clReleaseEvent(gate->event);
    free(gate);
    pthread_mutex_lock(&lock);
}

static void *keeper_run(void *unused) {
    pthread_mutex_lock(&lock);
    for (;;) {
        struct stream *stream = stream_due_first();
        uint64_t due = stream ? stream_due_ns(stream) : UINT64_MAX;
        struct timespec until = {(time_t)(due / NS_PER_SECOND), (long)(due % NS_PER_SECOND)};
        if (due == UINT64_MAX)
            pthread_cond_wait(&changed, &lock);
        else if (due > now_ns())
            pthread_cond_timedwait(&changed, &lock, &until);
        else
            stream_open_first_gate(stream);
    }
    return unused;
}

static void keeper_start(void) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &attributes);
    pthread_t thread;
    if (pthread_create(&thread, NULL, keeper_run, NULL) != 0)
        abort();
    pthread_detach(thread);
}

static void streams_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keeper_start);
    pthread_mutex_lock(&lock);
}

static void streams_unlock_changed(void) {
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

static void stream_seed(struct stream *stream) {
    stream->random = random_next(&schedule_seed);
}

void stream_open(cl_command_queue queue, cl_context context, bool is_service, bool needs_flush) {
    struct stream *stream = record_alloc(sizeof *stream);
    streams_lock();
    *stream = (struct stream){.next = streams,
                              .queue = queue,
                              .context = context,
                              .is_service = is_service,
                              .needs_flush = needs_flush};
    stream_seed(stream);
    streams = stream;
    streams_unlock_changed();
}

bool stream_is_service(cl_command_queue queue) {
    streams_lock();
    const struct stream *stream = stream_find(queue);
    bool is_service = stream && stream->is_service;
    pthread_mutex_unlock(&lock);
    return is_service;
}

bool gates_wanted(void) {
    return atomic_load_explicit(&longest_delay_us, memory_order_relaxed) > 0 ||
           atomic_load_explicit(&held_kinds, memory_order_relaxed) != 0;
}

static atomic_bool ever_gated;

void stream_flush(cl_command_queue queue) {
    if (!atomic_load_explicit(&ever_gated, memory_order_relaxed))
        return;
    streams_lock();
    struct stream *stream = stream_find(queue);
    if (stream)
        stream->flushed = stream->made;
    streams_unlock_changed();
}

void stream_close(cl_command_queue queue) {
    streams_lock();
    struct stream *stream = stream_find(queue);
    if (stream) {
        stream->flushed = stream->made;
        stream->queue = NULL;
        stream_drop_if_spent(stream);
    }
    streams_unlock_changed();
}

static void stream_append(struct stream *stream, cl_event event, unsigned kind) {
    struct gate *gate = record_alloc(sizeof *gate);
    uint64_t now = now_ns();
    *gate = (struct gate){.event = event, .kind = kind, .number = ++stream->made};
    gate->due_ns = stream->first && stream->last->due_ns > now ? stream->last->due_ns : now;
    if (random_one_in(&stream->random, DELAYED_ONE_IN))
        gate->due_ns += 1000 * random_up_to(&stream->random, longest_delay_us);
    *(stream->first ? &stream->last->next : &stream->first) = gate;
    stream->last = gate;
}

static cl_context context_to_gate(cl_command_queue queue, unsigned kind) {
    streams_lock();
    const struct stream *stream = stream_find(queue);
    cl_context context =
        stream && (longest_delay_us > 0 || stream_holds(stream, kind)) ? stream->context : NULL;
    pthread_mutex_unlock(&lock);
    return context;
}

cl_event gate_make(cl_command_queue queue, unsigned kind) {
    cl_context context = gates_wanted() ? context_to_gate(queue, kind) : NULL;
    cl_event event = context ? real()->clCreateUserEvent(context, NULL) : NULL;
    if (!event)
        return NULL;
    real()->clRetainEvent(event);
    ever_gated = true;
    streams_lock();
    struct stream *stream = stream_find(queue);
    stream_append(stream, event, kind);
    if (suspensions > 0 || !stream->needs_flush)
        pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return event;
}

static void suspensions_add(int change) {
    streams_lock();
    suspensions += change;
    streams_unlock_changed();
}

void gates_suspend(void) {
    suspensions_add(1);
}

void gates_resume(void) {
    suspensions_add(-1);
}

void layer_delay(uint64_t seed, uint32_t longest_us) {
    streams_lock();
    schedule_seed = seed;
    longest_delay_us = longest_us;
    for (struct stream *stream = streams; stream; stream = stream->next)
        stream_seed(stream);
    streams_unlock_changed();
}

void layer_hold(unsigned kinds) {
    streams_lock();
    held_kinds = kinds;
    streams_unlock_changed();
}

/* ---- Builds ---- */

static atomic_bool holds_builds;
static atomic_uint builds_held;

void build_pass_hold(void) {
    if (!holds_builds)
        return;
    builds_held++;
    while (holds_builds)
        usleep(BUILD_POLL_US);
    builds_held--;
}

void layer_hold_builds(bool holds) {
    holds_builds = holds;
}

unsigned layer_builds_held(void) {
    return builds_held;
}
