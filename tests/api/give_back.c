/* Memory that is not needed goes back by itself. */
#include <unistd.h>

#include "tests/support/crowd.h"
#include "tests/support/suite.h"

#define QUICK_POOL(...) open_pool(CLPOOL_CONFIG(.trim_delay_ms = 4, __VA_ARGS__))

/* Returns once the pool has counted enough ticks to give back all that it would. */
static void outlast_a_spike(clpool_pool *pool) {
    uint64_t before = stats_of(pool).evictions;
    clpool_release(new_buffer(pool, CLPOOL_UCHAR, 1));
    EVENTUALLY(stats_of(pool).evictions > before);
    EVENTUALLY(stats_of(pool).retiring_bytes == 0);
}

PATHS_TEST(an_idle_pool_gives_back_all_that_it_does_not_hold) {
    clpool_pool *pool = QUICK_POOL(.spill_budget = 8 * MIB, .budget = 4 * MIB);
    for (int round = 0; round < 2; round++) {
        clpool_release(new_region(pool, CLPOOL_UCHAR, MIB).handle);
        thin_out(new_crowd(pool, 6, MIB), 7);
        EVENTUALLY(stats_of(pool).reserved_bytes + stats_of(pool).host_bytes == 0);
    }
    EXPECT(stats_of(pool).written_back_bytes > 0);
}

TEST(a_region_alone_sets_the_ageing_going) {
    clpool_pool *pool = QUICK_POOL();
    region pinned = new_region(pool, CLPOOL_UCHAR, MIB);
    outlast_a_spike(pool);
    clpool_release(pinned.handle);
    EVENTUALLY(stats_of(pool).staging_reserved_bytes == 0);
}

TEST(a_spike_goes_back_while_a_loop_runs_on_a_corner_of_it) {
    need_room_for(300 * MIB);
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.trim_delay_ms = 40));
    clpool_release(new_buffer(pool, CLPOOL_UCHAR, 300 * MIB));
    for (uint64_t since = now_ns(); stats_of(pool).reserved_bytes > 4 * MIB;
         pause_or_fail("the spike's end", since)) {
        clpool_buffer *buffer = buffer_of_words(pool, words(1));
        EXPECT_HOLDS(buffer, words(1));
        clpool_release(buffer);
    }
}

TEST(a_survivor_moves_out_of_a_slab_that_is_nearly_empty) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.trim_delay_ms = 1000));
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    thin_out(all, 8);
    EVENTUALLY(stats_of(pool).reserved_bytes == MIB);
    expect_intact(all);
}

TEST(a_survivor_behind_an_outside_event_stays_until_that_has_come) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.trim_delay_ms = 1000));
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    gate *barrier = shut_gate(pool);
    OK(touch(all.buffers[7], behind(barrier, NULL), NULL));
    all.contents[7][0] = 0;
    thin_out(all, 8);
    clpool_release(new_buffer(pool, CLPOOL_UCHAR, 256 * MIB));
    EVENTUALLY(stats_of(pool).reserved_bytes == 8 * MIB);
    EXPECT_HOLDS(new_view(all.buffers[7], GROUP, 0, GROUP), all.contents[7] + GROUP);
    open_gate(barrier);
    EVENTUALLY(stats_of(pool).reserved_bytes == MIB);
    expect_intact(all);
}

/* The pauses are spread over a few ticks, so that some rounds begin just as the pool stops counting. */
TEST(the_ageing_starts_again_at_any_moment) {
    clpool_pool *pool = QUICK_POOL();
    for (unsigned round = 0; round < 40; round++) {
        usleep(round * 70);
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UCHAR, MIB);
        usleep(3000);
        clpool_release(buffer);
        EVENTUALLY(stats_of(pool).reserved_bytes == 0);
    }
}

TEST(a_reserve_stays_even_after_it_has_been_used) {
    clpool_pool *pool = QUICK_POOL();
    OK(clpool_pool_reserve(pool, 5 * MIB, 2, ERR));
    clpool_release(new_buffer(pool, CLPOOL_UCHAR, 5 * MIB));
    outlast_a_spike(pool);
    outlast_a_spike(pool);
    EXPECT_EQ(stats_of(pool).reserved_bytes, 10 * MIB);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(stats_of(pool).reserved_bytes, 0);
}

TEST(the_delay_can_be_set_or_turned_off_from_the_environment) {
    set_variable("CLPOOL_TRIM_DELAY", "off");
    clpool_pool *keeping = open_pool(NULL);
    set_variable("CLPOOL_TRIM_DELAY", "4");
    clpool_pool *giving = open_pool(NULL);
    clpool_release(new_buffer(keeping, CLPOOL_UCHAR, MIB));
    outlast_a_spike(giving);
    EXPECT_EQ(stats_of(keeping).reserved_bytes, MIB);

    clpool_pool *refused;
    set_variable("CLPOOL_TRIM_DELAY", "5s");
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_pool_open(NULL, &refused, ERR));
    MENTIONS("milliseconds");
}
