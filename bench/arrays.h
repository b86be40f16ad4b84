/* The launch on host arrays: y = 2x + 1 for each batch, with a lent input array and an output array. */
#ifndef BENCH_ARRAYS_H
#define BENCH_ARRAYS_H

#include "bench/contest.h"

/* How the launches are made, and what they are compared with. The figure is a round's seconds unless said. */
enum arrays_pattern {
    /* All batches are submitted and then finished, against plain code. */
    ARRAYS_STREAM,
    /* Each launch is awaited before the next, against plain code. */
    ARRAYS_AWAITED,
    /* One awaited launch runs on a new pool, against plain code on fresh buffers. */
    ARRAYS_FIRST_CALL,
    /* A batch arrives each millisecond, against plain code. The figure is the cores in use. */
    ARRAYS_PACED,
    /* A stream of registered arrays runs against the hand-written pinned pipeline. */
    ARRAYS_REGISTERED,
    /* That stream runs against plain code. The figure is the process's CPU seconds. */
    ARRAYS_REGISTERED_CPU,
};

/* The rig's arrays must hold `count` batches of `bytes`. */
struct result arrays_race(struct rig *rig, enum arrays_pattern pattern, size_t bytes, size_t count);

#endif
