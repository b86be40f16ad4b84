/* Launches on twice as much data as the budget holds. The baseline keeps the data in pinned memory, and moves
 * a buffer in and out at every step. */
#include "bench/cases.h"

#include <stdlib.h>
#include <string.h>

enum { BUFFERS = 64, STEPS = 320, RING_BUFFERS = 4, CPU_DIVISOR = 16 };

enum order { CYCLIC, RANDOM };

/* Both sides' copies of one buffer. Its elements count up from `first` before any step. */
struct data {
    clpool_buffer *pooled;
    struct pinned pinned;
    uint32_t first;
    size_t steps_taken;
};

struct spill {
    struct rig *rig;
    enum order order;
    size_t bytes; /* This and `count` are the size of each buffer. */
    size_t count;
    clpool_pool *pool;
    clpool_kernel *advance;
    cl_kernel raw_advance;
    cl_mem ring[RING_BUFFERS];
    struct data data[BUFFERS];
    struct data *steps[STEPS];
    size_t rounds;
    uint64_t cold_moved_bytes;
};

static uint64_t moved_bytes(const struct spill *spill) {
    clpool_stats stats = pool_stats(spill->pool);
    return stats.written_back_bytes + stats.fetched_bytes;
}

static void plan_round(void *state, enum coverage coverage) {
    (void)coverage;
    struct spill *spill = state;
    if (spill->rounds++ == 1)
        spill->cold_moved_bytes = moved_bytes(spill);
    for (size_t step = 0; step < STEPS; step++) {
        size_t index = spill->order == CYCLIC ? step % BUFFERS : random_below(&spill->rig->random, BUFFERS);
        spill->steps[step] = &spill->data[index];
        spill->data[index].steps_taken++;
    }
}

/* ---- clpool ---- */

static double pooled_steps(void *state) {
    const struct spill *spill = state;
    double start = seconds_now();
    for (size_t step = 0; step < STEPS; step++)
        pool_advance(spill->advance, spill->steps[step]->pooled, spill->count);
    MUST(clpool_pool_finish, spill->pool, CLPOOL_FOREVER);
    return seconds_now() - start;
}

/* ---- The baseline ---- */

/* An upload needs its place in the ring vacated, and its data's last result back on the host. Downloads end
 * in order, so it waits only for the later of the two. Returns null if there is neither. */
static const cl_event *download_before(const struct spill *spill, const cl_event *downloaded, size_t step) {
    for (size_t back = 1; back <= step; back++)
        if (back == RING_BUFFERS || spill->steps[step - back] == spill->steps[step])
            return &downloaded[step - back];
    return NULL;
}

static void enqueue_step(const struct spill *spill, cl_event *downloaded, size_t step) {
    const struct rig *rig = spill->rig;
    const cl_event *after = download_before(spill, downloaded, step);
    cl_mem buffer = spill->ring[step % RING_BUFFERS];
    void *host = spill->steps[step]->pinned.address;
    cl_event uploaded;
    cl_event computed;
    MUST_CL(clEnqueueWriteBuffer, rig->upload, buffer, CL_FALSE, 0, spill->bytes, host, after ? 1 : 0, after,
            &uploaded);
    MUST_CL(clFlush, rig->upload);
    raw_advance(rig, spill->raw_advance, buffer, spill->count, &uploaded, &computed);
    MUST_CL(clFlush, rig->compute);
    MUST_CL(clEnqueueReadBuffer, rig->download, buffer, CL_FALSE, 0, spill->bytes, host, 1, &computed,
            &downloaded[step]);
    MUST_CL(clFlush, rig->download);
    clReleaseEvent(uploaded);
    clReleaseEvent(computed);
}

static double hand_written_steps(void *state) {
    const struct spill *spill = state;
    cl_event downloaded[STEPS];
    double start = seconds_now();
    for (size_t step = 0; step < STEPS; step++)
        enqueue_step(spill, downloaded, step);
    MUST_CL(clFinish, spill->rig->download);
    double seconds = seconds_now() - start;
    for (size_t step = 0; step < STEPS; step++)
        clReleaseEvent(downloaded[step]);
    return seconds;
}

/* ---- Data and checks ---- */

