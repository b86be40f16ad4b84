/* Building kernels and describing them. program_cache.c, kernel_files.c, own_types.c and own_kernels.c have
 * the rest. */
#include "tests/support/suite.h"

static clpool_status try_build(clpool_pool *pool, const clpool_source *source, const char *name) {
    clpool_kernel *kernel = NULL;
    clpool_status status = clpool_kernel_build(pool, source, name, NULL, &kernel, ERR);
    EXPECT_EQ(kernel != NULL, status == CLPOOL_OK);
    keep(kernel);
    return status;
}

TEST(a_kernel_describes_its_parameters) {
    const clpool_parameter_info expected[] = {
        {0, CLPOOL_PARAMETER_CONSTANT, CLPOOL_READ, CLPOOL_UINT, "table", "uint", 4},
        {0, CLPOOL_PARAMETER_LOCAL, 0, CLPOOL_UINT, "shelf", "uint", 4},
        {0, CLPOOL_PARAMETER_VALUE, 0, CLPOOL_VECTOR_OF(CLPOOL_UINT, 4), "lanes", "uint4", 16},
        {0, CLPOOL_PARAMETER_VALUE, 0, 0, "limits", "bounds", 12},
        {0, CLPOOL_PARAMETER_GLOBAL, CLPOOL_READ, CLPOOL_UINT, "extra", "cell", 4},
        {0, CLPOOL_PARAMETER_GLOBAL, CLPOOL_READ_WRITE, CLPOOL_UINT, "sums", "uint", 4}};
    clpool_kernel_info info = {.size = sizeof info};
    clpool_parameter_info found[COUNT_OF(expected)];
    OK(clpool_kernel_describe(kernel_named(open_pool(NULL), "mixed"), &info, CLPOOL_ARRAY(found), ERR));
    EXPECT_TEXT(info.name, "mixed");
    EXPECT(info.parameter_count == COUNT_OF(expected) && info.max_group_size >= 4);
    EXPECT_BYTES(info.required_group_size, EXTENT(4, 1, 1), sizeof info.required_group_size);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        note("%s", expected[i].name);
        EXPECT_TEXT(found[i].name, expected[i].name);
        EXPECT_CONTAINS(found[i].type_name, expected[i].type_name);
        EXPECT_EQ(found[i].kind, expected[i].kind);
        EXPECT_EQ(found[i].type, expected[i].type);
        EXPECT_EQ(found[i].element_bytes, expected[i].element_bytes);
        EXPECT_EQ(found[i].access, expected[i].access);
    }
}

static uint64_t local_bytes_by_the_driver(const char *source, const char *name) {
    cl_ulong bytes = 0;
    cl_program program = clCreateProgramWithSource(shared_context(), 1, &source, NULL, NULL);
    CL_OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel own = clCreateKernel(program, name, NULL);
    CL_OK(clGetKernelWorkGroupInfo(own, test_device()->id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes,
                                   NULL));
    CL_OK(clReleaseKernel(own));
    CL_OK(clReleaseProgram(program));
    return bytes;
}

TEST(a_kernel_tells_its_local_memory_and_its_preferred_multiple) {
    const char *source = "kernel void k(global int *x) {\n"
                         "    local int shelf[256];\n"
                         "    shelf[get_local_id(0)] = x[get_local_id(0)];\n"
                         "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                         "    x[get_local_id(0)] = shelf[x[0]];\n"
                         "}";
    clpool_kernel_info info = {.size = sizeof info};
    OK(clpool_kernel_describe(kernel_from(open_pool(NULL), source, "k"), &info, NULL, 0, 0, ERR));
    /* PoCL 6 does not count a kernel's own local arrays. */
    EXPECT_WITHIN(info.local_bytes, local_bytes_by_the_driver(source, "k") ? KIB : 0, 128);
    EXPECT_WITHIN(info.preferred_group_multiple, 1, info.max_group_size - 1);
}

TEST(the_structs_of_the_first_release_are_neither_overread_nor_overrun) {
    const uint32_t stride = offsetof(clpool_parameter_info, element_bytes);
    clpool_source source = {offsetof(clpool_source, spirv), .text = shared_source, .spirv = "not",
                            .bytes = 3};
    clpool_kernel_info info = {.size = offsetof(clpool_kernel_info, preferred_group_multiple),
                               .local_bytes = 77};
    clpool_parameter_info *two = scratch(2 * sizeof *two), second = {0};
    clpool_kernel *kernel = NULL;
    OK(clpool_kernel_build(open_pool(NULL), &source, "add", NULL, &kernel, ERR));
    OK(clpool_kernel_describe(keep(kernel), &info, two, 2, stride, ERR));
    EXPECT(info.parameter_count == 3 && info.preferred_group_multiple == 0 && info.local_bytes == 77);
    memcpy(&second, (char *)two + stride, stride + sizeof second.element_bytes);
    EXPECT(second.size == stride && second.element_bytes == 0);
    EXPECT_TEXT(second.name, "amount");
}

