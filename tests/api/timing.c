/* The device's times for each operation. Nothing here says how long anything may take. */
#include "tests/support/outside.h"
#include "tests/support/suite.h"

enum { UPLOAD = 1, KERNEL = 2, DOWNLOAD = 4, COPY = 8 };

static clpool_pool *open_timed_pool(void) {
    return open_pool(CLPOOL_CONFIG(.timing = 1));
}

static clpool_times times_of(clpool_op *op) {
    clpool_times times = {.size = sizeof times};
    OK(clpool_op_times(op, wait_timeout_ns(), &times, ERR));
    return times;
}

static unsigned kinds_in(clpool_times times) {
    return (times.upload_ns ? UPLOAD : 0U) | (times.kernel_ns ? KERNEL : 0U) |
           (times.download_ns ? DOWNLOAD : 0U) | (times.copy_ns ? COPY : 0U);
}

static clpool_times expect_kinds(clpool_op *op, unsigned kinds, clpool_times *sums) {
    clpool_times times = times_of(op);
    EXPECT_EQ(kinds_in(times), kinds);
    EXPECT(times.kernel_ns <= times.ended_ns - times.started_ns && times.started_ns < times.ended_ns);
    sums->upload_ns += times.upload_ns;
    sums->kernel_ns += times.kernel_ns;
    sums->download_ns += times.download_ns;
    sums->copy_ns += times.copy_ns;
    return times;
}

PATHS_TEST(each_operation_has_the_times_of_its_own_commands_and_the_statistics_add_them_up) {
    clpool_pool *pool = open_timed_pool();
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *from = new_buffer(pool, CLPOOL_UINT, WORDS);
    clpool_buffer *to = new_buffer(pool, CLPOOL_UINT, WORDS);
    uint32_t *result = scratch(WORD_BYTES);
    clpool_op **ops[] = {new_op(), new_op(), new_op(), new_op(), new_op()};
    OK(clpool_upload(from, 0, LENT(words(1), WORDS), NULL, ops[0], ERR));
    OK(LAUNCH(stir, WORDS, NULL, ops[1], buffer_arg(from), UINT_ARG(1)));
    OK(clpool_copy(to, 0, from, 0, WORDS, NULL, ops[2], ERR));
    OK(clpool_download(INTO(result, WORDS), to, 0, NULL, ops[3], ERR));
    OK(LAUNCH(stir, WORDS, NULL, ops[4], host_arg(CLPOOL_READ_WRITE, result, WORDS), UINT_ARG(2)));

    const unsigned kinds[] = {UPLOAD, KERNEL, COPY, DOWNLOAD, UPLOAD | KERNEL | DOWNLOAD};
    clpool_times sums = {0};
    uint64_t last_start = 0;
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        note("operation %zu", i);
        clpool_times times = expect_kinds(*ops[i], kinds[i], &sums);
        EXPECT(times.started_ns > last_start);
        last_start = times.started_ns;
    }
    EXPECT_BYTES(result, stirred(stirred(words(1), 1), 2), WORD_BYTES);
    clpool_stats stats = stats_of(pool);
    EXPECT(stats.upload_ns == sums.upload_ns && stats.kernel_ns == sums.kernel_ns);
    EXPECT(stats.download_ns == sums.download_ns && stats.copy_ns == sums.copy_ns);
}

ROUTES_TEST(small_launches_each_have_their_own_kernel_time_on_every_route) {
    enum { LAUNCHES = 16 };
    clpool_pool *pool = open_timed_pool();
    clpool_kernel *add = kernel_named(pool, "add");
    const uint32_t *input = words(1);
    uint32_t *output = scratch(WORD_BYTES);
    clpool_op **ops[LAUNCHES];
    for (size_t i = 0; i < LAUNCHES; i++)
        OK(LAUNCH(add, GROUP, NULL, ops[i] = new_op(), lent_arg(input + i * GROUP, GROUP), UINT_ARG(1),
                  host_arg(CLPOOL_WRITE, output + i * GROUP, GROUP)));
    uint64_t sum = 0;
    for (size_t i = 0; i < LAUNCHES; i++) {
        EXPECT(times_of(*ops[i]).kernel_ns > 0);
        sum += times_of(*ops[i]).kernel_ns;
    }
    EXPECT_EQ(stats_of(pool).kernel_ns, sum);
    EXPECT_BYTES(output, added(input, 1), sizeof *output * LAUNCHES * GROUP);
}

TEST(times_are_waited_for_and_outlive_the_work_and_the_pool) {
    clpool_pool *pool = open_timed_pool();
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_op **op = new_op();
    clpool_times times = {.size = sizeof times};
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, behind(barrier, NULL), op, buffer_arg(buffer), UINT_ARG(1)));
    GIVES(CLPOOL_PENDING, clpool_op_times(*op, 0, &times, ERR));
    open_gate_soon(barrier);
    times = times_of(*op);
    EXPECT_EQ(kinds_in(times), KERNEL);
    for (int i = 0; i < 100; i++)
        OK(touch(buffer, NULL, NULL));
    OK(clpool_pool_close(pool, ERR));
    clpool_release(pool);
    clpool_times later = times_of(*op);
    EXPECT_BYTES(&later, &times, sizeof times);
    clpool_release(*op);
    GIVES(CLPOOL_ERROR_HANDLE, clpool_op_times(*op, 0, &times, ERR));
}

TEST(an_operation_with_no_command_took_no_time) {
    clpool_pool *pool = open_timed_pool();
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    clpool_op **ops[] = {new_op(), new_op()};
    OK(clpool_upload(buffer, 0, COPIED(words(1), 0), NULL, ops[0], ERR));
    OK(clpool_loan_end(lend(pool, buffer, &(cl_command_queue){NULL}), NULL, ops[1], ERR));
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        clpool_times times = times_of(*ops[i]);
        EXPECT_BYTES(&times, &(clpool_times){.size = sizeof times}, sizeof times);
    }
}

TEST(timing_is_off_unless_it_is_asked_for) {
    clpool_times times = {.size = sizeof times};
    clpool_op **ops[] = {new_op(), new_op()};
    clpool_pool *pool = open_pool(NULL);
    OK(touch(new_buffer(pool, CLPOOL_UINT, 1), NULL, ops[0]));
    GIVES(CLPOOL_ERROR_UNSUPPORTED, clpool_op_times(*ops[0], patience_ns(), &times, ERR));
    MENTIONS("CLPOOL_TIMING");
    finish(pool);
    EXPECT_EQ(stats_of(pool).copy_ns, 0);

    set_variable("CLPOOL_TIMING", "on");
    OK(touch(new_buffer(open_pool(NULL), CLPOOL_UINT, 1), NULL, ops[1]));
    EXPECT(times_of(*ops[1]).ended_ns > 0);
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_op_times(*ops[1], 0, NULL, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_op_times(*ops[1], 0, &(clpool_times){0}, ERR));
}

TEST(a_failed_operation_gives_its_failure_and_no_times) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD, .timing = 1));
    clpool_op **op = new_op();
    clpool_times times = {.size = sizeof times};
    OK(LAUNCH(kernel_named(pool, "poke"), 1, NULL, op, buffer_arg(new_buffer(pool, CLPOOL_UINT, 1)),
              VALUE_ARG(CLPOOL_LONG, int64_t, 1)));
    GIVES(CLPOOL_ERROR_CORRUPT, clpool_op_times(*op, patience_ns(), &times, ERR));
    EXPECT_EQ(times.ended_ns, 0);
}
