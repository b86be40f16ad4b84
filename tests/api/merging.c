/* Launches on small host arrays share their transfers. A pause would end a group, so most tests stop the
 * pool's thread while they submit. tests/layer/merging_test.c has what a pool merges unasked. */
#include "tests/support/suite.h"

/* This fills two groups and part of a third. */
enum { LAUNCHES = 40 };

#define MERGING_POOL(...) open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_MERGED, __VA_ARGS__))

/* Launch `i` adds `i` to row `i` of the input. A word between the rows of the output must stay as it is. */
typedef struct batch {
    clpool_pool *pool;
    clpool_kernel *add;
    size_t count;
    uint32_t *input, *output, *expected;
} batch;

static size_t bytes_of(const batch *work) {
    return LAUNCHES * (work->count + 1) * sizeof(uint32_t);
}

static size_t row_of(const batch *work, uint32_t i) {
    return i * (work->count + 1);
}

static batch new_batch(clpool_pool *pool, size_t count) {
    batch work = {.pool = pool, .add = kernel_named(pool, "add"), .count = count};
    work.input = noise(bytes_of(&work), 1);
    work.output = noise(bytes_of(&work), 2);
    work.expected = noise(bytes_of(&work), 2);
    for (uint32_t i = 0; i < LAUNCHES; i++)
        for (size_t at = row_of(&work, i); at < row_of(&work, i) + count; at++)
            work.expected[at] = work.input[at] + i;
    return work;
}

static clpool_status launch_from(const batch *work, uint32_t i, clpool_arg input, const clpool_submit *submit,
                                 clpool_op **op) {
    return LAUNCH(work->add, work->count, submit, op, input, UINT_ARG(i),
                  host_arg(CLPOOL_WRITE, work->output + row_of(work, i), work->count));
}

static clpool_status launch_row(const batch *work, uint32_t i, const clpool_submit *submit, clpool_op **op) {
    return launch_from(work, i, lent_arg(work->input + row_of(work, i), work->count), submit, op);
}

static void expect_rows(const batch *work, uint32_t rows) {
    EXPECT_BYTES(work->output, work->expected, row_of(work, rows) * sizeof(uint32_t));
}

static void expect_some_merged(clpool_pool *pool) {
    EXPECT(stats_of(pool).merged_launches > 0);
}

TEST(arrays_of_any_size_arrive_with_their_neighbours_untouched) {
    const size_t counts[] = {1, 31, 33, GROUP, 1000, 16 * GROUP, 17 * GROUP, 128 * KIB / sizeof(uint32_t)};
    clpool_pool *pool = MERGING_POOL();
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        note("%zu words", counts[i]);
        batch work = new_batch(pool, counts[i]);
        clpool_stats before = stats_of(pool);
        stoppage *stop = stop_pool_thread(pool);
        for (uint32_t row = 0; row < LAUNCHES; row++)
            OK(launch_row(&work, row, NULL, NULL));
        resume_pool_thread(stop);
        finish(pool);
        expect_rows(&work, LAUNCHES);
        clpool_stats stats = stats_of(pool);
        EXPECT(stats.merged_launches > before.merged_launches);
        EXPECT_EQ(stats.operations - before.operations, LAUNCHES);
        EXPECT_EQ(stats.uploaded_bytes - before.uploaded_bytes, LAUNCHES * counts[i] * sizeof(uint32_t));
        EXPECT_EQ(stats.downloaded_bytes - before.downloaded_bytes, LAUNCHES * counts[i] * sizeof(uint32_t));
        EXPECT_EQ(stats.live_bytes, 0);
    }
}

TEST(a_group_goes_through_a_ring_that_is_smaller_than_its_arrays) {
    batch work = new_batch(MERGING_POOL(.ring_bytes = 64 * KIB), 100 * GROUP);
    stoppage *stop = stop_pool_thread(work.pool);
    for (uint32_t i = 0; i < LAUNCHES; i++)
        OK(launch_row(&work, i, NULL, NULL));
    resume_pool_thread(stop);
    finish(work.pool);
    expect_rows(&work, LAUNCHES);
    expect_some_merged(work.pool);
}

TEST(a_copied_input_is_the_callers_again_while_its_group_is_open) {
    batch work = new_batch(MERGING_POOL(), 3 * GROUP);
    uint32_t *reused = scratch(work.count * sizeof *reused);
    stoppage *stop = stop_pool_thread(work.pool);
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        memcpy(reused, work.input + row_of(&work, i), work.count * sizeof *reused);
        OK(i % 3 ? launch_from(&work, i, host_arg(0, reused, work.count), NULL, NULL)
                 : launch_row(&work, i, NULL, NULL));
        memset(reused, 0, work.count * sizeof *reused);
    }
    resume_pool_thread(stop);
    finish(work.pool);
    expect_rows(&work, LAUNCHES);
    expect_some_merged(work.pool);
}

