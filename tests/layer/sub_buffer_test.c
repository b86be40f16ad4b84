/* NVIDIA's driver can crash if a slab gains or loses a sub-buffer while another thread uses it. */
#include "tests/layer/rig.h"

#include <pthread.h>

struct launcher {
    clpool_pool *pool;
    clpool_kernel *adder;
};

/* Returns null if a call is refused. */
static void *launch_on_new_buffers(void *shared) {
    enum { LAUNCHES = 1000, ITEMS = 64 };
    const struct launcher *launcher = shared;
    clpool_buffer *buffers[LAUNCHES] = {0};
    bool is_served = true;
    for (int index = 0; index < LAUNCHES && is_served; index++)
        is_served = clpool_buffer_acquire(launcher->pool, CLPOOL_UINT, ITEMS, 0, NULL, &buffers[index],
                                          NULL) == CLPOOL_OK &&
                    adder_launch(launcher->adder, on_device(buffers[index]), on_device(buffers[index]), 1,
                                 ITEMS, NULL, NULL, NULL) == CLPOOL_OK;
    for (int index = 0; index < LAUNCHES; index++)
        clpool_release(buffers[index]);
    return is_served ? shared : NULL;
}

START_TEST(nvidia_never_gets_a_new_sub_buffer_during_a_launch) {
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    layer_pose_as_gpu(true);
    struct launcher launcher = {OPEN(), NULL};
    launcher.adder = rig_adder(launcher.pool);
    unsigned before = layer_sub_buffers_beside_launches();
    pthread_t thread;
    void *result = NULL;
    ck_assert_int_eq(pthread_create(&thread, NULL, launch_on_new_buffers, &launcher), 0);
    ck_assert_ptr_nonnull(launch_on_new_buffers(&launcher));
    pthread_join(thread, &result);
    ck_assert_ptr_nonnull(result);
    ck_assert_uint_gt(stats_of(launcher.pool).memory_objects_created, 1000);
    ck_assert_uint_eq(layer_sub_buffers_beside_launches(), before);
    rig_close(launcher.pool, CLPOOL_OK);
}
END_TEST

/* Holds back a launch on the buffer until the returned event is set. */
static cl_event defer_launch(clpool_pool *pool, clpool_kernel *adder, clpool_buffer *buffer) {
    cl_event outside = rig_user_event(pool);
    OK(adder_launch(adder, on_device(buffer), on_device(buffer), 1, COUNT,
                    CLPOOL_SUBMIT(.wait_events = &outside, .wait_event_count = 1), NULL, &error));
    return outside;
}

static void let_go(cl_event outside) {
    ck_assert_int_eq(clSetUserEventStatus(outside, CL_COMPLETE), CL_SUCCESS);
    clReleaseEvent(outside);
}

enum { TIGHT_BUDGET = 3 * BYTES + BYTES / 2 };

/* Under the tight budget the buffers all share the slab that a released one leaves behind. */
static clpool_pool *open_with_siblings(int loop_index, uint64_t budget, clpool_buffer **siblings,
                                       uint32_t count) {
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    layer_pose_as_gpu(true);
    clpool_pool *pool = rig_open(loop_index, CLPOOL_CONFIG(.budget = budget));
    clpool_release(rig_buffer(pool, TIGHT_BUDGET / sizeof(uint32_t)));
    for (uint32_t index = 0; index < count; index++)
        ramp_upload(siblings[index] = rig_buffer(pool, COUNT), index);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    return pool;
}

