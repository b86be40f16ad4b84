/* The allocator against drivers: a device that is full before the budget is, moves that fail, and their
 * traits. */
#include "tests/layer/rig.h"

enum { MEMBERS = 8, MEMBER_COUNT = 32 * COUNT, MEMBER_BYTES = 32 * BYTES };

static void fill_members(clpool_pool *pool, clpool_buffer **members, uint32_t count) {
    for (uint32_t index = 0; index < count; index++) {
        members[index] = rig_buffer(pool, MEMBER_COUNT);
        ramp_upload(members[index], index);
    }
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
}

START_TEST(a_full_device_takes_the_cache_of_another_pool_but_not_its_reserve) {
    layer_limit_memory(4 * MEMBER_BYTES, (enum layer_refusal)VARIANT);
    clpool_pool *other = OPEN();
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = NULL;
    OK(clpool_pool_reserve(other, MEMBER_BYTES, 1, &error));
    OK(clpool_buffer_acquire(other, CLPOOL_UINT, 3 * MEMBER_COUNT, 0, NULL, &buffer, &error));
    clpool_release(buffer);
    ramp_upload(rig_buffer(pool, 3 * MEMBER_COUNT), 1);
    ck_assert_uint_eq(stats_of(other).reserved_bytes, MEMBER_BYTES);
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY,
           clpool_buffer_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &buffer, &error));
    ck_assert_int_lt(error.cl_code, 0);
    OK(clpool_pool_close(other, &error));
    clpool_release(other);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_full_device_is_compacted) {
    layer_limit_memory(MEMBERS * MEMBER_BYTES, (enum layer_refusal)VARIANT);
    clpool_pool *pool = OPEN();
    clpool_buffer *members[MEMBERS];
    clpool_release(rig_buffer(pool, MEMBERS * MEMBER_COUNT));
    fill_members(pool, members, MEMBERS);
    for (uint32_t index = 0; index < MEMBERS; index += 2)
        clpool_release(members[index]);
    rig_buffer(pool, MEMBERS / 2 * MEMBER_COUNT);
    for (uint32_t index = 1; index < MEMBERS; index += 2)
        ramp_expect_in(members[index], index);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_full_device_spills) {
    layer_limit_memory(2 * MEMBER_BYTES, (enum layer_refusal)VARIANT);
    clpool_pool *pool = OPEN(.spill_budget = MEMBERS * MEMBER_BYTES);
    clpool_buffer *members[MEMBERS];
    fill_members(pool, members, MEMBERS);
    for (uint32_t index = 0; index < MEMBERS; index++)
        ramp_expect_in(members[index], index);
    ck_assert_uint_eq(stats_of(pool).peak_reserved_bytes, 2 * MEMBER_BYTES);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_write_back_with_no_host_memory_is_refused_and_loses_nothing) {
    clpool_pool *pool = OPEN(.budget = 2 * MEMBER_BYTES, .spill_budget = MEMBERS * MEMBER_BYTES);
    clpool_buffer *members[2];
    clpool_buffer *more = NULL;
    fill_members(pool, members, 2);
    layer_fail((struct layer_fault){LAYER_ALLOCATION, LAYER_ANY_FUNCTION, 1, true});
    OK(clpool_buffer_hint(members[0], CLPOOL_NOT_NEEDED_SOON, &error));
    EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY,
           clpool_buffer_acquire(pool, CLPOOL_UINT, MEMBER_COUNT, 0, NULL, &more, &error));
    layer_heal();
    ck_assert_uint_eq(stats_of(pool).spilled_bytes, 0);
    rig_buffer(pool, 2 * MEMBER_COUNT);
    for (uint32_t index = 0; index < 2; index++)
        ramp_expect_in(members[index], index);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_move_that_the_driver_refuses_loses_nothing) {
    clpool_pool *pool = OPEN(.budget = MEMBER_BYTES, .spill_budget = MEMBERS * MEMBER_BYTES);
    clpool_buffer *members[2];
    fill_members(pool, members, 2);
    const enum layer_function calls[] = {LAYER_clEnqueueReadBuffer, LAYER_clEnqueueWriteBuffer};
    for (int index = 0; index < 2; index++) {
        layer_fail((struct layer_fault){LAYER_CALL, calls[index], 1, false});
        EXPECT(CLPOOL_ERROR_OUT_OF_MEMORY, clpool_fill(members[0], 0, 1, "lost", 4, NULL, NULL, &error));
        ck_assert_int_eq(error.cl_code, LAYER_CALL_FAILURE);
        OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    }
    for (uint32_t index = 0; index < 2; index++)
        ramp_expect_in(members[index], index);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* The layer reports it if a slab and one of its sub-buffers are used at once. */
START_TEST(an_unknown_driver_gets_a_slab_for_each_buffer) {
    layer_pose_as_driver(LAYER_UNKNOWN_DRIVER);
    clpool_pool *pool = OPEN();
    clpool_buffer *members[MEMBERS];
    clpool_release(rig_buffer(pool, MEMBERS * MEMBER_COUNT));
    fill_members(pool, members, MEMBERS);
    ck_assert_uint_eq(stats_of(pool).device_allocations, 1 + MEMBERS);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static void run_phases(clpool_pool *pool, int rounds) {
    for (int round = 0; round < rounds; round++) {
        for (uint32_t count = 1; count <= 16; count *= 2) {
            clpool_buffer *buffers[16];
            for (uint32_t index = 0; index < count; index++)
                OK(clpool_buffer_acquire(pool, CLPOOL_UCHAR, (16 << 20) / count, 0, NULL, &buffers[index],
                                         &error));
            for (uint32_t index = 0; index < count; index++)
                clpool_release(buffers[index]);
        }
    }
}

START_TEST(a_loop_of_phases_settles_where_slabs_are_not_shared) {
    layer_pose_as_driver(LAYER_UNKNOWN_DRIVER);
    clpool_pool *pool = OPEN();
    run_phases(pool, 10);
    clpool_stats warm = stats_of(pool);
    ck_assert_uint_gt(warm.evictions, 0);
    run_phases(pool, 10);
    ck_assert_uint_eq(stats_of(pool).device_allocations, warm.device_allocations);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_busy_gpu_keeps_its_outgrown_slabs_until_a_stall_is_worth_it) {
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    layer_pose_as_gpu(true);
    clpool_pool *pool = OPEN();
    layer_hold(LAYER_ALL_WORK);
    ramp_upload(rig_buffer(pool, COUNT), 0);
    for (uint64_t mebibytes = 4; mebibytes <= 64; mebibytes += 4) {
        clpool_release(rig_buffer(pool, mebibytes << 18));
        ck_assert(mebibytes > 40 || stats_of(pool).evictions == 0);
    }
    ck_assert_uint_le(stats_of(pool).peak_reserved_bytes, 256 << 20);
    layer_hold(0);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

void add_pressure_tests(TCase *tests) {
    rig_add(tests, a_full_device_takes_the_cache_of_another_pool_but_not_its_reserve, 2);
    rig_add(tests, a_full_device_is_compacted, 2);
    rig_add(tests, a_full_device_spills, 2);
    rig_add(tests, a_write_back_with_no_host_memory_is_refused_and_loses_nothing, 1);
    rig_add(tests, a_move_that_the_driver_refuses_loses_nothing, 1);
    rig_add(tests, an_unknown_driver_gets_a_slab_for_each_buffer, 1);
    rig_add(tests, a_loop_of_phases_settles_where_slabs_are_not_shared, 1);
    rig_add(tests, a_busy_gpu_keeps_its_outgrown_slabs_until_a_stall_is_worth_it, 1);
}
