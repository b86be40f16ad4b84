/* Promise 5: copied memory is free at once, lent memory returns with its token, staging keeps its address. */
#include <stdlib.h>

#include "tests/support/suite.h"

ROUTES_TEST(a_copied_source_may_be_overwritten_as_soon_as_the_call_returns) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = MIB));
    const size_t sizes[] = {1, 4 * KIB, 300 * KIB, 3 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        note("%zu bytes", sizes[i]);
        clpool_buffer *buffer = buffer_with(pool, CLPOOL_UCHAR, sizes[i], noise(sizes[i], 0));
        uint8_t *source = noise(sizes[i], 1);
        gate *barrier = shut_gate(pool);
        OK(clpool_upload(buffer, 0, COPIED(source, sizes[i]), behind(barrier, NULL), NULL, ERR));
        memset(source, 0, sizes[i]);
        open_gate(barrier);
        EXPECT_HOLDS(buffer, noise(sizes[i], 1));
    }
}

ROUTES_TEST(arguments_patterns_and_boxes_are_copied_even_when_the_work_must_queue) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    clpool_buffer *sums = buffer_of_words(pool, words(0));
    clpool_buffer *filled = buffer_of_words(pool, words(0));
    clpool_buffer *boxed = buffer_of_words(pool, words(0));
    uint32_t *relay = scratch(WORD_BYTES);
    uint32_t *source = words(1);
    uint32_t amount = 4;
    clpool_arg args[] = {host_arg(0, source, WORDS), UINT_ARG(0), buffer_arg(sums)};
    args[1].data = &amount;

    /* The upload cannot reach the driver before the download has ended, and the rest depends on it. */
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(relay, WORDS), sums, 0, behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(sums, 0, LENT(relay, WORDS), NULL, NULL, ERR));
    OK(clpool_copy(filled, 0, sums, 0, WORDS, NULL, NULL, ERR));
    OK(clpool_copy(boxed, 0, sums, 0, WORDS, NULL, NULL, ERR));
    OK(launch_over(add, WORDS, NULL, NULL, args, 3));
    OK(clpool_fill(filled, 0, WORDS, source, 20, NULL, NULL, ERR));
    OK(clpool_copy_rect(CLPOOL_RECT(.buffer = boxed), CLPOOL_RECT(.host = COPIED(source, WORDS)),
                        EXTENT(WORDS / 4, 4, 1), NULL, NULL, ERR));
    memset(source, 0, WORD_BYTES);
    memset(&amount, 0, sizeof amount);
    memset(args, 0, sizeof args);
    clpool_release(add);

    open_gate(barrier);
    EXPECT_HOLDS(sums, added(words(1), 4));
    EXPECT_HOLDS(filled, repeated(words(1), 20, WORD_BYTES));
    EXPECT_HOLDS(boxed, words(1));
}

static void wipe_source(void *source, clpool_status status) {
    memset(source, status, WORD_BYTES);
}

ROUTES_TEST(a_lent_source_returns_only_when_it_is_no_longer_needed) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(0));
    uint32_t *source = words(1);
    gate *barrier = shut_gate(pool);
    clpool_submit *submit = behind(barrier, NULL);
    submit->token = source;
    submit->release = wipe_source;
    OK(clpool_upload(buffer, 0, LENT(source, WORDS), submit, NULL, ERR));
    open_gate_soon(barrier);
    finish(pool);
    EXPECT_BYTES(source, scratch(WORD_BYTES), WORD_BYTES);
    EXPECT_HOLDS(buffer, words(1));
}

/* A destination that only its token keeps alive, as under a garbage collector. */
typedef struct orphan {
    uint32_t *destination;
    const uint32_t *expected;
    atomic_int whole_arrivals;
} orphan;

static void inspect_and_free(void *returned, clpool_status status) {
    orphan *download = returned;
    bool whole = status == CLPOOL_OK && memcmp(download->destination, download->expected, WORD_BYTES) == 0;
    free(download->destination);
    download->whole_arrivals += whole;
}

ROUTES_TEST(a_destination_outlives_every_handle_and_is_released_once) {
    clpool_pool *pool = open_pool(NULL);
    orphan *download = scratch(sizeof *download);
    download->expected = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, download->expected);
    gate *barrier = shut_gate(pool);
    download->destination = calloc(WORDS, sizeof(uint32_t));
    clpool_submit *submit = behind(barrier, NULL);
    submit->token = download;
    submit->release = inspect_and_free;
    clpool_op *op = NULL;
    OK(clpool_download(INTO(download->destination, WORDS), buffer, 0, submit, &op, ERR));
    clpool_release(op);
    clpool_release(buffer);
    EXPECT_EQ(leaks_of(pool, 0).tokens, 1);

    open_gate(barrier);
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(download->whole_arrivals, 1);
}

PATHS_TEST(a_region_can_be_awaited_for_reading_or_for_writing) {
    clpool_pool *pool = open_pool(NULL);
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    OK(clpool_staging_wait(pinned.handle, CLPOOL_WRITE, 0, ERR));
    memcpy(pinned.address, words(1), WORD_BYTES);

    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, STAGED(pinned, WORDS), behind(barrier, NULL), NULL, ERR));
    OK(clpool_staging_wait(pinned.handle, CLPOOL_READ, 0, ERR));
    GIVES(CLPOOL_PENDING, clpool_staging_wait(pinned.handle, CLPOOL_WRITE, 1000000, ERR));
    open_gate(barrier);
    OK(clpool_staging_wait(pinned.handle, CLPOOL_WRITE, patience_ns(), ERR));
    memset(pinned.address, 0, WORD_BYTES);

    barrier = shut_gate(pool);
    OK(clpool_download(STAGED(pinned, WORDS), buffer, 0, behind(barrier, NULL), NULL, ERR));
    GIVES(CLPOOL_PENDING, clpool_staging_wait(pinned.handle, CLPOOL_READ, 0, ERR));
    GIVES(CLPOOL_PENDING, clpool_staging_wait(pinned.handle, CLPOOL_WRITE, 0, ERR));
    open_gate_soon(barrier);
    OK(clpool_staging_wait(pinned.handle, CLPOOL_READ, CLPOOL_FOREVER, ERR));
    EXPECT_BYTES(pinned.address, words(1), WORD_BYTES);
}

PATHS_TEST(a_region_released_in_flight_is_not_handed_out_again) {
    clpool_pool *pool = open_pool(NULL);
    region first = new_region(pool, CLPOOL_UINT, WORDS);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    memcpy(first.address, words(1), WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, STAGED(first, WORDS), behind(barrier, NULL), NULL, ERR));
    clpool_release(first.handle);

    region second = new_region(pool, CLPOOL_UINT, WORDS);
    OK(clpool_staging_wait(second.handle, CLPOOL_WRITE, 0, ERR));
    memset(second.address, 0, WORD_BYTES);
    open_gate(barrier);
    EXPECT_HOLDS(buffer, words(1));
}

PATHS_TEST(a_region_keeps_its_address_past_trim_and_close) {
    clpool_pool *pool = open_pool(NULL);
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    OK(clpool_pool_trim(pool, 0, ERR));
    OK(clpool_download(STAGED(pinned, WORDS), buffer_of_words(pool, words(1)), 0, NULL, NULL, ERR));
    OK(clpool_pool_close(pool, ERR));
    clpool_release(pool);
    EXPECT_BYTES(pinned.address, words(1), WORD_BYTES);
    memset(pinned.address, 0, WORD_BYTES);
}
