/* Host arrays as kernel arguments: upload, kernel and download as one operation. */
#include "tests/support/suite.h"

ROUTES_TEST(arrays_go_in_and_out_from_every_kind_of_memory) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    region pinned_input = new_region(pool, CLPOOL_UINT, WORDS);
    region pinned_output = new_region(pool, CLPOOL_UINT, WORDS);
    uint32_t *output = scratch(WORD_BYTES);
    const uint32_t *input = memcpy(pinned_input.address, words(1), WORD_BYTES);
    const clpool_arg inputs[] = {host_arg(CLPOOL_READ, words(1), WORDS), lent_arg(words(1), WORDS),
                                 staging_arg(0, pinned_input.handle, WORDS)};
    for (uint32_t i = 0; i < COUNT_OF(inputs); i++) {
        clpool_op **op = new_op();
        note("input %u", i);
        OK(LAUNCH(add, WORDS, NULL, op, inputs[i], UINT_ARG(i + 1), host_arg(CLPOOL_WRITE, output, WORDS)));
        OK(LAUNCH(add, WORDS, NULL, NULL, inputs[i], UINT_ARG(i + 9),
                  staging_arg(CLPOOL_WRITE, pinned_output.handle, WORDS)));
        await(*op);
        EXPECT_BYTES(output, added(input, i + 1), WORD_BYTES);
        OK(clpool_staging_wait(pinned_output.handle, CLPOOL_READ, patience_ns(), ERR));
        EXPECT_BYTES(pinned_output.address, added(input, i + 9), WORD_BYTES);
    }
}

ROUTES_TEST(a_launch_moves_only_what_it_must_and_takes_its_buffers_back) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *input = words(1);
    /* `pass` does not say that its source is const, and an in array still never comes back. */
    OK(LAUNCH(kernel_named(pool, "pass"), GROUP, NULL, NULL, host_arg(0, input, WORDS),
              host_arg(CLPOOL_WRITE, scratch(WORD_BYTES), GROUP)));
    finish(pool);
    clpool_stats stats = stats_of(pool);
    EXPECT_EQ(stats.operations, 1);
    EXPECT_EQ(stats.uploaded_bytes, WORD_BYTES);
    EXPECT_EQ(stats.downloaded_bytes, GROUP * sizeof *input);
    EXPECT_EQ(stats.live_bytes, 0);
    EXPECT_EQ(leaks_of(pool, 0).buffers, 0);
}

ROUTES_TEST(an_in_array_is_never_changed_and_an_in_out_array_keeps_what_the_kernel_leaves) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint32_t *input = words(1);
    uint32_t *both = words(1);
    OK(LAUNCH(stir, WORDS, NULL, NULL, lent_arg(input, WORDS), UINT_ARG(1)));
    OK(LAUNCH(stir, WORDS / 2, NULL, NULL, host_arg(CLPOOL_READ_WRITE, both, WORDS), UINT_ARG(1)));
    finish(pool);
    EXPECT_BYTES(input, words(1), WORD_BYTES);
    EXPECT_BYTES(both, memcpy(words(1), stirred(input, 1), WORD_BYTES / 2), WORD_BYTES);
}

ROUTES_TEST(an_output_may_be_the_input_of_the_same_or_the_next_launch) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *first = words(1);
    uint32_t *second = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(add, WORDS, behind(barrier, NULL), NULL, lent_arg(first, WORDS), UINT_ARG(1),
              host_arg(CLPOOL_WRITE, first, WORDS)));
    OK(LAUNCH(add, WORDS, NULL, NULL, lent_arg(first, WORDS), UINT_ARG(20),
              host_arg(CLPOOL_WRITE, second, WORDS)));
    OK(LAUNCH(add, WORDS, NULL, NULL, lent_arg(second, WORDS), UINT_ARG(300),
              host_arg(CLPOOL_WRITE, first, WORDS)));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(second, added(words(1), 21), WORD_BYTES);
    EXPECT_BYTES(first, added(words(1), 321), WORD_BYTES);
}

TEST(outputs_may_touch_but_not_overlap) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *pass = kernel_named(pool, "pass");
    uint32_t *data = words(1);
    clpool_arg source = host_arg(CLPOOL_READ_WRITE, data, GROUP);
    GIVES(CLPOOL_ERROR_RANGE,
          LAUNCH(pass, GROUP, NULL, NULL, source, host_arg(CLPOOL_WRITE, data + GROUP - 1, GROUP)));
    BLAMES(1, "overlap");
    OK(LAUNCH(pass, GROUP, NULL, NULL, source, host_arg(CLPOOL_WRITE, data + GROUP, GROUP)));
    finish(pool);
    EXPECT_BYTES(data + GROUP, words(1), GROUP * sizeof *data);
}

ROUTES_TEST(an_empty_range_leaves_out_arrays_alone_and_an_array_may_be_empty) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *output = words(2);
    OK(LAUNCH(add, 0, NULL, NULL, host_arg(0, words(1), WORDS), UINT_ARG(1),
              host_arg(CLPOOL_WRITE, output, WORDS)));
    OK(LAUNCH(add, 0, NULL, NULL, host_arg(0, NULL, 0), UINT_ARG(1), host_arg(CLPOOL_WRITE, NULL, 0)));
    finish(pool);
    EXPECT_BYTES(output, words(2), WORD_BYTES);
}

static void stream_batches(const clpool_config *config) {
    enum { BATCHES = 60 };
    clpool_pool *pool = open_pool(config);
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *input = scratch(WORD_BYTES);
    uint32_t *outputs = scratch(BATCHES * WORD_BYTES);
    for (uint32_t batch = 0; batch < BATCHES; batch++) {
        uint64_t count = WORDS >> batch % 3;
        memcpy(input, words(batch), WORD_BYTES);
        OK(LAUNCH(add, count, NULL, NULL, host_arg(0, input, count), UINT_ARG(batch),
                  host_arg(CLPOOL_WRITE, outputs + batch * WORDS, count)));
    }
    finish(pool);
    for (uint32_t batch = 0; batch < BATCHES; batch++)
        EXPECT_BYTES(outputs + batch * WORDS, added(words(batch), batch), WORD_BYTES >> batch % 3);
}

ROUTES_TEST(a_stream_of_batches_from_one_reused_array_is_right) {
    stream_batches(NULL);
}

PATHS_TEST(a_stream_goes_through_with_room_for_one_batch) {
    stream_batches(
        CLPOOL_CONFIG(.budget = 2 * WORD_BYTES, .ring_bytes = 64 * KIB, .max_copied_bytes = WORD_BYTES));
}

PATHS_TEST(a_launch_that_must_wait_for_memory_says_so) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = WORD_BYTES));
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint32_t *large = words(1);
    clpool_arg whole = host_arg(CLPOOL_READ_WRITE, large, WORDS);
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(stir, GROUP, behind(barrier, NULL), NULL, lent_arg(words(2), GROUP), UINT_ARG(1)));
    GIVES(CLPOOL_WOULD_BLOCK, LAUNCH(stir, WORDS, without_waiting(NULL), NULL, whole, UINT_ARG(1)));
    open_gate_on_stall(barrier);
    OK(LAUNCH(stir, WORDS, NULL, NULL, whole, UINT_ARG(2)));
    finish(pool);
    EXPECT_BYTES(large, stirred(words(1), 2), WORD_BYTES);
}
