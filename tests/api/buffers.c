/* The pool of device memory: size classes, reuse, the budget, trim and reserve. */
#include "tests/support/crowd.h"
#include "tests/support/suite.h"

static clpool_buffer *bytes_from(clpool_pool *pool, uint64_t bytes) {
    return new_buffer(pool, CLPOOL_UCHAR, bytes);
}

/* Leaves `count` idle blocks in the cache. */
static void cache_blocks(clpool_pool *pool, uint64_t bytes, size_t count) {
    clpool_buffer **buffers = scratch(count * sizeof(clpool_buffer *));
    for (size_t i = 0; i < count; i++)
        buffers[i] = bytes_from(pool, bytes);
    for (size_t i = 0; i < count; i++)
        clpool_release(buffers[i]);
}

/* Leaves a block in the cache that is in use until the gate opens. */
static gate *cache_busy_block(clpool_pool *pool, uint64_t bytes) {
    clpool_buffer *buffer = bytes_from(pool, bytes);
    gate *barrier = shut_gate(pool);
    OK(touch(buffer, behind(barrier, NULL), NULL));
    clpool_release(buffer);
    return barrier;
}

TEST(a_buffer_describes_itself) {
    clpool_pool *pool = open_pool(NULL);
    const clpool_type float3 = CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 3);
    clpool_buffer_info shape = shape_of(new_buffer(pool, float3, 256));
    EXPECT(shape.type == float3 && shape.count == 256 && shape.offset_bytes == 0);
    EXPECT_EQ(shape.capacity_bytes, 4 * KIB);
    EXPECT_EQ(shape_of(new_buffer(pool, CLPOOL_RECORD_OF(7), 0)).count, 0);
}

TEST(a_new_block_wastes_less_than_a_sixteenth_and_powers_of_two_are_exact) {
    clpool_pool *pool = open_pool(NULL);
    for (uint64_t power = 512; power <= 4 * MIB; power *= 2) {
        const uint64_t sizes[] = {power - 1, power, power + 1, power + power / 3};
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            clpool_buffer *buffer = bytes_from(pool, sizes[i]);
            EXPECT_WITHIN(shape_of(buffer).capacity_bytes, sizes[i], sizes[i] == power ? 0 : sizes[i] / 16);
            clpool_release(buffer);
            OK(clpool_pool_trim(pool, 0, ERR));
        }
    }
}

TEST(a_released_block_serves_any_type_of_a_similar_size) {
    clpool_pool *pool = open_pool(NULL);
    clpool_release(new_buffer(pool, CLPOOL_FLOAT, MIB / 4));
    clpool_release(new_buffer(pool, CLPOOL_SHORT, MIB / 2 - 100));
    clpool_buffer *smaller = bytes_from(pool, 3 * MIB / 4);
    EXPECT_EQ(shape_of(smaller).capacity_bytes, MIB);
    EXPECT(stats_of(pool).misses == 1 && stats_of(pool).hits == 2);
    GIVES(CLPOOL_ERROR_RANGE, clpool_upload(smaller, 3 * MIB / 4, COPIED("x", 1), NULL, NULL, ERR));
    clpool_release(smaller);

    EXPECT_EQ(shape_of(bytes_from(pool, MIB / 2)).capacity_bytes, MIB / 2);
    EXPECT(shape_of(bytes_from(pool, MIB + 1)).capacity_bytes > MIB);
    EXPECT_EQ(stats_of(pool).misses, 3);
}

PATHS_TEST(live_buffers_never_share_memory) {
    enum { BUFFERS = 60 };
    clpool_pool *pool = open_pool(NULL);
    const uint32_t *dice = words(1);
    clpool_buffer *buffers[BUFFERS] = {0};
    const uint32_t *contents[BUFFERS] = {0};
    for (uint32_t round = 0; round < 5 * BUFFERS; round++) {
        uint32_t slot = round < BUFFERS ? round : dice[2 * round] % BUFFERS;
        uint64_t count = 1 + dice[2 * round + 1] % 3000;
        clpool_release(buffers[slot]);
        buffers[slot] = new_buffer(pool, CLPOOL_UINT, count);
        contents[slot] = dice + round;
        OK(clpool_upload(buffers[slot], 0, COPIED(contents[slot], count), NULL, NULL, ERR));
        OK(clpool_pool_validate(pool, ERR));
    }
    EXPECT(stats_of(pool).hits > 0);
    for (size_t slot = 0; slot < BUFFERS; slot++)
        EXPECT_HOLDS(buffers[slot], contents[slot]);
}