TEST(a_short_list_of_parameters_is_not_overrun) {
    clpool_kernel_info info = {.size = sizeof info};
    clpool_parameter_info *two = scratch(2 * sizeof *two);
    OK(clpool_kernel_describe(kernel_named(open_pool(NULL), "add"), &info, two, 1, sizeof *two, ERR));
    EXPECT(info.parameter_count == 3 && info.required_group_size[0] == 0);
    EXPECT_TEXT(two[0].name, "input");
    EXPECT_TEXT(two[1].name, "");
}

/* The compiler's own chatter on stderr is kept out of the test's output. */
TEST(a_build_error_carries_the_log_and_the_pool_goes_on) {
    clpool_pool *pool = open_pool(NULL);
    const char *broken = "kernel void broken(global int *out) {\n\n    *out = no_such_name;\n}\n";
    char *log = scratch(64 * KIB);
    char short_log[] = "??????????";
    capture_stderr();
    GIVES(CLPOOL_ERROR_BUILD,
          try_build(pool, CLPOOL_SOURCE(.text = broken, .log = log, .log_capacity = 64 * KIB), "broken"));
    MENTIONS("no_such_name");
    EXPECT_EQ(last_error.cl_code, CL_BUILD_PROGRAM_FAILURE);
    EXPECT_CONTAINS(log, "no_such_name");
    GIVES(CLPOOL_ERROR_BUILD,
          try_build(pool, CLPOOL_SOURCE(.text = broken, .log = short_log, .log_capacity = 8), "broken"));
    EXPECT_BYTES(short_log + 7, "\0??", 4);
    OK(try_build(pool, CLPOOL_SOURCE(.text = shared_source), "add"));
}

TEST(a_log_too_long_for_the_message_is_whole_in_the_callers_buffer) {
    const char *padding = text_of("%0*d", 600, 0);
    const char *source = "";
    for (int i = 0; i < 12; i++)
        source = text_of("%s#error fault_%d_%s\n", source, i, padding);
    char *log = scratch(64 * KIB);
    clpool_pool *pool = open_pool(NULL);
    capture_stderr();
    GIVES(CLPOOL_ERROR_BUILD,
          try_build(pool, CLPOOL_SOURCE(.text = source, .log = log, .log_capacity = 64 * KIB), "any"));
    MENTIONS("fault_0_");
    EXPECT(strnlen(last_error.message, CLPOOL_MAX_MESSAGE) < CLPOOL_MAX_MESSAGE);
    EXPECT_CONTAINS(log, "fault_11_");
}

TEST(an_unknown_kernel_is_refused_with_the_known_ones_listed) {
    GIVES(CLPOOL_ERROR_BUILD, try_build(open_pool(NULL), CLPOOL_SOURCE(.text = shared_source), "stor"));
    MENTIONS("stor");
    MENTIONS("stir");
}

TEST(a_source_is_exactly_one_of_text_and_path) {
    clpool_pool *pool = open_pool(NULL);
    GIVES(CLPOOL_ERROR_ARGUMENT, try_build(pool, NULL, "add"));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_build(pool, CLPOOL_SOURCE(.options = ""), "add"));
    GIVES(CLPOOL_ERROR_ARGUMENT,
          try_build(pool, CLPOOL_SOURCE(.text = shared_source, .path = "add.cl"), "add"));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_build(pool, CLPOOL_SOURCE(.text = shared_source), NULL));
}

TEST(an_option_that_the_compiler_refuses_is_a_build_error) {
    clpool_pool *pool = open_pool(NULL);
    capture_stderr();
    GIVES(CLPOOL_ERROR_BUILD,
          try_build(pool, CLPOOL_SOURCE(.text = shared_source, .options = "-cl-no-such-option"), "add"));
    MENTIONS("-cl-no-such-option");
}

static void build_and_run(unsigned index, void *pool) {
    expect_stir_works(pool, index);
}

TEST(threads_may_build_the_same_source_at_once) {
    run_threads(4, build_and_run, open_pool(NULL));
}
