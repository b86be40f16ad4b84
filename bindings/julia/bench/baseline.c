/* The C side of bench.jl: the same work, on the same pool and kernels. Each function returns the first status
 * that is not CLPOOL_OK, and fills `error`. */
#include <clpool.h>
#include <stddef.h>

enum { WIDE_BUFFERS = 32 };

clpool_status stream(clpool_pool *pool, clpool_kernel *spin, const float *const *inputs,
                     float *const *outputs, uint64_t batches, uint64_t count, int32_t rounds, uint32_t flags,
                     clpool_error *error) {
    for (uint64_t i = 0; i < batches; i++) {
        clpool_arg args[] = {
            {.kind = CLPOOL_ARG_HOST, .data = inputs[i], .count = count, .flags = flags},
            {.kind = CLPOOL_ARG_VALUE, .data = &rounds, .type = CLPOOL_INT},
            {.kind = CLPOOL_ARG_HOST, .data = outputs[i], .count = count, .access = CLPOOL_WRITE}};
        clpool_status status =
            clpool_launch(spin, CLPOOL_RANGE(.global = {count}), CLPOOL_ARRAY(args), NULL, NULL, error);
        if (status != CLPOOL_OK)
            return status;
    }
    return clpool_pool_finish(pool, CLPOOL_FOREVER, error);
}

clpool_status burst(clpool_pool *pool, clpool_kernel *tally, clpool_buffer *const *buffers, uint64_t launches,
                    clpool_error *error) {
    for (uint64_t launch = 0; launch < launches; launch++) {
        clpool_arg args[WIDE_BUFFERS];
        for (size_t i = 0; i < WIDE_BUFFERS; i++)
            args[i] = (clpool_arg){.kind = CLPOOL_ARG_BUFFER, .handle = buffers[i]};
        clpool_op *op;
        clpool_status status = clpool_launch(tally, CLPOOL_RANGE(.global = {1}, .local = {1}),
                                             CLPOOL_ARRAY(args), NULL, &op, error);
        if (status != CLPOOL_OK)
            return status;
        clpool_release(op);
    }
    return clpool_pool_finish(pool, CLPOOL_FOREVER, error);
}
