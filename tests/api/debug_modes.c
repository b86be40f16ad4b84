/* The guard, poison and lent modes: each catches its fault, and none changes a right program's results. */
#include "tests/support/suite.h"

#define POSITION_ARG(position) VALUE_ARG(CLPOOL_LONG, int64_t, (int64_t)(position))

static clpool_pool *open_debug_pool(uint32_t modes) {
    return open_pool(CLPOOL_CONFIG(.debug = modes));
}

static void expect_overrun_caught(clpool_pool *pool, clpool_arg victim, uint64_t position) {
    OK(LAUNCH(kernel_named(pool, "poke"), 1, NULL, NULL, victim, POSITION_ARG(position)));
    GIVES(CLPOOL_ERROR_CORRUPT, clpool_pool_finish(pool, patience_ns(), ERR));
    BLAMES(0, "victim");
    MENTIONS("poke");
}

PATHS_TEST(the_guard_catches_a_write_just_past_the_logical_end_or_at_its_reach) {
    const uint64_t counts[] = {1, 1001, 1024};
    const uint64_t distances[] = {0, CLPOOL_GUARD_BYTES / sizeof(uint32_t) - 1};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (size_t j = 0; j < COUNT_OF(distances); j++) {
            clpool_pool *pool = open_debug_pool(CLPOOL_DEBUG_GUARD);
            clpool_arg victim = buffer_arg(new_buffer(pool, CLPOOL_UINT, counts[i]));
            note("count %zu, distance %zu", i, j);
            OK(LAUNCH(kernel_named(pool, "poke"), 1, NULL, NULL, victim, POSITION_ARG(counts[i] - 1)));
            finish(pool);
            expect_overrun_caught(pool, victim, counts[i] + distances[j]);
        }
    }
}

ROUTES_TEST(the_guard_watches_host_arrays_and_recycled_blocks) {
    expect_overrun_caught(open_debug_pool(CLPOOL_DEBUG_GUARD), host_arg(CLPOOL_READ_WRITE, words(1), 100),
                          100);

    clpool_pool *pool = open_debug_pool(CLPOOL_DEBUG_GUARD);
    clpool_release(buffer_of_words(pool, words(1)));
    clpool_buffer *shorter = new_buffer(pool, CLPOOL_UINT, WORDS - 1000);
    EXPECT_EQ(stats_of(pool).hits, 1);
    expect_overrun_caught(pool, buffer_arg(shorter), WORDS - 1000);
}

TEST(the_guard_blames_the_argument_that_was_overrun) {
    clpool_pool *pool = open_debug_pool(CLPOOL_DEBUG_GUARD);
    OK(LAUNCH(kernel_named(pool, "add"), GROUP, NULL, NULL, buffer_arg(buffer_of_words(pool, words(1))),
              UINT_ARG(1), buffer_arg(new_buffer(pool, CLPOOL_UINT, GROUP - 1))));
    GIVES(CLPOOL_ERROR_CORRUPT, clpool_pool_finish(pool, patience_ns(), ERR));
    BLAMES(2, "output");
}

PATHS_TEST(poison_fills_fresh_and_recycled_memory) {
    const void *poison = repeated(&(uint8_t){CLPOOL_POISON_BYTE}, 1, WORD_BYTES);
    clpool_pool *pool = open_debug_pool(CLPOOL_DEBUG_POISON);
    for (int life = 0; life < 2; life++) {
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS - 1);
        region pinned = new_region(pool, CLPOOL_UINT, WORDS);
        EXPECT_HOLDS(buffer, poison);
        EXPECT_BYTES(pinned.address, poison, WORD_BYTES);
        memset(pinned.address, 0, WORD_BYTES);
        OK(clpool_upload(buffer, 0, STAGED(pinned, WORDS - 1), NULL, NULL, ERR));
        finish(pool);
        clpool_release(buffer);
        clpool_release(pinned.handle);
    }
    EXPECT_EQ(stats_of(pool).hits, 1);

    uint32_t *output = words(1);
    OK(LAUNCH(kernel_named(pool, "poke"), 1, NULL, NULL, host_arg(CLPOOL_WRITE, output, WORDS),
              POSITION_ARG(0)));
    finish(pool);
    EXPECT_EQ(output[0], POKED);
    EXPECT_BYTES(output + 1, poison, WORD_BYTES - sizeof *output);
}

