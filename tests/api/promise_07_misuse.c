/* Promise 7: misuse gets a status and a message, and the library neither aborts nor prints. */
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/suite.h"

static void refuse_as_pool(void *bad, clpool_status status) {
    clpool_buffer *buffer = NULL;
    clpool_staging *staging = NULL;
    clpool_sampler *sampler = NULL;
    clpool_kernel *kernel = NULL;
    void *address = NULL;
    GIVES(status, clpool_pool_finish(bad, 0, ERR));
    GIVES(status, clpool_pool_trim(bad, 0, ERR));
    GIVES(status, clpool_pool_reserve(bad, 4, 1, ERR));
    GIVES(status, clpool_buffer_acquire(bad, CLPOOL_UINT, 1, 0, NULL, &buffer, ERR));
    GIVES(status, clpool_staging_acquire(bad, CLPOOL_UINT, 1, 0, NULL, &staging, &address, ERR));
    GIVES(status, clpool_sampler_acquire(bad, NULL, NULL, &sampler, ERR));
    GIVES(status, clpool_kernel_build(bad, CLPOOL_SOURCE(.text = shared_source), "add", NULL, &kernel, ERR));
    GIVES(status, clpool_host_register(bad, &address, sizeof address, NULL, &(clpool_registration *){NULL},
                                       NULL, ERR));
    GIVES(status, clpool_pool_notify(bad, CLPOOL_WHEN_FINISHED, &address, NULL, ERR));
    GIVES(status, clpool_pool_describe(bad, NULL, NULL, ERR));
    GIVES(status, clpool_pool_stats(bad, &(clpool_stats){.size = sizeof(clpool_stats)}, ERR));
    GIVES(status, clpool_pool_stats_json(bad, NULL, 0, NULL, ERR));
    GIVES(status, clpool_pool_class_stats(bad, NULL, 0, sizeof(clpool_class_stats), &(uint32_t){0}, ERR));
    GIVES(status, clpool_pool_drain(bad, &(clpool_record){0}, 1, sizeof(clpool_record), &(uint32_t){0}, ERR));
    GIVES(status, clpool_pool_validate(bad, ERR));
    GIVES(status, clpool_pool_close(bad, ERR));
}

static void refuse_as_buffer(void *bad, clpool_status status) {
    uint32_t word = 0;
    clpool_buffer *view = NULL;
    clpool_mapping *mapping = NULL;
    GIVES(status,
          clpool_buffer_describe(bad, &(clpool_buffer_info){.size = sizeof(clpool_buffer_info)}, ERR));
    GIVES(status, clpool_buffer_view(bad, 0, 0, 1, NULL, &view, ERR));
    GIVES(status, clpool_upload(bad, 0, COPIED(&word, 1), NULL, NULL, ERR));
    GIVES(status, clpool_download(INTO(&word, 1), bad, 0, NULL, NULL, ERR));
    GIVES(status, clpool_copy(bad, 0, bad, 1, 1, NULL, NULL, ERR));
    GIVES(status, touch(bad, NULL, NULL));
    GIVES(status, clpool_mapping_begin(bad, CLPOOL_READ, &mapping, NULL, NULL, ERR));
}

static void refuse_as_op(void *bad, clpool_status status) {
    clpool_op *ops[] = {bad};
    cl_event event = NULL;
    GIVES(status, clpool_op_poll(bad, ERR));
    GIVES(status, clpool_op_wait(bad, CLPOOL_FOREVER, ERR));
    GIVES(status, clpool_op_wait_all(ops, 1, 0, ERR));
    GIVES(status, clpool_op_wait_any(ops, 1, 0, &(uint64_t){0}, ERR));
    GIVES(status, clpool_op_notify(bad, ops, NULL, ERR));
    GIVES(status, clpool_op_event(bad, 0, &event, ERR));
}

