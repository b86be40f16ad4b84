/* Promise 12: only what the callers hold is a reason for a refusal. */
#include "tests/support/crowd.h"
#include "tests/support/outside.h"
#include "tests/support/suite.h"

static clpool_status add_arrays(clpool_kernel *add, const uint32_t *input, uint32_t *output, uint64_t bytes) {
    uint64_t count = bytes / sizeof(uint32_t);
    clpool_op **op = new_op();
    clpool_status status = LAUNCH(add, GROUP, NULL, op, host_arg(0, input, count), UINT_ARG(1),
                                  host_arg(CLPOOL_READ_WRITE, output, count));
    if (status == CLPOOL_OK) {
        await(*op);
        EXPECT_EQ(output[GROUP - 1], input[GROUP - 1] + 1);
    }
    return status;
}

PATHS_TEST(oversized_blocks_give_way_to_a_launch_that_fits) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 4 * MIB));
    clpool_kernel *add = kernel_named(pool, "add");
    clpool_release(new_buffer(pool, CLPOOL_UCHAR, 11 * MIB / 4));
    OK(add_arrays(add, noise(2 * MIB, 1), scratch(2 * MIB), 2 * MIB));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, add_arrays(add, noise(3 * MIB, 1), scratch(3 * MIB), 2 * MIB + 4));
    BLAMES(2, "own arguments need 4194312 bytes");
}

static void launch_in_turn(unsigned index, void *add) {
    const uint32_t *input = words(index);
    uint32_t *output = scratch(WORD_BYTES);
    for (uint64_t round = 0; round < 40; round++)
        OK(add_arrays(add, input + round % 2, output, WORD_BYTES - 4 - round % 3 * WORD_BYTES / 4));
}

ROUTES_TEST(launches_that_each_fit_wait_for_the_temporaries_of_others) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 2 * WORD_BYTES));
    run_threads(4, launch_in_turn, kernel_named(pool, "add"));
    EXPECT_EQ(stats_of(pool).operations, 160);
}

PATHS_TEST(scattered_buffers_are_compacted_on_the_device) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 12 * MIB));
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    thin_out(all, 2);
    OK(try_acquire(pool, 8 * MIB, CLPOOL_NO_WAIT));
    clpool_stats stats = stats_of(pool);
    EXPECT(stats.moved_bytes == 4 * MIB && stats.written_back_bytes == 0);
    EXPECT(stats.operations == 8 && stats.peak_requested_bytes == 12 * MIB);
    expect_intact(all);
}

PATHS_TEST(with_no_room_for_a_second_copy_they_go_by_way_of_the_host) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 8 * MIB));
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    thin_out(all, 2);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(pool, 4 * MIB + 1, 0));
    EXPECT_EQ(stats_of(pool).written_back_bytes, 0);
    OK(try_acquire(pool, 4 * MIB, 0));
    finish(pool);
    clpool_stats stats = stats_of(pool);
    EXPECT(stats.requested_bytes == 8 * MIB && stats.peak_reserved_bytes == 8 * MIB);
    EXPECT(stats.spilled_bytes == 0 && stats.spill_reserved_bytes == 0);
    expect_intact(all);
}

TEST(the_waste_of_live_blocks_is_taken_back_to_the_last_byte) {
    enum { BYTES = 1028, COUNT = 300 };
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = BYTES * COUNT));
    crowd all = new_crowd(pool, COUNT, BYTES);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(pool, 1, 0));
    expect_intact(all);
}

TEST(compaction_keeps_the_order_of_work_in_flight) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 12 * MIB));
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    thin_out(all, 2);
    gate *barrier = shut_gate(pool);
    OK(touch(all.buffers[3], behind(barrier, NULL), NULL));
    all.contents[3][0] = 0;
    GIVES(CLPOOL_WOULD_BLOCK, try_acquire(pool, 8 * MIB, CLPOOL_NO_WAIT));
    stir_member(all, kernel_named(pool, "stir"), 3, 9);
    open_gate_on_stall(barrier);
    OK(try_acquire(pool, 8 * MIB, 0));
    expect_intact(all);
}

TEST(a_lent_buffer_stays_put_while_others_move) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 9 * MIB));
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    clpool_loan_item item = {.handle = all.buffers[1]};
    cl_command_queue queue = NULL;
    clpool_loan *loan;
    OK(clpool_loan_begin(pool, &item, 1, sizeof item, &queue, 0, NULL, &loan, ERR));
    thin_out(all, 2);
    OK(try_acquire(pool, 5 * MIB, 0));
    CL_OK(clEnqueueWriteBuffer(queue, item.memory, CL_TRUE, 0, MIB, all.contents[3], 0, NULL, NULL));
    all.contents[1] = all.contents[3];
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    expect_intact(all);
}

