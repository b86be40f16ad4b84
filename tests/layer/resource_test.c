/* What the library asks of the driver and the heap, counted: nothing once warm, and all of it back at close.
 */
#include "tests/layer/rig.h"

#include <string.h>

enum { DEPTH = 8 };

static uint32_t input[COUNT], outputs[DEPTH][COUNT];

struct one_of_each {
    clpool_buffer *buffer, *view;
    clpool_image *image;
    clpool_sampler *sampler;
    clpool_kernel *kernel;
    clpool_op *op;
};

/* Leaves work in flight on a buffer, a sub-buffer and an image. */
static struct one_of_each one_of_each_make(clpool_pool *pool) {
    struct one_of_each all = {0};
    const uint64_t extent[] = {16, 16, 1};
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, 2 * COUNT, 0, NULL, &all.buffer, &error));
    OK(clpool_buffer_view(all.buffer, COUNT, 0, COUNT, NULL, &all.view, &error));
    OK(clpool_image_acquire(
        pool, CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_UINT, .channels = 4, .width = 16, .height = 16), 0,
        NULL, &all.image, &error));
    OK(clpool_sampler_acquire(pool, NULL, NULL, &all.sampler, &error));
    OK(adder_build(pool, &all.kernel, &error));
    OK(adder_launch(all.kernel, on_device(all.view), on_host(input, COUNT, CLPOOL_READ, 0), 1, COUNT, NULL,
                    NULL, &error));
    OK(clpool_copy_rect(CLPOOL_RECT(.image = all.image), CLPOOL_RECT(.buffer = all.view), extent, NULL, NULL,
                        &error));
    OK(clpool_download(CLPOOL_HOST(.data = outputs[0], .count = COUNT), all.view, 0, NULL, &all.op, &error));
    return all;
}

static void one_of_each_release(struct one_of_each all) {
    void *handles[] = {all.buffer, all.view, all.image, all.sampler, all.kernel, all.op};
    for (size_t index = 0; index < sizeof handles / sizeof *handles; index++)
        clpool_release(handles[index]);
}

START_TEST(close_releases_every_object_though_handles_survive) {
    layer_set_callbacks((enum layer_callbacks)VARIANT);
    layer_delay(1, 1000);
    clpool_pool *pool = OPEN();
    struct one_of_each all = one_of_each_make(pool);
    for (enum layer_kind kind = 0; kind < LAYER_EVENT; kind++)
        ck_assert_uint_gt(layer_tally(kind).live, 0);
    OK(clpool_pool_close(pool, &error));
    expect_no_opencl_object();
    one_of_each_release(all);
    clpool_release(pool);
}
END_TEST

/* Variant 0 releases with work in flight and the pool never closed, variant 1 after close. */
START_TEST(release_calls_no_opencl_function) {
    clpool_pool *pool = OPEN();
    struct one_of_each all = one_of_each_make(pool);
    clpool_staging *staging = NULL;
    clpool_buffer *mapped = NULL, *lent = NULL;
    clpool_mapping *mapping = NULL;
    clpool_loan *loan = NULL;
    cl_command_queue queue = NULL;
    void *address = NULL;
    OK(clpool_staging_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &staging, &address, &error));
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &mapped, &error));
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &lent, &error));
    OK(clpool_mapping_begin(mapped, CLPOOL_WRITE, &mapping, NULL, NULL, &error));
    clpool_loan_item items[] = {{.handle = lent}};
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, NULL, &loan, &error));
    if (VARIANT == 1)
        OK(clpool_pool_close(pool, &error));

    uint64_t calls = layer_calls_on_this_thread();
    void *handles[] = {pool, mapped, lent, staging, mapping, loan};
    one_of_each_release(all);
    for (size_t index = 0; index < sizeof handles / sizeof *handles; index++)
        clpool_release(handles[index]);
    ck_assert_uint_eq(layer_calls_on_this_thread(), calls);
    wait_for_shutdown();
}
END_TEST

/* Streams batches with DEPTH of them in flight. */
static void stream(clpool_kernel *adder, uint32_t batches, uint32_t flags) {
    clpool_op *ops[DEPTH] = {0};
    for (uint32_t batch = 0; batch < batches + DEPTH; batch++) {
        uint32_t slot = batch % DEPTH;
        if (batch == DEPTH)
            layer_hold(0);
        if (batch >= DEPTH) {
            OK(clpool_op_wait(ops[slot], CLPOOL_FOREVER, &error));
            ramp_expect(outputs[slot], COUNT, batch - DEPTH);
            clpool_release(ops[slot]);
        }
        if (batch < batches)
            OK(adder_launch(adder, on_host(outputs[slot], COUNT, CLPOOL_WRITE, 0),
                            on_host(input, COUNT, CLPOOL_READ, flags), batch, COUNT,
                            CLPOOL_SUBMIT(.label = "batch"), &ops[slot], &error));
    }
}

/* The warm-up holds the device until the pipeline is full, so that chance has no part in how much it takes.
 */