static void refuse_as_any_other_kind(void *bad, clpool_status status) {
    void *address = NULL;
    GIVES(status, clpool_staging_wait(bad, CLPOOL_READ, 0, ERR));
    GIVES(status, clpool_image_describe(bad, CLPOOL_IMAGE_FORMAT(.width = 0), ERR));
    GIVES(status, clpool_kernel_describe(bad, NULL, NULL, 0, sizeof(clpool_parameter_info), ERR));
    GIVES(status, LAUNCH(bad, 1, NULL, NULL, UINT_ARG(1)));
    GIVES(status, clpool_mapping_wait(bad, 0, &address, ERR));
    GIVES(status, clpool_mapping_end(bad, NULL, NULL, ERR));
    GIVES(status, clpool_loan_end(bad, NULL, NULL, ERR));
}

static void refuse_everywhere(void *bad, clpool_status status) {
    refuse_as_pool(bad, status);
    refuse_as_buffer(bad, status);
    refuse_as_op(bad, status);
    refuse_as_any_other_kind(bad, status);
}

PATHS_TEST(null_stale_and_invented_handles_are_refused_in_silence) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *stale = new_buffer(pool, CLPOOL_UINT, 4);
    clpool_release(stale);
    for (int i = 0; i < 1000; i++)
        clpool_release(new_buffer(pool, CLPOOL_UINT, 4));
    EXPECT(new_buffer(pool, CLPOOL_UINT, 4) != stale);

    capture_stderr();
    void *bad[] = {NULL, stale, &stale, NULL};
    memset(&bad[3], 0xFF, sizeof bad[3]);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        note("handle %zu", i);
        refuse_everywhere(bad[i], CLPOOL_ERROR_HANDLE);
    }
    EXPECT_TEXT(captured_stderr(), "");
}

PATHS_TEST(a_handle_of_the_wrong_kind_is_refused_with_both_kinds_named) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 4);
    region pinned = new_region(pool, CLPOOL_UINT, 4);
    refuse_as_pool(buffer, CLPOOL_ERROR_HANDLE);
    MENTIONS("pool");
    MENTIONS("buffer");
    refuse_as_buffer(pinned.handle, CLPOOL_ERROR_HANDLE);
    MENTIONS("staging");
    refuse_as_op(pool, CLPOOL_ERROR_HANDLE);
    refuse_as_any_other_kind(buffer, CLPOOL_ERROR_HANDLE);
    GIVES(CLPOOL_ERROR_HANDLE, clpool_leak_check((clpool_pool *)buffer, 0, NULL, ERR));
    GIVES(CLPOOL_ERROR_HANDLE,
          clpool_upload(buffer, 0, CLPOOL_HOST(.staging = (void *)buffer, .count = 1), NULL, NULL, ERR));
}

TEST(a_registration_is_good_for_no_other_call_whether_live_or_stale) {
    clpool_registration *registration = NULL;
    OK(clpool_host_register(open_pool(NULL), words(1), WORD_BYTES, NULL, &registration, NULL, ERR));
    refuse_everywhere(keep(registration), CLPOOL_ERROR_HANDLE);
    MENTIONS("registration");
    clpool_release(registration);
    refuse_everywhere(registration, CLPOOL_ERROR_HANDLE);
}

PATHS_TEST(a_handle_of_another_pool_is_refused) {
    clpool_pool *pool = open_pool(NULL);
    clpool_pool *other = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 4);
    GIVES(CLPOOL_ERROR_HANDLE,
          clpool_upload(buffer, 0, STAGED(new_region(other, CLPOOL_UINT, 4), 4), NULL, NULL, ERR));
    MENTIONS("pool");
    clpool_loan_item items[] = {{.handle = buffer}, {.handle = new_buffer(other, CLPOOL_UINT, 4)}};
    cl_command_queue queue = NULL;
    clpool_loan *loan = NULL;
    GIVES(CLPOOL_ERROR_HANDLE, clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, NULL, &loan, ERR));
    BLAMES(1, "pool");
    OK(touch(buffer, NULL, NULL));
}

