/* Loans that give each view a cl_mem of its own, and the guard behind a loan. */
#include "tests/support/outside.h"
#include "tests/support/suite.h"

enum { PART = 1000, PART_BYTES = PART * sizeof(uint32_t) };

static uint64_t aligned_start(void) {
    return 64 * test_device()->alignment_bytes / sizeof(uint32_t);
}

static clpool_status try_loan(clpool_pool *pool, clpool_loan_item *items, uint32_t count,
                              cl_command_queue *queue, clpool_loan **loan) {
    clpool_status status =
        clpool_loan_begin(pool, items, count, sizeof *items, queue, CLPOOL_NO_OFFSETS, "fft", loan, ERR);
    keep(*loan);
    return status;
}

static void scribble(cl_command_queue queue, cl_mem memory, size_t offset, size_t bytes) {
    CL_OK(clEnqueueWriteBuffer(queue, memory, CL_FALSE, offset, bytes, repeated("lent", 4, bytes), 0, NULL,
                               NULL));
}

/* The borrower copies the first half of one view to another, while the source has yet to be uploaded. */
static void copy_between_views(clpool_pool *pool, uint64_t start, cl_command_queue queue, bool is_released) {
    clpool_buffer *from = buffer_of_words(pool, words(1));
    clpool_buffer *to = buffer_of_words(pool, words(2));
    clpool_loan_item items[] = {{.handle = new_view(from, start, 0, PART), .access = CLPOOL_READ},
                                {.handle = new_view(to, 2 * start, 0, PART), .access = CLPOOL_WRITE}};
    clpool_loan *loan = NULL;
    uint32_t *result = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(from, 0, LENT(words(3), WORDS), behind(barrier, NULL), NULL, ERR));
    OK(try_loan(pool, items, COUNT_OF(items), &queue, &loan));
    EXPECT(items[0].offset_bytes == 0 && items[1].offset_bytes == 0);
    CL_OK(clEnqueueCopyBuffer(queue, items[0].memory, items[1].memory, 0, 0, PART_BYTES / 2, 0, NULL, NULL));
    if (is_released)
        clpool_release(loan);
    else
        OK(clpool_loan_end(loan, NULL, NULL, ERR));
    OK(clpool_download(INTO(result, WORDS), to, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);

    uint32_t *expected = words(2);
    memcpy(expected + 2 * start, words(3) + start, PART_BYTES / 2);
    EXPECT_BYTES(result, expected, WORD_BYTES);
    EXPECT_EQ(stats_of(pool).requested_bytes, 2 * WORD_BYTES);
}

PATHS_TEST(a_view_that_starts_anywhere_is_lent_with_no_offset) {
    const uint64_t starts[] = {0, 3, aligned_start()};
    for (unsigned way = 0; way < 4 * COUNT_OF(starts); way++) {
        note("way %u", way);
        copy_between_views(open_pool(CLPOOL_CONFIG(.debug = way % 5 ? 0 : CLPOOL_DEBUG_GUARD)),
                           starts[way / 4], way & 1 ? new_queue() : NULL, way & 2);
    }
}

TEST(items_that_are_the_same_view_share_their_cl_mem) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_loan_item items[] = {{.handle = new_view(buffer, 3, 0, PART), .access = CLPOOL_READ},
                                {.handle = new_view(buffer, 3, 0, PART), .access = CLPOOL_WRITE}};
    cl_command_queue queue = NULL;
    clpool_loan *loan = NULL;
    OK(try_loan(pool, items, COUNT_OF(items), &queue, &loan));
    EXPECT(items[0].memory == items[1].memory);
    scribble(queue, items[1].memory, 0, PART_BYTES);
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    EXPECT_HOLDS(items[0].handle, repeated("lent", 4, PART_BYTES));
}

TEST(items_may_overlap_in_part_only_if_they_are_read) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_loan_item items[] = {{.handle = buffer, .access = CLPOOL_READ},
                                {.handle = new_view(buffer, 3, 0, PART)}};
    cl_command_queue queue = NULL;
    clpool_loan *loan = NULL;
    uint32_t *result = scratch(PART_BYTES);
    GIVES(CLPOOL_ERROR_RANGE, try_loan(pool, items, COUNT_OF(items), &queue, &loan));
    BLAMES(1, "overlaps item 0");
    items[1].access = CLPOOL_READ;
    OK(try_loan(pool, items, COUNT_OF(items), &queue, &loan));
    CL_OK(clEnqueueReadBuffer(queue, items[1].memory, CL_TRUE, 0, PART_BYTES, result, 0, NULL, NULL));
    EXPECT_BYTES(result, words(1) + 3, PART_BYTES);
}