START_TEST(ten_times_the_batches_create_and_allocate_nothing) {
    uint32_t flags = VARIANT ? CLPOOL_LENT : 0;
    clpool_pool *pool = OPEN();
    clpool_kernel *adder = rig_adder(pool);
    ramp_write(input, COUNT, 0);
    for (int round = 0; round < 2; round++) {
        layer_hold(LAYER_ALL_WORK);
        stream(adder, 100, flags);
    }
    struct layer_tally memory = layer_tally(LAYER_MEMORY);
    uint64_t allocations = layer_tally(LAYER_HOST_BLOCK).created;
    stream(adder, 2000, flags);
    ck_assert_uint_eq(layer_tally(LAYER_MEMORY).created, memory.created);
    ck_assert_uint_eq(layer_tally(LAYER_MEMORY).released, memory.released);
    ck_assert_uint_eq(layer_tally(LAYER_HOST_BLOCK).created, allocations);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static void submit_and_drop(clpool_buffer *buffer, int operations) {
    const clpool_host *host = CLPOOL_HOST(.data = input, .count = 16);
    for (int index = 0; index < operations; index++) {
        clpool_op *op = NULL;
        if (index % 16 == 0)
            OK(clpool_upload(buffer, 0, host, NULL, &op, &error));
        else if (index % 16 == 8)
            OK(clpool_download(CLPOOL_HOST(.data = outputs[0], .count = 16), buffer, 0, NULL, &op, &error));
        else
            OK(clpool_copy(buffer, 16, buffer, 0, 16, NULL, &op, &error));
        clpool_release(op);
    }
}

START_TEST(events_and_memory_stay_flat_over_100000_operations) {
    enum { IN_FLIGHT = 64 };
    clpool_pool *pool = OPEN(.max_operations = IN_FLIGHT);
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    submit_and_drop(buffer, 1000);
    uint64_t memory_objects = layer_tally(LAYER_MEMORY).created;
    uint64_t host_blocks = layer_tally(LAYER_HOST_BLOCK).peak;
    submit_and_drop(buffer, 100000);
    ck_assert_uint_gt(layer_tally(LAYER_EVENT).created, 100000);
    ck_assert_uint_le(layer_tally(LAYER_EVENT).peak, 4 * IN_FLIGHT);
    ck_assert_uint_le(layer_tally(LAYER_HOST_BLOCK).peak, host_blocks + 4 * IN_FLIGHT);
    ck_assert_uint_eq(layer_tally(LAYER_MEMORY).created, memory_objects);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(pitched_work_is_never_a_command_for_each_row) {
    enum { ROWS = 512, SLICES = 64, PITCH = 5, ALL = ROWS * SLICES * PITCH };
    static uint32_t host_data[ALL];
    const uint32_t pattern[] = {1, 2};
    const uint64_t extent[] = {3, ROWS - 1, VARIANT ? SLICES : 1};
    clpool_pool *pool = OPEN();
    const clpool_rect *host =
        CLPOOL_RECT(.host = CLPOOL_HOST(.data = host_data, .count = ALL), .row_pitch = 4);
    const clpool_rect *first =
        CLPOOL_RECT(.buffer = rig_buffer(pool, ALL), .row_pitch = PITCH, .slice_pitch = PITCH * ROWS);
    const clpool_rect *second =
        CLPOOL_RECT(.buffer = rig_buffer(pool, ALL), .row_pitch = 4, .slice_pitch = 4 * ROWS);
    const clpool_rect *ends[][2] = {{first, host}, {second, first}, {host, second}, {first, NULL}};
    for (size_t index = 0; index < sizeof ends / sizeof *ends; index++) {
        uint64_t commands = layer_commands();
        if (ends[index][1])
            OK(clpool_copy_rect(ends[index][0], ends[index][1], extent, NULL, NULL, &error));
        else
            OK(clpool_fill_rect(ends[index][0], extent, pattern, sizeof pattern, NULL, NULL, &error));
        OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
        ck_assert_uint_gt(layer_commands(), commands);
        ck_assert_uint_lt(layer_commands() - commands, 32);
    }
    rig_close(pool, CLPOOL_OK);
}
END_TEST

START_TEST(holds_100000_live_buffers) {
    enum { BUFFERS = 100000 };
    static clpool_buffer *buffers[BUFFERS];
    static uint32_t values[BUFFERS];
    clpool_pool *pool = OPEN();
    for (uint32_t index = 0; index < BUFFERS; index++)
        OK(clpool_buffer_acquire(pool, CLPOOL_UINT, 1 + index % 100, 0, NULL, &buffers[index], &error));
    for (uint32_t index = 0; index < BUFFERS; index += 10)
        OK(clpool_upload(buffers[index], 0, CLPOOL_HOST(.data = &index, .count = 1), NULL, NULL, &error));
    for (uint32_t index = 0; index < BUFFERS; index += 10)
        OK(clpool_download(CLPOOL_HOST(.data = &values[index], .count = 1), buffers[index], 0, NULL, NULL,
                           &error));
    OK(clpool_pool_validate(pool, &error));
    for (uint32_t index = 0; index < BUFFERS; index++)
        clpool_release(buffers[index]);
    rig_close(pool, CLPOOL_OK);
    for (uint32_t index = 0; index < BUFFERS; index += 10)
        ramp_expect(&values[index], 1, index);
}
END_TEST

START_TEST(holds_ten_times_the_default_operations_in_flight) {
    enum { OPERATIONS = 40960 };
    static uint32_t values[OPERATIONS];
    memset(values, 0, sizeof values);
    clpool_pool *pool = OPEN(.max_operations = OPERATIONS);
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    ramp_upload(buffer, 0);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    const clpool_submit *no_wait = CLPOOL_SUBMIT(.flags = CLPOOL_NO_WAIT);
    layer_hold(LAYER_ALL_WORK);
    for (uint32_t index = 0; index < OPERATIONS; index++) {
        OK(clpool_download(CLPOOL_HOST(.data = &values[index], .count = 1), buffer, index % COUNT, no_wait,
                           NULL, &error));
    }
    EXPECT(CLPOOL_WOULD_BLOCK, clpool_fill(buffer, 0, 1, input, sizeof *input, no_wait, NULL, &error));
    layer_hold(0);
    rig_close(pool, CLPOOL_OK);
    for (uint32_t index = 0; index < OPERATIONS; index += COUNT)
        ramp_expect(&values[index], COUNT, 0);
}
END_TEST

START_TEST(the_group_size_chosen_for_a_gpu_covers_any_range) {
    static const uint64_t counts[] = {1, 1000, 4099, COUNT};
    const uint32_t amount = 3;
    layer_pose_as_gpu(true);
    clpool_pool *pool = OPEN();
    clpool_kernel *adder = rig_adder(pool);
    ramp_write(input, COUNT, 0);
    for (size_t index = 0; index < sizeof counts / sizeof *counts; index++) {
        clpool_arg args[] = {on_host(outputs[0], COUNT, CLPOOL_READ_WRITE, 0),
                             on_host(input, COUNT, CLPOOL_READ, 0),
                             {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_UINT, .data = &amount}};
        ramp_write(outputs[0], COUNT, 0);
        OK(clpool_launch(adder, CLPOOL_RANGE(.global = {counts[index]}), CLPOOL_ARRAY(args), NULL, NULL,
                         &error));
        OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
        ramp_expect(outputs[0], counts[index], amount);
        ramp_expect(outputs[0] + counts[index], COUNT - counts[index], (uint32_t)counts[index]);
    }
    rig_close(pool, CLPOOL_OK);
}
END_TEST

static void add_through_view(clpool_kernel *adder, clpool_buffer *buffer, uint32_t *model, uint32_t offset,
                             uint32_t count) {
    clpool_buffer *view = NULL;
    OK(clpool_buffer_view(buffer, offset, 0, count, NULL, &view, &error));
    OK(adder_launch(adder, on_device(view), on_device(view), offset, count, NULL, NULL, &error));
    clpool_release(view);
    for (uint32_t at = offset; at < offset + count; at++)
        model[at] += offset;
}

START_TEST(on_a_gpu_no_two_sub_buffers_overlap) {
    static const uint32_t views[][2] = {{2048, 1024}, {2048, 512}, {1024, 2048},
                                        {2560, 2048}, {3072, 256}, {1024, 1024}};
    static uint32_t model[COUNT];
    static uint32_t found[COUNT];
    layer_pose_as_gpu(true);
    clpool_pool *pool = OPEN();
    clpool_kernel *adder = rig_adder(pool);
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    uint64_t before = layer_calls(LAYER_clCreateSubBuffer);
    ramp_write(model, COUNT, 1);
    ramp_upload(buffer, 1);
    for (int round = 0; round < 3; round++)
        for (size_t index = 0; index < sizeof views / sizeof *views; index++)
            add_through_view(adder, buffer, model, views[index][0], views[index][1]);
    OK(clpool_download(CLPOOL_HOST(.data = found, .count = COUNT), buffer, 0, NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    ck_assert_mem_eq(found, model, BYTES);
    ck_assert_uint_eq(layer_calls(LAYER_clCreateSubBuffer) - before, 3); /* the first and the last two */
    rig_close(pool, CLPOOL_OK);
}
END_TEST

void add_resource_tests(TCase *tests) {
    tcase_add_test(tests, the_group_size_chosen_for_a_gpu_covers_any_range);
    rig_add(tests, close_releases_every_object_though_handles_survive, LAYER_CALLBACK_MODES);
    rig_add(tests, on_a_gpu_no_two_sub_buffers_overlap, 1);
    rig_add(tests, release_calls_no_opencl_function, 2);
    rig_add(tests, ten_times_the_batches_create_and_allocate_nothing, 2);
    rig_add(tests, pitched_work_is_never_a_command_for_each_row, 2);
}

void add_scale_tests(TCase *tests) {
    tcase_set_tags(tests, "heavy");
    rig_add(tests, events_and_memory_stay_flat_over_100000_operations, 1);
    tcase_add_test(tests, holds_100000_live_buffers);
    rig_add(tests, holds_ten_times_the_default_operations_in_flight, 1);
}
