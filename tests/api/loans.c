/* Lending memory to outside OpenCL code, and events that cross the border in either direction. */
#include "tests/support/outside.h"
#include "tests/support/suite.h"

static clpool_status try_loan(clpool_pool *pool, void *handle, uint32_t access, uint32_t flags,
                              clpool_loan **loan) {
    clpool_loan_item items[] = {{.handle = handle, .access = access}};
    clpool_status status =
        clpool_loan_begin(pool, CLPOOL_ARRAY(items), &(cl_command_queue){NULL}, flags, NULL, loan, ERR);
    keep(*loan);
    return status;
}

/* Upload, an outside copy between views, download: with no host wait, while the upload is held back. */
static void copy_outside(cl_command_queue queue) {
    enum { COUNT = WORDS - 8 };
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *from = buffer_of_words(pool, words(1));
    clpool_buffer *to = buffer_of_words(pool, words(2));
    uint32_t *result = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(from, 0, LENT(words(3), WORDS), behind(barrier, NULL), NULL, ERR));

    clpool_loan_item items[] = {{.handle = new_view(from, 3, 0, COUNT), .access = CLPOOL_READ},
                                {.handle = to}};
    clpool_loan *loan = NULL;
    cl_command_queue offered = queue;
    cl_event copied = NULL;
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, NULL, &loan, ERR));
    EXPECT(queue && (!offered || queue == offered));
    EXPECT(items[0].offset_bytes == 12 && items[1].offset_bytes == 0);
    CL_OK(clEnqueueCopyBuffer(queue, items[0].memory, items[1].memory, items[0].offset_bytes, 0,
                              COUNT * sizeof *result, 0, NULL, &copied));
    OK(clpool_loan_end(keep(loan), CLPOOL_SUBMIT(.wait_events = &copied, .wait_event_count = 1), NULL, ERR));
    CL_OK(clReleaseEvent(copied));
    EXPECT_EQ(leaks_of(pool, 0).loans, 0);

    OK(clpool_upload(from, 0, LENT(words(4), WORDS), NULL, NULL, ERR));
    OK(clpool_download(INTO(result, COUNT), to, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, words(3) + 3, COUNT * sizeof *result);
}

PATHS_TEST(outside_work_on_the_pools_queue_takes_its_place_in_the_order) {
    copy_outside(NULL);
}

PATHS_TEST(outside_work_on_the_callers_queue_takes_its_place_in_the_order) {
    copy_outside(new_queue());
}

PATHS_TEST(a_released_loan_waits_for_all_that_was_enqueued) {
    clpool_pool *pool = open_pool(NULL);
    clpool_loan_item items[] = {{.handle = buffer_of_words(pool, words(1))}};
    cl_command_queue queue = new_queue();
    uint32_t *result = scratch(WORD_BYTES);
    clpool_loan *loan = NULL;
    gate *barrier = shut_gate(pool);
    cl_event filled = NULL;
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, NULL, &loan, ERR));
    CL_OK(clEnqueueFillBuffer(queue, items[0].memory, "late", 4, 0, WORD_BYTES, 1,
                              &(cl_event){event_of(barrier)}, &filled));
    CL_OK(clReleaseEvent(filled));
    clpool_release(loan);
    OK(clpool_download(INTO(result, WORDS), items[0].handle, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, repeated("late", 4, WORD_BYTES), WORD_BYTES);
}

TEST(only_work_that_conflicts_with_a_loan_is_busy) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_loan *first = NULL;
    clpool_loan *second = NULL;
    OK(try_loan(pool, buffer, CLPOOL_READ, 0, &first));
    GIVES(CLPOOL_ERROR_BUSY, try_loan(pool, buffer, CLPOOL_WRITE, 0, &second));
    OK(try_loan(pool, buffer, CLPOOL_READ, 0, &second));
    EXPECT_HOLDS(buffer, words(1));
    OK(clpool_loan_end(first, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_BUSY, touch(buffer, NULL, NULL));
    MENTIONS("loan");
    OK(clpool_loan_end(second, NULL, NULL, ERR));

    OK(try_loan(pool, buffer, 0, 0, &first));
    GIVES(CLPOOL_ERROR_BUSY, clpool_download(INTO(scratch(4), 1), buffer, 0, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_BUSY, try_loan(pool, buffer, CLPOOL_READ, 0, &second));
    EXPECT_HOLDS(buffer_of_words(pool, words(2)), words(2));
    OK(clpool_loan_end(first, NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, words(1));
}

TEST(a_loan_keeps_its_memory_from_the_next_owner) {
    clpool_pool *pool = open_pool(NULL);
    clpool_loan_item items[] = {{.handle = buffer_of_words(pool, words(1))}};
    cl_command_queue queue = NULL;
    clpool_loan *loan = NULL;
    uint32_t *result = scratch(WORD_BYTES);
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, NULL, &loan, ERR));
    keep(loan);
    clpool_release(items[0].handle);
    OK(clpool_pool_trim(pool, 0, ERR));
    buffer_of_words(pool, words(2));
    CL_OK(clEnqueueReadBuffer(queue, items[0].memory, CL_TRUE, 0, WORD_BYTES, result, 0, NULL, NULL));
    EXPECT_BYTES(result, words(1), WORD_BYTES);
}

