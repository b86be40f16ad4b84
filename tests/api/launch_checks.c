/* Launches that are refused: the message names the kernel and the argument at fault. */
#include "tests/support/suite.h"

TEST(the_number_of_arguments_must_match) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_arg data = buffer_arg(new_buffer(pool, CLPOOL_UINT, GROUP));
    GIVES(CLPOOL_ERROR_ARGUMENT, LAUNCH(stir, GROUP, NULL, NULL, data));
    MENTIONS("stir");
    MENTIONS("2");
    GIVES(CLPOOL_ERROR_ARGUMENT, LAUNCH(stir, GROUP, NULL, NULL, data, UINT_ARG(1), UINT_ARG(1)));
    GIVES(CLPOOL_ERROR_ARGUMENT, launch_over(stir, GROUP, NULL, NULL, NULL, 2));
}

typedef struct mistake {
    uint32_t position;
    clpool_status status;
    clpool_arg arg;
} mistake;

/* Launches `mixed` with each mistake in turn among right arguments. */
static void expect_refused(clpool_pool *pool, const mistake *mistakes, size_t count) {
    const char *names[] = {"table", "shelf", "lanes", "limits", "extra", "sums"};
    clpool_kernel *mixed = kernel_named(pool, "mixed");
    const clpool_arg right[] = {
        buffer_arg(buffer_with(pool, CLPOOL_UINT, 4, words(1))),
        {.kind = CLPOOL_ARG_LOCAL, .type = CLPOOL_UINT, .count = 4},
        {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_VECTOR_OF(CLPOOL_UINT, 4), .data = words(1)},
        {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_RECORD_OF(12), .data = words(1)},
        {.kind = CLPOOL_ARG_NULL},
        buffer_arg(new_buffer(pool, CLPOOL_UINT, 4))};
    const clpool_range *range = CLPOOL_RANGE(.global = {4});
    for (size_t i = 0; i < count; i++) {
        clpool_arg *args = copy_of(right, sizeof right);
        args[mistakes[i].position] = mistakes[i].arg;
        note("mistake %zu", i);
        GIVES(mistakes[i].status,
              clpool_launch(mixed, range, args, COUNT_OF(right), sizeof *args, NULL, NULL, ERR));
        BLAMES(mistakes[i].position, names[mistakes[i].position]);
        MENTIONS("mixed");
    }
    OK(clpool_launch(mixed, range, CLPOOL_ARRAY(right), NULL, NULL, ERR));
}

TEST(an_argument_of_the_wrong_kind_is_named) {
    clpool_pool *pool = open_pool(NULL);
    clpool_arg buffer = buffer_arg(new_buffer(pool, CLPOOL_UINT, 4));
    const clpool_arg local = {.kind = CLPOOL_ARG_LOCAL, .type = CLPOOL_UINT, .count = 4};
    const clpool_status wrong = CLPOOL_ERROR_TYPE;
    const mistake mistakes[] = {{0, wrong, UINT_ARG(1)},
                                {0, wrong, local},
                                {1, wrong, buffer},
                                {1, wrong, {.kind = CLPOOL_ARG_NULL}},
                                {2, wrong, buffer},
                                {2, wrong, handle_arg(CLPOOL_ARG_OFFSET, buffer.handle)},
                                {3, wrong, host_arg(0, words(1), 3)},
                                {3, wrong, {.kind = CLPOOL_ARG_NULL}},
                                {5, wrong, VALUE_ARG(CLPOOL_ULONG, uint64_t, 0)}};
    expect_refused(pool, mistakes, COUNT_OF(mistakes));
}

