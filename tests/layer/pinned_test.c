/* What pinning asks of each driver, the device's free memory, and the host memory of a pool's engine. */
#include "lib/base/pages.h"
#include "tests/layer/rig.h" /* This comes before the OpenCL headers. */

#include "lib/memory/age.h"
#include "lib/pool/pool.h"

#include <string.h>
#include <sys/mman.h>

static struct pool *record_of(clpool_pool *pool) {
    return anchor_of(pool)->pool;
}

/* ---- Pinning ---- */

static void move_through_region(clpool_pool *pool, clpool_buffer *buffer, uint64_t count) {
    clpool_staging *staging = NULL;
    void *address = NULL;
    OK(clpool_staging_acquire(pool, CLPOOL_UINT, count, 0, NULL, &staging, &address, &error));
    ck_assert_uint_eq((uintptr_t)address % PINNED_ALIGNMENT, 0);
    ramp_write(address, count, 7);
    OK(clpool_upload(buffer, 0, CLPOOL_HOST(.staging = staging, .count = COUNT), NULL, NULL, &error));
    clpool_release(staging);
    ramp_expect_in(buffer, 7);
}

START_TEST(slabs_and_rings_take_no_device_memory_and_only_an_unknown_driver_maps_them) {
    enum layer_driver driver = VARIANT ? LAYER_NVIDIA_DRIVER : LAYER_UNKNOWN_DRIVER;
    layer_pose_as_driver(driver);
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    uint64_t device_bytes = layer_memory_in_use();
    uint64_t objects = layer_tally(LAYER_MEMORY).created;
    uint64_t maps = layer_calls(LAYER_clEnqueueMapBuffer);
    ramp_upload(buffer, 1);
    ramp_expect_in(buffer, 1);
    move_through_region(pool, buffer, COUNT);
    move_through_region(pool, buffer, 2 * MIB);
    uint64_t pinned = layer_tally(LAYER_MEMORY).created - objects;
    ck_assert_uint_ge(pinned, 3);
    ck_assert_uint_eq(layer_memory_in_use(), device_bytes);
    ck_assert_uint_eq(layer_calls(LAYER_clEnqueueMapBuffer) - maps,
                      driver == LAYER_UNKNOWN_DRIVER ? pinned : 0);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static bool is_mapped(void *page) {
    return msync(page, 1, MS_ASYNC) == 0;
}

START_TEST(wrapped_pages_stay_until_the_driver_lets_go_of_them) {
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    clpool_pool *pool = OPEN();
    struct pinned pinned;
    OK(pinned_create(&record_of(pool)->device, MIB, system_page_bytes(), NULL, &pinned, &error));
    uint64_t host_blocks = layer_tally(LAYER_HOST_BLOCK).live;
    clRetainMemObject(pinned.memory);
    pinned_release(&record_of(pool)->device, &pinned);
    ck_assert(is_mapped(pinned.address));
    clReleaseMemObject(pinned.memory);
    ck_assert_uint_eq(layer_tally(LAYER_HOST_BLOCK).live, host_blocks - 1);
    ck_assert(!is_mapped(pinned.address));
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* ---- Free memory ---- */

START_TEST(what_exceeds_the_free_memory_is_refused_though_the_driver_would_serve_it) {
    const clpool_image_format *format =
        CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_UINT, .channels = 4, .width = 1024, .height = 1024);
    layer_tell_free_memory(true);
    layer_limit_memory(40 * MIB, LAYER_AT_CREATION);
    clpool_pool *pool = OPEN();
    clpool_buffer *first = NULL, *second = NULL;
    clpool_image *image = NULL;
    OK(clpool_buffer_acquire(pool, CLPOOL_UCHAR, 32 * MIB, 0, NULL, &first, &error));
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY,
           clpool_buffer_acquire(pool, CLPOOL_UCHAR, 16 * MIB, 0, NULL, &second, &error));
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY, clpool_image_acquire(pool, format, 0, NULL, &image, &error));
    clpool_release(first);
    OK(clpool_image_acquire(pool, format, 0, NULL, &image, &error));
    OK(clpool_buffer_acquire(pool, CLPOOL_UCHAR, 16 * MIB, 0, NULL, &second, &error));
    ck_assert_uint_le(layer_memory_in_use(), 40 * MIB);
    clpool_release(image);
    clpool_release(second);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* ---- Rings and bounce buffers. The tests tick, so the pool's thread must not. ---- */

#define OPEN_UNTICKED(...) OPEN(.trim_delay_ms = UINT64_MAX, __VA_ARGS__)

