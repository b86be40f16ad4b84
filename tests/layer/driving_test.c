/* Who drives progress, and who is left asleep. */
#include "tests/layer/rig.h" /* This comes before the OpenCL headers. */

#include "lib/base/clock.h"
#include "lib/pool/pool.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* These are far more downloads than a ring has chunks. */
enum { PAIRS = 1500, WORDS = 4 };

static uint32_t in[PAIRS][WORDS], out[PAIRS][WORDS];

/* Holds up all later work on the buffer until the returned event is set. */
static cl_event hold_up(clpool_pool *pool, clpool_buffer *buffer) {
    cl_event gate = rig_user_event(pool);
    OK(clpool_fill(buffer, 0, WORDS, in, sizeof **in,
                   CLPOOL_SUBMIT(.wait_events = &gate, .wait_event_count = 1), NULL, &error));
    return gate;
}

static void submit_pairs(clpool_buffer *buffer, int first, int end) {
    for (int pair = first; pair < end; pair++) {
        OK(clpool_upload(buffer, 0, CLPOOL_HOST(.data = in[pair], .count = WORDS, .flags = CLPOOL_LENT), NULL,
                         NULL, &error));
        OK(clpool_download(CLPOOL_HOST(.data = out[pair], .count = WORDS), buffer, 0, NULL, NULL, &error));
    }
}

