/* Failure is loud: lack of memory is a refusal, and a failure after acceptance fails its pool and no other.
 */
#include "tests/layer/rig.h"

#include <string.h>

static uint32_t input[COUNT], output[COUNT];

static void fail_next_command(enum layer_function function) {
    layer_fail((struct layer_fault){.site = LAYER_COMMAND, .function = function, .nth = 1});
}

/* The library trusts the drivers that it knows to allocate no later than at the first enqueue. */
static void pose_for_refusal(enum layer_refusal refusal) {
    layer_pose_as_driver(refusal == LAYER_AT_FIRST_EXECUTION ? LAYER_UNKNOWN_DRIVER : LAYER_REAL_DRIVER);
}

/* A first round makes the rings and blocks, so that a fault planned afterwards meets the work itself. */
static clpool_buffer *warm_buffer(clpool_pool *pool) {
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    ramp_upload(buffer, 1);
    ramp_expect_in(buffer, 1);
    return buffer;
}

static void expect_first_cause(clpool_status status, const clpool_error *cause) {
    EXPECT(CLPOOL_ERROR_FAILED, status);
    ck_assert_int_eq(error.cl_code, LAYER_COMMAND_FAILURE);
    ck_assert_str_eq(error.message, cause->message);
}

START_TEST(a_failed_command_is_reported_whatever_the_callbacks_do) {
    layer_set_callbacks((enum layer_callbacks)VARIANT);
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = warm_buffer(pool);
    struct token token = {0};
    clpool_op **op = rig_op();
    fail_next_command(LAYER_clEnqueueReadBuffer);
    OK(clpool_download(CLPOOL_HOST(.data = output, .count = COUNT), buffer, 0, WITH_TOKEN(&token), op,
                       &error));
    EXPECT(CLPOOL_ERROR_FAILED, clpool_op_wait(*op, CLPOOL_FOREVER, &error));
    ck_assert_int_eq(error.cl_code, LAYER_COMMAND_FAILURE);
    token_expect(&token, CLPOOL_ERROR_FAILED);
    rig_close(pool, CLPOOL_ERROR_FAILED);
    token_expect(&token, CLPOOL_ERROR_FAILED);
}
END_TEST

START_TEST(a_failure_with_no_handle_and_no_callback_reaches_close) {
    layer_pose_as_driver((enum layer_driver)VARIANT);
    layer_set_callbacks(LAYER_CALLBACKS_NEVER);
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = warm_buffer(pool);
    fail_next_command(LAYER_ANY_FUNCTION);
    OK(clpool_fill(buffer, 0, COUNT, input, sizeof *input, NULL, NULL, &error));
    rig_close(pool, CLPOOL_ERROR_FAILED);
}
END_TEST

START_TEST(work_behind_a_failure_reports_the_first_cause) {
    static const enum layer_function stages[] = {LAYER_clEnqueueWriteBuffer, LAYER_clEnqueueNDRangeKernel,
                                                 LAYER_clEnqueueReadBuffer};
    clpool_pool *pool = OPEN();
    clpool_kernel *adder = rig_adder(pool);
    clpool_buffer *buffer = warm_buffer(pool);
    struct token tokens[3] = {0};
    clpool_op **ops[] = {rig_op(), rig_op(), rig_op()};
    layer_hold(LAYER_ALL_WORK);
    fail_next_command(stages[VARIANT]);
    OK(clpool_upload(buffer, 0, CLPOOL_HOST(.data = input, .count = COUNT, .flags = CLPOOL_LENT),
                     WITH_TOKEN(&tokens[0]), ops[0], &error));
    OK(adder_launch(adder, on_device(buffer), on_device(buffer), 1, COUNT, WITH_TOKEN(&tokens[1]), ops[1],
                    &error));
    OK(clpool_download(CLPOOL_HOST(.data = output, .count = COUNT), buffer, 0, WITH_TOKEN(&tokens[2]), ops[2],
                       &error));
    layer_hold(0);
    clpool_error cause;
    EXPECT(CLPOOL_ERROR_FAILED, clpool_pool_finish(pool, CLPOOL_FOREVER, &cause));
    for (int stage = VARIANT; stage < 3; stage++) {
        expect_first_cause(clpool_op_wait(*ops[stage], CLPOOL_FOREVER, &error), &cause);
        token_expect(&tokens[stage], CLPOOL_ERROR_FAILED);
    }
    rig_close(pool, CLPOOL_ERROR_FAILED);
    for (int stage = 0; stage < 3; stage++)
        ck_assert_int_eq(tokens[stage].returns, 1);
}
END_TEST

