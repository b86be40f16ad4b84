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
    layer_settle();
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
    layer_settle();
    ck_assert_int_eq(runs_here, _i == LAYER_CALLBACKS_INLINE);
    ck_assert_int_eq(runs_elsewhere, _i == LAYER_CALLBACKS_LATE);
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
}
