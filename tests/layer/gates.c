/* Delays commands without changing them: each waits on a user event, its gate, that the layer's thread opens.
 * A queue's gates form a lane, and open in order once they are flushed, due and not held. */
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

struct lane {
    struct lane *next;
    cl_command_queue queue; /* null once released: the lane goes when its last gate has opened */
    cl_context context;
    bool is_service, needs_flush;
    uint64_t random;
    uint64_t made, flushed; /* numbers of gates */
    struct gate *first, *last;
};

static _Atomic uint32_t longest_delay_us;
static atomic_uint held_kinds;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the lanes and all below */
static pthread_cond_t changed;
static struct lane *lanes;
static uint64_t schedule_seed;
static int suspensions;

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static struct lane *lane_find(cl_command_queue queue) {
    struct lane *lane = lanes;
    while (lane && lane->queue != queue)
        lane = lane->next;
    return lane;
}

static bool lane_holds(const struct lane *lane, unsigned kind) {
    return !lane->is_service && atomic_load_explicit(&held_kinds, memory_order_relaxed) & kind;
}

/* When the lane's first gate opens; UINT64_MAX if time alone will not open it. */
static uint64_t lane_due_ns(const struct lane *lane) {
    if (!lane->first || lane_holds(lane, lane->first->kind))
        return UINT64_MAX;
    if (suspensions > 0)
        return 0;
    return !lane->needs_flush || lane->first->number <= lane->flushed ? lane->first->due_ns : UINT64_MAX;
}

static struct lane *lane_due_first(void) {
    struct lane *first = lanes;
    for (struct lane *lane = lanes; lane; lane = lane->next)
        if (lane_due_ns(lane) < lane_due_ns(first))
            first = lane;
    return first;
}

static void lane_drop_if_spent(struct lane *lane) {
    if (lane->queue || lane->first)
        return;
    struct lane **link = &lanes;
    while (*link != lane)
        link = &(*link)->next;
    *link = lane->next;
    free(lane);
}

/* Drops the lock meanwhile, since the driver may run callbacks inside. */
static void lane_open_first_gate(struct lane *lane) {
    struct gate *gate = lane->first;
    lane->first = gate->next;
    lane_drop_if_spent(lane);
    pthread_mutex_unlock(&lock);
    real()->clSetUserEventStatus(gate->event, CL_COMPLETE);
    real()->clReleaseEvent(gate->event);
    free(gate);
    pthread_mutex_lock(&lock);
}

static void *keeper_run(void *unused) {
    pthread_mutex_lock(&lock);
    for (;;) {
        struct lane *lane = lane_due_first();
        uint64_t due = lane ? lane_due_ns(lane) : UINT64_MAX;
        struct timespec until = {(time_t)(due / NS_PER_SECOND), (long)(due % NS_PER_SECOND)};
        if (due == UINT64_MAX)
            pthread_cond_wait(&changed, &lock);
        else if (due > now_ns())
            pthread_cond_timedwait(&changed, &lock, &until);
        else
            lane_open_first_gate(lane);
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

static void lanes_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keeper_start);
    pthread_mutex_lock(&lock);
}

static void lanes_unlock_changed(void) {
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

static void lane_seed(struct lane *lane) {
    lane->random = random_next(&schedule_seed);
}

void lane_open(cl_command_queue queue, cl_context context, bool is_service, bool needs_flush) {
    struct lane *lane = record_alloc(sizeof *lane);
    lanes_lock();
    *lane = (struct lane){.next = lanes,
                          .queue = queue,
                          .context = context,
                          .is_service = is_service,
                          .needs_flush = needs_flush};
    lane_seed(lane);
    lanes = lane;
    lanes_unlock_changed();
}

bool lane_is_service(cl_command_queue queue) {
    lanes_lock();
    const struct lane *lane = lane_find(queue);
    bool is_service = lane && lane->is_service;
    pthread_mutex_unlock(&lock);
    return is_service;
}

bool gates_wanted(void) {
    return atomic_load_explicit(&longest_delay_us, memory_order_relaxed) > 0 ||
           atomic_load_explicit(&held_kinds, memory_order_relaxed) != 0;
}

static atomic_bool ever_gated;

void lane_flush(cl_command_queue queue) {
    if (!atomic_load_explicit(&ever_gated, memory_order_relaxed))
        return;
    lanes_lock();
    struct lane *lane = lane_find(queue);
    if (lane)
        lane->flushed = lane->made;
    lanes_unlock_changed();
}

void lane_close(cl_command_queue queue) {
    lanes_lock();
    struct lane *lane = lane_find(queue);
    if (lane) {
        lane->flushed = lane->made;
        lane->queue = NULL;
        lane_drop_if_spent(lane);
    }
    lanes_unlock_changed();
}

static void lane_append(struct lane *lane, cl_event event, unsigned kind) {
    struct gate *gate = record_alloc(sizeof *gate);
    uint64_t now = now_ns();
    *gate = (struct gate){.event = event, .kind = kind, .number = ++lane->made};
    gate->due_ns = lane->first && lane->last->due_ns > now ? lane->last->due_ns : now;
    if (random_one_in(&lane->random, DELAYED_ONE_IN))
        gate->due_ns += 1000 * random_up_to(&lane->random, longest_delay_us);
    *(lane->first ? &lane->last->next : &lane->first) = gate;
    lane->last = gate;
}

static cl_context context_to_gate(cl_command_queue queue, unsigned kind) {
    lanes_lock();
    const struct lane *lane = lane_find(queue);
    cl_context context = lane && (longest_delay_us > 0 || lane_holds(lane, kind)) ? lane->context : NULL;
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
    lanes_lock();
    struct lane *lane = lane_find(queue);
    lane_append(lane, event, kind);
    if (suspensions > 0 || !lane->needs_flush)
        pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return event;
}

static void suspensions_add(int change) {
    lanes_lock();
    suspensions += change;
    lanes_unlock_changed();
}

void gates_suspend(void) {
    suspensions_add(1);
}

void gates_resume(void) {
    suspensions_add(-1);
}

void layer_delay(uint64_t seed, uint32_t longest_us) {
    lanes_lock();
    schedule_seed = seed;
    longest_delay_us = longest_us;
    for (struct lane *lane = lanes; lane; lane = lane->next)
        lane_seed(lane);
    lanes_unlock_changed();
}

void layer_hold(unsigned kinds) {
    lanes_lock();
    held_kinds = kinds;
    lanes_unlock_changed();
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
