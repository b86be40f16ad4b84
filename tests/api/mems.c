/* Pooled cl_mems on the caller's own queues. */
#include "tests/support/outside.h"
#include "tests/support/suite.h"

static clpool_status try_mem(clpool_pool *pool, uint64_t bytes, cl_command_queue queue, uint32_t flags,
                             cl_mem *memory) {
    return clpool_mem_acquire(pool, bytes, queue, flags, "mem", memory, ERR);
}

static cl_mem new_mem(clpool_pool *pool, uint64_t bytes, cl_command_queue queue) {
    cl_mem memory = NULL;
    OK(try_mem(pool, bytes, queue, 0, &memory));
    return memory;
}

/* The gate may be null. */
static void write_words(cl_command_queue queue, cl_mem memory, const uint32_t *data, gate *barrier) {
    cl_event shut = barrier ? event_of(barrier) : NULL;
    CL_OK(clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, WORD_BYTES, data, shut != NULL,
                               shut ? &shut : NULL, NULL));
    CL_OK(clFlush(queue));
}

/* Intel's driver would block in a read that has no wait list. This one's orders nothing. */
static void enqueue_read(cl_command_queue queue, cl_mem memory, size_t bytes, void *to) {
    cl_event past = clCreateUserEvent(shared_context(), NULL);
    CL_OK(clSetUserEventStatus(past, CL_COMPLETE));
    CL_OK(clEnqueueReadBuffer(queue, memory, CL_FALSE, 0, bytes, to, 1, &past, NULL));
    CL_OK(clReleaseEvent(past));
}

/* The result is there once the queue has finished. */
static uint32_t *read_words(cl_command_queue queue, cl_mem memory) {
    uint32_t *result = scratch(WORD_BYTES);
    enqueue_read(queue, memory, WORD_BYTES, result);
    CL_OK(clFlush(queue));
    return result;
}

static void expect_words(cl_command_queue queue, const uint32_t *result, const uint32_t *expected) {
    CL_OK(clFinish(queue));
    EXPECT_BYTES(result, expected, WORD_BYTES);
}

/* Such a pool must hand the same memory to everyone. */
static clpool_pool *open_pool_for_one(void) {
    return open_pool(CLPOOL_CONFIG(.budget = WORD_BYTES));
}

TEST(a_mem_is_a_whole_buffer_that_outside_code_can_divide) {
    const uint64_t sizes[] = {0, 1, 1000, WORD_BYTES};
    clpool_pool *pool = open_pool(NULL);
    cl_command_queue queue = new_queue();
    new_buffer(pool, CLPOOL_UCHAR, 1000);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        cl_mem memory = new_mem(pool, sizes[i], queue);
        cl_mem parent = memory;
        size_t bytes = 0;
        cl_int code = CL_SUCCESS;
        note("%zu", i);
        CL_OK(clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, NULL));
        CL_OK(clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, NULL));
        EXPECT(parent == NULL && bytes >= sizes[i] && bytes <= 2 * sizes[i] + 4 * KIB);
        cl_mem part =
            clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1}, &code);
        CL_OK(code);
        CL_OK(clReleaseMemObject(part));
        EXPECT_EQ(stats_of(pool).requested_bytes, 1000 + sizes[i]);
        OK(clpool_mem_release(pool, memory, NULL, ERR));
    }
}

TEST(the_same_queue_has_a_mem_again_while_its_last_use_is_in_flight) {
    enum { LIVES = 200 };
    clpool_pool *pool = open_pool(NULL);
    cl_command_queue queue = new_queue();
    gate *barrier = shut_gate(pool);
    cl_mem first = new_mem(pool, WORD_BYTES, queue);
    write_words(queue, first, words(1), barrier);
    const uint32_t *result = read_words(queue, first);
    for (int life = 0; life < LIVES; life++) {
        cl_mem again = NULL;
        OK(clpool_mem_release(pool, first, NULL, ERR));
        OK(try_mem(pool, WORD_BYTES, queue, CLPOOL_NO_WAIT, &again));
        EXPECT(again == first);
    }
    write_words(queue, first, words(2), NULL);
    OK(clpool_mem_release(pool, first, NULL, ERR));
    EXPECT(stats_of(pool).misses == 1 && stats_of(pool).hits == LIVES);
    race_then_finish(pool, barrier);
    expect_words(queue, result, words(1));
}

