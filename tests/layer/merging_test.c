/* Which small launches a pool merges unasked, on a device that does not share host memory. */
#include "tests/layer/rig.h"

#include <string.h>

enum { STREAMS = 8, LAUNCHES = 160, WORDS = 256, PIPELINE_DEPTH = 4 };

static uint32_t inputs[LAUNCHES][WORDS], outputs[LAUNCHES][WORDS];

static void launch_row(clpool_kernel *kernel, uint32_t row) {
    ramp_write(inputs[row], WORDS, 1000 * row);
    memset(outputs[row], 0, sizeof outputs[row]);
    OK(adder_launch(kernel, on_host(outputs[row], WORDS, CLPOOL_WRITE, 0),
                    on_host(inputs[row], WORDS, CLPOOL_READ, CLPOOL_LENT), row, WORDS, NULL, NULL, &error));
}

static void expect_rows(uint32_t rows) {
    for (uint32_t row = 0; row < rows; row++)
        ramp_expect(outputs[row], WORDS, 1001 * row);
}

/* A group needs both rings, so without them no test here would prove anything. */
static clpool_pool *open_with_rings(int loop_index) {
    layer_pose_as_discrete_gpu(true);
    layer_pose_as_driver(loop_index ? LAYER_NVIDIA_DRIVER : LAYER_UNKNOWN_DRIVER);
    clpool_pool *pool = OPEN_AUTO(.compute_streams = STREAMS);
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    const clpool_host *row = CLPOOL_HOST(.flags = CLPOOL_LENT, .data = inputs[0], .count = WORDS);
    for (int i = 0; i < 8; i++) {
        OK(clpool_upload(buffer, 0, row, NULL, NULL, &error));
        OK(clpool_download(row, buffer, 0, NULL, NULL, &error));
    }
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    AWAIT(stats_of(pool).ring_bytes >= 4 << 20);
    return pool;
}

static uint64_t kernels_enqueued(void) {
    return layer_calls(LAYER_clEnqueueNDRangeKernel);
}

/* Each new slab takes a write too. */
static uint64_t uploads_enqueued(clpool_pool *pool) {
    return layer_calls(LAYER_clEnqueueWriteBuffer) - stats_of(pool).device_allocations;
}

/* The pool's thread stands still, so a launch that was held back would stay so. */
START_TEST(a_lone_launch_reaches_the_driver_within_its_call_however_many_came_before) {
    clpool_pool *pool = open_with_rings(_i);
    clpool_kernel *kernel = rig_adder(pool);
    rig_stop_thread(pool);
    for (uint32_t row = 0; row < 5 * STREAMS; row++) {
        uint64_t enqueued = kernels_enqueued();
        launch_row(kernel, row);
        ck_assert_uint_eq(kernels_enqueued(), enqueued + 1);
        rig_poll_until_idle(pool);
    }
    rig_resume_thread();
    expect_rows(5 * STREAMS);
    ck_assert_uint_eq(stats_of(pool).merged_launches, 0);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* Beyond the depth of a pipeline they share temporaries, and so streams, as they do on every route. */
START_TEST(a_few_slow_launches_still_run_at_once) {
    clpool_pool *pool = open_with_rings(_i);
    clpool_kernel *kernel = rig_adder(pool);
    uint64_t enqueued = kernels_enqueued();
    layer_hold(LAYER_COMPUTE);
    rig_stop_thread(pool);
    for (uint32_t row = 0; row < STREAMS; row++)
        launch_row(kernel, row);
    rig_resume_thread();
    AWAIT(kernels_enqueued() == enqueued + STREAMS);
    ck_assert_uint_eq(stats_of(pool).merged_launches, 0);
    ck_assert_uint_ge(stats_of(pool).streams, PIPELINE_DEPTH);
    layer_hold(0);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    expect_rows(STREAMS);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_backlog_shares_its_transfers_and_ends_with_no_further_call) {
    clpool_pool *pool = open_with_rings(_i);
    clpool_kernel *kernel = rig_adder(pool);
    uint64_t enqueued = kernels_enqueued();
    uint64_t writes = uploads_enqueued(pool);
    uint64_t reads = layer_calls(LAYER_clEnqueueReadBuffer);
    layer_hold(LAYER_COMPUTE);
    rig_stop_thread(pool);
    for (uint32_t row = 0; row < LAUNCHES; row++)
        launch_row(kernel, row);
    rig_resume_thread();
    layer_hold(0);
    rig_finish_unattended(pool);
    expect_rows(LAUNCHES);
    uint64_t merged = stats_of(pool).merged_launches;
    ck_assert_uint_gt(merged, 0);
    ck_assert_uint_eq(kernels_enqueued() - enqueued, LAUNCHES);
    ck_assert_uint_eq(uploads_enqueued(pool) - writes, LAUNCHES - merged);
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueReadBuffer) - reads, LAUNCHES - merged);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

void add_merging_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_lone_launch_reaches_the_driver_within_its_call_however_many_came_before, 0,
                        2);
    tcase_add_loop_test(tests, a_few_slow_launches_still_run_at_once, 0, 2);
    tcase_add_loop_test(tests, a_backlog_shares_its_transfers_and_ends_with_no_further_call, 0, 2);
}
