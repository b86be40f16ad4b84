/* The one kernel that the layer's tests and the fault sweeps launch: out[i] = in[i] + amount. */
#ifndef TESTS_LAYER_ADDER_H
#define TESTS_LAYER_ADDER_H

#include "clpool.h"

clpool_status adder_build(clpool_pool *pool, clpool_kernel **kernel, clpool_error *error);

/* `count` is a multiple of 16. */
clpool_status adder_launch(clpool_kernel *kernel, clpool_arg out, clpool_arg in, uint32_t amount,
                           uint64_t count, const clpool_submit *submit, clpool_op **op, clpool_error *error);

static inline clpool_arg on_device(clpool_buffer *buffer) {
    return (clpool_arg){.kind = CLPOOL_ARG_BUFFER, .handle = buffer};
}

static inline clpool_arg on_host(const uint32_t *data, uint64_t count, uint32_t access, uint32_t flags) {
    return (clpool_arg){
        .kind = CLPOOL_ARG_HOST, .access = access, .flags = flags, .data = data, .count = count};
}

#endif
