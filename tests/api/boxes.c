/* 2D and 3D copies and fills between buffers and the host, against the model in support/box.h. */
#include "tests/support/suite.h"

typedef struct shape {
    clpool_type type;
    uint64_t extent[3];
    clpool_rect to;
    clpool_rect from;
} shape;

#define AT(x, y, z, row, slice)                                                                              \
    { .size = sizeof(clpool_rect), .origin = {x, y, z}, .row_pitch = (row), .slice_pitch = (slice) }

static const shape shapes[] = {
    {CLPOOL_UINT, {7, 5, 1}, AT(0, 0, 0, 0, 0), AT(0, 0, 0, 0, 0)},
    {CLPOOL_UINT, {7, 5, 1}, AT(2, 1, 0, 11, 0), AT(1, 3, 0, 9, 0)},
    {CLPOOL_UCHAR, {1, 300, 1}, AT(4, 0, 0, 5, 0), AT(0, 0, 0, 0, 0)},
    {CLPOOL_UCHAR, {301, 1, 1}, AT(3, 2, 0, 400, 0), AT(1, 0, 0, 302, 0)},
    {CLPOOL_SHORT, {5, 4, 3}, AT(1, 2, 1, 8, 56), AT(3, 1, 2, 9, 45)},
    {CLPOOL_DOUBLE, {6, 4, 3}, AT(0, 0, 1, 6, 30), AT(0, 0, 2, 7, 0)},
    {CLPOOL_RECORD_OF(3), {5, 1, 7}, AT(0, 0, 0, 0, 0), AT(2, 1, 0, 7, 21)},
    {CLPOOL_FLOAT, {500, 700, 1}, AT(3, 1, 0, 513, 0), AT(1, 2, 0, 601, 0)},
    {CLPOOL_FLOAT, {61, 70, 50}, AT(1, 1, 1, 63, 63 * 72), AT(2, 0, 1, 64, 64 * 71)},
    {CLPOOL_UCHAR,
     {600001, 3, 1},
     AT(1, 0, 0, 600007, 0),
     AT(5, 1, 0, 600011, 0)}, /* a row exceeds the ring */
};

typedef enum residence { IN_BUFFER, IN_VIEW, IN_LENT, IN_STAGING, IN_COPIED, RESIDENCES } residence;

/* One end of a transfer, no larger than its box needs, and the model of its contents. */
typedef struct end {
    const clpool_rect *rect;
    modelled_end model;
    size_t bytes;
} end;

static end new_end(clpool_pool *pool, residence where, const shape *box, const clpool_rect *place,
                   uint64_t seed) {
    uint64_t count = elements_for_box(place, box->extent);
    size_t size = clpool_type_size(box->type);
    end made = {NULL, {noise(count * size, seed), place, size}, count * size};
    if (where <= IN_VIEW) {
        uint64_t offset = where == IN_VIEW ? 3 : 0;
        clpool_buffer *buffer = new_buffer(pool, box->type, count + offset);
        buffer = offset ? new_view(buffer, offset, 0, count) : buffer;
        OK(clpool_upload(buffer, 0, COPIED(made.model.data, count), NULL, NULL, ERR));
        made.rect = in_buffer(buffer, place);
        return made;
    }
    region home =
        where == IN_STAGING ? new_region(pool, box->type, count) : (region){NULL, scratch(made.bytes)};
    memcpy(home.address, made.model.data, made.bytes);
    made.rect = on_host(CLPOOL_HOST(.flags = where == IN_LENT ? CLPOOL_LENT : 0, .data = home.address,
                                    .count = count, .staging = home.handle),
                        place);
    return made;
}

static void expect_as_modelled(clpool_pool *pool, end target) {
    finish(pool);
    if (target.rect->buffer)
        EXPECT_HOLDS(target.rect->buffer, target.model.data);
    else
        EXPECT_BYTES(target.rect->host->data, target.model.data, target.bytes);
}

static void copy_every_shape(residence to_where, residence from_where) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = 256 * KIB));
    for (const shape *box = shapes; box < shapes + COUNT_OF(shapes); box++) {
        note("shape %td, from residence %u to %u", box - shapes, from_where, to_where);
        end to = new_end(pool, to_where, box, &box->to, 1);
        end from = new_end(pool, from_where, box, &box->from, 2);
        OK(clpool_copy_rect(to.rect, from.rect, box->extent, NULL, NULL, ERR));
        model_copy_box(to.model, from.model, box->extent, to.model.element_bytes);
        expect_as_modelled(pool, to);
    }
}

ROUTES_TEST(boxes_go_from_the_host_to_the_device) {
    for (residence from = IN_LENT; from < RESIDENCES; from++)
        copy_every_shape(IN_BUFFER, from);
    copy_every_shape(IN_VIEW, IN_LENT);
}

ROUTES_TEST(boxes_go_from_the_device_to_the_host_and_spare_its_padding) {
    copy_every_shape(IN_LENT, IN_BUFFER);
    copy_every_shape(IN_STAGING, IN_BUFFER);
    copy_every_shape(IN_LENT, IN_VIEW);
}

