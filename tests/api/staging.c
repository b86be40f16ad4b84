/* Pinned staging regions: carving, the budget, and transfers that use part of one. */
#include "tests/support/suite.h"

/* Elsewhere jemalloc has pages of 64 KiB, and keeps each size of small region in runs of its own. */
#ifdef __x86_64__
static const bool has_small_pages = true;
#else
static const bool has_small_pages = false;
#endif

static clpool_status try_region(clpool_pool *pool, uint64_t bytes, uint32_t flags) {
    region made = {0};
    clpool_status status =
        clpool_staging_acquire(pool, CLPOOL_UCHAR, bytes, flags, NULL, &made.handle, &made.address, ERR);
    EXPECT_EQ(made.handle != NULL, status == CLPOOL_OK);
    keep(made.handle);
    return status;
}

TEST(regions_are_aligned_apart_and_carved_from_few_slabs) {
    enum { REGIONS = 300 };
    clpool_pool *pool = open_pool(NULL);
    const uint32_t *dice = words(1);
    region regions[REGIONS];
    size_t sizes[REGIONS];
    uint64_t total = 0;
    for (size_t i = 0; i < REGIONS; i++) {
        sizes[i] = dice[i] % ((size_t)2 << i % 17);
        regions[i] = new_region(pool, CLPOOL_UCHAR, sizes[i]);
        EXPECT(regions[i].address && (uintptr_t)regions[i].address % 128 == 0);
        memcpy(regions[i].address, dice + i, sizes[i]);
        total += sizes[i];
    }
    for (size_t i = 0; i < REGIONS; i++)
        EXPECT_BYTES(regions[i].address, dice + i, sizes[i]);
    clpool_stats stats = stats_of(pool);
    EXPECT_EQ(stats.staging_live_bytes, total);
    EXPECT(stats.staging_reserved_bytes >= total);
    EXPECT_WITHIN(stats.memory_objects_created, 1, has_small_pages ? 4 : 12);
    EXPECT_EQ(stats.reserved_bytes, 0);
}

TEST(freed_neighbours_merge_into_room_for_a_larger_region) {
    if (!has_small_pages)
        skip_test("regions of these sizes do not lie side by side");
    clpool_pool *pool = open_pool(NULL);
    region parts[32];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = new_region(pool, CLPOOL_UCHAR, 64 * KIB);
    for (size_t i = 1; i < 4; i++)
        clpool_release(parts[i].handle);
    OK(try_region(pool, 192 * KIB, 0));
    EXPECT_EQ(stats_of(pool).memory_objects_created, 1);
}

TEST(a_small_region_that_outlives_a_large_one_does_not_hold_its_memory) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.staging_budget = 64 * MIB));
    clpool_release(new_region(pool, CLPOOL_UCHAR, 32 * MIB).handle);
    new_region(pool, CLPOOL_UCHAR, 64);
    OK(try_region(pool, 61 * MIB, 0));
}

TEST(a_region_that_can_never_fit_is_refused_without_waiting_and_the_refusal_explains) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.staging_budget = 8 * MIB));
    new_region(pool, CLPOOL_UCHAR, 5000000);
    region passing = new_region(pool, CLPOOL_UCHAR, MIB);
    clpool_release(new_region(pool, CLPOOL_UCHAR, 2 * MIB).handle);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(new_buffer(pool, CLPOOL_UCHAR, MIB), 0, STAGED(passing, MIB), behind(barrier, NULL),
                     NULL, ERR));
    clpool_release(passing.handle);
    GIVES(CLPOOL_WOULD_BLOCK, try_region(pool, 3 * MIB, CLPOOL_NO_WAIT));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_region(pool, 4 * MIB, 0));
    MENTIONS("5000000 are held, 1048576 in flight");
    MENTIONS("2097152 cached");
    open_gate_soon(barrier);
}

TEST(the_staging_budget_holds_and_a_release_makes_room) {
    set_variable("CLPOOL_STAGING_BUDGET", "4M");
    clpool_pool *pool = open_pool(NULL);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_region(pool, 4 * MIB + 1, 0));
    MENTIONS("staging budget");
    region first = new_region(pool, CLPOOL_UCHAR, 3 * MIB);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_region(pool, 2 * MIB, 0));
    clpool_release(first.handle);
    OK(try_region(pool, 4 * MIB, 0));
    EXPECT_EQ(stats_of(pool).staging_reserved_bytes, 4 * MIB);
}

