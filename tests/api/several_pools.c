/* Pools in different contexts, which are on two devices where the platform has them. */
#include "tests/support/suite.h"

static clpool_pool *open_far_pool(void) {
    return open_pool(CLPOOL_CONFIG(.context = other_context()));
}

TEST(pocl_offers_the_tests_two_devices) {
    if (!strstr(test_device()->platform, "Portable Computing Language"))
        skip_test("the platform is not PoCL");
    EXPECT(info_of(open_far_pool()).device_id != info_of(open_pool(NULL)).device_id);
}

TEST(one_source_runs_in_two_live_contexts_and_in_a_recreated_one) {
    clpool_pool *near = open_pool(NULL);
    expect_stir_works(near, 1);
    for (uint32_t life = 0; life < 2; life++) {
        clpool_pool *own = NULL;
        OK(clpool_pool_open(NULL, &own, ERR));
        expect_stir_works(keep_pool(own), 2 + life);
        GIVES(CLPOOL_ERROR_HANDLE, LAUNCH(kernel_named(near, "stir"), 1, NULL, NULL,
                                          buffer_arg(new_buffer(own, CLPOOL_UINT, 1)), UINT_ARG(1)));
        BLAMES(0, "data");
        MENTIONS("pool");
        OK(clpool_pool_close(own, ERR));
    }
    expect_stir_works(near, 4);
}

/* Each pool gives back slots from among those that it keeps, and the next takes them. */
TEST(handles_lead_to_their_own_pools_after_slots_have_changed_hands) {
    enum { POOLS = 3, VIEWS = 6000, KEPT_EVERY = 7 };
    clpool_pool *pools[POOLS];
    clpool_buffer *(*views)[VIEWS] = scratch(POOLS * sizeof *views);
    for (size_t i = 0; i < POOLS; i++) {
        clpool_buffer *buffer = new_buffer(pools[i] = open_pool(NULL), CLPOOL_UINT, POOLS);
        for (size_t j = 0; j < VIEWS; j++)
            OK(clpool_buffer_view(buffer, 0, 0, i + 1, NULL, &views[i][j], ERR));
        for (size_t j = 0; j < VIEWS; j++)
            if (j % KEPT_EVERY)
                clpool_release(views[i][j]);
    }
    for (size_t i = 0; i < POOLS; i++) {
        OK(clpool_pool_validate(pools[i], ERR));
        for (size_t j = 0; j < VIEWS; j++) {
            clpool_buffer_info shape = {.size = sizeof shape};
            GIVES(j % KEPT_EVERY ? CLPOOL_ERROR_HANDLE : CLPOOL_OK,
                  clpool_buffer_describe(views[i][j], &shape, ERR));
            EXPECT_EQ(shape.count, j % KEPT_EVERY ? 0 : i + 1);
            clpool_release(views[i][j]);
        }
        EXPECT_EQ(leaks_of(pools[i], 0).buffers, 1);
    }
}

static void stir_in_own_pool(unsigned index, void *shared) {
    clpool_pool **pools = shared;
    for (uint32_t round = 0; round < 10; round++)
        expect_stir_works(pools[index], 10 * index + round);
}

PATHS_TEST(threads_use_their_pools_at_once) {
    clpool_pool *pools[] = {open_pool(NULL), open_far_pool(), open_pool(NULL), open_far_pool()};
    run_threads(COUNT_OF(pools), stir_in_own_pool, pools);
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        EXPECT_EQ(stats_of(pools[i]).operations, 10);
}

PATHS_TEST(a_range_of_any_size_goes_from_pool_to_pool) {
    const size_t sizes[] = {0, 1, 5000, 5 * MIB + 3};
    clpool_pool *near = open_pool(CLPOOL_CONFIG(.ring_bytes = MIB));
    clpool_pool *targets[] = {open_far_pool(), open_pool(NULL)};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size_t bytes = sizes[i / 2];
        const uint8_t *data = noise(bytes + 20, 1);
        uint8_t *model = noise(bytes + 20, 2);
        clpool_buffer *from = buffer_with(near, CLPOOL_UCHAR, bytes + 20, data);
        clpool_buffer *to = buffer_with(targets[i % 2], CLPOOL_UCHAR, bytes + 20, model);
        note("%zu bytes to pool %zu", bytes, i % 2);
        OK(clpool_copy(to, 7, new_view(from, 2, 0, bytes + 9), 9, bytes, NULL, NULL, ERR));
        memcpy(model + 7, data + 11, bytes);
        EXPECT_HOLDS(to, model);
    }
}

