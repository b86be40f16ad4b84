/* A pool with default settings on a GPU pins nothing until that pays: first an array for its call, then
 * rings. */
#include "tests/layer/rig.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MEBIBYTE = 1 << 20,
    LARGE = 2 * MEBIBYTE,
    LARGE_BYTES = LARGE * sizeof(uint32_t),
    SMALLEST_RING = 2 * MEBIBYTE
};

static uint32_t source[LARGE], target[LARGE];

#define LENT(array, words) CLPOOL_HOST(.flags = CLPOOL_LENT, .data = (array), .count = (words))

static clpool_pool *open_with_rings_of(uint64_t ring_bytes, bool is_nvidia) {
    layer_pose_as_discrete_gpu(true);
    layer_pose_as_driver(is_nvidia ? LAYER_NVIDIA_DRIVER : LAYER_UNKNOWN_DRIVER);
    ramp_write(source, LARGE, 1);
    memset(target, 0, sizeof target);
    return OPEN_AUTO(.ring_bytes = ring_bytes, .trim_delay_ms = CLPOOL_FOREVER);
}

/* Its rings have one size, so each is pinned once. */
static clpool_pool *open_gpu(bool is_nvidia) {
    return open_with_rings_of(SMALLEST_RING, is_nvidia);
}

static void finish(clpool_pool *pool) {
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
}

static void submit_round_trip(clpool_buffer *buffer, uint64_t count, const clpool_submit *submit) {
    OK(clpool_upload(buffer, 0, LENT(source, count), NULL, NULL, &error));
    OK(clpool_download(LENT(target, count), buffer, 0, submit, NULL, &error));
}

START_TEST(the_first_small_transfers_pin_nothing) {
    clpool_pool *pool = open_gpu(_i);
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    uint64_t objects = layer_tally(LAYER_MEMORY).created;
    submit_round_trip(buffer, COUNT, NULL);
    ramp_upload(buffer, 7);
    ramp_expect_in(buffer, 7);
    finish(pool);
    ramp_expect(target, COUNT, 1);
    clpool_stats stats = stats_of(pool);
    ck_assert_uint_eq(stats.ring_bytes + stats.staged_bytes + stats.pinned_bytes + stats.workers, 0);
    rig_close(pool, CLPOOL_OK);
    ck_assert_uint_eq(layer_tally(LAYER_MEMORY).created, objects);
}
END_TEST

/* NVIDIA's own thread would submit the fill, at a moment when its slab may be getting a sub-buffer. */
START_TEST(what_follows_a_first_small_transfer_is_kept_from_nvidia_while_a_mem_is_given_back) {
    clpool_pool *pool = open_gpu(true);
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    clpool_pool_info info = {.size = sizeof info};
    OK(clpool_pool_describe(pool, &info, NULL, &error));
    cl_command_queue queue = clCreateCommandQueue(info.context, info.device_id, 0, NULL);
    cl_mem memory = NULL;
    OK(clpool_mem_acquire(pool, BYTES, queue, 0, NULL, &memory, &error));
    uint64_t fills = layer_calls(LAYER_clEnqueueFillBuffer);
    layer_hold(LAYER_UPLOADS);
    OK(clpool_upload(buffer, 0, LENT(source, COUNT), NULL, NULL, &error));
    OK(clpool_fill(buffer, 0, COUNT, source, sizeof *source, NULL, NULL, &error));
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueFillBuffer), fills);
    OK(clpool_mem_release(pool, memory, NULL, &error));
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueFillBuffer), fills);
    layer_hold(0);
    finish(pool);
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueFillBuffer), fills + 1);
    clReleaseCommandQueue(queue);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* ---- Pinning for the call ---- */

/* A candidate takes another route if its caller is slow to wait, as on a loaded machine, but only if somebody
 * polls meanwhile. So the pool's thread stands still until the caller or a ring has begun to pin. */
