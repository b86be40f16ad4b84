/* What building and launching a kernel ask of the caller and the driver: little stack, no wait for another's
 * build, and no more work than is needed. */
#include "tests/layer/module.h"
#include "tests/layer/rig.h"
#include "tests/layer/scratch.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* ---- The stack ---- */

enum { MOST_STACK_BYTES = 16 << 10 };
enum { DIRECT_PATH = 1 }; /* On this path the caller can issue a launch on host arrays too. */
enum array_kind { BUFFERS, VIEWS, HOST_ARRAYS, ARRAY_KINDS };

struct probe {
    clpool_pool *pool;
    clpool_kernel *adder;
    clpool_arg out, in;
    uintptr_t depth;
};

/* Runs on a new thread, so that the layer has seen no other call from it. The pool's thread may issue a
 * launch in the caller's place, hence the repetition. */
static void *probe_run(void *argument) {
    struct probe *probe = argument;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    for (int attempt = 0; attempt < 100; attempt++) {
        OK(adder_launch(probe->adder, probe->out, probe->in, 1, COUNT, NULL, NULL, &error));
        if (layer_deepest_frame(LAYER_clEnqueueNDRangeKernel) != UINTPTR_MAX) {
            probe->depth = frame - layer_deepest_frame(LAYER_ANY_FUNCTION);
            break;
        }
        OK(clpool_pool_finish(probe->pool, CLPOOL_FOREVER, &error));
    }
    return NULL;
}

START_TEST(a_launch_reaches_the_driver_within_16_kib_of_stack) {
    static uint32_t input[COUNT], output[COUNT];
    clpool_pool *pool = rig_open(DIRECT_PATH, CLPOOL_CONFIG());
    clpool_buffer *buffer = rig_buffer(pool, 2 * COUNT), *view = NULL;
    OK(clpool_buffer_view(buffer, COUNT, 0, COUNT, NULL, &view, &error));
    struct probe probe = {.pool = pool, .adder = rig_adder(pool)};
    probe.out =
        _i == HOST_ARRAYS ? on_host(output, COUNT, CLPOOL_WRITE, 0) : on_device(_i == VIEWS ? view : buffer);
    probe.in = _i == HOST_ARRAYS ? on_host(input, COUNT, CLPOOL_READ, 0) : on_device(rig_buffer(pool, COUNT));
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, probe_run, &probe), 0);
    pthread_join(thread, NULL);
    clpool_release(view);
    rig_close(pool, CLPOOL_OK);
    ck_assert_msg(probe.depth > 0, "no launch reached the driver on its caller's thread");
    ck_assert_uint_lt(probe.depth, MOST_STACK_BYTES);
}
END_TEST

/* ---- Builds on several threads ---- */

/* The count of naps only keeps a test that has failed from hanging. */
enum { NAP_US = 1000, MOST_NAPS = 20000 };

#define EVENTUALLY(outcome, condition)                                                                       \
    for (int naps = 0; !((outcome) = (condition)) && naps < MOST_NAPS; naps++)                               \
    usleep(NAP_US)

struct builder {
    pthread_t thread;
    clpool_pool *pool;
    const char *text; /* Null stands for the adder. */
    _Atomic pid_t id;
    atomic_bool is_done;
    clpool_status status;
    clpool_error error;
};

static void *builder_run(void *argument) {
    struct builder *builder = argument;
    clpool_kernel *kernel = NULL;
    builder->id = gettid();
    builder->status = builder->text ? clpool_kernel_build(builder->pool, CLPOOL_SOURCE(.text = builder->text),
                                                          "set", NULL, &kernel, &builder->error)
                                    : adder_build(builder->pool, &kernel, &builder->error);
    clpool_release(kernel);
    builder->is_done = true;
    return NULL;
}

static void builder_start(struct builder *builder, clpool_pool *pool, const char *text) {
    *builder = (struct builder){.pool = pool, .text = text};
    ck_assert_int_eq(pthread_create(&builder->thread, NULL, builder_run, builder), 0);
}

