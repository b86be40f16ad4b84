/* A deep pipeline of large batches on a GPU, which the pool's thread issues while the caller only watches. */
#include "tests/layer/rig.h"

#include <pthread.h>
#include <string.h>

/* A batch has a mebibyte, and the kernel keeps to its front. */
enum { BATCHES = 24, WINDOW = 12, BATCH = 1 << 18, ITEMS = 64 };

static uint32_t in[BATCH], out[BATCHES][BATCH];

struct pipeline {
    clpool_pool *pool;
    clpool_kernel *adder;
    clpool_registration *registrations[2];
    clpool_op *ops[BATCHES];
};

static void pipeline_open(struct pipeline *line, int loop_index) {
    uint32_t is_pinned[2];
    layer_pose_as_discrete_gpu(true);
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    *line = (struct pipeline){.pool = rig_open(loop_index, CLPOOL_CONFIG())};
    line->adder = rig_adder(line->pool);
    ramp_write(in, ITEMS, 0);
    for (int batch = 0; batch < BATCHES; batch++)
        memset(out[batch], 0, ITEMS * sizeof(uint32_t));
    OK(clpool_host_register(line->pool, in, sizeof in, NULL, &line->registrations[0], &is_pinned[0], &error));
    OK(clpool_host_register(line->pool, out, sizeof out, NULL, &line->registrations[1], &is_pinned[1],
                            &error));
    ck_assert(is_pinned[0] && is_pinned[1]);
}

static clpool_status pipeline_submit(struct pipeline *line, uint32_t batch, const clpool_submit *submit) {
    return adder_launch(line->adder, on_host(out[batch], BATCH, CLPOOL_WRITE, 0),
                        on_host(in, BATCH, CLPOOL_READ, CLPOOL_LENT), batch, ITEMS, submit, &line->ops[batch],
                        NULL);
}

static void pipeline_close(struct pipeline *line, clpool_status status) {
    for (int batch = 0; batch < BATCHES; batch++)
        clpool_release(line->ops[batch]);
    clpool_release(line->registrations[0]);
    clpool_release(line->registrations[1]);
    rig_close(line->pool, status);
}

/* The batches take turns at the three ways to wait. Returns whether the batch succeeded. */
static bool await_batch(const struct pipeline *line, uint32_t batch) {
    static const uint64_t timeouts[] = {CLPOOL_FOREVER, 0, 20000};
    clpool_status status = CLPOOL_ERROR_FAILED;
    while (line->ops[batch] &&
           (status = clpool_op_wait(line->ops[batch], timeouts[batch % 3], NULL)) == CLPOOL_PENDING)
        continue;
    if (status == CLPOOL_OK)
        ramp_expect(out[batch], ITEMS, batch);
    else
        ck_assert_int_eq(status, CLPOOL_ERROR_FAILED);
    return status == CLPOOL_OK;
}

/* Holding the first window makes the pipeline deep at any speed. Returns how many batches succeeded. */
static uint32_t run_in_window(struct pipeline *line) {
    uint32_t successes = 0;
    layer_hold(LAYER_ALL_WORK);
    for (uint32_t batch = 0; batch < BATCHES + WINDOW; batch++) {
        if (batch == WINDOW)
            layer_hold(0);
        if (batch >= WINDOW)
            successes += await_batch(line, batch - WINDOW);
        clpool_status status = batch < BATCHES ? pipeline_submit(line, batch, NULL) : CLPOOL_OK;
        ck_assert(status == CLPOOL_OK || status == CLPOOL_ERROR_FAILED);
    }
    return successes;
}

START_TEST(a_window_of_batches_is_right_whatever_the_callbacks_do) {
    struct pipeline line;
    layer_set_callbacks((enum layer_callbacks)VARIANT);
    pipeline_open(&line, _i);
    ck_assert_uint_eq(run_in_window(&line), BATCHES);
    pipeline_close(&line, CLPOOL_OK);
}
END_TEST

/* The first launches are the caller's own, and the later ones the pool's thread's. */
START_TEST(a_failure_anywhere_in_a_window_ends_every_wait) {
    struct pipeline line;
    pipeline_open(&line, _i);
    uint32_t nth = 1 + (uint32_t)VARIANT / 2 * 5;
    layer_fail((struct layer_fault){VARIANT % 2 ? LAYER_CALL : LAYER_COMMAND, LAYER_clEnqueueNDRangeKernel,
                                    nth, false});
    ck_assert_uint_lt(run_in_window(&line), BATCHES);
    ck_assert_uint_eq(layer_failures(), 1);
    pipeline_close(&line, CLPOOL_ERROR_FAILED);
}
END_TEST

/* Returns null unless this thread went to the driver for the launch. */
static void *submit_last_batch(void *line) {
    ck_assert_int_eq(pipeline_submit(line, WINDOW, NULL), CLPOOL_OK);
    return layer_deepest_frame(LAYER_clEnqueueNDRangeKernel) == UINTPTR_MAX ? NULL : line;
}

START_TEST(the_pools_thread_issues_a_deep_pipeline_unless_it_has_release_functions_to_call) {
    struct pipeline line;
    struct token token = {0};
    pthread_t submitter;
    void *has_issued;
    pipeline_open(&line, _i);
    layer_hold(LAYER_ALL_WORK);
    for (uint32_t batch = 0; batch < WINDOW; batch++)
        ck_assert_int_eq(pipeline_submit(&line, batch, VARIANT && !batch ? WITH_TOKEN(&token) : NULL),
                         CLPOOL_OK);
    ck_assert_int_eq(pthread_create(&submitter, NULL, submit_last_batch, &line), 0);
    pthread_join(submitter, &has_issued);
    layer_hold(0);
    ck_assert_int_eq(has_issued != NULL, VARIANT);
    AWAIT(stats_of(line.pool).operations_in_flight == 0);
    for (uint32_t batch = 0; batch <= WINDOW; batch++)
        ck_assert(await_batch(&line, batch));
    pipeline_close(&line, CLPOOL_OK);
}
END_TEST

void add_pipeline_tests(TCase *tests) {
    rig_add(tests, a_window_of_batches_is_right_whatever_the_callbacks_do, LAYER_CALLBACK_MODES);
    rig_add(tests, a_failure_anywhere_in_a_window_ends_every_wait, 10);
    rig_add(tests, the_pools_thread_issues_a_deep_pipeline_unless_it_has_release_functions_to_call, 2);
}