/* A pool of so many buffers has slabs for several, with room in some for a launch's temporary. */
START_TEST(nvidia_never_gets_a_new_sub_buffer_beside_a_deferred_command) {
    enum { PAIRS = 25 };
    static uint32_t input[COUNT];
    clpool_buffer *siblings[2 * PAIRS];
    cl_event outside[PAIRS];
    clpool_pool *pool = open_with_siblings(_i, 0, siblings, 2 * PAIRS);
    clpool_kernel *adder = rig_adder(pool);
    unsigned before = layer_sub_buffers_beside_deferrals();
    ramp_write(input, COUNT, 7);
    for (uint32_t index = 0; index < PAIRS; index++)
        outside[index] = defer_launch(pool, adder, siblings[index + index]);
    for (uint32_t index = 1; index < 2 * PAIRS; index += 2) {
        OK(adder_launch(adder, on_device(siblings[index]), on_host(input, COUNT, CLPOOL_READ, 0), index,
                        COUNT, NULL, NULL, &error));
        ramp_expect_in(siblings[index], 7 + index);
    }
    ck_assert_uint_eq(layer_sub_buffers_beside_deferrals(), before);
    ck_assert_uint_gt(stats_of(pool).moved_bytes, 0);
    for (uint32_t index = 0; index < PAIRS; index++)
        let_go(outside[index]);
    for (uint32_t index = 0; index < 2 * PAIRS; index += 2)
        ramp_expect_in(siblings[index], index + 1);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(nvidia_keeps_its_sub_buffers_beside_a_deferred_command) {
    clpool_buffer *siblings[3];
    clpool_pool *pool = open_with_siblings(_i, TIGHT_BUDGET, siblings, 3);
    clpool_kernel *adder = rig_adder(pool);
    OK(adder_launch(adder, on_device(siblings[1]), on_device(siblings[2]), 1, COUNT, NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    unsigned before = layer_sub_buffers_beside_deferrals();
    cl_event outside = defer_launch(pool, adder, siblings[0]);
    clpool_release(siblings[1]);
    clpool_release(siblings[2]);
    clpool_buffer *merged = rig_buffer(pool, 2 * COUNT);
    ck_assert_uint_eq(layer_sub_buffers_beside_deferrals(), before);
    let_go(outside);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    uint64_t live = layer_tally(LAYER_MEMORY).live;
    OK(adder_launch(adder, on_device(merged), on_device(siblings[0]), 1, COUNT, NULL, NULL, &error));
    ck_assert_uint_eq(layer_tally(LAYER_MEMORY).live, live - 1); /* Two stale ones make way for one. */
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(a_launch_with_no_room_to_leave_a_contended_slab_is_served_in_it) {
    static uint32_t input[COUNT];
    clpool_buffer *siblings[2];
    clpool_pool *pool = open_with_siblings(_i, TIGHT_BUDGET, siblings, 2);
    clpool_kernel *adder = rig_adder(pool);
    unsigned before = layer_sub_buffers_beside_deferrals();
    cl_event outside = defer_launch(pool, adder, siblings[0]);
    ramp_write(input, COUNT, 7);
    OK(adder_launch(adder, on_device(siblings[1]), on_host(input, COUNT, CLPOOL_READ, 0), 1, COUNT, NULL,
                    NULL, &error));
    ramp_expect_in(siblings[1], 8);
    ck_assert_uint_gt(layer_sub_buffers_beside_deferrals(), before);
    let_go(outside);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static clpool_loan *lend(clpool_pool *pool, clpool_buffer *buffer, uint32_t access) {
    clpool_loan_item item = {.handle = buffer, .access = access};
    cl_command_queue queue = NULL;
    clpool_loan *loan = NULL;
    OK(clpool_loan_begin(pool, &item, 1, sizeof item, &queue, 0, NULL, &loan, &error));
    return loan;
}

START_TEST(a_loan_with_no_room_to_leave_its_slab_does_not_wait_for_a_gated_sibling) {
    clpool_buffer *siblings[2];
    clpool_pool *pool = open_with_siblings(_i, TIGHT_BUDGET, siblings, 2);
    cl_event outside = defer_launch(pool, rig_adder(pool), siblings[0]);
    OK(clpool_loan_end(lend(pool, siblings[1], CLPOOL_READ_WRITE), NULL, NULL, &error));
    ramp_expect_in(siblings[1], 1);
    ck_assert_uint_eq(stats_of(pool).written_back_bytes, 0);
    let_go(outside);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(nvidia_gets_no_sub_buffer_of_what_is_on_loan) {
    static uint32_t output[COUNT];
    clpool_buffer *buffer = NULL;
    clpool_buffer *view = NULL;
    clpool_pool *pool = open_with_siblings(_i, 0, &buffer, 1);
    clpool_kernel *adder = rig_adder(pool);
    clpool_loan *loan = lend(pool, buffer, CLPOOL_READ);
    OK(clpool_buffer_view(buffer, COUNT / 2, 0, COUNT / 2, NULL, &view, &error));
    for (uint64_t has_ended = 0; has_ended < 2; has_ended++) {
        uint64_t copies = layer_calls(LAYER_clEnqueueCopyBuffer);
        clpool_op **op = rig_op();
        OK(adder_launch(adder, on_host(output, COUNT / 2, CLPOOL_WRITE, 0), on_device(view), 1, COUNT / 2,
                        NULL, op, &error));
        OK(clpool_op_wait(*op, CLPOOL_FOREVER, &error));
        ramp_expect(output, COUNT / 2, COUNT / 2 + 1);
        ck_assert_uint_eq(layer_calls(LAYER_clEnqueueCopyBuffer) - copies, !has_ended);
        if (!has_ended)
            OK(clpool_loan_end(loan, NULL, NULL, &error));
        OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    }
    clpool_release(view);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

void add_sub_buffer_tests(TCase *tests) {
    rig_add(tests, nvidia_never_gets_a_new_sub_buffer_during_a_launch, 1);
    rig_add(tests, nvidia_never_gets_a_new_sub_buffer_beside_a_deferred_command, 1);
    rig_add(tests, nvidia_keeps_its_sub_buffers_beside_a_deferred_command, 1);
    rig_add(tests, a_launch_with_no_room_to_leave_a_contended_slab_is_served_in_it, 1);
    rig_add(tests, a_loan_with_no_room_to_leave_its_slab_does_not_wait_for_a_gated_sibling, 1);
    rig_add(tests, nvidia_gets_no_sub_buffer_of_what_is_on_loan, 1);
}
