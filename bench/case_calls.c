/* What one call costs: a launch against the raw driver, an acquire and release against malloc and free. */
#include "bench/burst.h"
#include "bench/cases.h"

#include <stdlib.h>

enum { PAIRS = 200000, MALLOC_BYTES = 64, LAUNCH_BUFFER_FLOATS = 1024 };

/* ---- Launches ---- */

struct launches {
    const struct rig *rig;
    size_t buffer_count;
    clpool_pool *pool;
    clpool_kernel *kernel;
    clpool_buffer *buffers[WIDE_BUFFERS];
    cl_kernel raw_kernel;
    cl_mem raw_buffers[WIDE_BUFFERS];
};

static double pooled_burst(void *state) {
    const struct launches *launches = state;
    return burst_run(launches->pool, launches->kernel, launches->buffers, launches->buffer_count);
}

static double raw_burst(void *state) {
    const struct launches *launches = state;
    cl_command_queue queue = launches->rig->compute;
    const size_t one = 1;
    double start = seconds_now();
    for (int launch = 0; launch < BURST_LAUNCHES; launch++) {
        for (cl_uint i = 0; i < launches->buffer_count; i++)
            MUST_CL(clSetKernelArg, launches->raw_kernel, i, sizeof(cl_mem), &launches->raw_buffers[i]);
        cl_event event;
        MUST_CL(clEnqueueNDRangeKernel, queue, launches->raw_kernel, 1, NULL, &one, &one, 0, NULL, &event);
        MUST_CL(clFlush, queue);
        clReleaseEvent(event);
    }
    MUST_CL(clFinish, queue);
    return seconds_now() - start;
}

struct result calls_launch(struct rig *rig, size_t size) {
    const char *name = size == 1 ? "empty_1" : "empty_32";
    struct launches launches = {.rig = rig, .buffer_count = size, .pool = pool_open(rig)};
    launches.kernel = pool_kernel(launches.pool, name);
    launches.raw_kernel = raw_kernel(rig, name);
    for (size_t i = 0; i < size; i++) {
        launches.buffers[i] = pool_buffer(launches.pool, CLPOOL_FLOAT, LAUNCH_BUFFER_FLOATS);
        launches.raw_buffers[i] = raw_buffer(rig, LAUNCH_BUFFER_FLOATS * sizeof(float));
    }
    struct result seconds =
        contest_run(rig, &(struct contest){.clpool = pooled_burst, .baseline = raw_burst}, &launches);
    for (size_t i = 0; i < size; i++) {
        clpool_release(launches.buffers[i]);
        clReleaseMemObject(launches.raw_buffers[i]);
    }
    clReleaseKernel(launches.raw_kernel);
    clpool_release(launches.kernel);
    pool_close(launches.pool);
    return as_microseconds_each(seconds, BURST_LAUNCHES);
}

/* ---- Acquire and release ---- */

struct pairs {
    clpool_pool *pool;
    size_t bytes;
};

static double pooled_pairs(void *state) {
    const struct pairs *pairs = state;
    double start = seconds_now();
    for (int i = 0; i < PAIRS; i++) {
        clpool_buffer *buffer;
        MUST(clpool_buffer_acquire, pairs->pool, CLPOOL_UCHAR, pairs->bytes, 0, NULL, &buffer);
        clpool_release(buffer);
    }
    double seconds = seconds_now() - start;
    clpool_stats stats = pool_stats(pairs->pool);
    expect(stats.misses == 1 && stats.live_bytes == 0, "one block serves every pair");
    return seconds;
}

static double malloc_pairs(void *unused) {
    (void)unused;
    double start = seconds_now();
    for (int i = 0; i < PAIRS; i++) {
        void *volatile block = malloc(MALLOC_BYTES); /* volatile, or the compiler would drop the pair */
        free(block);
    }
    return seconds_now() - start;
}

struct result calls_acquire_release(struct rig *rig, size_t size) {
    struct pairs pairs = {pool_open(rig), size};
    struct result seconds =
        contest_run(rig, &(struct contest){.clpool = pooled_pairs, .baseline = malloc_pairs}, &pairs);
    pool_close(pairs.pool);
    return as_nanoseconds_each(seconds, PAIRS);
}