TEST(a_queue_that_is_out_of_order_keeps_one_life_behind_the_other) {
    clpool_pool *pool = open_pool_for_one();
    cl_command_queue queue = clCreateCommandQueue(shared_context(), test_device()->id,
                                                  CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (!queue)
        skip_test("the device has no queues that are out of order");
    gate *barrier = shut_gate(pool);
    cl_mem memory = new_mem(pool, WORD_BYTES, queue);
    write_words(queue, memory, words(1), barrier);
    OK(clpool_mem_release(pool, memory, NULL, ERR));
    memory = new_mem(pool, WORD_BYTES, queue);
    write_words(queue, memory, words(2), NULL);
    race_then_finish(pool, barrier);
    CL_OK(clFinish(queue));
    expect_words(queue, read_words(queue, memory), words(2));
    OK(clpool_mem_release(pool, memory, NULL, ERR));
    CL_OK(clReleaseCommandQueue(queue));
}

TEST(another_queue_comes_behind_the_last_use) {
    clpool_pool *pool = open_pool_for_one();
    cl_command_queue queues[] = {new_queue(), new_queue()};
    gate *barrier = shut_gate(pool);
    cl_mem first = new_mem(pool, WORD_BYTES, queues[0]);
    write_words(queues[0], first, words(1), barrier);
    OK(clpool_mem_release(pool, first, NULL, ERR));
    cl_mem second = new_mem(pool, WORD_BYTES, queues[1]);
    EXPECT(second == first);
    write_words(queues[1], second, words(2), NULL);
    race_then_finish(pool, barrier);
    CL_OK(clFinish(queues[0]));
    expect_words(queues[1], read_words(queues[1], second), words(2));
    OK(clpool_mem_release(pool, second, NULL, ERR));
}

PATHS_TEST(the_pools_work_comes_behind_the_queue_that_a_mem_is_given_back_on) {
    clpool_pool *pool = open_pool_for_one();
    cl_command_queue last = new_queue();
    gate *barrier = shut_gate(pool);
    cl_mem memory = new_mem(pool, WORD_BYTES, new_queue());
    write_words(last, memory, words(1), barrier);
    OK(clpool_mem_release(pool, memory, last, ERR));
    clpool_buffer *heir = new_buffer(pool, CLPOOL_UINT, WORDS);
    OK(clpool_upload(heir, 0, LENT(words(2), WORDS), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    CL_OK(clFinish(last));
    EXPECT_HOLDS(heir, words(2));
}

TEST(a_mem_comes_behind_the_pools_work_on_its_memory) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = WORD_BYTES, .transfer = CLPOOL_TRANSFER_DIRECT));
    cl_command_queue queue = new_queue();
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *result = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(result, WORDS), buffer, 0, behind(barrier, NULL), NULL, ERR));
    clpool_release(buffer);
    cl_mem memory = new_mem(pool, WORD_BYTES, queue);
    write_words(queue, memory, words(2), NULL);
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, words(1), WORD_BYTES);
    expect_words(queue, read_words(queue, memory), words(2));
    OK(clpool_mem_release(pool, memory, NULL, ERR));
}

/* An upload from the destination of a download cannot reach the driver while the gate is shut. */
TEST(a_mem_waits_until_the_work_on_its_memory_is_with_the_driver) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = WORD_BYTES, .transfer = CLPOOL_TRANSFER_STAGED));
    cl_command_queue queue = new_queue();
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *relay = scratch(WORD_BYTES);
    cl_mem memory = NULL;
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(relay, WORDS), buffer, 0, behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(buffer, 0, LENT(relay, WORDS), NULL, NULL, ERR));
    clpool_release(buffer);
    GIVES(CLPOOL_WOULD_BLOCK, try_mem(pool, WORD_BYTES, queue, CLPOOL_NO_WAIT, &memory));
    EXPECT(memory == NULL && leaks_of(pool, 0).mems == 0 && stats_of(pool).live_bytes == 0);
    open_gate_soon(barrier);
    OK(try_mem(pool, WORD_BYTES, queue, 0, &memory));
    OK(clpool_mem_release(pool, memory, NULL, ERR));
}

PATHS_TEST(a_held_up_queue_holds_up_no_other_memory) {
    clpool_pool *pool = open_pool(NULL);
    cl_command_queue queues[] = {new_queue(), new_queue()};
    gate *barrier = shut_gate(pool);
    cl_mem stuck = new_mem(pool, WORD_BYTES, queues[0]);
    write_words(queues[0], stuck, words(1), barrier);
    OK(clpool_mem_release(pool, stuck, NULL, ERR));

    EXPECT_HOLDS(buffer_of_words(pool, words(2)), words(2));
    cl_mem other = new_mem(pool, WORD_BYTES, queues[1]);
    write_words(queues[1], other, words(3), NULL);
    expect_words(queues[1], read_words(queues[1], other), words(3));
    OK(clpool_mem_release(pool, other, NULL, ERR));
    GIVES(CLPOOL_PENDING, clpool_pool_finish(pool, 0, ERR));
    open_gate(barrier);
}

