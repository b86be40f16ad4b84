/* Buffers that share a slab behave as if each had a cl_mem of its own. */
#include "tests/support/crowd.h"
#include "tests/support/outside.h"
#include "tests/support/suite.h"

enum { MEMBERS = 8, MEMBER_WORDS = MIB / sizeof(uint32_t) };

TEST(free_neighbours_merge_into_room_for_a_larger_buffer) {
    clpool_pool *pool = open_pool(NULL);
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    thin_out(all, MEMBERS);
    crowd larger = new_crowd(pool, 1, 7 * MIB);
    EXPECT_EQ(stats_of(pool).peak_reserved_bytes, MEMBERS * MIB);
    EXPECT(stats_of(pool).misses == 1 && stats_of(pool).moved_bytes == 0);
    expect_intact(all);
    expect_intact(larger);
}

TEST(memory_with_work_in_flight_is_not_cut_anew) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *first = new_buffer(pool, CLPOOL_UCHAR, 8 * MIB);
    gate *barrier = shut_gate(pool);
    OK(clpool_fill(first, 0, 8 * MIB, "x", 1, behind(barrier, NULL), NULL, ERR));
    clpool_release(first);
    clpool_buffer *second = buffer_of_words(pool, words(1));
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(second, words(1));
}

TEST(many_small_buffers_take_few_slabs_and_little_more_than_their_bytes) {
    clpool_pool *pool = open_pool(NULL);
    crowd_in_one_slab(pool, MEMBERS, MIB);
    const uint32_t *dice = words(1);
    for (size_t i = 0; i < 4000; i++)
        new_buffer(pool, CLPOOL_UCHAR, 4 * KIB + dice[i] % (16 * KIB));
    clpool_stats stats = stats_of(pool);
    EXPECT_WITHIN(stats.device_allocations, 0, 100);
    EXPECT_WITHIN(stats.reserved_bytes, stats.requested_bytes, stats.requested_bytes / 8);
}

PATHS_TEST(kernels_fills_and_copies_keep_to_their_own_buffer) {
    clpool_pool *pool = open_pool(NULL);
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    stir_member(all, kernel_named(pool, "stir"), 3, 7);
    const uint32_t pattern[] = {1, 2, 3};
    for (size_t period = 2; period <= 3; period++) {
        OK(clpool_fill(all.buffers[2 + period], 0, MEMBER_WORDS, pattern, period * 4, NULL, NULL, ERR));
        all.contents[2 + period] = repeated(pattern, period * 4, MIB);
    }
    OK(clpool_copy(all.buffers[1], 5, all.buffers[3], 0, MEMBER_WORDS - 5, NULL, NULL, ERR));
    memcpy(all.contents[1] + 5, all.contents[3], MIB - 20);
    expect_intact(all);
    EXPECT_EQ(stats_of(pool).moved_bytes, 0);
}

TEST(work_on_a_neighbour_does_not_wait) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    OK(LAUNCH(stir, GROUP, behind(shut_gate(pool), NULL), NULL, buffer_arg(all.buffers[2]), UINT_ARG(1)));
    stir_member(all, stir, 3, 7);
    EXPECT_HOLDS(all.buffers[3], all.contents[3]);
}

TEST(a_box_moves_between_neighbours_with_different_pitches) {
    clpool_pool *pool = open_pool(NULL);
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    OK(clpool_copy_rect(CLPOOL_RECT(.buffer = all.buffers[2], .origin = {1, 1}, .row_pitch = 100),
                        CLPOOL_RECT(.buffer = all.buffers[1], .row_pitch = 70), EXTENT(50, 2000, 1), NULL,
                        NULL, ERR));
    for (size_t row = 0; row < 2000; row++)
        memcpy(all.contents[2] + 101 + 100 * row, all.contents[1] + 70 * row, 50 * sizeof(uint32_t));
    expect_intact(all);
}

TEST(a_loan_gives_a_whole_cl_mem_of_which_sub_buffers_can_be_made) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MEMBERS * MIB));
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    clpool_loan_item item = {.handle = all.buffers[3]};
    cl_command_queue queue = NULL;
    clpool_loan *loan;
    OK(clpool_loan_begin(pool, &item, 1, sizeof item, &queue, 0, NULL, &loan, ERR));
    EXPECT_EQ(item.offset_bytes, 0);
    cl_int code;
    cl_mem half = clCreateSubBuffer(item.memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){MIB / 2, MIB / 2}, &code);
    CL_OK(code);
    uint32_t *seen = scratch(MIB / 2);
    CL_OK(clEnqueueReadBuffer(queue, half, CL_TRUE, 0, MIB / 2, seen, 0, NULL, NULL));
    EXPECT_BYTES(seen, all.contents[3] + MEMBER_WORDS / 2, MIB / 2);
    CL_OK(clReleaseMemObject(half));
    EXPECT_HOLDS(all.buffers[4], all.contents[4]);
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    expect_intact(all);
}

static void map_and_change(crowd all, size_t index) {
    clpool_mapping *mapping;
    void *address;
    OK(clpool_mapping_begin(all.buffers[index], CLPOOL_READ_WRITE, &mapping, NULL, NULL, ERR));
    OK(clpool_mapping_wait(mapping, patience_ns(), &address, ERR));
    EXPECT_BYTES(address, all.contents[index], MIB);
    *(uint32_t *)address = ++all.contents[index][0];
    EXPECT_HOLDS(all.buffers[index + 1], all.contents[index + 1]);
    OK(clpool_mapping_end(mapping, NULL, NULL, ERR));
}

