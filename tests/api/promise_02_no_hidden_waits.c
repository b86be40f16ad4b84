/* Promise 2: submitting waits only at the stated limits or for a copied source, and CLPOOL_NO_WAIT turns both
 * into a status. A call that waited anywhere else would sit behind a gate that stays shut. */
#include "tests/support/suite.h"

ROUTES_TEST(no_submission_waits_for_the_device) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *other = buffer_of_words(pool, words(2));
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    uint32_t *relay = scratch(WORD_BYTES);
    uint32_t *result = scratch(WORD_BYTES);
    OK(clpool_pool_reserve(pool, WORD_BYTES, 2, ERR));

    gate *barrier = shut_gate(pool);
    OK(clpool_fill(buffer, 0, WORDS, words(3), 12, behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(buffer, 0, COPIED(words(4), WORDS), NULL, NULL, ERR));
    OK(clpool_copy(other, 0, buffer, 0, WORDS, NULL, NULL, ERR));
    OK(clpool_download(STAGED(pinned, WORDS), other, 0, NULL, NULL, ERR));
    OK(clpool_upload(buffer, 0, STAGED(pinned, WORDS), NULL, NULL, ERR));
    OK(clpool_download(INTO(relay, WORDS), buffer, 0, NULL, NULL, ERR));
    OK(LAUNCH(add, WORDS, NULL, NULL, lent_arg(relay, WORDS), UINT_ARG(5),
              host_arg(CLPOOL_WRITE, result, WORDS)));
    clpool_mapping *mapping = NULL;
    OK(clpool_mapping_begin(buffer, CLPOOL_READ, &mapping, NULL, NULL, ERR));
    OK(clpool_mapping_end(mapping, NULL, NULL, ERR));
    EXPECT_EQ(stats_of(pool).stalls, 0);
    GIVES(CLPOOL_PENDING, clpool_pool_finish(pool, 0, ERR));

    open_gate(barrier);
    finish(pool);
    EXPECT_BYTES(result, added(words(4), 5), WORD_BYTES);
}

PATHS_TEST(a_full_ring_does_not_hold_up_a_submission) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = MIB));
    clpool_buffer *buffer = buffer_with(pool, CLPOOL_UCHAR, 3 * MIB, noise(3 * MIB, 0));
    void *results[3];
    gate *barrier = shut_gate(pool);
    OK(touch(buffer, behind(barrier, NULL), NULL));
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        const void *source = noise(3 * MIB, i + 1);
        results[i] = scratch(3 * MIB);
        OK(clpool_upload(buffer, 0, i == 1 ? LENT(source, 3 * MIB) : COPIED(source, 3 * MIB),
                         without_waiting(NULL), NULL, ERR));
        OK(clpool_download(INTO(results[i], 3 * MIB), buffer, 0, without_waiting(NULL), NULL, ERR));
    }
    open_gate(barrier);
    finish(pool);
    for (size_t i = 0; i < COUNT_OF(results); i++)
        EXPECT_BYTES(results[i], noise(3 * MIB, i + 1), 3 * MIB);
}

ROUTES_TEST(the_limit_of_operations_blocks_or_says_so) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.max_operations = 4));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    gate *barrier = shut_gate(pool);
    OK(touch(buffer, behind(barrier, NULL), NULL));
    for (int i = 0; i < 3; i++)
        OK(touch(buffer, without_waiting(NULL), NULL));

    token *refused = new_token();
    GIVES(CLPOOL_WOULD_BLOCK, touch(buffer, without_waiting(refused), NULL));
    EXPECT_EQ(stats_of(pool).operations_in_flight, 4);
    EXPECT_EQ(stats_of(pool).stalls, 1);

    open_gate_on_stall(barrier);
    OK(clpool_upload(buffer, 0, COPIED(words(1), WORDS), NULL, NULL, ERR));
    EXPECT(stats_of(pool).operations_in_flight <= 4);
    EXPECT_HOLDS(buffer, words(1));
    EXPECT_EQ(refused->returns, 0);
}

ROUTES_TEST(the_limit_of_copied_bytes_blocks_or_says_so) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.max_copied_bytes = 2 * WORD_BYTES));
    clpool_buffer *buffer = buffer_of_words(pool, words(0));
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, COPIED(words(1), WORDS), behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(buffer, 0, COPIED(words(2), WORDS), without_waiting(NULL), NULL, ERR));
    GIVES(CLPOOL_WOULD_BLOCK,
          clpool_upload(buffer, 0, COPIED(words(3), WORDS), without_waiting(NULL), NULL, ERR));
    OK(clpool_upload(buffer, 0, LENT(words(4), WORDS), without_waiting(NULL), NULL, ERR));

    open_gate_on_stall(barrier);
    OK(clpool_upload(buffer, 0, COPIED(words(5), WORDS), NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, words(5));
}

PATHS_TEST(one_source_above_the_limit_of_copied_bytes_still_goes_through) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.max_copied_bytes = KIB));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    OK(clpool_upload(buffer, 0, COPIED(words(1), WORDS), without_waiting(NULL), NULL, ERR));
    EXPECT_HOLDS(buffer, words(1));
}