TEST(a_mem_stays_where_it_is_while_buffers_spill_and_the_pool_is_trimmed) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 2 * WORD_BYTES, .spill_budget = 8 * WORD_BYTES));
    cl_command_queue queue = new_queue();
    cl_mem memories[3] = {new_mem(pool, WORD_BYTES, queue)};
    write_words(queue, memories[0], words(1), NULL);
    clpool_buffer *buffers[] = {buffer_of_words(pool, words(2)), buffer_of_words(pool, words(3))};
    OK(clpool_pool_trim(pool, 0, ERR));
    memories[1] = new_mem(pool, WORD_BYTES, queue);
    write_words(queue, memories[1], words(4), NULL);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_mem(pool, WORD_BYTES, queue, 0, &memories[2]));
    OK(clpool_mem_release(pool, memories[1], NULL, ERR));

    EXPECT_HOLDS(buffers[0], words(2));
    EXPECT_HOLDS(buffers[1], words(3));
    expect_words(queue, read_words(queue, memories[0]), words(1));
    OK(clpool_mem_release(pool, memories[0], NULL, ERR));
    finish(pool);
    clpool_release(buffers[0]);
    clpool_release(buffers[1]);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(stats_of(pool).reserved_bytes, 0);
}

PATHS_TEST(an_adopted_mem_keeps_the_pools_work_from_its_next_taker) {
    need_work_in_flight();
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = WORD_BYTES));
    clpool_kernel *stir = kernel_named(pool, "stir");
    cl_command_queue queue = new_queue();
    region result = new_region(pool, CLPOOL_UINT, WORDS);
    cl_mem memory = new_mem(pool, WORD_BYTES, queue);
    cl_event written = NULL;
    write_words(queue, memory, words(1), NULL);
    CL_OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &written));
    CL_OK(clFlush(queue));
    clpool_buffer *buffer = adopt(pool, memory, CLPOOL_UINT, written);
    CL_OK(clReleaseEvent(written));
    EXPECT_EQ(shape_of(buffer).count, WORDS);

    gate *barrier = shut_gate(pool);
    OK(LAUNCH(stir, WORDS, behind(barrier, NULL), NULL, buffer_arg(buffer), UINT_ARG(1)));
    OK(clpool_download(STAGED(result, WORDS), buffer, 0, NULL, NULL, ERR));
    clpool_release(buffer);
    OK(clpool_mem_release(pool, memory, NULL, ERR));
    memory = new_mem(pool, WORD_BYTES, queue);
    write_words(queue, memory, words(2), NULL);
    OK(clpool_mem_release(pool, memory, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result.address, stirred(words(1), 1), WORD_BYTES);
}

TEST(a_mem_is_poisoned) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_POISON | CLPOOL_DEBUG_GUARD));
    cl_command_queue queue = new_queue();
    for (int life = 0; life < 2; life++) {
        cl_mem memory = new_mem(pool, WORD_BYTES, queue);
        expect_words(queue, read_words(queue, memory),
                     repeated(&(uint8_t){CLPOOL_POISON_BYTE}, 1, WORD_BYTES));
        write_words(queue, memory, words(1), NULL);
        OK(clpool_mem_release(pool, memory, NULL, ERR));
    }
}

