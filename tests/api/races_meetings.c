/* Meetings of threads, pools and outside code that each need a particular order to go wrong. */
#include "tests/support/outside.h"
#include "tests/support/suite.h"

enum { ADOPTIONS = 200, MOST_RETAINED = 32, FINISHERS = 15 };

static clpool_buffer *adopted(clpool_pool *pool, cl_mem memory) {
    clpool_buffer *buffer = adopt(pool, memory, CLPOOL_UINT, NULL);
    CL_OK(clReleaseMemObject(memory));
    return buffer;
}

static void CL_CALLBACK count_destruction(cl_mem memory, void *count) {
    (void)memory;
    ++*(atomic_int *)count;
}

TEST(a_pool_that_never_rests_lets_go_of_adopted_memory) {
    static atomic_int destroyed; /* a driver may call back after the test has ended */
    clpool_pool *pool = open_pool(NULL);
    uint32_t *data = words(1);
    for (int made = 0; made < ADOPTIONS; made++) {
        cl_mem memory = memory_with(shared_context(), data);
        CL_OK(clSetMemObjectDestructorCallback(memory, count_destruction, &destroyed));
        clpool_buffer *buffer = adopted(pool, memory);
        OK(touch(buffer, NULL, NULL));
        clpool_release(buffer);
        finish(pool);
    }
    EXPECT(ADOPTIONS - destroyed <= MOST_RETAINED);
}

PATHS_TEST(a_copy_between_pools_reads_its_source_after_the_outside_events) {
    clpool_pool *receiver = open_pool(NULL);
    cl_mem memory = memory_with(shared_context(), words(1));
    clpool_buffer *from = adopted(open_pool(NULL), memory);
    clpool_buffer *to = buffer_of_words(receiver, words(2));
    gate *barrier = shut_gate(receiver);
    cl_event written = NULL;
    CL_OK(clEnqueueWriteBuffer(new_queue(), memory, CL_FALSE, 0, WORD_BYTES, words(3), 1,
                               &(cl_event){event_of(barrier)}, &written));
    OK(clpool_copy(to, 0, from, 0, WORDS, CLPOOL_SUBMIT(.wait_events = &written, .wait_event_count = 1), NULL,
                   ERR));
    CL_OK(clReleaseEvent(written));
    open_gate_soon(barrier);
    EXPECT_HOLDS(to, words(3));
}

ROUTES_TEST(an_upload_does_not_overtake_one_that_awaits_the_same_source) {
    clpool_pool *pool = open_pool(NULL);
    cl_mem memory = memory_with(shared_context(), words(3));
    clpool_buffer *first = buffer_of_words(pool, words(2));
    clpool_buffer *second = buffer_of_words(pool, words(2));
    uint32_t *source = words(1);
    gate *barrier = shut_gate(pool);
    cl_event written = NULL;
    CL_OK(clEnqueueReadBuffer(new_queue(), memory, CL_FALSE, 0, WORD_BYTES, source, 1,
                              &(cl_event){event_of(barrier)}, &written));
    OK(clpool_upload(first, 0, LENT(source, WORDS),
                     CLPOOL_SUBMIT(.wait_events = &written, .wait_event_count = 1), NULL, ERR));
    OK(clpool_upload(second, 0, LENT(source, WORDS), NULL, NULL, ERR));
    open_gate_soon(barrier);
    EXPECT_HOLDS(second, words(3));
    CL_OK(clReleaseEvent(written));
    CL_OK(clReleaseMemObject(memory));
}

struct errand {
    clpool_buffer *target;
    clpool_status outcome;
    atomic_bool done;
};

static void fill_target(void *shared, clpool_status status) {
    (void)status;
    struct errand *errand = shared;
    errand->outcome = clpool_fill(errand->target, 0, 1, "word", 4, NULL, NULL, NULL);
    errand->done = true;
}

TEST(a_release_function_does_not_wait_for_room_in_another_pool) {
    clpool_pool *full = open_pool(CLPOOL_CONFIG(.max_operations = 1));
    struct errand *errand = scratch(sizeof *errand);
    errand->target = new_buffer(full, CLPOOL_UINT, 1);
    finish(full);
    OK(touch(errand->target, behind(shut_gate(full), NULL), NULL));
    OK(clpool_pool_notify(open_pool(NULL), CLPOOL_WHEN_FINISHED, errand, fill_target, ERR));
    EVENTUALLY(errand->done);
    EXPECT_EQ(errand->outcome, CLPOOL_WOULD_BLOCK);
}

struct crowd {
    clpool_pool *pool;
    atomic_int arrived;
};

static void finish_or_close(unsigned index, void *shared) {
    struct crowd *crowd = shared;
    if (index == FINISHERS) {
        EVENTUALLY(crowd->arrived == FINISHERS);
        OK(clpool_pool_close(crowd->pool, ERR));
        return;
    }
    crowd->arrived++;
    clpool_status status = CLPOOL_OK;
    for (uint64_t since = now_ns(); status == CLPOOL_OK && now_ns() - since < patience_ns();)
        status = clpool_pool_finish(crowd->pool, CLPOOL_FOREVER, ERR);
    EXPECT_EQ(status, CLPOOL_ERROR_CLOSED);
}

TEST(threads_that_keep_finishing_do_not_hold_up_a_close) {
    run_threads(FINISHERS + 1, finish_or_close, &(struct crowd){.pool = open_pool(NULL)});
}