TEST(poison_fills_images) {
    enum { BYTES = 5 * 4 * 3 * 4 };
    clpool_pool *pool = open_debug_pool(CLPOOL_DEBUG_POISON);
    uint8_t *found = scratch(BYTES);
    OK(clpool_copy_rect(on_host(CLPOOL_HOST(.type = CLPOOL_UCHAR, .data = found, .count = BYTES), PACKED),
                        in_image(new_image(pool, 5, 4, 3), PACKED), EXTENT(5, 4, 3), NULL, NULL, ERR));
    finish(pool);
    EXPECT_BYTES(found, repeated(&(uint8_t){CLPOOL_POISON_BYTE}, 1, BYTES), BYTES);
}

PATHS_TEST(poison_waits_for_the_last_owner_of_a_block) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_POISON, .budget = WORD_BYTES));
    clpool_buffer *first = buffer_of_words(pool, words(1));
    uint32_t *result = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(result, WORDS), first, 0, behind(barrier, NULL), NULL, ERR));
    clpool_release(first);
    new_buffer(pool, CLPOOL_UINT, WORDS);
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, words(1), WORD_BYTES);
}

typedef enum lending { LENT_UPLOAD, STAGING_UPLOAD, LENT_ARGUMENT, LENDINGS } lending;

/* The source is changed while its upload queues behind another operation, so that no thread is reading it. */
ROUTES_TEST(the_lent_mode_catches_a_source_that_changes_in_flight) {
    for (lending way = 0; way < LENDINGS; way++) {
        clpool_pool *pool = open_debug_pool(CLPOOL_DEBUG_LENT);
        clpool_kernel *pass = kernel_named(pool, "pass");
        clpool_buffer *buffer = buffer_of_words(pool, words(1));
        region pinned = new_region(pool, CLPOOL_UINT, WORDS);
        uint32_t *source = way == STAGING_UPLOAD ? memset(pinned.address, 0, WORD_BYTES) : words(2);
        uint32_t *relay = scratch(WORD_BYTES);
        token *receipt = new_token();
        gate *barrier = shut_gate(pool);
        note("way %u", way);
        OK(clpool_download(INTO(relay, WORDS), buffer, 0, behind(barrier, NULL), NULL, ERR));
        OK(clpool_upload(buffer, 0, LENT(relay, WORDS), NULL, NULL, ERR));
        if (way == LENT_ARGUMENT)
            OK(LAUNCH(pass, WORDS, with_token(receipt), NULL, lent_arg(source, WORDS), buffer_arg(buffer)));
        else
            OK(clpool_upload(buffer, 0, way == LENT_UPLOAD ? LENT(source, WORDS) : STAGED(pinned, WORDS),
                             with_token(receipt), NULL, ERR));
        source[WORDS / 3] ^= 1;
        open_gate(barrier);
        GIVES(CLPOOL_ERROR_CORRUPT, clpool_pool_finish(pool, patience_ns(), ERR));
        MENTIONS("changed");
        EXPECT_RETURNED(receipt, CLPOOL_ERROR_CORRUPT);
    }
}

/* The pool's own downloads change lent memory between its uploads, which is no fault. */
ROUTES_TEST(a_right_program_gives_the_same_results_under_every_mode) {
    clpool_pool *pool = open_debug_pool(CLPOOL_DEBUG_GUARD | CLPOOL_DEBUG_POISON | CLPOOL_DEBUG_LENT);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *data = words(1);
    const uint32_t *expected = words(1);
    for (uint32_t round = 0; round < 8; round++) {
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS + 100 * (round % 3));
        OK(clpool_fill(buffer, 0, shape_of(buffer).count, "odd pattern", 12, NULL, NULL, ERR));
        OK(clpool_upload(buffer, 0, LENT(data, WORDS), NULL, NULL, ERR));
        clpool_buffer *view = new_view(buffer, 0, 0, WORDS);
        OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(view), UINT_ARG(round)));
        OK(clpool_download(INTO(data, WORDS), buffer, 0, NULL, NULL, ERR));
        clpool_release(view);
        clpool_release(buffer);
        OK(LAUNCH(stir, WORDS, NULL, NULL, host_arg(CLPOOL_READ_WRITE, data, WORDS), UINT_ARG(1)));
        OK(LAUNCH(add, WORDS, NULL, NULL, lent_arg(data, WORDS), UINT_ARG(2),
                  host_arg(CLPOOL_WRITE, data, WORDS)));
        expected = added(stirred(stirred(expected, round), 1), 2);
    }
    finish(pool);
    EXPECT_BYTES(data, expected, WORD_BYTES);
}