PATHS_TEST(a_wrong_element_type_is_refused_with_both_types_named) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *floats = new_buffer(pool, CLPOOL_FLOAT, 4);
    const clpool_host *shorts = CLPOOL_HOST(.type = CLPOOL_SHORT, .data = words(1), .count = 4);
    GIVES(CLPOOL_ERROR_TYPE, clpool_upload(floats, 0, shorts, NULL, NULL, ERR));
    MENTIONS("float");
    MENTIONS("short");
    GIVES(CLPOOL_ERROR_TYPE, clpool_download(shorts, floats, 0, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_TYPE, clpool_copy(floats, 0, new_buffer(pool, CLPOOL_UINT, 4), 0, 4, NULL, NULL, ERR));
    MENTIONS("uint");
    GIVES(CLPOOL_ERROR_TYPE,
          clpool_upload(floats, 0, STAGED(new_region(pool, CLPOOL_INT, 4), 4), NULL, NULL, ERR));
}

PATHS_TEST(sizes_that_overflow_are_refused) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 16);
    clpool_buffer *other = new_buffer(pool, CLPOOL_UINT, 16);
    const uint64_t wraps = ((uint64_t)1 << 62) + 1; /* times four bytes, this is 4 */
    uint32_t *data = words(1);
    clpool_buffer *made = NULL;
    region pinned;
    GIVES(CLPOOL_ERROR_RANGE, clpool_buffer_acquire(pool, CLPOOL_UINT, wraps, 0, NULL, &made, ERR));
    GIVES(CLPOOL_ERROR_RANGE,
          clpool_staging_acquire(pool, CLPOOL_UINT, wraps, 0, NULL, &pinned.handle, &pinned.address, ERR));
    const uint64_t ranges[][2] = {{0, wraps}, {wraps, 1}, {UINT64_MAX, 2}, {2, UINT64_MAX}, {17, 0}, {15, 2}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        uint64_t offset = ranges[i][0];
        uint64_t count = ranges[i][1];
        note("range %zu", i);
        GIVES(CLPOOL_ERROR_RANGE, clpool_upload(buffer, offset, COPIED(data, count), NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE, clpool_download(INTO(data, count), buffer, offset, NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE, clpool_copy(buffer, offset, other, 0, count, NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE, clpool_copy(other, 0, buffer, offset, count, NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE, clpool_fill(buffer, offset, count, data, 4, NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE, clpool_buffer_view(buffer, offset, 0, count, NULL, &made, ERR));
    }
}

TEST(null_pointers_are_refused) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 4);
    const clpool_rect *rect = CLPOOL_RECT(.buffer = buffer);
    const clpool_status refused = CLPOOL_ERROR_ARGUMENT;
    clpool_image *image = NULL;
    GIVES(refused, clpool_pool_open(NULL, NULL, ERR));
    GIVES(refused, clpool_device_list(NULL, 0, sizeof(clpool_device_info), NULL, ERR));
    GIVES(refused, clpool_device_list(NULL, 1, sizeof(clpool_device_info), &(uint32_t){0}, ERR));
    GIVES(refused, clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 0, NULL, NULL, ERR));
    GIVES(refused, clpool_buffer_view(buffer, 0, 0, 1, NULL, NULL, ERR));
    GIVES(refused, clpool_buffer_describe(buffer, NULL, ERR));
    GIVES(refused, clpool_image_acquire(pool, NULL, 0, NULL, &image, ERR));
    GIVES(refused, clpool_staging_acquire(pool, CLPOOL_UINT, 1, 0, NULL, NULL, &(void *){NULL}, ERR));
    GIVES(refused, clpool_upload(buffer, 0, NULL, NULL, NULL, ERR));
    GIVES(refused, clpool_upload(buffer, 0, COPIED(NULL, 1), NULL, NULL, ERR));
    GIVES(refused, clpool_download(INTO(NULL, 1), buffer, 0, NULL, NULL, ERR));
    GIVES(refused, clpool_fill(buffer, 0, 1, NULL, 4, NULL, NULL, ERR));
    GIVES(refused, clpool_fill_rect(rect, NULL, words(1), 4, NULL, NULL, ERR));
    GIVES(refused, clpool_copy_rect(rect, NULL, EXTENT(1, 1, 1), NULL, NULL, ERR));
    GIVES(refused, clpool_mapping_begin(buffer, CLPOOL_READ, NULL, NULL, NULL, ERR));
    GIVES(refused, touch(buffer, CLPOOL_SUBMIT(.wait_event_count = 1), NULL));
    GIVES(refused,
          touch(buffer, CLPOOL_SUBMIT(.wait_events = &(cl_event){NULL}, .wait_event_count = 1), NULL));
    GIVES(refused, clpool_op_wait_all(NULL, 1, 0, ERR));
    GIVES(refused, clpool_pool_stats(pool, NULL, ERR));
    GIVES(refused, clpool_pool_stats_json(pool, NULL, 8, NULL, ERR));
    GIVES(refused, clpool_pool_drain(pool, NULL, 1, sizeof(clpool_record), &(uint32_t){0}, ERR));
}

TEST(the_error_record_is_optional_and_untouched_by_success) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = (clpool_buffer *)pool;
    EXPECT_EQ(clpool_buffer_acquire(NULL, CLPOOL_UINT, 1, 0, NULL, &buffer, NULL), CLPOOL_ERROR_HANDLE);
    EXPECT(buffer == NULL);

    clpool_error *record = noise(sizeof *record, 1);
    EXPECT_EQ(clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 0, NULL, &buffer, record), CLPOOL_OK);
    EXPECT_EQ(clpool_upload(keep(buffer), 0, COPIED(words(1), 1), NULL, NULL, record), CLPOOL_OK);
    EXPECT_EQ(clpool_pool_finish(pool, CLPOOL_FOREVER, record), CLPOOL_OK);
    EXPECT_BYTES(record, noise(sizeof *record, 1), sizeof *record);

    EXPECT_EQ(clpool_pool_trim(NULL, 0, record), CLPOOL_ERROR_HANDLE);
    EXPECT(record->cl_code == 0 && record->argument == -1);
}