/* Leaves the builder inside the compiler until builders_end. */
static void builder_start_held(struct builder *builder, clpool_pool *pool, const char *text) {
    bool is_held = false;
    layer_hold_builds(true);
    builder_start(builder, pool, text);
    EVENTUALLY(is_held, layer_builds_held() == 1);
    ck_assert(is_held);
}

static bool builder_is_asleep(const struct builder *builder) {
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/self/task/%d/stat", (int)builder->id);
    FILE *file = fopen(text, "r");
    if (!file)
        return false;
    bool is_asleep = fgets(text, sizeof text, file) && strstr(text, ") S ");
    (void)fclose(file);
    return is_asleep;
}

static void builders_end(struct builder builders[2]) {
    layer_hold_builds(false);
    for (int index = 0; index < 2; index++)
        pthread_join(builders[index].thread, NULL);
}

static void builders_expect(const struct builder builders[2], clpool_status status) {
    for (int index = 0; index < 2; index++) {
        error = builders[index].error;
        EXPECT(status, builders[index].status);
    }
}

/* Each test has values of its own, so that the disk cache knows none of its programs. */
#define SETTER(value) "kernel void set(global uint *out) { *out = " #value "; }"

START_TEST(a_built_kernel_is_found_while_another_program_compiles) {
    struct builder builders[2];
    bool was_found = false;
    clpool_pool *pool = OPEN();
    rig_adder(pool);
    builder_start_held(&builders[0], pool, SETTER(1));
    builder_start(&builders[1], pool, NULL);
    EVENTUALLY(was_found, builders[1].is_done);
    builders_end(builders);
    rig_close(pool, CLPOOL_OK);
    builders_expect(builders, CLPOOL_OK);
    ck_assert(was_found);
}
END_TEST

START_TEST(two_new_programs_compile_at_once) {
    struct builder builders[2];
    bool both_compiled = false;
    clpool_pool *pool = OPEN();
    builder_start_held(&builders[0], pool, SETTER(2));
    builder_start(&builders[1], pool, SETTER(3));
    EVENTUALLY(both_compiled, layer_builds_held() == 2);
    builders_end(builders);
    rig_close(pool, CLPOOL_OK);
    builders_expect(builders, CLPOOL_OK);
    ck_assert(both_compiled);
}
END_TEST

/* The second thread sleeps either waiting for the first or, wrongly, in a held build of its own. */
static void build_twice_at_once(struct builder builders[2], clpool_pool *pool, const char *text) {
    bool is_waiting = false;
    builder_start_held(&builders[0], pool, text);
    builder_start(&builders[1], pool, text);
    EVENTUALLY(is_waiting, builder_is_asleep(&builders[1]));
    builders_end(builders);
    ck_assert(is_waiting);
}

START_TEST(two_threads_that_want_one_new_program_compile_it_once) {
    struct builder builders[2];
    clpool_stats stats = {.size = sizeof stats};
    clpool_pool *pool = OPEN();
    uint64_t builds = layer_calls(LAYER_clBuildProgram);
    build_twice_at_once(builders, pool, SETTER(4));
    OK(clpool_pool_stats(pool, &stats, &error));
    rig_close(pool, CLPOOL_OK);
    builders_expect(builders, CLPOOL_OK);
    ck_assert_uint_eq(layer_calls(LAYER_clBuildProgram), builds + 1);
    ck_assert_uint_eq(stats.programs_compiled, 1);
}
END_TEST

START_TEST(two_threads_that_want_one_broken_program_both_learn_why) {
    struct builder builders[2];
    clpool_pool *pool = OPEN();
    build_twice_at_once(builders, pool, SETTER(no_such_name));
    rig_close(pool, CLPOOL_OK);
    builders_expect(builders, CLPOOL_ERROR_BUILD);
    for (int index = 0; index < 2; index++)
        ck_assert_ptr_nonnull(strstr(builders[index].error.message, "no_such_name"));
}
END_TEST

/* ---- Signatures ---- */

#define TYPED(value) "typedef uint cell; kernel void set(global cell *out) { *out = " #value "; }"

