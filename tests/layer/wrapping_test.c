/* Wrapped host arrays on a driver that may keep a copy of them, as the specification allows. */
#include "tests/layer/rig.h"

#include <string.h>

/* Such a driver is not given a smaller array unasked. */
enum { WORDS = 64 << 10, WORD_BYTES = WORDS * sizeof(uint32_t), PAGE_WORDS = 1024 };

static _Alignas(4096) uint32_t arrays[3][WORDS + PAGE_WORDS];

static clpool_pool *open_on_unknown_driver(void) {
    layer_pose_as_driver(LAYER_UNKNOWN_DRIVER);
    layer_keep_copies_of_wrapped(true);
    memset(arrays, 0, sizeof arrays);
    return OPEN_AUTO();
}

static bool shares_host_memory(clpool_pool *pool) {
    clpool_device_info device = {.size = sizeof device};
    OK(clpool_pool_describe(pool, NULL, &device, &error));
    return device.shares_host_memory;
}

static void add(clpool_kernel *kernel, uint32_t *out, const uint32_t *in, uint64_t count,
                const clpool_submit *submit) {
    OK(adder_launch(kernel, on_host(out, count, CLPOOL_WRITE, 0),
                    on_host(in, count, CLPOOL_READ, CLPOOL_LENT), 5, count, submit, NULL, &error));
}

static void expect_wrapped(clpool_pool *pool, uint64_t bytes) {
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    ck_assert_uint_eq(stats_of(pool).wrapped_bytes, shares_host_memory(pool) ? bytes : 0);
}

START_TEST(an_output_is_read_back_and_unwrapped_before_the_token_returns) {
    clpool_pool *pool = open_on_unknown_driver();
    clpool_kernel *kernel = rig_adder(pool);
    struct token token = {.watched = arrays[1]};
    ramp_write(arrays[0], WORDS, 1);
    layer_hold(LAYER_DOWNLOADS);
    add(kernel, arrays[1], arrays[0], WORDS, WITH_TOKEN(&token));
    EXPECT(CLPOOL_PENDING, clpool_pool_finish(pool, MOMENT_NS, &error));
    ck_assert_int_eq(token.returns, 0);
    layer_hold(0);
    expect_wrapped(pool, 2 * (uint64_t)WORD_BYTES);
    ramp_expect(arrays[1], WORDS, 6);
    token_expect(&token, CLPOOL_OK);
    ck_assert(!token.was_wrapped && !layer_is_wrapped(arrays[0]));
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(an_array_that_is_small_or_not_aligned_for_the_device_is_copied) {
    clpool_pool *pool = open_on_unknown_driver();
    clpool_kernel *kernel = rig_adder(pool);
    ramp_write(arrays[0], WORDS + 4, 1);
    add(kernel, arrays[1], arrays[0], WORDS - 16, NULL);
    expect_wrapped(pool, 0);
    add(kernel, arrays[2] + 4, arrays[0] + 4, WORDS, NULL);
    expect_wrapped(pool, 0);
    ramp_expect(arrays[1], WORDS - 16, 6);
    ramp_expect(arrays[2] + 4, WORDS, 10);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* The driver would take its copy before the earlier launch had written the array. */
START_TEST(an_array_that_earlier_work_has_yet_to_write_is_copied) {
    clpool_pool *pool = open_on_unknown_driver();
    clpool_kernel *kernel = rig_adder(pool);
    ramp_write(arrays[0], WORDS, 1);
    layer_hold(LAYER_COMPUTE);
    add(kernel, arrays[1], arrays[0], WORDS, NULL);
    add(kernel, arrays[2], arrays[1], WORDS, NULL);
    layer_hold(0);
    expect_wrapped(pool, 3 * (uint64_t)WORD_BYTES);
    ramp_expect(arrays[2], WORDS, 11);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(an_array_behind_an_outside_event_is_copied) {
    clpool_pool *pool = open_on_unknown_driver();
    clpool_kernel *kernel = rig_adder(pool);
    cl_event event = rig_user_event(pool);
    add(kernel, arrays[1], arrays[0], WORDS, CLPOOL_SUBMIT(.wait_events = &event, .wait_event_count = 1));
    ramp_write(arrays[0], WORDS, 1);
    clSetUserEventStatus(event, CL_COMPLETE);
    clReleaseEvent(event);
    expect_wrapped(pool, 0);
    ramp_expect(arrays[1], WORDS, 6);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

void add_wrapping_tests(TCase *tests) {
    tcase_add_test(tests, an_output_is_read_back_and_unwrapped_before_the_token_returns);
    tcase_add_test(tests, an_array_that_is_small_or_not_aligned_for_the_device_is_copied);
    tcase_add_test(tests, an_array_that_earlier_work_has_yet_to_write_is_copied);
    tcase_add_test(tests, an_array_behind_an_outside_event_is_copied);
}
