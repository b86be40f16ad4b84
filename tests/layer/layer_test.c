/* The layer itself, under plain OpenCL: the other tests mean nothing unless it sees and does what it says. */
#include "tests/layer/rig.h"

#include <unistd.h>

static cl_context context;
static cl_command_queue service_queue, queues[2];
static cl_mem memory;
static const uint32_t one = 1, two = 2;

#define CL(call) ck_assert_int_eq(call, CL_SUCCESS)

static cl_event write_word(cl_command_queue queue, const uint32_t *word) {
    cl_event event = NULL;
    CL(clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, sizeof *word, word, 0, NULL, &event));
    return event;
}

static cl_int event_end(cl_event event) {
    cl_int code = clWaitForEvents(1, &event);
    CL(clReleaseEvent(event));
    return code;
}

static cl_int event_status(cl_event event) {
    cl_int status = 0;
    CL(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

static uint32_t read_word(void) {
    uint32_t word = 0;
    cl_event event = NULL;
    CL(clEnqueueReadBuffer(queues[1], memory, CL_FALSE, 0, sizeof word, &word, 0, NULL, &event));
    CL(event_end(event));
    return word;
}

static cl_event migrate(cl_command_queue queue, cl_mem moved) {
    cl_event event = NULL;
    CL(clEnqueueMigrateMemObjects(queue, 1, &moved, 0, 0, NULL, &event));
    return event;
}

static void plain_open(void) {
    clpool_device_info device;
    uint32_t count = 0;
    OK(clpool_device_list(&device, 1, sizeof device, &count, &error));
    context = clCreateContext(NULL, 1, &device.id, NULL, NULL, NULL);
    service_queue = clCreateCommandQueue(context, device.id, 0, NULL);
    for (int index = 0; index < 2; index++)
        queues[index] = clCreateCommandQueue(context, device.id, 0, NULL);
    memory = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    CL(event_end(write_word(queues[0], &one)));
}

static void plain_close(void) {
    layer_await_callbacks();
    CL(clReleaseMemObject(memory));
    for (int index = 0; index < 2; index++)
        CL(clReleaseCommandQueue(queues[index]));
    CL(clReleaseCommandQueue(service_queue));
    CL(clReleaseContext(context));
    expect_no_opencl_object();
}

START_TEST(counts_references) {
    uint64_t retains = layer_calls(LAYER_clRetainMemObject);
    CL(clRetainMemObject(memory));
    CL(clReleaseMemObject(memory));
    struct layer_tally tally = layer_tally(LAYER_MEMORY);
    ck_assert(tally.created == 1 && tally.retained == 1 && tally.released == 1 && tally.live == 1);
    ck_assert_uint_eq(layer_calls(LAYER_clRetainMemObject), retains + 1);
    ck_assert_pstr_eq(layer_violation(), NULL);
}
END_TEST

START_TEST(notes_a_blocking_transfer) {
    CL(clEnqueueWriteBuffer(queues[0], memory, CL_TRUE, 0, sizeof one, &one, 0, NULL, NULL));
    ck_assert_pstr_eq(layer_violation(), "clEnqueueWriteBuffer was called to block");
}
END_TEST

START_TEST(notes_a_finish) {
    CL(clFinish(queues[0]));
    ck_assert_pstr_eq(layer_violation(), "clFinish was called");
}
END_TEST

START_TEST(notes_a_dead_event) {
    cl_event event = write_word(queues[0], &one);
    CL(event_end(event));
    ck_assert_int_eq(clEnqueueMarkerWithWaitList(queues[1], 1, &event, NULL), CL_INVALID_EVENT_WAIT_LIST);
    ck_assert_pstr_eq(layer_violation(), "clEnqueueMarkerWithWaitList was given a dead event");
}
END_TEST

START_TEST(a_held_command_is_overtaken) {
    layer_hold(LAYER_UPLOADS);
    cl_event event = write_word(queues[0], &two);
    CL(clFlush(queues[0]));
    ck_assert_uint_eq(read_word(), one);
    layer_hold(0);
    CL(event_end(event));
    ck_assert_uint_eq(read_word(), two);
}
END_TEST

static cl_event command_of_kind(unsigned kind) {
    static uint32_t word;
    cl_event event = NULL;
    if (kind == LAYER_UPLOADS)
        event = write_word(queues[0], &two);
    else if (kind == LAYER_COMPUTE)
        CL(clEnqueueFillBuffer(queues[0], memory, &two, sizeof two, 0, sizeof two, 0, NULL, &event));
    else
        CL(clEnqueueReadBuffer(queues[0], memory, CL_FALSE, 0, sizeof word, &word, 0, NULL, &event));
    CL(clFlush(queues[0]));
    return event;
}

START_TEST(holds_one_kind_of_command_and_no_other) {
    const unsigned held = 1U << _i;
    layer_hold(held);
    for (unsigned kind = 1; kind & LAYER_ALL_WORK; kind <<= 1)
        if (kind != held)
            CL(event_end(command_of_kind(kind)));
    cl_event event = command_of_kind(held);
    usleep(20000);
    ck_assert_int_gt(event_status(event), CL_COMPLETE);
    layer_hold(0);
    CL(event_end(event));
}
END_TEST

START_TEST(holds_neither_the_service_queue_nor_a_migration) {
    layer_hold(LAYER_ALL_WORK);
    CL(event_end(write_word(service_queue, &two)));
    CL(event_end(migrate(queues[0], memory)));
    layer_hold(0);
    ck_assert_uint_eq(read_word(), two);
}
END_TEST

START_TEST(a_migration_is_counted_and_can_fail) {
    uint64_t commands = layer_commands();
    layer_fail((struct layer_fault){LAYER_COMMAND, LAYER_clEnqueueMigrateMemObjects, 1, false});
    ck_assert_int_eq(event_end(migrate(queues[0], memory)), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    ck_assert_uint_eq(layer_commands(), commands + 1);
}
END_TEST

START_TEST(a_migration_takes_device_memory_unless_it_is_of_pinned_memory) {
    static _Alignas(4096) char pages[BYTES];
    layer_limit_memory(BYTES + BYTES / 2, LAYER_AT_FIRST_ENQUEUE);
    cl_mem extra = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    cl_mem wrapper = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, pages, NULL);
    ck_assert_int_eq(clEnqueueMigrateMemObjects(queues[0], 1, &extra, 0, 0, NULL, NULL),
                     CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CL(event_end(migrate(queues[0], wrapper)));
    ck_assert_uint_eq(layer_memory_in_use(), BYTES);
    CL(clReleaseMemObject(extra));
    CL(clReleaseMemObject(wrapper));
}
END_TEST

START_TEST(a_delayed_command_needs_a_flush) {
    layer_delay(1, 100);
    cl_event event = write_word(queues[0], &two);
    usleep(20000);
    ck_assert_int_gt(event_status(event), CL_COMPLETE);
    CL(clFlush(queues[0]));
    while (event_status(event) != CL_COMPLETE)
        usleep(100);
    CL(event_end(event));
}
END_TEST

START_TEST(a_failed_command_moves_nothing) {
    layer_fail((struct layer_fault){.site = LAYER_COMMAND, .nth = 1});
    cl_event event = write_word(queues[0], &two);
    ck_assert_int_eq(clWaitForEvents(1, &event), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    ck_assert_int_eq(event_status(event), LAYER_COMMAND_FAILURE);
    CL(clReleaseEvent(event));
    ck_assert_uint_eq(read_word(), one);
}
END_TEST

START_TEST(fails_the_nth_call_once_or_for_good) {
    layer_fail((struct layer_fault){LAYER_CALL, LAYER_clFlush, 2, _i});
    CL(clFlush(queues[0]));
    ck_assert_int_eq(clFlush(queues[0]), LAYER_CALL_FAILURE);
    ck_assert_int_eq(clFlush(queues[0]), _i ? LAYER_CALL_FAILURE : CL_SUCCESS);
    ck_assert_uint_eq(layer_failures(), _i ? 2 : 1);
    layer_heal();
}
END_TEST

START_TEST(refuses_memory_where_asked) {
    layer_limit_memory(BYTES + BYTES / 2, (enum layer_refusal)_i);
    cl_int codes[LAYER_REFUSALS] = {0};
    cl_event event = NULL;
    cl_mem extra = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, &codes[LAYER_AT_CREATION]);
    if (extra)
        codes[LAYER_AT_FIRST_ENQUEUE] =
            clEnqueueWriteBuffer(queues[0], extra, CL_FALSE, 0, 1, &one, 0, NULL, &event);
    if (event) {
        clWaitForEvents(1, &event);
        codes[LAYER_AT_FIRST_EXECUTION] = event_status(event);
        CL(clReleaseEvent(event));
    }
    ck_assert_int_eq(codes[_i], CL_MEM_OBJECT_ALLOCATION_FAILURE);
    if (extra)
        CL(clReleaseMemObject(extra));
    ck_assert_uint_eq(layer_memory_in_use(), BYTES);
}
END_TEST

static _Thread_local bool on_test_thread;
static atomic_int runs_here, runs_elsewhere;

static void CL_CALLBACK count_run(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    *(on_test_thread ? &runs_here : &runs_elsewhere) += layer_in_callback();
}

START_TEST(runs_callbacks_as_asked) {
    on_test_thread = true;
    runs_here = runs_elsewhere = 0;
    layer_set_callbacks((enum layer_callbacks)_i);
    cl_event event = write_word(queues[0], &two);
    CL(clWaitForEvents(1, &event));
    CL(clSetEventCallback(event, CL_COMPLETE, count_run, NULL));
    CL(clReleaseEvent(event));
    layer_await_callbacks();
    ck_assert_int_eq(runs_here, _i == LAYER_CALLBACKS_INLINE);
    ck_assert_int_eq(runs_elsewhere, _i == LAYER_CALLBACKS_LATE);
}
END_TEST

/* ---- Poses ---- */

/* A queue takes its manners from the pose under which it is made. */
static void reopen_as(enum layer_driver driver) {
    plain_close();
    layer_pose_as_driver(driver);
    plain_open();
}

START_TEST(a_pose_changes_the_platforms_name) {
    clpool_device_info before, after;
    uint32_t count = 0;
    OK(clpool_device_list(&before, 1, sizeof before, &count, &error));
    reopen_as((enum layer_driver)_i);
    OK(clpool_device_list(&after, 1, sizeof after, &count, &error));
    ck_assert_str_eq(after.platform,
                     _i == LAYER_REAL_DRIVER ? before.platform : layer_driver_name((enum layer_driver)_i));
}
END_TEST

START_TEST(only_nvidia_spreads_a_failure_and_only_along_its_queue) {
    reopen_as((enum layer_driver)_i);
    layer_fail((struct layer_fault){.site = LAYER_COMMAND, .nth = 1});
    CL(clEnqueueWriteBuffer(queues[0], memory, CL_FALSE, 0, sizeof two, &two, 0, NULL, NULL));
    for (int later = 0; later < 2; later++) {
        cl_event marker = NULL;
        CL(clEnqueueMarkerWithWaitList(queues[0], 0, NULL, &marker));
        clWaitForEvents(1, &marker);
        ck_assert_int_eq(event_status(marker),
                         _i == LAYER_NVIDIA_DRIVER ? LAYER_COMMAND_FAILURE : CL_COMPLETE);
        CL(clReleaseEvent(marker));
    }
    ck_assert_uint_eq(read_word(), one);
}
END_TEST

START_TEST(nvidia_starts_a_delayed_command_without_a_flush) {
    reopen_as(LAYER_NVIDIA_DRIVER);
    layer_delay(1, 100);
    cl_event event = write_word(queues[0], &two);
    while (event_status(event) != CL_COMPLETE)
        usleep(100);
    CL(event_end(event));
}
END_TEST

/* One command waits for the user event before that fails, the other only afterwards. */
START_TEST(under_a_pose_a_failed_user_event_fails_what_follows_and_hangs_nothing) {
    reopen_as((enum layer_driver)_i);
    cl_event user = clCreateUserEvent(context, NULL), early = NULL, late = NULL;
    CL(clEnqueueMarkerWithWaitList(queues[0], 1, &user, NULL));
    CL(clEnqueueMarkerWithWaitList(queues[0], 0, NULL, &early));
    CL(clSetUserEventStatus(user, CL_OUT_OF_HOST_MEMORY));
    ck_assert_int_eq(event_status(user), CL_OUT_OF_HOST_MEMORY);
    CL(clEnqueueMarkerWithWaitList(queues[1], 1, &user, &late));
    ck_assert_int_eq(event_end(early), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    ck_assert_int_eq(event_end(late), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CL(event_end(write_word(service_queue, &two)));
    CL(clReleaseEvent(user));
}
END_TEST

static cl_mem half_of_memory(size_t half) {
    cl_buffer_region region = {half * BYTES / 2, BYTES / 2};
    return clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
}

enum meeting { UNORDERED, AS_PARENT_AND_CHILD, AFTER_A_MARKER, AFTER_THE_HOST_SAW_IT, AS_SIBLINGS, MEETINGS };

/* The write is to the first word and the read is of the last, so only the rule about objects is broken. */
START_TEST(an_unknown_driver_notes_two_queues_on_one_object) {
    static uint32_t word;
    reopen_as(LAYER_UNKNOWN_DRIVER);
    cl_mem halves[] = {half_of_memory(0), half_of_memory(1)};
    cl_mem target = _i == AS_SIBLINGS || _i == AS_PARENT_AND_CHILD ? halves[0] : memory;
    cl_event marker = NULL, read = NULL;
    CL(clEnqueueWriteBuffer(queues[0], target, CL_FALSE, 0, sizeof two, &two, 0, NULL, NULL));
    CL(clEnqueueMarkerWithWaitList(queues[0], 0, NULL, &marker));
    CL(_i == AFTER_THE_HOST_SAW_IT ? clWaitForEvents(1, &marker) : clFlush(queues[0]));
    CL(clEnqueueReadBuffer(queues[1], _i == AS_SIBLINGS ? halves[1] : memory, CL_FALSE,
                           (_i == AS_SIBLINGS ? BYTES / 2 : BYTES) - sizeof word, sizeof word, &word,
                           _i == AFTER_A_MARKER, _i == AFTER_A_MARKER ? &marker : NULL, &read));
    CL(event_end(read));
    CL(event_end(marker));
    CL(clReleaseMemObject(halves[0]));
    CL(clReleaseMemObject(halves[1]));
    const char *expected = "clEnqueueWriteBuffer and clEnqueueReadBuffer may use one memory object on two "
                           "queues at once";
    ck_assert_pstr_eq(layer_violation(), _i <= AS_PARENT_AND_CHILD ? expected : NULL);
}
END_TEST

START_TEST(an_unknown_driver_takes_a_kernel_to_write_what_is_not_const) {
    const char *source = "kernel void reader(global const uint *p) {} kernel void writer(global uint *p) {}";
    reopen_as(LAYER_UNKNOWN_DRIVER);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CL(clBuildProgram(program, 0, NULL, "-cl-kernel-arg-info", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, _i ? "writer" : "reader", NULL);
    cl_event event = NULL;
    CL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &memory));
    CL(clEnqueueNDRangeKernel(queues[0], kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, &event));
    ck_assert_uint_eq(read_word(), one);
    CL(event_end(event));
    CL(clReleaseKernel(kernel));
    CL(clReleaseProgram(program));
    ck_assert_int_eq(layer_violation() != NULL, _i);
}
END_TEST

void add_layer_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, plain_open, plain_close);
    tcase_add_test(tests, counts_references);
    tcase_add_test(tests, notes_a_blocking_transfer);
    tcase_add_test(tests, notes_a_finish);
    tcase_add_test(tests, notes_a_dead_event);
    tcase_add_test(tests, a_held_command_is_overtaken);
    tcase_add_loop_test(tests, holds_one_kind_of_command_and_no_other, 0, 3);
    tcase_add_test(tests, holds_neither_the_service_queue_nor_a_migration);
    tcase_add_test(tests, a_migration_is_counted_and_can_fail);
    tcase_add_test(tests, a_migration_takes_device_memory_unless_it_is_of_pinned_memory);
    tcase_add_test(tests, a_delayed_command_needs_a_flush);
    tcase_add_test(tests, a_failed_command_moves_nothing);
    tcase_add_loop_test(tests, fails_the_nth_call_once_or_for_good, 0, 2);
    tcase_add_loop_test(tests, refuses_memory_where_asked, 0, LAYER_REFUSALS);
    tcase_add_loop_test(tests, runs_callbacks_as_asked, LAYER_CALLBACKS_INLINE, LAYER_CALLBACK_MODES);
    tcase_add_loop_test(tests, a_pose_changes_the_platforms_name, 0, LAYER_DRIVERS);
    tcase_add_loop_test(tests, only_nvidia_spreads_a_failure_and_only_along_its_queue, 0, LAYER_DRIVERS);
    tcase_add_test(tests, nvidia_starts_a_delayed_command_without_a_flush);
    tcase_add_loop_test(tests, under_a_pose_a_failed_user_event_fails_what_follows_and_hangs_nothing,
                        LAYER_UNKNOWN_DRIVER, LAYER_DRIVERS);
    tcase_add_loop_test(tests, an_unknown_driver_notes_two_queues_on_one_object, 0, MEETINGS);
    tcase_add_loop_test(tests, an_unknown_driver_takes_a_kernel_to_write_what_is_not_const, 0, 2);
}