/* Where a driver spreads failure, some of these launches have no event of their own. */
START_TEST(a_failure_anywhere_in_a_burst_reaches_every_later_operation) {
    enum { LAUNCHES = 12 };
    layer_pose_as_driver((enum layer_driver)VARIANT);
    layer_pose_as_gpu(VARIANT == LAYER_NVIDIA_DRIVER);
    for (uint64_t nth = 1; nth <= LAUNCHES; nth++) {
        layer_heal();
        clpool_pool *pool = OPEN();
        clpool_kernel *adder = rig_adder(pool);
        clpool_buffer *buffer = warm_buffer(pool);
        clpool_op **ops[LAUNCHES];
        layer_hold(LAYER_COMPUTE);
        layer_fail((struct layer_fault){LAYER_COMMAND, LAYER_clEnqueueNDRangeKernel, nth, false});
        for (int index = 0; index < LAUNCHES; index++)
            OK(adder_launch(adder, on_device(buffer), on_device(buffer), 1, COUNT, NULL,
                            ops[index] = rig_op(), &error));
        layer_hold(0);
        for (uint64_t index = nth - 1; index < LAUNCHES; index++) {
            EXPECT(CLPOOL_ERROR_FAILED, clpool_op_wait(*ops[index], CLPOOL_FOREVER, &error));
            ck_assert_int_eq(error.cl_code, LAYER_COMMAND_FAILURE);
        }
        rig_close(pool, CLPOOL_ERROR_FAILED);
    }
}
END_TEST

/* The API tests do this on the real driver. */
START_TEST(a_failed_outside_event_fails_the_pool_on_other_drivers) {
    layer_pose_as_driver(VARIANT ? LAYER_NVIDIA_DRIVER : LAYER_UNKNOWN_DRIVER);
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = warm_buffer(pool);
    cl_event outside = rig_user_event(pool);
    struct token token = {0};
    clpool_op **op = rig_op();
    OK(clpool_fill(buffer, 0, COUNT, input, sizeof *input,
                   CLPOOL_SUBMIT(.wait_events = &outside, .wait_event_count = 1), NULL, &error));
    OK(clpool_download(CLPOOL_HOST(.data = output, .count = COUNT), buffer, 0, WITH_TOKEN(&token), op,
                       &error));
    ck_assert_int_eq(clSetUserEventStatus(outside, CL_OUT_OF_RESOURCES), CL_SUCCESS);
    EXPECT(CLPOOL_ERROR_FAILED, clpool_op_wait(*op, CLPOOL_FOREVER, &error));
    rig_close(pool, CLPOOL_ERROR_FAILED);
    token_expect(&token, CLPOOL_ERROR_FAILED);
    clReleaseEvent(outside);
}
END_TEST

START_TEST(a_failed_pool_refuses_later_calls_and_spares_others) {
    clpool_pool *pool = OPEN();
    clpool_pool *other = OPEN();
    clpool_buffer *buffer = warm_buffer(pool);
    clpool_buffer *spared = warm_buffer(other);
    fail_next_command(LAYER_clEnqueueFillBuffer);
    OK(clpool_fill(buffer, 0, COUNT, input, sizeof *input, NULL, NULL, &error));
    clpool_error cause;
    EXPECT(CLPOOL_ERROR_FAILED, clpool_pool_finish(pool, CLPOOL_FOREVER, &cause));

    struct token token = {0};
    clpool_buffer *refused = NULL;
    clpool_kernel *kernel = NULL;
    const clpool_host *host = CLPOOL_HOST(.data = output, .count = COUNT);
    expect_first_cause(clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 0, NULL, &refused, &error), &cause);
    expect_first_cause(clpool_upload(buffer, 0, host, WITH_TOKEN(&token), NULL, &error), &cause);
    expect_first_cause(clpool_download(host, buffer, 0, WITH_TOKEN(&token), NULL, &error), &cause);
    expect_first_cause(adder_build(pool, &kernel, &error), &cause);
    expect_first_cause(clpool_pool_finish(pool, 0, &error), &cause);
    EXPECT(CLPOOL_ERROR_FAILED, clpool_copy(spared, 0, buffer, 0, COUNT, WITH_TOKEN(&token), NULL, &error));
    expect_first_cause(clpool_pool_close(pool, &error), &cause);
    ck_assert_int_eq(token.returns, 0);

    ramp_expect_in(spared, 1);
    rig_close(other, CLPOOL_OK);
    clpool_release(pool);
}
END_TEST