static void *resume_once_pinning(void *wrappers) {
    AWAIT(layer_wrappers_made() > *(uint64_t *)wrappers);
    rig_resume_thread();
    return NULL;
}

/* Returns whether the caller pinned anything. The submission itself may outlast the grace, so some tests
 * retry. */
static bool download_and_wait(clpool_pool *pool, clpool_buffer *buffer, struct token *token,
                              bool waits_for_all) {
    uint64_t wrappers = layer_wrappers_made(), own = layer_wrappers_made_on_this_thread();
    clpool_op **op = rig_op();
    pthread_t resumer;
    ck_assert_int_eq(pthread_create(&resumer, NULL, resume_once_pinning, &wrappers), 0);
    OK(clpool_download(LENT(target, LARGE), buffer, 0, WITH_TOKEN(token), op, &error));
    OK(waits_for_all ? clpool_pool_finish(pool, CLPOOL_FOREVER, &error)
                     : clpool_op_wait(*op, CLPOOL_FOREVER, &error));
    pthread_join(resumer, NULL);
    return layer_wrappers_made_on_this_thread() > own;
}

static clpool_buffer *filled_buffer(clpool_pool *pool) {
    clpool_buffer *buffer = rig_buffer(pool, LARGE);
    OK(clpool_fill(buffer, 0, LARGE, source, sizeof *source, NULL, NULL, &error));
    finish(pool);
    return buffer;
}

static void expect_filled(void) {
    ck_assert(target[0] == source[0] && memcmp(target, target + 1, LARGE_BYTES - sizeof *target) == 0);
}

enum { TRIES = 20 };

START_TEST(a_first_large_transfer_that_is_awaited_is_pinned_for_the_call_and_needs_no_ring) {
    bool has_pinned = false;
    for (int tries = 0; !has_pinned && tries < TRIES; tries++) {
        clpool_pool *pool = open_gpu(true);
        struct token token = {.watched = target};
        uint64_t wrappers = layer_wrappers_made();
        clpool_buffer *buffer = filled_buffer(pool);
        rig_stop_thread(pool);
        has_pinned = download_and_wait(pool, buffer, &token, _i);
        expect_filled();
        token_expect(&token, CLPOOL_OK);
        ck_assert(!token.was_wrapped);
        clpool_stats stats = stats_of(pool);
        rig_close(pool, CLPOOL_OK);
        ck_assert_uint_eq(stats.pinned_bytes, has_pinned ? LARGE_BYTES : 0);
        ck_assert(!has_pinned ||
                  (stats.ring_bytes + stats.staged_bytes == 0 && layer_wrappers_made() == wrappers + 1));
    }
    ck_assert(has_pinned);
}
END_TEST