TEST(an_argument_of_the_wrong_type_is_named) {
    clpool_pool *pool = open_pool(NULL);
    const uint32_t *data = words(1);
    const clpool_status wrong = CLPOOL_ERROR_TYPE;
    const mistake mistakes[] = {
        {0, wrong, buffer_arg(new_buffer(pool, CLPOOL_INT, 4))},
        {0, wrong, {.kind = CLPOOL_ARG_HOST, .type = CLPOOL_FLOAT, .data = data, .count = 4}},
        {0, wrong, staging_arg(0, new_region(pool, CLPOOL_FLOAT, 4).handle, 4)},
        {1, wrong, {.kind = CLPOOL_ARG_LOCAL, .type = CLPOOL_FLOAT, .count = 4}},
        {2, wrong, UINT_ARG(1)},
        {2, wrong, {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 4), .data = data}},
        {3, wrong, {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_RECORD_OF(8), .data = data}},
        {4, wrong, {.kind = CLPOOL_ARG_HOST, .type = CLPOOL_FLOAT, .data = data, .count = 4}},
        {5, wrong, buffer_arg(new_buffer(pool, CLPOOL_FLOAT, 4))}};
    expect_refused(pool, mistakes, COUNT_OF(mistakes));
    MENTIONS("float");
    MENTIONS("uint");
    MENTIONS("clpool_buffer_view");
}

TEST(a_malformed_argument_is_named) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 4);
    clpool_buffer *stale = new_buffer(pool, CLPOOL_UINT, 4);
    clpool_release(stale);
    const mistake mistakes[] = {
        {0, CLPOOL_ERROR_ARGUMENT, {.kind = 0}},
        {0, CLPOOL_ERROR_ARGUMENT, {.kind = 99}},
        {0, CLPOOL_ERROR_ARGUMENT, host_arg(0, NULL, 4)},
        {0, CLPOOL_ERROR_ARGUMENT, {.kind = CLPOOL_ARG_HOST, .flags = 2, .data = words(1), .count = 4}},
        {0, CLPOOL_ERROR_RANGE, host_arg(0, words(1), ((uint64_t)1 << 62) + 1)},
        {0, CLPOOL_ERROR_RANGE, staging_arg(0, new_region(pool, CLPOOL_UINT, 3).handle, 4)},
        {1, CLPOOL_ERROR_LIMIT, {.kind = CLPOOL_ARG_LOCAL, .type = CLPOOL_UINT, .count = GIB}},
        {2, CLPOOL_ERROR_ARGUMENT, {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_VECTOR_OF(CLPOOL_UINT, 4)}},
        {5, CLPOOL_ERROR_ARGUMENT, {.kind = CLPOOL_ARG_BUFFER, .access = 4, .handle = buffer}},
        {5, CLPOOL_ERROR_HANDLE, buffer_arg(NULL)},
        {5, CLPOOL_ERROR_HANDLE, buffer_arg(stale)},
        {5, CLPOOL_ERROR_HANDLE, buffer_arg((clpool_buffer *)pool)},
        {5, CLPOOL_ERROR_HANDLE, buffer_arg(new_buffer(open_pool(NULL), CLPOOL_UINT, 4))}};
    expect_refused(pool, mistakes, COUNT_OF(mistakes));
}

TEST(an_argument_that_the_parameter_or_the_device_cannot_take_is_named) {
    clpool_pool *pool = open_pool(NULL);
    cl_ulong constant_bytes = 0;
    CL_OK(clGetDeviceInfo(test_device()->id, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, sizeof constant_bytes,
                          &constant_bytes, NULL));
    const mistake mistakes[] = {
        {0, CLPOOL_ERROR_TYPE, host_arg(CLPOOL_WRITE, words(1), 4)},
        {0, CLPOOL_ERROR_LIMIT, host_arg(0, scratch(constant_bytes + 4), constant_bytes / 4 + 1)},
        {1, CLPOOL_ERROR_ARGUMENT, {.kind = CLPOOL_ARG_LOCAL, .type = CLPOOL_UINT}},
        {3, CLPOOL_ERROR_TYPE, {.kind = CLPOOL_ARG_VALUE, .data = words(1)}},
        {3,
         CLPOOL_ERROR_LIMIT,
         {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_RECORD_OF(WORD_BYTES), .data = words(1)}}};
    expect_refused(pool, mistakes, COUNT_OF(mistakes));
}

