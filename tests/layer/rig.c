#include "tests/layer/rig.h"

#include "tests/layer/scratch.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_HANDLES = 64, TIMEOUT_SECONDS = 240 };

clpool_error error;

static void *handles[MOST_HANDLES];
static clpool_op *ops[MOST_HANDLES];
static int handle_count, op_count;

void rig_expect(clpool_status expected, clpool_status status, const char *call, const char *file, int line) {
    if (status != expected)
        ck_abort_msg("%s:%d: %s gave %s, not %s: %.1000s", file, line, call, clpool_status_name(status),
                     clpool_status_name(expected), status == CLPOOL_OK ? "" : error.message);
}

void rig_add(TCase *tests, const TTest *test, int variants) {
    tcase_add_loop_test(tests, test, 0, 2 * variants);
}

clpool_pool *rig_open_auto(clpool_config *config) {
    config->cache = scratch_folder();
    clpool_pool *pool = NULL;
    OK(clpool_pool_open(config, &pool, &error));
    return pool;
}

clpool_pool *rig_open(int loop_index, clpool_config *config) {
    config->transfer = loop_index % 2 ? CLPOOL_TRANSFER_DIRECT : CLPOOL_TRANSFER_STAGED;
    return rig_open_auto(config);
}

void rig_nap(void) {
    usleep(200);
}

/* The statistics order no memory, so only the finish makes every stream's writes visible. */
void rig_finish_unattended(clpool_pool *pool) {
    AWAIT(stats_of(pool).operations_in_flight == 0);
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
}

/* A poll comes last for the same reason. */
void rig_poll_until_idle(clpool_pool *pool) {
    AWAIT(clpool_pool_finish(pool, 0, NULL) == CLPOOL_OK || stats_of(pool).operations_in_flight == 0);
    clpool_pool_finish(pool, 0, NULL);
}

static atomic_bool thread_is_stopped;

static void stand_still(void *token, clpool_status status) {
    (void)token, (void)status;
    thread_is_stopped = true;
    AWAIT(!thread_is_stopped);
}

void rig_stop_thread(clpool_pool *pool) {
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, NULL, stand_still, &error));
    AWAIT(thread_is_stopped);
}

void rig_resume_thread(void) {
    thread_is_stopped = false;
}

void rig_close(clpool_pool *pool, clpool_status status) {
    OK(clpool_pool_validate(pool, &error));
    EXPECT(status, clpool_pool_close(pool, &error));
    while (handle_count > 0)
        clpool_release(handles[--handle_count]);
    while (op_count > 0)
        clpool_release(ops[--op_count]);
    clpool_release(pool);
}

static void *keep(void *handle) {
    ck_assert_int_lt(handle_count, MOST_HANDLES);
    return handles[handle_count++] = handle;
}

clpool_buffer *rig_buffer(clpool_pool *pool, uint64_t count) {
    clpool_buffer *buffer = NULL;
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, count, 0, CLPOOL_HERE, &buffer, &error));
    return keep(buffer);
}

clpool_kernel *rig_adder(clpool_pool *pool) {
    clpool_kernel *kernel = NULL;
    OK(adder_build(pool, &kernel, &error));
    return keep(kernel);
}

clpool_op **rig_op(void) {
    ck_assert_int_lt(op_count, MOST_HANDLES);
    return &ops[op_count++];
}

cl_event rig_user_event(clpool_pool *pool) {
    clpool_pool_info info = {.size = sizeof info};
    OK(clpool_pool_describe(pool, &info, NULL, &error));
    return clCreateUserEvent(info.context, NULL);
}

clpool_stats stats_of(clpool_pool *pool) {
    clpool_stats stats = {.size = sizeof stats};
    OK(clpool_pool_stats(pool, &stats, &error));
    return stats;
}

void ramp_write(uint32_t *values, uint64_t count, uint32_t first) {
    for (uint32_t index = 0; index < count; index++)
        values[index] = first + index;
}

void ramp_expect(const uint32_t *values, uint64_t count, uint32_t first) {
    for (uint32_t index = 0; index < count; index++)
        if (values[index] != first + index)
            ck_abort_msg("element %u is %u, not %u", index, values[index], first + index);
}

