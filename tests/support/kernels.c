#include "tests/support/kernels.h"

#include "tests/support/data.h"
#include "tests/support/pools.h"
#include "tests/support/scope.h"

const char shared_source[] =
    "kernel void add(global const uint *input, uint amount, global uint *output) {\n"
    "    output[get_global_id(0)] = input[get_global_id(0)] + amount;\n"
    "}\n"
    "kernel void stir(global uint *data, uint amount) {\n"
    "    data[get_global_id(0)] = 3 * data[get_global_id(0)] + amount;\n"
    "}\n"
    "kernel void pass(global uint *source, global uint *target) {\n"
    "    target[get_global_id(0)] = source[get_global_id(0)];\n"
    "}\n"
    "kernel void poke(global uint *victim, long position) { victim[position] = 7; }\n"
    "kernel void shift(global uint *base, int offset, long wide_offset) {\n"
    "    base[offset + get_global_id(0)] = 3 * base[offset + get_global_id(0)] + wide_offset;\n"
    "}\n"
    "kernel void place(global uint *grid, uint width, uint height) {\n"
    "    uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);\n"
    "    grid[(z * height + y) * width + x] = get_work_dim() << 24 | z << 16 | y << 8 | x;\n"
    "}\n"
    "typedef struct { uint low; uint high; uint unused; } bounds;\n"
    "typedef uint cell;\n"
    "kernel __attribute__((reqd_work_group_size(4, 1, 1)))\n"
    "void mixed(constant uint *table, local uint *shelf, uint4 lanes, bounds limits,\n"
    "           global const cell *extra, global uint *sums) {\n"
    "    size_t i = get_local_id(0);\n"
    "    shelf[i] = table[i];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    sums[i] = shelf[3 - i] + lanes.w + limits.high + (extra ? extra[i] : 0);\n"
    "}\n";

clpool_kernel *kernel_from(clpool_pool *pool, const char *source, const char *name) {
    clpool_kernel *kernel = NULL;
    OK(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = source), name, NULL, &kernel, ERR));
    return keep(kernel);
}

clpool_kernel *kernel_named(clpool_pool *pool, const char *name) {
    return kernel_from(pool, shared_source, name);
}

clpool_arg handle_arg(uint32_t kind, void *handle) {
    return (clpool_arg){.kind = kind, .handle = handle};
}

clpool_arg buffer_arg(clpool_buffer *buffer) {
    return handle_arg(CLPOOL_ARG_BUFFER, buffer);
}

clpool_arg host_arg(uint32_t access, const void *data, uint64_t count) {
    return (clpool_arg){.kind = CLPOOL_ARG_HOST, .access = access, .data = data, .count = count};
}

clpool_arg lent_arg(const void *data, uint64_t count) {
    return (clpool_arg){.kind = CLPOOL_ARG_HOST, .flags = CLPOOL_LENT, .data = data, .count = count};
}

clpool_arg staging_arg(uint32_t access, clpool_staging *staging, uint64_t count) {
    return (clpool_arg){.kind = CLPOOL_ARG_HOST, .access = access, .handle = staging, .count = count};
}

clpool_status launch_over(clpool_kernel *kernel, uint64_t items, const clpool_submit *submit, clpool_op **op,
                          const clpool_arg *args, uint32_t count) {
    const clpool_range *range = CLPOOL_RANGE(.global = {items}, .local = {items % GROUP ? 1 : GROUP});
    return clpool_launch(kernel, range, args, count, sizeof *args, submit, op, ERR);
}

static uint32_t *scaled_and_added(const uint32_t *input, uint32_t factor, uint32_t amount) {
    uint32_t *output = scratch(WORD_BYTES);
    for (size_t i = 0; i < WORDS; i++)
        output[i] = factor * input[i] + amount;
    return output;
}

uint32_t *added(const uint32_t *input, uint32_t amount) {
    return scaled_and_added(input, 1, amount);
}

uint32_t *stirred(const uint32_t *data, uint32_t amount) {
    return scaled_and_added(data, 3, amount);
}

void expect_stir_works(clpool_pool *pool, uint32_t amount) {
    uint32_t *data = words(amount);
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, NULL, NULL, host_arg(CLPOOL_READ_WRITE, data, WORDS),
              UINT_ARG(amount)));
    finish(pool);
    EXPECT_BYTES(data, stirred(words(amount), amount), WORD_BYTES);
}
