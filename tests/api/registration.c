/* Registered memory: what moves with no copy, when the token returns, and the budget. registered_ranges.c has
 * the kinds of range. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/json.h"
#include "tests/support/pages.h"
#include "tests/support/registered.h"
#include "tests/support/suite.h"

/* Any transfer that missed its registration would show in the rings of this pool, on any device. */
static clpool_pool *staged_pool(void) {
    need_pinning();
    return open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_STAGED));
}

static void expect_only_pinned(clpool_pool *pool, uint64_t bytes) {
    clpool_stats stats = stats_of(pool);
    EXPECT_EQ(stats.pinned_bytes, bytes);
    EXPECT_EQ(stats.staged_bytes + stats.ring_bytes + stats.bounce_bytes + stats.workers, 0);
}

/* ---- Moving with no copy ---- */

ROUTES_TEST(transfers_within_a_registration_are_found_by_their_address) {
    enum { PART = 30001 };
    need_pinning();
    clpool_pool *pool = open_pool(NULL);
    uint32_t *data = words(1);
    uint32_t *expected = words(1);
    memcpy(expected + WORDS - PART, expected + 3, PART * sizeof *expected);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    EXPECT(register_range(pool, data, WORD_BYTES, NULL).is_pinned);
    OK(clpool_upload(buffer, 0, LENT(data, WORDS), NULL, NULL, ERR));
    OK(clpool_download(INTO(data + WORDS - PART, PART), buffer, 3, NULL, NULL, ERR));
    finish(pool);
    EXPECT_BYTES(data, expected, WORD_BYTES);
    expect_only_pinned(pool, WORD_BYTES + PART * sizeof *data);
}

TEST(a_box_is_pinned_if_its_last_row_ends_within_the_registration) {
    enum { WIDTH = 10, HEIGHT = 7, PITCH = 100, SPAN = (HEIGHT - 1) * PITCH + WIDTH };
    clpool_pool *pool = staged_pool();
    uint32_t *data = words(1);
    uint32_t *expected = words(1);
    for (size_t row = 0; row < HEIGHT; row++)
        memcpy(expected + row * PITCH + 50, expected + row * PITCH, WIDTH * sizeof *expected);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WIDTH * HEIGHT);
    const clpool_rect *rows = CLPOOL_RECT(.row_pitch = PITCH);
    const uint64_t *extent = EXTENT(WIDTH, HEIGHT, 1);
    register_range(pool, data, (50 + SPAN) * sizeof *data, NULL);
    OK(clpool_copy_rect(in_buffer(buffer, PACKED), on_host(LENT(data, WORDS), rows), extent, NULL, NULL,
                        ERR));
    OK(clpool_copy_rect(on_host(INTO(data + 50, SPAN), rows), in_buffer(buffer, PACKED), extent, NULL, NULL,
                        ERR));
    finish(pool);
    EXPECT_BYTES(data, expected, WORD_BYTES);
    expect_only_pinned(pool, 2 * sizeof *data * WIDTH * HEIGHT);

    OK(clpool_copy_rect(on_host(INTO(data + 51, SPAN), rows), in_buffer(buffer, PACKED), extent, NULL, NULL,
                        ERR));
    finish(pool);
    EXPECT_EQ(stats_of(pool).staged_bytes, sizeof *data * WIDTH * HEIGHT);
}

ROUTES_TEST(registered_host_arrays_take_no_ring_however_small) {
    enum { LAUNCHES = 8 };
    need_pinning();
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    const uint32_t *input = words(1);
    uint32_t *output = scratch(WORD_BYTES);
    register_range(pool, input, WORD_BYTES, NULL);
    register_range(pool, output, WORD_BYTES, NULL);
    for (size_t at = 0; at < (size_t)LAUNCHES * GROUP; at += GROUP)
        OK(LAUNCH(add, GROUP, NULL, NULL, lent_arg(input + at, GROUP), UINT_ARG(5),
                  host_arg(CLPOOL_WRITE, output + at, GROUP)));
    finish(pool);
    EXPECT_BYTES(output, added(input, 5), sizeof *output * LAUNCHES * GROUP);
    expect_only_pinned(pool, 2 * sizeof *output * LAUNCHES * GROUP - stats_of(pool).wrapped_bytes);
}

