/* On NVIDIA's driver, a pipeline's commands stay with the pool until the device is about to need them. */
#include "tests/layer/rig.h"

#include <string.h>

/* The kernel keeps to the front of a batch. A quick one has a mebibyte, and a slow one just over four. */
enum { QUICK = 1 << 18, SLOW = 4 * QUICK + 1024, ITEMS = 64, BATCHES = 32, BUFFERS = 4 };

struct line {
    clpool_pool *pool;
    clpool_kernel *adder;
    clpool_buffer *buffers[BUFFERS];
    clpool_staging *staging;
    uint32_t *words; /* The input comes first, and then each batch's output. */
    uint64_t count, buffer_count;
    clpool_op *last;
    uint64_t launches_before;
};

static clpool_pool *open_on_nvidia(clpool_config *config) {
    layer_pose_as_discrete_gpu(true);
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    layer_keep_throttle(true);
    return rig_open_auto(config);
}

static void line_open(struct line *line, clpool_config *config, uint64_t count, uint64_t buffer_count) {
    void *address;
    *line = (struct line){.pool = open_on_nvidia(config), .count = count, .buffer_count = buffer_count};
    line->adder = rig_adder(line->pool);
    for (uint64_t index = 0; index < buffer_count; index++)
        line->buffers[index] = rig_buffer(line->pool, count);
    OK(clpool_staging_acquire(line->pool, CLPOOL_UINT, count + (uint64_t)BATCHES * COUNT, 0, NULL,
                              &line->staging, &address, &error));
    line->words = address;
    ramp_write(line->words, count, 0);
}

static uint32_t *output_of(const struct line *line, uint32_t batch) {
    return line->words + line->count + (size_t)batch * COUNT;
}

/* The device starts none of it until line_finish. */
static void line_fill(struct line *line, const clpool_submit *first) {
    memset(output_of(line, 0), 0, (size_t)BATCHES * BYTES);
    line->launches_before = layer_calls(LAYER_clEnqueueNDRangeKernel);
    layer_hold(LAYER_ALL_WORK);
    for (uint32_t batch = 0; batch < BATCHES; batch++) {
        clpool_buffer *buffer = line->buffers[batch % line->buffer_count];
        OK(clpool_upload(buffer, 0, CLPOOL_HOST(.count = line->count, .staging = line->staging),
                         batch ? NULL : first, NULL, &error));
        OK(adder_launch(line->adder, on_device(buffer), on_device(buffer), batch, ITEMS, NULL, NULL, &error));
        OK(clpool_download(
            CLPOOL_HOST(.data = output_of(line, batch), .count = COUNT, .staging = line->staging), buffer, 0,
            NULL, batch + 1 < BATCHES ? NULL : &line->last, &error));
    }
}

static uint64_t batches_issued(const struct line *line) {
    return layer_calls(LAYER_clEnqueueNDRangeKernel) - line->launches_before;
}

/* Returns how many batches the driver has after a wait in vain. */
static uint64_t line_settle(const struct line *line) {
    EXPECT(CLPOOL_PENDING, clpool_pool_finish(line->pool, MOMENT_NS, &error));
    return batches_issued(line);
}

/* Ends the holds, and returns when the pool's thread is in the driver with the first of the backlog. */
static void catch_thread_in_driver(void) {
    layer_linger_in_driver(true);
    layer_keep_throttle(false);
    AWAIT(layer_has_lingered());
}

/* Nobody waits, so the pool's thread must end every hold itself. */
static void line_finish(struct line *line) {
    layer_linger_in_driver(false);
    layer_hold(0);
    rig_finish_unattended(line->pool);
    OK(clpool_op_wait(line->last, CLPOOL_FOREVER, &error));
    clpool_release(line->last);
    for (uint32_t batch = 0; batch < BATCHES; batch++)
        ramp_expect(output_of(line, batch), ITEMS, batch);
}

static void line_close(const struct line *line) {
    clpool_release(line->staging);
    rig_close(line->pool, CLPOOL_OK);
}

/* The second time, each stream is found to have run dry just before its first upload. */
START_TEST(the_driver_gets_one_quick_batch_for_each_stream_and_more_after_one_has_run_dry) {
    struct line line;
    line_open(&line, CLPOOL_CONFIG(), QUICK, BUFFERS);
    line_fill(&line, NULL);
    AWAIT(batches_issued(&line) >= BUFFERS);
    ck_assert_uint_eq(line_settle(&line), BUFFERS);
    line_finish(&line);
    line_fill(&line, NULL);
    AWAIT(batches_issued(&line) > BUFFERS);
    ck_assert_uint_lt(line_settle(&line), BATCHES);
    line_finish(&line);
    line_close(&line);
}
END_TEST

/* A node that is watched keeps the pool's thread polling. */
START_TEST(what_follows_a_slow_transfer_stays_with_the_pool_while_it_polls) {
    struct line line;
    struct token token = {0};
    clpool_record record;
    uint32_t count;
    line_open(&line, CLPOOL_CONFIG(), SLOW, BUFFERS);
    line_fill(&line, CLPOOL_SUBMIT(.token = &token));
    ck_assert_uint_lt(line_settle(&line), BATCHES);
    line_finish(&line);
    OK(clpool_pool_drain(line.pool, &record, 1, sizeof record, &count, &error));
    ck_assert(count == 1 && record.token == &token && record.status == CLPOOL_OK);
    line_close(&line);
}
END_TEST

