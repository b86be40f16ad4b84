#include "bench/arrays.h"

#include "bench/baseline.h"

#include <assert.h>
#include <stdlib.h>

#define PACE_SECONDS 1e-3

struct arrays {
    struct batches batches;
    struct baseline baseline;
    cl_kernel raw_linear;
    cl_mem bound_input; /* The raw kernel's arguments are the buffers that go with this one. */
    clpool_pool *pool;
    clpool_kernel *linear;
};

/* ---- clpool ---- */

static void open_pool(struct arrays *arrays) {
    arrays->pool = pool_open(arrays->batches.rig);
    arrays->linear = pool_kernel(arrays->pool, "linear");
}

static void close_pool(struct arrays *arrays) {
    clpool_release(arrays->linear);
    pool_close(arrays->pool);
}

static void submit_batch(const struct arrays *arrays, size_t index, clpool_op **op) {
    const struct batch *batch = &arrays->batches.ours[index];
    pool_linear(arrays->linear, batch->in, batch->out, arrays->batches.floats, op);
}

static double pooled_stream(void *state) {
    const struct arrays *arrays = state;
    double start = seconds_now();
    for (size_t i = 0; i < arrays->batches.count; i++)
        submit_batch(arrays, i, NULL);
    MUST(clpool_pool_finish, arrays->pool, CLPOOL_FOREVER);
    return seconds_now() - start;
}

static double pooled_awaited(void *state) {
    const struct arrays *arrays = state;
    double start = seconds_now();
    for (size_t i = 0; i < arrays->batches.count; i++) {
        clpool_op *op;
        submit_batch(arrays, i, &op);
        wait_and_release(op);
    }
    return seconds_now() - start;
}

static double pooled_first_call(void *state) {
    open_pool(state);
    double seconds = pooled_awaited(state);
    close_pool(state);
    return seconds;
}

static double pooled_cpu_seconds(void *state) {
    double start = cpu_seconds_now();
    pooled_stream(state);
    return cpu_seconds_now() - start;
}

/* ---- The baselines ---- */

/* Code that reuses its buffers sets the kernel's arguments only once, so the baseline does too. */
static void launch_linear(void *state, struct device_buffers buffers, const cl_event *after, cl_event *done) {
    struct arrays *arrays = state;
    if (arrays->bound_input != buffers.in) {
        MUST_CL(clSetKernelArg, arrays->raw_linear, 0, sizeof(cl_mem), &buffers.in);
        MUST_CL(clSetKernelArg, arrays->raw_linear, 1, sizeof(cl_mem), &buffers.out);
        arrays->bound_input = buffers.in;
    }
    raw_launch(arrays->batches.rig, arrays->raw_linear, arrays->batches.floats, after, done);
}

static struct device_buffers create_buffers(const struct batches *batches) {
    return (struct device_buffers){raw_buffer(batches->rig, batches->bytes),
                                   raw_buffer(batches->rig, batches->bytes)};
}

static void release_buffers(struct arrays *arrays, struct device_buffers buffers) {
    clReleaseMemObject(buffers.in);
    clReleaseMemObject(buffers.out);
    arrays->bound_input = NULL; /* The next buffer may get the same handle. */
}

static double plain_stream(void *state) {
    const struct arrays *arrays = state;
    double start = seconds_now();
    baseline_plain(&arrays->baseline);
    return seconds_now() - start;
}

static double plain_first_call(void *state) {
    struct arrays *arrays = state;
    double start = seconds_now();
    struct device_buffers buffers = create_buffers(&arrays->batches);
    baseline_blocking_batch(&arrays->baseline, 0, buffers);
    release_buffers(arrays, buffers);
    return seconds_now() - start;
}

static double plain_cpu_seconds(void *state) {
    double start = cpu_seconds_now();
    plain_stream(state);
    return cpu_seconds_now() - start;
}

static double hand_written_pipeline(void *state) {
    const struct arrays *arrays = state;
    return baseline_pipeline(&arrays->baseline);
}

/* ---- Paced batches ---- */

/* The schedule is absolute, so that a slow batch does not put off the ones after it. */
static double cores_in_use(const struct arrays *arrays, void (*handle)(const struct arrays *, size_t index)) {
    double cpu_start = cpu_seconds_now();
    double start = seconds_now();
    for (size_t i = 0; i < arrays->batches.count; i++) {
        sleep_until(start + (double)(i + 1) * PACE_SECONDS);
        handle(arrays, i);
    }
    return (cpu_seconds_now() - cpu_start) / (seconds_now() - start);
}

static void pooled_arrival(const struct arrays *arrays, size_t index) {
    submit_batch(arrays, index, NULL);
    if (index + 1 == arrays->batches.count)
        MUST(clpool_pool_finish, arrays->pool, CLPOOL_FOREVER);
}

static void plain_arrival(const struct arrays *arrays, size_t index) {
    baseline_blocking_batch(&arrays->baseline, index, arrays->baseline.ring[0]);
}

