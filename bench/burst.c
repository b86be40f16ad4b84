#include "bench/burst.h"

double burst_run(clpool_pool *pool, clpool_kernel *kernel, clpool_buffer *const *buffers,
                 size_t buffer_count) {
    clpool_arg args[WIDE_BUFFERS];
    for (size_t i = 0; i < buffer_count; i++)
        args[i] = (clpool_arg){.kind = CLPOOL_ARG_BUFFER, .handle = buffers[i]};
    const clpool_range *range = CLPOOL_RANGE(.global = {1}, .local = {1});
    uint64_t operations_before = pool_stats(pool).operations;

    double start = seconds_now();
    for (int i = 0; i < BURST_LAUNCHES; i++) {
        clpool_op *op;
        MUST(clpool_launch, kernel, range, args, (uint32_t)buffer_count, sizeof *args, NULL, &op);
        clpool_release(op);
    }
    MUST(clpool_pool_finish, pool, CLPOOL_FOREVER);
    double seconds = seconds_now() - start;

    clpool_stats stats = pool_stats(pool);
    expect(stats.operations == operations_before + BURST_LAUNCHES && stats.operations_in_flight == 0,
           "every launch retires");
    return seconds;
}