START_TEST(a_token_outlasts_the_device_after_a_failure) {
    clpool_pool *pool = OPEN();
    clpool_buffer *slow = warm_buffer(pool);
    clpool_buffer *doomed = warm_buffer(pool);
    clpool_staging *staging = NULL;
    void *address = NULL;
    OK(clpool_staging_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &staging, &address, &error));
    struct token token = {0};
    clpool_op **op = rig_op();
    layer_hold(LAYER_ALL_WORK);
    fail_next_command(LAYER_clEnqueueFillBuffer);
    OK(clpool_fill(doomed, 0, COUNT, input, sizeof *input, NULL, NULL, &error));
    OK(clpool_download(CLPOOL_HOST(.staging = staging, .count = COUNT), slow, 0, WITH_TOKEN(&token), op,
                       &error));
    layer_hold(LAYER_DOWNLOADS);
    EXPECT(CLPOOL_PENDING, clpool_op_wait(*op, 50000000, &error));
    ck_assert_int_eq(token.returns, 0);
    layer_hold(0);
    EXPECT(CLPOOL_ERROR_FAILED, clpool_op_wait(*op, CLPOOL_FOREVER, &error));
    token_expect(&token, CLPOOL_ERROR_FAILED);
    clpool_release(staging);
    rig_close(pool, CLPOOL_ERROR_FAILED);
}
END_TEST

START_TEST(a_failed_operation_leaves_a_record_to_drain) {
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = warm_buffer(pool);
    fail_next_command(LAYER_clEnqueueReadBuffer);
    OK(clpool_download(CLPOOL_HOST(.data = output, .count = COUNT), buffer, 0, CLPOOL_SUBMIT(.token = output),
                       NULL, &error));
    EXPECT(CLPOOL_ERROR_FAILED, clpool_pool_close(pool, &error));
    clpool_record records[2];
    uint32_t count = 0;
    OK(clpool_pool_drain(pool, CLPOOL_ARRAY(records), &count, &error));
    ck_assert_uint_eq(count, 1);
    ck_assert_ptr_eq(records[0].token, output);
    ck_assert_int_eq(records[0].status, CLPOOL_ERROR_FAILED);
    rig_close(pool, CLPOOL_ERROR_FAILED);
}
END_TEST

/* A 12-byte pattern is expanded by several commands. Whichever is refused, no object may stay behind. */
START_TEST(a_fill_that_fails_halfway_leaks_nothing) {
    enum { LARGE = 1 << 18 };
    const uint32_t pattern[] = {1, 2, 3};
    uint64_t nth = 0;
    do {
        clpool_pool *pool = OPEN();
        clpool_buffer *buffer = rig_buffer(pool, LARGE);
        struct token token = {0};
        layer_fail((struct layer_fault){LAYER_CALL, LAYER_clEnqueueCopyBuffer, ++nth, false});
        OK(clpool_fill(buffer, 1, LARGE - 2, pattern, sizeof pattern, WITH_TOKEN(&token), NULL, &error));
        clpool_status status = clpool_pool_finish(pool, CLPOOL_FOREVER, &error);
        EXPECT(layer_failures() ? CLPOOL_ERROR_FAILED : CLPOOL_OK, status);
        rig_close(pool, status);
        token_expect(&token, status);
        expect_no_opencl_object();
    } while (layer_failures() > 0);
    ck_assert_uint_gt(nth, 2);
}
END_TEST

