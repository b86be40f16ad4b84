/* With a spill budget, data may outgrow the device. */
#include "tests/support/crowd.h"
#include "tests/support/outside.h"
#include "tests/support/suite.h"

#define EACH (256 * KIB)

/* A pool with room for `resident` buffers of EACH on the device, and `spilled` on the host. */
static clpool_pool *pool_for(uint64_t resident, uint64_t spilled) {
    return open_pool(CLPOOL_CONFIG(.budget = resident * EACH, .spill_budget = spilled * EACH));
}

static uint64_t fetches_in(clpool_pool *pool, clpool_stats before) {
    return (stats_of(pool).fetched_bytes - before.fetched_bytes) / EACH;
}

static void sweep(crowd all, clpool_kernel *stir, size_t first, size_t count, uint32_t rounds) {
    for (uint32_t round = 0; round < rounds; round++)
        for (size_t i = first; i < first + count; i++)
            stir_member(all, stir, i, round);
}

PATHS_TEST(four_times_the_budget_gives_the_same_results) {
    clpool_pool *pool = pool_for(4, 16);
    clpool_kernel *stir = kernel_named(pool, "stir");
    crowd all = new_crowd(pool, 16, EACH);
    const uint32_t *dice = words(1);
    for (uint32_t step = 0; step < 100; step++)
        stir_member(all, stir, dice[step] % all.count, step);
    expect_intact(all);
    clpool_stats stats = stats_of(pool);
    EXPECT(stats.peak_reserved_bytes == 4 * EACH && stats.spilled_bytes + stats.requested_bytes == 16 * EACH);
    EXPECT_WITHIN(stats.spill_reserved_bytes, stats.spilled_bytes, 4 * EACH);
    EXPECT(stats.host_bytes >= stats.spill_reserved_bytes + stats.ring_bytes);
    EXPECT(stats.operations == 132 && stats.uploaded_bytes == 16 * EACH &&
           stats.downloaded_bytes == 16 * EACH);
}

TEST(both_budgets_can_be_filled_to_the_last_byte) {
    set_variable("CLPOOL_SPILL_BUDGET", "1M");
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MIB));
    crowd all = new_crowd(pool, 8, EACH);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(pool, 1, 0));
    MENTIONS("1048576 are spilled, with a spill budget of 1048576");
    sweep(all, kernel_named(pool, "stir"), 0, 8, 3);
    expect_intact(all);
}

TEST(buffers_of_mixed_sizes_take_each_others_places) {
    clpool_pool *pool = pool_for(8, 64);
    clpool_kernel *stir = kernel_named(pool, "stir");
    crowd crowds[] = {new_crowd(pool, 30, 5 * KIB), new_crowd(pool, 9, EACH + 768),
                      new_crowd(pool, 3, 7 * EACH)};
    const uint32_t *dice = words(1);
    for (uint32_t step = 0; step < 150; step++)
        stir_member(crowds[step % 3], stir, dice[step] % crowds[step % 3].count, step);
    for (size_t i = 0; i < COUNT_OF(crowds); i++)
        expect_intact(crowds[i]);
}

TEST(arguments_that_exceed_the_device_budget_are_named_as_the_cause) {
    clpool_pool *pool = pool_for(3, 16);
    clpool_kernel *add = kernel_named(pool, "add");
    crowd all = new_crowd(pool, 2, 2 * EACH);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, LAUNCH(add, GROUP, NULL, NULL, buffer_arg(all.buffers[0]), UINT_ARG(1),
                                             buffer_arg(all.buffers[1])));
    MENTIONS("own arguments need 1048576 bytes at once, which exceeds the device budget");
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(pool, 3 * EACH + 1, 0));
    MENTIONS("exceeds the device budget");
    OK(LAUNCH(add, GROUP, NULL, NULL, buffer_arg(all.buffers[0]), UINT_ARG(0), buffer_arg(all.buffers[0])));
    expect_intact(all);
}

TEST(a_cyclic_sweep_keeps_a_part_on_the_device) {
    clpool_pool *pool = pool_for(16, 32);
    clpool_kernel *stir = kernel_named(pool, "stir");
    crowd all = new_crowd(pool, 32, EACH);
    sweep(all, stir, 0, 32, 2);
    clpool_stats before = stats_of(pool);
    sweep(all, stir, 0, 32, 5);
    EXPECT_WITHIN(fetches_in(pool, before), 80, 20);
    EXPECT_EQ(stats_of(pool).device_allocations, before.device_allocations);
}

TEST(a_working_set_that_fits_comes_to_stay) {
    clpool_pool *pool = pool_for(16, 32);
    clpool_kernel *stir = kernel_named(pool, "stir");
    crowd all = new_crowd(pool, 32, EACH);
    for (size_t first = 0; first <= 16; first += 16) {
        sweep(all, stir, first, 14, 6);
        clpool_stats before = stats_of(pool);
        sweep(all, stir, first, 14, 2);
        EXPECT_EQ(fetches_in(pool, before), 0);
    }
}