TEST(work_sizes_are_checked) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_kernel_info info = {.size = sizeof info};
    OK(clpool_kernel_describe(stir, &info, NULL, 0, sizeof(clpool_parameter_info), ERR));
    uint64_t most = info.max_group_size;
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_arg args[] = {buffer_arg(buffer), UINT_ARG(1)};
    const clpool_range *bad[] = {NULL, CLPOOL_RANGE(.global = {4, 4}),
                                 CLPOOL_RANGE(.dimensions = 4, .global = {1, 1, 1}),
                                 CLPOOL_RANGE(.global = {100}, .local = {GROUP}),
                                 CLPOOL_RANGE(.dimensions = 2, .global = {4, 4}, .local = {2, 0})};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        note("range %zu", i);
        GIVES(CLPOOL_ERROR_ARGUMENT, clpool_launch(stir, bad[i], CLPOOL_ARRAY(args), NULL, NULL, ERR));
    }
    GIVES(CLPOOL_ERROR_LIMIT, clpool_launch(stir, CLPOOL_RANGE(.global = {2 * most}, .local = {2 * most}),
                                            CLPOOL_ARRAY(args), NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_LIMIT,
          clpool_launch(stir, CLPOOL_RANGE(.dimensions = 2, .global = {most, 2}, .local = {most, 2}),
                        CLPOOL_ARRAY(args), NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_launch(stir, CLPOOL_RANGE(.global = {2}, .offset = {UINT64_MAX}),
                                            CLPOOL_ARRAY(args), NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, words(1));
}

/* A kernel remembers the last range that it was given, and each of these differs from that in one field. */
TEST(a_range_is_checked_again_if_any_field_has_changed) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint32_t *wanted = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, wanted);
    clpool_arg args[] = {buffer_arg(buffer), UINT_ARG(1)};
    const clpool_range good = *CLPOOL_RANGE(.global = {WORDS}, .local = {GROUP});
    clpool_range bad[] = {good, good, good, good, good, good, good};
    bad[0].dimensions = 4;
    bad[1].global[0]--;
    bad[2].global[2] = 2;
    bad[3].local[1] = 2;
    bad[4].offset[2] = 1;
    bad[5].flags = UINT32_MAX;
    bad[6].reserved = 1;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        note("range %zu", i);
        OK(clpool_launch(stir, &good, CLPOOL_ARRAY(args), NULL, NULL, ERR));
        wanted = stirred(wanted, 1);
        for (int time = 0; time < 2; time++) {
            GIVES(CLPOOL_ERROR_ARGUMENT, clpool_launch(stir, &bad[i], CLPOOL_ARRAY(args), NULL, NULL, ERR));
            MENTIONS("stir");
        }
    }
    EXPECT_HOLDS(buffer, wanted);
}

TEST(a_group_size_that_the_source_fixes_is_checked) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *mixed = kernel_named(pool, "mixed");
    const clpool_arg args[] = {
        {.kind = CLPOOL_ARG_NULL},
        {.kind = CLPOOL_ARG_LOCAL, .type = CLPOOL_UINT, .count = 4},
        {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_VECTOR_OF(CLPOOL_UINT, 4), .data = words(1)},
        {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_RECORD_OF(12), .data = words(1)},
        {.kind = CLPOOL_ARG_NULL},
        {.kind = CLPOOL_ARG_NULL}};
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_launch(mixed, CLPOOL_RANGE(.global = {4}, .local = {2}),
                                               CLPOOL_ARRAY(args), NULL, NULL, ERR));
    MENTIONS("mixed");
    GIVES(CLPOOL_ERROR_ARGUMENT,
          clpool_launch(mixed, CLPOOL_RANGE(.global = {6}), CLPOOL_ARRAY(args), NULL, NULL, ERR));
}