/* Writes the source, copies, overwrites the source and reads the copy, with one of the pools held back. */
static void copy_while_holding_back(bool hold_source) {
    clpool_pool *near = open_pool(NULL);
    clpool_pool *far = open_far_pool();
    clpool_buffer *from = buffer_of_words(near, words(1));
    clpool_buffer *to = buffer_of_words(far, words(2));
    uint32_t *before = scratch(WORD_BYTES);
    uint32_t *after = scratch(WORD_BYTES);
    token *receipt = new_token();
    gate *barrier = shut_gate(hold_source ? near : far);
    OK(clpool_upload(from, 0, LENT(words(3), WORDS), behind(hold_source ? barrier : NULL, NULL), NULL, ERR));
    OK(clpool_download(INTO(before, WORDS), to, 0, behind(hold_source ? NULL : barrier, NULL), NULL, ERR));
    OK(clpool_copy(to, 0, from, 0, WORDS, without_waiting(receipt), NULL, ERR));
    OK(clpool_upload(from, 0, LENT(words(4), WORDS), NULL, NULL, ERR));
    OK(clpool_download(INTO(after, WORDS), to, 0, NULL, NULL, ERR));
    EXPECT(leaks_of(far, 0).tokens == 1 && leaks_of(near, 0).tokens == 0);
    race_then_finish(far, barrier);
    EXPECT_RETURNED(receipt, CLPOOL_OK);
    EXPECT_BYTES(before, words(2), WORD_BYTES);
    EXPECT_BYTES(after, words(3), WORD_BYTES);
    EXPECT_HOLDS(from, words(4));
}

PATHS_TEST(a_copy_between_pools_is_asynchronous_and_in_order_with_both) {
    copy_while_holding_back(true);
    copy_while_holding_back(false);
}

PATHS_TEST(the_source_pool_may_go_away_during_a_copy) {
    for (int closes = 0; closes <= 1; closes++) {
        clpool_pool *near = open_pool(NULL);
        clpool_buffer *from = buffer_of_words(near, words(1));
        clpool_buffer *to = buffer_of_words(open_far_pool(), words(2));
        gate *barrier = shut_gate(near);
        OK(clpool_upload(from, 0, LENT(words(3), WORDS), behind(barrier, NULL), NULL, ERR));
        OK(clpool_copy(to, 0, from, 0, WORDS, NULL, NULL, ERR));
        open_gate_soon(barrier);
        if (closes)
            OK(clpool_pool_close(near, ERR));
        clpool_release(from);
        clpool_release(near);
        EXPECT_HOLDS(to, words(3));
    }
}

static void copy_there_and_back(unsigned index, void *shared) {
    clpool_pool **pools = shared;
    const uint32_t *data = words(index);
    clpool_buffer *home = buffer_of_words(pools[index % 2], data);
    clpool_buffer *away = new_buffer(pools[1 - index % 2], CLPOOL_UINT, WORDS);
    for (int round = 0; round < 20; round++) {
        OK(clpool_copy(away, 0, home, 0, WORDS, NULL, NULL, ERR));
        OK(touch(home, NULL, NULL));
        OK(clpool_copy(home, 0, away, 0, WORDS, NULL, NULL, ERR));
    }
    EXPECT_HOLDS(home, data);
}

PATHS_TEST(copies_in_opposite_directions_do_not_deadlock) {
    clpool_pool *pools[] = {open_pool(CLPOOL_CONFIG(.max_operations = 3)),
                            open_pool(CLPOOL_CONFIG(.context = other_context(), .max_operations = 3))};
    run_threads(4, copy_there_and_back, pools);
}

PATHS_TEST(a_copy_fails_if_its_source_pool_does) {
    clpool_pool *near = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD));
    clpool_pool *far = open_far_pool();
    clpool_kernel *poke = kernel_named(near, "poke");
    clpool_buffer *from = buffer_of_words(near, words(1));
    token *receipt = new_token();
    clpool_op **op = new_op();
    gate *barrier = shut_gate(near);
    OK(LAUNCH(poke, 1, behind(barrier, NULL), NULL, buffer_arg(from),
              VALUE_ARG(CLPOOL_LONG, int64_t, WORDS)));
    OK(clpool_copy(new_buffer(far, CLPOOL_UINT, WORDS), 0, from, 0, WORDS, with_token(receipt), op, ERR));
    open_gate(barrier);
    clpool_status status = clpool_op_wait(*op, patience_ns(), ERR);
    EXPECT(status == CLPOOL_ERROR_CORRUPT || status == CLPOOL_ERROR_FAILED);
    MENTIONS("poke");
    EXPECT_RETURNED(receipt, status);
}

TEST(a_refused_copy_leaves_no_work_in_either_pool) {
    clpool_pool *near = open_pool(NULL);
    clpool_pool *far = open_pool(CLPOOL_CONFIG(.context = other_context(), .max_operations = 1));
    clpool_buffer *from = new_buffer(near, CLPOOL_UINT, 8);
    clpool_buffer *to = new_buffer(far, CLPOOL_UINT, 4);
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy(to, 0, from, 0, 5, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_TYPE, clpool_copy(new_buffer(far, CLPOOL_INT, 4), 0, from, 0, 4, NULL, NULL, ERR));
    OK(touch(to, behind(shut_gate(far), NULL), NULL));
    GIVES(CLPOOL_WOULD_BLOCK, clpool_copy(to, 0, from, 0, 4, without_waiting(NULL), NULL, ERR));
    EXPECT_EQ(stats_of(near).operations, 0);
}