ROUTES_TEST(the_limit_of_lent_bytes_counts_sources_and_destinations_alone) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.max_lent_bytes = 2 * WORD_BYTES));
    clpool_buffer *buffer = buffer_of_words(pool, words(0));
    const clpool_submit *impatient = without_waiting(NULL);
    uint32_t *early = scratch(WORD_BYTES), *late = scratch(WORD_BYTES);
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, LENT(words(1), WORDS), behind(barrier, NULL), NULL, ERR));
    OK(clpool_download(INTO(early, WORDS), buffer, 0, impatient, NULL, ERR));
    GIVES(CLPOOL_WOULD_BLOCK, clpool_upload(buffer, 0, LENT(words(2), 1), impatient, NULL, ERR));
    GIVES(CLPOOL_WOULD_BLOCK, clpool_download(INTO(late, 1), buffer, 0, impatient, NULL, ERR));
    OK(clpool_upload(buffer, 0, COPIED(words(3), WORDS), impatient, NULL, ERR));
    OK(clpool_download(STAGED(pinned, WORDS), buffer, 0, impatient, NULL, ERR));

    open_gate_on_stall(barrier);
    OK(clpool_download(INTO(late, WORDS), buffer, 0, NULL, NULL, ERR));
    finish(pool);
    EXPECT_BYTES(early, words(1), WORD_BYTES);
    EXPECT_BYTES(late, words(3), WORD_BYTES);
}

ROUTES_TEST(each_lent_array_of_a_launch_counts_once_and_a_lone_launch_may_exceed_the_limit) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.max_lent_bytes = 3 * WORD_BYTES));
    clpool_kernel *pass = kernel_named(pool, "pass");
    clpool_buffer *buffer = buffer_of_words(pool, words(0));
    const clpool_submit *impatient = without_waiting(NULL);
    uint32_t *out = scratch(WORD_BYTES), *large = scratch(4 * WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(pass, WORDS, behind(barrier, NULL), NULL, CLPOOL_IN_LENT(words(1), WORDS),
              CLPOOL_IN_OUT(out, WORDS)));
    OK(LAUNCH(pass, WORDS, impatient, NULL, CLPOOL_IN_LENT(words(2), WORDS), buffer_arg(buffer)));
    GIVES(CLPOOL_WOULD_BLOCK,
          LAUNCH(pass, WORDS, impatient, NULL, buffer_arg(buffer), CLPOOL_IN_OUT(large, 2 * WORDS)));

    open_gate(barrier);
    finish(pool);
    OK(LAUNCH(pass, WORDS, impatient, NULL, buffer_arg(buffer), CLPOOL_IN_OUT(large, 4 * WORDS)));
    finish(pool);
    EXPECT_BYTES(out, words(1), WORD_BYTES);
    EXPECT_BYTES(large, words(2), WORD_BYTES);
}

ROUTES_TEST(a_copied_source_waits_for_the_download_that_writes_it) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *pass = kernel_named(pool, "pass");
    clpool_buffer *from = buffer_of_words(pool, words(1));
    clpool_buffer *to = buffer_of_words(pool, words(2));
    uint32_t *relay = scratch(2 * WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(relay, WORDS), from, 0, behind(barrier, NULL), NULL, ERR));

    const clpool_submit *impatient = without_waiting(NULL);
    GIVES(CLPOOL_WOULD_BLOCK, clpool_upload(to, 0, COPIED(relay + WORDS - 1, 2), impatient, NULL, ERR));
    GIVES(CLPOOL_WOULD_BLOCK,
          LAUNCH(pass, WORDS, impatient, NULL, host_arg(0, relay, WORDS), buffer_arg(to)));
    OK(clpool_upload(to, 0, COPIED(relay + WORDS, WORDS), impatient, NULL, ERR));

    open_gate_on_stall(barrier);
    OK(clpool_upload(to, 0, COPIED(relay, WORDS), NULL, NULL, ERR));
    EXPECT_HOLDS(to, words(1));
}

PATHS_TEST(a_progress_token_wakes_a_caller_that_would_have_blocked) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.max_operations = 1));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 1);
    gate *barrier = shut_gate(pool);
    OK(touch(buffer, behind(barrier, NULL), NULL));
    open_gate_soon(barrier);
    for (int accepted = 0; accepted < 50;) {
        token *wake = new_token();
        OK(clpool_pool_notify(pool, CLPOOL_WHEN_PROGRESS, wake, count_return, ERR));
        clpool_status status = touch(buffer, without_waiting(NULL), NULL);
        EXPECT(status == CLPOOL_OK || status == CLPOOL_WOULD_BLOCK);
        accepted += status == CLPOOL_OK;
        EVENTUALLY(status == CLPOOL_OK || wake->returns == 1);
    }
    EXPECT_EQ(stats_of(pool).operations, 51);
}

typedef struct crowd {
    clpool_pool *pool;
    clpool_buffer *buffer;
    gate *barrier;
} crowd;

static void block_or_carry_on(unsigned index, void *shared) {
    crowd *all = shared;
    if (index == 0) {
        OK(touch(all->buffer, NULL, NULL));
        return;
    }
    EVENTUALLY(stats_of(all->pool).stalls > 0);
    clpool_release(new_buffer(all->pool, CLPOOL_UINT, 1));
    GIVES(CLPOOL_WOULD_BLOCK, touch(all->buffer, without_waiting(NULL), NULL));
    open_gate(all->barrier);
}

PATHS_TEST(a_blocked_submission_holds_up_no_other_thread) {
    crowd all = {.pool = open_pool(CLPOOL_CONFIG(.max_operations = 1))};
    all.buffer = new_buffer(all.pool, CLPOOL_UINT, 1);
    OK(clpool_pool_reserve(all.pool, 4, 1, ERR));
    all.barrier = shut_gate(all.pool);
    OK(touch(all.buffer, behind(all.barrier, NULL), NULL));
    run_threads(2, block_or_carry_on, &all);
    EXPECT_EQ(stats_of(all.pool).operations, 2);
}
