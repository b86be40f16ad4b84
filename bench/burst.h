/* A burst of empty launches through clpool, each with an operation handle. */
#ifndef BENCH_BURST_H
#define BENCH_BURST_H

#include "bench/rig.h"

enum { BURST_LAUNCHES = 2000 };

/* Returns the seconds until the burst has drained. */
double burst_run(clpool_pool *pool, clpool_kernel *kernel, clpool_buffer *const *buffers,
                 size_t buffer_count);

#endif
