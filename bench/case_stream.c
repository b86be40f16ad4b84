/* Batches that are uploaded, run through a kernel and downloaded. A rate counts the input's bytes once. */
#include "bench/cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BATCHES = 512, RING_BUFFERS = 3, HEAVY_ROUNDS = 1000, LIGHT_ROUNDS = 4, HOST_SAMPLES = 256 };

struct batch {
    float *in;
    float *out;
    clpool_staging *in_region; /* null for ordinary memory */
    clpool_staging *out_region;
};

struct stream {
    struct rig *rig;
    size_t batch_bytes;
    size_t batch_floats;
    size_t batch_count;
    int kernel_rounds;
    clpool_pool *pool;
    clpool_kernel *spin;
    uint32_t source_flags;
    cl_mem ring[RING_BUFFERS];
    struct batch ours[MAX_BATCHES];
    struct batch theirs[MAX_BATCHES];
};

/* ---- clpool ---- */

static void submit_batch(const struct stream *stream, const struct batch *batch, clpool_op **op) {
    size_t count = stream->batch_floats;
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
    for (size_t i = 0; i < stream->batch_count; i++)
        submit_batch(stream, &stream->ours[i], NULL);
    MUST(clpool_pool_finish, stream->pool, CLPOOL_FOREVER);
    return seconds_now() - start;
}

static double pooled_roundtrips(void *state) {
    const struct stream *stream = state;
    double start = seconds_now();
    for (size_t i = 0; i < stream->batch_count; i++) {
        clpool_op *op;
        submit_batch(stream, &stream->ours[i], &op);
        wait_and_release(op);
    }
    return seconds_now() - start;
}

/* ---- The baselines ---- */

static void blocking_batch(const struct stream *stream, const struct batch *batch, cl_mem buffer) {
    cl_command_queue queue = stream->rig->compute;
    MUST_CL(clEnqueueWriteBuffer, queue, buffer, CL_TRUE, 0, stream->batch_bytes, batch->in, 0, NULL, NULL);
    raw_spin(stream->rig, buffer, stream->batch_floats, stream->kernel_rounds, NULL, NULL);
    MUST_CL(clEnqueueReadBuffer, queue, buffer, CL_TRUE, 0, stream->batch_bytes, batch->out, 0, NULL, NULL);
}

static double blocking_on_fresh_buffers(void *state) {
    const struct stream *stream = state;
    double start = seconds_now();
    for (size_t i = 0; i < stream->batch_count; i++) {
        cl_mem buffer = raw_buffer(stream->rig, stream->batch_bytes);
        blocking_batch(stream, &stream->theirs[i], buffer);
        clReleaseMemObject(buffer);
    }
    return seconds_now() - start;
}

static double blocking_on_one_buffer(void *state) {
    const struct stream *stream = state;
    double start = seconds_now();
    for (size_t i = 0; i < stream->batch_count; i++)
        blocking_batch(stream, &stream->theirs[i], stream->ring[0]);
    return seconds_now() - start;
}

/* Takes over `vacated`, the buffer's last download if it had one, and returns the new one. */
static cl_event overlapped_batch(const struct stream *stream, const struct batch *batch, cl_mem buffer,
                                 cl_event vacated) {
    const struct rig *rig = stream->rig;
    size_t bytes = stream->batch_bytes;
    cl_event uploaded;
    cl_event computed;
    cl_event downloaded;
    MUST_CL(clEnqueueWriteBuffer, rig->upload, buffer, CL_FALSE, 0, bytes, batch->in, vacated ? 1 : 0,
            vacated ? &vacated : NULL, &uploaded);
    MUST_CL(clFlush, rig->upload);
    raw_spin(rig, buffer, stream->batch_floats, stream->kernel_rounds, &uploaded, &computed);
    MUST_CL(clFlush, rig->compute);
    MUST_CL(clEnqueueReadBuffer, rig->download, buffer, CL_FALSE, 0, bytes, batch->out, 1, &computed,
            &downloaded);
    MUST_CL(clFlush, rig->download);
    clReleaseEvent(uploaded);
    clReleaseEvent(computed);
    if (vacated)
        clReleaseEvent(vacated);
    return downloaded;
}

static double hand_written_pipeline(void *state) {
    const struct stream *stream = state;
    cl_event vacated[RING_BUFFERS] = {0};
    double start = seconds_now();
    for (size_t i = 0; i < stream->batch_count; i++) {
        size_t slot = i % RING_BUFFERS;
        vacated[slot] = overlapped_batch(stream, &stream->theirs[i], stream->ring[slot], vacated[slot]);
    }
    MUST_CL(clFinish, stream->rig->download);
    double seconds = seconds_now() - start;
    for (size_t slot = 0; slot < RING_BUFFERS; slot++)
        if (vacated[slot])
            clReleaseEvent(vacated[slot]);
    return seconds;
}