ROUTES_TEST(a_copied_source_is_still_copied) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *data = words(1);
    clpool_buffer *uploaded = new_buffer(pool, CLPOOL_UINT, WORDS);
    clpool_buffer *computed = new_buffer(pool, CLPOOL_UINT, WORDS);
    register_range(pool, data, WORD_BYTES, NULL);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(uploaded, 0, COPIED(data, WORDS), behind(barrier, NULL), NULL, ERR));
    OK(LAUNCH(add, WORDS, behind(barrier, NULL), NULL, host_arg(0, data, WORDS), UINT_ARG(2),
              buffer_arg(computed)));
    memset(data, 0, WORD_BYTES);
    EXPECT_EQ(stats_of(pool).pinned_bytes, 0);
    open_gate(barrier);
    EXPECT_HOLDS(uploaded, words(1));
    EXPECT_HOLDS(computed, added(words(1), 2));
}

/* The second transfer of each pair reaches past the registration, and so takes another route. */
PATHS_TEST(pinned_and_other_transfers_on_the_same_memory_keep_their_order) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *data = words(1);
    clpool_buffer *source = buffer_of_words(pool, words(2));
    clpool_buffer *later_source = buffer_of_words(pool, words(3));
    clpool_buffer *whole = new_buffer(pool, CLPOOL_UINT, WORDS);
    clpool_buffer *half = new_buffer(pool, CLPOOL_UINT, WORDS / 2);
    register_range(pool, data, WORD_BYTES / 2, NULL);
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(data, WORDS / 2), source, 0, behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(whole, 0, LENT(data, WORDS), NULL, NULL, ERR));
    OK(clpool_download(INTO(data, WORDS), later_source, 0, NULL, NULL, ERR));
    OK(clpool_upload(half, 0, LENT(data, WORDS / 2), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(whole, memcpy(words(1), words(2), WORD_BYTES / 2));
    EXPECT_HOLDS(half, words(3));
}

TEST(after_the_release_transfers_take_the_usual_routes) {
    clpool_pool *pool = staged_pool();
    uint32_t *data = words(1);
    clpool_registration *handle = register_range(pool, data, WORD_BYTES, NULL).handle;
    EXPECT(uploads_pinned(pool, data, WORD_BYTES));
    clpool_release(handle);
    EXPECT(!uploads_pinned(pool, data, WORD_BYTES));
    EXPECT(!downloads_pinned(pool, data, WORD_BYTES));
}

/* A device that kept the old pages would move their bytes. */
TEST(once_the_token_is_back_the_address_may_get_other_pages) {
    clpool_pool *pool = staged_pool();
    uint32_t *data = new_pages(WORD_BYTES);
    for (uint64_t round = 0; round < 3; round++) {
        token *receipt = new_token();
        EXPECT(mmap(data, WORD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                    0) == data);
        memcpy(data, words(round), WORD_BYTES);
        EXPECT(!uploads_pinned(pool, data, WORD_BYTES));
        clpool_registration *handle = register_range(pool, data, WORD_BYTES, with_token(receipt)).handle;
        EXPECT(uploads_pinned(pool, data, WORD_BYTES) && downloads_pinned(pool, data, WORD_BYTES));
        clpool_release(handle);
        EVENTUALLY(receipt->returns);
    }
}

/* ---- The token ---- */

TEST(the_token_returns_once_after_the_release_with_no_further_call) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *data = words(1);
    token *receipt = new_token();
    clpool_registration *handle = register_range(pool, data, WORD_BYTES, with_token(receipt)).handle;
    uploads_pinned(pool, data, WORD_BYTES);
    finish(pool);
    OK(clpool_pool_trim(pool, 0, ERR));
    EXPECT_EQ(receipt->returns, 0);

    clpool_release(handle);
    clpool_release(handle);
    EVENTUALLY(receipt->returns);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_RETURNED(receipt, CLPOOL_OK);
    EXPECT(!pthread_equal(receipt->thread, pthread_self()));
}

TEST(with_no_function_the_token_returns_as_a_record) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *data = words(1);
    clpool_record records[2];
    uint32_t count = 0;
    clpool_registration *handle = register_range(pool, data, WORD_BYTES, CLPOOL_SUBMIT(.token = data)).handle;
    clpool_release(register_range(pool, words(2), WORD_BYTES, CLPOOL_SUBMIT(.token = NULL)).handle);
    finish(pool);
    OK(clpool_pool_drain(pool, CLPOOL_ARRAY(records), &count, ERR));
    EXPECT_EQ(count, 0);
    clpool_release(handle);
    finish(pool);
    OK(clpool_pool_drain(pool, CLPOOL_ARRAY(records), &count, ERR));
    EXPECT(count == 1 && records[0].token == data && records[0].status == CLPOOL_OK);
}