TEST(in_out_arrays_are_merged_but_wait_for_an_earlier_launch_on_them) {
    enum { ROWS = 5 };
    clpool_pool *pool = MERGING_POOL();
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint32_t *data = words(1);
    stoppage *stop = stop_pool_thread(pool);
    for (uint32_t round = 0; round < 3; round++)
        for (size_t row = 0; row < ROWS; row++)
            OK(LAUNCH(stir, GROUP, NULL, NULL, host_arg(CLPOOL_READ_WRITE, data + row * GROUP, GROUP),
                      UINT_ARG(round)));
    resume_pool_thread(stop);
    finish(pool);
    EXPECT_BYTES(data, stirred(stirred(stirred(words(1), 0), 1), 2), sizeof *data * ROWS * GROUP);
    expect_some_merged(pool);
}

TEST(each_launch_may_read_what_the_one_before_wrote) {
    clpool_pool *pool = MERGING_POOL();
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *data = words(1);
    for (size_t i = 0; i < LAUNCHES; i++) {
        clpool_arg input = i % 2 ? lent_arg(data + i * GROUP, GROUP) : host_arg(0, data + i * GROUP, GROUP);
        OK(LAUNCH(add, GROUP, NULL, NULL, input, UINT_ARG(1),
                  host_arg(CLPOOL_WRITE, data + (i + 1) * GROUP, GROUP)));
    }
    finish(pool);
    EXPECT_BYTES(data + (size_t)LAUNCHES * GROUP, added(words(1), LAUNCHES), GROUP * sizeof *data);
}

TEST(launches_that_share_a_buffer_keep_their_order_with_other_work_on_it) {
    clpool_pool *pool = MERGING_POOL();
    clpool_kernel *add = kernel_named(pool, "add");
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, GROUP);
    const uint32_t *input = words(1);
    uint32_t *outputs = scratch(WORD_BYTES);
    stoppage *stop = stop_pool_thread(pool);
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        for (uint32_t amount = 0; i % 4 == 0 && amount <= 3; amount++)
            OK(LAUNCH(add, GROUP, NULL, NULL, lent_arg(input, GROUP), UINT_ARG(i / 4 * 100 + amount),
                      buffer_arg(buffer)));
        OK(LAUNCH(add, GROUP, NULL, NULL, buffer_arg(buffer), UINT_ARG(i % 4),
                  host_arg(CLPOOL_WRITE, outputs + (size_t)i * GROUP, GROUP)));
    }
    resume_pool_thread(stop);
    finish(pool);
    for (uint32_t i = 0; i < LAUNCHES * GROUP; i++)
        EXPECT_EQ(outputs[i], input[i % GROUP] + i / GROUP / 4 * 100 + 3 + i / GROUP % 4);
    expect_some_merged(pool);
}

typedef struct arrival {
    token receipt;
    const uint32_t *output, *expected;
    bool had_arrived;
} arrival;

static void check_arrival(void *item, clpool_status status) {
    arrival *seen = item;
    seen->had_arrived = memcmp(seen->output, seen->expected, GROUP * sizeof(uint32_t)) == 0;
    count_return(&seen->receipt, status);
}

TEST(every_launch_of_a_group_has_its_own_handle_and_token) {
    batch work = new_batch(MERGING_POOL(), GROUP);
    arrival *arrivals = scratch(LAUNCHES * sizeof *arrivals);
    clpool_op **ops[LAUNCHES];
    stoppage *stop = stop_pool_thread(work.pool);
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        arrivals[i].output = work.output + row_of(&work, i);
        arrivals[i].expected = work.expected + row_of(&work, i);
        ops[i] = new_op();
        OK(launch_row(&work, i, CLPOOL_SUBMIT(.token = &arrivals[i], .release = check_arrival), ops[i]));
    }
    EXPECT_EQ(leaks_of(work.pool, 0).operations, LAUNCHES);
    resume_pool_thread(stop);
    for (uint32_t i = LAUNCHES; i-- > 0;) {
        note("launch %u", i);
        await(*ops[i]);
        EXPECT_RETURNED(&arrivals[i].receipt, CLPOOL_OK);
        EXPECT(arrivals[i].had_arrived);
        clpool_release(*ops[i]);
    }
    expect_some_merged(work.pool);
}

TEST(a_group_that_is_not_full_starts_with_no_further_call) {
    batch work = new_batch(MERGING_POOL(), GROUP);
    token *receipt = new_token();
    stoppage *stop = stop_pool_thread(work.pool);
    for (uint32_t i = 0; i < 5; i++)
        OK(launch_row(&work, i, with_token(receipt), NULL));
    resume_pool_thread(stop);
    EVENTUALLY(receipt->returns == 5);
    expect_rows(&work, 5);
    expect_some_merged(work.pool);

    OK(launch_row(&work, 5, NULL, NULL));
    EVENTUALLY(stats_of(work.pool).operations_in_flight == 0);
}

TEST(close_and_an_exported_event_each_start_an_open_group) {
    batch work = new_batch(MERGING_POOL(), GROUP);
    clpool_op **op = new_op();
    cl_event event = NULL;
    stoppage *stop = stop_pool_thread(work.pool);
    for (uint32_t i = 0; i < 3; i++)
        OK(launch_row(&work, i, NULL, i == 2 ? op : NULL));
    OK(clpool_op_event(*op, patience_ns(), &event, ERR));
    CL_OK(clWaitForEvents(1, &event));
    CL_OK(clReleaseEvent(event));
    for (uint32_t i = 3; i < 6; i++)
        OK(launch_row(&work, i, NULL, NULL));
    resume_pool_thread(stop);
    OK(clpool_pool_close(work.pool, ERR));
    expect_rows(&work, 6);
    expect_some_merged(work.pool);
}

