/* The habits of drivers that are not at hand, under the layer's poses. A habit that the library runs into is
 * a violation or a refusal, either of which fails the test. */
#include "lib/device/traits.h"
#include "tests/layer/rig.h"

#include <string.h>

enum { SIDE = 64, PIXELS = SIDE * SIDE };

static clpool_image *ramp_image(clpool_pool *pool) {
    uint32_t pixels[PIXELS];
    clpool_image *image = NULL;
    ramp_write(pixels, PIXELS, 0);
    OK(clpool_image_acquire(
        pool, CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_UINT, .channels = 1, .width = SIDE, .height = SIDE),
        0, NULL, &image, &error));
    OK(clpool_copy_rect(CLPOOL_RECT(.image = image),
                        CLPOOL_RECT(.host = CLPOOL_HOST(.data = pixels, .count = PIXELS)),
                        (uint64_t[]){SIDE, SIDE, 1}, NULL, NULL, &error));
    return image;
}

static void copy_and_wait(clpool_pool *pool, const clpool_rect *to, const clpool_rect *from, uint64_t width,
                          uint64_t rows, uint64_t slices) {
    OK(clpool_copy_rect(to, from, (uint64_t[]){width, rows, slices}, NULL, NULL, &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
}

/* ---- AMD ---- */

START_TEST(one_half_of_an_image_is_copied_to_the_other) {
    layer_pose_as_driver(LAYER_AMD_DRIVER);
    layer_pose_as_discrete_gpu(true);
    clpool_pool *pool = OPEN();
    clpool_image *image = ramp_image(pool);
    uint32_t found[PIXELS];
    copy_and_wait(pool, CLPOOL_RECT(.image = image, .origin = {SIDE / 2}), CLPOOL_RECT(.image = image),
                  SIDE / 2, SIDE, 1);
    copy_and_wait(pool, CLPOOL_RECT(.host = CLPOOL_HOST(.data = found, .count = PIXELS)),
                  CLPOOL_RECT(.image = image), SIDE, SIDE, 1);
    for (uint32_t half = 0; half < 2 * SIDE; half++)
        ramp_expect(found + (size_t)half * SIDE / 2, SIDE / 2, half / 2 * SIDE);
    clpool_release(image);
    rig_close(pool, CLPOOL_OK);
}

START_TEST(a_grid_beyond_32_bits_is_refused_and_the_pool_goes_on) {
    layer_pose_as_driver(LAYER_AMD_DRIVER);
    layer_pose_as_discrete_gpu(true);
    clpool_pool *pool = OPEN_AUTO();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    ramp_upload(buffer, 1);
    EXPECT(CLPOOL_ERROR_LIMIT, adder_launch(rig_adder(pool), on_device(buffer), on_device(buffer), 1,
                                            (uint64_t)1 << 32, NULL, NULL, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "4294967295"));
    ramp_expect_in(buffer, 1);
    rig_close(pool, CLPOOL_OK);
}

/* ---- Intel ---- */

static void pose_as_intel(bool is_discrete) {
    layer_pose_as_driver(LAYER_INTEL_DRIVER);
    (is_discrete ? layer_pose_as_discrete_gpu : layer_pose_as_gpu)(true);
}

START_TEST(a_read_has_a_wait_list_on_an_idle_queue_and_behind_other_work) {
    pose_as_intel(VARIANT);
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    ramp_upload(buffer, 1);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    ramp_expect_in(buffer, 1);
    OK(adder_launch(rig_adder(pool), on_device(buffer), on_device(buffer), 1, COUNT, NULL, NULL, &error));
    ramp_expect_in(buffer, 2);
    rig_close(pool, CLPOOL_OK);
}

START_TEST(a_map_waits_for_outside_events_without_a_wait_list) {
    pose_as_intel(false);
    clpool_pool *pool = OPEN_AUTO();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    clpool_mapping *mapping = NULL;
    void *address = NULL;
    ramp_upload(buffer, 1);
    cl_event gate = rig_user_event(pool);
    OK(clpool_mapping_begin(buffer, CLPOOL_READ, &mapping,
                            CLPOOL_SUBMIT(.wait_events = &gate, .wait_event_count = 1), NULL, &error));
    EXPECT(CLPOOL_PENDING, clpool_mapping_wait(mapping, MOMENT_NS, &address, &error));
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    OK(clpool_mapping_wait(mapping, CLPOOL_FOREVER, &address, &error));
    ramp_expect(address, COUNT, 1);
    OK(clpool_mapping_end(mapping, NULL, NULL, &error));
    rig_close(pool, CLPOOL_OK);
}

START_TEST(pinned_memory_takes_none_of_a_discrete_device) {
    pose_as_intel(true);
    layer_limit_memory(BYTES, LAYER_AT_CREATION);
    clpool_pool *pool = OPEN_AUTO();
    clpool_staging *staging = NULL;
    void *address = NULL;
    OK(clpool_staging_acquire(pool, CLPOOL_UINT, 4 * (uint64_t)COUNT, 0, NULL, &staging, &address, &error));
    ramp_upload(rig_buffer(pool, COUNT), 1);
    clpool_release(staging);
    rig_close(pool, CLPOOL_OK);
}

START_TEST(an_array_is_wrapped_only_if_the_driver_would_not_copy_it) {
    enum { WORDS = 128 << 10 };
    static _Alignas(4096) uint32_t array[WORDS];
    pose_as_intel(false);
    clpool_pool *pool = OPEN_AUTO();
    clpool_buffer *sum = rig_buffer(pool, COUNT);
    ramp_write(array, COUNT, 1);
    for (uint64_t count = WORDS - 1; count <= WORDS; count++) {
        OK(adder_launch(rig_adder(pool), on_device(sum), on_host(array, count, CLPOOL_READ, CLPOOL_LENT), 1,
                        COUNT, NULL, NULL, &error));
        OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
        ck_assert_uint_eq(stats_of(pool).wrapped_bytes, count == WORDS ? sizeof array : 0);
    }
    ramp_expect_in(sum, 2);
    rig_close(pool, CLPOOL_OK);
}

/* ---- Mesa ---- */

/* A strip goes from the host to one buffer, on to another, and back, in one slice or two. */
START_TEST(a_box_with_as_many_rows_as_its_pitch_has_bytes_arrives) {
    enum { PITCH = 16, ROWS = PITCH * sizeof(uint32_t), WIDTH = 3 };
    static uint32_t source[COUNT], found[COUNT];
    uint64_t slices = 1 + (uint64_t)VARIANT;
    layer_pose_as_driver(LAYER_MESA_DRIVER);
    clpool_pool *pool = OPEN();
    const clpool_rect *ends[] = {
        CLPOOL_RECT(.host = CLPOOL_HOST(.data = source, .count = COUNT, .flags = CLPOOL_LENT),
                    .row_pitch = PITCH),
        CLPOOL_RECT(.buffer = rig_buffer(pool, COUNT), .row_pitch = PITCH),
        CLPOOL_RECT(.buffer = rig_buffer(pool, COUNT), .row_pitch = PITCH),
        CLPOOL_RECT(.host = CLPOOL_HOST(.data = found, .count = COUNT), .row_pitch = PITCH)};
    ramp_write(source, COUNT, 1);
    memset(found, 0, sizeof found);
    for (size_t i = 1; i < 4; i++)
        copy_and_wait(pool, ends[i], ends[i - 1], WIDTH, ROWS, slices);
    for (uint32_t i = 0; i < COUNT; i++)
        if (found[i] != (i % PITCH < WIDTH && i < slices * ROWS * PITCH ? source[i] : 0))
            ck_abort_msg("element %u is %u", i, found[i]);
    rig_close(pool, CLPOOL_OK);
}

START_TEST(part_of_an_image_arrives_in_a_square_on_the_host_and_inside_a_buffer) {
    uint32_t found[PIXELS] = {0};
    layer_pose_as_driver(LAYER_MESA_DRIVER);
    clpool_pool *pool = OPEN();
    clpool_image *image = ramp_image(pool);
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    copy_and_wait(pool, CLPOOL_RECT(.host = CLPOOL_HOST(.data = found, .count = PIXELS), .row_pitch = SIDE),
                  CLPOOL_RECT(.image = image), 3, SIDE, 1);
    for (uint32_t row = 0; row < SIDE; row++)
        ramp_expect(found + (size_t)row * SIDE, 3, row * SIDE);
    copy_and_wait(pool, CLPOOL_RECT(.buffer = buffer, .origin = {0, 1}), CLPOOL_RECT(.image = image), SIDE,
                  SIDE, 1);
    OK(clpool_download_wait(found, buffer, SIDE, PIXELS, &error));
    ramp_expect(found, PIXELS, 0);
    clpool_release(image);
    rig_close(pool, CLPOOL_OK);
}

START_TEST(nothing_is_staged_where_pinning_gains_nothing) {
    layer_pose_as_driver(LAYER_MESA_DRIVER);
    layer_pose_as_discrete_gpu(true);
    clpool_pool *pool = OPEN_AUTO();
    clpool_pool_info info = {.size = sizeof info};
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    OK(clpool_pool_describe(pool, &info, NULL, &error));
    ck_assert_uint_eq(info.transfer, CLPOOL_TRANSFER_DIRECT);
    ramp_upload(buffer, 1);
    uint64_t staged = stats_of(pool).staged_bytes;
    for (int round = 0; round < 256; round++)
        ramp_expect_in(buffer, 1);
    ck_assert_uint_eq(stats_of(pool).staged_bytes, staged);
    rig_close(pool, CLPOOL_OK);
}

START_TEST(a_device_that_is_too_old_is_chosen_only_by_name) {
    layer_offer_old_gpu(true);
    clpool_pool *pool = OPEN_AUTO();
    clpool_device_info chosen = {.size = sizeof chosen};
    clpool_device_info first = chosen;
    OK(clpool_pool_describe(pool, NULL, &chosen, &error));
    OK(clpool_device_list(&first, 1, sizeof first, &(uint32_t){0}, &error));
    ck_assert(first.kind == CLPOOL_DEVICE_GPU && first.id != chosen.id);
    rig_close(pool, CLPOOL_OK);
    EXPECT(CLPOOL_ERROR_UNSUPPORTED, clpool_pool_open(CLPOOL_CONFIG(.device = "0"), &pool, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "OpenCL 1.1"));
}

/* ---- NVIDIA ---- */

START_TEST(each_kernel_of_a_run_that_is_seen_to_end_at_once_has_its_time) {
    layer_pose_as_driver(LAYER_NVIDIA_DRIVER);
    clpool_pool *pool = OPEN_AUTO(.timing = 1);
    clpool_kernel *adder = rig_adder(pool);
    clpool_arg both = on_device(rig_buffer(pool, COUNT));
    enum { LAUNCHES = 5 };
    clpool_op *ops[LAUNCHES];
    cl_event last;
    rig_stop_thread(pool);
    layer_hold(LAYER_ALL_WORK);
    for (size_t i = 0; i < LAUNCHES; i++)
        OK(adder_launch(adder, both, both, 1, COUNT, NULL, &ops[i], &error));
    OK(clpool_op_event(ops[LAUNCHES - 1], CLPOOL_FOREVER, &last, &error));
    layer_hold(0);
    ck_assert(clWaitForEvents(1, &last) == CL_SUCCESS && clReleaseEvent(last) == CL_SUCCESS);
    rig_resume_thread();
    for (size_t i = 0; i < LAUNCHES; i++) {
        clpool_times times = {.size = sizeof times};
        OK(clpool_op_times(ops[i], CLPOOL_FOREVER, &times, &error));
        ck_assert_uint_gt(times.kernel_ns, 0);
        clpool_release(ops[i]);
    }
    rig_close(pool, CLPOOL_OK);
}

/* ---- PoCL ---- */

START_TEST(traits_go_by_the_first_number_of_the_drivers_version) {
    clpool_device_info pocl = {
        .platform = "Portable Computing Language", .driver = "6.0+debian", .shares_host_memory = 1};
    ck_assert(driver_traits_of(&pocl).wraps_in_place && !driver_traits_of(&pocl).walks_sub_buffers);
    memcpy(pocl.driver, "10.1", sizeof "10.1");
    ck_assert(driver_traits_of(&pocl).wraps_in_place && driver_traits_of(&pocl).walks_sub_buffers);
}

void add_driver_tests(TCase *tests) {
    rig_add(tests, one_half_of_an_image_is_copied_to_the_other, 1);
    tcase_add_test(tests, a_grid_beyond_32_bits_is_refused_and_the_pool_goes_on);
    rig_add(tests, a_read_has_a_wait_list_on_an_idle_queue_and_behind_other_work, 2);
    tcase_add_test(tests, a_map_waits_for_outside_events_without_a_wait_list);
    tcase_add_test(tests, pinned_memory_takes_none_of_a_discrete_device);
    tcase_add_test(tests, an_array_is_wrapped_only_if_the_driver_would_not_copy_it);
    rig_add(tests, a_box_with_as_many_rows_as_its_pitch_has_bytes_arrives, 2);
    rig_add(tests, part_of_an_image_arrives_in_a_square_on_the_host_and_inside_a_buffer, 1);
    tcase_add_test(tests, nothing_is_staged_where_pinning_gains_nothing);
    tcase_add_test(tests, a_device_that_is_too_old_is_chosen_only_by_name);
    tcase_add_test(tests, each_kernel_of_a_run_that_is_seen_to_end_at_once_has_its_time);
    tcase_add_test(tests, traits_go_by_the_first_number_of_the_drivers_version);
}
