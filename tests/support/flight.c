#include "tests/support/flight.h"

#include <time.h>

#include "tests/support/expect.h"
#include "tests/support/runner.h"
#include "tests/support/scope.h"

enum { PAUSE_NS = 200000, MOMENT_NS = 20000000 };

typedef enum gate_order { STAY_SHUT, OPEN_NOW, OPEN_SOON, OPEN_ON_STALL } gate_order;

struct gate {
    cl_event event;
    clpool_pool *pool;
    pthread_t opener;
    _Atomic gate_order order;
    uint64_t threshold; /* a time or a count of stalls; written before `order` */
    bool overdue;       /* the opener's, until it is joined */
    bool joined;
};

uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static bool pause_patiently(uint64_t since) {
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    return now_ns() - since < patience_ns();
}

void pause_or_fail(const char *site, uint64_t since) {
    if (!pause_patiently(since))
        fail_at(site, "never came true");
}

static bool is_due(gate *barrier) {
    gate_order order = barrier->order;
    clpool_stats stats = {.size = sizeof stats};
    if (order == OPEN_ON_STALL)
        return clpool_pool_stats(barrier->pool, &stats, NULL) == CLPOOL_OK &&
               stats.stalls > barrier->threshold;
    return order == OPEN_NOW || (order == OPEN_SOON && now_ns() > barrier->threshold);
}

static void *keep_gate(void *argument) {
    gate *barrier = argument;
    uint64_t since = now_ns();
    while (!is_due(barrier) && !barrier->overdue)
        barrier->overdue = !pause_patiently(since);
    clSetUserEventStatus(barrier->event, CL_COMPLETE);
    return NULL;
}

void open_gate(gate *barrier) {
    if (barrier->joined)
        return;
    barrier->order = OPEN_NOW;
    pthread_join(barrier->opener, NULL);
    barrier->joined = true;
    clReleaseEvent(barrier->event);
    if (barrier->overdue)
        scope_complain("a gate had to open by itself", "some call waited for the work behind it");
}

static void open_at_end(void *barrier) {
    open_gate(barrier);
}

void need_work_in_flight(void) {
    if (on_oclgrind())
        skip_test("Oclgrind runs commands inside clFlush, so none can be kept in flight");
}

gate *shut_gate(clpool_pool *pool) {
    need_work_in_flight();
    gate *barrier = scratch(sizeof *barrier);
    cl_int code = CL_SUCCESS;
    barrier->pool = pool;
    barrier->event = clCreateUserEvent(info_of(pool).context, &code);
    CL_OK(code);
    EXPECT_EQ(pthread_create(&barrier->opener, NULL, keep_gate, barrier), 0);
    scope_defer(SCOPE_UNBLOCK, open_at_end, barrier);
    return barrier;
}

cl_event event_of(gate *barrier) {
    return barrier->event;
}

void open_gate_on_stall(gate *barrier) {
    barrier->threshold = stats_of(barrier->pool).stalls;
    barrier->order = OPEN_ON_STALL;
}

void open_gate_soon(gate *barrier) {
    barrier->threshold = now_ns() + MOMENT_NS;
    barrier->order = OPEN_SOON;
}

void race_then_finish(clpool_pool *pool, gate *barrier) {
    GIVES(CLPOOL_PENDING, clpool_pool_finish(pool, 2000000, ERR));
    open_gate(barrier);
    finish(pool);
}

struct stoppage {
    atomic_bool has_begun, may_end, is_overdue;
};

static void stand_still(void *argument, clpool_status status) {
    (void)status;
    stoppage *stop = argument;
    stop->has_begun = true;
    for (uint64_t since = now_ns(); !stop->may_end && !stop->is_overdue;)
        stop->is_overdue = !pause_patiently(since);
}

void resume_pool_thread(stoppage *stop) {
    stop->may_end = true;
    if (stop->is_overdue)
        scope_complain("the pool's thread had to resume by itself", "some call waited for it");
}

static void resume_at_end(void *stop) {
    resume_pool_thread(stop);
}

stoppage *stop_pool_thread(clpool_pool *pool) {
    stoppage *stop = scratch(sizeof *stop);
    scope_defer(SCOPE_UNBLOCK, resume_at_end, stop);
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, stop, stand_still, ERR));
    EVENTUALLY(stop->has_begun);
    return stop;
}

token *new_token(void) {
    return scratch(sizeof(token));
}

void count_return(void *returned, clpool_status status) {
    token *receipt = returned;
    receipt->status = status;
    receipt->thread = pthread_self();
    receipt->returns++;
}

clpool_submit *behind(gate *barrier, token *receipt) {
    clpool_submit *submit = scratch(sizeof *submit);
    submit->size = sizeof *submit;
    submit->token = receipt;
    submit->release = receipt ? count_return : NULL;
    submit->wait_events = barrier ? &barrier->event : NULL;
    submit->wait_event_count = barrier ? 1 : 0;
    return submit;
}

clpool_submit *with_token(token *receipt) {
    return behind(NULL, receipt);
}

clpool_submit *without_waiting(token *receipt) {
    clpool_submit *submit = with_token(receipt);
    submit->flags = CLPOOL_NO_WAIT;
    return submit;
}
