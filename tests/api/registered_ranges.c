/* Any range can be registered, and gives right results whether or not it can be pinned. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/box.h"
#include "tests/support/pages.h"
#include "tests/support/registered.h"
#include "tests/support/suite.h"

static clpool_pool *pinning_pool(void) {
    need_pinning();
    return open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_STAGED));
}

static void expect_both_ways(clpool_pool *pool, void *data, uint64_t bytes, bool are_pinned) {
    EXPECT_EQ(uploads_pinned(pool, data, bytes), are_pinned);
    EXPECT_EQ(downloads_pinned(pool, data, bytes), are_pinned);
}

static void release_and_finish(clpool_pool *pool, registered range) {
    clpool_release(range.handle);
    finish(pool);
}

TEST(an_unaligned_range_is_pinned_from_its_first_byte_to_its_last) {
    const size_t ranges[][2] = {{1, 1}, {4095, 2}, {13, 70001}, {4096, 4096}};
    clpool_pool *pool = pinning_pool();
    uint8_t *data = (uint8_t *)words_at(0, 1);
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        uint8_t *start = data + ranges[i][0];
        size_t bytes = ranges[i][1];
        note("%zu bytes at %zu", bytes, ranges[i][0]);
        uint8_t *expected = copy_of(data, WORD_BYTES);
        registered range = register_range(pool, start, bytes, NULL);
        EXPECT(range.is_pinned);
        expect_both_ways(pool, start, bytes, true);
        EXPECT(!uploads_pinned(pool, start - 1, bytes + 1) && !uploads_pinned(pool, start, bytes + 1));
        memcpy(expected + ranges[i][0], start, bytes);
        release_and_finish(pool, range);
        EXPECT_BYTES(data, expected, WORD_BYTES);
    }
}

ROUTES_TEST(an_image_may_run_out_of_a_registration_in_the_middle_of_a_pixel) {
    enum { SIDE = 32, BYTES = SIDE * SIDE * 4 };
    clpool_pool *pool = open_pool(NULL);
    clpool_image *image = new_image(pool, SIDE, SIDE, 0);
    uint8_t *source = noise(BYTES, 1);
    uint8_t *back = noise(BYTES, 2);
    register_range(pool, source, BYTES / 2 + 1, NULL);
    register_range(pool, back, BYTES - 1, NULL);
    gate *barrier = on_oclgrind() ? NULL : shut_gate(pool);
    OK(clpool_copy_rect(in_image(image, PACKED), on_host(LENT(source, BYTES), PACKED), EXTENT(SIDE, SIDE, 1),
                        behind(barrier, NULL), NULL, ERR));
    OK(clpool_copy_rect(on_host(INTO(back, BYTES), PACKED), in_image(image, PACKED), EXTENT(SIDE, SIDE, 1),
                        NULL, NULL, ERR));
    if (barrier)
        open_gate(barrier);
    finish(pool);
    EXPECT_BYTES(back, source, BYTES);
}

TEST(neighbours_in_one_page_are_each_pinned_but_not_as_one) {
    clpool_pool *pool = pinning_pool();
    uint8_t *data = (uint8_t *)words_at(0, 1);
    registered first = register_range(pool, data, 5000, NULL);
    EXPECT(first.is_pinned && register_range(pool, data + 5000, 5000, NULL).is_pinned);
    expect_both_ways(pool, data, 5000, true);
    expect_both_ways(pool, data + 4000, 2000, false);
    release_and_finish(pool, first);
    expect_both_ways(pool, data + 5000, 5000, true);
}

TEST(an_identical_or_nested_range_is_pinned_and_stays_so_once_the_first_has_gone) {
    clpool_pool *pool = pinning_pool();
    for (size_t margin = 0; margin <= 100; margin += 100) {
        note("margin %zu", margin);
        uint8_t *data = noise(20000, 1);
        size_t bytes = 20000 - 2 * margin;
        registered outer = register_range(pool, data, 20000, NULL);
        EXPECT(register_range(pool, data + margin, bytes, NULL).is_pinned);
        expect_both_ways(pool, data + margin, bytes, true);
        release_and_finish(pool, outer);
        EVENTUALLY(uploads_pinned(pool, data + margin, bytes));
        expect_both_ways(pool, data, 20000, margin == 0);
    }
}

TEST(the_end_of_a_nested_range_leaves_the_outer_one_pinned) {
    clpool_pool *pool = pinning_pool();
    uint8_t *data = noise(20000, 1);
    token *outer = new_token();
    token *inner = new_token();
    register_range(pool, data, 20000, with_token(outer));
    release_and_finish(pool, register_range(pool, data + 100, 100, with_token(inner)));
    EXPECT(inner->returns == 1 && outer->returns == 0);
    expect_both_ways(pool, data + 100, 100, true);
}

TEST(a_range_that_partly_overlaps_another_is_pinned_only_once_that_has_gone) {
    const size_t later[][2] = {{0, 12000}, {18000, 12000}, {0, 30000}};
    clpool_pool *pool = pinning_pool();
    uint8_t *data = noise(30000, 1);
    for (size_t i = 0; i < COUNT_OF(later); i++) {
        note("range %zu", i);
        registered first = register_range(pool, data + 10000, 10000, NULL);
        registered second = register_range(pool, data + later[i][0], later[i][1], NULL);
        EXPECT(first.is_pinned && !second.is_pinned);
        expect_both_ways(pool, data + later[i][0], later[i][1], false);
        expect_both_ways(pool, data + 10000, 10000, true);
        release_and_finish(pool, first);
        EVENTUALLY(uploads_pinned(pool, data + later[i][0], later[i][1]));
        release_and_finish(pool, second);
    }
}

TEST(a_registration_serves_only_its_own_pool) {
    clpool_pool *owner = pinning_pool();
    clpool_pool *other = pinning_pool();
    uint32_t *data = words(1);
    clpool_buffer *buffer = new_buffer(other, CLPOOL_UINT, WORDS);
    register_range(owner, data, WORD_BYTES, NULL);
    register_range(other, words(2), WORD_BYTES, NULL);
    expect_both_ways(other, data, WORD_BYTES, false);
    gate *barrier = shut_gate(other);
    OK(clpool_upload(buffer, 0, LENT(data, WORDS), behind(barrier, NULL), NULL, ERR));
    OK(clpool_pool_close(owner, ERR));
    open_gate(barrier);
    EXPECT_HOLDS(buffer, data);
}

TEST(two_pools_share_a_pin_which_stays_for_the_work_of_either) {
    clpool_pool *first = pinning_pool();
    clpool_pool *second = pinning_pool();
    uint32_t *data = words(1);
    clpool_buffer *buffer = buffer_of_words(second, words(2));
    token *receipt = new_token();
    registered earlier = register_range(first, data, WORD_BYTES, with_token(receipt));
    EXPECT(earlier.is_pinned && register_range(second, data, WORD_BYTES, NULL).is_pinned);
    gate *barrier = shut_gate(second);
    OK(clpool_download(INTO(data, WORDS), buffer, 0, behind(barrier, NULL), NULL, ERR));
    EXPECT_EQ(stats_of(second).pinned_bytes, WORD_BYTES);
    clpool_release(earlier.handle);
    race_then_finish(first, barrier);
    EXPECT_RETURNED(receipt, CLPOOL_OK);
    finish(second);
    EXPECT_BYTES(data, words(2), WORD_BYTES);
    EVENTUALLY(uploads_pinned(second, data, WORD_BYTES));
}

TEST(a_range_with_a_read_only_page_is_not_pinned) {
    clpool_pool *pool = pinning_pool();
    const uint32_t *constant = read_only_words(1);
    EXPECT(!register_range(pool, constant, WORD_BYTES, NULL).is_pinned);
    EXPECT(!uploads_pinned(pool, constant, WORD_BYTES));

    uint8_t *data = (uint8_t *)words_at(0, 2);
    EXPECT_EQ(mprotect(data + page_bytes(), page_bytes(), PROT_READ), 0);
    registered whole = register_range(pool, data, 3 * page_bytes(), NULL);
    EXPECT(!whole.is_pinned && !uploads_pinned(pool, data, 3 * page_bytes()));
    release_and_finish(pool, whole);
    EXPECT(register_range(pool, data, page_bytes(), NULL).is_pinned);
}

static void *map_file(int file, int flags) {
    EXPECT(file >= 0 && ftruncate(file, WORD_BYTES) == 0);
    void *data = map_pages(WORD_BYTES, flags, file);
    close(file);
    return data;
}

/* The path is longer than the library reads of each line in the list of mappings. */
TEST(pages_that_are_shared_with_a_file_are_not_pinned_and_still_reach_it) {
    clpool_pool *pool = pinning_pool();
    const char *path = fresh_path(text_of("%0200d/%0200d", 1, 2));
    if (strncmp(path, "/dev/shm/", strlen("/dev/shm/")) == 0)
        skip_test("the temporary folder is in memory");
    write_bytes(path, words(1), WORD_BYTES);
    void *shared = map_file(open(path, O_RDWR | O_CLOEXEC), MAP_SHARED);
    EXPECT(!register_range(pool, shared, WORD_BYTES, NULL).is_pinned);
    expect_both_ways(pool, shared, WORD_BYTES, false);
    EXPECT_BYTES(read_file(path), shared, WORD_BYTES);

    void *own = map_file(open(path, O_RDWR | O_CLOEXEC), MAP_PRIVATE);
    EXPECT(register_range(pool, own, WORD_BYTES, NULL).is_pinned);
    expect_both_ways(pool, own, WORD_BYTES, true);
    EXPECT_BYTES(read_file(path), shared, WORD_BYTES);
}

