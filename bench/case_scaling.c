/* Whether the cost of a call stays flat. Both sides are clpool: the baseline is a pool with a tenth of the
 * load. */
#include "bench/burst.h"
#include "bench/cases.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

enum {
    LOAD_FACTOR = 10,
    SMALL_FLOATS = 16,
    REPLACEMENTS = 100000,
    REPLACED_BUFFERS = 250,
    GATE_SECONDS = 10
};

/* ---- Many live buffers ---- */

struct crowd {
    clpool_pool *pool;
    clpool_kernel *kernel;
    clpool_buffer **buffers;
    size_t count;
};

struct crowds {
    struct crowd large;
    struct crowd small;
    double (*work)(const struct crowd *crowd);
};

static struct crowd crowd_open(const struct rig *rig, size_t count) {
    struct crowd crowd = {
        .pool = pool_open(rig), .buffers = allocate(count * sizeof(clpool_buffer *)), .count = count};
    crowd.kernel = pool_kernel(crowd.pool, "empty_1");
    for (size_t i = 0; i < count; i++)
        crowd.buffers[i] = pool_buffer(crowd.pool, CLPOOL_FLOAT, SMALL_FLOATS);
    return crowd;
}

static void crowd_close(const struct crowd *crowd) {
    expect(pool_stats(crowd->pool).requested_bytes == crowd->count * SMALL_FLOATS * sizeof(float),
           "the whole crowd is still live");
    for (size_t i = 0; i < crowd->count; i++)
        clpool_release(crowd->buffers[i]);
    free(crowd->buffers);
    clpool_release(crowd->kernel);
    pool_close(crowd->pool);
}

/* The buffers replaced are spread over the crowd, old and young alike. */
static double replace_buffers(const struct crowd *crowd) {
    size_t spacing = crowd->count / REPLACED_BUFFERS;
    double start = seconds_now();
    for (size_t i = 0; i < REPLACEMENTS; i++) {
        clpool_buffer **buffer = &crowd->buffers[i % REPLACED_BUFFERS * spacing];
        clpool_release(*buffer);
        *buffer = pool_buffer(crowd->pool, CLPOOL_FLOAT, SMALL_FLOATS);
    }
    return seconds_now() - start;
}

static double launch_burst(const struct crowd *crowd) {
    return burst_run(crowd->pool, crowd->kernel, &crowd->buffers[crowd->count / 2], 1);
}

static double work_in_large_crowd(void *state) {
    const struct crowds *crowds = state;
    return crowds->work(&crowds->large);
}

static double work_in_small_crowd(void *state) {
    const struct crowds *crowds = state;
    return crowds->work(&crowds->small);
}

static struct result race_crowds(const struct rig *rig, size_t count, double (*work)(const struct crowd *)) {
    struct crowds crowds = {crowd_open(rig, count), crowd_open(rig, count / LOAD_FACTOR), work};
    struct contest contest = {.clpool = work_in_large_crowd, .baseline = work_in_small_crowd};
    struct result seconds = contest_run(rig, &contest, &crowds);
    crowd_close(&crowds.large);
    crowd_close(&crowds.small);
    return seconds;
}

struct result scaling_acquire_release(struct rig *rig, size_t size) {
    return as_nanoseconds_each(race_crowds(rig, size, replace_buffers), REPLACEMENTS);
}

struct result scaling_launch(struct rig *rig, size_t size) {
    return as_microseconds_each(race_crowds(rig, size, launch_burst), BURST_LAUNCHES);
}

/* ---- A gate: an event that holds work back ---- */

/* Its own thread opens it after GATE_SECONDS at the latest, so a driver that blocks on a full queue cannot
 * hang. */
struct gate {
    cl_event event;
    sem_t may_open;
    pthread_t opener;
};

static void *keep_gate(void *argument) {
    struct gate *gate = argument;
    struct timespec deadline = {.tv_sec = time(NULL) + GATE_SECONDS};
    while (sem_timedwait(&gate->may_open, &deadline) != 0 && errno == EINTR)
        continue;
    MUST_CL(clSetUserEventStatus, gate->event, CL_COMPLETE);
    return NULL;
}

static void gate_shut(struct gate *gate, cl_context context) {
    cl_int code;
    gate->event = clCreateUserEvent(context, &code);
    must_succeed_cl(code, "clCreateUserEvent");
    if (sem_init(&gate->may_open, 0, 0) != 0 || pthread_create(&gate->opener, NULL, keep_gate, gate) != 0)
        errx(1, "cannot start a thread");
}

static void gate_open(struct gate *gate) {
    sem_post(&gate->may_open);
    pthread_join(gate->opener, NULL);
    sem_destroy(&gate->may_open);
    clReleaseEvent(gate->event);
}

/* ---- Many operations in flight ---- */

struct backlog {
    struct rig *rig;
    clpool_pool *pool;
    clpool_buffer *buffer;
    size_t most_operations;
};

/* Piles up uploads and downloads, each with a host range of its own. Returns the seconds per submission. */
static double pile_up(const struct backlog *backlog, size_t operations) {
    size_t floats = operations / 2 * SMALL_FLOATS;
    float *in = rig_host_array(backlog->rig, HOST_INPUT);
    float *out = rig_host_array(backlog->rig, HOST_CLPOOL_OUTPUT);
    random_floats(in, floats, random_next(&backlog->rig->random), WHOLE);
    struct gate gate;
    gate_shut(&gate, backlog->rig->context);
    const clpool_submit *gated = CLPOOL_SUBMIT(.wait_events = &gate.event, .wait_event_count = 1);

    double start = seconds_now();
    for (size_t at = 0; at < floats; at += SMALL_FLOATS) {
        const clpool_host *from = CLPOOL_HOST(.data = in + at, .count = SMALL_FLOATS, .flags = CLPOOL_LENT);
        MUST(clpool_upload, backlog->buffer, 0, from, at == 0 ? gated : NULL, NULL);
        MUST(clpool_download, CLPOOL_HOST(.data = out + at, .count = SMALL_FLOATS), backlog->buffer, 0, NULL,
             NULL);
    }
    double seconds = seconds_now() - start;

    uint64_t in_flight = pool_stats(backlog->pool).operations_in_flight;
    gate_open(&gate);
    MUST(clpool_pool_finish, backlog->pool, CLPOOL_FOREVER);
    expect(in_flight == operations, "all operations are in flight at once, with no submission held up");
    expect(floats_equal(in, out, floats, WHOLE), "each download sees the upload before it");
    return seconds / (double)operations;
}

static double pile_up_many(void *state) {
    const struct backlog *backlog = state;
    return pile_up(backlog, backlog->most_operations);
}

static double pile_up_few(void *state) {
    const struct backlog *backlog = state;
    return pile_up(backlog, backlog->most_operations / LOAD_FACTOR);
}

/* The one case that changes a setting: the default limit on operations in flight is below its load. */
struct result scaling_submit(struct rig *rig, size_t size) {
    struct backlog backlog = {.rig = rig, .most_operations = size};
    const clpool_config *config =
        CLPOOL_CONFIG(.context = rig->context, .device_id = rig->device.id, .max_operations = 2 * size);
    MUST(clpool_pool_open, config, &backlog.pool);
    backlog.buffer = pool_buffer(backlog.pool, CLPOOL_FLOAT, SMALL_FLOATS);
    struct result seconds =
        contest_run(rig, &(struct contest){.clpool = pile_up_many, .baseline = pile_up_few}, &backlog);
    clpool_release(backlog.buffer);
    pool_close(backlog.pool);
    return as_microseconds_each(seconds, 1);
}