/* Builds in a new pool, and returns how often the driver built. Nothing else may be asked of the device. */
static uint64_t builds_for(const char *text, uint64_t *element_bytes) {
    clpool_pool *pool = rig_open(0, CLPOOL_CONFIG());
    clpool_kernel *kernel = NULL;
    clpool_parameter_info found;
    uint64_t builds = layer_calls(LAYER_clBuildProgram), commands = layer_commands();
    uint64_t releases = layer_calls(LAYER_clReleaseProgram);
    OK(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = text), "set", NULL, &kernel, &error));
    ck_assert_uint_eq(layer_commands(), commands);
    ck_assert_uint_eq(layer_calls(LAYER_clReleaseProgram), releases);
    OK(clpool_kernel_describe(kernel, NULL, &found, 1, sizeof found, &error));
    *element_bytes = found.element_bytes;
    clpool_release(kernel);
    rig_close(pool, CLPOOL_OK);
    return layer_calls(LAYER_clBuildProgram) - builds;
}

START_TEST(only_the_cold_build_of_a_typedef_compiles_twice) {
    uint64_t bytes = 0;
    ck_assert_uint_eq(builds_for(SETTER(5), &bytes), 1);
    ck_assert_uint_eq(builds_for("kernel void set(global void *out) {}", &bytes), 1);
    ck_assert_uint_eq(builds_for(TYPED(6), &bytes), 2);
    ck_assert_uint_eq(builds_for(TYPED(6), &bytes), 1);
    ck_assert_uint_eq(bytes, sizeof(uint32_t));
}
END_TEST

START_TEST(a_probe_that_lacks_memory_fails_no_build_and_is_made_again) {
    uint64_t bytes = 1;
    layer_fail((struct layer_fault){LAYER_CALL, LAYER_clCreateKernel, 2, false});
    builds_for(TYPED(7), &bytes);
    ck_assert_uint_eq(bytes, 0);
    builds_for(TYPED(7), &bytes);
    ck_assert_uint_eq(bytes, sizeof(uint32_t));
}
END_TEST

enum { UNTOLD, SIGNED_BY_MISTAKE, SPIRV_VARIANTS };

/* SPIR-V has no unsigned types, so drivers name signed ones, if any. The launch is held, so that a download
 * that was not ordered after it would run ahead. */
START_TEST(spirv_runs_in_order_whatever_the_driver_tells_of_it) {
    layer_take_spirv_as("kernel void next(global int *result, int value) { *result = value + 1; }");
    layer_hide_signatures(VARIANT == UNTOLD);
    scratch_empty();
    static uint32_t output[COUNT];
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = rig_buffer(pool, COUNT);
    clpool_kernel *kernel = NULL;
    clpool_op **download = rig_op();
    clpool_parameter_info found;
    OK(clpool_kernel_build(pool, CLPOOL_SOURCE(.spirv = module_words, .bytes = sizeof module_words), "next",
                           NULL, &kernel, &error));
    OK(clpool_kernel_describe(kernel, NULL, &found, 1, sizeof found, &error));
    ck_assert_uint_eq(found.kind, VARIANT == UNTOLD ? CLPOOL_PARAMETER_UNKNOWN : CLPOOL_PARAMETER_GLOBAL);
    clpool_arg args[] = {on_device(buffer),
                         {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_UINT, .data = &(uint32_t){41}}};
    output[0] = 0;
    layer_hold(LAYER_COMPUTE);
    OK(clpool_launch(kernel, CLPOOL_RANGE(.global = {1}), CLPOOL_ARRAY(args), NULL, NULL, &error));
    OK(clpool_download(CLPOOL_HOST(.data = output, .count = COUNT), buffer, 0, NULL, download, &error));
    EXPECT(CLPOOL_PENDING, clpool_op_wait(*download, MOMENT_NS, &error));
    layer_hold(0);
    clpool_release(kernel);
    rig_close(pool, CLPOOL_OK);
    ck_assert_uint_eq(output[0], 42);
}
END_TEST

/* ---- Headers that change ---- */

static void define_value(const char *path, int value) {
    FILE *file = fopen(path, "w");
    ck_assert(file && fprintf(file, "#define VALUE %d\n", value) > 0 && fclose(file) == 0);
}

