/* Kernels that do not come from source: the caller's own, binaries and SPIR-V. */
#include "tests/layer/module.h"
#include "tests/support/suite.h"

#define SIGNATURES "-cl-kernel-arg-info"

static void release_program(void *program) {
    clReleaseProgram(program);
}

static cl_program own_program(cl_context context, const char *source, const char *options) {
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CL_OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return program;
}

/* The caller's kernel is released before the pool's is used. */
static clpool_kernel *adopted(clpool_pool *pool, cl_program program, const char *name) {
    clpool_kernel *kernel = NULL;
    cl_kernel own = clCreateKernel(program, name, NULL);
    clpool_status status = clpool_kernel_adopt(pool, own, name, &kernel, ERR);
    CL_OK(clReleaseKernel(own));
    OK(status);
    return keep(kernel);
}

/* Each stir follows an upload or another stir, and all wait behind a gate, so a lost dependency would show.
 */
static void expect_stirs_in_order(clpool_pool *pool, clpool_kernel *stir) {
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    uint32_t *result = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, COPIED(words(1), WORDS), behind(barrier, NULL), NULL, ERR));
    for (uint32_t amount = 1; amount <= 2; amount++)
        OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(amount)));
    OK(clpool_download(INTO(result, WORDS), buffer, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, stirred(stirred(words(1), 1), 2), WORD_BYTES);
}

TEST(an_adopted_kernel_outlives_the_callers_and_runs_in_order) {
    const char *options[] = {SIGNATURES, NULL, "-w"};
    clpool_pool *pool = open_pool(NULL);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        cl_program program = own_program(shared_context(), shared_source, options[i]);
        clpool_kernel *stir = adopted(pool, program, "stir");
        CL_OK(clReleaseProgram(program));
        expect_stirs_in_order(pool, stir);
    }
    EXPECT_EQ(stats_of(pool).programs_compiled, 0);
}

TEST(an_adopted_kernel_is_checked_like_any_other) {
    clpool_pool *pool = open_pool(NULL);
    cl_program program =
        own_program(shared_context(), "typedef T real; kernel void k(global uint *x, real a) {}",
                    SIGNATURES " -DT=float");
    scope_defer(SCOPE_RELEASE, release_program, program);
    clpool_kernel *kernel = adopted(pool, program, "k");
    clpool_arg uints = buffer_arg(new_buffer(pool, CLPOOL_UINT, 1));
    GIVES(CLPOOL_ERROR_TYPE,
          LAUNCH(kernel, 1, NULL, NULL, buffer_arg(new_buffer(pool, CLPOOL_INT, 1)), VALUE_ARG(0, float, 1)));
    BLAMES(0, "uint");
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(kernel, 1, NULL, NULL, uints, VALUE_ARG(CLPOOL_DOUBLE, double, 1)));
    BLAMES(1, "real");
    OK(LAUNCH(kernel, 1, NULL, NULL, uints, VALUE_ARG(CLPOOL_FLOAT, float, 1)));
}

/* The header may have changed since the caller's build, so compiling it again could tell the wrong type. */
TEST(an_adopted_kernel_is_not_judged_by_a_header_that_changed) {
    const char *header = fresh_path("types.h");
    write_file(header, "typedef uint number;\n");
    const char *source =
        text_of("#include \"%s\"\nkernel void k(global uint *x, number a) { *x = a; }", header);
    cl_program program = own_program(shared_context(), source, SIGNATURES);
    scope_defer(SCOPE_RELEASE, release_program, program);
    write_file(header, "typedef ulong number;\n");
    clpool_pool *pool = open_pool(NULL);
    uint32_t *result = scratch(sizeof *result);
    OK(LAUNCH(adopted(pool, program, "k"), 1, NULL, NULL, host_arg(CLPOOL_WRITE, result, 1), UINT_ARG(7)));
    finish(pool);
    EXPECT_EQ(*result, 7);
}

