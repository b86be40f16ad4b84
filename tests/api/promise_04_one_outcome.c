/* Promise 4: a refused call changes nothing; an accepted one starts by itself and retires exactly once. */
#include "tests/support/suite.h"

PATHS_TEST(a_refused_call_changes_no_data_and_takes_no_token) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 2 * WORD_BYTES));
    clpool_kernel *add = kernel_named(pool, "add");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *host = words(2);
    token *receipt = new_token();
    const clpool_submit *submit = with_token(receipt);
    uint64_t operations = stats_of(pool).operations;

    clpool_op *op = (clpool_op *)host;
    GIVES(CLPOOL_ERROR_RANGE, clpool_upload(buffer, 1, LENT(host, WORDS), submit, &op, ERR));
    EXPECT(op == NULL);
    GIVES(CLPOOL_ERROR_RANGE, clpool_download(INTO(host, WORDS), buffer, 1, submit, &op, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy(buffer, 1, buffer, 0, 2, submit, &op, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_fill(buffer, 1, WORDS, host, 4, submit, &op, ERR));
    GIVES(CLPOOL_ERROR_TYPE,
          LAUNCH(add, WORDS, submit, &op, lent_arg(host, WORDS), UINT_ARG(1), UINT_ARG(1)));
    /* The first array fits in the budget and the second does not. */
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, LAUNCH(add, WORDS, submit, &op, host_arg(0, words(3), WORDS),
                                             UINT_ARG(1), host_arg(CLPOOL_WRITE, host, WORDS)));

    finish(pool);
    EXPECT_EQ(stats_of(pool).operations, operations);
    EXPECT_EQ(stats_of(pool).live_bytes, WORD_BYTES);
    EXPECT_HOLDS(buffer, words(1));
    EXPECT_BYTES(host, words(2), WORD_BYTES);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(receipt->returns, 0);
}

ROUTES_TEST(accepted_work_completes_with_no_further_call) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *result = scratch(WORD_BYTES);
    token *receipt = new_token();
    OK(LAUNCH(add, WORDS, with_token(receipt), NULL, host_arg(0, words(1), WORDS), UINT_ARG(3),
              host_arg(CLPOOL_WRITE, result, WORDS)));
    EVENTUALLY(receipt->returns);
    EXPECT_BYTES(result, added(words(1), 3), WORD_BYTES);
}

ROUTES_TEST(work_that_nobody_watches_retires_too) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, GROUP);
    OK(clpool_fill(buffer, 0, GROUP, words(1), 4, NULL, NULL, ERR));
    OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(buffer), UINT_ARG(1)));
    EVENTUALLY(stats_of(pool).operations_in_flight == 0);
    EXPECT_EQ(stats_of(pool).operations, 2);
}

ROUTES_TEST(every_kind_of_operation_retires_exactly_once) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *other = buffer_of_words(pool, words(2));
    enum { KINDS = 10 };
    token *tokens = scratch(KINDS * sizeof *tokens);
    clpool_mapping *mapping = NULL;
    clpool_loan *loan = NULL;
    cl_command_queue queue = NULL;
    clpool_loan_item items[] = {{.handle = other}};
    const clpool_rect *rect = CLPOOL_RECT(.buffer = buffer);

    OK(clpool_upload(buffer, 0, LENT(words(3), WORDS), with_token(&tokens[0]), new_op(), ERR));
    OK(clpool_download(INTO(scratch(WORD_BYTES), WORDS), buffer, 0, with_token(&tokens[1]), NULL, ERR));
    OK(clpool_copy(other, 0, buffer, 0, WORDS, with_token(&tokens[2]), new_op(), ERR));
    OK(touch(buffer, with_token(&tokens[3]), NULL));
    OK(clpool_copy_rect(rect, CLPOOL_RECT(.buffer = other), EXTENT(4, 4, 1), with_token(&tokens[4]), NULL,
                        ERR));
    OK(clpool_fill_rect(rect, EXTENT(4, 4, 1), words(4), 4, with_token(&tokens[5]), new_op(), ERR));
    OK(LAUNCH(stir, WORDS, with_token(&tokens[6]), NULL, buffer_arg(buffer), UINT_ARG(1)));
    OK(clpool_mapping_begin(buffer, CLPOOL_READ, &mapping, with_token(&tokens[7]), NULL, ERR));
    OK(clpool_mapping_end(mapping, with_token(&tokens[8]), NULL, ERR));
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, NULL, &loan, ERR));
    OK(clpool_loan_end(loan, with_token(&tokens[9]), NULL, ERR));

    finish(pool);
    for (int pass = 0; pass < 2; pass++) {
        for (int kind = 0; kind < KINDS; kind++) {
            note("kind %d", kind);
            EXPECT_RETURNED(&tokens[kind], CLPOOL_OK);
        }
        OK(clpool_pool_close(pool, ERR));
    }
}

ROUTES_TEST(empty_operations_retire_like_any_other) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *empty = new_buffer(pool, CLPOOL_UINT, 0);
    clpool_buffer *full = buffer_of_words(pool, words(1));
    token *receipt = new_token();
    const clpool_submit *submit = with_token(receipt);
    const clpool_rect *rect = CLPOOL_RECT(.buffer = full);
    OK(clpool_upload(empty, 0, COPIED(NULL, 0), submit, NULL, ERR));
    OK(clpool_download(INTO(NULL, 0), full, WORDS, submit, NULL, ERR));
    OK(clpool_copy(full, 5, empty, 0, 0, submit, NULL, ERR));
    OK(clpool_fill(full, 5, 0, words(2), 4, submit, NULL, ERR));
    OK(clpool_copy_rect(rect, CLPOOL_RECT(.host = COPIED(words(2), WORDS)), EXTENT(4, 0, 1), submit, NULL,
                        ERR));
    OK(clpool_fill_rect(rect, EXTENT(0, 4, 1), words(2), 4, submit, NULL, ERR));
    OK(LAUNCH(kernel_named(pool, "stir"), 0, submit, NULL, buffer_arg(full), UINT_ARG(1)));
    finish(pool);
    EXPECT_EQ(receipt->returns, 7);
    EXPECT_HOLDS(full, words(1));
}

ROUTES_TEST(complete_means_that_the_bytes_have_arrived) {
    enum { BYTES = 5 << 20 };
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = MIB));
    const uint8_t *data = noise(BYTES, 1);
    clpool_buffer *buffer = buffer_with(pool, CLPOOL_UCHAR, BYTES, data);
    uint8_t *result = scratch(BYTES);
    clpool_op **op = new_op();
    OK(clpool_download(INTO(result, BYTES), buffer, 0, NULL, op, ERR));
    EVENTUALLY(clpool_op_poll(*op, NULL) == CLPOOL_OK);
    EXPECT_BYTES(result + BYTES - 64, data + BYTES - 64, 64);
    EXPECT_BYTES(result, data, BYTES);
}
