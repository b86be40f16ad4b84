/* Threads that are in the middle of every kind of call when their pool is closed, fails or is released. */
#include "tests/layer/rig.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CALLERS = 3, ROUNDS = 12 };
enum ending { BY_CLOSE, BY_FAILURE, BY_RELEASE, ENDINGS };

static const clpool_status status_after[ENDINGS] = {CLPOOL_ERROR_CLOSED, CLPOOL_ERROR_FAILED,
                                                    CLPOOL_ERROR_HANDLE};

struct caller {
    pthread_t thread;
    clpool_pool *pool;
    clpool_kernel *adder;
    clpool_buffer *buffer;
    clpool_staging *staging;
    clpool_mapping *mapping;
    clpool_loan *loan;
    clpool_op *op;
    clpool_status status;
    clpool_error error;
    atomic_int laps, tokens_out;
    uint32_t input[COUNT], output[COUNT];
};

#define TRY(call)                                                                                            \
    if ((caller->status = (call)) != CLPOOL_OK)                                                              \
    return

static void count_return(void *token, clpool_status status) {
    (void)status;
    ((struct caller *)token)->tokens_out--;
}

static void compute(struct caller *caller) {
    clpool_error *met = &caller->error;
    uint32_t amount = (uint32_t)caller->laps;
    TRY(clpool_buffer_acquire(caller->pool, CLPOOL_UINT, COUNT + amount % 3 * COUNT, 0, "raced",
                              &caller->buffer, met));
    TRY(adder_launch(caller->adder, on_device(caller->buffer), on_host(caller->input, COUNT, CLPOOL_READ, 0),
                     amount, COUNT, NULL, NULL, met));
    TRY(clpool_download(CLPOOL_HOST(.data = caller->output, .count = COUNT), caller->buffer, 0,
                        CLPOOL_SUBMIT(.token = caller, .release = count_return), &caller->op, met));
    caller->tokens_out++;
    TRY(clpool_op_wait(caller->op, CLPOOL_FOREVER, met));
    ramp_expect(caller->output, COUNT, amount);
}

/* A region's and a mapping's memory stays, whatever happens to the pool meanwhile. */
static void touch_from_outside(struct caller *caller) {
    clpool_error *met = &caller->error;
    void *address = NULL;
    TRY(clpool_staging_acquire(caller->pool, CLPOOL_UINT, COUNT, 0, NULL, &caller->staging, &address, met));
    memset(address, 1, BYTES);
    TRY(clpool_upload(caller->buffer, 0, CLPOOL_HOST(.staging = caller->staging, .count = COUNT), NULL, NULL,
                      met));
    TRY(clpool_mapping_begin(caller->buffer, CLPOOL_READ, &caller->mapping, NULL, NULL, met));
    TRY(clpool_mapping_wait(caller->mapping, CLPOOL_FOREVER, &address, met));
    if (((const uint8_t *)address)[BYTES - 1] != 1)
        ck_abort_msg("the mapping shows stale bytes");
    clpool_release(caller->mapping);
    clpool_loan_item items[] = {{.handle = caller->buffer}};
    TRY(clpool_loan_begin(caller->pool, CLPOOL_ARRAY(items), &(cl_command_queue){NULL}, 0, NULL,
                          &caller->loan, met));
}

static void look_and_tidy(struct caller *caller) {
    clpool_error *met = &caller->error;
    char text[2048];
    TRY(clpool_pool_stats_json(caller->pool, text, sizeof text, NULL, met));
    TRY(clpool_leak_report(NULL, 0, text, sizeof text, NULL, met));
    TRY(clpool_pool_validate(caller->pool, met));
    TRY(clpool_pool_trim(caller->pool, 0, met));
    TRY(clpool_pool_reserve(caller->pool, BYTES, 1, met));
}

static void *call_until_refused(void *argument) {
    static void (*const parts[])(struct caller *) = {compute, touch_from_outside, look_and_tidy};
    struct caller *caller = argument;
    ramp_write(caller->input, COUNT, 0);
    for (; caller->status == CLPOOL_OK; caller->laps++) {
        for (size_t part = 0; part < sizeof parts / sizeof *parts && caller->status == CLPOOL_OK; part++)
            parts[part](caller);
        void *handles[] = {caller->buffer, caller->staging, caller->mapping, caller->loan, caller->op};
        for (size_t index = 0; index < sizeof handles / sizeof *handles; index++)
            clpool_release(handles[index]);
    }
    return NULL;
}

static void pool_end(clpool_pool *pool, enum ending ending) {
    if (ending == BY_CLOSE)
        OK(clpool_pool_close(pool, &error));
    else if (ending == BY_FAILURE)
        layer_fail(
            (struct layer_fault){.site = LAYER_COMMAND, .function = LAYER_clEnqueueReadBuffer, .nth = 1});
    else
        clpool_release(pool);
}

START_TEST(a_pool_may_end_under_its_callers) {
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct caller *callers = calloc(CALLERS, sizeof *callers);
        layer_heal();
        layer_pose_as_gpu(round % 3 == 2);
        clpool_pool *pool = OPEN(.ring_bytes = 1 << 16);
        clpool_kernel *adder = NULL;
        OK(adder_build(pool, &adder, &error));
        for (struct caller *caller = callers; caller < callers + CALLERS; caller++) {
            caller->pool = pool;
            caller->adder = adder;
            ck_assert_int_eq(pthread_create(&caller->thread, NULL, call_until_refused, caller), 0);
        }
        while (callers[0].laps == 0)
            usleep(100);
        usleep(round * 150);
        pool_end(pool, (enum ending)VARIANT);
        for (struct caller *caller = callers; caller < callers + CALLERS; caller++) {
            pthread_join(caller->thread, NULL);
            error = caller->error;
            EXPECT(status_after[VARIANT], caller->status);
        }
        clpool_release(adder);
        clpool_release(pool);
        wait_for_shutdown();
        for (struct caller *caller = callers; caller < callers + CALLERS; caller++)
            ck_assert_int_eq(caller->tokens_out, 0);
        free(callers);
    }
}
END_TEST

/* A failed pool skips the unmap. A trim that is under way then meets the same block as the ageing does here.
 */
START_TEST(a_failed_pool_unmaps_a_block_before_it_gives_that_back) {
    clpool_pool *pool = OPEN(.trim_delay_ms = 10);
    clpool_buffer *buffer = NULL;
    clpool_mapping *mapping = NULL;
    void *address = NULL;
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &buffer, &error));
    OK(clpool_mapping_begin(buffer, CLPOOL_READ, &mapping, NULL, NULL, &error));
    OK(clpool_mapping_wait(mapping, CLPOOL_FOREVER, &address, &error));
    clpool_buffer *other = NULL;
    static uint32_t output[COUNT];
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, COUNT, 0, NULL, &other, &error));
    pool_end(pool, BY_FAILURE);
    OK(clpool_download(CLPOOL_HOST(.data = output, .count = COUNT), other, 0, NULL, NULL, &error));
    EXPECT(CLPOOL_ERROR_FAILED, clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    clpool_release(mapping);
    clpool_release(buffer);
    clpool_release(other);
    AWAIT(stats_of(pool).reserved_bytes == 0);
    ck_assert_pstr_eq(layer_violation(), NULL);
    rig_close(pool, CLPOOL_ERROR_FAILED);
}
END_TEST

void add_race_tests(TCase *tests) {
    rig_add(tests, a_failed_pool_unmaps_a_block_before_it_gives_that_back, 1);
    rig_add(tests, a_pool_may_end_under_its_callers, ENDINGS);
}