START_TEST(a_backlog_does_not_wake_the_pools_thread_again_and_still_drains_with_no_wait) {
    layer_set_callbacks((enum layer_callbacks)(_i / 2));
    layer_pose_as_gpu(_i % 2);
    clpool_pool *pool = rig_open(STAGED_PATH, CLPOOL_CONFIG());
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    struct event_count *wake = &anchor_of(pool)->wake;
    for (uint32_t pair = 0; pair < PAIRS; pair++)
        ramp_write(in[pair], WORDS, pair);
    memset(out, 0, sizeof out);
    cl_event gate = hold_up(pool, buffer);

    submit_pairs(buffer, 0, PAIRS / 2);
    uint32_t signals = event_count_read(wake);
    submit_pairs(buffer, PAIRS / 2, PAIRS);
    signals = event_count_read(wake) - signals;
    clSetUserEventStatus(gate, CL_COMPLETE);
    AWAIT(stats_of(pool).operations_in_flight == 0);
    OK(clpool_pool_finish(pool, 0, &error));

    ck_assert_uint_lt(signals, PAIRS / 4);
    ck_assert_mem_eq(out, in, sizeof out);
    clReleaseEvent(gate);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* The thread's naps grow while nothing moves. A submission that comes as one ends need not wake it, so this
 * tries several times. */
START_TEST(work_that_joins_a_backlog_ends_a_long_nap_of_the_pools_thread) {
    enum { MOST_TRIES = 100, PAUSE_US = 50000 };
    clpool_pool *pool = rig_open(STAGED_PATH, CLPOOL_CONFIG());
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    struct event_count *wake = &anchor_of(pool)->wake;
    cl_event gate = hold_up(pool, buffer);
    submit_pairs(buffer, 0, PAIRS / 2);
    bool has_woken = false;
    for (int pair = PAIRS / 2; pair < PAIRS / 2 + MOST_TRIES && !has_woken; pair++) {
        usleep(PAUSE_US);
        uint32_t signals = event_count_read(wake);
        submit_pairs(buffer, pair, pair + 1);
        has_woken = event_count_read(wake) != signals;
    }
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    rig_close(pool, CLPOOL_OK);
    ck_assert(has_woken);
}
END_TEST

/* No more than 40 of these launches fit in a millisecond, and a full batch would be 64. The first lets the
 * pool learn that they are brief. */
START_TEST(a_batch_that_fills_slowly_is_issued_within_a_millisecond) {
    enum { ITEMS = 16, LAUNCHES = 4000, GAP_NS = 25000 };
    layer_call_kernels_brief(true);
    clpool_pool *pool = OPEN_AUTO();
    clpool_kernel *adder = rig_adder(pool);
    clpool_buffer *buffer = rig_buffer(pool, ITEMS);
    OK(adder_launch(adder, on_device(buffer), on_device(buffer), 1, ITEMS, NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    uint64_t before = layer_calls(LAYER_clEnqueueNDRangeKernel), most_held = 0;
    for (uint64_t launches = 1; launches <= LAUNCHES; launches++) {
        OK(adder_launch(adder, on_device(buffer), on_device(buffer), 1, ITEMS, NULL, NULL, &error));
        most_held = larger(most_held, launches - (layer_calls(LAYER_clEnqueueNDRangeKernel) - before));
        for (uint64_t end = deadline_after(GAP_NS); clock_now() < end;)
            cpu_relax();
    }
    rig_close(pool, CLPOOL_OK);
    ck_assert_uint_le(most_held, MILLISECOND / GAP_NS);
}
END_TEST

/* The thread would issue them with the lock held, and so stall the loop. */
START_TEST(a_tight_loop_of_fills_is_not_left_to_the_pools_thread) {
    enum { FILLS = 1000 };
    layer_pose_as_gpu(true);
    clpool_pool *pool = OPEN_AUTO();
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    uint32_t left_to_thread = 0;
    for (uint32_t fill = 1; fill <= FILLS; fill++) {
        uint64_t before = layer_calls_on_this_thread();
        OK(clpool_fill(buffer, 0, WORDS, &fill, sizeof fill, NULL, NULL, &error));
        left_to_thread += layer_calls_on_this_thread() == before;
    }
    OK(clpool_download(CLPOOL_HOST(.data = out[0], .count = WORDS), buffer, 0, NULL, NULL, &error));
    rig_close(pool, CLPOOL_OK);
    ck_assert_uint_eq(left_to_thread, 0);
    ck_assert_uint_eq(out[0][WORDS - 1], FILLS);
}
END_TEST

/* The staging region's upload is issued at once, and nobody has seen it end when the large ones come. */
START_TEST(a_waiter_in_a_stream_polls_for_itself_while_the_pools_thread_is_in_a_release_function) {
    enum { UPLOADS = 6, UPLOAD_WORDS = 1 << 15 };
    static uint32_t source[UPLOAD_WORDS];
    const clpool_host *lent = CLPOOL_HOST(.data = source, .count = UPLOAD_WORDS, .flags = CLPOOL_LENT);
    layer_pose_as_gpu(true);
    clpool_pool *pool = rig_open(STAGED_PATH, CLPOOL_CONFIG());
    clpool_buffer *buffer = rig_buffer(pool, UPLOAD_WORDS);
    clpool_staging *staging = NULL;
    void *address = NULL;
    clpool_op **op = rig_op();
    cl_event event = NULL;
    OK(clpool_staging_acquire(pool, CLPOOL_UINT, WORDS, 0, NULL, &staging, &address, &error));
    ramp_write(address, WORDS, 0);
    for (int upload = 0; upload < UPLOADS; upload++)
        OK(clpool_upload(buffer, 0, lent, NULL, NULL, &error));
    rig_stop_thread(pool);
    OK(clpool_upload(buffer, 0, CLPOOL_HOST(.staging = staging, .count = WORDS), NULL, op, &error));
    OK(clpool_op_event(*op, CLPOOL_FOREVER, &event, &error));
    if (event) {
        clWaitForEvents(1, &event);
        clReleaseEvent(event);
    }
    layer_hold(LAYER_ALL_WORK);
    for (int upload = 0; upload < UPLOADS; upload++)
        OK(clpool_upload(buffer, 0, lent, NULL, NULL, &error));
    clpool_status status = clpool_staging_wait(staging, CLPOOL_WRITE, 0, NULL);
    layer_hold(0);
    rig_resume_thread();
    ck_assert_int_eq(status, CLPOOL_OK);
    clpool_release(staging);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* Returns null if the driver has no host threads. */
static clpool_pool *open_on_host_threads(const char *subject) {
    clpool_pool *pool = OPEN_AUTO();
    if (anchor_of(pool)->pool->device.traits.runs_on_host_threads)
        return pool;
    printf("the test of %s is skipped: it needs PoCL on the CPU\n", subject);
    rig_close(pool, CLPOOL_OK);
    return NULL;
}

/* A wait that only sleeps makes the fewest calls. Of so many in a row, at most eight poll on PoCL. */
START_TEST(polling_that_keeps_a_device_on_the_host_from_its_core_becomes_rare) {
    enum { WAITS = 200, WAIT_NS = 300000 };
    clpool_pool *pool = open_on_host_threads("polling beside the device");
    if (!pool)
        return;
    clpool_op **op = rig_op();
    uint64_t calls[WAITS], fewest = UINT64_MAX, polling_waits = 0;
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    layer_hold(LAYER_ALL_WORK);
    OK(clpool_fill(buffer, 0, WORDS, in, sizeof **in, NULL, op, &error));
    for (int wait = 0; wait < WAITS; wait++) {
        uint64_t before = layer_calls_on_this_thread();
        EXPECT(CLPOOL_PENDING, clpool_op_wait(*op, WAIT_NS, &error));
        calls[wait] = layer_calls_on_this_thread() - before;
        fewest = smaller(fewest, calls[wait]);
    }
    layer_hold(0);
    for (int wait = 0; wait < WAITS; wait++)
        polling_waits += calls[wait] > fewest;
    ck_assert_uint_gt(polling_waits, 0);
    ck_assert_uint_le(polling_waits, 8);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

enum { DEEP_PAIRS = 8, SHALLOW_PAIRS = DEEP_PAIRS - 1, UNTIL_THREAD_SLEEPS_US = 50000 };

static void run_at_once(clpool_pool *pool, clpool_buffer *buffer, int pairs) {
    layer_hold(LAYER_ALL_WORK);
    submit_pairs(buffer, 0, pairs);
    layer_hold(0);
    rig_poll_until_idle(pool);
}

/* Returns how many calls to the driver the upload makes on this thread. */
static uint64_t calls_of_upload(clpool_buffer *buffer) {
    uint64_t before = layer_calls_on_this_thread();
    OK(clpool_upload(buffer, 0, CLPOOL_HOST(.data = in[0], .count = WORDS, .flags = CLPOOL_LENT), NULL, NULL,
                     &error));
    return layer_calls_on_this_thread() - before;
}

START_TEST(the_pools_thread_opens_a_stream_on_host_threads_only_after_a_deep_one) {
    clpool_pool *pool = open_on_host_threads("a stream's opening");
    if (!pool)
        return;
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    run_at_once(pool, buffer, SHALLOW_PAIRS);
    ck_assert_uint_gt(calls_of_upload(buffer), 0);
    rig_poll_until_idle(pool);

    run_at_once(pool, buffer, DEEP_PAIRS);
    ramp_write(in[0], WORDS, 7);
    usleep(UNTIL_THREAD_SLEEPS_US);
    ck_assert_uint_eq(calls_of_upload(buffer), 0);
    OK(clpool_download(CLPOOL_HOST(.data = out[0], .count = WORDS), buffer, 0, NULL, NULL, &error));
    rig_finish_unattended(pool);
    ramp_expect(out[0], WORDS, 7);

    ck_assert_uint_gt(calls_of_upload(buffer), 0);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(an_opening_is_not_left_to_a_thread_that_is_in_a_release_function) {
    clpool_pool *pool = open_on_host_threads("a stream's opening");
    if (!pool)
        return;
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    rig_stop_thread(pool);
    run_at_once(pool, buffer, DEEP_PAIRS);
    uint64_t calls = calls_of_upload(buffer);
    rig_resume_thread();
    rig_close(pool, CLPOOL_OK);
    ck_assert_uint_gt(calls, 0);
}
END_TEST

START_TEST(an_opening_that_the_pools_thread_is_late_for_goes_with_a_full_batch_or_a_poll) {
    enum { BATCH = 16 };
    clpool_pool *pool = open_on_host_threads("a stream's opening");
    if (!pool)
        return;
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    layer_hold_rounds(true);
    event_count_signal(&anchor_of(pool)->wake);
    AWAIT(layer_has_held_round());
    run_at_once(pool, buffer, DEEP_PAIRS);

    uint64_t calls_before_full = 0;
    for (int upload = 1; upload < BATCH; upload++)
        calls_before_full += calls_of_upload(buffer);
    uint64_t commands = layer_commands();
    calls_of_upload(buffer);
    uint64_t commands_when_full = layer_commands() - commands;
    rig_poll_until_idle(pool);

    run_at_once(pool, buffer, DEEP_PAIRS);
    ramp_write(in[0], WORDS, 9);
    uint64_t calls_before_poll = calls_of_upload(buffer);
    OK(clpool_download(CLPOOL_HOST(.data = out[0], .count = WORDS), buffer, 0, NULL, NULL, &error));
    rig_poll_until_idle(pool);
    layer_hold_rounds(false);
    rig_close(pool, CLPOOL_OK);

    ck_assert_uint_eq(calls_before_full, 0);
    ck_assert_uint_ge(commands_when_full, BATCH);
    ck_assert_uint_eq(calls_before_poll, 0);
    ramp_expect(out[0], WORDS, 9);
}
END_TEST

void add_driving_tests(TCase *tests) {
    tcase_add_test(tests, an_opening_that_the_pools_thread_is_late_for_goes_with_a_full_batch_or_a_poll);
    tcase_add_test(tests, the_pools_thread_opens_a_stream_on_host_threads_only_after_a_deep_one);
    tcase_add_test(tests, an_opening_is_not_left_to_a_thread_that_is_in_a_release_function);
    tcase_add_test(tests, work_that_joins_a_backlog_ends_a_long_nap_of_the_pools_thread);
    tcase_add_test(tests, a_batch_that_fills_slowly_is_issued_within_a_millisecond);
    tcase_add_test(tests, a_tight_loop_of_fills_is_not_left_to_the_pools_thread);
    tcase_add_test(tests, polling_that_keeps_a_device_on_the_host_from_its_core_becomes_rare);
    tcase_add_test(tests,
                   a_waiter_in_a_stream_polls_for_itself_while_the_pools_thread_is_in_a_release_function);
    tcase_add_loop_test(tests, a_backlog_does_not_wake_the_pools_thread_again_and_still_drains_with_no_wait,
                        0, 2 * LAYER_CALLBACK_MODES);
}