enum { UPLOAD, DOWNLOAD, IN_ARRAY, OUT_ARRAY, STRADDLING_UPLOAD, USES };

static clpool_status use_memory(int use, clpool_kernel *add, clpool_buffer *buffer, uint32_t *data,
                                const clpool_submit *submit) {
    switch (use) {
    case UPLOAD:
        return clpool_upload(buffer, 0, LENT(data, GROUP), submit, NULL, ERR);
    case DOWNLOAD:
        return clpool_download(INTO(data, GROUP), buffer, 0, submit, NULL, ERR);
    case IN_ARRAY:
        return LAUNCH(add, GROUP, submit, NULL, lent_arg(data, GROUP), UINT_ARG(1), buffer_arg(buffer));
    case OUT_ARRAY:
        return LAUNCH(add, GROUP, submit, NULL, buffer_arg(buffer), UINT_ARG(1),
                      host_arg(CLPOOL_WRITE, data, GROUP));
    default:
        return clpool_upload(buffer, 0, LENT(data, WORDS), submit, NULL, ERR);
    }
}

/* A release that waited would leave the gate to open by itself. */
ROUTES_TEST(the_token_waits_for_earlier_work_on_the_memory_and_the_release_does_not) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    for (int use = 0; use < USES; use++) {
        note("use %d", use);
        uint32_t *data = words(2);
        token *receipt = new_token();
        token *bystander = new_token();
        clpool_registration *handle = register_range(pool, data, WORD_BYTES / 2, with_token(receipt)).handle;
        gate *barrier = shut_gate(pool);
        OK(use_memory(use, add, buffer, data, behind(barrier, NULL)));
        clpool_release(handle);
        /* A later token shows that the pool has looked at this registration. */
        clpool_release(register_range(pool, NULL, 0, with_token(bystander)).handle);
        EVENTUALLY(bystander->returns);
        EXPECT_EQ(receipt->returns, 0);
        EXPECT_EQ(stats_of(pool).registered_bytes, WORD_BYTES / 2);
        open_gate(barrier);
        finish(pool);
        EXPECT_RETURNED(receipt, CLPOOL_OK);
    }
}

TEST(the_token_does_not_wait_for_an_event_that_holds_up_other_memory) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    uint32_t *data = words(1);
    token *receipt = new_token();
    clpool_registration *handle = register_range(pool, data, WORD_BYTES / 2, with_token(receipt)).handle;
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, LENT(data + WORDS / 2, GROUP), behind(barrier, NULL), NULL, ERR));
    OK(touch(buffer, NULL, NULL));
    clpool_release(handle);
    EVENTUALLY(receipt->returns);
    EXPECT_EQ(stats_of(pool).operations_in_flight, 2);
}

/* The pool's thread learns of the release only after the later work has been submitted. */
ROUTES_TEST(the_token_does_not_wait_for_work_that_is_submitted_after_the_release) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    uint32_t *data = words(1);
    token *receipt = new_token();
    clpool_registration *handle = register_range(pool, data, WORD_BYTES, with_token(receipt)).handle;
    gate *barrier = shut_gate(pool);
    stoppage *stop = stop_pool_thread(pool);
    clpool_release(handle);
    OK(clpool_upload(buffer, 0, LENT(data, GROUP), behind(barrier, NULL), NULL, ERR));
    resume_pool_thread(stop);
    EVENTUALLY(receipt->returns);
    EXPECT_EQ(stats_of(pool).operations_in_flight, 1);
}

TEST(a_finish_waits_for_the_end_of_what_was_released_before_it) {
    clpool_pool *pool = open_pool(NULL);
    token *receipt = new_token();
    clpool_registration *handle = register_range(pool, words(1), WORD_BYTES, with_token(receipt)).handle;
    stoppage *stop = stop_pool_thread(pool);
    clpool_release(handle);
    GIVES(CLPOOL_PENDING, clpool_pool_finish(pool, 0, ERR));
    EXPECT_EQ(receipt->returns, 0);
    resume_pool_thread(stop);
    finish(pool);
    EXPECT_RETURNED(receipt, CLPOOL_OK);
    EXPECT_EQ(stats_of(pool).registered_bytes, 0);
}

