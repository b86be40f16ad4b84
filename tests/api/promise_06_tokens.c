/* Promise 6: a token returns through a release function on the pool's own thread, or as a record to drain. */
#include <poll.h>

#include "tests/support/suite.h"

static bool becomes_readable(int descriptor, uint64_t timeout_ns) {
    struct pollfd watch = {.fd = descriptor, .events = POLLIN};
    return poll(&watch, 1, (int)(timeout_ns / 1000000)) == 1 && (watch.revents & POLLIN);
}

static uint32_t drain(clpool_pool *pool, clpool_record *records, uint32_t capacity) {
    uint32_t count = UINT32_MAX;
    OK(clpool_pool_drain(pool, records, capacity, sizeof *records, &count, ERR));
    return count;
}

static void CL_CALLBACK record_driver_thread(cl_event event, cl_int status, void *receipt) {
    (void)event;
    count_return(receipt, status);
}

PATHS_TEST(release_functions_run_on_one_thread_that_is_neither_the_callers_nor_the_drivers) {
    enum { TOKENS = 20 };
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    token *tokens = scratch(TOKENS * sizeof *tokens);
    token *driver = new_token();
    clpool_op **first = new_op();
    cl_event event = NULL;
    gate *barrier = shut_gate(pool);
    OK(touch(buffer, behind(barrier, &tokens[0]), first));
    OK(clpool_op_event(*first, patience_ns(), &event, ERR));
    CL_OK(clSetEventCallback(event, CL_COMPLETE, record_driver_thread, driver));
    open_gate(barrier);
    for (int i = 1; i < TOKENS; i++) {
        clpool_op **op = new_op();
        OK(clpool_download(INTO(scratch(64), i % 2 ? 16 : 0), buffer, 0, with_token(&tokens[i]), op, ERR));
        await(*op);
        EXPECT_RETURNED(&tokens[i], CLPOOL_OK);
    }
    finish(pool);
    EVENTUALLY(driver->returns);
    CL_OK(clReleaseEvent(event));
    for (int i = 1; i < TOKENS; i++)
        EXPECT(pthread_equal(tokens[i].thread, tokens[0].thread));
    EXPECT(!pthread_equal(tokens[0].thread, pthread_self()));
    EXPECT(!pthread_equal(tokens[0].thread, driver->thread));
}

/* What a release function does with its own pool, and what comes of it. */
typedef struct errand {
    clpool_pool *pool;
    clpool_buffer *buffer;
    clpool_buffer *garbage;
    const clpool_submit *submit;
    clpool_op *op;
    clpool_status submitted, polled, waited, finished, closed;
} errand;

static void run_errand(void *returned, clpool_status status) {
    errand *job = returned;
    (void)status;
    clpool_release(job->garbage);
    job->submitted = touch(job->buffer, job->submit, &job->op);
    job->polled = clpool_op_poll(job->op, NULL);
    job->waited = clpool_op_wait(job->op, CLPOOL_FOREVER, NULL);
    job->finished = clpool_pool_finish(job->pool, CLPOOL_FOREVER, NULL);
    job->closed = clpool_pool_close(job->pool, NULL);
}

PATHS_TEST(a_release_function_may_release_poll_and_submit_but_not_wait) {
    errand *job = scratch(sizeof *job);
    token *receipt = new_token();
    job->pool = open_pool(NULL);
    job->buffer = new_buffer(job->pool, CLPOOL_UINT, 1);
    job->garbage = new_buffer(job->pool, CLPOOL_UINT, 1);
    job->submit = with_token(receipt);
    OK(touch(job->buffer, CLPOOL_SUBMIT(.token = job, .release = run_errand), NULL));
    EVENTUALLY(receipt->returns);
    keep(job->op);
    EXPECT_EQ(job->submitted, CLPOOL_OK);
    EXPECT_EQ(job->polled, CLPOOL_PENDING);
    EXPECT_EQ(job->waited, CLPOOL_ERROR_DEADLOCK);
    EXPECT_EQ(job->finished, CLPOOL_ERROR_DEADLOCK);
    EXPECT_EQ(job->closed, CLPOOL_ERROR_DEADLOCK);
    EXPECT_EQ(leaks_of(job->pool, 0).buffers, 1);
    EXPECT_EQ(info_of(job->pool).status, CLPOOL_OK);
}

static void submit_at_the_limit(void *returned, clpool_status status) {
    errand *job = returned;
    (void)status;
    job->submitted = touch(job->buffer, NULL, NULL);
    count_return(job->submit->token, CLPOOL_OK);
}

