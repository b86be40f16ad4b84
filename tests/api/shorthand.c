/* The macros for arguments, a buffer from host data, and the download that waits. */
#include "tests/support/suite.h"

TEST(an_expression_has_the_element_type_of_its_c_type) {
    const struct { uint32_t low, high, unused; } record = {0};
    const volatile int16_t *qualified = NULL;
    const clpool_type types[][2] = {{CLPOOL_TYPE_OF((int8_t)0), CLPOOL_CHAR},
                                    {CLPOOL_TYPE_OF((uint8_t)0), CLPOOL_UCHAR},
                                    {CLPOOL_TYPE_OF(*qualified), CLPOOL_SHORT},
                                    {CLPOOL_TYPE_OF((uint16_t)0), CLPOOL_USHORT},
                                    {CLPOOL_TYPE_OF(0), CLPOOL_INT},
                                    {CLPOOL_TYPE_OF(0U), CLPOOL_UINT},
                                    {CLPOOL_TYPE_OF(0L), CLPOOL_LONG},
                                    {CLPOOL_TYPE_OF(0ULL), CLPOOL_ULONG},
                                    {CLPOOL_TYPE_OF(0.0F), CLPOOL_FLOAT},
                                    {CLPOOL_TYPE_OF(0.0), CLPOOL_DOUBLE},
                                    {CLPOOL_TYPE_OF(record), CLPOOL_RECORD_OF(12)}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        note("row %zu", i);
        EXPECT_EQ(types[i][0], types[i][1]);
    }
}

ROUTES_TEST(the_macros_pass_host_arrays_each_way) {
    clpool_pool *pool = open_pool(NULL);
    const clpool_range *range = CLPOOL_RANGE(.global = {WORDS}, .local = {GROUP});
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *copied = words(1);
    uint32_t *first = scratch(WORD_BYTES);
    uint32_t *second = scratch(WORD_BYTES);
    uint32_t amount = 5;
    gate *barrier = shut_gate(pool);
    OK(clpool_launch(add, range,
                     CLPOOL_ARGS(CLPOOL_IN(copied, WORDS), CLPOOL_VALUE(amount++), CLPOOL_OUT(first, WORDS)),
                     behind(barrier, NULL), NULL, ERR));
    memset(copied, 0, WORD_BYTES);
    OK(clpool_launch(
        add, range,
        CLPOOL_ARGS(CLPOOL_IN_LENT(first, WORDS), CLPOOL_VALUE(amount), CLPOOL_OUT(second, WORDS)),
        without_waiting(NULL), NULL, ERR));
    OK(clpool_launch(kernel_named(pool, "stir"), range,
                     CLPOOL_ARGS(CLPOOL_IN_OUT(second, WORDS), CLPOOL_VALUE(7U)), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(second, stirred(added(words(1), 5 + 6), 7), WORD_BYTES);
}

TEST(the_macros_pass_buffers_local_memory_vectors_and_structs) {
    clpool_pool *pool = open_pool(NULL);
    const struct { uint32_t low, high, unused; } limits = {9, 200, 9};
    cl_uint4 lanes = {{9, 9, 9, 10}};
    uint32_t sums[4];
    clpool_buffer *table = buffer_with(pool, CLPOOL_UINT, 4, (uint32_t[]){1, 2, 3, 4});
    clpool_arg args[] = {CLPOOL_BUFFER(table),
                         CLPOOL_LOCAL(CLPOOL_UINT, 4),
                         CLPOOL_VALUE_AS(CLPOOL_VECTOR_OF(CLPOOL_UINT, 4), lanes),
                         CLPOOL_VALUE(limits),
                         CLPOOL_BUFFER(table),
                         CLPOOL_OUT(sums, 4)};
    OK(clpool_launch(kernel_named(pool, "mixed"), CLPOOL_RANGE(.global = {4}), CLPOOL_ARRAY(args), NULL, NULL,
                     ERR));
    finish(pool);
    EXPECT_BYTES(sums, ((uint32_t[]){215, 215, 215, 215}), sizeof sums);
}

TEST(the_macros_bring_the_c_type_to_the_check) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint32_t data[GROUP] = {0};
    float wrong[GROUP] = {0};
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(stir, GROUP, NULL, NULL, CLPOOL_IN_OUT(data, GROUP), CLPOOL_VALUE(2.0)));
    BLAMES(1, "double");
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(stir, GROUP, NULL, NULL, CLPOOL_IN_OUT(wrong, GROUP), CLPOOL_VALUE(2U)));
    BLAMES(0, "float");
}

PATHS_TEST(a_buffer_from_host_data_has_a_copy_of_it) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *data = words(1);
    clpool_buffer *buffer;
    OK(clpool_buffer_from_host(pool, CLPOOL_UINT, data, WORDS, "weights", &buffer, ERR));
    memset(data, 0, WORD_BYTES);
    EXPECT_EQ(shape_of(keep(buffer)).type, CLPOOL_UINT);
    EXPECT_EQ(shape_of(buffer).count, WORDS);
    EXPECT_HOLDS(buffer, words(1));
    GIVES(CLPOOL_ERROR_LEAK, clpool_leak_check(pool, 0, NULL, ERR));
    MENTIONS("weights");

    OK(clpool_buffer_from_host(pool, CLPOOL_FLOAT, NULL, 0, NULL, &buffer, ERR));
    EXPECT_EQ(shape_of(keep(buffer)).count, 0);
}

TEST(a_refused_buffer_from_host_data_leaves_nothing) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer;
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_buffer_from_host(pool, CLPOOL_UINT, NULL, 4, NULL, &buffer, ERR));
    MENTIONS("null");
    EXPECT(buffer == NULL);
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_buffer_from_host(pool, CLPOOL_UINT, words(1), 4, NULL, NULL, ERR));
    OK(clpool_leak_check(pool, 0, NULL, ERR));
    EXPECT_EQ(stats_of(pool).live_bytes, 0);
}

ROUTES_TEST(a_download_that_waits_does_so_for_its_own_data_alone) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *found = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(touch(new_buffer(pool, CLPOOL_UINT, WORDS), behind(barrier, NULL), NULL));
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(2)));
    OK(clpool_download_wait(found, buffer, 10, WORDS - 10, ERR));
    EXPECT_BYTES(found, stirred(words(1), 2) + 10, WORD_BYTES - 10 * sizeof *found);
    open_gate(barrier);
    GIVES(CLPOOL_ERROR_RANGE, clpool_download_wait(found, buffer, 11, WORDS - 10, ERR));
    EXPECT_EQ(leaks_of(pool, 0).operations, 0);
}

struct errand {
    clpool_buffer *buffer;
    uint32_t found;
    clpool_status status;
};

static void download_in_release_function(void *returned, clpool_status status) {
    struct errand *errand = returned;
    (void)status;
    errand->status = clpool_download_wait(&errand->found, errand->buffer, 0, 1, NULL);
}

TEST(a_download_that_may_not_wait_is_not_submitted) {
    clpool_pool *pool = open_pool(NULL);
    struct errand errand = {.buffer = buffer_with(pool, CLPOOL_UINT, 1, &(uint32_t){7})};
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, &errand, download_in_release_function, ERR));
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(errand.status, CLPOOL_ERROR_DEADLOCK);
    EXPECT_EQ(errand.found, 0);
}