START_TEST(a_driver_out_of_memory_is_a_refusal_however_late_it_tells) {
    pose_for_refusal((enum layer_refusal)VARIANT);
    clpool_pool *pool = OPEN();
    clpool_kernel *adder = rig_adder(pool);
    clpool_buffer *buffer = warm_buffer(pool);
    layer_limit_memory(BYTES + BYTES / 2, (enum layer_refusal)VARIANT);
    clpool_buffer *refused = NULL;
    clpool_image *image = NULL;
    struct token token = {0};
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY,
           clpool_buffer_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &refused, &error));
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY, clpool_pool_reserve(pool, BYTES, 2, &error));
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY,
           clpool_image_acquire(
               pool,
               CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_FLOAT, .channels = 4, .width = 64, .height = 64), 0,
               NULL, &image, &error));
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY,
           adder_launch(adder, on_device(buffer), on_host(input, COUNT, CLPOOL_READ, 0), 1, COUNT,
                        WITH_TOKEN(&token), NULL, &error));
    ramp_expect_in(buffer, 1);
    rig_close(pool, CLPOOL_OK);
    ck_assert_int_eq(token.returns, 0);
}
END_TEST

START_TEST(a_driver_out_of_memory_gets_the_cache_back) {
    pose_for_refusal((enum layer_refusal)VARIANT);
    clpool_pool *pool = OPEN();
    layer_limit_memory(8 * BYTES, (enum layer_refusal)VARIANT);
    OK(clpool_pool_reserve(pool, BYTES, 8, &error));
    clpool_buffer *large = rig_buffer(pool, 6 * COUNT);
    ramp_upload(large, 7);
    ramp_expect_in(large, 7);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_driver_out_of_memory_leaves_busy_blocks_to_reuse) {
    pose_for_refusal((enum layer_refusal)VARIANT);
    clpool_pool *pool = OPEN();
    clpool_kernel *adder = rig_adder(pool);
    layer_limit_memory(2 * BYTES, (enum layer_refusal)VARIANT);
    layer_delay(1, 2000);
    static uint32_t results[20][COUNT];
    memset(results, 0, sizeof results);
    ramp_write(input, COUNT, 0);
    for (uint32_t batch = 0; batch < 20; batch++)
        OK(adder_launch(adder, on_host(results[batch], COUNT, CLPOOL_WRITE, 0),
                        on_host(input, COUNT, CLPOOL_READ, 0), batch, COUNT, NULL, NULL, &error));
    rig_close(pool, CLPOOL_OK);
    for (uint32_t batch = 0; batch < 20; batch++)
        ramp_expect(results[batch], COUNT, batch);
}
END_TEST

void add_failure_tests(TCase *tests) {
    rig_add(tests, a_failed_command_is_reported_whatever_the_callbacks_do, LAYER_CALLBACK_MODES);
    rig_add(tests, a_failure_with_no_handle_and_no_callback_reaches_close, LAYER_DRIVERS);
    rig_add(tests, work_behind_a_failure_reports_the_first_cause, 3);
    rig_add(tests, a_failure_anywhere_in_a_burst_reaches_every_later_operation, LAYER_DRIVERS);
    rig_add(tests, a_failed_outside_event_fails_the_pool_on_other_drivers, 2);
    rig_add(tests, a_failed_pool_refuses_later_calls_and_spares_others, 1);
    rig_add(tests, a_token_outlasts_the_device_after_a_failure, 1);
    rig_add(tests, a_failed_operation_leaves_a_record_to_drain, 1);
    rig_add(tests, a_fill_that_fails_halfway_leaks_nothing, 1);
    rig_add(tests, a_driver_out_of_memory_is_a_refusal_however_late_it_tells, LAYER_REFUSALS);
    rig_add(tests, a_driver_out_of_memory_gets_the_cache_back, LAYER_REFUSALS);
    rig_add(tests, a_driver_out_of_memory_leaves_busy_blocks_to_reuse, LAYER_REFUSALS);
}