TEST(an_idle_block_is_preferred_to_a_busy_one) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *idle = bytes_from(pool, MIB);
    cache_busy_block(pool, MIB);
    clpool_release(idle);
    bytes_from(pool, MIB);
    EXPECT(stats_of(pool).hits == 1 && stats_of(pool).busy_hits == 0);
}

TEST(a_class_grows_by_a_few_blocks_in_flight_and_then_reuses_them) {
    clpool_pool *pool = open_pool(NULL);
    cache_busy_block(pool, MIB);
    for (int i = 0; i < 40; i++) {
        clpool_buffer *buffer = bytes_from(pool, MIB);
        OK(touch(buffer, NULL, NULL));
        clpool_release(buffer);
    }
    EXPECT_WITHIN(stats_of(pool).misses, 2, 6);
    EXPECT_EQ(stats_of(pool).hits + stats_of(pool).misses, 41);
    EXPECT_EQ(stats_of(pool).stalls, 0);
}

TEST(the_budget_is_exact_and_a_release_makes_room) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 3 * MIB + 1001));
    clpool_buffer *first = bytes_from(pool, 2 * MIB);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(pool, MIB + 1002, 0));
    MENTIONS("budget");
    OK(try_acquire(pool, MIB + 1001, 0));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(pool, 1, 0));
    clpool_release(first);
    OK(try_acquire(pool, 2 * MIB, 0));
    EXPECT_EQ(stats_of(pool).peak_reserved_bytes, 3 * MIB + 1001);
}

TEST(a_budget_full_of_one_cached_class_gives_way_to_another) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 4 * MIB));
    cache_blocks(pool, 64 * KIB, 64);
    clpool_stats before = stats_of(pool);
    EXPECT_EQ(before.cached_bytes, 4 * MIB);
    EXPECT_HOLDS(buffer_with(pool, CLPOOL_UCHAR, 4 * MIB, noise(4 * MIB, 1)), noise(4 * MIB, 1));
    EXPECT_EQ(stats_of(pool).evictions, before.device_allocations);
    EXPECT_EQ(stats_of(pool).peak_reserved_bytes, 4 * MIB);
}

TEST(over_budget_an_acquire_waits_for_work_that_holds_the_room) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 4 * MIB));
    gate *barrier = cache_busy_block(pool, MIB);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(pool, 5 * MIB, 0));
    GIVES(CLPOOL_WOULD_BLOCK, try_acquire(pool, 4 * MIB, CLPOOL_NO_WAIT));
    open_gate_on_stall(barrier);
    OK(try_acquire(pool, 4 * MIB, 0));
    EXPECT_EQ(stats_of(pool).reserved_bytes, 4 * MIB);
}

TEST(a_size_beyond_the_device_is_a_limit_and_no_lack_of_memory) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MIB));
    const uint64_t sizes[] = {test_device()->max_buffer_bytes + 1, (uint64_t)1 << 63, SIZE_MAX - 7, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        region pinned;
        note("size %zu", i);
        GIVES(CLPOOL_ERROR_LIMIT, try_acquire(pool, sizes[i], 0));
        MENTIONS("largest");
        GIVES(CLPOOL_ERROR_LIMIT, clpool_pool_reserve(pool, sizes[i], 1, ERR));
        GIVES(CLPOOL_ERROR_LIMIT, clpool_staging_acquire(pool, CLPOOL_UCHAR, sizes[i], 0, NULL,
                                                         &pinned.handle, &pinned.address, ERR));
    }
    EXPECT_EQ(stats_of(pool).reserved_bytes, 0);
}

HEAVY_TEST(sizes_around_four_gibibytes_get_their_full_capacity) {
    need_room_for(4 * GIB + 1);
    clpool_pool *pool = open_pool(NULL);
    for (uint64_t bytes = 4 * GIB - 1; bytes <= 4 * GIB + 1; bytes++) {
        clpool_buffer *buffer = bytes_from(pool, bytes);
        char ends[3] = "";
        EXPECT(shape_of(buffer).count == bytes && shape_of(buffer).capacity_bytes >= bytes);
        OK(clpool_upload(buffer, 0, COPIED("a", 1), NULL, NULL, ERR));
        OK(clpool_upload(buffer, bytes - 1, COPIED("z", 1), NULL, NULL, ERR));
        OK(clpool_download(INTO(&ends[0], 1), buffer, 0, NULL, NULL, ERR));
        OK(clpool_download(INTO(&ends[1], 1), buffer, bytes - 1, NULL, NULL, ERR));
        finish(pool);
        EXPECT_TEXT(ends, "az");
        clpool_release(buffer);
        OK(clpool_pool_trim(pool, 0, ERR));
    }
}