TEST(an_image_can_be_lent) {
    clpool_pool *pool = open_pool(NULL);
    clpool_loan_item items[] = {{.handle = new_image(pool, 4, 4, 0), .access = CLPOOL_READ}};
    cl_command_queue queue = NULL;
    clpool_loan *loan = NULL;
    char pixels[64];
    OK(clpool_fill_rect(in_image(items[0].handle, PACKED), EXTENT(4, 4, 1), "rgba", 4, NULL, NULL, ERR));
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, NULL, &loan, ERR));
    keep(loan);
    CL_OK(clEnqueueReadImage(queue, items[0].memory, CL_TRUE, (size_t[3]){0}, (size_t[]){4, 4, 1}, 0, 0,
                             pixels, 0, NULL, NULL));
    EXPECT_BYTES(pixels, repeated("rgba", 4, sizeof pixels), sizeof pixels);
}

/* An upload from the destination of a download, which cannot reach the driver while the gate is shut. */
TEST(a_loan_and_an_event_wait_until_the_work_is_with_the_driver) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_STAGED));
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *relay = scratch(WORD_BYTES);
    clpool_op **upload = new_op();
    clpool_loan *loan = NULL;
    cl_event event = NULL;
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(relay, WORDS), buffer, 0, behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(buffer, 0, LENT(relay, WORDS), NULL, upload, ERR));
    GIVES(CLPOOL_PENDING, clpool_op_event(*upload, 2000000, &event, ERR));
    EXPECT(event == NULL);
    GIVES(CLPOOL_WOULD_BLOCK, try_loan(pool, buffer, 0, CLPOOL_NO_WAIT, &loan));
    open_gate_soon(barrier);
    OK(try_loan(pool, buffer, 0, 0, &loan));
    OK(clpool_op_event(*upload, 0, &event, ERR));
    CL_OK(clReleaseEvent(event));
}

static cl_int state_of(cl_event event) {
    cl_int state = 0;
    CL_OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    return state;
}

PATHS_TEST(an_operations_event_completes_with_it_and_is_the_callers) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    memcpy(pinned.address, words(1), WORD_BYTES);
    clpool_op **op = new_op();
    cl_event event = NULL;
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(stir, WORDS, behind(barrier, NULL), op, staging_arg(CLPOOL_READ_WRITE, pinned.handle, WORDS),
              UINT_ARG(1)));
    OK(clpool_op_event(*op, patience_ns(), &event, ERR));
    EXPECT(state_of(event) > CL_COMPLETE);
    open_gate_soon(barrier);
    CL_OK(clWaitForEvents(1, &event));
    EXPECT_BYTES(pinned.address, stirred(words(1), 1), WORD_BYTES);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(state_of(event), CL_COMPLETE);
    CL_OK(clReleaseEvent(event));
}

TEST(a_retired_or_empty_operation_has_an_event_too) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 1);
    for (uint64_t count = 0; count <= 1; count++) {
        clpool_op **op = new_op();
        cl_event event = NULL;
        OK(clpool_fill(buffer, 0, count, "word", 4, NULL, op, ERR));
        await(*op);
        OK(clpool_op_event(*op, 0, &event, ERR));
        CL_OK(clWaitForEvents(1, &event));
        CL_OK(clReleaseEvent(event));
    }
}

PATHS_TEST(an_operation_waits_for_every_outside_event) {
    enum { EVENTS = 12 };
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    gate *gates[EVENTS];
    cl_event events[EVENTS];
    for (size_t i = 0; i < EVENTS; i++)
        events[i] = event_of(gates[i] = shut_gate(pool));
    OK(clpool_upload(buffer, 0, LENT(words(2), WORDS),
                     CLPOOL_SUBMIT(.wait_events = events, .wait_event_count = EVENTS), NULL, ERR));
    memset(events, 0, sizeof events);
    for (size_t i = 0; i + 1 < EVENTS; i++)
        open_gate(gates[i]);
    race_then_finish(pool, gates[EVENTS - 1]);
    EXPECT_HOLDS(buffer, words(2));
}

PATHS_TEST(a_lent_source_is_not_read_before_the_outside_event_that_writes_it) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *source = words(2);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, LENT(source, WORDS), behind(barrier, NULL), NULL, ERR));
    GIVES(CLPOOL_PENDING, clpool_pool_finish(pool, 2000000, ERR));
    memcpy(source, words(3), WORD_BYTES);
    open_gate(barrier);
    EXPECT_HOLDS(buffer, words(3));
}

