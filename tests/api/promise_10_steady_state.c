/* Promise 10: a warm loop creates and releases no cl_mem, and its memory stays flat. */
#include <malloc.h>

#include "tests/support/suite.h"

enum { WINDOW = 4 };

static void expect_no_growth(clpool_pool *pool, clpool_stats warm) {
    clpool_stats now = stats_of(pool);
    EXPECT(now.operations > warm.operations);
    EXPECT_EQ(now.memory_objects_created, warm.memory_objects_created);
    EXPECT_EQ(now.evictions, warm.evictions);
    EXPECT_EQ(now.reserved_bytes, warm.reserved_bytes);
    EXPECT_EQ(now.staging_reserved_bytes, warm.staging_reserved_bytes);
    EXPECT_EQ(now.ring_bytes, warm.ring_bytes);
}

static void submit_window(clpool_kernel *add, const uint32_t *input, uint32_t *outputs,
                          const clpool_submit *submit) {
    for (uint32_t i = 0; i < WINDOW; i++)
        OK(LAUNCH(add, WORDS, submit, NULL, host_arg(0, input, WORDS), UINT_ARG(i),
                  host_arg(CLPOOL_WRITE, outputs + i * WORDS, WORDS)));
}

PATHS_TEST(ten_times_the_batches_create_no_more_memory_objects) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    const uint32_t *input = words(1);
    uint32_t *outputs = scratch(WINDOW * WORD_BYTES);
    /* Warming up behind a gate reaches the loop's peak whatever the device's speed. Work that waits for an
     * event may take another route, so a round with no gate follows. */
    for (int round = 0; round < 3; round++) {
        gate *barrier = shut_gate(pool);
        submit_window(add, input, outputs, behind(barrier, NULL));
        open_gate_soon(barrier);
        finish(pool);
        submit_window(add, input, outputs, NULL);
        finish(pool);
    }
    clpool_stats warm = stats_of(pool);
    for (int round = 0; round < 30; round++) {
        submit_window(add, input, outputs, NULL);
        finish(pool);
    }
    expect_no_growth(pool, warm);
    for (uint32_t i = 0; i < WINDOW; i++)
        EXPECT_BYTES(outputs + i * WORDS, added(input, i), WORD_BYTES);
}

static void use_regions_views_and_fills(clpool_pool *pool, clpool_kernel *stir, int rounds) {
    uint64_t aligned = test_device()->alignment_bytes / sizeof(uint32_t);
    for (int round = 0; round < rounds; round++) {
        region pinned = new_region(pool, CLPOOL_UINT, WORDS);
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
        clpool_buffer *view = new_view(buffer, aligned, 0, GROUP);
        OK(clpool_fill(buffer, 0, WORDS, (uint32_t[]){1, 2, 3}, 12, NULL, NULL, ERR));
        OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(view), UINT_ARG(1)));
        OK(clpool_download(STAGED(pinned, WORDS), buffer, 0, NULL, NULL, ERR));
        clpool_release(view);
        clpool_release(buffer);
        clpool_release(pinned.handle);
        finish(pool);
    }
}

PATHS_TEST(regions_views_and_odd_fills_are_free_once_warm) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    use_regions_views_and_fills(pool, stir, 3);
    clpool_stats warm = stats_of(pool);
    use_regions_views_and_fills(pool, stir, 30);
    expect_no_growth(pool, warm);
}

/* Without sharing, the phases would need five times the memory that is ever live at once. */
static void run_phases(clpool_pool *pool, int rounds) {
    for (int round = 0; round < rounds; round++) {
        for (size_t count = 1; count <= 16; count *= 2) {
            clpool_buffer *buffers[16];
            for (size_t i = 0; i < count; i++) {
                buffers[i] = new_buffer(pool, CLPOOL_UCHAR, 16 * MIB / count);
                OK(touch(buffers[i], NULL, NULL));
            }
            for (size_t i = 0; i < count; i++)
                clpool_release(buffers[i]);
            finish(pool);
        }
    }
}

TEST(a_loop_whose_phases_use_different_sizes_settles) {
    clpool_pool *pool = open_pool(NULL);
    /* How soon it settles depends on when the device is idle, since only then are blocks evicted. */
    clpool_stats warm;
    int tries = 0;
    do {
        warm = stats_of(pool);
        run_phases(pool, 10);
    } while ((stats_of(pool).misses > warm.misses || stats_of(pool).evictions > warm.evictions) &&
             ++tries < 8);
    EXPECT(warm.evictions > 0 || warm.peak_reserved_bytes <= 32 * MIB);
    expect_no_growth(pool, warm);
}

static void run_and_drop(clpool_pool *pool, clpool_buffer *buffer, uint32_t operations) {
    for (uint32_t i = 1; i <= operations; i++) {
        clpool_op *op = NULL;
        OK(i % 2 ? touch(buffer, NULL, &op) : clpool_upload(buffer, 0, COPIED(&i, 1), NULL, &op, ERR));
        clpool_release(op);
    }
    finish(pool);
    EXPECT_HOLDS(buffer, &operations);
}

HEAVY_TEST(a_hundred_thousand_dropped_operations_leave_nothing_behind) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.max_operations = 256));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 1);
    run_and_drop(pool, buffer, 10000);
    /* Where rings are pinned in the background, the loop is warm only once its ring has arrived. */
    EVENTUALLY(info_of(pool).transfer != CLPOOL_TRANSFER_STAGED || stats_of(pool).ring_bytes > 0);
    clpool_stats warm = stats_of(pool);
    size_t heap = mallinfo2().uordblks;
    run_and_drop(pool, buffer, 90000);
    expect_no_growth(pool, warm);
    /* A driver's event takes a few hundred bytes, so one leaked for each operation is far more than this. */
    EXPECT_WITHIN(mallinfo2().uordblks, 0, heap + 2 * MIB);
}