PATHS_TEST(a_release_function_submits_as_if_with_no_wait) {
    errand *job = scratch(sizeof *job);
    token *done = new_token();
    clpool_op **retired = new_op();
    job->pool = open_pool(CLPOOL_CONFIG(.max_operations = 1));
    job->buffer = new_buffer(job->pool, CLPOOL_UINT, 1);
    job->submit = with_token(done);
    OK(touch(job->buffer, NULL, retired));
    finish(job->pool);
    OK(touch(job->buffer, behind(shut_gate(job->pool), NULL), NULL));
    OK(clpool_op_notify(*retired, job, submit_at_the_limit, ERR));
    EVENTUALLY(done->returns);
    EXPECT_EQ(job->submitted, CLPOOL_WOULD_BLOCK);
}

static atomic_int null_returns;

static void count_null(void *returned, clpool_status status) {
    null_returns += returned == NULL && status == CLPOOL_OK;
}

TEST(a_null_token_reaches_a_release_function_but_makes_no_record) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 1);
    clpool_record record;
    OK(touch(buffer, CLPOOL_SUBMIT(.release = count_null), NULL));
    OK(touch(buffer, CLPOOL_SUBMIT(.token = NULL), NULL));
    finish(pool);
    EXPECT_EQ(null_returns, 1);
    EXPECT_EQ(drain(pool, &record, 1), 0);
}

PATHS_TEST(the_descriptor_is_readable_while_records_wait) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    int descriptor = info_of(pool).token_fd;
    char names[3];
    clpool_record records[4];
    EXPECT(!becomes_readable(descriptor, 0));
    for (int i = 0; i < 3; i++) {
        OK(clpool_upload(buffer, 0, LENT(words(2), WORDS), CLPOOL_SUBMIT(.token = &names[i]), NULL, ERR));
        EXPECT(becomes_readable(descriptor, patience_ns()));
        finish(pool);
    }
    EXPECT_EQ(drain(pool, records, 2), 2);
    EXPECT(becomes_readable(descriptor, 0));
    EXPECT_EQ(drain(pool, records + 2, 2), 1);
    EXPECT(!becomes_readable(descriptor, 0));
    for (int i = 0; i < 3; i++)
        EXPECT(records[i].token == &names[i] && records[i].status == CLPOOL_OK);
}

PATHS_TEST(records_and_their_descriptor_outlive_close) {
    enum { RECORDS = 300 };
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.max_operations = 8));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 1);
    int descriptor = info_of(pool).token_fd;
    int *returns = scratch(RECORDS * sizeof *returns);
    for (int i = 0; i < RECORDS; i++)
        OK(touch(buffer, CLPOOL_SUBMIT(.token = &returns[i]), NULL));
    OK(clpool_pool_close(pool, ERR));

    clpool_record record;
    for (int i = 0; i < RECORDS; i++) {
        EXPECT(becomes_readable(descriptor, 0));
        EXPECT_EQ(drain(pool, &record, 1), 1);
        EXPECT_EQ(++*(int *)record.token, 1);
    }
    uint32_t count = 1;
    GIVES(CLPOOL_ERROR_CLOSED, clpool_pool_drain(pool, &record, 1, sizeof record, &count, ERR));
    EXPECT_EQ(count, 0);
    EXPECT(becomes_readable(descriptor, 0));
}

PATHS_TEST(notifications_return_when_the_work_has_retired) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *result = scratch(WORD_BYTES);
    token *of_op = new_token();
    token *of_pool = new_token();
    clpool_op *op = NULL;
    clpool_record record;
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(result, WORDS), buffer, 0, behind(barrier, NULL), &op, ERR));
    OK(clpool_op_notify(op, of_op, count_return, ERR));
    OK(clpool_op_notify(op, result, NULL, ERR));
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, of_pool, count_return, ERR));
    clpool_release(op);
    EXPECT(!becomes_readable(info_of(pool).token_fd, 2000000));
    EXPECT_EQ(of_op->returns + of_pool->returns, 0);

    open_gate(barrier);
    EXPECT(becomes_readable(info_of(pool).token_fd, patience_ns()));
    EXPECT(drain(pool, &record, 1) == 1 && record.token == result);
    EXPECT_BYTES(result, words(1), WORD_BYTES);
    EVENTUALLY(of_op->returns && of_pool->returns);
    EXPECT_RETURNED(of_op, CLPOOL_OK);
    EXPECT_RETURNED(of_pool, CLPOOL_OK);
}

TEST(notifications_of_finished_work_return_at_once) {
    clpool_pool *pool = open_pool(NULL);
    clpool_op **op = new_op();
    token *receipt = new_token();
    OK(touch(new_buffer(pool, CLPOOL_UINT, 1), NULL, op));
    finish(pool);
    OK(clpool_op_notify(*op, receipt, count_return, ERR));
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, receipt, count_return, ERR));
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_PROGRESS, receipt, count_return, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_pool_notify(pool, 3, receipt, count_return, ERR));
    EVENTUALLY(receipt->returns == 3);
    EXPECT(!pthread_equal(receipt->thread, pthread_self()));
}