/* The first pool has no work of its own, but the second is using its pin. */
TEST(a_finish_notification_waits_for_the_end_of_what_was_released_before_it) {
    clpool_pool *pool = staged_pool();
    clpool_pool *borrower = staged_pool();
    const uint32_t *data = words(1);
    token *receipt = new_token();
    token *finished = new_token();
    token *bystander = new_token();
    clpool_registration *handle = register_range(pool, data, WORD_BYTES, with_token(receipt)).handle;
    register_range(borrower, data, WORD_BYTES, NULL);
    gate *barrier = shut_gate(borrower);
    OK(clpool_upload(new_buffer(borrower, CLPOOL_UINT, WORDS), 0, LENT(data, WORDS), behind(barrier, NULL),
                     NULL, ERR));
    clpool_release(handle);
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, finished, count_return, ERR));
    clpool_release(register_range(pool, NULL, 0, with_token(bystander)).handle);
    EVENTUALLY(bystander->returns);
    EXPECT_EQ(finished->returns, 0);
    open_gate(barrier);
    EVENTUALLY(finished->returns);
    EXPECT_RETURNED(receipt, CLPOOL_OK);
}

PATHS_TEST(close_ends_a_registration_whose_handle_is_still_held) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *data = scratch(WORD_BYTES);
    token *receipt = new_token();
    clpool_registration *handle = register_range(pool, data, WORD_BYTES, with_token(receipt)).handle;
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(data, WORDS), buffer, 0, behind(barrier, NULL), NULL, ERR));
    open_gate_soon(barrier);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_RETURNED(receipt, CLPOOL_OK);
    EXPECT_BYTES(data, words(1), WORD_BYTES);
    EXPECT_EQ(stats_of(pool).registered_bytes, 0);
    GIVES(CLPOOL_ERROR_CLOSED, try_register(pool, data, WORD_BYTES, with_token(receipt)));

    EXPECT_EQ(leaks_of(pool, 0).registrations, 1);
    clpool_release(handle);
    EXPECT_EQ(leaks_of(pool, 0).registrations, 0);
    EXPECT_EQ(receipt->returns, 1);
}

TEST(a_pool_that_is_never_closed_lasts_as_long_as_its_registration) {
    cl_uint references = context_references();
    clpool_pool *pool = open_pool(NULL);
    token *receipt = new_token();
    clpool_registration *handle = register_range(pool, words(1), WORD_BYTES, with_token(receipt)).handle;
    clpool_release(pool);
    EXPECT(context_references() > references);
    EXPECT_EQ(receipt->returns, 0);
    clpool_release(handle);
    EVENTUALLY(context_references() <= references && receipt->returns);
    EXPECT_RETURNED(receipt, CLPOOL_OK);
}

PROGRAM(exit_with_registered_memory) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *data = words(1);
    register_range(pool, data, WORD_BYTES, NULL);
    downloads_pinned(pool, data, WORD_BYTES);
    finish(pool);
    clpool_release(register_range(pool, words(2), WORD_BYTES, NULL).handle);
    return write(STDOUT_FILENO, "finished", 8) != 8;
}

TEST(exit_with_registered_memory_is_clean_and_silent) {
    EXPECT_TEXT(run_program("exit_with_registered_memory"), "finished");
}

static clpool_pool *closed_at_exit;

static void close_at_exit(void) {
    const char *outcome = clpool_pool_close(closed_at_exit, NULL) == CLPOOL_OK ? "closed" : "failed";
    if (write(STDOUT_FILENO, outcome, 6) != 6)
        _exit(1);
}

/* The handler comes after the library's own, which keeps the pool's thread from the driver. The pin then
 * stays, and LeakSanitizer must not find it lost. */
PROGRAM(close_in_a_late_exit_handler) {
    EXPECT_EQ(clpool_device_list(NULL, 0, sizeof(clpool_device_info), &(uint32_t){0}, ERR), CLPOOL_OK);
    EXPECT_EQ(atexit(close_at_exit), 0);
    clpool_registration *registration;
    OK(clpool_pool_open(NULL, &closed_at_exit, ERR));
    OK(clpool_host_register(closed_at_exit, words(1), WORD_BYTES, NULL, &registration, NULL, ERR));
    exit(0);
}

TEST(a_close_during_exit_ends_the_registrations) {
    EXPECT_TEXT(run_program("close_in_a_late_exit_handler"), "closed");
}