TEST(boxes_go_from_buffer_to_buffer) {
    copy_every_shape(IN_BUFFER, IN_BUFFER);
    copy_every_shape(IN_VIEW, IN_VIEW);
}

PATHS_TEST(a_box_fill_starts_its_pattern_anew_in_each_row) {
    clpool_pool *pool = open_pool(NULL);
    const size_t lengths[] = {1, 3, 4, 200};
    for (const shape *box = shapes; box < shapes + COUNT_OF(shapes); box++) {
        end to = new_end(pool, (box - shapes) % 2 ? IN_BUFFER : IN_VIEW, box, &box->to, 1);
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            size_t pattern_bytes = lengths[i] * to.model.element_bytes;
            const void *pattern = noise(pattern_bytes, 2 + i);
            note("shape %td, a pattern of %zu", box - shapes, lengths[i]);
            OK(clpool_fill_rect(to.rect, box->extent, pattern, pattern_bytes, NULL, NULL, ERR));
            model_fill_box(to.model, box->extent, to.model.element_bytes, pattern, pattern_bytes);
            expect_as_modelled(pool, to);
        }
    }
}

static clpool_status copy_within(clpool_buffer *buffer, uint32_t *model, const clpool_rect *to,
                                 const clpool_rect *from, const uint64_t *extent) {
    clpool_status status =
        clpool_copy_rect(in_buffer(buffer, to), in_buffer(buffer, from), extent, NULL, NULL, ERR);
    if (status == CLPOOL_OK)
        model_copy_box((modelled_end){model, to, 4}, (modelled_end){model, from, 4}, extent, 4);
    return status;
}

TEST(boxes_in_one_buffer_may_interleave_but_not_overlap) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *model = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, model);
    const clpool_rect *left = CLPOOL_RECT(.row_pitch = 20);
    const uint64_t *extent = EXTENT(10, 8, 1);
    OK(copy_within(buffer, model, CLPOOL_RECT(.origin = {10}, .row_pitch = 20), left, extent));
    OK(copy_within(buffer, model, CLPOOL_RECT(.origin = {3, 8}, .row_pitch = 20), left, extent));
    OK(copy_within(buffer, model, CLPOOL_RECT(.origin = {1, 100}, .row_pitch = 13), left, extent));
    GIVES(CLPOOL_ERROR_RANGE,
          copy_within(buffer, model, CLPOOL_RECT(.origin = {9, 7}, .row_pitch = 20), left, extent));
    MENTIONS("overlap");
    GIVES(CLPOOL_ERROR_RANGE,
          copy_within(buffer, model, CLPOOL_RECT(.origin = {0, 1}, .row_pitch = 13), left, extent));
    GIVES(CLPOOL_ERROR_RANGE, copy_within(buffer, model, left, left, extent));
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy_rect(in_buffer(new_view(buffer, 21, 0, 1000), left),
                                               in_buffer(buffer, left), extent, NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, model);
}

static bool boxes_overlap(const clpool_rect *first, const clpool_rect *second, const uint64_t *extent,
                          size_t elements) {
    uint8_t *marks = scratch(elements);
    uint8_t *seen = scratch(extent[0] * extent[1] * extent[2]);
    model_fill_box((modelled_end){marks, first, 1}, extent, 1, "x", 1);
    model_copy_box((modelled_end){seen, PACKED, 1}, (modelled_end){marks, second, 1}, extent, 1);
    return memchr(seen, 'x', extent[0] * extent[1] * extent[2]) != NULL;
}

/* An x origin beyond the row pitch makes rows that wrap, as a view with an odd offset does. */
static const clpool_rect *random_place(const uint32_t *dice, const uint64_t *extent) {
    uint64_t row = extent[0] + dice[0] % 7;
    return copy_of(CLPOOL_RECT(.origin = {dice[1] % 60}, .row_pitch = row,
                               .slice_pitch = row * (extent[1] + dice[2] % 4)),
                   sizeof(clpool_rect));
}

TEST(a_copy_within_a_buffer_is_refused_exactly_if_the_boxes_share_an_element) {
    enum { ELEMENTS = 400 };
    clpool_pool *pool = open_pool(NULL);
    uint32_t *model = words(1);
    clpool_buffer *buffer = buffer_with(pool, CLPOOL_UINT, ELEMENTS, model);
    const uint32_t *dice = words(2);
    for (int round = 0; round < 1500; round++, dice += 9) {
        const uint64_t *extent = EXTENT(1 + dice[0] % 4, 1 + dice[1] % 3, 1 + dice[2] % 3);
        const clpool_rect *from = random_place(dice + 3, extent);
        const clpool_rect *to =
            random_place(round % 2 ? dice + 6 : (uint32_t[]){dice[3], dice[7], dice[5]}, extent);
        note("a box of %zu x %zu x %zu from %zu (pitches %zu, %zu) to %zu (%zu, %zu)", extent[0], extent[1],
             extent[2], from->origin[0], from->row_pitch, from->slice_pitch, to->origin[0], to->row_pitch,
             to->slice_pitch);
        OK(clpool_upload(buffer, 0, COPIED(memcpy(model, dice, ELEMENTS * sizeof *model), ELEMENTS), NULL,
                         NULL, ERR));
        GIVES(boxes_overlap(to, from, extent, ELEMENTS) ? CLPOOL_ERROR_RANGE : CLPOOL_OK,
              copy_within(buffer, model, to, from, extent));
        EXPECT_HOLDS(buffer, model);
    }
}

