/* A `struct staging` on its own: what it serves, what it reserves, and what it gives back. */
#include "lib/base/pages.h"
#include "tests/layer/rig.h" /* This comes before the OpenCL headers. */

#include "lib/memory/age.h"
#include "lib/memory/size_class.h"
#include "lib/memory/staging.h"
#include "tests/layer/random.h"

#include <stdlib.h>

static struct device device;
static struct scratch scratch;
static struct staging staging;

static void begin(uint64_t budget) {
    device = (struct device){0};
    scratch = (struct scratch){0};
    OK(device_open(&device, CLPOOL_CONFIG(.device = getenv("CLPOOL_DEVICE")), &error));
    scratch_init(&scratch);
    staging_init(&staging, &device, &scratch, budget);
}

static const char *broken_rule(void) {
    struct audit audit = {0};
    staging_audit(&staging, &audit);
    return audit.broken;
}

static void end(void) {
    ck_assert_pstr_eq(broken_rule(), NULL);
    staging_trim(&staging);
    ck_assert_uint_eq(counter_read(&staging.reserved), 0);
    staging_destroy(&staging);
    scratch_destroy(&scratch);
    device_close(&device);
}

static struct region *take(uint64_t bytes) {
    struct region *region = NULL;
    OK(staging_take(&staging, bytes, &region, &error));
    return region;
}

static void expect_refusal(clpool_status status, uint64_t bytes) {
    struct region *region = NULL;
    EXPECT(status, staging_take(&staging, bytes, &region, &error));
}

/* Leaves the region to work in flight, for which region_release stands. */
static struct region *in_flight(struct region *region) {
    region_retain(region);
    region_disown(region);
    return region;
}

static uint64_t reserved(void) {
    return counter_read(&staging.reserved);
}

static uint64_t pins(void) {
    return device.memory_objects_created;
}

/* ---- What fits is served ---- */

START_TEST(equal_regions_fill_the_budget_to_the_last_page) {
    enum { REGIONS = 64 };
    const uint64_t sizes[] = {MIB, MIB + system_page_bytes(), 64 * KIB};
    struct region *regions[REGIONS];
    begin(REGIONS * sizes[_i]);
    for (size_t index = 0; index < REGIONS; index++)
        regions[index] = take(sizes[_i]);
    expect_refusal(CLPOOL_ERROR_OUT_OF_MEMORY, 1);
    for (size_t index = 0; index < REGIONS; index++)
        region_disown(regions[index]);
    region_disown(take(staging.budget));
    end();
}
END_TEST

START_TEST(a_budget_below_a_slab_serves_whole_pages) {
    begin((uint64_t)_i * system_page_bytes());
    struct region *region = _i ? take(1) : NULL;
    expect_refusal(CLPOOL_ERROR_OUT_OF_MEMORY, 1);
    if (region)
        region_disown(region);
    end();
}
END_TEST

START_TEST(a_region_may_be_as_large_as_the_largest_buffer) {
    layer_pose_as_driver((enum layer_driver)_i);
    begin(GIB);
    device.info.max_buffer_bytes = 8 * MIB + 256;
    struct region *region = take(device.info.max_buffer_bytes);
    region->address[region->bytes - 1] = 1;
    region_disown(region);
    expect_refusal(CLPOOL_ERROR_LIMIT, device.info.max_buffer_bytes + 1);
    end();
}
END_TEST

START_TEST(a_small_region_waits_only_for_room_that_work_holds_in_its_slab) {
    enum { REGIONS = 4 };
    struct region *regions[REGIONS];
    begin(64 * KIB);
    for (size_t index = 0; index < REGIONS; index++)
        regions[index] = take(16 * KIB);
    in_flight(regions[0]);
    expect_refusal(CLPOOL_WOULD_BLOCK, 16 * KIB);
    expect_refusal(CLPOOL_ERROR_OUT_OF_MEMORY, 20 * KIB);
    region_release(regions[0]);
    regions[0] = take(16 * KIB);
    for (size_t index = 0; index < REGIONS; index++)
        region_disown(regions[index]);
    end();
}
END_TEST