/* Issuing counts as progress, so one notice may return before the driver has every batch. */
static void keep_asking_for_progress(const struct line *line, struct token *token) {
    for (int asked = 1; batches_issued(line) < BATCHES; asked++) {
        OK(clpool_pool_notify(line->pool, CLPOOL_WHEN_PROGRESS, token, token_return, &error));
        AWAIT(token->returns == asked || batches_issued(line) == BATCHES);
    }
}

/* The registration cannot end before an upload that is behind the batches. */
static void release_registration_in_use(const struct line *line) {
    static uint32_t source[COUNT];
    clpool_registration *registration;
    OK(clpool_host_register(line->pool, source, BYTES, NULL, &registration, NULL, &error));
    OK(clpool_upload(line->buffers[0], 0, CLPOOL_HOST(.data = source, .count = COUNT, .flags = CLPOOL_LENT),
                     NULL, NULL, &error));
    clpool_release(registration);
}

static void export_last_event(const struct line *line, uint64_t timeout_ns) {
    cl_event event;
    OK(clpool_op_event(line->last, timeout_ns, &event, &error));
    clReleaseEvent(event);
}

enum {
    NO_ADVANCE,
    TOO_FEW_STREAMS,
    RELEASE_FUNCTION,
    PROGRESS_NOTICE,
    ENDING_REGISTRATION,
    EVENT_EXPORT,
    REASONS
};

START_TEST(the_driver_gets_all_batches_if_holding_them_could_cost_time) {
    struct line line;
    struct token token = {0};
    bool is_slow = _i / REASONS;
    int reason = _i % REASONS;
    line_open(&line, CLPOOL_CONFIG(), is_slow ? SLOW : QUICK,
              reason != TOO_FEW_STREAMS ? BUFFERS
              : is_slow                 ? BUFFERS - 1
                                        : 1);
    line_fill(&line, reason == RELEASE_FUNCTION ? WITH_TOKEN(&token) : NULL);
    line_settle(&line);
    layer_keep_throttle(reason != NO_ADVANCE);
    if (reason == PROGRESS_NOTICE)
        keep_asking_for_progress(&line, &token);
    else if (reason == ENDING_REGISTRATION)
        release_registration_in_use(&line);
    else if (reason == EVENT_EXPORT)
        export_last_event(&line, CLPOOL_FOREVER);
    AWAIT(batches_issued(&line) == BATCHES);
    line_finish(&line);
    line_close(&line);
}
END_TEST

START_TEST(an_export_that_may_not_wait_succeeds_while_the_pools_thread_is_in_the_driver) {
    struct line line;
    line_open(&line, CLPOOL_CONFIG(), QUICK, BUFFERS);
    line_fill(&line, NULL);
    line_settle(&line);
    catch_thread_in_driver();
    export_last_event(&line, 0);
    line_finish(&line);
    line_close(&line);
}
END_TEST

/* Uploads that are pinned for the call complete together, after the last has run. */
START_TEST(what_the_device_has_finished_holds_nothing_back) {
    static uint32_t arrays[BUFFERS][QUICK];
    clpool_pool *pool = open_on_nvidia(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_PINNED));
    clpool_buffer *buffers[] = {rig_buffer(pool, QUICK), rig_buffer(pool, QUICK)};
    for (uint32_t index = 0; index < BUFFERS; index++)
        ramp_write(arrays[index], QUICK, index);
    while (stats_of(pool).pinned_bytes < sizeof arrays) {
        for (int index = 0; index < BUFFERS; index++)
            OK(clpool_upload(buffers[index > 0], 0,
                             CLPOOL_HOST(.data = arrays[index], .count = QUICK, .flags = CLPOOL_LENT), NULL,
                             NULL, &error));
        OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    }
    ramp_expect_in(buffers[1], BUFFERS - 1);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* The index says whether the pool's thread is in the driver when the write-back is submitted. */
START_TEST(a_write_back_that_is_refused_behind_held_batches_loses_nothing) {
    struct line line;
    clpool_buffer *extra;
    const uint64_t budget = sizeof(uint32_t) * QUICK * BUFFERS;
    line_open(&line, CLPOOL_CONFIG(.budget = budget, .spill_budget = budget), QUICK, BUFFERS);
    uint64_t reads = layer_calls(LAYER_clEnqueueReadBuffer);
    line_fill(&line, NULL);
    AWAIT(layer_calls(LAYER_clEnqueueReadBuffer) == reads + BUFFERS);
    layer_fail((struct layer_fault){LAYER_CALL, LAYER_clEnqueueReadBuffer, BATCHES - BUFFERS + 1, false});
    if (_i)
        catch_thread_in_driver();
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY,
           clpool_buffer_acquire(line.pool, CLPOOL_UINT, QUICK, CLPOOL_NO_WAIT, NULL, &extra, &error));
    ck_assert_int_eq(error.cl_code, LAYER_CALL_FAILURE);
    line_finish(&line);
    line_close(&line);
}
END_TEST

void add_throttle_tests(TCase *tests) {
    tcase_add_test(tests, the_driver_gets_one_quick_batch_for_each_stream_and_more_after_one_has_run_dry);
    tcase_add_test(tests, what_follows_a_slow_transfer_stays_with_the_pool_while_it_polls);
    tcase_add_test(tests, what_the_device_has_finished_holds_nothing_back);
    tcase_add_test(tests, an_export_that_may_not_wait_succeeds_while_the_pools_thread_is_in_the_driver);
    tcase_add_loop_test(tests, a_write_back_that_is_refused_behind_held_batches_loses_nothing, 0, 2);
    tcase_add_loop_test(tests, the_driver_gets_all_batches_if_holding_them_could_cost_time, 0, 2 * REASONS);
}