/* The ring is smaller than any of the transfers, and must count all their bytes even so. */
START_TEST(only_the_first_four_large_transfers_are_pinned_for_the_call) {
    enum { FIRST_FEW = 4 };
    clpool_pool *pool = open_gpu(true);
    clpool_buffer *buffer = filled_buffer(pool);
    for (int transfer = 0; transfer < 2 * FIRST_FEW; transfer++) {
        OK(clpool_download(LENT(target, LARGE), buffer, 0, NULL, NULL, &error));
        finish(pool);
    }
    expect_filled();
    ck_assert_uint_le(stats_of(pool).pinned_bytes, (uint64_t)FIRST_FEW * LARGE_BYTES);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_shared_mapping_or_a_transfer_with_an_early_token_is_not_pinned_for_the_call) {
    clpool_pool *pool = open_gpu(true);
    clpool_buffer *buffer = rig_buffer(pool, LARGE);
    uint32_t *shared = mmap(NULL, LARGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(shared, MAP_FAILED);
    struct token token = {0};
    OK(clpool_upload(buffer, 0, LENT(_i ? shared : source, LARGE), _i ? NULL : WITH_TOKEN(&token), NULL,
                     &error));
    OK(clpool_fill(buffer, 0, 1, source, sizeof *source, NULL, NULL, &error));
    finish(pool);
    ck_assert_uint_eq(stats_of(pool).pinned_bytes, 0);
    ck_assert_uint_eq(stats_of(pool).staged_bytes, LARGE_BYTES);
    rig_close(pool, CLPOOL_OK);
    munmap(shared, LARGE_BYTES);
}
END_TEST

START_TEST(an_in_out_array_is_pinned_once_for_both_ways) {
    bool has_pinned = false;
    for (int tries = 0; !has_pinned && tries < TRIES; tries++) {
        clpool_pool *pool = open_gpu(true);
        clpool_kernel *kernel = rig_adder(pool);
        clpool_buffer *buffer = filled_buffer(pool);
        uint64_t wrappers = layer_wrappers_made();
        pthread_t resumer;
        ramp_write(target, LARGE, 0);
        rig_stop_thread(pool);
        ck_assert_int_eq(pthread_create(&resumer, NULL, resume_once_pinning, &wrappers), 0);
        OK(adder_launch(kernel, on_host(target, LARGE, CLPOOL_READ_WRITE, 0), on_device(buffer), 4, 16, NULL,
                        NULL, &error));
        finish(pool);
        pthread_join(resumer, NULL);
        ck_assert(target[0] == 5 && target[15] == 5 && !layer_is_wrapped(target));
        ramp_expect(target + 16, LARGE - 16, 16);
        has_pinned = stats_of(pool).pinned_bytes == 2 * (uint64_t)LARGE_BYTES;
        rig_close(pool, CLPOOL_OK);
        ck_assert(!has_pinned || layer_wrappers_made() == wrappers + 1);
    }
    ck_assert(has_pinned);
}
END_TEST

START_TEST(a_first_large_transfer_that_nobody_awaits_completes_through_a_ring) {
    clpool_pool *pool = open_gpu(_i);
    struct token token = {0};
    uint64_t own = layer_wrappers_made_on_this_thread();
    submit_round_trip(rig_buffer(pool, LARGE), LARGE, WITH_TOKEN(&token));
    AWAIT(token.returns);
    token_expect(&token, CLPOOL_OK);
    ramp_expect(target, LARGE, 1);
    ck_assert_uint_eq(stats_of(pool).staged_bytes, 2 * (uint64_t)LARGE_BYTES);
    ck_assert_uint_eq(layer_wrappers_made_on_this_thread(), own);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static void *submit_a_fill(void *buffer) {
    return clpool_fill(buffer, 0, LARGE, source, sizeof *source, NULL, NULL, NULL) == CLPOOL_OK ? buffer
                                                                                                : NULL;
}

/* Unpinning would stall whatever the other thread submitted meanwhile. */
START_TEST(a_pool_that_has_seen_a_second_submitter_pins_nothing_for_a_call) {
    clpool_pool *pool = open_gpu(true);
    clpool_buffer *buffer = filled_buffer(pool);
    struct token token = {0};
    pthread_t other;
    void *outcome = NULL;
    ck_assert_int_eq(pthread_create(&other, NULL, submit_a_fill, buffer), 0);
    pthread_join(other, &outcome);
    ck_assert_ptr_nonnull(outcome);
    finish(pool);
    rig_stop_thread(pool);
    ck_assert(!download_and_wait(pool, buffer, &token, true));
    expect_filled();
    ck_assert_uint_eq(stats_of(pool).staged_bytes, LARGE_BYTES);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* The wait would not end until the kernel did, since unpinning needs an idle device. */
START_TEST(nothing_is_pinned_for_a_call_beside_a_kernel_that_it_does_not_await) {
    clpool_pool *pool = open_gpu(true);
    clpool_pool *runner = _i ? open_gpu(true) : pool;
    clpool_buffer *buffer = filled_buffer(pool);
    clpool_kernel *kernel = rig_adder(runner);
    clpool_arg other = on_device(rig_buffer(runner, COUNT));
    struct token token = {0};
    layer_hold(LAYER_COMPUTE);
    rig_stop_thread(pool);
    OK(adder_launch(kernel, other, other, 1, COUNT, NULL, NULL, &error));
    ck_assert(!download_and_wait(pool, buffer, &token, false));
    expect_filled();
    layer_hold(0);
    if (runner != pool)
        rig_close(runner, CLPOOL_OK);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* ---- Rings ---- */

/* While the ring is being pinned, transfers go on without it. */
START_TEST(rings_come_with_traffic_and_are_pinned_by_another_thread) {
    clpool_pool *pool = open_gpu(true);
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    uint64_t own = layer_wrappers_made_on_this_thread();
    layer_hold_wrappers(true);
    for (int round = 0; round < 16; round++) {
        submit_round_trip(buffer, COUNT, NULL);
        finish(pool);
    }
    AWAIT(layer_wrappers_held() == 1);
    ramp_expect(target, COUNT, 1);
    ck_assert_uint_eq(stats_of(pool).ring_bytes + stats_of(pool).staged_bytes, 0);

    layer_hold_wrappers(false);
    AWAIT(stats_of(pool).ring_bytes == 2 * (uint64_t)SMALLEST_RING);
    submit_round_trip(buffer, COUNT, NULL);
    finish(pool);
    ck_assert_uint_eq(stats_of(pool).staged_bytes, 2 * (uint64_t)BYTES);
    ck_assert_uint_eq(layer_wrappers_made_on_this_thread(), own);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_large_transfer_waits_for_its_ring_and_does_without_if_that_cannot_be_pinned) {
    clpool_pool *pool = open_gpu(true);
    clpool_buffer *buffer = filled_buffer(pool);
    struct token token = {0};
    layer_hold_wrappers(true);
    OK(clpool_download(LENT(target, LARGE), buffer, 0, WITH_TOKEN(&token), NULL, &error));
    AWAIT(layer_wrappers_held() == 1);
    EXPECT(CLPOOL_PENDING, clpool_pool_finish(pool, MOMENT_NS, &error));
    if (_i)
        layer_fail((struct layer_fault){LAYER_CALL, LAYER_clSetMemObjectDestructorCallback, 1, false});
    layer_hold_wrappers(false);
    AWAIT(token.returns);
    token_expect(&token, CLPOOL_OK);
    expect_filled();
    ck_assert_uint_eq(stats_of(pool).staged_bytes, _i ? 0 : LARGE_BYTES);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static clpool_pool *open_with_a_ring_half_pinned(clpool_buffer **buffer) {
    clpool_pool *pool = open_gpu(true);
    *buffer = rig_buffer(pool, COUNT);
    layer_hold_wrappers(true);
    for (int round = 0; round < 8; round++)
        OK(clpool_upload(*buffer, 0, LENT(source, COUNT), NULL, NULL, &error));
    finish(pool);
    AWAIT(layer_wrappers_held() == 1);
    return pool;
}

START_TEST(a_trim_does_not_wait_for_a_ring_that_is_being_pinned_and_that_ring_goes_back) {
    clpool_buffer *buffer;
    clpool_pool *pool = open_with_a_ring_half_pinned(&buffer);
    OK(clpool_pool_trim(pool, 0, &error));
    struct layer_tally before = layer_tally(LAYER_MEMORY);
    layer_hold_wrappers(false);
    AWAIT(layer_tally(LAYER_MEMORY).released > before.released);
    ck_assert_uint_eq(layer_tally(LAYER_MEMORY).live, before.live);
    ck_assert_uint_eq(stats_of(pool).ring_bytes, 0);

    for (int round = 0; round < 8; round++)
        OK(clpool_upload(buffer, 0, LENT(source + 1, COUNT), NULL, NULL, &error));
    AWAIT(stats_of(pool).ring_bytes == SMALLEST_RING);
    ramp_expect_in(buffer, 2);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static void *let_pin_once_closing(void *pool) {
    AWAIT(clpool_pool_reserve(pool, 0, 0, NULL) == CLPOOL_ERROR_CLOSED);
    usleep(MOMENT_NS / 1000);
    layer_hold_wrappers(false);
    return NULL;
}

START_TEST(close_waits_for_a_ring_that_is_being_pinned_and_frees_it) {
    clpool_buffer *buffer;
    clpool_pool *pool = open_with_a_ring_half_pinned(&buffer);
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, let_pin_once_closing, pool), 0);
    OK(clpool_pool_close(pool, &error));
    ck_assert_uint_eq(layer_wrappers_held(), 0);
    expect_no_opencl_object();
    ck_assert_uint_eq(stats_of(pool).ring_bytes, 0);
    pthread_join(other, NULL);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* The rings' sizes follow from the traffic alone: the smallest first, and then as large as the setting
 * allows. */
START_TEST(a_warm_loop_pins_nothing_more) {
    enum { WORDS = MEBIBYTE / sizeof(uint32_t), ALL_RINGS = 2 * (SMALLEST_RING + 8 * MEBIBYTE) };
    clpool_pool *pool = open_with_rings_of(8 * (uint64_t)MEBIBYTE, _i);
    clpool_buffer *buffer = rig_buffer(pool, WORDS);
    for (int round = 0; round < 8; round++) {
        submit_round_trip(buffer, WORDS, NULL);
        finish(pool);
    }
    AWAIT(stats_of(pool).ring_bytes == ALL_RINGS);
    clpool_stats warm = stats_of(pool);
    uint64_t objects = layer_tally(LAYER_MEMORY).created;
    for (int round = 0; round < 30; round++) {
        submit_round_trip(buffer, WORDS, NULL);
        finish(pool);
    }
    ramp_expect(target, WORDS, 1);
    ck_assert_uint_eq(stats_of(pool).staged_bytes - warm.staged_bytes, sizeof *source * WORDS * 60);
    rig_close(pool, CLPOOL_OK);
    ck_assert_uint_eq(layer_tally(LAYER_MEMORY).created, objects);
}
END_TEST

void add_late_pinning_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_first_small_transfers_pin_nothing, 0, 2);
    tcase_add_test(tests, what_follows_a_first_small_transfer_is_kept_from_nvidia_while_a_mem_is_given_back);
    tcase_add_loop_test(
        tests, a_first_large_transfer_that_is_awaited_is_pinned_for_the_call_and_needs_no_ring, 0, 2);
    tcase_add_loop_test(tests, a_shared_mapping_or_a_transfer_with_an_early_token_is_not_pinned_for_the_call,
                        0, 2);
    tcase_add_test(tests, only_the_first_four_large_transfers_are_pinned_for_the_call);
    tcase_add_test(tests, an_in_out_array_is_pinned_once_for_both_ways);
    tcase_add_loop_test(tests, a_first_large_transfer_that_nobody_awaits_completes_through_a_ring, 0, 2);
    tcase_add_test(tests, a_pool_that_has_seen_a_second_submitter_pins_nothing_for_a_call);
    tcase_add_loop_test(tests, nothing_is_pinned_for_a_call_beside_a_kernel_that_it_does_not_await, 0, 2);
    tcase_add_test(tests, rings_come_with_traffic_and_are_pinned_by_another_thread);
    tcase_add_loop_test(tests, a_large_transfer_waits_for_its_ring_and_does_without_if_that_cannot_be_pinned,
                        0, 2);
    tcase_add_test(tests, a_trim_does_not_wait_for_a_ring_that_is_being_pinned_and_that_ring_goes_back);
    tcase_add_test(tests, close_waits_for_a_ring_that_is_being_pinned_and_frees_it);
    tcase_add_loop_test(tests, a_warm_loop_pins_nothing_more, 0, 2);
}
