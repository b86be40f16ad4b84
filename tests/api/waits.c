/* Polling and waiting: for one operation, for all or any of several, and for a pool. */
#include <signal.h>

#include "tests/support/suite.h"

enum { TIMEOUT_NS = 5000000 };

/* An operation in a pool of its own, in flight until its gate opens. */
typedef struct held_op {
    clpool_pool *pool;
    gate *barrier;
    clpool_op *op;
    uint32_t *result;
} held_op;

static held_op hold_download(void) {
    held_op held = {.pool = open_pool(NULL), .result = scratch(WORD_BYTES)};
    clpool_buffer *buffer = buffer_of_words(held.pool, words(1));
    held.barrier = shut_gate(held.pool);
    OK(clpool_download(INTO(held.result, WORDS), buffer, 0, behind(held.barrier, NULL), &held.op, ERR));
    keep(held.op);
    return held;
}

#define TIMES_OUT(call)                                                                                      \
    do {                                                                                                     \
        uint64_t start = now_ns();                                                                           \
        GIVES(CLPOOL_PENDING, call);                                                                         \
        EXPECT(now_ns() - start >= TIMEOUT_NS);                                                              \
    } while (0)

PATHS_TEST(a_wait_lasts_its_timeout_and_may_be_repeated) {
    held_op held = hold_download();
    uint64_t index = 0;
    GIVES(CLPOOL_PENDING, clpool_op_poll(held.op, ERR));
    GIVES(CLPOOL_PENDING, clpool_op_wait(held.op, 0, ERR));
    TIMES_OUT(clpool_op_wait(held.op, TIMEOUT_NS, ERR));
    TIMES_OUT(clpool_op_wait_all(&held.op, 1, TIMEOUT_NS, ERR));
    TIMES_OUT(clpool_op_wait_any(&held.op, 1, TIMEOUT_NS, &index, ERR));
    TIMES_OUT(clpool_pool_finish(held.pool, TIMEOUT_NS, ERR));

    open_gate_soon(held.barrier);
    OK(clpool_op_wait(held.op, CLPOOL_FOREVER - 1, ERR));
    EXPECT_BYTES(held.result, words(1), WORD_BYTES);
    OK(clpool_op_wait(held.op, 0, ERR));
    OK(clpool_op_poll(held.op, ERR));
}

PATHS_TEST(wait_any_finds_the_one_that_retires_in_any_pool) {
    held_op held[] = {hold_download(), hold_download(), hold_download()};
    clpool_op *ops[] = {held[0].op, held[1].op, held[2].op};
    for (uint64_t next = 3; next-- > 0;) {
        uint64_t index = 99;
        open_gate_soon(held[next].barrier);
        OK(clpool_op_wait_any(ops, next + 1, patience_ns(), &index, ERR));
        EXPECT_EQ(index, next);
        EXPECT_BYTES(held[next].result, words(1), WORD_BYTES);
        OK(clpool_op_wait_any(ops, 3, 0, &index, ERR));
        EXPECT_EQ(index, next);
    }
}

/* The second pool has too many spare slots, so it gives back that of its operation, which the first takes. */
static void hand_slot_to_first_pool(const held_op held[2]) {
    enum { VIEWS = 4000 };
    clpool_buffer **views = scratch(VIEWS * sizeof(clpool_buffer *));
    clpool_buffer *giver = new_buffer(held[1].pool, CLPOOL_UINT, 1);
    clpool_buffer *taker = new_buffer(held[0].pool, CLPOOL_UINT, 1);
    for (size_t i = 0; i < VIEWS; i++)
        OK(clpool_buffer_view(giver, 0, 0, 1, NULL, &views[i], ERR));
    for (size_t i = 0; i < VIEWS; i++) {
        clpool_release(views[i]);
        if (i == VIEWS / 2)
            clpool_release(held[1].op);
    }
    for (size_t i = 0; i < VIEWS; i++)
        new_view(taker, 0, 0, 1);
}

static void wait_or_release(unsigned index, void *shared) {
    const held_op *held = shared;
    if (index == 1) {
        hand_slot_to_first_pool(held);
        return;
    }
    clpool_op *ops[] = {held[0].op, held[1].op};
    clpool_status status = CLPOOL_PENDING;
    for (uint64_t since = now_ns(); status == CLPOOL_PENDING && now_ns() - since < patience_ns();)
        status = clpool_op_wait_any(ops, 2, 1, &(uint64_t){0}, ERR);
    EXPECT_EQ(status, CLPOOL_ERROR_HANDLE);
    BLAMES(1, "stale");
}

