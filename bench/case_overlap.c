/* Whether unrelated work waits: small operations beside a slow kernel, and narrow kernels beside each other.
 */
#include "bench/cases.h"

#include <stdlib.h>

enum { ITEMS = 256, SLOW_KERNEL_MS = 40, CHAIN_LENGTH = 10, MOST_CHAINS = 8 };

/* ---- Beside a slow kernel ---- */

struct neighbours {
    struct rig *rig;
    int slow_rounds;
    clpool_pool *pool;
    clpool_kernel *spin, *affine;
    clpool_buffer *slow, *input, *output;
    cl_mem raw_slow;
    uint32_t sent[ITEMS], received[ITEMS];
    float slow_result;
    /* Submits the small work, and returns the operation that ends it. */
    clpool_op *(*submit)(struct neighbours *neighbours);
};

static void send_input(void *state, enum coverage coverage) {
    (void)coverage;
    struct neighbours *neighbours = state;
    for (size_t i = 0; i < ITEMS; i++)
        neighbours->sent[i] = (uint32_t)random_next(&neighbours->rig->random);
    MUST(clpool_upload, neighbours->input, 0, CLPOOL_HOST(.data = neighbours->sent, .count = ITEMS), NULL,
         NULL);
    MUST(clpool_pool_finish, neighbours->pool, CLPOOL_FOREVER);
}

static clpool_op *download(struct neighbours *neighbours, clpool_buffer *from) {
    clpool_op *op;
    MUST(clpool_download, CLPOOL_HOST(.data = neighbours->received, .count = ITEMS), from, 0, NULL, &op);
    return op;
}

static clpool_op *launch_and_download(struct neighbours *neighbours) {
    pool_affine(neighbours->affine, neighbours->input, neighbours->output, ITEMS);
    for (size_t i = 0; i < ITEMS; i++)
        neighbours->sent[i] = affine_on_host(neighbours->sent[i]);
    return download(neighbours, neighbours->output);
}

static clpool_op *download_input(struct neighbours *neighbours) {
    return download(neighbours, neighbours->input);
}

static clpool_op *download_result_and_input(struct neighbours *neighbours) {
    const clpool_host *result = CLPOOL_HOST(.data = &neighbours->slow_result, .count = 1);
    MUST(clpool_download, result, neighbours->slow, 0, NULL, NULL);
    return download_input(neighbours);
}

static double small_work_beside_slow(void *state) {
    struct neighbours *neighbours = state;
    pool_spin(neighbours->spin, neighbours->slow, 1, neighbours->slow_rounds);
    double start = seconds_now();
    wait_and_release(neighbours->submit(neighbours));
    double seconds = seconds_now() - start;
    for (size_t i = 0; i < ITEMS; i++)
        expect(neighbours->received[i] == neighbours->sent[i], "the small work gives the right bytes");
    MUST(clpool_pool_finish, neighbours->pool, CLPOOL_FOREVER);
    return seconds;
}

static double slow_kernel_alone(void *state) {
    const struct neighbours *neighbours = state;
    double start = seconds_now();
    raw_spin(neighbours->rig, neighbours->raw_slow, 1, neighbours->slow_rounds, NULL, NULL);
    MUST_CL(clFinish, neighbours->rig->compute);
    return seconds_now() - start;
}

static struct neighbours neighbours_open(struct rig *rig, clpool_op *(*submit)(struct neighbours *)) {
    struct neighbours neighbours = {.rig = rig, .pool = pool_open(rig), .submit = submit};
    neighbours.slow_rounds = spin_rounds_for(rig, SLOW_KERNEL_MS * 1e-3);
    neighbours.spin = pool_kernel(neighbours.pool, "spin");
    neighbours.affine = pool_kernel(neighbours.pool, "affine");
    neighbours.output = pool_buffer(neighbours.pool, CLPOOL_UINT, ITEMS);
    neighbours.raw_slow = raw_buffer(rig, sizeof(float));
    return neighbours;
}

static struct result race_and_close(struct neighbours *neighbours) {
    struct contest contest = {send_input, small_work_beside_slow, slow_kernel_alone, NULL};
    struct result seconds = contest_run(neighbours->rig, &contest, neighbours);
    void *handles[] = {neighbours->spin, neighbours->affine, neighbours->slow, neighbours->input,
                       neighbours->output};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        clpool_release(handles[i]);
    clReleaseMemObject(neighbours->raw_slow);
    pool_close(neighbours->pool);
    return as_milliseconds(seconds);
}

static struct result race_on_two_buffers(struct rig *rig, clpool_op *(*submit)(struct neighbours *)) {
    struct neighbours neighbours = neighbours_open(rig, submit);
    neighbours.slow = pool_buffer(neighbours.pool, CLPOOL_FLOAT, 1);
    neighbours.input = pool_buffer(neighbours.pool, CLPOOL_UINT, ITEMS);
    return race_and_close(&neighbours);
}