TEST(an_event_or_queue_of_another_context_is_refused) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.context = other_context()));
    clpool_loan_item items[] = {{.handle = new_buffer(pool, CLPOOL_UINT, 1)}};
    clpool_loan *loan = NULL;
    GIVES(CLPOOL_ERROR_ARGUMENT, touch(items[0].handle, behind(shut_gate(open_pool(NULL)), NULL), NULL));
    MENTIONS("context");
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_loan_begin(pool, CLPOOL_ARRAY(items),
                                                   &(cl_command_queue){new_queue()}, 0, NULL, &loan, ERR));
    MENTIONS("context");
    OK(touch(items[0].handle, NULL, NULL));
}

TEST(a_malformed_loan_is_refused) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 1);
    clpool_loan_item items[] = {{.handle = buffer}};
    clpool_loan *loan = NULL;
    GIVES(CLPOOL_ERROR_ARGUMENT, try_loan(pool, buffer, 4, 0, &loan));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_loan(pool, buffer, 0, 2, &loan));
    GIVES(CLPOOL_ERROR_HANDLE, try_loan(pool, new_region(pool, CLPOOL_UINT, 1).handle, 0, 0, &loan));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_loan_begin(pool, CLPOOL_ARRAY(items), NULL, 0, NULL, &loan, ERR));
    OK(touch(buffer, NULL, NULL));
}

TEST(an_event_that_has_already_failed_is_refused_and_the_pool_goes_on) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    cl_event failed = clCreateUserEvent(shared_context(), NULL);
    CL_OK(clSetUserEventStatus(failed, CL_OUT_OF_RESOURCES));
    GIVES(CLPOOL_ERROR_ARGUMENT,
          touch(buffer, CLPOOL_SUBMIT(.wait_events = &failed, .wait_event_count = 1), NULL));
    EXPECT_EQ(last_error.cl_code, CL_OUT_OF_RESOURCES);
    CL_OK(clReleaseEvent(failed));
    EXPECT_HOLDS(buffer, words(1));
}

PATHS_TEST(an_event_that_fails_later_fails_the_pool_and_the_token_returns) {
    need_work_in_flight();
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    finish(pool); /* PoCL can abort if an event fails just as earlier work ends */
    token *receipt = new_token();
    clpool_submit *submit = with_token(receipt);
    cl_event event = clCreateUserEvent(shared_context(), NULL);
    submit->wait_events = &event;
    submit->wait_event_count = 1;
    OK(clpool_download(LENT(scratch(WORD_BYTES), WORDS), buffer, 0, submit, NULL, ERR));
    CL_OK(clSetUserEventStatus(event, CL_OUT_OF_RESOURCES));
    GIVES(CLPOOL_ERROR_FAILED, clpool_pool_close(pool, ERR));
    EXPECT_RETURNED(receipt, CLPOOL_ERROR_FAILED);
    CL_OK(clReleaseEvent(event));
}

TEST(an_event_that_fails_in_a_long_list_fails_the_pool) {
    enum { EVENTS = 70 };
    need_work_in_flight();
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    finish(pool);
    cl_event events[EVENTS];
    for (size_t i = 0; i < EVENTS; i++)
        events[i] = clCreateUserEvent(shared_context(), NULL);
    OK(touch(buffer, CLPOOL_SUBMIT(.wait_events = events, .wait_event_count = EVENTS), NULL));
    for (size_t i = EVENTS; i--;)
        CL_OK(clSetUserEventStatus(events[i], i ? CL_COMPLETE : CL_OUT_OF_RESOURCES));
    GIVES(CLPOOL_ERROR_FAILED, clpool_pool_close(pool, ERR));
    for (size_t i = 0; i < EVENTS; i++)
        CL_OK(clReleaseEvent(events[i]));
}

TEST(an_event_that_fails_ahead_of_a_loan_on_the_callers_queue_fails_the_pool) {
#ifdef __SANITIZE_THREAD__
    skip_test("PoCL takes its own event locks in both orders when two commands of one queue fail");
#endif
    need_work_in_flight();
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    cl_command_queue queue = new_queue();
    finish(pool);
    cl_event event = clCreateUserEvent(shared_context(), NULL);
    OK(touch(buffer, CLPOOL_SUBMIT(.wait_events = &event, .wait_event_count = 1), NULL));
    OK(clpool_loan_end(lend(pool, buffer, &queue), NULL, NULL, ERR));
    CL_OK(clSetUserEventStatus(event, CL_OUT_OF_RESOURCES));
    GIVES(CLPOOL_ERROR_FAILED, clpool_pool_close(pool, ERR));
    CL_OK(clReleaseEvent(event));
}