TEST(wait_any_names_a_handle_of_another_pool_that_is_released_meanwhile) {
    held_op held[] = {hold_download(), hold_download()};
    run_threads(2, wait_or_release, held);
    open_gate(held[1].barrier);
    finish(held[1].pool);
    EXPECT_BYTES(held[1].result, words(1), WORD_BYTES);
    GIVES(CLPOOL_PENDING, clpool_op_poll(held[0].op, ERR));
}

PATHS_TEST(wait_all_needs_every_operation_of_every_pool) {
    held_op first = hold_download();
    held_op second = hold_download();
    clpool_op *ops[] = {first.op, second.op, first.op};
    open_gate(first.barrier);
    await(first.op);
    GIVES(CLPOOL_PENDING, clpool_op_wait_all(ops, 3, TIMEOUT_NS, ERR));
    open_gate_soon(second.barrier);
    OK(clpool_op_wait_all(ops, 3, CLPOOL_FOREVER, ERR));
    EXPECT_BYTES(second.result, words(1), WORD_BYTES);
}

TEST(lists_of_operations_may_be_long_and_a_bad_entry_is_named) {
    enum { OPS = 1000 };
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 1);
    clpool_op *ops[OPS];
    uint64_t index = OPS;
    for (size_t i = 0; i < OPS; i++) {
        OK(touch(buffer, NULL, &ops[i]));
        keep(ops[i]);
    }
    OK(clpool_op_wait_any(ops, OPS, patience_ns(), &index, ERR));
    OK(clpool_op_poll(ops[index], ERR));
    OK(clpool_op_wait_all(ops, OPS, patience_ns(), ERR));
    EXPECT_EQ(stats_of(pool).operations_in_flight, 0);

    OK(clpool_op_wait_all(NULL, 0, 0, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_op_wait_any(ops, 0, 0, &index, ERR));
    clpool_release(ops[7]);
    GIVES(CLPOOL_ERROR_HANDLE, clpool_op_wait_all(ops, OPS, 0, ERR));
    EXPECT_EQ(last_error.argument, 7);
}

PATHS_TEST(waiting_for_an_operation_does_not_wait_for_later_ones) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *result = scratch(WORD_BYTES);
    clpool_op **earlier = new_op();
    gate *first = shut_gate(pool);
    OK(clpool_download(INTO(result, WORDS), buffer, 0, behind(first, NULL), earlier, ERR));
    OK(clpool_download(INTO(scratch(WORD_BYTES), WORDS), buffer, 0, behind(shut_gate(pool), NULL), NULL,
                       ERR));
    open_gate_soon(first);
    await(*earlier);
    EXPECT_BYTES(result, words(1), WORD_BYTES);
    EXPECT_EQ(stats_of(pool).operations_in_flight, 1);
}

static void wait_in_some_way(unsigned index, void *shared) {
    held_op *held = shared;
    if (index % 3 == 0)
        await(held->op);
    else if (index % 3 == 1)
        finish(held->pool);
    else
        OK(clpool_op_wait_any(&held->op, 1, patience_ns(), &(uint64_t){0}, ERR));
    EXPECT_BYTES(held->result, words(1), WORD_BYTES);
}

PATHS_TEST(every_thread_that_waits_is_woken) {
    held_op held = hold_download();
    open_gate_soon(held.barrier);
    run_threads(6, wait_in_some_way, &held);
}

static void ignore_signal(int number) {
    (void)number;
}

typedef struct pestering {
    held_op held;
    pthread_t waiter;
    atomic_bool waiting;
    atomic_bool sent;
} pestering;

static void wait_or_signal(unsigned index, void *shared) {
    pestering *scene = shared;
    if (index == 0) {
        scene->waiter = pthread_self();
        scene->waiting = true;
        await(scene->held.op);
        EXPECT(scene->sent);
        return;
    }
    EVENTUALLY(scene->waiting);
    int signals = 0;
    EVENTUALLY(pthread_kill(scene->waiter, SIGUSR2) == 0 && ++signals == 30);
    scene->sent = true;
    open_gate(scene->held.barrier);
}

/* Runtimes with a garbage collector or a profiler send signals all the time. */
TEST(signals_do_not_cut_a_wait_short) {
    pestering scene = {.held = hold_download()};
    struct sigaction before;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = ignore_signal}, &before);
    run_threads(2, wait_or_signal, &scene);
    sigaction(SIGUSR2, &before, NULL);
}
