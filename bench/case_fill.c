/* Fills: one large one with a pattern that drivers refuse, and many of short-lived buffers beside a long
 * kernel. */
#include "bench/cases.h"

enum { FILL_FLOATS = 64 << 20, MAX_PATTERN_FLOATS = 1024, CHECKED_FLOATS = 1 << 16 };
enum { CHURN_ROUNDS = 100, LONG_KERNEL_MS = 40 };

/* Checks the buffer's last CHECKED_FLOATS, or all of it. */
static void check_filled(struct rig *rig, clpool_buffer *buffer, size_t count, const float *pattern,
                         size_t pattern_count, enum coverage coverage) {
    size_t first = coverage == WHOLE ? 0 : (count - CHECKED_FLOATS) / pattern_count * pattern_count;
    float *seen = rig_host_array(rig, HOST_CLPOOL_OUTPUT);
    pool_read(buffer, first, seen, count - first);
    expect(floats_equal(seen, pattern, pattern_count, WHOLE) &&
               floats_equal(seen, seen + pattern_count, count - first - pattern_count, WHOLE),
           "the buffer repeats the pattern");
}

/* ---- A wide pattern, against a copy on the device ---- */

struct fill {
    struct rig *rig;
    float pattern[MAX_PATTERN_FLOATS];
    size_t pattern_count;
    clpool_buffer *buffer;
    cl_mem raw_from;
    cl_mem raw_to;
};

static void prepare_pattern(void *state, enum coverage coverage) {
    (void)coverage;
    struct fill *fill = state;
    random_floats(fill->pattern, fill->pattern_count, random_next(&fill->rig->random), WHOLE);
}

static double pooled_fill(void *state) {
    const struct fill *fill = state;
    clpool_op *op;
    double start = seconds_now();
    MUST(clpool_fill, fill->buffer, 0, FILL_FLOATS, fill->pattern, fill->pattern_count * sizeof(float), NULL,
         &op);
    wait_and_release(op);
    return seconds_now() - start;
}

static double raw_copy(void *state) {
    const struct fill *fill = state;
    cl_command_queue queue = fill->rig->compute;
    double start = seconds_now();
    MUST_CL(clEnqueueCopyBuffer, queue, fill->raw_from, fill->raw_to, 0, 0, FILL_FLOATS * sizeof(float), 0,
            NULL, NULL);
    MUST_CL(clFinish, queue);
    return seconds_now() - start;
}

static void check_fill(void *state, enum coverage coverage) {
    const struct fill *fill = state;
    check_filled(fill->rig, fill->buffer, FILL_FLOATS, fill->pattern, fill->pattern_count, coverage);
}

struct result fill_pattern(struct rig *rig, size_t size) {
    const size_t bytes = FILL_FLOATS * sizeof(float);
    clpool_pool *pool = pool_open(rig);
    struct fill fill = {.rig = rig,
                        .pattern_count = size / sizeof(float),
                        .buffer = pool_buffer(pool, CLPOOL_FLOAT, FILL_FLOATS),
                        .raw_from = raw_buffer(rig, bytes),
                        .raw_to = raw_buffer(rig, bytes)};
    float *source = rig_host_array(rig, HOST_INPUT);
    random_floats(source, FILL_FLOATS, random_next(&rig->random), WHOLE);
    MUST_CL(clEnqueueWriteBuffer, rig->compute, fill.raw_from, CL_TRUE, 0, bytes, source, 0, NULL, NULL);

    struct result seconds =
        contest_run(rig, &(struct contest){prepare_pattern, pooled_fill, raw_copy, check_fill}, &fill);

    float *copy = rig_host_array(rig, HOST_CLPOOL_OUTPUT);
    MUST_CL(clEnqueueReadBuffer, rig->compute, fill.raw_to, CL_TRUE, 0, bytes, copy, 0, NULL, NULL);
    expect(floats_equal(source, copy, FILL_FLOATS, WHOLE), "the baseline's copy equals its source");
    clReleaseMemObject(fill.raw_from);
    clReleaseMemObject(fill.raw_to);
    clpool_release(fill.buffer);
    pool_close(pool);
    return as_gigabytes_per_second(seconds, bytes);
}

/* ---- Churn: the longest that the host is held up by one round ---- */

struct churn {
    struct rig *rig;
    size_t count;
    int spin_rounds;
    clpool_pool *pool;
    clpool_kernel *spin;
    clpool_buffer *spun;
    cl_mem raw_spun;
};

static double worst_round(const struct churn *churn, void (*round)(const struct churn *)) {
    double worst = 0;
    for (int i = 0; i < CHURN_ROUNDS; i++) {
        double start = seconds_now();
        round(churn);
        double seconds = seconds_now() - start;
        worst = seconds > worst ? seconds : worst;
    }
    return worst;
}

static clpool_buffer *acquire_and_fill(const struct churn *churn, float value) {
    clpool_buffer *buffer = pool_buffer(churn->pool, CLPOOL_FLOAT, churn->count);
    MUST(clpool_fill, buffer, 0, churn->count, &value, sizeof value, NULL, NULL);
    return buffer;
}

static void pooled_round(const struct churn *churn) {
    clpool_release(acquire_and_fill(churn, 0));
}

static void raw_round(const struct churn *churn) {
    size_t bytes = churn->count * sizeof(float);
    cl_mem buffer = raw_buffer(churn->rig, bytes);
    MUST_CL(clEnqueueFillBuffer, churn->rig->upload, buffer, &(float){0}, sizeof(float), 0, bytes, 0, NULL,
            NULL);
    MUST_CL(clReleaseMemObject, buffer);
}

/* One more round, on a block that the others still use, is kept for the check. */
static double pooled_churn(void *state) {
    const struct churn *churn = state;
    pool_spin(churn->spin, churn->spun, 1, churn->spin_rounds);
    double worst = worst_round(churn, pooled_round);
    float value = (float)random_fraction(&churn->rig->random);
    clpool_buffer *kept = acquire_and_fill(churn, value);
    MUST(clpool_pool_finish, churn->pool, CLPOOL_FOREVER);
    check_filled(churn->rig, kept, churn->count, &value, 1, WHOLE);
    clpool_release(kept);
    return worst;
}

static double raw_churn(void *state) {
    const struct churn *churn = state;
    raw_spin(churn->rig, churn->raw_spun, 1, churn->spin_rounds, NULL, NULL);
    MUST_CL(clFlush, churn->rig->compute);
    double worst = worst_round(churn, raw_round);
    MUST_CL(clFinish, churn->rig->upload);
    MUST_CL(clFinish, churn->rig->compute);
    return worst;
}

struct result fill_churn(struct rig *rig, size_t size) {
    struct churn churn = {.rig = rig, .count = size / sizeof(float), .pool = pool_open(rig)};
    churn.spin = pool_kernel(churn.pool, "spin");
    churn.spun = pool_buffer(churn.pool, CLPOOL_FLOAT, 1);
    churn.raw_spun = raw_buffer(rig, sizeof(float));
    churn.spin_rounds = spin_rounds_for(rig, LONG_KERNEL_MS * 1e-3);
    struct result seconds =
        contest_run(rig, &(struct contest){.clpool = pooled_churn, .baseline = raw_churn}, &churn);
    clReleaseMemObject(churn.raw_spun);
    clpool_release(churn.spun);
    clpool_release(churn.spin);
    pool_close(churn.pool);
    return as_microseconds_each(seconds, 1);
}