/* The pool cannot build the caller's program again with the typedef renamed, as it does its own. */
TEST(a_sampler_that_the_driver_would_mistake_is_refused) {
    need_images();
    need_real_driver();
    clpool_pool *pool = open_pool(NULL);
    clpool_sampler *sampler = NULL;
    OK(clpool_sampler_acquire(pool, NULL, NULL, &sampler, ERR));
    cl_program program =
        own_program(shared_context(), "typedef sampler_t how; kernel void k(how s) {}", SIGNATURES);
    scope_defer(SCOPE_RELEASE, release_program, program);
    bool is_mistaken = on_pocl_cpu() || on_oclgrind();
    GIVES(is_mistaken ? CLPOOL_ERROR_TYPE : CLPOOL_OK,
          LAUNCH(adopted(pool, program, "k"), 1, NULL, NULL, handle_arg(CLPOOL_ARG_SAMPLER, keep(sampler))));
    if (is_mistaken)
        MENTIONS("with no typedef");
}

TEST(the_callers_arguments_and_the_pools_stay_apart) {
    clpool_pool *pool = open_pool(NULL);
    cl_program program = own_program(shared_context(), MODULE_SOURCE, SIGNATURES);
    scope_defer(SCOPE_RELEASE, release_program, program);
    cl_kernel own = clCreateKernel(program, "next", NULL);
    cl_mem memory = clCreateBuffer(shared_context(), CL_MEM_READ_WRITE, sizeof(uint32_t), NULL, NULL);
    CL_OK(clSetKernelArg(own, 0, sizeof(cl_mem), &memory));
    CL_OK(clSetKernelArg(own, 1, sizeof(uint32_t), &(uint32_t){10}));
    clpool_kernel *kernel = NULL;
    uint32_t *results = scratch(2 * sizeof *results);
    OK(clpool_kernel_adopt(pool, own, NULL, &kernel, ERR));
    OK(LAUNCH(keep(kernel), 1, NULL, NULL, host_arg(CLPOOL_WRITE, &results[0], 1), UINT_ARG(20)));
    finish(pool);
    cl_command_queue queue = new_queue();
    CL_OK(clEnqueueNDRangeKernel(queue, own, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    CL_OK(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof *results, &results[1], 0, NULL, NULL));
    CL_OK(clReleaseMemObject(memory));
    CL_OK(clReleaseKernel(own));
    EXPECT(results[0] == 21 && results[1] == 11);
}

TEST(a_kernel_of_another_context_or_none_is_refused) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *kernel = NULL;
    cl_program program = own_program(other_context(), MODULE_SOURCE, NULL);
    scope_defer(SCOPE_RELEASE, release_program, program);
    cl_kernel foreign = clCreateKernel(program, "next", NULL);
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_kernel_adopt(pool, foreign, NULL, &kernel, ERR));
    MENTIONS("another context");
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_kernel_adopt(pool, foreign, NULL, NULL, ERR));
    MENTIONS("`kernel`");
    CL_OK(clReleaseKernel(foreign));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_kernel_adopt(pool, NULL, NULL, &kernel, ERR));
    MENTIONS("`own`");
    EXPECT(!kernel);
}

/* ---- Binaries and SPIR-V ---- */

static clpool_status try_build(clpool_pool *pool, const clpool_source *source, const char *name,
                               clpool_kernel **kernel) {
    clpool_status status = clpool_kernel_build(pool, source, name, NULL, kernel, ERR);
    keep(*kernel);
    return status;
}

TEST(a_binary_builds_once_and_runs_in_order) {
    cl_program program = own_program(shared_context(), shared_source, NULL);
    scope_defer(SCOPE_RELEASE, release_program, program);
    size_t bytes = 0;
    CL_OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL));
    void *binary = scratch(bytes);
    CL_OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = NULL, *other = NULL;
    OK(try_build(pool, CLPOOL_SOURCE(.binary = binary, .bytes = bytes), "stir", &stir));
    OK(try_build(pool, CLPOOL_SOURCE(.binary = copy_of(binary, bytes), .bytes = bytes), "add", &other));
    GIVES(CLPOOL_ERROR_BUILD,
          try_build(pool, CLPOOL_SOURCE(.binary = binary, .bytes = bytes), "stor", &other));
    MENTIONS("stir");
    EXPECT_EQ(stats_of(pool).programs_compiled, 1);
    memset(binary, 0, bytes);
    expect_stirs_in_order(pool, stir);
}

