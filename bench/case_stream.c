/* Batches that are uploaded, run through a kernel and downloaded. A rate counts the input's bytes once. */
#include "bench/baseline.h"
#include "bench/cases.h"

#include <stdlib.h>
#include <string.h>

enum { STREAM_BATCHES = 512, HEAVY_ROUNDS = 1000, LIGHT_ROUNDS = 4 };

struct stream {
    struct batches batches;
    struct baseline baseline;
    int kernel_rounds;
    clpool_pool *pool;
    clpool_kernel *spin;
    uint32_t source_flags;
};

/* ---- clpool ---- */

static void submit_batch(const struct stream *stream, size_t index, clpool_op **op) {
    const struct batch *batch = &stream->batches.ours[index];
    size_t count = stream->batches.floats;
    const clpool_host *from = CLPOOL_HOST(.data = batch->in, .count = count, .staging = batch->in_region,
                                          .flags = stream->source_flags);
    const clpool_host *to = CLPOOL_HOST(.data = batch->out, .count = count, .staging = batch->out_region);
    clpool_buffer *buffer = pool_buffer(stream->pool, CLPOOL_FLOAT, count);
    MUST(clpool_upload, buffer, 0, from, NULL, NULL);
    pool_spin(stream->spin, buffer, count, stream->kernel_rounds);
    MUST(clpool_download, to, buffer, 0, NULL, op);
    clpool_release(buffer);
}

static double pooled_stream(void *state) {
    const struct stream *stream = state;
    double start = seconds_now();
    for (size_t i = 0; i < stream->batches.count; i++)
        submit_batch(stream, i, NULL);
    MUST(clpool_pool_finish, stream->pool, CLPOOL_FOREVER);
    return seconds_now() - start;
}

static double pooled_roundtrips(void *state) {
    const struct stream *stream = state;
    double start = seconds_now();
    for (size_t i = 0; i < stream->batches.count; i++) {
        clpool_op *op;
        submit_batch(stream, i, &op);
        wait_and_release(op);
    }
    return seconds_now() - start;
}

/* ---- The baselines ---- */

static void launch_spin(void *state, struct device_buffers buffers, const cl_event *after, cl_event *done) {
    const struct stream *stream = state;
    raw_spin(stream->batches.rig, buffers.in, stream->batches.floats, stream->kernel_rounds, after, done);
}

static struct device_buffers one_buffer(const struct stream *stream) {
    cl_mem buffer = raw_buffer(stream->batches.rig, stream->batches.bytes);
    return (struct device_buffers){buffer, buffer};
}

static double blocking_on_fresh_buffers(void *state) {
    const struct stream *stream = state;
    double start = seconds_now();
    for (size_t i = 0; i < stream->batches.count; i++) {
        struct device_buffers buffers = one_buffer(stream);
        baseline_blocking_batch(&stream->baseline, i, buffers);
        clReleaseMemObject(buffers.in);
    }
    return seconds_now() - start;
}

static double blocking_on_one_buffer(void *state) {
    const struct stream *stream = state;
    double start = seconds_now();
    baseline_plain(&stream->baseline);
    return seconds_now() - start;
}

static double hand_written_pipeline(void *state) {
    const struct stream *stream = state;
    return baseline_pipeline(&stream->baseline);
}

/* ---- Data and checks ---- */

static void prepare_inputs(void *state, enum coverage coverage) {
    const struct stream *stream = state;
    batches_renew(&stream->batches, coverage);
}

static float wanted_output(const void *state, float input) {
    const struct stream *stream = state;
    return spin_on_host(input, stream->kernel_rounds);
}

static void check_outputs(void *state, enum coverage coverage) {
    const struct stream *stream = state;
    batches_check(&stream->batches, coverage, wanted_output, stream);
}

/* ---- The cases ---- */

static struct stream *stream_open(struct rig *rig, size_t batch_bytes) {
    size_t count = (rig->is_gpu ? 512 : 64) * MIB / batch_bytes;
    struct stream *stream = allocate(sizeof *stream);
    batches_init(&stream->batches, rig, batch_bytes, count < STREAM_BATCHES ? count : STREAM_BATCHES);
    stream->baseline = (struct baseline){.batches = &stream->batches, .launch = launch_spin, .state = stream};
    stream->kernel_rounds = rig->is_gpu ? HEAVY_ROUNDS : LIGHT_ROUNDS;
    stream->pool = pool_open(rig);
    stream->spin = pool_kernel(stream->pool, "spin");
    for (size_t slot = 0; slot < RING_SLOTS; slot++)
        stream->baseline.ring[slot] = one_buffer(stream);
    return stream;
}

static void stream_close(struct stream *stream) {
    for (size_t slot = 0; slot < RING_SLOTS; slot++)
        clReleaseMemObject(stream->baseline.ring[slot].in);
    for (size_t i = 0; i < stream->batches.count; i++) {
        clpool_release(stream->batches.ours[i].in_region);
        clpool_release(stream->batches.ours[i].out_region);
    }
    clpool_release(stream->spin);
    pool_close(stream->pool);
    free(stream);
}

static void use_ordinary_memory(struct stream *stream, uint32_t source_flags) {
    batches_use_ordinary_memory(&stream->batches);
    stream->source_flags = source_flags;
}

static float *acquire_region(const struct stream *stream, clpool_staging **region) {
    void *address;
    MUST(clpool_staging_acquire, stream->pool, CLPOOL_FLOAT, stream->batches.floats, 0, NULL, region,
         &address);
    return memset(address, 1, stream->batches.bytes);
}

static void use_pinned_memory(struct stream *stream) {
    struct batches *batches = &stream->batches;
    for (struct batch *batch = batches->ours; batch < batches->ours + batches->count; batch++) {
        batch->in = acquire_region(stream, &batch->in_region);
        batch->out = acquire_region(stream, &batch->out_region);
    }
    batches_place_theirs(batches, rig_pinned_array(batches->rig, PINNED_INPUT),
                         rig_pinned_array(batches->rig, PINNED_OUTPUT));
}

static struct result race_and_close(struct stream *stream, double (*baseline)(void *)) {
    struct contest contest = {prepare_inputs, pooled_stream, baseline, check_outputs};
    struct result rate = as_gigabytes_per_second(contest_run(stream->batches.rig, &contest, stream),
                                                 batches_total_bytes(&stream->batches));
    stream_close(stream);
    return rate;
}

struct result stream_lent(struct rig *rig, size_t size) {
    struct stream *stream = stream_open(rig, size);
    use_ordinary_memory(stream, CLPOOL_LENT);
    return race_and_close(stream, blocking_on_fresh_buffers);
}

struct result stream_copied(struct rig *rig, size_t size) {
    struct stream *stream = stream_open(rig, size);
    use_ordinary_memory(stream, 0);
    return race_and_close(stream, blocking_on_fresh_buffers);
}

struct result stream_staging(struct rig *rig, size_t size) {
    struct stream *stream = stream_open(rig, size);
    use_pinned_memory(stream);
    return race_and_close(stream, hand_written_pipeline);
}

/* The kernel is light on any device, so that the figure is the latency of the calls. */
struct result stream_roundtrips(struct rig *rig, size_t size) {
    struct stream *stream = stream_open(rig, size);
    use_ordinary_memory(stream, CLPOOL_LENT);
    stream->kernel_rounds = LIGHT_ROUNDS;
    struct contest contest = {prepare_inputs, pooled_roundtrips, blocking_on_one_buffer, check_outputs};
    struct result latency = as_microseconds_each(contest_run(rig, &contest, stream), stream->batches.count);
    stream_close(stream);
    return latency;
}