static void data_open(const struct spill *spill, struct data *data) {
    data->first = (uint32_t)random_below(&spill->rig->random, ADVANCE_MODULUS - spill->count);
    data->pinned = raw_pin(spill->rig, spill->bytes);
    uint32_t *values = data->pinned.address;
    for (size_t i = 0; i < spill->count; i++)
        values[i] = data->first + (uint32_t)i;
    data->pooled = pool_buffer(spill->pool, CLPOOL_UINT, spill->count);
    MUST(clpool_upload, data->pooled, 0, CLPOOL_HOST(.data = values, .count = spill->count), NULL, NULL);
}

/* Reading a buffer may change what is on the device, so the only check comes after the last round. Each round
 * builds on the one before, so a step that was lost in any of them still shows. */
static void check_data(const struct spill *spill, const struct data *data, uint32_t *found) {
    enum { HOST_SAMPLES = 256 };
    pool_read(data->pooled, 0, found, spill->count);
    expect(memcmp(found, data->pinned.address, spill->bytes) == 0, "clpool's data equals the baseline's");
    for (int sample = 0; sample < HOST_SAMPLES; sample++) {
        size_t at = random_below(&spill->rig->random, spill->count);
        expect(found[at] == advance_on_host(data->first + (uint32_t)at, data->steps_taken),
               "the device's data equals the host's");
    }
}

/* ---- The cases ---- */

static struct spill *spill_open(struct rig *rig, size_t gpu_bytes, enum order order) {
    struct spill *spill = allocate(sizeof *spill);
    spill->rig = rig;
    spill->order = order;
    spill->bytes = rig->is_gpu ? gpu_bytes : gpu_bytes / CPU_DIVISOR;
    spill->count = spill->bytes / sizeof(uint32_t);
    size_t all_bytes = BUFFERS * spill->bytes;
    /* The spill budget has room to spare, so that only the device's is ever short. */
    spill->pool = pool_open_with_budgets(rig, all_bytes / 2, 2 * all_bytes);
    spill->advance = pool_kernel(spill->pool, "advance");
    spill->raw_advance = raw_kernel(rig, "advance");
    for (size_t slot = 0; slot < RING_BUFFERS; slot++)
        spill->ring[slot] = raw_buffer(rig, spill->bytes);
    for (size_t i = 0; i < BUFFERS; i++)
        data_open(spill, &spill->data[i]);
    MUST(clpool_pool_finish, spill->pool, CLPOOL_FOREVER);
    return spill;
}

static void check_and_close(struct spill *spill) {
    uint32_t *found = allocate(spill->bytes);
    for (struct data *data = spill->data; data < spill->data + BUFFERS; data++) {
        check_data(spill, data, found);
        clpool_release(data->pooled);
        raw_unpin(spill->rig, data->pinned);
    }
    free(found);
    clpool_stats stats = pool_stats(spill->pool);
    expect(stats.peak_reserved_bytes <= stats.budget, "the pool kept to its budget");
    for (size_t slot = 0; slot < RING_BUFFERS; slot++)
        clReleaseMemObject(spill->ring[slot]);
    clReleaseKernel(spill->raw_advance);
    clpool_release(spill->advance);
    pool_close(spill->pool);
    free(spill);
}

struct spill_results {
    struct result seconds;
    struct result bytes; /* These are moved in a warm round, on average. */
};

static struct spill_results race(struct rig *rig, size_t gpu_bytes, enum order order) {
    struct spill *spill = spill_open(rig, gpu_bytes, order);
    struct contest contest = {plan_round, pooled_steps, hand_written_steps, NULL};
    struct spill_results results = {.seconds = contest_run(rig, &contest, spill)};
    results.bytes.warm.clpool =
        (double)(moved_bytes(spill) - spill->cold_moved_bytes) / results.seconds.rounds;
    results.bytes.warm.baseline = 2.0 * STEPS * (double)spill->bytes;
    check_and_close(spill);
    return results;
}

struct result spill_cyclic(struct rig *rig, size_t size) {
    return race(rig, size, CYCLIC).seconds;
}

struct result spill_random(struct rig *rig, size_t size) {
    return race(rig, size, RANDOM).seconds;
}

struct result spill_cyclic_bytes(struct rig *rig, size_t size) {
    return race(rig, size, CYCLIC).bytes;
}
