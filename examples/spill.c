/* Works on four times as much data as its device budget holds. The pool moves buffers to the host and back,
 * and hints let it do so while the kernel runs on another buffer. */
#include "examples/must.h"

#include <inttypes.h>
#include <stdio.h>

enum { MIB = 1 << 20, N = MIB, BUFFERS = 32, SWEEPS = 3 };
static const uint64_t data_bytes = BUFFERS * sizeof(uint32_t[N]);
static const char source[] = "kernel void advance(global uint *x) {"
                             "    x[get_global_id(0)] = 2 * x[get_global_id(0)] + 1; }";

static clpool_error error;
static uint32_t values[N];

static void check(clpool_status status) {
    must(status, &error);
}

/* The elements of all the buffers together count up from 0. */
static clpool_buffer *numbered_buffer(clpool_pool *pool, uint32_t index) {
    for (uint32_t i = 0; i < N; i++)
        values[i] = index * N + i;
    clpool_buffer *buffer;
    check(clpool_buffer_acquire(pool, CLPOOL_UINT, N, 0, CLPOOL_HERE, &buffer, &error));
    check(clpool_upload(buffer, 0, CLPOOL_HOST(.data = values, .count = N), NULL, NULL, &error));
    return buffer;
}

/* The results would be the same without the hints. */
static void sweep(clpool_kernel *advance, clpool_buffer **buffers) {
    for (int i = 0; i < BUFFERS; i++) {
        clpool_arg args[] = {{.kind = CLPOOL_ARG_BUFFER, .handle = buffers[i]}};
        check(clpool_launch(advance, CLPOOL_RANGE(.global = {N}), CLPOOL_ARRAY(args), NULL, NULL, &error));
        check(clpool_buffer_hint(buffers[(i + 1) % BUFFERS], CLPOOL_NEEDED_SOON, &error));
        check(clpool_buffer_hint(buffers[i], CLPOOL_NOT_NEEDED_SOON, &error));
    }
}

/* Each sweep doubles x + 1. */
static void verify(clpool_pool *pool, clpool_buffer *buffer, uint32_t index) {
    check(clpool_download(CLPOOL_HOST(.data = values, .count = N), buffer, 0, NULL, NULL, &error));
    check(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    for (uint32_t i = 0; i < N; i++)
        if (values[i] + 1 != (index * N + i + 1) << SWEEPS)
            errx(1, "element %" PRIu32 " of buffer %" PRIu32 " is wrong", i, index);
}

static void print_moves(clpool_pool *pool) {
    clpool_stats stats = {.size = sizeof stats};
    check(clpool_pool_stats(pool, &stats, &error));
    printf("%" PRIu64 " MiB are right after %d sweeps under a budget of %" PRIu64 " MiB\n", data_bytes / MIB,
           SWEEPS, stats.budget / MIB);
    printf("%" PRIu64 " MiB were written back, and %" PRIu64 " MiB fetched\n", stats.written_back_bytes / MIB,
           stats.fetched_bytes / MIB);
}

int main(void) {
    clpool_pool *pool;
    clpool_kernel *advance;
    clpool_buffer *buffers[BUFFERS];
    check(clpool_pool_open(CLPOOL_CONFIG(.budget = data_bytes / 4, .spill_budget = 2 * data_bytes), &pool,
                           &error));
    check(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = source), "advance", NULL, &advance, &error));
    for (uint32_t i = 0; i < BUFFERS; i++)
        buffers[i] = numbered_buffer(pool, i);
    for (int i = 0; i < SWEEPS; i++)
        sweep(advance, buffers);
    for (uint32_t i = 0; i < BUFFERS; i++) {
        verify(pool, buffers[i], i);
        clpool_release(buffers[i]);
    }
    print_moves(pool);
    clpool_release(advance);
    check(clpool_pool_close(pool, &error));
    clpool_release(pool);
}