/* Large regions of random sizes crowd the budget, and some are left to work in flight. */
START_TEST(a_refusal_is_always_due_and_a_wait_always_pays) {
    enum { SLOTS = 24 };
    struct region *owned[SLOTS] = {0}, *flying[SLOTS] = {0};
    uint64_t random = 1, held = 0, waits = 0, refusals = 0;
    begin(16 * MIB);
    uint64_t slack = staging.budget / 32 + (SLOTS + 1) * system_page_bytes();
    for (int step = 0; step < 2000; step++) {
        size_t slot = random_next(&random) % SLOTS;
        if (flying[slot])
            region_release(flying[slot]);
        held -= owned[slot] ? owned[slot]->bytes : 0;
        flying[slot] = owned[slot] ? in_flight(owned[slot]) : NULL;
        owned[slot] = NULL;
        uint64_t bytes = 256 * KIB + random_next(&random) % (2 * MIB);
        clpool_status status = staging_take(&staging, bytes, &owned[slot], &error);
        if (status == CLPOOL_WOULD_BLOCK) {
            waits++;
            for (size_t index = 0; index < SLOTS; flying[index++] = NULL)
                if (flying[index])
                    region_release(flying[index]);
            owned[slot] = take(bytes);
        }
        refusals += !owned[slot];
        ck_assert(owned[slot] ? owned[slot]->slab->pinned.bytes * 100 <= bytes * 115
                              : held + bytes + slack > staging.budget);
        held += owned[slot] ? bytes : 0;
        ck_assert_pstr_eq(broken_rule(), NULL);
    }
    ck_assert(waits > 0 && refusals > 0);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        if (flying[slot])
            region_release(flying[slot]);
        if (owned[slot])
            region_disown(owned[slot]);
    }
    end();
}
END_TEST

START_TEST(a_region_that_the_driver_will_not_pin_waits_for_one_in_flight) {
    begin(GIB);
    struct region *region = in_flight(take(MIB));
    layer_fail((struct layer_fault){LAYER_CALL, LAYER_clCreateBuffer, 1, true});
    expect_refusal(CLPOOL_WOULD_BLOCK, MIB);
    expect_refusal(CLPOOL_ERROR_OUT_OF_MEMORY, 2 * MIB);
    region_release(region);
    region_disown(take(MIB));
    layer_heal();
    end();
}
END_TEST

/* ---- The cache ---- */

START_TEST(ever_new_sizes_reserve_at_most_twice_the_peak_and_few_are_pinned) {
    begin(GIB);
    for (uint64_t bytes = 16 * MIB; bytes < 32 * MIB; bytes += 16 * KIB) {
        region_disown(take(bytes));
        ck_assert_uint_le(reserved(), 2 * (bytes + bytes / CLASS_STEPS));
    }
    ck_assert_uint_le(pins(), 2 * CLASS_STEPS);
    end();
}
END_TEST

START_TEST(a_pipeline_of_random_sizes_reserves_about_twice_its_peak) {
    enum { REGIONS = 4 };
    struct region *regions[REGIONS] = {0};
    uint64_t random = 1, peak = 0;
    begin(GIB);
    for (size_t step = 0; step < 1000; step++) {
        struct region **region = &regions[step % REGIONS];
        if (*region)
            region_disown(*region);
        *region = take(MIB + random_up_to(&random, 15 * MIB));
        peak = larger(peak, counter_read(&staging.live));
        ck_assert_uint_le(reserved(), peak * 5 / 2);
    }
    for (size_t index = 0; index < REGIONS; index++)
        region_disown(regions[index]);
    end();
}
END_TEST

static void run_through_sizes(int rounds) {
    for (int round = 0; round < rounds; round++)
        for (uint64_t bytes = 100; bytes < 20 * MIB; bytes += bytes / 5)
            region_disown(take(bytes));
}

START_TEST(a_loop_whose_sizes_exceed_the_limit_settles) {
    begin(GIB);
    run_through_sizes(1);
    ck_assert_uint_gt(device.memory_objects_released, 0);
    run_through_sizes(4);
    uint64_t warm = pins();
    run_through_sizes(10);
    ck_assert_uint_eq(pins(), warm);
    end();
}
END_TEST

