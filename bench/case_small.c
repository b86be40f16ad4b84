/* Many small buffers that are all live at once, each written by one launch, with nothing cached beforehand.
 * The clock stops while the kernel is built and while results are checked. */
#include "bench/cases.h"

#include <stdlib.h>

enum { LEAST_ITEMS = 256, MOST_ITEMS = 17 * 256, SAMPLES = 64 };

struct small_buffer {
    size_t count;
    clpool_buffer *pooled;
    cl_mem raw;
};

struct small {
    struct rig *rig;
    size_t buffer_count;
    struct small_buffer *buffers;
    cl_kernel raw_spread;
    cl_mem
        witness; /* Sampled buffers are copied here, since a download would add a pinned ring to the close. */
    uint32_t first; /* Buffer i gets the input first + i, so that stale or swapped memory shows. */
};

static void plan_round(void *state, enum coverage coverage) {
    (void)coverage;
    struct small *small = state;
    small->first = (uint32_t)random_next(&small->rig->random);
    for (size_t i = 0; i < small->buffer_count; i++)
        small->buffers[i].count =
            LEAST_ITEMS + random_below(&small->rig->random, MOST_ITEMS - LEAST_ITEMS + 1);
}

static uint32_t input_of(const struct small *small, size_t index) {
    return small->first + (uint32_t)index;
}

/* Whole work-groups of one size cover a buffer, so that no driver compiles the kernel again for each size. */
static size_t items_for(size_t count) {
    return (count + LEAST_ITEMS - 1) / LEAST_ITEMS * LEAST_ITEMS;
}

static void check_contents(const struct small *small, size_t index, cl_mem memory) {
    uint32_t found[MOST_ITEMS];
    size_t count = small->buffers[index].count;
    MUST_CL(clEnqueueReadBuffer, small->rig->compute, memory, CL_TRUE, 0, count * sizeof *found, found, 0,
            NULL, NULL);
    for (size_t i = 0; i < count; i++)
        expect(found[i] == 2 * input_of(small, index) + 1, "each buffer holds its own launch's result");
}

/* ---- clpool ---- */

static void pooled_launches(const struct small *small, clpool_pool *pool, clpool_kernel *spread) {
    for (size_t i = 0; i < small->buffer_count; i++) {
        struct small_buffer *buffer = &small->buffers[i];
        buffer->pooled = pool_buffer(pool, CLPOOL_UINT, buffer->count);
        clpool_arg args[] = {
            {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_UINT, .data = &(uint32_t){input_of(small, i)}},
            {.kind = CLPOOL_ARG_BUFFER, .handle = buffer->pooled},
            {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_UINT, .data = &(uint32_t){(uint32_t)buffer->count}}};
        const clpool_range *range =
            CLPOOL_RANGE(.global = {items_for(buffer->count)}, .local = {LEAST_ITEMS});
        MUST(clpool_launch, spread, range, CLPOOL_ARRAY(args), NULL, NULL);
    }
    MUST(clpool_pool_finish, pool, CLPOOL_FOREVER);
}

static void check_pooled(const struct small *small, clpool_pool *pool) {
    clpool_buffer *witness;
    MUST(clpool_buffer_adopt, pool, small->witness, CLPOOL_UINT, NULL, NULL, &witness);
    for (int sample = 0; sample < SAMPLES; sample++) {
        size_t i = random_below(&small->rig->random, small->buffer_count);
        clpool_op *op;
        MUST(clpool_copy, witness, 0, small->buffers[i].pooled, 0, small->buffers[i].count, NULL, &op);
        wait_and_release(op);
        check_contents(small, i, small->witness);
    }
    clpool_release(witness);
    MUST(clpool_pool_validate, pool);
}

static double pooled_round(void *state) {
    const struct small *small = state;
    double start = seconds_now();
    clpool_pool *pool = pool_open(small->rig);
    double seconds = seconds_now() - start;
    clpool_kernel *spread = pool_kernel(pool, "spread");

    start = seconds_now();
    pooled_launches(small, pool, spread);
    seconds += seconds_now() - start;
    check_pooled(small, pool);
    clpool_release(spread);

    start = seconds_now();
    for (size_t i = 0; i < small->buffer_count; i++)
        clpool_release(small->buffers[i].pooled);
    MUST(clpool_pool_close, pool);
    seconds += seconds_now() - start;
    MUST(clpool_leak_check, pool, 0, NULL);
    clpool_release(pool);
    return seconds;
}

/* ---- The baseline ---- */

static void plain_launches(const struct small *small) {
    const size_t group = LEAST_ITEMS;
    for (size_t i = 0; i < small->buffer_count; i++) {
        struct small_buffer *buffer = &small->buffers[i];
        size_t items = items_for(buffer->count);
        buffer->raw = raw_buffer(small->rig, buffer->count * sizeof(uint32_t));
        MUST_CL(clSetKernelArg, small->raw_spread, 0, sizeof(uint32_t), &(uint32_t){input_of(small, i)});
        MUST_CL(clSetKernelArg, small->raw_spread, 1, sizeof(cl_mem), &buffer->raw);
        MUST_CL(clSetKernelArg, small->raw_spread, 2, sizeof(uint32_t), &(uint32_t){(uint32_t)buffer->count});
        MUST_CL(clEnqueueNDRangeKernel, small->rig->compute, small->raw_spread, 1, NULL, &items, &group, 0,
                NULL, NULL);
    }
    MUST_CL(clFinish, small->rig->compute);
}

static void check_plain(const struct small *small) {
    for (int sample = 0; sample < SAMPLES; sample++) {
        size_t i = random_below(&small->rig->random, small->buffer_count);
        check_contents(small, i, small->buffers[i].raw);
    }
}

static double plain_round(void *state) {
    const struct small *small = state;
    double start = seconds_now();
    plain_launches(small);
    double seconds = seconds_now() - start;
    check_plain(small);

    start = seconds_now();
    for (size_t i = 0; i < small->buffer_count; i++)
        clReleaseMemObject(small->buffers[i].raw);
    return seconds + seconds_now() - start;
}

struct result small_cold(struct rig *rig, size_t size) {
    struct small small = {.rig = rig,
                          .buffer_count = size,
                          .buffers = allocate(size * sizeof *small.buffers),
                          .raw_spread = raw_kernel(rig, "spread"),
                          .witness = raw_buffer(rig, MOST_ITEMS * sizeof(uint32_t))};
    struct contest contest = {plan_round, pooled_round, plain_round, NULL};
    struct result seconds = contest_run(rig, &contest, &small);
    clReleaseMemObject(small.witness);
    clReleaseKernel(small.raw_spread);
    free(small.buffers);
    return as_milliseconds(seconds);
}