static uint32_t value_set_by(clpool_pool *pool, const char *text) {
    clpool_kernel *kernel = NULL;
    uint32_t value = 0;
    OK(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = text), "set", NULL, &kernel, &error));
    OK(clpool_launch(kernel, CLPOOL_RANGE(.global = {1}), CLPOOL_ARGS(CLPOOL_OUT(&value, 1)), NULL, NULL,
                     &error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    clpool_release(kernel);
    return value;
}

START_TEST(a_program_whose_header_changes_while_it_compiles_is_not_cached) {
    char header[512], text[1024];
    struct builder builder;
    (void)snprintf(header, sizeof header, "%s/value.h", scratch_folder());
    (void)snprintf(text, sizeof text, "#include \"%s\"\n" SETTER(VALUE), header);
    clpool_pool *pool = OPEN();
    define_value(header, 1);
    builder_start_held(&builder, pool, text);
    define_value(header, 2);
    layer_hold_builds(false);
    pthread_join(builder.thread, NULL);
    ck_assert_int_eq(builder.status, CLPOOL_OK);
    define_value(header, 1);
    ck_assert_uint_eq(value_set_by(pool, text), 1);
    rig_close(pool, CLPOOL_OK);
}
END_TEST

/* ---- Views ---- */

/* A GPU gets a copy in the place of a sub-buffer that would overlap another. The variant is the place of the
 * distant view among the arguments. */
START_TEST(views_from_the_start_of_a_buffer_share_their_bytes_beside_a_distant_view) {
    static const char text[] = "kernel void set(global uint *a, global uint *b, global uint *c) {\n"
                               "    a[0] = 1; b[1] = 2; c[2] = 3;\n"
                               "}";
    static uint32_t found[COUNT];
    layer_pose_as_gpu(true);
    clpool_pool *pool = OPEN();
    clpool_buffer *buffer = rig_buffer(pool, COUNT), *views[3];
    clpool_kernel *kernel = NULL;
    clpool_arg args[3];
    uint64_t offsets[3] = {0};
    offsets[VARIANT] = COUNT / 2;
    ramp_upload(buffer, 100);
    for (int i = 0; i < 3; i++) {
        OK(clpool_buffer_view(buffer, offsets[i], 0, 4 + (uint64_t)i, NULL, &views[i], &error));
        args[i] = on_device(views[i]);
    }
    OK(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = text), "set", NULL, &kernel, &error));
    OK(clpool_launch(kernel, CLPOOL_RANGE(.global = {1}), CLPOOL_ARRAY(args), NULL, NULL, &error));
    OK(clpool_download_wait(found, buffer, 0, COUNT, &error));
    for (int i = 0; i < 3; i++)
        clpool_release(views[i]);
    clpool_release(kernel);
    rig_close(pool, CLPOOL_OK);
    for (uint32_t i = 0; i < 3; i++)
        ck_assert_uint_eq(found[offsets[i] + i], i + 1);
}
END_TEST

void add_kernel_tests(TCase *tests) {
    tcase_add_test(tests, only_the_cold_build_of_a_typedef_compiles_twice);
    tcase_add_test(tests, a_probe_that_lacks_memory_fails_no_build_and_is_made_again);
    rig_add(tests, spirv_runs_in_order_whatever_the_driver_tells_of_it, SPIRV_VARIANTS);
    tcase_add_loop_test(tests, a_launch_reaches_the_driver_within_16_kib_of_stack, 0, ARRAY_KINDS);
    tcase_add_test(tests, a_built_kernel_is_found_while_another_program_compiles);
    tcase_add_test(tests, two_new_programs_compile_at_once);
    tcase_add_test(tests, two_threads_that_want_one_new_program_compile_it_once);
    tcase_add_test(tests, two_threads_that_want_one_broken_program_both_learn_why);
    tcase_add_test(tests, a_program_whose_header_changes_while_it_compiles_is_not_cached);
    rig_add(tests, views_from_the_start_of_a_buffer_share_their_bytes_beside_a_distant_view, 3);
}
