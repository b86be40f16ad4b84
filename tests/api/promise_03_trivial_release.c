/* Promise 3: a release never waits and runs no user code, from any thread, in any order, twice or on null. */
#include "tests/support/suite.h"

TEST(null_stale_and_invented_handles_are_ignored) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *stale = new_buffer(pool, CLPOOL_UINT, WORDS);
    clpool_release(stale);
    clpool_buffer *heir = buffer_of_words(pool, words(1));
    clpool_release(stale);
    clpool_release(NULL);
    clpool_release(&stale);
    EXPECT_HOLDS(heir, words(1));
    EXPECT_EQ(leaks_of(pool, 0).buffers, 1);
}

/* Releases the handles in the order that has this number among all `count` factorial. */
static void release_in_order(void **handles, unsigned count, unsigned order) {
    for (unsigned left = count; left > 0; order /= left--) {
        clpool_release(handles[order % left]);
        handles[order % left] = handles[left - 1];
    }
}

PATHS_TEST(pool_buffer_kernel_and_operation_go_in_any_order_with_work_pending) {
    const uint32_t *input = words(1);
    const uint32_t *expected = added(input, 9);
    cl_uint references = context_references();
    for (unsigned order = 0; order < 24; order++) {
        note("order %u", order);
        clpool_pool *pool = open_pool(NULL);
        clpool_kernel *add = kernel_named(pool, "add");
        clpool_buffer *buffer = buffer_of_words(pool, input);
        uint32_t *result = scratch(WORD_BYTES);
        token *receipt = new_token();
        clpool_op *op = NULL;
        gate *barrier = shut_gate(pool);
        OK(LAUNCH(add, GROUP, behind(barrier, receipt), &op, buffer_arg(buffer), UINT_ARG(9),
                  host_arg(CLPOOL_WRITE, result, GROUP)));
        release_in_order((void *[]){pool, buffer, add, op}, 4, order);
        EXPECT_EQ(receipt->returns, 0);

        open_gate(barrier);
        EVENTUALLY(context_references() <= references && receipt->returns);
        EXPECT_RETURNED(receipt, CLPOOL_OK);
        EXPECT_BYTES(result, expected, GROUP * sizeof *result);
    }
}

PATHS_TEST(children_go_on_working_after_their_pool_is_released) {
    cl_uint references = context_references();
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_release(pool);
    OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(2)));
    clpool_release(stir);
    EXPECT_HOLDS(buffer, stirred(words(1), 2));
    clpool_release(buffer);
    EVENTUALLY(context_references() <= references);
}

enum { FINALIZED = 500 };

static void finalize_all(unsigned index, void *shared) {
    void **handles = shared;
    for (unsigned i = 0; i < FINALIZED; i++)
        clpool_release(handles[index % 2 ? i : FINALIZED - 1 - i]);
}

PATHS_TEST(threads_may_race_to_release_the_same_handles) {
    clpool_pool *pool = open_pool(NULL);
    void *handles[FINALIZED];
    for (unsigned i = 0; i < FINALIZED; i += 4) {
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 16);
        region pinned = new_region(pool, CLPOOL_UINT, 16);
        clpool_op *op = NULL;
        OK(clpool_download(STAGED(pinned, 16), buffer, 0, NULL, &op, ERR));
        memcpy(handles + i, (void *[]){buffer, pinned.handle, op, new_view(buffer, 1, 0, 2)},
               4 * sizeof(void *));
    }
    run_threads(4, finalize_all, handles);
    finish(pool);
    OK(clpool_leak_check(pool, 0, NULL, ERR));
    EVENTUALLY(stats_of(pool).live_bytes == 0 && stats_of(pool).staging_live_bytes == 0);
}

typedef struct collection {
    clpool_op *awaited;
    clpool_buffer *garbage;
    gate *barrier;
} collection;

static void wait_or_collect(unsigned index, void *shared) {
    collection *heap = shared;
    if (index == 0) {
        await(heap->awaited);
        return;
    }
    GIVES(CLPOOL_PENDING, clpool_op_wait(heap->awaited, 5000000, ERR));
    clpool_release(heap->garbage);
    open_gate(heap->barrier);
}

PATHS_TEST(one_thread_releases_while_another_waits) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *result = scratch(WORD_BYTES);
    collection heap = {.garbage = buffer_of_words(pool, words(1))};
    heap.barrier = shut_gate(pool);
    OK(clpool_download(INTO(result, WORDS), heap.garbage, 0, behind(heap.barrier, NULL), &heap.awaited, ERR));
    keep(heap.awaited);
    run_threads(2, wait_or_collect, &heap);
    EXPECT_BYTES(result, words(1), WORD_BYTES);
}
