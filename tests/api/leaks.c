/* The leak check and its report, the Check fixture, and CLPOOL_DEBUG=leaks. */
#include <stdio.h>
#include <stdlib.h>

#include "clpool_check.h"
#include "tests/support/suite.h"

static char *report_of(clpool_pool *pool, uint64_t since) {
    uint64_t length = 0;
    OK(clpool_leak_report(pool, since, NULL, 0, &length, ERR));
    char *report = scratch(length + 1);
    OK(clpool_leak_report(pool, since, report, length + 1, NULL, ERR));
    EXPECT_EQ(strlen(report), length);
    return report;
}

static char *line_with(const char *text, const char *part) {
    EXPECT_CONTAINS(text, part);
    const char *start = strstr(text, part);
    while (start > text && start[-1] != '\n')
        start--;
    return text_of("%.*s", (int)strcspn(start, "\n"), start);
}

static clpool_buffer *labelled_buffer(clpool_pool *pool, const char *label) {
    clpool_buffer *buffer = NULL;
    OK(clpool_buffer_acquire(pool, CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 4), 123, 0, label, &buffer, ERR));
    return keep(buffer);
}

enum { KINDS = 10 };

/* Makes one handle of each kind, each labelled with its index, and one token. */
static void make_one_of_each(clpool_pool *pool, void **handles) {
    const clpool_image_format *format =
        CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_FLOAT, .channels = 4, .width = 31, .height = 17);
    clpool_buffer *view = NULL;
    clpool_image *image = NULL;
    clpool_sampler *sampler = NULL;
    region pinned;
    clpool_kernel *kernel = NULL;
    clpool_op *op = NULL;
    clpool_mapping *mapping = NULL;
    clpool_loan *loan = NULL;
    clpool_registration *registration = NULL;
    clpool_buffer *buffer = labelled_buffer(pool, "<0>");
    OK(clpool_buffer_view(buffer, 0, CLPOOL_SHORT, 45, "<1>", &view, ERR));
    OK(clpool_image_acquire(pool, format, 0, "<2>", &image, ERR));
    OK(clpool_sampler_acquire(pool, NULL, "<3>", &sampler, ERR));
    OK(clpool_staging_acquire(pool, CLPOOL_DOUBLE, 77, 0, "<4>", &pinned.handle, &pinned.address, ERR));
    OK(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = shared_source), "stir", "<5>", &kernel, ERR));
    OK(touch(buffer, CLPOOL_SUBMIT(.label = "<6>"), &op));
    OK(touch(buffer, CLPOOL_SUBMIT(.label = "<token>", .token = handles), NULL));
    OK(clpool_mapping_begin(buffer, CLPOOL_READ, &mapping, CLPOOL_SUBMIT(.label = "<7>"), NULL, ERR));
    clpool_loan_item items[] = {{.handle = image}};
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &(cl_command_queue){NULL}, 0, "<8>", &loan, ERR));
    OK(clpool_host_register(pool, scratch(4321), 4321, CLPOOL_SUBMIT(.label = "<9>"), &registration, NULL,
                            ERR));
    void *made[KINDS] = {buffer, view, image,   sampler, pinned.handle,
                         kernel, op,   mapping, loan,    registration};
    for (size_t i = 0; i < KINDS; i++)
        handles[i] = keep(made[i]);
    finish(pool);
}

TEST(every_kind_is_counted_and_reported_with_its_type_size_and_label) {
    const char *lines[KINDS][3] = {
        {"buffer", "float4", "123"}, {"", "short", "45"},         {"image", "31", "17"},
        {"sampler", "", ""},         {"staging", "double", "77"}, {"kernel", "stir", ""},
        {"operation", "", ""},       {"mapping", "", ""},         {"loan", "", ""},
        {"registration", "4321", ""}};
    need_images();
    uint64_t start = clpool_leak_checkpoint();
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.label = "<pool>"));
    void *handles[KINDS];
    make_one_of_each(pool, handles);
    cl_mem memory = NULL;
    OK(clpool_mem_acquire(pool, 8765, new_queue(), 0, "<mem>", &memory, ERR));

    clpool_leaks leaks = leaks_of(NULL, start);
    EXPECT_BYTES(&leaks, (&(clpool_leaks){sizeof leaks, 0, 1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}),
                 sizeof leaks);
    EXPECT_EQ(leaks_of(pool, 0).pools, 0);
    const char *report = report_of(NULL, start);
    for (int i = 0; i < KINDS; i++)
        for (int part = 0; part < 3; part++)
            EXPECT_CONTAINS(line_with(report, text_of("<%d>", i)), lines[i][part]);
    EXPECT_CONTAINS(line_with(report, "<token>"), "token ");
    EXPECT_CONTAINS(line_with(report, "<pool>"), "pool ");
    EXPECT_CONTAINS(line_with(report, "<mem>"), text_of("cl_mem %p of 8765 bytes", (void *)memory));

    OK(clpool_mem_release(pool, memory, NULL, ERR));
    for (size_t i = 0; i < KINDS; i++)
        clpool_release(handles[i]);
    OK(clpool_pool_close(pool, ERR));
    GIVES(CLPOOL_ERROR_LEAK, clpool_leak_check(pool, 0, NULL, ERR));
    MENTIONS("<token>");
    OK(clpool_pool_drain(pool, &(clpool_record){0}, 1, sizeof(clpool_record), &(uint32_t){0}, ERR));
    OK(clpool_leak_check(pool, 0, NULL, ERR));
    EXPECT_TEXT(report_of(pool, 0), "");
}