TEST(a_mapping_does_not_keep_the_waste_of_an_oversized_block) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 16 * MIB));
    for (uint64_t bytes = 12 * MIB; bytes >= 8 * MIB; bytes -= 4 * MIB) {
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UCHAR, bytes);
        clpool_mapping *mapping;
        OK(clpool_mapping_begin(buffer, CLPOOL_WRITE, &mapping, NULL, NULL, ERR));
        clpool_release(new_buffer(pool, CLPOOL_UCHAR, 16 * MIB - bytes));
        clpool_release(mapping);
        clpool_release(buffer);
        finish(pool);
    }
}

TEST(an_empty_buffer_that_has_been_used_moves_too) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MIB));
    clpool_mapping *mapping;
    OK(clpool_mapping_begin(new_buffer(pool, CLPOOL_UINT, 0), CLPOOL_WRITE, &mapping, NULL, NULL, ERR));
    OK(clpool_mapping_end(mapping, NULL, NULL, ERR));
    OK(try_acquire(pool, MIB - 1, 0));
    finish(pool);
}

/* The first thread's launch holds a temporary while it waits for its copied source. */
static void launch_or_compact(unsigned index, void *shared) {
    void **scene = shared;
    if (index == 0) {
        OK(LAUNCH(kernel_named(scene[0], "stir"), GROUP, NULL, NULL, host_arg(0, scene[2], GROUP),
                  UINT_ARG(1)));
        return;
    }
    EVENTUALLY(stats_of(scene[0]).stalls > 0);
    OK(try_acquire(scene[0], 7 * MIB, 0));
    open_gate(scene[1]);
}

TEST(a_call_that_waits_for_an_outside_event_does_not_hold_up_compaction) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 12 * MIB));
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    crowd source = new_crowd(pool, 1, GROUP * sizeof(uint32_t));
    uint32_t *array = scratch(GROUP * sizeof(uint32_t));
    gate *barrier = shut_gate(pool);
    thin_out(all, 2);
    OK(clpool_download(INTO(array, GROUP), source.buffers[0], 0, behind(barrier, NULL), NULL, ERR));
    run_threads(2, launch_or_compact, (void *[]){pool, barrier, array});
    expect_intact(all);
}

typedef struct queue_scene {
    clpool_pool *pool;
    clpool_kernel *stir;
    atomic_bool is_served;
    atomic_uint jobs;
} queue_scene;

static void stream_or_ask_for_much(unsigned index, void *shared) {
    queue_scene *scene = shared;
    if (index == 0) {
        EVENTUALLY(scene->jobs > 20);
        clpool_release(new_buffer(scene->pool, CLPOOL_UCHAR, 6 * MIB));
        scene->is_served = true;
        return;
    }
    for (uint64_t since = now_ns(); !scene->is_served; scene->jobs++) {
        clpool_buffer *buffer;
        EXPECT(now_ns() - since < patience_ns());
        OK(clpool_buffer_acquire(scene->pool, CLPOOL_UINT, MIB / 4, 0, NULL, &buffer, ERR));
        OK(LAUNCH(scene->stir, MIB / 4, NULL, NULL, buffer_arg(buffer), UINT_ARG(1)));
        clpool_release(buffer);
    }
}

TEST(a_large_request_is_not_starved_by_a_stream_of_small_ones) {
    queue_scene scene = {.pool = open_pool(CLPOOL_CONFIG(.budget = 7 * MIB + KIB, .max_operations = 64))};
    OK(touch(new_buffer(scene.pool, CLPOOL_UINT, 1), behind(shut_gate(scene.pool), NULL), NULL));
    scene.stir = kernel_named(scene.pool, "stir");
    run_threads(2, stream_or_ask_for_much, &scene);
}

static void wait_or_overtake(unsigned index, void *shared) {
    void **scene = shared;
    if (index == 0) {
        OK(try_acquire(scene[0], 3 * MIB, 0));
        return;
    }
    EVENTUALLY(stats_of(scene[0]).stalls > 0);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(scene[0], 5 * MIB, 0));
    OK(try_acquire(scene[0], MIB, 0));
    open_gate(scene[1]);
}

TEST(nobody_waits_in_line_behind_an_outside_event) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 4 * MIB));
    clpool_buffer *held_up = new_buffer(pool, CLPOOL_UCHAR, 2 * MIB);
    gate *barrier = shut_gate(pool);
    OK(touch(held_up, behind(barrier, NULL), NULL));
    clpool_release(held_up);
    run_threads(2, wait_or_overtake, (void *[]){pool, barrier});
}

TEST(a_trim_compacts_to_keep_its_promise) {
    clpool_pool *pool = open_pool(NULL);
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    crowd small = new_crowd(pool, 200, 100);
    thin_out(all, 4);
    thin_out(small, 3);
    OK(clpool_pool_trim(pool, 7 * MIB, ERR));
    EXPECT_EQ(stats_of(pool).moved_bytes, 0);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(stats_of(pool).cached_bytes, 0);
    expect_intact(all);
    expect_intact(small);
}