/* ---- Data and checks ---- */

static void prepare_inputs(void *state, enum coverage coverage) {
    const struct stream *stream = state;
    for (size_t i = 0; i < stream->batch_count; i++) {
        uint64_t seed = random_next(&stream->rig->random);
        random_floats(stream->ours[i].in, stream->batch_floats, seed, coverage);
        if (stream->theirs[i].in != stream->ours[i].in)
            random_floats(stream->theirs[i].in, stream->batch_floats, seed, coverage);
    }
}

/* The device may fuse the multiplication and the addition, so the host's answer is only close. */
static void check_outputs(void *state, enum coverage coverage) {
    const struct stream *stream = state;
    for (size_t i = 0; i < stream->batch_count; i++)
        expect(floats_equal(stream->ours[i].out, stream->theirs[i].out, stream->batch_floats, coverage),
               "clpool's output equals the baseline's");
    for (int sample = 0; sample < HOST_SAMPLES; sample++) {
        const struct batch *batch = &stream->ours[random_below(&stream->rig->random, stream->batch_count)];
        size_t at = random_below(&stream->rig->random, stream->batch_floats);
        float wanted = spin_on_host(batch->in[at], stream->kernel_rounds);
        expect(fabsf(batch->out[at] - wanted) <= wanted * 1e-4F, "the device's output equals the host's");
    }
}

/* ---- The cases ---- */

static struct stream *stream_open(struct rig *rig, size_t batch_bytes) {
    size_t batches = (rig->is_gpu ? 512 : 64) * MIB / batch_bytes;
    struct stream *stream = allocate(sizeof *stream);
    stream->rig = rig;
    stream->batch_bytes = batch_bytes;
    stream->batch_floats = batch_bytes / sizeof(float);
    stream->batch_count = batches < MAX_BATCHES ? batches : MAX_BATCHES;
    stream->kernel_rounds = rig->is_gpu ? HEAVY_ROUNDS : LIGHT_ROUNDS;
    stream->pool = pool_open(rig);
    stream->spin = pool_kernel(stream->pool, "spin");
    for (size_t slot = 0; slot < RING_BUFFERS; slot++)
        stream->ring[slot] = raw_buffer(rig, batch_bytes);
    return stream;
}

static void stream_close(struct stream *stream) {
    for (size_t slot = 0; slot < RING_BUFFERS; slot++)
        clReleaseMemObject(stream->ring[slot]);
    for (size_t i = 0; i < stream->batch_count; i++) {
        clpool_release(stream->ours[i].in_region);
        clpool_release(stream->ours[i].out_region);
    }
    clpool_release(stream->spin);
    pool_close(stream->pool);
    free(stream);
}

static void cut_into_batches(const struct stream *stream, struct batch *batches, float *in, float *out) {
    for (size_t i = 0; i < stream->batch_count; i++)
        batches[i] =
            (struct batch){.in = in + i * stream->batch_floats, .out = out + i * stream->batch_floats};
}

static void use_ordinary_memory(struct stream *stream, uint32_t source_flags) {
    float *in = rig_host_array(stream->rig, HOST_INPUT);
    cut_into_batches(stream, stream->ours, in, rig_host_array(stream->rig, HOST_CLPOOL_OUTPUT));
    cut_into_batches(stream, stream->theirs, in, rig_host_array(stream->rig, HOST_BASELINE_OUTPUT));
    stream->source_flags = source_flags;
}

static float *acquire_region(const struct stream *stream, clpool_staging **region) {
    void *address;
    MUST(clpool_staging_acquire, stream->pool, CLPOOL_FLOAT, stream->batch_floats, 0, NULL, region, &address);
    return memset(address, 1, stream->batch_bytes);
}

static void use_pinned_memory(struct stream *stream) {
    for (struct batch *batch = stream->ours; batch < stream->ours + stream->batch_count; batch++) {
        batch->in = acquire_region(stream, &batch->in_region);
        batch->out = acquire_region(stream, &batch->out_region);
    }
    cut_into_batches(stream, stream->theirs, rig_pinned_array(stream->rig, PINNED_INPUT),
                     rig_pinned_array(stream->rig, PINNED_OUTPUT));
}

static struct result race_and_close(struct stream *stream, double (*baseline)(void *)) {
    struct contest contest = {prepare_inputs, pooled_stream, baseline, check_outputs};
    struct result rate = as_gigabytes_per_second(contest_run(stream->rig, &contest, stream),
                                                 stream->batch_count * stream->batch_bytes);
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
    struct result latency = as_microseconds_each(contest_run(rig, &contest, stream), stream->batch_count);
    stream_close(stream);
    return latency;
}
