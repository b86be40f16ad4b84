/* The two ways to stream batches without clpool: plain blocking calls, and a hand-written pipeline. */
#ifndef BENCH_BASELINE_H
#define BENCH_BASELINE_H

#include "bench/batches.h"

enum { RING_SLOTS = 3 };

/* A batch's memory on the device. For a kernel that works in place, the two are the same buffer. */
struct device_buffers {
    cl_mem in;
    cl_mem out;
};

struct baseline {
    const struct batches *batches;
    /* Enqueues one batch's kernel on the compute queue; `after` and `done` may be null. */
    void (*launch)(void *state, struct device_buffers buffers, const cl_event *after, cl_event *done);
    void *state;
    struct device_buffers ring[RING_SLOTS]; /* The case creates and releases those that it needs. */
};

/* Runs one batch with blocking calls on one queue. */
void baseline_blocking_batch(const struct baseline *baseline, size_t index, struct device_buffers buffers);

/* Runs all batches in that way through the ring's first slot. */
void baseline_plain(const struct baseline *baseline);

/* Runs all batches through three queues and the whole ring, and returns the seconds that this takes. */
double baseline_pipeline(const struct baseline *baseline);

#endif
