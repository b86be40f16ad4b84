/* Mapped access to a buffer. */
#include "tests/support/suite.h"

static clpool_mapping *begin(clpool_buffer *buffer, uint32_t access) {
    clpool_mapping *mapping = NULL;
    OK(clpool_mapping_begin(buffer, access, &mapping, NULL, NULL, ERR));
    return keep(mapping);
}

static uint32_t *address_of(clpool_mapping *mapping) {
    void *address = NULL;
    OK(clpool_mapping_wait(mapping, patience_ns(), &address, ERR));
    return address;
}

PATHS_TEST(a_mapping_waits_for_earlier_work_and_later_work_sees_its_writes) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, LENT(words(2), WORDS), behind(barrier, NULL), NULL, ERR));
    OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(1)));
    clpool_mapping *mapping = begin(buffer, CLPOOL_READ_WRITE);
    GIVES(CLPOOL_PENDING, clpool_mapping_wait(mapping, 2000000, &(void *){NULL}, ERR));
    open_gate_soon(barrier);
    uint32_t *mapped = address_of(mapping);
    EXPECT(address_of(mapping) == mapped);
    EXPECT_BYTES(mapped, stirred(words(2), 1), WORD_BYTES);

    memcpy(mapped, words(3), WORD_BYTES);
    OK(clpool_mapping_end(mapping, NULL, NULL, ERR));
    OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(2)));
    EXPECT_HOLDS(buffer, stirred(words(3), 2));
    GIVES(CLPOOL_ERROR_HANDLE, clpool_mapping_end(mapping, NULL, NULL, ERR));
}

PATHS_TEST(a_mapping_for_writing_waits_for_earlier_readers) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *copy = new_buffer(pool, CLPOOL_UINT, WORDS);
    gate *barrier = shut_gate(pool);
    OK(clpool_copy(copy, 0, buffer, 0, WORDS, behind(barrier, NULL), NULL, ERR));
    open_gate_soon(barrier);
    memset(address_of(begin(buffer, CLPOOL_WRITE)), 0, WORD_BYTES);
    EXPECT_HOLDS(copy, words(1));
}

PATHS_TEST(a_view_maps_its_own_range_and_a_release_ends_the_mapping) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *model = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, model);
    clpool_buffer *view = new_view(buffer, 7, 0, 100);
    clpool_mapping *mapping = begin(view, CLPOOL_WRITE);
    memcpy(address_of(mapping), words(2), 100 * sizeof *model);
    memcpy(model + 7, words(2), 100 * sizeof *model);
    clpool_release(mapping);
    EXPECT_HOLDS(buffer, model);
    EXPECT_BYTES(address_of(begin(view, CLPOOL_READ)), words(2), 100 * sizeof *model);
}

TEST(mapped_memory_is_busy_for_all_other_work) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *other = buffer_of_words(pool, words(2));
    clpool_mapping *mapping = begin(new_view(buffer, 100, 0, 100), CLPOOL_READ);
    clpool_mapping *second = NULL;
    clpool_loan *loan = NULL;
    clpool_loan_item items[] = {{.handle = buffer}};
    GIVES(CLPOOL_ERROR_BUSY, touch(buffer, NULL, NULL));
    MENTIONS("mapped");
    GIVES(CLPOOL_ERROR_BUSY, clpool_download(INTO(scratch(4), 1), buffer, 0, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_BUSY, clpool_copy(other, 0, buffer, 0, 1, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_BUSY, LAUNCH(kernel_named(pool, "add"), WORDS, NULL, NULL, buffer_arg(buffer),
                                    UINT_ARG(1), buffer_arg(other)));
    GIVES(CLPOOL_ERROR_BUSY, clpool_mapping_begin(buffer, CLPOOL_READ, &second, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_BUSY,
          clpool_loan_begin(pool, CLPOOL_ARRAY(items), &(cl_command_queue){NULL}, 0, NULL, &loan, ERR));
    EXPECT_HOLDS(other, words(2));
    OK(clpool_mapping_end(mapping, NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, words(1));
}

TEST(a_mapping_keeps_its_block_from_the_next_owner) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_mapping *mapping = begin(buffer, CLPOOL_READ_WRITE);
    clpool_release(buffer);
    OK(clpool_pool_trim(pool, 0, ERR));
    buffer_of_words(pool, words(2));
    EXPECT_BYTES(address_of(mapping), words(1), WORD_BYTES);
    clpool_release(mapping);
    EVENTUALLY(stats_of(pool).live_bytes == WORD_BYTES);
    EXPECT_HOLDS(buffer_of_words(pool, words(3)), words(3));
}

PATHS_TEST(a_mapping_may_end_before_it_has_begun) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, LENT(words(2), WORDS), behind(barrier, NULL), NULL, ERR));
    clpool_release(begin(buffer, CLPOOL_READ_WRITE));
    OK(clpool_mapping_end(begin(buffer, CLPOOL_READ), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(buffer, words(2));
}

TEST(a_refused_end_leaves_the_mapping_in_place) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_mapping *mapping = NULL;
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_mapping_begin(buffer, 4, &mapping, NULL, NULL, ERR));
    mapping = begin(buffer, CLPOOL_READ);
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_mapping_end(mapping, CLPOOL_SUBMIT(.flags = 2), NULL, ERR));
    EXPECT_BYTES(address_of(mapping), words(1), WORD_BYTES);
}

TEST(an_empty_buffer_can_be_mapped) {
    clpool_pool *pool = open_pool(NULL);
    clpool_mapping *mapping = begin(new_buffer(pool, CLPOOL_UINT, 0), CLPOOL_READ_WRITE);
    address_of(mapping);
    OK(clpool_mapping_end(mapping, NULL, NULL, ERR));
    EXPECT_EQ(leaks_of(pool, 0).mappings, 0);
}

TEST(where_the_driver_maps_in_place_a_mapping_is_the_buffer_itself) {
    if (!on_pocl_cpu())
        skip_test("this driver is not known to map in place");
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    clpool_mapping *whole = begin(buffer, CLPOOL_WRITE);
    uintptr_t start = (uintptr_t)address_of(whole);
    clpool_release(whole);
    EXPECT_EQ((uintptr_t)address_of(begin(new_view(buffer, 9, 0, 1), CLPOOL_READ)),
              start + 9 * sizeof(uint32_t));
    clpool_stats stats = stats_of(pool);
    EXPECT_EQ(stats.uploaded_bytes + stats.downloaded_bytes + stats.staging_reserved_bytes + stats.ring_bytes,
              0);
}