/* The launches differ only in their buffer, or in their events. */
TEST(a_launch_that_must_wait_holds_up_none_of_its_kind) {
    clpool_pool *pool = MERGING_POOL();
    clpool_kernel *add = kernel_named(pool, "add");
    clpool_buffer *ready = buffer_of_words(pool, words(1));
    clpool_buffer *late = buffer_of_words(pool, words(2));
    uint32_t *outputs = scratch(WORD_BYTES);
    token *passed = new_token();
    token *held = new_token();
    gate *barrier = shut_gate(pool);
    stoppage *stop = stop_pool_thread(pool);
    OK(clpool_upload(late, 0, COPIED(words(1), WORDS), behind(barrier, NULL), NULL, ERR));
    for (size_t i = 0; i < 11; i++) {
        const clpool_submit *submit = i == 7 ? behind(barrier, held) : with_token(i == 3 ? held : passed);
        OK(LAUNCH(add, GROUP, submit, NULL, buffer_arg(i == 3 ? late : ready), UINT_ARG(1),
                  host_arg(CLPOOL_WRITE, outputs + i * GROUP, GROUP)));
    }
    resume_pool_thread(stop);
    EVENTUALLY(passed->returns == 9);
    EXPECT_EQ(held->returns, 0);
    race_then_finish(pool, barrier);
    size_t row_bytes = GROUP * sizeof *outputs;
    EXPECT_BYTES(outputs, repeated(added(words(1), 1), row_bytes, 11 * row_bytes), 11 * row_bytes);
    expect_some_merged(pool);
}

TEST(no_budget_that_has_room_for_one_launch_refuses_it) {
    enum { ROW_WORDS = 16 * GROUP, LAUNCH_BYTES = 2 * ROW_WORDS * sizeof(uint32_t) };
    for (uint64_t budget = LAUNCH_BYTES; budget <= 1024 * (uint64_t)LAUNCH_BYTES; budget *= 4) {
        note("a budget of %zu", (size_t)budget);
        batch work = new_batch(MERGING_POOL(.budget = budget), ROW_WORDS);
        for (uint32_t i = 0; i < LAUNCHES; i++)
            OK(launch_row(&work, i, NULL, NULL));
        /* The seats of a group that is still open are no reason to refuse the whole budget. */
        new_buffer(work.pool, CLPOOL_UCHAR, budget);
        finish(work.pool);
        expect_rows(&work, LAUNCHES);
        EXPECT(stats_of(work.pool).peak_reserved_bytes <= budget);
    }
}

static void expect_at_most_five_in_flight(clpool_pool *pool) {
    batch work = new_batch(pool, GROUP);
    stoppage *stop = stop_pool_thread(pool);
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        clpool_arg input = host_arg(0, work.input + row_of(&work, i), GROUP);
        clpool_status status = launch_from(&work, i, input, without_waiting(NULL), NULL);
        if (status != CLPOOL_OK) {
            EXPECT_EQ(status, CLPOOL_WOULD_BLOCK);
            resume_pool_thread(stop);
            OK(launch_from(&work, i, input, NULL, NULL));
        }
        EXPECT_WITHIN(stats_of(pool).operations_in_flight, 0, 5);
    }
    resume_pool_thread(stop);
    finish(pool);
    expect_rows(&work, LAUNCHES);
    expect_some_merged(pool);
}

TEST(each_launch_of_a_group_counts_against_the_limits_of_work_in_flight) {
    expect_at_most_five_in_flight(MERGING_POOL(.max_operations = 5));
    expect_at_most_five_in_flight(MERGING_POOL(.max_copied_bytes = 5 * sizeof(uint32_t) * GROUP));
    expect_at_most_five_in_flight(MERGING_POOL(.max_lent_bytes = 5 * sizeof(uint32_t) * GROUP));
}

TEST(large_arrays_debug_modes_and_a_single_compute_stream_are_not_merged) {
    const batch batches[] = {new_batch(MERGING_POOL(), 128 * KIB / sizeof(uint32_t) + GROUP),
                             new_batch(MERGING_POOL(.debug = CLPOOL_DEBUG_GUARD), GROUP),
                             new_batch(MERGING_POOL(.debug = CLPOOL_DEBUG_LENT), GROUP),
                             new_batch(MERGING_POOL(.compute_streams = 1), GROUP)};
    for (const batch *work = batches; work < batches + COUNT_OF(batches); work++) {
        note("pool %td", work - batches);
        stoppage *stop = stop_pool_thread(work->pool);
        for (uint32_t i = 0; i < 4; i++)
            OK(launch_row(work, i, NULL, NULL));
        resume_pool_thread(stop);
        finish(work->pool);
        expect_rows(work, 4);
        EXPECT_EQ(stats_of(work->pool).merged_launches, 0);
    }
}
