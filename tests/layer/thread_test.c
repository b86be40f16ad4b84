/* Which thread runs the caller's code, and what is ordered while one kind of command stands still. */
#include "tests/layer/rig.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { TOKENS = 64 };

static uint32_t outputs[TOKENS][16];

struct sighting {
    pthread_t thread;
    bool in_callback;
};

static atomic_int sightings_made;

static void sight(void *token, clpool_status status) {
    *(struct sighting *)token = (struct sighting){pthread_self(), layer_in_callback()};
    sightings_made += status == CLPOOL_OK;
}

static void CL_CALLBACK sight_driver(cl_event event, cl_int status, void *token) {
    (void)event, (void)status;
    sight(token, CLPOOL_OK);
}

/* Half the operations are waited for, since a waiter may retire work itself; the rest get no further call. */
START_TEST(tokens_return_on_the_pools_own_thread) {
    static struct sighting sightings[TOKENS];
    memset(outputs, 0, sizeof outputs);
    sightings_made = 0;
    layer_set_callbacks((enum layer_callbacks)VARIANT);
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    ramp_upload(buffer, 0);
    for (int index = 0; index < TOKENS; index++) {
        clpool_op *op = NULL;
        OK(clpool_download(CLPOOL_HOST(.data = outputs[index], .count = 16), buffer, 0,
                           CLPOOL_SUBMIT(.token = &sightings[index], .release = sight), &op, &error));
        if (index < TOKENS / 2)
            OK(clpool_op_wait(op, CLPOOL_FOREVER, &error));
        clpool_release(op);
    }
    while (sightings_made < TOKENS)
        usleep(1000);
    for (int index = 0; index < TOKENS; index++) {
        ck_assert(!sightings[index].in_callback);
        ck_assert(!pthread_equal(sightings[index].thread, pthread_self()));
        ck_assert(pthread_equal(sightings[index].thread, sightings[0].thread));
        ramp_expect(outputs[index], 16, 0);
    }
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(the_pools_thread_is_not_the_one_that_the_driver_calls_back_on) {
    static struct sighting pool_side, driver_side;
    sightings_made = 0;
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    clpool_op **op = rig_op();
    cl_event event = NULL;
    layer_hold(LAYER_ALL_WORK);
    OK(clpool_fill(buffer, 0, COUNT, outputs, sizeof(uint32_t),
                   CLPOOL_SUBMIT(.token = &pool_side, .release = sight), op, &error));
    OK(clpool_op_event(*op, CLPOOL_FOREVER, &event, &error));
    ck_assert_int_eq(clSetEventCallback(event, CL_COMPLETE, sight_driver, &driver_side), CL_SUCCESS);
    layer_hold(0);
    while (sightings_made < 2)
        usleep(1000);
    ck_assert(driver_side.in_callback && !pool_side.in_callback);
    ck_assert(!pthread_equal(pool_side.thread, driver_side.thread));
    clReleaseEvent(event);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* Gives the commands that run a head start on those that are held. */
static void release_hold_later(clpool_pool *pool) {
    EXPECT(CLPOOL_PENDING, clpool_pool_finish(pool, 30000000, &error));
    layer_hold(0);
}

START_TEST(an_upload_waits_for_a_held_reader) {
    clpool_pool *pool = OPEN();
    clpool_buffer *source = rig_buffer(pool, COUNT), *result = rig_buffer(pool, COUNT);
    layer_hold(LAYER_COMPUTE);
    ramp_upload(source, 1);
    OK(clpool_copy(result, 0, source, 0, COUNT, NULL, NULL, &error));
    ramp_upload(source, 2);
    release_hold_later(pool);
    ramp_expect_in(result, 1);
    ramp_expect_in(source, 2);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_recycled_block_waits_for_its_held_last_user) {
    clpool_pool *pool = OPEN(.budget = 2 * BYTES);
    clpool_buffer *result = rig_buffer(pool, COUNT), *source = NULL;
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &source, &error));
    layer_hold(LAYER_COMPUTE);
    ramp_upload(source, 1);
    OK(clpool_copy(result, 0, source, 0, COUNT, NULL, NULL, &error));
    clpool_release(source);
    clpool_buffer *recycled = rig_buffer(pool, COUNT);
    ramp_upload(recycled, 2);
    release_hold_later(pool);
    ramp_expect_in(result, 1);
    ramp_expect_in(recycled, 2);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(an_upload_waits_for_a_held_download_into_its_source) {
    uint32_t between[COUNT] = {0};
    clpool_pool *pool = OPEN();
    clpool_buffer *source = rig_buffer(pool, COUNT), *result = rig_buffer(pool, COUNT);
    const clpool_host *host = CLPOOL_HOST(.data = between, .count = COUNT, .flags = CLPOOL_LENT);
    layer_hold(LAYER_DOWNLOADS);
    ramp_upload(source, 1);
    OK(clpool_download(host, source, 0, NULL, NULL, &error));
    OK(clpool_upload(result, 0, host, NULL, NULL, &error));
    release_hold_later(pool);
    ramp_expect_in(result, 1);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static void expect_to_end_unattended(clpool_pool *pool) {
    enum { MOST_POLLS = 200000 };
    clpool_stats stats = {.size = sizeof stats, .operations_in_flight = 1};
    for (int polls = 0; stats.operations_in_flight > 0; polls++) {
        if (polls == MOST_POLLS)
            ck_abort_msg("%d operations never ended", (int)stats.operations_in_flight);
        usleep(100);
        OK(clpool_pool_stats(pool, &stats, &error));
    }
}

/* A delayed command starts only once it is flushed, and reading the statistics moves no work along. */
START_TEST(a_burst_of_any_length_runs_with_no_further_call) {
    static uint32_t source[COUNT];
    layer_delay(1, 1);
    layer_pose_as_gpu(VARIANT % 2);
    layer_set_callbacks(VARIANT / 2 ? LAYER_CALLBACKS_NEVER : LAYER_CALLBACKS_DRIVER);
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    const clpool_host *lent = CLPOOL_HOST(.data = source, .count = COUNT, .flags = CLPOOL_LENT);
    for (int length = 1; length <= 40; length++) {
        for (int index = 0; index < length; index++)
            OK(length % 3 ? clpool_fill(buffer, 0, 1, source, sizeof *source, NULL, NULL, &error)
                          : clpool_upload(buffer, 0, lent, NULL, NULL, &error));
        expect_to_end_unattended(pool);
    }
    rig_close(pool, CLPOOL_OK);
}
END_TEST

enum { BATCHES = 120, BATCH = 2 * COUNT };

static void *keep_looking(void *pool) {
    for (int look = 0; look < 200; look++) {
        ck_assert_int_eq(clpool_pool_validate(pool, NULL), CLPOOL_OK);
        clpool_pool_finish(pool, 0, NULL);
        sched_yield();
    }
    return NULL;
}

/* On a GPU the pool's thread issues such a stream, and drops the lock while it is in the driver. */
START_TEST(a_stream_is_right_while_others_come_in_beside_the_pools_thread) {
    static uint32_t in[BATCHES][BATCH];
    static uint32_t out[BATCHES][BATCH];
    layer_pose_as_gpu(true);
    clpool_pool *pool = OPEN();
    clpool_kernel *adder = rig_adder(pool);
    for (uint32_t round = 0; round < 4; round++) {
        pthread_t looker;
        ramp_write(&in[0][0], BATCHES * BATCH, round);
        ck_assert_int_eq(pthread_create(&looker, NULL, keep_looking, pool), 0);
        for (uint32_t batch = 0; batch < BATCHES; batch++)
            OK(adder_launch(adder, on_host(out[batch], BATCH, CLPOOL_WRITE, 0),
                            on_host(in[batch], BATCH, CLPOOL_READ, CLPOOL_LENT), batch, BATCH, NULL, NULL,
                            &error));
        pthread_join(looker, NULL);
        expect_to_end_unattended(pool);
        OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
        for (uint32_t batch = 0; batch < BATCHES; batch++)
            ramp_expect(out[batch], BATCH, round + batch * BATCH + batch);
    }
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* The pool's thread takes over a tight loop of launches too. */
START_TEST(a_tight_loop_of_launches_is_right_while_others_come_in) {
    enum { LAUNCHES = 3000, ITEMS = 16 };
    layer_pose_as_gpu(true);
    layer_pose_as_driver((enum layer_driver)VARIANT);
    clpool_pool *pool = OPEN(.max_operations = 512);
    clpool_kernel *adder = rig_adder(pool);
    clpool_buffer *buffers[] = {rig_buffer(pool, COUNT), rig_buffer(pool, COUNT)};
    pthread_t looker;
    ramp_upload(buffers[0], 0);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    for (int launch = 0; launch < LAUNCHES; launch++) {
        if (launch == LAUNCHES / 2)
            ck_assert_int_eq(pthread_create(&looker, NULL, keep_looking, pool), 0);
        OK(adder_launch(adder, on_device(buffers[(launch + 1) % 2]), on_device(buffers[launch % 2]), 1, ITEMS,
                        NULL, NULL, &error));
    }
    pthread_join(looker, NULL);
    expect_to_end_unattended(pool);
    OK(clpool_download(CLPOOL_HOST(.data = outputs[0], .count = ITEMS), buffers[0], 0, NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    ramp_expect(outputs[0], ITEMS, LAUNCHES);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* PoCL gets brief kernels in batches, and these loops end at every point of one. */
START_TEST(a_loop_of_brief_kernels_runs_with_no_further_call) {
    enum { ITEMS = 16, LONGEST_LOOP = 70 };
    layer_set_callbacks(VARIANT ? LAYER_CALLBACKS_NEVER : LAYER_CALLBACKS_DRIVER);
    clpool_pool *pool = OPEN();
    clpool_kernel *adder = rig_adder(pool);
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    ramp_upload(buffer, 0);
    for (int length = 1; length <= LONGEST_LOOP; length++) {
        for (int launch = 0; launch < length; launch++)
            OK(adder_launch(adder, on_device(buffer), on_device(buffer), 1, ITEMS, NULL, NULL, &error));
        expect_to_end_unattended(pool);
    }
    OK(clpool_download(CLPOOL_HOST(.data = outputs[0], .count = ITEMS), buffer, 0, NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    ramp_expect(outputs[0], ITEMS, LONGEST_LOOP * (LONGEST_LOOP + 1) / 2);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* NVIDIA is flushed rarely, and would hold a marker back behind unrelated kernels. */
START_TEST(nvidia_gets_no_marker_and_no_flush_of_a_released_queue) {
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    uint64_t markers = layer_calls(LAYER_clEnqueueMarkerWithWaitList);
    for (int round = 0; round < 20; round++) {
        clpool_pool *pool = OPEN();
        clpool_buffer *buffer = rig_buffer(pool, 1);
        for (int fill = 0; fill < 3 + round % 5; fill++) {
            OK(clpool_fill(buffer, 0, 1, outputs, sizeof(uint32_t), NULL, NULL, &error));
            OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
        }
        rig_close(pool, CLPOOL_OK);
    }
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueMarkerWithWaitList), markers);
}
END_TEST

void add_thread_tests(TCase *tests) {
    rig_add(tests, a_tight_loop_of_launches_is_right_while_others_come_in, LAYER_DRIVERS);
    rig_add(tests, a_loop_of_brief_kernels_runs_with_no_further_call, 2);
    rig_add(tests, nvidia_gets_no_marker_and_no_flush_of_a_released_queue, 1);
    rig_add(tests, a_burst_of_any_length_runs_with_no_further_call, 4);
    rig_add(tests, a_stream_is_right_while_others_come_in_beside_the_pools_thread, 1);
    rig_add(tests, tokens_return_on_the_pools_own_thread, LAYER_CALLBACK_MODES);
    rig_add(tests, the_pools_thread_is_not_the_one_that_the_driver_calls_back_on, 1);
    rig_add(tests, an_upload_waits_for_a_held_reader, 1);
    rig_add(tests, a_recycled_block_waits_for_its_held_last_user, 1);
    rig_add(tests, an_upload_waits_for_a_held_download_into_its_source, 1);
}