/* Reports through its exit code: an assertion here would carry on with the parent's tests. */
static _Noreturn void act_as_forked_child(clpool_pool *pool, clpool_buffer *buffer, clpool_op *op) {
    clpool_pool *fresh = NULL;
    clpool_buffer *made = NULL;
    alarm(60);
    const clpool_status statuses[] = {
        clpool_pool_open(NULL, &fresh, NULL),
        clpool_device_list(NULL, 0, sizeof(clpool_device_info), &(uint32_t){0}, NULL),
        clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 0, NULL, &made, NULL),
        clpool_host_register(pool, &made, 1, NULL, &(clpool_registration *){NULL}, NULL, NULL),
        touch(buffer, NULL, NULL),
        clpool_op_wait(op, CLPOOL_FOREVER, NULL),
        clpool_op_wait_all(&op, 1, CLPOOL_FOREVER, NULL),
        clpool_pool_finish(pool, CLPOOL_FOREVER, NULL),
        clpool_leak_check(NULL, 0, NULL, NULL),
        clpool_pool_close(pool, NULL),
    };
    clpool_release(op);
    clpool_release(buffer);
    clpool_release(pool);
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i] != CLPOOL_ERROR_FORKED)
            _exit(10 + (int)i);
    _exit(strstr(last_error.message, "fork") ? 0 : 9);
}

PATHS_TEST(a_forked_child_is_refused_and_the_parent_goes_on) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    token *receipt = new_token();
    clpool_op **op = new_op();
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, LENT(words(2), WORDS), behind(barrier, receipt), op, ERR));
    pid_t child = fork();
    if (child == 0)
        act_as_forked_child(pool, buffer, *op);
    int status = -1;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    EXPECT_EQ(WEXITSTATUS(status), 0);

    open_gate(barrier);
    await(*op);
    EXPECT_RETURNED(receipt, CLPOOL_OK);
    EXPECT_HOLDS(buffer, words(2));
}