TEST(a_check_covers_one_pool_or_all_since_a_checkpoint) {
    clpool_pool *first = open_pool(NULL);
    clpool_pool *second = open_pool(NULL);
    clpool_buffer *old = labelled_buffer(first, "old");
    OK(touch(old, CLPOOL_SUBMIT(.token = first), NULL));
    uint64_t checkpoint = clpool_leak_checkpoint();
    OK(clpool_leak_check(NULL, checkpoint, NULL, ERR));

    clpool_release(old);
    labelled_buffer(first, "heir");
    labelled_buffer(second, "stranger");
    EXPECT_EQ(leaks_of(NULL, checkpoint).buffers, 2);
    EXPECT(leaks_of(first, checkpoint).tokens == 0 && leaks_of(first, 0).tokens == 1);
    GIVES(CLPOOL_ERROR_LEAK, clpool_leak_check(first, checkpoint, NULL, ERR));
    MENTIONS("heir");
    EXPECT(!strstr(last_error.message, "stranger"));
    OK(clpool_leak_check(NULL, clpool_leak_checkpoint(), NULL, ERR));
}

TEST(a_label_is_copied_and_may_carry_the_call_site) {
    clpool_pool *pool = open_pool(NULL);
    char reused[] = "first";
    labelled_buffer(pool, reused);
    memcpy(reused, "other", sizeof reused);
    labelled_buffer(pool, reused);
    labelled_buffer(pool, "100%s%n");
    int line = (labelled_buffer(pool, CLPOOL_AT("weights")), __LINE__);
    const char *report = report_of(pool, 0);
    EXPECT_CONTAINS(report, "first");
    EXPECT_CONTAINS(report, "other");
    EXPECT_CONTAINS(report, "100%s%n");
    EXPECT_CONTAINS(report, text_of("weights at %s:%d", __FILE__, line));
}

TEST(a_long_report_is_cut_to_the_room_given_and_whole_on_request) {
    enum { LEAKS = 500 };
    clpool_pool *pool = open_pool(NULL);
    for (int i = 0; i < LEAKS; i++)
        labelled_buffer(pool, text_of("<%d>", i));
    const char *report = report_of(pool, 0);
    for (int i = 0; i < LEAKS; i++)
        EXPECT_CONTAINS(report, text_of("<%d>", i));
    char cut[] = "????????????";
    uint64_t length = 0;
    OK(clpool_leak_report(pool, 0, cut, 10, &length, ERR));
    EXPECT_EQ(length, strlen(report));
    EXPECT_BYTES(cut, report, 9);
    EXPECT_BYTES(cut + 9, "\0??", 4);
    EXPECT_EQ(leaks_of(pool, 0).buffers, LEAKS);
    EXPECT(strnlen(last_error.message, CLPOOL_MAX_MESSAGE) < CLPOOL_MAX_MESSAGE);
}

TEST(the_leaks_mode_prints_at_close_and_only_if_something_is_live) {
    clpool_pool *tidy = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_LEAKS));
    clpool_pool *leaky = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_LEAKS));
    clpool_pool *quiet = open_pool(NULL);
    clpool_release(labelled_buffer(tidy, "released"));
    for (int i = 0; i < 200; i++)
        labelled_buffer(leaky, text_of("forgotten <%d>", i));
    labelled_buffer(quiet, "unwatched");
    capture_stderr();
    OK(clpool_pool_close(tidy, ERR));
    OK(clpool_pool_close(quiet, ERR));
    EXPECT_TEXT(captured_stderr(), "");
    capture_stderr();
    OK(clpool_pool_close(leaky, ERR));
    const char *printed = captured_stderr();
    EXPECT_CONTAINS(printed, "forgotten <0>");
    EXPECT_CONTAINS(printed, "forgotten <199>");
}

PROGRAM(exit_with_a_leak) {
    clpool_pool *pool = NULL;
    OK(clpool_pool_open(NULL, &pool, ERR));
    labelled_buffer(pool, "forgotten");
    return EXIT_SUCCESS;
}

TEST(the_leaks_mode_prints_at_exit_with_no_rebuild) {
    set_variable("CLPOOL_DEBUG", "leaks");
    EXPECT_CONTAINS(line_with(run_program("exit_with_a_leak"), "forgotten"), "float4");
}

/* A user's suite, in which the second and the fourth of five tests leak. */
static clpool_pool *users_pool;

START_TEST(users_test) {
    const int leaks[] = {0, 1, 0, 300, 0};
    clpool_release(labelled_buffer(users_pool, "released"));
    for (int i = 0; i < leaks[_i]; i++)
        labelled_buffer(users_pool, text_of("leak %d of test %d", i, _i));
}
END_TEST

PROGRAM(run_a_users_suite) {
    const char *filters[] = {"CK_RUN_SUITE", "CK_RUN_CASE", "CK_INCLUDE_TAGS", "CK_EXCLUDE_TAGS"};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        unsetenv(filters[i]);
    OK(clpool_pool_open(NULL, &users_pool, ERR));
    TCase *tests = tcase_create("solver");
    clpool_check_add_fixture(tests);
    tcase_add_loop_test(tests, users_test, 0, 5);
    Suite *suite = suite_create("user");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_NORMAL);
    srunner_free(runner);
    return clpool_pool_close(users_pool, NULL);
}

TEST(the_check_fixture_fails_just_the_leaking_tests_with_the_report) {
    const char *output = run_program("run_a_users_suite");
    EXPECT_CONTAINS(output, "Checks: 5, Failures: 2, Errors: 0");
    EXPECT_CONTAINS(line_with(output, "leak 0 of test 1"), "float4");
    EXPECT_CONTAINS(output, "leak 299 of test 3");
    EXPECT(!strstr(output, "released"));
}