struct result overlap_kernel(struct rig *rig, size_t size) {
    (void)size;
    return race_on_two_buffers(rig, launch_and_download);
}

struct result overlap_download(struct rig *rig, size_t size) {
    (void)size;
    return race_on_two_buffers(rig, download_result_and_input);
}

/* The halo is the start of a grid of `size` elements, and the slow kernel gets all the rest. */
struct result overlap_halo(struct rig *rig, size_t size) {
    struct neighbours neighbours = neighbours_open(rig, download_input);
    clpool_buffer *grid = pool_buffer(neighbours.pool, CLPOOL_FLOAT, size);
    MUST(clpool_buffer_view, grid, 0, CLPOOL_UINT, ITEMS, NULL, &neighbours.input);
    MUST(clpool_buffer_view, grid, ITEMS, 0, size - ITEMS, NULL, &neighbours.slow);
    clpool_release(grid);
    return race_and_close(&neighbours);
}

/* ---- Narrow kernels ---- */

struct chains {
    size_t count;
    int rounds;
    clpool_pool *pool;
    clpool_kernel *spin;
    clpool_buffer *buffers[MOST_CHAINS];
    cl_mem raw_buffers[MOST_CHAINS];
    struct rig rigs[MOST_CHAINS]; /* Each has a compute queue of its own. */
};

static void start_chains(void *state, enum coverage coverage) {
    (void)coverage;
    struct chains *chains = state;
    for (size_t i = 0; i < chains->count; i++) {
        float first = (float)random_fraction(&chains->rigs[0].random);
        MUST(clpool_fill, chains->buffers[i], 0, 1, &first, sizeof first, NULL, NULL);
        MUST_CL(clEnqueueWriteBuffer, chains->rigs[i].compute, chains->raw_buffers[i], CL_TRUE, 0,
                sizeof first, &first, 0, NULL, NULL);
    }
    MUST(clpool_pool_finish, chains->pool, CLPOOL_FOREVER);
}

static double pooled_chains(void *state) {
    const struct chains *chains = state;
    double start = seconds_now();
    for (size_t link = 0; link < CHAIN_LENGTH * chains->count; link++)
        pool_spin(chains->spin, chains->buffers[link % chains->count], 1, chains->rounds);
    MUST(clpool_pool_finish, chains->pool, CLPOOL_FOREVER);
    return seconds_now() - start;
}

static double a_queue_for_each(void *state) {
    const struct chains *chains = state;
    double start = seconds_now();
    for (size_t link = 0; link < CHAIN_LENGTH * chains->count; link++) {
        size_t i = link % chains->count;
        raw_spin(&chains->rigs[i], chains->raw_buffers[i], 1, chains->rounds, NULL, NULL);
        MUST_CL(clFlush, chains->rigs[i].compute);
    }
    for (size_t i = 0; i < chains->count; i++)
        MUST_CL(clFinish, chains->rigs[i].compute);
    return seconds_now() - start;
}

static void check_chains(void *state, enum coverage coverage) {
    (void)coverage;
    const struct chains *chains = state;
    for (size_t i = 0; i < chains->count; i++) {
        float ours;
        float theirs;
        pool_read(chains->buffers[i], 0, &ours, 1);
        MUST_CL(clEnqueueReadBuffer, chains->rigs[i].compute, chains->raw_buffers[i], CL_TRUE, 0,
                sizeof theirs, &theirs, 0, NULL, NULL);
        expect(ours == theirs && ours > 1, "each chain ends as the baseline's does");
    }
}

struct result overlap_narrow_kernels(struct rig *rig, size_t size) {
    struct chains *chains = allocate(sizeof *chains);
    *chains = (struct chains){.count = size, .rounds = spin_rounds_for(rig, 1e-3), .pool = pool_open(rig)};
    chains->spin = pool_kernel(chains->pool, "spin");
    for (size_t i = 0; i < size; i++) {
        chains->buffers[i] = pool_buffer(chains->pool, CLPOOL_FLOAT, 1);
        chains->raw_buffers[i] = raw_buffer(rig, sizeof(float));
        chains->rigs[i] = *rig;
        chains->rigs[i].compute = raw_queue(rig);
    }
    struct contest contest = {start_chains, pooled_chains, a_queue_for_each, check_chains};
    struct result seconds = contest_run(rig, &contest, chains);
    for (size_t i = 0; i < size; i++) {
        clpool_release(chains->buffers[i]);
        clReleaseMemObject(chains->raw_buffers[i]);
        clReleaseCommandQueue(chains->rigs[i].compute);
    }
    clpool_release(chains->spin);
    pool_close(chains->pool);
    free(chains);
    return as_milliseconds(seconds);
}