struct closing {
    clpool_pool *pool;
    _Atomic clpool_status status;
};

static void close_other_pool(void *argument, clpool_status status) {
    (void)status;
    struct closing *closing = argument;
    closing->status = clpool_pool_close(closing->pool, NULL);
}

TEST(a_pin_that_another_pool_uses_counts_as_work_in_flight) {
    clpool_pool *pool = staged_pool();
    clpool_pool *borrower = staged_pool();
    const uint32_t *data = words(1);
    clpool_registration *handle = register_range(pool, data, WORD_BYTES, NULL).handle;
    register_range(borrower, data, WORD_BYTES, NULL);
    gate *barrier = shut_gate(borrower);
    OK(clpool_upload(new_buffer(borrower, CLPOOL_UINT, WORDS), 0, LENT(data, WORDS), behind(barrier, NULL),
                     NULL, ERR));

    struct closing *closing = scratch(sizeof *closing);
    closing->pool = pool;
    closing->status = CLPOOL_PENDING;
    clpool_release(
        register_range(borrower, NULL, 0, CLPOOL_SUBMIT(.token = closing, .release = close_other_pool))
            .handle);
    EVENTUALLY(closing->status != CLPOOL_PENDING);
    EXPECT_EQ(closing->status, CLPOOL_ERROR_DEADLOCK);

    token *progress = new_token();
    clpool_release(handle);
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_PROGRESS, progress, count_return, ERR));
    GIVES(CLPOOL_PENDING, clpool_pool_finish(pool, 20000000, ERR));
    EXPECT_EQ(progress->returns, 0);
    open_gate(barrier);
    EVENTUALLY(progress->returns);
}

TEST(a_failed_pool_returns_the_token_with_its_first_cause) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD));
    uint32_t *data = words(1);
    token *receipt = new_token();
    clpool_registration *handle = register_range(pool, data, WORD_BYTES, with_token(receipt)).handle;
    OK(LAUNCH(kernel_named(pool, "poke"), 1, NULL, NULL, host_arg(CLPOOL_READ_WRITE, data, WORDS),
              VALUE_ARG(CLPOOL_LONG, int64_t, WORDS)));
    GIVES(CLPOOL_ERROR_CORRUPT, clpool_pool_finish(pool, patience_ns(), ERR));
    GIVES(CLPOOL_ERROR_CORRUPT, try_register(pool, data, WORD_BYTES, NULL));
    EXPECT_EQ(receipt->returns, 0);
    clpool_release(handle);
    EVENTUALLY(receipt->returns);
    EXPECT_RETURNED(receipt, CLPOOL_ERROR_CORRUPT);
}

static void register_and_release(unsigned index, void *shared) {
    void **scene = shared;
    const uint8_t *data = scene[1];
    token *receipt = new_token();
    for (int round = 1; round <= 30; round++) {
        const uint8_t *start = data + (index + (unsigned)round) % 3 * KIB;
        clpool_registration *handle = register_range(scene[0], start, 4 * KIB, with_token(receipt)).handle;
        clpool_buffer *buffer = new_buffer(scene[0], CLPOOL_UCHAR, 4 * KIB);
        OK(clpool_upload(buffer, 0, LENT(start, 4 * KIB), NULL, NULL, ERR));
        clpool_release(handle);
        EXPECT_HOLDS(buffer, start);
        finish(scene[0]);
        EXPECT_EQ(receipt->returns, round);
    }
}

/* Each thread has one registration at a time, so the budget is just enough. */
TEST(threads_register_overlapping_ranges_at_once) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.registered_budget = 16 * KIB));
    run_threads(4, register_and_release, (void *[]){pool, words(1)});
    EXPECT_EQ(stats_of(pool).registered_bytes, 0);
}

/* ---- The budget and the accounts ---- */

TEST(the_budget_is_the_field_or_the_variable_or_half_of_host_memory) {
    uint64_t host_bytes = host_memory();
    set_variable("CLPOOL_REGISTERED_BUDGET", NULL);
    EXPECT_EQ(stats_of(open_pool(NULL)).registered_budget, host_bytes / 2);
    set_variable("CLPOOL_REGISTERED_BUDGET", "3M");
    EXPECT_EQ(stats_of(open_pool(NULL)).registered_budget, 3 * MIB);
    EXPECT_EQ(stats_of(open_pool(CLPOOL_CONFIG(.registered_budget = 12345))).registered_budget, 12345);
}

