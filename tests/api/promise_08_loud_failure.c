/* Promise 8, as far as it shows without injected faults: refusals leave the pool working, and a failure after
 * acceptance, here a kernel that trips the guard, fails that pool alone. */
#include "tests/support/suite.h"

PATHS_TEST(the_pool_goes_on_after_refusals) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 2 * WORD_BYTES));
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *made = NULL;
    clpool_kernel *kernel = NULL;
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY,
          clpool_buffer_acquire(pool, CLPOOL_UINT, 2 * WORDS, 0, NULL, &made, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_upload(buffer, WORDS, COPIED(words(2), 1), NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_FILE, clpool_kernel_build(pool, CLPOOL_SOURCE(.path = temp_path("absent.cl")), "add",
                                                 NULL, &kernel, ERR));
    EXPECT_EQ(info_of(pool).status, CLPOOL_OK);
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(1)));
    EXPECT_HOLDS(buffer, stirred(words(1), 1));
}

static clpool_status overrun(clpool_kernel *poke, clpool_buffer *buffer, const clpool_submit *submit,
                             clpool_op **op) {
    return LAUNCH(poke, 1, submit, op, buffer_arg(buffer), VALUE_ARG(CLPOOL_LONG, int64_t, WORDS));
}

#define GIVES_FIRST_CAUSE(call) (GIVES(CLPOOL_ERROR_CORRUPT, call), MENTIONS("poke"))

ROUTES_TEST(a_failure_reaches_every_unretired_operation_and_returns_every_token) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD));
    clpool_kernel *poke = kernel_named(pool, "poke");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *relay = scratch(WORD_BYTES);
    token *tokens = scratch(3 * sizeof *tokens);
    clpool_op **ops[] = {new_op(), new_op(), new_op()};
    gate *barrier = shut_gate(pool);
    OK(overrun(poke, buffer, behind(barrier, &tokens[0]), ops[0]));
    OK(clpool_download(INTO(relay, WORDS), buffer, 0, with_token(&tokens[1]), ops[1], ERR));
    OK(clpool_upload(buffer, 0, LENT(relay, WORDS), with_token(&tokens[2]), ops[2], ERR));
    OK(touch(buffer, CLPOOL_SUBMIT(.token = relay), NULL));
    open_gate(barrier);

    GIVES_FIRST_CAUSE(clpool_op_wait_all((clpool_op *[]){*ops[0], *ops[1], *ops[2]}, 3, patience_ns(), ERR));
    for (int i = 0; i < 3; i++) {
        EXPECT_RETURNED(&tokens[i], CLPOOL_ERROR_CORRUPT);
        GIVES_FIRST_CAUSE(clpool_op_poll(*ops[i], ERR));
    }
    GIVES_FIRST_CAUSE(clpool_pool_close(pool, ERR));
    clpool_record record;
    uint32_t count = 0;
    OK(clpool_pool_drain(pool, &record, 1, sizeof record, &count, ERR));
    EXPECT(count == 1 && record.token == relay && record.status == CLPOOL_ERROR_CORRUPT);
}

PATHS_TEST(a_failed_pool_reports_its_first_cause_and_spares_the_others) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD));
    clpool_buffer *bystander = buffer_of_words(open_pool(NULL), words(2));
    clpool_kernel *poke = kernel_named(pool, "poke");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_op **earlier = new_op();
    OK(touch(buffer, NULL, earlier));
    await(*earlier);
    OK(overrun(poke, buffer, NULL, NULL));
    GIVES_FIRST_CAUSE(clpool_pool_finish(pool, patience_ns(), ERR));

    token *refused = new_token();
    clpool_buffer *made = NULL;
    GIVES_FIRST_CAUSE(clpool_download(INTO(scratch(4), 1), buffer, 0, with_token(refused), NULL, ERR));
    GIVES_FIRST_CAUSE(clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 0, NULL, &made, ERR));
    GIVES_FIRST_CAUSE(clpool_copy(bystander, 0, buffer, 0, 1, NULL, NULL, ERR));
    GIVES_FIRST_CAUSE(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(info_of(pool).status, CLPOOL_ERROR_CORRUPT);
    OK(clpool_op_poll(*earlier, ERR));

    token *notice = new_token();
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, notice, count_return, ERR));
    GIVES_FIRST_CAUSE(clpool_pool_close(pool, ERR));
    GIVES_FIRST_CAUSE(clpool_pool_close(pool, ERR));
    EXPECT_RETURNED(notice, CLPOOL_ERROR_CORRUPT);
    EXPECT_EQ(refused->returns, 0);
    EXPECT_HOLDS(bystander, words(2));
}
