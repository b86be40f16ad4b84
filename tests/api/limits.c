/* The stated limits lie above real use, and give a clear refusal. */
#include <stdio.h>

#include "tests/support/suite.h"

static char *text_of_length(size_t length) {
    return memset(scratch(length + 1), 'x', length);
}

TEST(a_label_may_have_the_stated_length_and_no_more) {
    clpool_pool *pool = open_pool(NULL);
    const char *longest = text_of_length(CLPOOL_MAX_LABEL);
    const char *too_long = text_of_length(CLPOOL_MAX_LABEL + 1);
    clpool_buffer *buffer = NULL;
    GIVES(CLPOOL_ERROR_LIMIT, clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 0, too_long, &buffer, ERR));
    MENTIONS("label");
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 0, longest, &buffer, ERR));
    GIVES(CLPOOL_ERROR_LIMIT, touch(keep(buffer), CLPOOL_SUBMIT(.label = too_long), NULL));
    GIVES(CLPOOL_ERROR_LEAK, clpool_leak_check(pool, 0, NULL, ERR));
    MENTIONS(longest);
}

TEST(a_source_above_the_limit_is_refused_before_the_compiler_sees_it) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *kernel = NULL;
    GIVES(CLPOOL_ERROR_LIMIT,
          clpool_kernel_build(pool, CLPOOL_SOURCE(.text = text_of_length(CLPOOL_MAX_SOURCE + 1)), "any", NULL,
                              &kernel, ERR));
    EXPECT_EQ(stats_of(pool).programs_compiled, 0);
}

TEST(a_loan_may_have_the_stated_number_of_items_and_no_more) {
    clpool_pool *pool = open_pool(NULL);
    clpool_loan_item items[CLPOOL_MAX_ARGS + 1];
    for (size_t i = 0; i < COUNT_OF(items); i++)
        items[i] = (clpool_loan_item){.handle = new_buffer(pool, CLPOOL_UINT, 1)};
    clpool_loan *loan = NULL;
    GIVES(CLPOOL_ERROR_LIMIT,
          clpool_loan_begin(pool, CLPOOL_ARRAY(items), &(cl_command_queue){NULL}, 0, NULL, &loan, ERR));
    OK(clpool_loan_begin(pool, items, CLPOOL_MAX_ARGS, sizeof *items, &(cl_command_queue){NULL}, 0, NULL,
                         &loan, ERR));
    GIVES(CLPOOL_ERROR_BUSY, touch(items[CLPOOL_MAX_ARGS - 1].handle, NULL, NULL));
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    OK(touch(items[CLPOOL_MAX_ARGS - 1].handle, NULL, NULL));
}

TEST(more_arguments_than_the_limit_are_refused) {
    const clpool_arg *args = scratch((CLPOOL_MAX_ARGS + 1) * sizeof *args);
    GIVES(CLPOOL_ERROR_LIMIT,
          launch_over(kernel_named(open_pool(NULL), "stir"), 1, NULL, NULL, args, CLPOOL_MAX_ARGS + 1));
}

HEAVY_TEST(twenty_thousand_buffers_may_be_live_at_once) {
    enum { BUFFERS = 20000 };
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer **buffers = scratch(BUFFERS * sizeof(clpool_buffer *));
    uint32_t *expected = words(1);
    uint32_t *found = scratch(BUFFERS * sizeof *found);
    for (size_t i = 0; i < BUFFERS; i++)
        buffers[i] = new_buffer(pool, CLPOOL_UINT, 1);
    for (size_t i = 0; i < BUFFERS; i++)
        OK(clpool_upload(buffers[i], 0, COPIED(&expected[i], 1), NULL, NULL, ERR));
    for (size_t i = 0; i < BUFFERS; i++)
        OK(clpool_download(INTO(&found[i], 1), buffers[i], 0, NULL, NULL, ERR));
    finish(pool);
    EXPECT_BYTES(found, expected, BUFFERS * sizeof *found);
    EXPECT_EQ(leaks_of(pool, 0).buffers, BUFFERS);
}

/* Views take a handle and no device memory. The table never shrinks, so this has a process of its own. */
PROGRAM(use_up_the_handles) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_with(pool, CLPOOL_UINT, 1, "word");
    clpool_buffer **views = scratch((CLPOOL_MAX_HANDLES + 1) * sizeof(clpool_buffer *));
    uint64_t made = 0;
    while (made < CLPOOL_MAX_HANDLES &&
           clpool_buffer_view(buffer, 0, 0, 1, NULL, &views[made], ERR) == CLPOOL_OK)
        made++;
    clpool_error refusal = last_error;
    for (uint64_t i = 0; i < made; i++)
        clpool_release(views[i]);
    EXPECT_EQ(made + 2, CLPOOL_MAX_HANDLES);
    EXPECT_EQ(refusal.status, CLPOOL_ERROR_LIMIT);
    EXPECT_HOLDS(new_view(buffer, 0, 0, 1), "word");

    /* The first pool is still open, and must have given its slots back. */
    clpool_buffer *elsewhere = new_buffer(open_pool(NULL), CLPOOL_UINT, 1);
    for (uint64_t i = 0; i < CLPOOL_MAX_HANDLES / 2; i++)
        OK(clpool_buffer_view(elsewhere, 0, 0, 1, NULL, &views[i], ERR));
    return fputs(refusal.message, stdout) < 0;
}

HEAVY_TEST(the_limit_of_handles_is_reached_refused_and_left_to_any_pool) {
    EXPECT_CONTAINS(run_program("use_up_the_handles"), "handles");
}
