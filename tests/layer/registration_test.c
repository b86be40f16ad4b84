/* What a registration asks of the driver, and when. */
#include "tests/layer/rig.h"

#include <time.h>

static uint32_t data[COUNT];

static void pose_as_nvidia_gpu(void) {
    layer_pose_as_discrete_gpu(true);
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
}

static clpool_registration *register_data(clpool_pool *pool, struct token *token, uint32_t expected_pinning) {
    clpool_registration *registration = NULL;
    uint32_t is_pinned = UINT32_MAX;
    OK(clpool_host_register(pool, data, BYTES, WITH_TOKEN(token), &registration, &is_pinned, &error));
    ck_assert_uint_eq(is_pinned, expected_pinning);
    return registration;
}

static void move_both_ways(clpool_pool *pool) {
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    ramp_write(data, COUNT, 3);
    OK(clpool_upload(buffer, 0, CLPOOL_HOST(.flags = CLPOOL_LENT, .data = data, .count = COUNT), NULL, NULL,
                     &error));
    ramp_expect_in(buffer, 3);
    ramp_upload(buffer, 9);
    OK(clpool_download(CLPOOL_HOST(.data = data, .count = COUNT), buffer, 0, NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    ramp_expect(data, COUNT, 9);
}

START_TEST(a_driver_that_cannot_pin_or_refuses_to_still_gives_right_results) {
    layer_pose_as_driver(VARIANT ? LAYER_NVIDIA_DRIVER : LAYER_UNKNOWN_DRIVER);
    clpool_pool *pool = OPEN();
    struct token token = {0};
    if (VARIANT)
        layer_fail((struct layer_fault){LAYER_CALL, LAYER_clCreateBuffer, 1, false});
    clpool_registration *registration = register_data(pool, &token, 0);
    ck_assert(!layer_is_wrapped(data));
    move_both_ways(pool);
    ck_assert_uint_eq(stats_of(pool).pinned_bytes, 0);
    ck_assert_uint_eq(stats_of(pool).registered_bytes, BYTES);
    clpool_release(registration);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    token_expect(&token, CLPOOL_OK);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* A map of the wrapper could write a stale copy over the memory. */
START_TEST(one_wrapper_pins_the_memory_until_just_before_the_token_returns) {
    pose_as_nvidia_gpu();
    clpool_pool *pool = OPEN();
    struct token token = {.watched = data};
    uint64_t wrappers = layer_wrappers_made();
    clpool_registration *registration = register_data(pool, &token, 1);
    ck_assert_uint_eq(layer_wrappers_made() - wrappers, 1);
    uint64_t maps = layer_calls(LAYER_clEnqueueMapBuffer);
    move_both_ways(pool);
    ck_assert(layer_is_wrapped(data));
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueMapBuffer), maps);
    ck_assert_uint_eq(stats_of(pool).pinned_bytes, 2 * (uint64_t)BYTES);
    if (VARIANT) {
        uint64_t calls = layer_calls_on_this_thread();
        clpool_release(registration);
        ck_assert_uint_eq(layer_calls_on_this_thread(), calls);
        AWAIT(token.returns);
    }
    rig_close(pool, CLPOOL_OK);
    clpool_release(registration);
    token_expect(&token, CLPOOL_OK);
    ck_assert(!token.was_wrapped);
}
END_TEST

START_TEST(the_memory_stays_pinned_while_a_transfer_stands_still) {
    pose_as_nvidia_gpu();
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    struct token token = {0};
    clpool_registration *registration = register_data(pool, &token, 1);
    ramp_upload(buffer, 4);
    layer_hold(LAYER_DOWNLOADS);
    OK(clpool_download(CLPOOL_HOST(.data = data, .count = COUNT), buffer, 0, NULL, NULL, &error));
    clpool_release(registration);
    EXPECT(CLPOOL_PENDING, clpool_pool_finish(pool, MOMENT_NS, &error));
    ck_assert(layer_is_wrapped(data) && token.returns == 0);
    layer_hold(0);
    AWAIT(token.returns);
    ramp_expect(data, COUNT, 4);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static time_t whole_seconds_since(struct timespec start) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec - start.tv_sec - (now.tv_nsec < start.tv_nsec);
}

/* Unpinning would stall every thread until the kernel ends. The pool takes that stall only after a second,
 * and a slow machine can only lengthen the time that this test sees. */
START_TEST(unpinning_waits_for_an_unrelated_kernel_but_not_for_ever) {
    bool kernel_ends = _i == 0;
    pose_as_nvidia_gpu();
    clpool_pool *pool = OPEN_AUTO();
    clpool_arg buffer = on_device(rig_buffer(pool, COUNT));
    clpool_kernel *kernel = rig_adder(pool);
    struct token token = {0};
    struct timespec start;
    clpool_registration *registration = register_data(pool, &token, 1);
    layer_hold(LAYER_COMPUTE);
    OK(adder_launch(kernel, buffer, buffer, 1, COUNT, NULL, NULL, &error));
    clock_gettime(CLOCK_MONOTONIC, &start);
    clpool_release(registration);
    EXPECT(CLPOOL_PENDING, clpool_pool_finish(pool, MOMENT_NS, &error));
    AWAIT(kernel_ends || token.returns);
    ck_assert(layer_is_wrapped(data) || whole_seconds_since(start) >= 1);
    layer_hold(0);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    token_expect(&token, CLPOOL_OK);
    ck_assert(!layer_is_wrapped(data));
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* Moves the whole array as a box of two rows, which lie apart on the device. */
static void move_as_box(clpool_buffer *buffer, bool is_upload, const clpool_submit *submit) {
    const clpool_rect *host =
        CLPOOL_RECT(.host = CLPOOL_HOST(.flags = CLPOOL_LENT, .data = data, .count = COUNT));
    const clpool_rect *device = CLPOOL_RECT(.buffer = buffer, .row_pitch = COUNT);
    OK(clpool_copy_rect(is_upload ? device : host, is_upload ? host : device, (uint64_t[]){COUNT / 2, 2, 1},
                        submit, NULL, &error));
}

START_TEST(a_box_may_run_out_of_a_registration_whichever_comes_first) {
    bool registers_first = _i & 1;
    pose_as_nvidia_gpu();
    clpool_pool *pool = _i & 2 ? OPEN_AUTO() : rig_open(1, CLPOOL_CONFIG());
    cl_event written = rig_user_event(pool);
    clpool_buffer *buffer = rig_buffer(pool, 2 * (uint64_t)COUNT);
    clpool_registration *registration = NULL;
    uint32_t is_pinned;
    if (registers_first)
        OK(clpool_host_register(pool, data, BYTES - 2, NULL, &registration, &is_pinned, &error));
    ramp_write(data, COUNT, 1);
    move_as_box(buffer, true, CLPOOL_SUBMIT(.wait_events = &written, .wait_event_count = 1));
    move_as_box(buffer, false, NULL);
    if (!registers_first)
        OK(clpool_host_register(pool, data, BYTES - 2, NULL, &registration, &is_pinned, &error));
    ck_assert_uint_eq(is_pinned, registers_first);
    ramp_write(data, COUNT, 7);
    ck_assert_int_eq(clSetUserEventStatus(written, CL_COMPLETE), CL_SUCCESS);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    AWAIT(layer_is_wrapped(data));
    ramp_write(data, COUNT, 0);
    move_as_box(buffer, false, NULL);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    ramp_expect(data, COUNT, 7);
    clReleaseEvent(written);
    clpool_release(registration);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

void add_registration_tests(TCase *tests) {
    rig_add(tests, a_driver_that_cannot_pin_or_refuses_to_still_gives_right_results, 2);
    rig_add(tests, one_wrapper_pins_the_memory_until_just_before_the_token_returns, 2);
    tcase_add_loop_test(tests, a_box_may_run_out_of_a_registration_whichever_comes_first, 0, 4);
    rig_add(tests, the_memory_stays_pinned_while_a_transfer_stands_still, 1);
    tcase_add_loop_test(tests, unpinning_waits_for_an_unrelated_kernel_but_not_for_ever, 0, 2);
}
