/* Views: part of a buffer, perhaps as another type, for transfers and as kernel arguments. */
#include "tests/support/suite.h"

static uint64_t aligned_words(void) {
    return test_device()->alignment_bytes / sizeof(uint32_t);
}

/* The model after `stir` has run over GROUP words from `first`. */
static void stir_group(uint32_t *model, uint64_t first, uint32_t amount) {
    for (uint64_t i = first; i < first + GROUP; i++)
        model[i] = 3 * model[i] + amount;
}

PATHS_TEST(views_nest_and_change_type) {
    clpool_pool *pool = open_pool(NULL);
    uint8_t *model = (uint8_t *)words(1);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *shorts = new_view(buffer, 10, CLPOOL_SHORT, 100);
    clpool_buffer *bytes = new_view(shorts, 3, CLPOOL_UCHAR, 5);
    clpool_buffer_info shape = shape_of(bytes);
    EXPECT(shape.type == CLPOOL_UCHAR && shape.count == 5 && shape.offset_bytes == 46);
    EXPECT_EQ(shape.capacity_bytes, shape_of(buffer).capacity_bytes);
    EXPECT_EQ(shape_of(new_view(shorts, 100, 0, 0)).type, CLPOOL_SHORT);
    EXPECT_HOLDS(shorts, model + 40);

    OK(clpool_upload(bytes, 1, COPIED("abcd", 4), NULL, NULL, ERR));
    OK(clpool_fill(shorts, 50, 3, "xy", 2, NULL, NULL, ERR));
    OK(clpool_copy(new_view(buffer, 1000, CLPOOL_UCHAR, 9), 2, bytes, 1, 4, NULL, NULL, ERR));
    memcpy(model + 47, (char[]){'a', 'b', 'c', 'd'}, 4);
    memcpy(model + 140, repeated("xy", 2, 6), 6);
    memcpy(model + 4002, model + 47, 4);
    EXPECT_HOLDS(buffer, model);
}

TEST(a_view_stays_within_its_parent_and_work_within_the_view) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 100);
    clpool_buffer *view = new_view(buffer, 10, 0, 20);
    clpool_buffer *made = NULL;
    GIVES(CLPOOL_ERROR_RANGE, clpool_buffer_view(view, 1, 0, 20, NULL, &made, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_buffer_view(view, 0, CLPOOL_ULONG, 11, NULL, &made, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_buffer_view(view, 1, CLPOOL_ULONG, 1, NULL, &made, ERR));
    MENTIONS("align");
    GIVES(CLPOOL_ERROR_TYPE, clpool_buffer_view(view, 0, 99, 1, NULL, &made, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_upload(view, 0, COPIED(words(1), 21), NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_fill(view, 20, 1, words(1), 4, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy(view, 0, buffer, 0, 11, NULL, NULL, ERR));
    MENTIONS("overlap");
    OK(clpool_copy(view, 0, buffer, 0, 10, NULL, NULL, ERR));
}

TEST(a_view_keeps_its_memory_alive) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *view = new_view(buffer, 5, 0, 1000);
    clpool_release(buffer);
    OK(clpool_pool_trim(pool, 0, ERR));
    clpool_release(buffer_of_words(pool, words(2)));
    EXPECT_HOLDS(view, words(1) + 5);
    EXPECT_EQ(stats_of(pool).live_bytes, WORD_BYTES);
    clpool_release(view);
    EXPECT_EQ(stats_of(pool).live_bytes, 0);
}

PATHS_TEST(a_view_is_ordered_with_its_parent_and_the_views_that_it_overlaps) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_buffer *view = new_view(buffer, aligned_words(), 0, GROUP);
    clpool_buffer *sibling = new_view(buffer, 1, 0, WORDS - 1);
    uint32_t *model = words(2);
    uint32_t *result = scratch(WORD_BYTES);
    OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(view), UINT_ARG(0)));
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(buffer, 0, COPIED(model, WORDS), behind(barrier, NULL), NULL, ERR));
    OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(view), UINT_ARG(1)));
    OK(clpool_download(INTO(result, WORDS - 1), sibling, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    stir_group(model, aligned_words(), 1);
    EXPECT_BYTES(result, model + 1, WORD_BYTES - sizeof *model);
}

TEST(many_aligned_views_of_one_buffer_are_pointers_to_a_kernel) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    for (uint32_t owner = 0; owner < 2; owner++) {
        uint32_t *model = words(owner);
        clpool_buffer *buffer = buffer_of_words(pool, model);
        for (uint32_t i = 0; i < 100 && i * aligned_words() + GROUP <= WORDS; i++) {
            clpool_buffer *view = new_view(buffer, i * aligned_words(), 0, GROUP);
            OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(view), UINT_ARG(i)));
            clpool_release(view);
            stir_group(model, i * aligned_words(), i);
        }
        EXPECT_HOLDS(buffer, model);
        clpool_release(buffer);
    }
}

