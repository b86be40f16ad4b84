/* Listing devices and choosing one. A pool that makes its own context is slow to open on a GPU, so few do. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/suite.h"

enum { MOST_DEVICES = 64 };

static clpool_device_info *list_devices(uint32_t *count) {
    clpool_device_info *devices = scratch(MOST_DEVICES * sizeof *devices);
    OK(clpool_device_list(devices, MOST_DEVICES, sizeof *devices, count, ERR));
    EXPECT_WITHIN(*count, 1, MOST_DEVICES - 1);
    return devices;
}

/* The device of a pool that opens with this configuration and moves data. */
static clpool_device_info device_chosen_by(const clpool_config *config) {
    clpool_pool *pool = NULL;
    clpool_device_info device = {.size = sizeof device};
    OK(clpool_pool_open(config, &pool, ERR));
    OK(clpool_pool_describe(keep_pool(pool), NULL, &device, ERR));
    EXPECT(info_of(pool).device_id == device.id);
    EXPECT_HOLDS(buffer_with(pool, CLPOOL_UINT, 4, words(1)), words(1));
    return device;
}

TEST(the_list_agrees_with_the_driver) {
    uint32_t count = 0;
    const clpool_device_info *devices = list_devices(&count);
    for (const clpool_device_info *device = devices; device < devices + count; device++) {
        char name[1024];
        cl_ulong largest = 0;
        cl_uint alignment_bits = 0;
        CL_OK(clGetDeviceInfo(device->id, CL_DEVICE_NAME, sizeof name, name, NULL));
        CL_OK(clGetDeviceInfo(device->id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest, &largest, NULL));
        CL_OK(clGetDeviceInfo(device->id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof alignment_bits,
                              &alignment_bits, NULL));
        EXPECT_TEXT(device->name, name);
        EXPECT_EQ(device->max_buffer_bytes, largest);
        EXPECT_EQ(device->alignment_bytes, alignment_bits / 8);
        EXPECT(device->memory_bytes >= largest && *device->platform && *device->driver);
        EXPECT_WITHIN(device->kind, CLPOOL_DEVICE_CPU, CLPOOL_DEVICE_OTHER - CLPOOL_DEVICE_CPU);
    }
}

static uint64_t number_of(cl_device_id id, cl_device_info property) {
    uint64_t number = 0;
    CL_OK(clGetDeviceInfo(id, property, sizeof number, &number, NULL));
    return number;
}