static cl_uint references_to(cl_command_queue queue) {
    cl_uint count = 0;
    CL_OK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

static void use_once(clpool_pool *pool, cl_command_queue queue) {
    OK(clpool_mem_release(pool, new_mem(pool, KIB, queue), NULL, ERR));
    finish(pool);
}

TEST(queues_that_are_no_longer_used_do_not_pile_up) {
    clpool_pool *pool = open_pool(NULL);
    cl_command_queue first = new_queue();
    cl_command_queue second = new_queue();
    cl_uint own = references_to(first);
    use_once(pool, first);
    use_once(pool, second);
    EVENTUALLY(references_to(first) == own);
    OK(clpool_pool_close(pool, ERR));
    EVENTUALLY(references_to(second) == own);
}

TEST(misuse_of_a_mem_is_refused_and_loses_nothing) {
    clpool_pool *pool = open_pool(NULL);
    clpool_pool *stranger = open_pool(CLPOOL_CONFIG(.context = other_context()));
    cl_command_queue queue = new_queue();
    cl_mem memory = NULL;
    GIVES(CLPOOL_ERROR_ARGUMENT, try_mem(pool, KIB, NULL, 0, &memory));
    MENTIONS("queue");
    GIVES(CLPOOL_ERROR_ARGUMENT, try_mem(pool, KIB, queue, 0, NULL));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_mem(pool, KIB, queue, CLPOOL_NO_OFFSETS, &memory));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_mem(stranger, KIB, queue, 0, &memory));
    MENTIONS("context");
    GIVES(CLPOOL_ERROR_LIMIT, try_mem(pool, UINT64_MAX, queue, 0, &memory));
    EXPECT(memory == NULL && stats_of(pool).live_bytes == 0);

    memory = new_mem(pool, KIB, queue);
    cl_mem plain = memory_with(shared_context(), words(1));
    GIVES(CLPOOL_ERROR_HANDLE, clpool_mem_release(pool, plain, NULL, ERR));
    MENTIONS("clpool_mem_acquire");
    CL_OK(clReleaseMemObject(plain));
    GIVES(CLPOOL_ERROR_HANDLE, clpool_mem_release(stranger, memory, NULL, ERR));
    OK(clpool_mem_release(pool, NULL, NULL, ERR));
    EXPECT_EQ(leaks_of(pool, 0).mems, 1);
    OK(clpool_mem_release(pool, memory, NULL, ERR));
    GIVES(CLPOOL_ERROR_HANDLE, clpool_mem_release(pool, memory, NULL, ERR));
}

TEST(a_mem_outlives_the_close_of_its_pool) {
    clpool_pool *pool = open_pool(NULL);
    cl_command_queue queue = new_queue();
    cl_mem memory = new_mem(pool, WORD_BYTES, queue);
    cl_mem late = NULL;
    write_words(queue, memory, words(1), NULL);
    OK(clpool_pool_close(pool, ERR));
    GIVES(CLPOOL_ERROR_CLOSED, try_mem(pool, KIB, queue, 0, &late));
    GIVES(CLPOOL_ERROR_LEAK, clpool_leak_check(pool, 0, NULL, ERR));
    expect_words(queue, read_words(queue, memory), words(1));
    OK(clpool_mem_release(pool, memory, NULL, ERR));
    OK(clpool_leak_check(pool, 0, NULL, ERR));
}

TEST(a_failed_pool_takes_its_mems_back) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD));
    cl_command_queue queue = new_queue();
    cl_mem memory = new_mem(pool, WORD_BYTES, queue);
    cl_mem late = NULL;
    OK(LAUNCH(kernel_named(pool, "poke"), 1, NULL, NULL, buffer_arg(new_buffer(pool, CLPOOL_UINT, 1)),
              VALUE_ARG(CLPOOL_LONG, int64_t, 1)));
    GIVES(CLPOOL_ERROR_CORRUPT, clpool_pool_finish(pool, patience_ns(), ERR));
    GIVES(CLPOOL_ERROR_CORRUPT, try_mem(pool, KIB, queue, 0, &late));
    write_words(queue, memory, words(1), NULL);
    const uint32_t *result = read_words(queue, memory);
    OK(clpool_mem_release(pool, memory, NULL, ERR));
    EXPECT_EQ(leaks_of(pool, 0).mems, 0);
    expect_words(queue, result, words(1));
}

enum { THREADS = 4, ROUNDS = 100, TURN_WORDS = 1024 };

struct takers {
    clpool_pool *pool;
    cl_command_queue queues[THREADS / 2];
    uint32_t written[THREADS][ROUNDS], found[THREADS][ROUNDS];
};

static void take_turns(unsigned index, void *shared) {
    struct takers *takers = shared;
    cl_command_queue queue = takers->queues[index / 2];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint32_t *written = &takers->written[index][round];
        cl_mem memory = new_mem(takers->pool, TURN_WORDS * sizeof *written, queue);
        *written = index * ROUNDS + round;
        CL_OK(clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, sizeof *written, written, 0, NULL, NULL));
        enqueue_read(queue, memory, sizeof *written, &takers->found[index][round]);
        OK(clpool_mem_release(takers->pool, memory, NULL, ERR));
    }
}

TEST(threads_that_share_queues_and_little_memory_never_see_each_others_data) {
    need_work_in_flight();
    struct takers *takers = scratch(sizeof *takers);
    takers->pool = open_pool(CLPOOL_CONFIG(.budget = (uint64_t)THREADS * TURN_WORDS * sizeof(uint32_t)));
    for (size_t i = 0; i < COUNT_OF(takers->queues); i++)
        takers->queues[i] = new_queue();
    run_threads(THREADS, take_turns, takers);
    finish(takers->pool);
    EXPECT_BYTES(takers->found, takers->written, sizeof takers->found);
}
