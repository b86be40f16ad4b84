/* Promise 9: close waits for work and never for handles, which then report closed; exit is clean. */
#include <stdio.h>

#include "tests/support/suite.h"

ROUTES_TEST(close_waits_for_work_and_returns_every_token) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint32_t *data = words(1);
    token *receipt = new_token();
    clpool_op **op = new_op();
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(stir, WORDS, behind(barrier, receipt), NULL, host_arg(CLPOOL_READ_WRITE, data, WORDS),
              UINT_ARG(1)));
    OK(LAUNCH(stir, WORDS, with_token(receipt), op, host_arg(CLPOOL_READ_WRITE, data, WORDS), UINT_ARG(2)));
    OK(clpool_op_notify(*op, receipt, count_return, ERR));
    open_gate_soon(barrier);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(receipt->returns, 3);
    EXPECT_BYTES(data, stirred(stirred(words(1), 1), 2), WORD_BYTES);
    OK(clpool_op_poll(*op, ERR));
}

PATHS_TEST(surviving_handles_report_closed) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *elsewhere = new_buffer(open_pool(NULL), CLPOOL_UINT, 1);
    clpool_release(new_buffer(pool, CLPOOL_UINT, 1));
    OK(clpool_pool_close(pool, ERR));
    OK(clpool_pool_close(pool, ERR));

    const clpool_status closed = CLPOOL_ERROR_CLOSED;
    token *refused = new_token();
    clpool_buffer *made = NULL;
    clpool_mapping *mapping = NULL;
    region pinned;
    GIVES(closed, touch(buffer, with_token(refused), NULL));
    MENTIONS("closed");
    GIVES(closed, clpool_download(INTO(scratch(4), 1), buffer, 0, NULL, NULL, ERR));
    GIVES(closed, clpool_copy(elsewhere, 0, buffer, 0, 1, NULL, NULL, ERR));
    GIVES(closed, clpool_copy(buffer, 0, elsewhere, 0, 1, NULL, NULL, ERR));
    GIVES(closed, LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(1)));
    GIVES(closed, clpool_buffer_view(buffer, 0, 0, 1, NULL, &made, ERR));
    GIVES(closed, clpool_mapping_begin(buffer, CLPOOL_READ, &mapping, NULL, NULL, ERR));
    GIVES(closed, clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 0, NULL, &made, ERR));
    GIVES(closed,
          clpool_staging_acquire(pool, CLPOOL_UINT, 1, 0, NULL, &pinned.handle, &pinned.address, ERR));
    GIVES(closed, clpool_kernel_build(pool, CLPOOL_SOURCE(.text = shared_source), "add", NULL, &stir, ERR));
    GIVES(closed, clpool_pool_reserve(pool, 4, 1, ERR));
    GIVES(closed, clpool_pool_trim(pool, 0, ERR));
    GIVES(closed, clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, refused, count_return, ERR));
    EXPECT_EQ(refused->returns, 0);

    EXPECT_EQ(info_of(pool).status, closed);
    EXPECT(info_of(pool).context == NULL);
    EXPECT_EQ(stats_of(pool).cached_bytes, 0);
    EXPECT_EQ(stats_of(pool).ring_bytes, 0);
    EXPECT_EQ(leaks_of(pool, 0).buffers, 1);
}

PATHS_TEST(a_mapping_and_a_loan_keep_their_memory_past_close) {
    clpool_pool *pool = open_pool(NULL);
    clpool_mapping *mapping = NULL;
    void *address = NULL;
    OK(clpool_mapping_begin(buffer_of_words(pool, words(1)), CLPOOL_READ, &mapping, NULL, NULL, ERR));
    OK(clpool_mapping_wait(keep(mapping), patience_ns(), &address, ERR));
    clpool_loan_item items[] = {{.handle = buffer_of_words(pool, words(2))}};
    cl_command_queue queue = new_queue();
    clpool_loan *loan = NULL;
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, NULL, &loan, ERR));
    keep(loan);
    OK(clpool_pool_close(pool, ERR));

    EXPECT_BYTES(address, words(1), WORD_BYTES);
    uint32_t *result = scratch(WORD_BYTES);
    CL_OK(clEnqueueReadBuffer(queue, items[0].memory, CL_TRUE, 0, WORD_BYTES, result, 0, NULL, NULL));
    EXPECT_BYTES(result, words(2), WORD_BYTES);
    GIVES(CLPOOL_ERROR_CLOSED, clpool_mapping_end(mapping, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_CLOSED, clpool_loan_end(loan, NULL, NULL, ERR));
}

typedef struct closing {
    clpool_pool *pool;
    const uint32_t *data;
    token receipt;
    atomic_int accepted;
} closing;

static clpool_status submit_wait_release(closing *scene, uint32_t *result) {
    clpool_buffer *buffer = NULL;
    clpool_op *op = NULL;
    const clpool_submit *submit = CLPOOL_SUBMIT(.token = &scene->receipt, .release = count_return);
    clpool_status status = clpool_buffer_acquire(scene->pool, CLPOOL_UINT, WORDS, 0, NULL, &buffer, ERR);
    if (status == CLPOOL_OK)
        status = clpool_upload(buffer, 0, COPIED(scene->data, WORDS), NULL, NULL, ERR);
    if (status == CLPOOL_OK)
        status = clpool_download(INTO(result, WORDS), buffer, 0, submit, &op, ERR);
    clpool_release(buffer);
    if (status == CLPOOL_OK) {
        scene->accepted++;
        await(op);
        EXPECT_BYTES(result, scene->data, WORD_BYTES);
    }
    clpool_release(op);
    return status;
}

static void work_or_close(unsigned index, void *shared) {
    closing *scene = shared;
    if (index < 2) {
        EVENTUALLY(scene->accepted >= 3);
        OK(clpool_pool_close(scene->pool, ERR));
        EXPECT_EQ(stats_of(scene->pool).operations_in_flight, 0);
        return;
    }
    uint32_t *result = scratch(WORD_BYTES);
    clpool_status status = CLPOOL_OK;
    while (status == CLPOOL_OK)
        status = submit_wait_release(scene, result);
    GIVES(CLPOOL_ERROR_CLOSED, submit_wait_release(scene, result));
    EXPECT_EQ(status, CLPOOL_ERROR_CLOSED);
}

PATHS_TEST(submit_wait_release_and_close_may_race) {
    for (int round = 0; round < 8; round++) {
        closing *scene = scratch(sizeof *scene);
        scene->pool = open_pool(NULL);
        scene->data = words(1);
        run_threads(5, work_or_close, scene);
        EXPECT_EQ(scene->receipt.returns, scene->accepted);
    }
}

PROGRAM(exit_with_open_pools) {
    for (uint32_t path = CLPOOL_TRANSFER_STAGED; path <= CLPOOL_TRANSFER_WRAPPED; path++) {
        clpool_pool *pool = open_pool(CLPOOL_CONFIG(.transfer = path));
        uint32_t *data = words(1);
        OK(LAUNCH(kernel_named(pool, "stir"), WORDS, NULL, NULL, host_arg(CLPOOL_READ_WRITE, data, WORDS),
                  UINT_ARG(1)));
        new_region(pool, CLPOOL_UINT, WORDS);
        finish(pool);
        EXPECT_BYTES(data, stirred(words(1), 1), WORD_BYTES);
    }
    return fputs("finished", stdout) < 0;
}

TEST(exit_after_finish_is_clean_and_silent) {
    EXPECT_TEXT(run_program("exit_with_open_pools"), "finished");
}