static uint32_t source[MIB];

static void upload(clpool_pool *pool, clpool_buffer *buffer, uint64_t count) {
    OK(clpool_upload(buffer, 0, CLPOOL_HOST(.data = source, .count = count), NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
}

static bool keeps_cache_after_tick(struct engine *engine, bool may_unpin) {
    engine_age(engine, may_unpin);
    return engine_has_cache(engine);
}

static void expect_cache_through(clpool_pool *pool, int ticks, bool may_unpin) {
    for (int tick = 0; tick < ticks; tick++)
        ck_assert(keeps_cache_after_tick(record_of(pool)->engine, may_unpin));
}

START_TEST(a_ring_goes_back_after_whole_ticks_without_a_transfer) {
    clpool_pool *pool = OPEN_UNTICKED();
    struct engine *engine = record_of(pool)->engine;
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    ck_assert(!engine_has_cache(engine));
    for (int round = 0; round < 2; round++) {
        upload(pool, buffer, COUNT);
        expect_cache_through(pool, AGE_TICKS, true);
    }
    ck_assert(!keeps_cache_after_tick(engine, true));
    ck_assert_uint_eq(stats_of(pool).ring_bytes, 0);

    upload(pool, buffer, COUNT);
    expect_cache_through(pool, 2 * AGE_TICKS, false);
    ck_assert(!keeps_cache_after_tick(engine, true));
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_ring_stays_for_as_long_as_a_transfer_is_held_up) {
    clpool_pool *pool = OPEN_UNTICKED();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    layer_hold(LAYER_ALL_WORK);
    ramp_upload(buffer, 3);
    expect_cache_through(pool, 2 * AGE_TICKS, true);
    layer_hold(0);
    ramp_expect_in(buffer, 3);
    expect_cache_through(pool, AGE_TICKS, true);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(bounce_buffers_are_counted_reused_and_given_back) {
    clpool_pool *pool = OPEN_UNTICKED(.ring_bytes = 64 * KIB);
    clpool_buffer *buffer = rig_buffer(pool, MIB);
    for (int round = 0; round < 3; round++) {
        upload(pool, buffer, MIB);
        expect_cache_through(pool, AGE_TICKS, true);
        ck_assert_uint_eq(stats_of(pool).bounce_bytes, sizeof source);
    }
    ck_assert(!keeps_cache_after_tick(record_of(pool)->engine, true));
    ck_assert_uint_eq(stats_of(pool).bounce_bytes, 0);

    upload(pool, buffer, MIB);
    for (int tick = 0; tick <= AGE_TICKS; tick++) {
        upload(pool, buffer, 32 * KIB);
        engine_age(record_of(pool)->engine, true);
    }
    ck_assert_msg(stats_of(pool).bounce_bytes < sizeof source, "a trickle has kept a spike's memory");
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_relay_counts_for_the_pool_that_receives_it) {
    clpool_pool *sender = OPEN_UNTICKED(), *receiver = OPEN_UNTICKED();
    clpool_buffer *from = rig_buffer(sender, COUNT), *to = rig_buffer(receiver, COUNT);
    ramp_upload(from, 5);
    OK(clpool_copy(to, 0, from, 0, COUNT, NULL, NULL, &error));
    ramp_expect_in(to, 5);
    ck_assert_uint_eq(stats_of(sender).bounce_bytes, 0);
    ck_assert_uint_ge(stats_of(receiver).bounce_bytes, BYTES);
    rig_close(sender, CLPOOL_OK);
    OK(clpool_pool_trim(receiver, 0, &error));
    ck_assert_uint_eq(stats_of(receiver).bounce_bytes, 0);
    rig_close(receiver, CLPOOL_OK);
}
END_TEST

void add_pinned_tests(TCase *tests) {
    rig_add(tests, slabs_and_rings_take_no_device_memory_and_only_an_unknown_driver_maps_them, 2);
    tcase_add_test(tests, wrapped_pages_stay_until_the_driver_lets_go_of_them);
    tcase_add_test(tests, what_exceeds_the_free_memory_is_refused_though_the_driver_would_serve_it);
    rig_add(tests, a_ring_goes_back_after_whole_ticks_without_a_transfer, 1);
    rig_add(tests, a_ring_stays_for_as_long_as_a_transfer_is_held_up, 1);
    rig_add(tests, bounce_buffers_are_counted_reused_and_given_back, 1);
    rig_add(tests, a_relay_counts_for_the_pool_that_receives_it, 1);
}