TEST(over_the_staging_budget_an_acquire_waits_for_regions_that_only_work_holds) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.staging_budget = 2 * MIB));
    region first = new_region(pool, CLPOOL_UCHAR, 2 * MIB);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UCHAR, 2 * MIB);
    memcpy(first.address, noise(2 * MIB, 1), 2 * MIB);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, STAGED(first, 2 * MIB), behind(barrier, NULL), NULL, ERR));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_region(pool, MIB, 0));
    clpool_release(first.handle);
    GIVES(CLPOOL_WOULD_BLOCK, try_region(pool, MIB, CLPOOL_NO_WAIT));
    open_gate_on_stall(barrier);
    memset(new_region(pool, CLPOOL_UCHAR, 2 * MIB).address, 0, 2 * MIB);
    EXPECT_HOLDS(buffer, noise(2 * MIB, 1));
}

TEST(trim_frees_empty_slabs_only) {
    clpool_pool *pool = open_pool(NULL);
    region small = new_region(pool, CLPOOL_UINT, WORDS);
    memcpy(small.address, words(1), WORD_BYTES);
    uint64_t first_slab = stats_of(pool).staging_reserved_bytes;
    clpool_release(new_region(pool, CLPOOL_UCHAR, 2 * first_slab).handle);
    OK(clpool_pool_trim(pool, UINT64_MAX, ERR));
    EXPECT_EQ(stats_of(pool).staging_reserved_bytes, first_slab);
    EXPECT_BYTES(small.address, words(1), WORD_BYTES);
    clpool_release(small.handle);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(stats_of(pool).staging_reserved_bytes, 0);
}

PATHS_TEST(part_of_a_region_travels_with_no_ring) {
    clpool_pool *pool = open_pool(NULL);
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    uint32_t *data = memcpy(pinned.address, words(1), WORD_BYTES);
    uint32_t *expected = words(1);
    memcpy(expected + WORDS - 30000, expected + 3, 30000 * sizeof *expected);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    OK(clpool_upload(buffer, 7, CLPOOL_HOST(.staging = pinned.handle, .data = data + 3, .count = 30000), NULL,
                     NULL, ERR));
    OK(clpool_download(CLPOOL_HOST(.staging = pinned.handle, .data = data + WORDS - 30000, .count = 30000),
                       buffer, 7, NULL, NULL, ERR));
    OK(clpool_staging_wait(pinned.handle, CLPOOL_READ, patience_ns(), ERR));
    EXPECT_BYTES(data, expected, WORD_BYTES);
    EXPECT_EQ(stats_of(pool).ring_bytes, 0);
}

TEST(a_transfer_must_lie_within_its_region) {
    clpool_pool *pool = open_pool(NULL);
    region pinned = new_region(pool, CLPOOL_UINT, 10);
    const uint32_t *inside = pinned.address;
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 100);
    const clpool_host *outside[] = {STAGED(pinned, 11),
                                    CLPOOL_HOST(.staging = pinned.handle, .data = inside + 1, .count = 10),
                                    CLPOOL_HOST(.staging = pinned.handle, .data = words(1), .count = 1)};
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        note("case %zu", i);
        GIVES(CLPOOL_ERROR_RANGE, clpool_upload(buffer, 0, outside[i], NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE, clpool_download(outside[i], buffer, 0, NULL, NULL, ERR));
    }
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_staging_wait(pinned.handle, 4, 0, ERR));
}

static void carve_and_check(unsigned index, void *pool) {
    const uint32_t *data = words(index);
    for (uint32_t round = 0; round < 200; round++) {
        uint64_t count = 1 + data[round] % (WORDS / 2);
        region pinned = new_region(pool, CLPOOL_UINT, count);
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, count);
        memcpy(pinned.address, data + round, count * sizeof *data);
        OK(clpool_upload(buffer, 0, STAGED(pinned, count), NULL, NULL, ERR));
        clpool_release(pinned.handle);
        EXPECT_HOLDS(buffer, data + round);
        clpool_release(buffer);
    }
}

PATHS_TEST(threads_carve_regions_at_once) {
    clpool_pool *pool = open_pool(NULL);
    run_threads(4, carve_and_check, pool);
    finish(pool);
    EXPECT_EQ(stats_of(pool).staging_live_bytes, 0);
}