TEST(a_buffer_moves_once_however_often_it_is_mapped) {
    clpool_pool *pool = open_pool(NULL);
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    for (int round = 0; round < 3; round++)
        map_and_change(all, 3);
    EXPECT_EQ(stats_of(pool).moved_bytes, MIB);
    expect_intact(all);
}

/* The buffer has no room to move, and work that waits for the gate. */
static gate *cramp(clpool_pool *pool, crowd all, size_t index) {
    gate *barrier = shut_gate(pool);
    OK(touch(all.buffers[index], behind(barrier, NULL), NULL));
    all.contents[index][0] = 0;
    return barrier;
}

TEST(a_mapping_with_no_room_to_move_does_not_wait_and_outlives_its_pool) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MEMBERS * MIB));
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    gate *barrier = cramp(pool, all, 3);
    clpool_mapping *mapping;
    void *address;
    OK(clpool_mapping_begin(all.buffers[3], CLPOOL_READ_WRITE, &mapping, NULL, NULL, ERR));
    open_gate(barrier);
    OK(clpool_mapping_wait(mapping, patience_ns(), &address, ERR));
    *(uint32_t *)address = all.contents[3][0] = 5;
    stir_member(all, kernel_named(pool, "stir"), 4, 1);
    EXPECT_HOLDS(all.buffers[4], all.contents[4]);
    OK(clpool_mapping_end(mapping, NULL, NULL, ERR));
    expect_intact(all);

    barrier = cramp(pool, all, 5);
    OK(clpool_mapping_begin(all.buffers[5], CLPOOL_READ, &mapping, NULL, NULL, ERR));
    open_gate(barrier);
    OK(clpool_mapping_wait(keep(mapping), patience_ns(), &address, ERR));
    OK(clpool_pool_close(pool, ERR));
    EXPECT_BYTES(address, all.contents[5], MIB);
    EXPECT_EQ(stats_of(pool).written_back_bytes, 0);
}

TEST(a_loan_with_no_room_to_move_does_not_wait_for_an_outside_event) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MEMBERS * MIB));
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    gate *barrier = cramp(pool, all, 3);
    clpool_loan_item item = {.handle = all.buffers[3], .access = CLPOOL_READ};
    cl_command_queue queue = NULL;
    clpool_loan *loan;
    OK(clpool_loan_begin(pool, &item, 1, sizeof item, &queue, 0, NULL, &loan, ERR));
    open_gate(barrier);
    uint32_t *seen = scratch(MIB);
    CL_OK(clEnqueueReadBuffer(queue, item.memory, CL_TRUE, item.offset_bytes, MIB, seen, 0, NULL, NULL));
    EXPECT_BYTES(seen, all.contents[3], MIB);
    OK(clpool_copy_rect(CLPOOL_RECT(.buffer = all.buffers[2], .row_pitch = 9),
                        CLPOOL_RECT(.buffer = all.buffers[3]), EXTENT(1, 2, 1), NULL, NULL, ERR));
    all.contents[2][0] = all.contents[3][0];
    all.contents[2][9] = all.contents[3][1];
    EXPECT_HOLDS(all.buffers[2], all.contents[2]);
    clpool_release(lend(pool, all.buffers[4], &queue));
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    expect_intact(all);
}

TEST(views_and_their_buffer_take_turns_as_arguments) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    crowd half = {1, (clpool_buffer *[]){new_view(all.buffers[3], MEMBER_WORDS / 2, 0, MEMBER_WORDS / 2)},
                  (uint32_t *[]){all.contents[3] + MEMBER_WORDS / 2}};
    for (uint32_t round = 0; round < 3; round++) {
        stir_member(all, stir, 3, round);
        stir_member(half, stir, 0, round);
    }
    expect_intact(all);
    EXPECT_WITHIN(stats_of(pool).moved_bytes, 0, MIB);
}

TEST(a_launch_on_a_view_does_not_wait_for_a_write_of_another) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    crowd all = crowd_in_one_slab(pool, MEMBERS, MIB);
    crowd half = {1, (clpool_buffer *[]){new_view(all.buffers[3], MEMBER_WORDS / 2, 0, MEMBER_WORDS / 2)},
                  (uint32_t *[]){all.contents[3] + MEMBER_WORDS / 2}};
    OK(touch(all.buffers[3], behind(shut_gate(pool), NULL), NULL));
    stir_member(half, stir, 0, 5);
    expect_intact(half);
}

TEST(the_cache_is_bounded_while_the_device_is_never_idle) {
    clpool_pool *pool = open_pool(NULL);
    OK(touch(new_buffer(pool, CLPOOL_UINT, 1), behind(shut_gate(pool), NULL), NULL));
    for (uint64_t bytes = 4 * MIB; bytes <= 64 * MIB; bytes += MIB)
        clpool_release(new_buffer(pool, CLPOOL_UCHAR, bytes));
    EXPECT_WITHIN(stats_of(pool).peak_reserved_bytes, 64 * MIB, 192 * MIB);
}

HEAVY_TEST(a_loop_over_thousands_of_views_makes_their_sub_buffers_once) {
    enum { ROWS = 1100, ROW_WORDS = 256 };
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint64_t warm = 0;
    for (int round = 0; round < 3; round++) {
        warm = stats_of(pool).memory_objects_created;
        clpool_buffer *matrix = new_buffer(pool, CLPOOL_UINT, ROWS * ROW_WORDS);
        for (size_t row = 0; row < ROWS; row++) {
            clpool_buffer *view = new_view(matrix, row * ROW_WORDS, 0, ROW_WORDS);
            OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(view), UINT_ARG(1)));
            clpool_release(view);
        }
        clpool_release(matrix);
        finish(pool);
    }
    EXPECT_EQ(stats_of(pool).memory_objects_created, warm);
}
