#include "tests/layer/adder.h"

static const char source[] = "kernel void add(global uint *out, global const uint *in, uint amount) {\n"
                             "    out[get_global_id(0)] = in[get_global_id(0)] + amount;\n"
                             "}\n";

clpool_status adder_build(clpool_pool *pool, clpool_kernel **kernel, clpool_error *error) {
    return clpool_kernel_build(pool, CLPOOL_SOURCE(.text = source), "add", CLPOOL_HERE, kernel, error);
}

/* The group size is fixed because PoCL compiles anew for each. */
clpool_status adder_launch(clpool_kernel *kernel, clpool_arg out, clpool_arg in, uint32_t amount,
                           uint64_t count, const clpool_submit *submit, clpool_op **op, clpool_error *error) {
    clpool_arg args[] = {out, in, {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_UINT, .data = &amount}};
    return clpool_launch(kernel, CLPOOL_RANGE(.global = {count}, .local = {16}), CLPOOL_ARRAY(args), submit,
                         op, error);
}