TEST(bytes_that_are_no_binary_are_a_build_error) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *kernel = NULL;
    capture_stderr();
    GIVES(CLPOOL_ERROR_BUILD,
          try_build(pool, CLPOOL_SOURCE(.binary = noise(KIB, 1), .bytes = KIB), "any", &kernel));
    MENTIONS("refuses the binary");
    expect_stir_works(pool, 1);
}

TEST(bytes_go_with_spirv_or_a_binary_and_nothing_else) {
    const clpool_source *sources[] = {
        CLPOOL_SOURCE(.binary = module_words),
        CLPOOL_SOURCE(.spirv = module_words),
        CLPOOL_SOURCE(.text = MODULE_SOURCE, .bytes = 4),
        CLPOOL_SOURCE(.bytes = 4),
        CLPOOL_SOURCE(.spirv = module_words, .binary = module_words, .bytes = 4),
        CLPOOL_SOURCE(.text = MODULE_SOURCE, .spirv = module_words, .bytes = 4)};
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *kernel = NULL;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        GIVES(CLPOOL_ERROR_ARGUMENT, try_build(pool, sources[i], "next", &kernel));
    GIVES(CLPOOL_ERROR_LIMIT,
          try_build(pool, CLPOOL_SOURCE(.binary = module_words, .bytes = UINT64_MAX), "next", &kernel));
}

TEST(spirv_runs_and_is_cached_or_is_plainly_unsupported) {
    const clpool_config *config = CLPOOL_CONFIG(.cache = fresh_path("cache"));
    char *unaligned = (char *)scratch(sizeof module_words + 1) + 1;
    const clpool_source *source = CLPOOL_SOURCE(.spirv = memcpy(unaligned, module_words, sizeof module_words),
                                                .bytes = sizeof module_words);
    clpool_kernel *kernel = NULL;
    if (!test_device()->has_spirv) {
        GIVES(CLPOOL_ERROR_UNSUPPORTED, try_build(open_pool(config), source, "next", &kernel));
        MENTIONS("takes no SPIR-V");
        return;
    }
    for (uint32_t round = 0; round < 2; round++) {
        clpool_pool *pool = open_pool(config);
        clpool_buffer *result = new_buffer(pool, CLPOOL_UINT, 1);
        OK(try_build(pool, source, "next", &kernel));
        OK(LAUNCH(kernel, 1, NULL, NULL, buffer_arg(result), UINT_ARG(41)));
        EXPECT_HOLDS(result, &(uint32_t){42});
        EXPECT_EQ(stats_of(pool).programs_loaded, round);
    }
}

static void expect_module_refused(clpool_pool *pool, const void *module, size_t bytes, const char *cause) {
    clpool_kernel *kernel = NULL;
    note("%zu bytes", bytes);
    GIVES(CLPOOL_ERROR_BUILD,
          try_build(pool, CLPOOL_SOURCE(.spirv = copy_of(module, bytes), .bytes = bytes), "next", &kernel));
    MENTIONS(cause);
}

TEST(a_wrong_module_is_refused_before_the_driver_sees_it) {
    clpool_pool *pool = open_pool(NULL);
    expect_module_refused(pool, MODULE_SOURCE, sizeof MODULE_SOURCE, "magic number");
    for (size_t bytes = 1; bytes < sizeof module_words; bytes++)
        expect_module_refused(pool, module_words, bytes, bytes < 4 ? "magic number" : "cut short");
    uint32_t *module = copy_of(module_words, sizeof module_words);
    module[MODULE_ADDRESSING_AT] = 1;
    expect_module_refused(pool, module, sizeof module_words, "32 bits");
    module[MODULE_MEMORY_MODEL_AT] = 1;
    expect_module_refused(pool, module, sizeof module_words, "Vulkan");
    module[MODULE_ADDRESSING_AT - 1] = 0;
    expect_module_refused(pool, module, sizeof module_words, "damaged");
}
