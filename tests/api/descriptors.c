/* The rules that let the ABI grow: a caller built against an older or newer header passes other sizes. */
#include "tests/support/suite.h"

enum { TAIL = 16 };

/* A descriptor as a newer header would make it, ending in this byte. */
static void *with_tail(const void *descriptor, uint8_t last_byte) {
    uint32_t size = *(const uint32_t *)descriptor;
    uint8_t *longer = memcpy(scratch(size + TAIL), descriptor, size);
    longer[size + TAIL - 1] = last_byte;
    *(uint32_t *)longer = size + TAIL;
    return longer;
}

static void try_every_descriptor(uint8_t last_byte, clpool_status outcome) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    clpool_arg args[] = {buffer_arg(buffer), UINT_ARG(1)};
    clpool_pool *opened = NULL;
    clpool_kernel *kernel = NULL;
    GIVES(outcome,
          clpool_pool_open(with_tail(CLPOOL_CONFIG(.context = shared_context()), last_byte), &opened, ERR));
    keep_pool(opened);
    GIVES(outcome, clpool_upload(buffer, 0, with_tail(COPIED(words(1), 4), last_byte), NULL, NULL, ERR));
    GIVES(outcome, touch(buffer, with_tail(with_token(new_token()), last_byte), NULL));
    GIVES(outcome, clpool_fill_rect(with_tail(CLPOOL_RECT(.buffer = buffer), last_byte), EXTENT(1, 1, 1),
                                    words(1), 4, NULL, NULL, ERR));
    GIVES(outcome, clpool_kernel_build(pool, with_tail(CLPOOL_SOURCE(.text = shared_source), last_byte),
                                       "stir", NULL, &kernel, ERR));
    keep(kernel);
    GIVES(outcome, clpool_launch(kernel_named(pool, "stir"),
                                 with_tail(CLPOOL_RANGE(.global = {GROUP}, .local = {GROUP}), last_byte),
                                 CLPOOL_ARRAY(args), NULL, NULL, ERR));
    need_images();
    clpool_image *image = NULL;
    clpool_sampler *sampler = NULL;
    const clpool_image_format *format =
        CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_FLOAT, .channels = 4, .width = 2, .height = 2);
    GIVES(outcome, clpool_image_acquire(pool, with_tail(format, last_byte), 0, NULL, &image, ERR));
    keep(image);
    GIVES(outcome, clpool_sampler_acquire(pool, with_tail(CLPOOL_SAMPLER_MODE(.filter = 0), last_byte), NULL,
                                          &sampler, ERR));
    keep(sampler);
}

TEST(an_unknown_tail_of_zeros_is_accepted) {
    try_every_descriptor(0, CLPOOL_OK);
}

TEST(an_unknown_tail_that_asks_for_something_is_refused) {
    try_every_descriptor(1, CLPOOL_ERROR_ARGUMENT);
}

TEST(a_descriptor_with_no_size_is_refused) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 4);
    clpool_pool *opened = NULL;
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_pool_open(&(clpool_config){.budget = MIB}, &opened, ERR));
    MENTIONS("size");
    GIVES(CLPOOL_ERROR_ARGUMENT,
          clpool_upload(buffer, 0, &(clpool_host){.data = words(1), .count = 1}, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, touch(buffer, &(clpool_submit){0}, NULL));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_pool_stats(pool, &(clpool_stats){0}, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_buffer_describe(buffer, &(clpool_buffer_info){0}, ERR));
}

TEST(unknown_flags_and_reserved_fields_are_refused) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 4);
    const uint32_t *data = words(1);
    const clpool_status refused = CLPOOL_ERROR_ARGUMENT;
    clpool_buffer *made = NULL;
    clpool_kernel *kernel = NULL;
    region pinned;
    GIVES(refused, clpool_buffer_acquire(pool, CLPOOL_UINT, 1, 2, NULL, &made, ERR));
    MENTIONS("flag");
    GIVES(refused,
          clpool_staging_acquire(pool, CLPOOL_UINT, 1, 2, NULL, &pinned.handle, &pinned.address, ERR));
    GIVES(refused, touch(buffer, CLPOOL_SUBMIT(.flags = 2), NULL));
    GIVES(refused,
          clpool_upload(buffer, 0, CLPOOL_HOST(.flags = 2, .data = data, .count = 1), NULL, NULL, ERR));
    GIVES(refused,
          clpool_upload(buffer, 0, CLPOOL_HOST(.reserved = 1, .data = data, .count = 1), NULL, NULL, ERR));
    GIVES(refused, clpool_fill_rect(CLPOOL_RECT(.reserved = 1, .buffer = buffer), EXTENT(1, 1, 1), data, 4,
                                    NULL, NULL, ERR));
    GIVES(refused, clpool_kernel_build(pool, CLPOOL_SOURCE(.reserved = 1, .text = shared_source), "add", NULL,
                                       &kernel, ERR));
}

TEST(a_struct_shorter_than_the_first_version_is_refused_and_a_longer_one_is_filled) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MIB));
    clpool_stats stunted = {.size = offsetof(clpool_stats, budget)};
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_pool_stats(pool, &stunted, ERR));
    EXPECT_EQ(stunted.budget, 0);

    clpool_stats *newer = with_tail(&(clpool_stats){.size = sizeof *newer}, 0);
    OK(clpool_pool_stats(pool, newer, ERR));
    EXPECT_EQ(newer->budget, MIB);
}

TEST(arrays_follow_their_stride) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    const clpool_range *range = CLPOOL_RANGE(.global = {WORDS}, .local = {GROUP});
    struct {
        clpool_arg known;
        uint64_t future;
    } args[] = {{buffer_arg(buffer), 0}, {UINT_ARG(5), 0}};
    OK(clpool_launch(stir, range, &args[0].known, 2, sizeof *args, CLPOOL_SUBMIT(.token = &args[0]), NULL,
                     ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_launch(stir, range, &args[0].known, 2, 0, NULL, NULL, ERR));
    args[1].future = 1;
    GIVES(CLPOOL_ERROR_ARGUMENT,
          clpool_launch(stir, range, &args[0].known, 2, sizeof *args, NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, stirred(words(1), 5));

    struct {
        clpool_record known;
        uint64_t future;
    } records[2] = {0};
    uint32_t count = 0;
    finish(pool);
    OK(touch(buffer, CLPOOL_SUBMIT(.token = &args[1]), NULL));
    finish(pool);
    OK(clpool_pool_drain(pool, &records[0].known, 2, sizeof *records, &count, ERR));
    EXPECT(count == 2 && records[0].known.token == &args[0] && records[1].known.token == &args[1]);
}