TEST(only_what_has_changed_is_written_back) {
    clpool_pool *pool = pool_for(2, 16);
    for (int i = 0; i < 8; i++)
        new_buffer(pool, CLPOOL_UCHAR, EACH);
    EXPECT(stats_of(pool).spilled_bytes == 6 * EACH && stats_of(pool).spill_reserved_bytes == 0);
    crowd all = new_crowd(pool, 8, EACH);
    for (int round = 0; round < 4; round++)
        expect_intact(all);
    EXPECT_WITHIN(stats_of(pool).written_back_bytes, 6 * EACH, 2 * EACH);
}

TEST(hints_choose_the_victim_and_fetch_ahead) {
    clpool_pool *pool = pool_for(8, 16);
    crowd all = new_crowd(pool, 8, EACH);
    OK(clpool_buffer_hint(all.buffers[6], CLPOOL_NOT_NEEDED_SOON, ERR));
    EXPECT(stats_of(pool).written_back_bytes == EACH && stats_of(pool).spilled_bytes == 0);
    clpool_release(new_buffer(pool, CLPOOL_UCHAR, EACH));
    clpool_stats before = stats_of(pool);
    OK(clpool_buffer_hint(new_view(all.buffers[6], 1, 0, 1), CLPOOL_NEEDED_SOON, ERR));
    EXPECT(fetches_in(pool, before) == 1 && stats_of(pool).spilled_bytes == 0);
    expect_intact(all);
    EXPECT_EQ(fetches_in(pool, before), 1);
}

TEST(a_hint_is_checked_and_does_nothing_without_a_spill_budget) {
    clpool_pool *pool = open_pool(NULL);
    crowd all = new_crowd(pool, 1, EACH);
    OK(clpool_buffer_hint(all.buffers[0], CLPOOL_NOT_NEEDED_SOON, ERR));
    EXPECT_EQ(stats_of(pool).written_back_bytes, 0);
    for (uint32_t hint = 0; hint <= 3; hint += 3) {
        GIVES(CLPOOL_ERROR_ARGUMENT, clpool_buffer_hint(all.buffers[0], hint, ERR));
        MENTIONS("CLPOOL_NEEDED_SOON");
    }
    GIVES(CLPOOL_ERROR_HANDLE, clpool_buffer_hint((clpool_buffer *)pool, CLPOOL_NEEDED_SOON, ERR));
}

TEST(a_buffer_behind_an_outside_event_is_not_the_victim) {
    clpool_pool *pool = pool_for(3, 16);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *held_up = new_buffer(pool, CLPOOL_UCHAR, EACH);
    crowd all = new_crowd(pool, 6, EACH);
    OK(touch(held_up, behind(shut_gate(pool), NULL), NULL));
    sweep(all, stir, 0, 6, 2);
    expect_intact(all);
}

TEST(lent_buffers_and_images_stay_and_a_spilled_one_can_be_lent) {
    clpool_pool *pool = pool_for(2, 16);
    crowd all = new_crowd(pool, 4, EACH);
    new_image(pool, 256, 256, 0);
    cl_command_queue queue = NULL;
    clpool_loan *loan = lend(pool, all.buffers[0], &queue);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, touch(all.buffers[1], NULL, NULL));
    OK(clpool_buffer_hint(all.buffers[1], CLPOOL_NEEDED_SOON, ERR));
    clpool_release(loan);
    expect_intact(all);
}

TEST(a_spilled_buffer_describes_itself_and_outlives_its_pool) {
    clpool_pool *pool = pool_for(1, 16);
    crowd all = new_crowd(pool, 3, EACH);
    EXPECT_EQ(shape_of(all.buffers[0]).capacity_bytes, EACH);
    clpool_release(all.buffers[1]);
    EXPECT_EQ(stats_of(pool).spilled_bytes, EACH);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(stats_of(pool).host_bytes + stats_of(pool).spilled_bytes, 0);
    GIVES(CLPOOL_ERROR_CLOSED, touch(all.buffers[0], NULL, NULL));
}

typedef struct shared_crowd {
    clpool_pool *pools[2];
    crowd read[2];
} shared_crowd;

/* All threads read the same buffers, so each finds some that another has pinned. */
static void copy_across(unsigned index, void *shared) {
    shared_crowd *scene = shared;
    clpool_buffer *own = new_buffer(scene->pools[index % 2], CLPOOL_UINT, EACH / 4);
    for (size_t round = 0; round < 60; round++) {
        crowd from = scene->read[round % 2];
        size_t which = (round + index) % from.count;
        OK(clpool_copy(own, 0, from.buffers[which], 0, EACH / 4, NULL, NULL, ERR));
        EXPECT_HOLDS(own, from.contents[which]);
    }
}

PATHS_TEST(threads_copy_within_and_between_two_full_pools) {
    shared_crowd scene;
    for (size_t i = 0; i < 2; i++) {
        scene.pools[i] = pool_for(2, 16);
        scene.read[i] = new_crowd(scene.pools[i], 3, EACH);
    }
    run_threads(4, copy_across, &scene);
}