static double pooled_paced(void *state) {
    return cores_in_use(state, pooled_arrival);
}

static double plain_paced(void *state) {
    return cores_in_use(state, plain_arrival);
}

/* ---- Data and checks ---- */

static void prepare_inputs(void *state, enum coverage coverage) {
    const struct arrays *arrays = state;
    batches_renew(&arrays->batches, coverage);
}

static float wanted_output(const void *unused, float input) {
    (void)unused;
    return 2 * input + 1;
}

static void check_outputs(void *state, enum coverage coverage) {
    const struct arrays *arrays = state;
    batches_check(&arrays->batches, coverage, wanted_output, NULL);
}

/* ---- The races ---- */

/* The baseline gets `slots` pairs of buffers to reuse. */
static struct result race(struct arrays *arrays, double (*pooled)(void *), double (*baseline)(void *),
                          size_t slots) {
    for (size_t slot = 0; slot < slots; slot++)
        arrays->baseline.ring[slot] = create_buffers(&arrays->batches);
    struct contest contest = {prepare_inputs, pooled, baseline, check_outputs};
    struct result result = contest_run(arrays->batches.rig, &contest, arrays);
    for (size_t slot = 0; slot < slots; slot++)
        release_buffers(arrays, arrays->baseline.ring[slot]);
    return result;
}

static struct result race_on_one_pool(struct arrays *arrays, double (*pooled)(void *),
                                      double (*plain)(void *)) {
    open_pool(arrays);
    struct result result = race(arrays, pooled, plain, 1);
    close_pool(arrays);
    return result;
}

static clpool_registration *register_array(const struct arrays *arrays, const float *array) {
    clpool_registration *registration;
    uint32_t is_pinned;
    MUST(clpool_host_register, arrays->pool, array, batches_total_bytes(&arrays->batches), NULL,
         &registration, &is_pinned);
    if (!is_pinned && arrays->batches.rig->is_gpu)
        warnx("a registered array was not pinned, so the next figure is that of ordinary memory");
    return registration;
}

static struct result race_registered(struct arrays *arrays, double (*pooled)(void *),
                                     double (*baseline)(void *), size_t slots) {
    open_pool(arrays);
    clpool_registration *input = register_array(arrays, arrays->batches.ours[0].in);
    clpool_registration *output = register_array(arrays, arrays->batches.ours[0].out);
    struct result result = race(arrays, pooled, baseline, slots);
    clpool_release(input);
    clpool_release(output);
    close_pool(arrays);
    return result;
}

static struct result race_registered_rate(struct arrays *arrays) {
    struct rig *rig = arrays->batches.rig;
    batches_place_theirs(&arrays->batches, rig_pinned_array(rig, PINNED_INPUT),
                         rig_pinned_array(rig, PINNED_OUTPUT));
    return race_registered(arrays, pooled_stream, hand_written_pipeline, RING_SLOTS);
}

/* Plain code gets an input of its own, since the driver would see that the shared one is pinned. */
static struct result race_registered_cpu(struct arrays *arrays) {
    struct rig *rig = arrays->batches.rig;
    batches_place_theirs(&arrays->batches, rig_host_array(rig, HOST_BASELINE_INPUT),
                         rig_host_array(rig, HOST_BASELINE_OUTPUT));
    return race_registered(arrays, pooled_cpu_seconds, plain_cpu_seconds, 1);
}

/* PoCL compiles a kernel at its first launch. New pools find that code again unless both PoCL's cache and
 * clpool's are off, so only the cold round of a first call pays for it. */
static struct result race_pattern(struct arrays *arrays, enum arrays_pattern pattern) {
    switch (pattern) {
    case ARRAYS_STREAM:
        return race_on_one_pool(arrays, pooled_stream, plain_stream);
    case ARRAYS_AWAITED:
        return race_on_one_pool(arrays, pooled_awaited, plain_stream);
    case ARRAYS_FIRST_CALL:
        assert(arrays->batches.count == 1);
        return race(arrays, pooled_first_call, plain_first_call, 0);
    case ARRAYS_PACED:
        return race_on_one_pool(arrays, pooled_paced, plain_paced);
    case ARRAYS_REGISTERED:
        return race_registered_rate(arrays);
    case ARRAYS_REGISTERED_CPU:
        return race_registered_cpu(arrays);
    }
    abort();
}

struct result arrays_race(struct rig *rig, enum arrays_pattern pattern, size_t bytes, size_t count) {
    struct arrays *arrays = allocate(sizeof *arrays);
    batches_init(&arrays->batches, rig, bytes, count);
    batches_use_ordinary_memory(&arrays->batches);
    arrays->baseline =
        (struct baseline){.batches = &arrays->batches, .launch = launch_linear, .state = arrays};
    arrays->raw_linear = raw_kernel(rig, "linear");
    struct result result = race_pattern(arrays, pattern);
    clReleaseKernel(arrays->raw_linear);
    free(arrays);
    return result;
}