void ramp_upload(clpool_buffer *buffer, uint32_t first) {
    uint32_t values[COUNT];
    ramp_write(values, COUNT, first);
    OK(clpool_upload(buffer, 0, CLPOOL_HOST(.data = values, .count = COUNT), NULL, NULL, &error));
}

void ramp_expect_in(clpool_buffer *buffer, uint32_t first) {
    uint32_t values[COUNT] = {0};
    clpool_op *op = NULL;
    OK(clpool_download(CLPOOL_HOST(.data = values, .count = COUNT), buffer, 0, NULL, &op, &error));
    OK(clpool_op_wait(op, CLPOOL_FOREVER, &error));
    clpool_release(op);
    ramp_expect(values, COUNT, first);
}

void token_return(void *token, clpool_status status) {
    struct token *record = token;
    record->status = status;
    record->was_wrapped = record->watched && layer_is_wrapped(record->watched);
    record->returns++;
}

void token_expect(struct token *token, clpool_status status) {
    ck_assert_int_eq(token->returns, 1);
    ck_assert_str_eq(clpool_status_name(token->status), clpool_status_name(status));
}

void expect_no_opencl_object(void) {
    for (enum layer_kind kind = 0; kind < LAYER_HOST_BLOCK; kind++) {
        struct layer_tally tally = layer_tally(kind);
        ck_assert_msg(tally.live == 0, "%d of kind '%s' are live", (int)tally.live, layer_kind_name(kind));
        ck_assert_uint_eq(tally.created + tally.retained, tally.released);
    }
}

void wait_for_shutdown(void) {
    for (int naps = 0; layer_tally(LAYER_CONTEXT).live > 0; naps++) {
        ck_assert_msg(naps < TIMEOUT_SECONDS * 1000, "a pool never shut down");
        usleep(1000);
    }
}

static void expect_nothing_left(void) {
    layer_await_callbacks();
    OK(clpool_leak_check(NULL, 0, NULL, &error));
    ck_assert_pstr_eq(layer_violation(), NULL);
    expect_no_opencl_object();
}

/* Check's own timeout needs a forked test. */
static void begin_test(void) {
    alarm(TIMEOUT_SECONDS);
    layer_reset();
    rig_resume_thread();
}

static void suite_add(Suite *suite, const char *name, void (*add_tests)(TCase *), SFun last_check) {
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tests, begin_test, last_check);
    add_tests(tests);
    suite_add_tcase(suite, tests);
}

int main(void) {
    scratch_folder();
    Suite *suite = suite_create("layer");
    suite_add(suite, "layer", add_layer_tests, NULL);
    suite_add(suite, "failure", add_failure_tests, expect_nothing_left);
    suite_add(suite, "resources", add_resource_tests, expect_nothing_left);
    suite_add(suite, "pinned", add_pinned_tests, expect_nothing_left);
    suite_add(suite, "registration", add_registration_tests, expect_nothing_left);
    suite_add(suite, "wrapping", add_wrapping_tests, expect_nothing_left);
    suite_add(suite, "merging", add_merging_tests, expect_nothing_left);
    suite_add(suite, "late_pinning", add_late_pinning_tests, expect_nothing_left);
    suite_add(suite, "pressure", add_pressure_tests, expect_nothing_left);
    suite_add(suite, "sub_buffers", add_sub_buffer_tests, expect_nothing_left);
    suite_add(suite, "drivers", add_driver_tests, expect_nothing_left);
    suite_add(suite, "staging", add_staging_tests, expect_nothing_left);
    suite_add(suite, "scale", add_scale_tests, expect_nothing_left);
    suite_add(suite, "threads", add_thread_tests, expect_nothing_left);
    suite_add(suite, "pipelines", add_pipeline_tests, expect_nothing_left);
    suite_add(suite, "throttle", add_throttle_tests, expect_nothing_left);
    suite_add(suite, "driving", add_driving_tests, expect_nothing_left);
    suite_add(suite, "brief", add_brief_tests, expect_nothing_left);
    suite_add(suite, "kernels", add_kernel_tests, expect_nothing_left);
    suite_add(suite, "races", add_race_tests, expect_nothing_left);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