TEST(trim_keeps_what_was_asked_and_what_is_live) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *live = buffer_of_words(pool, words(1));
    cache_blocks(pool, MIB, 6);
    OK(clpool_pool_trim(pool, UINT64_MAX, ERR));
    EXPECT_EQ(stats_of(pool).cached_bytes, 6 * MIB);
    OK(clpool_pool_trim(pool, 3 * MIB - 1, ERR));
    EXPECT_EQ(stats_of(pool).cached_bytes, 2 * MIB);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(stats_of(pool).reserved_bytes, WORD_BYTES);
    EXPECT_EQ(stats_of(pool).evictions, 6);
    EXPECT_HOLDS(live, words(1));
}

TEST(trim_leaves_memory_that_work_in_flight_uses) {
    clpool_pool *pool = open_pool(NULL);
    gate *barrier = cache_busy_block(pool, MIB);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(stats_of(pool).reserved_bytes, MIB);
    race_then_finish(pool, barrier);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(stats_of(pool).reserved_bytes, 0);
}

TEST(trim_to_nothing_frees_the_rings_and_transfers_go_on) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_STAGED));
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    EXPECT_HOLDS(buffer, words(1));
    finish(pool);
    OK(clpool_pool_trim(pool, 1, ERR));
    EXPECT(stats_of(pool).ring_bytes > 0);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(stats_of(pool).ring_bytes, 0);
    OK(clpool_upload(buffer, 0, LENT(words(2), WORDS), NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, words(2));
}

TEST(sizes_that_never_return_do_not_pile_up) {
    clpool_pool *pool = open_pool(NULL);
    uint64_t peak = 0;
    for (uint64_t bytes = 8 * MIB; bytes < 40 * MIB; bytes += bytes / 12) {
        clpool_release(bytes_from(pool, bytes));
        peak = bytes;
    }
    EVENTUALLY(stats_of(pool).reserved_bytes <= 2 * peak);
    EXPECT_EQ(stats_of(pool).peak_requested_bytes, peak);
}

TEST(reserved_buffers_need_no_driver) {
    clpool_pool *pool = open_pool(NULL);
    OK(clpool_pool_reserve(pool, 9 * MIB + 1, 3, ERR));
    OK(clpool_pool_reserve(pool, 9 * MIB + 1, 5, ERR));
    OK(clpool_pool_reserve(pool, MIB, 0, ERR));
    clpool_stats ready = stats_of(pool);
    EXPECT_WITHIN(ready.cached_bytes, 45 * MIB, 3 * MIB);
    for (int i = 0; i < 5; i++)
        OK(touch(bytes_from(pool, 9 * MIB + 1), NULL, NULL));
    EXPECT_EQ(stats_of(pool).memory_objects_created, ready.memory_objects_created);
    EXPECT_EQ(stats_of(pool).hits, 5);
}

TEST(a_reserve_obeys_the_budget_and_gives_way_to_it) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 4 * MIB));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, clpool_pool_reserve(pool, MIB, 5, ERR));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, clpool_pool_reserve(pool, MIB, UINT64_MAX, ERR));
    EXPECT_EQ(stats_of(pool).reserved_bytes, 0);
    OK(clpool_pool_reserve(pool, MIB, 4, ERR));
    OK(clpool_pool_reserve(pool, 256 * KIB, 4, ERR));
    EXPECT_EQ(stats_of(pool).cached_bytes, 4 * MIB);
    OK(try_acquire(pool, 4 * MIB, 0));
}

TEST(a_reserve_waits_for_work_that_holds_the_room) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 4 * MIB));
    open_gate_on_stall(cache_busy_block(pool, MIB));
    OK(clpool_pool_reserve(pool, 2 * MIB, 2, ERR));
    EXPECT_EQ(stats_of(pool).cached_bytes, 4 * MIB);
    EXPECT_EQ(stats_of(pool).evictions, 1);
}

static void churn(unsigned index, void *pool) {
    const uint32_t *data = words(index);
    for (uint32_t round = 0; round < 150; round++) {
        clpool_buffer *buffer = buffer_with(pool, CLPOOL_UINT, 1 + data[round] % (WORDS / 2), data + round);
        if (round % 16 == index)
            OK(clpool_pool_trim(pool, 0, ERR));
        EXPECT_HOLDS(buffer, data + round);
        clpool_release(buffer);
    }
}

PATHS_TEST(threads_share_a_tight_budget) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 4 * WORD_BYTES));
    run_threads(4, churn, pool);
    EXPECT_WITHIN(stats_of(pool).peak_reserved_bytes, 0, 4 * WORD_BYTES);
    EXPECT_EQ(stats_of(pool).hits + stats_of(pool).misses, 600);
    EXPECT_EQ(stats_of(pool).live_bytes, 0);
}