PATHS_TEST(boxes_that_interleave_on_the_host_both_arrive) {
    clpool_pool *pool = open_pool(NULL);
    const uint64_t *extent = EXTENT(WORDS / 128, 128, 1);
    const clpool_rect *halves[] = {CLPOOL_RECT(.row_pitch = WORDS / 64),
                                   CLPOOL_RECT(.origin = {WORDS / 128}, .row_pitch = WORDS / 64)};
    clpool_buffer *sources[] = {buffer_of_words(pool, words(0)), buffer_of_words(pool, words(1))};
    uint32_t *result = scratch(2 * WORD_BYTES);
    uint32_t *expected = scratch(2 * WORD_BYTES);
    for (size_t i = 0; i < 2; i++) {
        OK(clpool_copy_rect(on_host(INTO(result, 2 * WORDS), halves[i]), in_buffer(sources[i], PACKED),
                            extent, NULL, NULL, ERR));
        model_copy_box((modelled_end){expected, halves[i], 4}, (modelled_end){words(i), PACKED, 4}, extent,
                       4);
    }
    finish(pool);
    EXPECT_BYTES(result, expected, 2 * WORD_BYTES);
}

TEST(a_box_must_fit_both_ends) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *small = new_buffer(pool, CLPOOL_UINT, 100);
    const clpool_rect *large = in_buffer(new_buffer(pool, CLPOOL_UINT, WORDS), PACKED);
    const uint64_t huge = (uint64_t)1 << 62;
    const shape misfits[] = {{.extent = {101, 1, 1}, .to = AT(0, 0, 0, 0, 0)},
                             {.extent = {5, 10, 1}, .to = AT(0, 0, 0, 11, 0)},
                             {.extent = {5, 2, 1}, .to = AT(0, 9, 0, 10, 0)},
                             {.extent = {5, 2, 2}, .to = AT(0, 0, 1, 10, 50)},
                             {.extent = {5, 2, 1}, .to = AT(0, 0, 0, 4, 0)},
                             {.extent = {2, 3, 2}, .to = AT(0, 0, 0, 4, 8)},
                             {.extent = {2, 2, 2}, .to = AT(0, 0, 0, 4, 10)},
                             {.extent = {1, 2, 1}, .to = AT(0, 0, 0, huge + 1, 0)},
                             {.extent = {1, 1, 1}, .to = AT(0, huge, 0, 4, 0)},
                             {.extent = {2, 1, 1}, .to = AT(UINT64_MAX, 0, 0, 0, 0)},
                             {.extent = {4, huge + 1, 1}, .to = AT(0, 0, 0, 0, 0)}};
    for (const shape *box = misfits; box < misfits + COUNT_OF(misfits); box++) {
        note("misfit %td", box - misfits);
        const clpool_rect *host = on_host(INTO(words(1), 100), &box->to);
        GIVES(CLPOOL_ERROR_RANGE,
              clpool_copy_rect(in_buffer(small, &box->to), large, box->extent, NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE,
              clpool_copy_rect(large, in_buffer(small, &box->to), box->extent, NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE, clpool_copy_rect(host, large, box->extent, NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE, clpool_copy_rect(large, host, box->extent, NULL, NULL, ERR));
        GIVES(CLPOOL_ERROR_RANGE,
              clpool_fill_rect(in_buffer(small, &box->to), box->extent, "four", 4, NULL, NULL, ERR));
    }
    EXPECT_EQ(stats_of(pool).operations, 0);
}

TEST(the_ends_of_a_box_must_be_of_the_right_kind_and_type) {
    clpool_pool *pool = open_pool(NULL);
    const clpool_rect *buffer = in_buffer(new_buffer(pool, CLPOOL_UINT, 4), PACKED);
    const clpool_rect *host = on_host(CLPOOL_HOST(.type = CLPOOL_UINT, .data = words(1), .count = 4), PACKED);
    const uint64_t *extent = EXTENT(2, 2, 1);
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_copy_rect(buffer, PACKED, extent, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT,
          clpool_copy_rect(buffer, on_host(host->host, buffer), extent, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_copy_rect(host, host, extent, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_fill_rect(host, extent, "four", 4, NULL, NULL, ERR));
    const clpool_rect *floats = in_buffer(new_buffer(pool, CLPOOL_FLOAT, 4), PACKED);
    GIVES(CLPOOL_ERROR_TYPE, clpool_copy_rect(floats, buffer, extent, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_TYPE, clpool_copy_rect(floats, host, extent, NULL, NULL, ERR));
}