TEST(every_registration_counts_in_full_and_one_byte_too_many_is_refused) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.registered_budget = 3000));
    const uint32_t *data = words(1);
    token *receipt = new_token();
    register_range(pool, data, 1000, NULL);
    register_range(pool, data, 1000, NULL);
    register_range(pool, read_only_words(2), 900, NULL);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_register(pool, data, 101, with_token(receipt)));
    MENTIONS("101 bytes");
    MENTIONS("2900");
    MENTIONS("`registered_budget`, 3000 bytes");
    EXPECT_EQ(stats_of(pool).registered_bytes, 2900);
    OK(try_register(pool, data, 100, without_waiting(NULL)));
    OK(try_register(pool, data, 0, NULL));
    EXPECT_EQ(stats_of(pool).stalls, 0);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(receipt->returns, 0);
}

TEST(over_the_budget_the_call_waits_for_what_has_been_released_or_says_so) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.registered_budget = WORD_BYTES));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    const uint32_t *first = words(1);
    const uint32_t *second = words(2);
    token *refused = new_token();
    register_range(pool, words(3), 1, NULL);
    clpool_registration *handle = register_range(pool, first, WORD_BYTES - 1, NULL).handle;
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, LENT(first, GROUP), behind(barrier, NULL), NULL, ERR));
    clpool_release(handle);

    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_register(pool, second, WORD_BYTES, with_token(refused)));
    GIVES(CLPOOL_WOULD_BLOCK, try_register(pool, second, 1, without_waiting(refused)));
    MENTIONS("unpinned");
    EXPECT_EQ(stats_of(pool).stalls, 1);
    open_gate_on_stall(barrier);
    OK(try_register(pool, second, 1, NULL));
    EXPECT_EQ(stats_of(pool).operations_in_flight, 0);
    EXPECT_EQ(stats_of(pool).registered_bytes, 2);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(refused->returns, 0);
}

TEST(a_registration_shows_in_the_statistics_and_the_leak_report) {
    clpool_pool *pool = staged_pool();
    uint32_t *data = words(1);
    char text[4096];
    const clpool_submit *submit =
        CLPOOL_SUBMIT(.label = "<weights>", .token = new_token(), .release = count_return);
    clpool_registration *handle = register_range(pool, data, 5000, submit).handle;
    EXPECT(uploads_pinned(pool, data, 300));
    OK(clpool_pool_stats_json(pool, text, sizeof text, NULL, ERR));
    EXPECT_EQ(number_in(parsed(text), "registered_bytes"), 5000);
    EXPECT_EQ(number_in(parsed(text), "pinned_bytes"), 300);
    EXPECT_EQ(number_in(parsed(text), "operations"), 2);

    EXPECT(leaks_of(pool, 0).registrations == 1 && leaks_of(pool, 0).tokens == 1);
    MENTIONS(text_of("registration of 5000 bytes at %p", (void *)data));
    MENTIONS("<weights>");
    clpool_release(handle);
    finish(pool);
    OK(clpool_leak_check(pool, 0, NULL, ERR));
}

TEST(bad_arguments_are_refused_and_leave_no_trace) {
    clpool_pool *pool = open_pool(NULL);
    const uint32_t *data = words(1);
    token *receipt = new_token();
    const clpool_submit *submit = with_token(receipt);
    GIVES(CLPOOL_ERROR_ARGUMENT, try_register(pool, NULL, 1, submit));
    MENTIONS("data");
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_host_register(pool, data, 1, submit, NULL, NULL, ERR));
    MENTIONS("registration");
    GIVES(CLPOOL_ERROR_RANGE, try_register(pool, data, UINT64_MAX, submit));
    GIVES(CLPOOL_ERROR_RANGE, try_register(pool, data, INT64_MAX, submit));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_register(pool, data, 1, CLPOOL_SUBMIT(.flags = 2)));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_register(pool, data, 1, &(clpool_submit){.size = 4}));
    GIVES(
        CLPOOL_ERROR_ARGUMENT,
        try_register(pool, data, 1, CLPOOL_SUBMIT(.wait_events = &(cl_event){NULL}, .wait_event_count = 1)));
    MENTIONS("wait_events");
    EXPECT_EQ(stats_of(pool).registered_bytes, 0);
    OK(clpool_leak_check(pool, 0, NULL, ERR));
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(receipt->returns, 0);
}