START_TEST(a_slab_goes_back_after_whole_ticks_without_a_region) {
    const uint64_t bytes = _i ? MIB : 100;
    begin(GIB);
    struct region *lasting = take(3 * MIB);
    ck_assert(!staging_has_cache(&staging));
    for (int round = 0; round < 2; round++) {
        region_disown(take(bytes));
        for (int tick = 0; tick < AGE_TICKS; tick++)
            ck_assert(staging_age(&staging, true));
    }
    ck_assert_uint_eq(pins(), 2);
    ck_assert(!staging_age(&staging, true));
    ck_assert_uint_eq(reserved(), lasting->bytes);

    region_disown(lasting);
    for (int tick = 0; tick < 2 * AGE_TICKS; tick++)
        ck_assert(staging_age(&staging, false));
    ck_assert(!staging_age(&staging, true));
    end();
}
END_TEST

START_TEST(a_spike_goes_back_beside_a_loop_that_goes_on) {
    enum { REGIONS = 64 };
    struct region *spike[REGIONS];
    begin(GIB);
    for (size_t index = 0; index < REGIONS; index++)
        spike[index] = take(index % 2 ? MIB : 200 * KIB);
    for (size_t index = 0; index < REGIONS; index++)
        region_disown(spike[index]);
    uint64_t warm = pins();
    for (int tick = 0; tick <= AGE_TICKS; tick++) {
        for (size_t index = 0; index < REGIONS; index++)
            region_disown(take(index % 2 ? MIB : 200 * KIB));
        staging_age(&staging, true);
    }
    ck_assert_uint_eq(reserved(), 3 * MIB);
    ck_assert_uint_eq(pins(), warm);
    end();
}
END_TEST

START_TEST(a_tick_does_not_wait_for_a_thread_that_pins) {
    begin(GIB);
    region_disown(take(MIB));
    mutex_lock(&staging.growth);
    for (int tick = 0; tick < 2 * AGE_TICKS; tick++)
        ck_assert(staging_age(&staging, true));
    mutex_unlock(&staging.growth);
    end();
}
END_TEST

START_TEST(the_audit_notices_a_wrong_count) {
    uint64_t *counts[] = {&staging.held_bytes, &staging.excess_bytes, &staging.used_bytes[STAGING_SHARED],
                          &staging.cache.dedicated_bytes};
    begin(GIB);
    for (size_t index = 0; index < COUNT_OF(counts); index++) {
        ++*counts[index];
        ck_assert_ptr_nonnull(broken_rule());
        --*counts[index];
    }
    end();
}
END_TEST

void add_staging_tests(TCase *tests) {
    tcase_add_loop_test(tests, equal_regions_fill_the_budget_to_the_last_page, 0, 3);
    tcase_add_loop_test(tests, a_budget_below_a_slab_serves_whole_pages, 0, 2);
    tcase_add_loop_test(tests, a_region_may_be_as_large_as_the_largest_buffer, 0, LAYER_DRIVERS);
    tcase_add_test(tests, a_small_region_waits_only_for_room_that_work_holds_in_its_slab);
    tcase_add_test(tests, a_refusal_is_always_due_and_a_wait_always_pays);
    tcase_add_test(tests, a_region_that_the_driver_will_not_pin_waits_for_one_in_flight);
    tcase_add_test(tests, ever_new_sizes_reserve_at_most_twice_the_peak_and_few_are_pinned);
    tcase_add_test(tests, a_pipeline_of_random_sizes_reserves_about_twice_its_peak);
    tcase_add_test(tests, a_loop_whose_sizes_exceed_the_limit_settles);
    tcase_add_loop_test(tests, a_slab_goes_back_after_whole_ticks_without_a_region, 0, 2);
    tcase_add_test(tests, a_spike_goes_back_beside_a_loop_that_goes_on);
    tcase_add_test(tests, a_tick_does_not_wait_for_a_thread_that_pins);
    tcase_add_test(tests, the_audit_notices_a_wrong_count);
}
