/* Brief work on NVIDIA's driver: how it is issued, and what becomes of its few events. */
#include "tests/layer/rig.h" /* This comes before the OpenCL headers. */

#include "lib/base/clock.h"
#include "lib/base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BRIEF_ITEMS = 16, BRIEF_LAUNCHES = 150, MOST_UNFENCED = 65 };

/* Leaves a ramp from 1 in the buffer, and queues launches that each add 1. They stay unissued behind an
 * upload that waits on the host, until the layer lets downloads go. */
static void queue_brief_backlog(clpool_pool *pool, clpool_buffer *buffer) {
    static uint32_t words[COUNT];
    const clpool_host *lent = CLPOOL_HOST(.data = words, .count = BRIEF_ITEMS, .flags = CLPOOL_LENT);
    clpool_kernel *adder = rig_adder(pool);
    ramp_upload(buffer, 0);
    OK(adder_launch(adder, on_device(buffer), on_device(buffer), 1, BRIEF_ITEMS, NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    uint64_t issued = layer_calls(LAYER_clEnqueueNDRangeKernel);
    layer_hold(LAYER_DOWNLOADS);
    OK(clpool_download(lent, buffer, 0, NULL, NULL, &error));
    OK(clpool_upload(buffer, 0, lent, NULL, NULL, &error));
    for (int launch = 0; launch < BRIEF_LAUNCHES; launch++)
        OK(adder_launch(adder, on_device(buffer), on_device(buffer), 1, BRIEF_ITEMS, NULL, NULL, &error));
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueNDRangeKernel), issued);
}

static clpool_pool *open_as_nvidia(void) {
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    layer_pose_as_gpu(true);
    layer_call_kernels_brief(true);
    return rig_open(STAGED_PATH, CLPOOL_CONFIG());
}

/* The index says whether the caller drives, or the pool's thread. */
START_TEST(a_backlog_of_brief_kernels_runs_in_order_with_a_fence_now_and_then) {
    uint32_t result[BRIEF_ITEMS];
    clpool_pool *pool = open_as_nvidia();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    queue_brief_backlog(pool, buffer);
    uint64_t fences = layer_calls(LAYER_clEnqueueBarrierWithWaitList);
    layer_hold(0);
    AWAIT(_i || stats_of(pool).operations_in_flight == 0);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    fences = layer_calls(LAYER_clEnqueueBarrierWithWaitList) - fences;
    OK(clpool_download_wait(result, buffer, 0, BRIEF_ITEMS, &error));
    ramp_expect(result, BRIEF_ITEMS, 1 + BRIEF_LAUNCHES);
    ck_assert_uint_gt(fences, BRIEF_LAUNCHES / MOST_UNFENCED);
    ck_assert_uint_lt(fences, BRIEF_LAUNCHES / 8);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* The index is the launch that is refused, and takes each place in a run. */
START_TEST(a_launch_that_is_refused_within_a_run_fails_the_pool_and_is_the_last_to_be_tried) {
    clpool_pool *pool = open_as_nvidia();
    queue_brief_backlog(pool, rig_buffer(pool, COUNT));
    uint64_t issued = layer_calls(LAYER_clEnqueueNDRangeKernel);
    layer_fail((struct layer_fault){LAYER_CALL, LAYER_clEnqueueNDRangeKernel, (uint64_t)_i, false});
    layer_hold(0);
    AWAIT(_i % 2 || stats_of(pool).operations_in_flight == 0);
    EXPECT(CLPOOL_ERROR_FAILED, clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "the kernel"));
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueNDRangeKernel) - issued, (uint64_t)_i);
    rig_close(pool, CLPOOL_ERROR_FAILED);
}
END_TEST

/* The index says whether the device has memory of its own. */
START_TEST(a_fill_of_a_few_megabytes_is_brief_only_in_a_cards_own_memory) {
    enum { FILLS = 40, FILL_WORDS = 1 << 19 };
    uint32_t last = 0;
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    layer_pose_as_discrete_gpu(_i);
    clpool_pool *pool = OPEN_AUTO();
    clpool_device_info device = {.size = sizeof device};
    OK(clpool_pool_describe(pool, NULL, &device, &error));
    clpool_buffer *buffer = rig_buffer(pool, FILL_WORDS);
    rig_stop_thread(pool);
    uint64_t fences = layer_calls(LAYER_clEnqueueBarrierWithWaitList);
    for (uint32_t fill = 1; fill <= FILLS; fill++)
        OK(clpool_fill(buffer, 0, FILL_WORDS, &fill, sizeof fill, NULL, NULL, &error));
    fences = layer_calls(LAYER_clEnqueueBarrierWithWaitList) - fences;
    rig_resume_thread();
    OK(clpool_download_wait(&last, buffer, FILL_WORDS - 1, 1, &error));
    ck_assert_uint_eq(last, FILLS);
    ck_assert_uint_eq(fences, device.shares_host_memory ? FILLS : 0);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* Only a wait that ends while it polls leaves its event, so this tries until one does. Returns how many
 * events were live before. */
static uint64_t leave_an_event(clpool_pool *pool) {
    uint32_t word;
    clpool_buffer *buffer = rig_buffer(pool, 1);
    uint64_t idle = layer_tally(LAYER_EVENT).live;
    while (layer_tally(LAYER_EVENT).live == idle)
        OK(clpool_download_wait(&word, buffer, 0, 1, &error));
    return idle;
}

/* The index says whether the pool is then left alone, or closed at once. */
START_TEST(the_event_that_a_waiter_leaves_is_released_with_no_further_wait) {
    clpool_pool *pool = open_as_nvidia();
    uint64_t idle = leave_an_event(pool);
    AWAIT(_i || layer_tally(LAYER_EVENT).live == idle);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(the_pools_thread_leaves_that_event_alone_once_the_process_exits) {
    const char *forks = getenv("CK_FORK");
    if (forks && strcmp(forks, "no") == 0) {
        puts("the test of an event at exit is skipped: it needs a process of its own");
        return;
    }
    clpool_pool *pool = open_as_nvidia();
    process_stop_background();
    uint64_t idle = leave_an_event(pool);
    usleep(MOMENT_NS / MICROSECOND);
    ck_assert_uint_eq(layer_tally(LAYER_EVENT).live, idle + 1);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

void add_brief_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_backlog_of_brief_kernels_runs_in_order_with_a_fence_now_and_then, 0, 2);
    tcase_add_loop_test(
        tests, a_launch_that_is_refused_within_a_run_fails_the_pool_and_is_the_last_to_be_tried, 1, 11);
    tcase_add_loop_test(tests, the_event_that_a_waiter_leaves_is_released_with_no_further_wait, 0, 2);
    tcase_add_loop_test(tests, a_fill_of_a_few_megabytes_is_brief_only_in_a_cards_own_memory, 0, 2);
    tcase_add_test(tests, the_pools_thread_leaves_that_event_alone_once_the_process_exits);
}