TEST(what_a_launch_needs_to_know_agrees_with_the_driver) {
    const clpool_device_info *device = test_device();
    EXPECT_EQ(device->compute_units, number_of(device->id, CL_DEVICE_MAX_COMPUTE_UNITS));
    EXPECT_EQ(device->local_bytes, number_of(device->id, CL_DEVICE_LOCAL_MEM_SIZE));
    EXPECT_EQ(device->constant_bytes, number_of(device->id, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE));
    EXPECT_EQ(device->max_group_size, number_of(device->id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
    EXPECT_EQ(device->has_double, number_of(device->id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0);
    char extensions[16384];
    CL_OK(clGetDeviceInfo(device->id, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    EXPECT_EQ(device->has_half, strstr(extensions, "cl_khr_fp16") != NULL);
    EXPECT(device->has_spirv || !strstr(extensions, "cl_khr_il_program"));
}

TEST(a_short_list_is_not_overrun_and_still_counts_all) {
    uint32_t count = 0;
    uint32_t again = 0;
    const clpool_device_info *all = list_devices(&count);
    clpool_device_info *two = scratch(2 * sizeof *two);
    OK(clpool_device_list(NULL, 0, sizeof *two, &again, ERR));
    EXPECT_EQ(again, count);
    OK(clpool_device_list(two, 1, sizeof *two, &again, ERR));
    EXPECT_EQ(again, count);
    EXPECT(two[0].id == all[0].id && two[1].id == NULL);
}

TEST(a_gpu_comes_before_a_cpu) {
    uint32_t count = 0;
    const clpool_device_info *devices = list_devices(&count);
    bool any_gpu = false;
    for (uint32_t i = 0; i < count; i++)
        any_gpu |= devices[i].kind == CLPOOL_DEVICE_GPU;
    set_variable("CLPOOL_DEVICE", NULL);
    EXPECT_EQ(device_chosen_by(NULL).kind == CLPOOL_DEVICE_GPU, any_gpu);
}

TEST(a_device_is_chosen_by_kind_index_name_or_id) {
    uint32_t count = 0;
    const clpool_device_info *devices = list_devices(&count);
    const clpool_device_info *last = &devices[count - 1];
    const char *kinds[] = {[CLPOOL_DEVICE_CPU] = "cpu", "gpu", "accelerator", "other"};
    set_variable("CLPOOL_DEVICE", text_of("%u", count - 1));
    EXPECT(device_chosen_by(NULL).id == last->id);

    set_variable("CLPOOL_DEVICE", "no such device");
    EXPECT_EQ(device_chosen_by(CLPOOL_CONFIG(.device = kinds[last->kind])).kind, last->kind);
    EXPECT_CONTAINS(device_chosen_by(CLPOOL_CONFIG(.device = last->name + 1)).name, last->name + 1);
    EXPECT(device_chosen_by(CLPOOL_CONFIG(.device_id = last->id)).id == last->id);
}

TEST(a_wish_that_no_device_meets_lists_the_devices) {
    uint32_t count = 0;
    const clpool_device_info *devices = list_devices(&count);
    const char *wishes[] = {"no such device", text_of("%u", count)};
    for (size_t i = 0; i < COUNT_OF(wishes); i++) {
        clpool_pool *pool = (clpool_pool *)&count;
        GIVES(CLPOOL_ERROR_NO_DEVICE, clpool_pool_open(CLPOOL_CONFIG(.device = wishes[i]), &pool, ERR));
        MENTIONS(wishes[i]);
        MENTIONS(devices[0].name);
        EXPECT(pool == NULL);
    }
}

PROGRAM(open_with_no_driver) {
    uint32_t count = 1;
    clpool_pool *pool = NULL;
    OK(clpool_device_list(NULL, 0, sizeof(clpool_device_info), &count, ERR));
    EXPECT_EQ(count, 0);
    GIVES(CLPOOL_ERROR_NO_DEVICE, clpool_pool_open(NULL, &pool, ERR));
    return fputs(last_error.message, stdout) < 0;
}

TEST(with_no_driver_the_message_says_how_to_get_one) {
    set_variable("OCL_ICD_VENDORS", fresh_path(""));
    set_variable("OCL_ICD_FILENAMES", NULL);
    EXPECT_CONTAINS(run_program("open_with_no_driver"), "pocl-opencl-icd");
}

TEST(the_callers_context_is_retained_until_close) {
    cl_int code = CL_SUCCESS;
    cl_context context = clCreateContext(NULL, 1, &test_device()->id, NULL, NULL, &code);
    CL_OK(code);
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.context = context));
    CL_OK(clReleaseContext(context));
    EXPECT(info_of(pool).context == context && info_of(pool).device_id == test_device()->id);
    EXPECT_HOLDS(buffer_of_words(pool, words(1)), words(1));
}

static void release_context(void *context) {
    clReleaseContext(context);
}

TEST(a_context_of_several_devices_needs_a_device_id) {
    cl_device_id both[] = {test_device()->id,
                           info_of(open_pool(CLPOOL_CONFIG(.context = other_context()))).device_id};
    if (both[0] == both[1])
        skip_test("the platform has one device");
    cl_int code = CL_SUCCESS;
    cl_context context = clCreateContext(NULL, 2, both, NULL, NULL, &code);
    CL_OK(code);
    scope_defer(SCOPE_FREE, release_context, context);
    clpool_pool *pool = NULL;
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_pool_open(CLPOOL_CONFIG(.context = context), &pool, ERR));
    MENTIONS("device_id");
    GIVES(CLPOOL_ERROR_ARGUMENT,
          clpool_pool_open(CLPOOL_CONFIG(.context = shared_context(), .device_id = both[1]), &pool, ERR));

    pool = open_pool(CLPOOL_CONFIG(.context = context, .device_id = both[1], .cache = fresh_path("cache")));
    EXPECT(info_of(pool).device_id == both[1]);
    uint32_t *data = words(1);
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, NULL, NULL, host_arg(CLPOOL_READ_WRITE, data, WORDS),
              UINT_ARG(1)));
    finish(pool);
    EXPECT_BYTES(data, stirred(words(1), 1), WORD_BYTES);
}

/* Where a driver's objects each hold a reference to their context, as PoCL's do, this sees any that is left.
 */
PATHS_TEST(close_gives_back_every_reference_to_the_context) {
    cl_uint before = context_references();
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *view = new_view(buffer, test_device()->alignment_bytes, 0, GROUP);
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    OK(LAUNCH(kernel_named(pool, "stir"), GROUP, NULL, new_op(), buffer_arg(view), UINT_ARG(1)));
    OK(clpool_fill(buffer, 0, WORDS, words(2), 12, NULL, new_op(), ERR));
    OK(clpool_download(STAGED(pinned, WORDS), buffer, 0, NULL, new_op(), ERR));
    clpool_release(pinned.handle);
    EXPECT(context_references() > before);
    OK(clpool_pool_close(pool, ERR));
    EVENTUALLY(context_references() <= before);
}