TEST(shared_pages_with_no_disk_behind_them_are_pinned) {
    clpool_pool *pool = pinning_pool();
    void *kinds[] = {map_pages(WORD_BYTES, MAP_SHARED | MAP_ANONYMOUS, -1),
                     map_file(memfd_create("registered", MFD_CLOEXEC), MAP_SHARED)};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        note("kind %zu", i);
        EXPECT(register_range(pool, kinds[i], WORD_BYTES, NULL).is_pinned);
        EXPECT(downloads_pinned(pool, kinds[i], WORD_BYTES));
    }
}

/* Nothing can be mapped at the lowest addresses, whereas another thread might fill a hole. */
TEST(a_range_with_unmapped_pages_is_refused) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.registered_budget = UINT64_MAX));
    const char *data = new_pages(page_bytes());
    GIVES(CLPOOL_ERROR_RANGE, try_register(pool, (void *)16, 16, NULL));
    MENTIONS("not all memory of this process");
    GIVES(CLPOOL_ERROR_RANGE, try_register(pool, (void *)16, (uintptr_t)data, NULL));
    GIVES(CLPOOL_ERROR_RANGE, try_register(pool, data, (uint64_t)1 << 60, NULL));
    EXPECT_EQ(stats_of(pool).registered_bytes, 0);
}

TEST(an_empty_range_is_not_pinned_and_has_a_token_like_any_other) {
    clpool_pool *pool = open_pool(NULL);
    const uint32_t *data = words(1);
    register_range(pool, data, WORD_BYTES, NULL);
    const void *addresses[] = {NULL, (void *)16, data, data + 1};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        note("address %zu", i);
        token *receipt = new_token();
        registered empty = register_range(pool, addresses[i], 0, with_token(receipt));
        EXPECT(!empty.is_pinned);
        release_and_finish(pool, empty);
        EXPECT_RETURNED(receipt, CLPOOL_OK);
    }
}

SPARSE_TEST(a_range_beyond_the_largest_buffer_is_not_pinned) {
    uint64_t bytes = test_device()->max_buffer_bytes + 1;
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.registered_budget = bytes));
    void *data = new_pages(bytes);
    EXPECT(!register_range(pool, data, bytes, NULL).is_pinned);
    EXPECT_EQ(stats_of(pool).registered_bytes, bytes);
    EXPECT(!downloads_pinned(pool, data, KIB));
}