TEST(a_copy_that_does_not_fit_is_refused_and_nothing_stays_lent) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = WORD_BYTES + PART_BYTES));
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_loan_item items[] = {{.handle = new_view(buffer, 3, 0, PART + 1)}};
    cl_command_queue queue = NULL;
    clpool_loan *loan = NULL;
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_loan(pool, items, 1, &queue, &loan));
    EXPECT_HOLDS(buffer, words(1));
    items[0].handle = new_view(buffer, 3, 0, PART);
    OK(try_loan(pool, items, 1, &queue, &loan));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY,
          clpool_buffer_acquire(pool, CLPOOL_UINT, PART, 0, NULL, &(clpool_buffer *){NULL}, ERR));
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    new_buffer(pool, CLPOOL_UINT, PART);
}

TEST(the_end_of_a_loan_retires_once_its_copy_has_gone_back) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.timing = 1));
    clpool_loan_item items[] = {{.handle = new_view(buffer_of_words(pool, words(1)), 3, 0, PART)}};
    clpool_loan *loan = NULL;
    clpool_op **op = new_op();
    clpool_times times = {.size = sizeof times};
    OK(try_loan(pool, items, 1, &(cl_command_queue){NULL}, &loan));
    OK(clpool_loan_end(loan, NULL, op, ERR));
    OK(clpool_op_times(*op, patience_ns(), &times, ERR));
    EXPECT(on_oclgrind() ? times.ended_ns > 0 : times.copy_ns > 0); /* Its clock counts microseconds. */
}

TEST(a_lent_copy_outlives_the_close_of_its_pool) {
    clpool_pool *pool = open_pool(NULL);
    clpool_loan_item items[] = {{.handle = new_view(buffer_of_words(pool, words(1)), 3, 0, PART)}};
    cl_command_queue queue = new_queue();
    clpool_loan *loan = NULL;
    uint32_t *result = scratch(PART_BYTES);
    OK(try_loan(pool, items, 1, &queue, &loan));
    OK(clpool_pool_close(pool, ERR));
    CL_OK(clEnqueueReadBuffer(queue, items[0].memory, CL_TRUE, 0, PART_BYTES, result, 0, NULL, NULL));
    EXPECT_BYTES(result, words(1) + 3, PART_BYTES);
}

/* The borrower fills its item, and then writes one word more. */
static void expect_overrun_caught(clpool_pool *pool, clpool_buffer *victim, uint32_t flags,
                                  bool is_released) {
    for (size_t excess = 0; excess <= sizeof(uint32_t); excess += sizeof(uint32_t)) {
        clpool_loan_item items[] = {{.handle = new_buffer(pool, CLPOOL_UINT, 1)}, {.handle = victim}};
        cl_command_queue queue = NULL;
        clpool_loan *loan = NULL;
        OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, flags, "fft", &loan, ERR));
        scribble(queue, items[1].memory, items[1].offset_bytes, PART_BYTES + excess);
        if (is_released)
            clpool_release(loan);
        else
            OK(clpool_loan_end(loan, NULL, NULL, ERR));
        if (!excess)
            EXPECT_HOLDS(victim, repeated("lent", 4, PART_BYTES));
    }
    GIVES(CLPOOL_ERROR_CORRUPT, clpool_pool_finish(pool, patience_ns(), ERR));
    BLAMES(1, "item 1 of a loan (fft)");
}

TEST(the_guard_catches_a_borrower_that_overruns_a_buffer_or_a_view_of_its_own) {
    const uint64_t starts[] = {3, aligned_start()};
    for (int is_released = 0; is_released < 2; is_released++) {
        clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD));
        expect_overrun_caught(pool, new_buffer(pool, CLPOOL_UINT, PART), 0, is_released);
        pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD));
        expect_overrun_caught(pool, new_view(buffer_of_words(pool, words(1)), starts[is_released], 0, PART),
                              CLPOOL_NO_OFFSETS, is_released);
    }
}

/* The guard of a loan that is merely released comes back through a ring, though no operation is in flight. */
TEST(a_trim_leaves_the_ring_to_the_guard_of_a_released_loan) {
    clpool_pool *pool =
        open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD, .transfer = CLPOOL_TRANSFER_STAGED));
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    cl_command_queue queue = new_queue();
    EXPECT_HOLDS(buffer, words(1));
    clpool_loan *loan = lend(pool, buffer, &queue);
    finish(pool);
    gate *barrier = shut_gate(pool);
    CL_OK(clEnqueueBarrierWithWaitList(queue, 1, &(cl_event){event_of(barrier)}, NULL));
    uint64_t staged = stats_of(pool).staged_bytes;
    clpool_release(loan);
    EVENTUALLY(stats_of(pool).staged_bytes == staged + CLPOOL_GUARD_BYTES);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT(stats_of(pool).ring_bytes > 0);
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(buffer, words(1));
}