TEST(a_kernel_may_read_one_view_and_write_another_of_the_same_buffer) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *model = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, model);
    OK(LAUNCH(kernel_named(pool, "add"), WORDS / 4, NULL, NULL,
              buffer_arg(new_view(buffer, WORDS / 4, 0, WORDS / 4)), UINT_ARG(2),
              buffer_arg(new_view(buffer, WORDS / 2, 0, WORDS / 4))));
    memcpy(model + WORDS / 2, added(model, 2) + WORDS / 4, WORD_BYTES / 4);
    EXPECT_HOLDS(buffer, model);
}

PATHS_TEST(a_view_that_starts_anywhere_is_a_pointer_argument) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *model = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, model);
    clpool_kernel *stir = kernel_named(pool, "stir");
    /* Neighbours touch, so a copy that went back with more than its view would undo the other's work. */
    for (uint32_t row = 0; row < 20; row++) {
        uint64_t first = 1 + (uint64_t)row * GROUP;
        OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(new_view(buffer, first, 0, GROUP)), UINT_ARG(row)));
        stir_group(model, first, row);
    }
    OK(LAUNCH(kernel_named(pool, "add"), GROUP, NULL, NULL, buffer_arg(new_view(buffer, 3, 0, GROUP)),
              UINT_ARG(9), buffer_arg(new_view(buffer, 3 + GROUP, 0, GROUP))));
    for (size_t i = 3; i < 3 + GROUP; i++)
        model[i + GROUP] = model[i] + 9;
    EXPECT_HOLDS(buffer, model);
    EXPECT_EQ(stats_of(pool).requested_bytes, WORD_BYTES);
}

TEST(a_misaligned_view_goes_as_parent_and_offset) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *model = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, model);
    clpool_buffer *view = new_view(new_view(buffer, 2, 0, 1000), 5, 0, GROUP);
    clpool_kernel *shift = kernel_named(pool, "shift");
    clpool_arg offset = handle_arg(CLPOOL_ARG_OFFSET, view);
    OK(LAUNCH(shift, GROUP, NULL, NULL, handle_arg(CLPOOL_ARG_PARENT, view), offset, offset));
    stir_group(model, 7, 7);
    EXPECT_HOLDS(buffer, model);
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(shift, GROUP, NULL, NULL, offset, offset, offset));
    BLAMES(0, "base");
}

TEST(views_that_overlap_are_refused_if_a_kernel_writes_one) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_arg inner = buffer_arg(new_view(buffer, aligned_words(), 0, GROUP));
    GIVES(CLPOOL_ERROR_RANGE,
          LAUNCH(kernel_named(pool, "add"), GROUP, NULL, NULL, buffer_arg(buffer), UINT_ARG(1), inner));
    BLAMES(2, "overlap");
    MENTIONS("input");
}

TEST(an_offset_must_be_a_whole_number_of_the_views_elements) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 100);
    clpool_arg offset = handle_arg(CLPOOL_ARG_OFFSET, new_view(buffer, 1, CLPOOL_RECORD_OF(12), 1));
    GIVES(CLPOOL_ERROR_RANGE,
          LAUNCH(kernel_named(pool, "shift"), 1, NULL, NULL, buffer_arg(buffer), offset, offset));
    BLAMES(1, "whole number");
}

TEST(a_block_with_very_many_views_behind_it_goes_back_to_the_driver) {
    enum { VIEWS = 1100 };
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *poke = kernel_named(pool, "poke");
    size_t count = (VIEWS + 1) * aligned_words();
    uint32_t *model = noise(count * sizeof *model, 1);
    clpool_buffer *buffer = buffer_with(pool, CLPOOL_UINT, count, model);
    for (size_t i = 1; i <= VIEWS; i++) {
        clpool_buffer *view = new_view(buffer, i * aligned_words(), 0, 1);
        OK(LAUNCH(poke, 1, NULL, NULL, buffer_arg(view), VALUE_ARG(CLPOOL_LONG, int64_t, 0)));
        clpool_release(view);
        model[i * aligned_words()] = POKED;
    }
    EXPECT_HOLDS(buffer, model);
    clpool_release(buffer);
    EVENTUALLY(stats_of(pool).reserved_bytes == 0);
}

/* NVIDIA would be very slow with so many sub-buffers, and then crash. */
TEST(very_many_views_may_all_overlap) {
    enum { VIEWS = 1500 };
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *poke = kernel_named(pool, "poke");
    uint32_t *model = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, model);
    for (int64_t i = 0; i < VIEWS; i++) {
        clpool_buffer *view = new_view(buffer, aligned_words(), 0, (uint64_t)i + 1);
        OK(LAUNCH(poke, 1, NULL, NULL, buffer_arg(view), VALUE_ARG(CLPOOL_LONG, int64_t, i)));
        clpool_release(view);
        model[aligned_words() + (uint64_t)i] = POKED;
    }
    EXPECT_HOLDS(buffer, model);
}
