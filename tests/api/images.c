/* Pooled images, and copies and fills between them, buffers and the host. */
#include "tests/support/suite.h"

enum { WIDTH = 19, HEIGHT = 11, DEPTH = 5, PIXELS = WIDTH * HEIGHT * DEPTH, PIXEL_BYTES = 4 };
#define UCHAR4 CLPOOL_VECTOR_OF(CLPOOL_UCHAR, 4)
#define TYPED(element, address, elements)                                                                    \
    CLPOOL_HOST(.type = (element), .data = (address), .count = (elements))

static clpool_status try_image(clpool_pool *pool, const clpool_image_format *format, clpool_image **image) {
    clpool_status status = clpool_image_acquire(pool, format, 0, NULL, image, ERR);
    keep(*image);
    return status;
}

/* An image and the model of its contents. */
typedef struct picture {
    clpool_pool *pool;
    clpool_image *image;
    clpool_image_format format;
    uint64_t extent[3];
    uint64_t channel_count;
    size_t pixel_bytes;
    modelled_end model;
} picture;

static picture painted(clpool_pool *pool, clpool_image *image, uint64_t seed) {
    picture made = {.pool = pool, .image = image, .format = {.size = sizeof made.format}};
    OK(clpool_image_describe(image, &made.format, ERR));
    memcpy(made.extent,
           EXTENT(made.format.width, made.format.height, made.format.depth ? made.format.depth : 1),
           sizeof made.extent);
    size_t pixels = made.extent[0] * made.extent[1] * made.extent[2];
    made.channel_count = pixels * made.format.channels;
    made.pixel_bytes = clpool_type_size(made.format.channel_type) * made.format.channels;
    made.model = (modelled_end){noise(pixels * made.pixel_bytes, seed), NULL, made.pixel_bytes};
    OK(clpool_copy_rect(in_image(image, PACKED),
                        on_host(TYPED(made.format.channel_type, made.model.data, made.channel_count), PACKED),
                        made.extent, NULL, NULL, ERR));
    return made;
}

static modelled_end model_at(const picture *subject, const clpool_rect *place) {
    clpool_rect *pitched = copy_of(place, sizeof *place);
    pitched->row_pitch = subject->extent[0];
    pitched->slice_pitch = subject->extent[0] * subject->extent[1];
    return (modelled_end){subject->model.data, pitched, subject->pixel_bytes};
}

static void expect_as_modelled(const picture *subject) {
    size_t bytes = subject->channel_count * clpool_type_size(subject->format.channel_type);
    void *found = scratch(bytes);
    OK(clpool_copy_rect(on_host(TYPED(subject->format.channel_type, found, subject->channel_count), PACKED),
                        in_image(subject->image, PACKED), subject->extent, NULL, NULL, ERR));
    finish(subject->pool);
    EXPECT_BYTES(found, subject->model.data, bytes);
}

static void fill_and_model(const picture *subject, const clpool_rect *place, const uint64_t *extent,
                           size_t pattern_pixels) {
    size_t pattern_bytes = pattern_pixels * subject->pixel_bytes;
    const void *pattern = noise(pattern_bytes, 9 + pattern_pixels);
    OK(clpool_fill_rect(in_image(subject->image, place), extent, pattern, pattern_bytes, NULL, NULL, ERR));
    model_fill_box(model_at(subject, place), extent, subject->pixel_bytes, pattern, pattern_bytes);
}

static void try_format(clpool_pool *pool, const clpool_image_format *format) {
    char type[32];
    clpool_image *image = NULL;
    clpool_type_name(format->channel_type, type, sizeof type);
    note("%u of %s, normalized %u, depth %u", format->channels, type, format->normalized,
         (unsigned)format->depth);
    bool required = format->channels == 4 && !(format->normalized && (format->channel_type == CLPOOL_CHAR ||
                                                                      format->channel_type == CLPOOL_SHORT));
    clpool_status status = try_image(pool, format, &image);
    if (status == CLPOOL_ERROR_UNSUPPORTED && !required) {
        MENTIONS(type);
        return;
    }
    OK(status);
    picture subject = painted(pool, image, 1);
    EXPECT_BYTES(&subject.format, format, sizeof *format);
    fill_and_model(&subject, CLPOOL_RECT(.origin = {3, 2}), EXTENT(7, 4, 1), 1);
    expect_as_modelled(&subject);
}

PATHS_TEST(every_format_keeps_its_bytes_or_is_named_as_unsupported) {
    need_images();
    const clpool_type types[] = {CLPOOL_CHAR, CLPOOL_UCHAR, CLPOOL_SHORT, CLPOOL_USHORT,
                                 CLPOOL_INT,  CLPOOL_UINT,  CLPOOL_HALF,  CLPOOL_FLOAT};
    clpool_pool *pool = open_pool(NULL);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (uint32_t channels = 1; channels <= 4; channels *= 2)
            for (uint32_t normalized = 0; normalized <= (types[i] <= CLPOOL_USHORT); normalized++)
                for (uint64_t depth = 0; depth <= DEPTH; depth += DEPTH)
                    try_format(pool, CLPOOL_IMAGE_FORMAT(.channel_type = types[i], .channels = channels,
                                                         .normalized = normalized, .width = WIDTH,
                                                         .height = HEIGHT, .depth = depth));
}

TEST(a_format_that_makes_no_sense_is_refused) {
    need_images();
    const struct {
        clpool_status status;
        clpool_image_format format;
    } bad[] = {{CLPOOL_ERROR_UNSUPPORTED, {0, CLPOOL_DOUBLE, 4, 0, 4, 4, 0}},
               {CLPOOL_ERROR_UNSUPPORTED, {0, CLPOOL_UCHAR, 3, 0, 4, 4, 0}},
               {CLPOOL_ERROR_UNSUPPORTED, {0, CLPOOL_FLOAT, 4, 1, 4, 4, 0}},
               {CLPOOL_ERROR_ARGUMENT, {0, CLPOOL_UCHAR, 4, 0, 0, 4, 0}},
               {CLPOOL_ERROR_ARGUMENT, {0, CLPOOL_UCHAR, 4, 0, 4, 0, 0}},
               {CLPOOL_ERROR_ARGUMENT, {0, CLPOOL_UCHAR, 4, 0, 4, 4, 1}},
               {CLPOOL_ERROR_LIMIT, {0, CLPOOL_UCHAR, 4, 0, GIB, 1, 0}},
               {CLPOOL_ERROR_LIMIT, {0, CLPOOL_UCHAR, 4, 0, 4 * GIB, 4 * GIB, 2}}};
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MIB));
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        clpool_image *image = NULL;
        clpool_image_format format = bad[i].format;
        format.size = sizeof format;
        note("format %zu", i);
        GIVES(bad[i].status, try_image(pool, &format, &image));
    }
}

TEST(images_are_pooled_by_format_and_count_against_the_budget) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = MIB));
    clpool_release(new_image(pool, 256, 512, 0));
    clpool_image *image = new_image(pool, 256, 512, 0);
    EXPECT(stats_of(pool).hits == 1 && stats_of(pool).live_bytes == MIB / 2);
    clpool_release(image);
    picture other = painted(pool, new_image(pool, 512, 256, 0), 1);
    EXPECT_EQ(stats_of(pool).misses, 2);
    other.format.width = 513;
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_image(pool, &other.format, &image));
    new_buffer(pool, CLPOOL_UCHAR, MIB / 2);
    EXPECT_EQ(stats_of(pool).evictions, 1);
    expect_as_modelled(&other);
}

PATHS_TEST(a_recycled_image_inherits_the_work_of_its_last_owner) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = WIDTH * HEIGHT * PIXEL_BYTES));
    picture first = painted(pool, new_image(pool, WIDTH, HEIGHT, 0), 1);
    void *result = scratch(first.channel_count);
    gate *barrier = shut_gate(pool);
    OK(clpool_copy_rect(on_host(TYPED(CLPOOL_UCHAR, result, first.channel_count), PACKED),
                        in_image(first.image, PACKED), first.extent, behind(barrier, NULL), NULL, ERR));
    clpool_release(first.image);
    picture second = painted(pool, new_image(pool, WIDTH, HEIGHT, 0), 2);
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, first.model.data, first.channel_count);
    expect_as_modelled(&second);
}

/* Sends a box from one image to another by way of `middle`, whose contents `model` follows. */
static void relay(clpool_pool *pool, uint64_t depth, const clpool_rect *middle, modelled_end model) {
    picture from = painted(pool, new_image(pool, WIDTH, HEIGHT, depth), 1);
    picture to = painted(pool, new_image(pool, WIDTH, HEIGHT, depth), 2);
    const uint64_t *extent = EXTENT(7, 4, depth ? 3 : 1);
    const clpool_rect *source = CLPOOL_RECT(.origin = {12, 1, depth ? 2 : 0});
    const clpool_rect *target = CLPOOL_RECT(.origin = {2, 7, depth ? 1 : 0});
    OK(clpool_copy_rect(middle, in_image(from.image, source), extent, NULL, NULL, ERR));
    OK(clpool_copy_rect(in_image(to.image, target), middle, extent, NULL, NULL, ERR));
    model_copy_box(model, model_at(&from, source), extent, PIXEL_BYTES);
    model_copy_box(model_at(&to, target), model, extent, PIXEL_BYTES);
    expect_as_modelled(&to);
}

PATHS_TEST(boxes_go_between_images_and_pitched_buffers_or_host_memory) {
    const clpool_type types[] = {CLPOOL_UCHAR, CLPOOL_VECTOR_OF(CLPOOL_UCHAR, 2), UCHAR4,
                                 CLPOOL_RECORD_OF(4)};
    const size_t bytes = PIXELS * PIXEL_BYTES;
    clpool_pool *pool = open_pool(NULL);
    for (size_t round = 0; round < 4 * COUNT_OF(types); round++) {
        clpool_type type = types[round / 4];
        size_t size = clpool_type_size(type);
        uint64_t row = round % 2 ? 10 * (PIXEL_BYTES / size) : 0;
        uint64_t depth = round % 4 / 2 * DEPTH;
        const clpool_rect *place =
            CLPOOL_RECT(.origin = {row ? 2 : 0, 1}, .row_pitch = row, .slice_pitch = 6 * row);
        note("round %zu", round);

        modelled_end model = {noise(bytes, 3), place, size};
        clpool_buffer *buffer =
            new_view(buffer_with(pool, type, bytes / size + 4, noise(bytes + 16, 0)), 4, 0, bytes / size);
        OK(clpool_upload(buffer, 0, COPIED(model.data, bytes / size), NULL, NULL, ERR));
        relay(pool, depth, in_buffer(buffer, place), model);
        EXPECT_HOLDS(buffer, model.data);

        region homes[] = {{NULL, scratch(bytes)}, new_region(pool, type, bytes / size)};
        for (size_t i = 0; i < COUNT_OF(homes); i++) {
            model.data = noise(bytes, 4);
            memcpy(homes[i].address, model.data, bytes);
            const clpool_host *host =
                CLPOOL_HOST(.flags = CLPOOL_LENT, .type = type, .data = homes[i].address,
                            .count = bytes / size, .staging = homes[i].handle);
            relay(pool, depth, on_host(host, place), model);
            EXPECT_BYTES(homes[i].address, model.data, bytes);
        }
    }
}

TEST(boxes_go_from_image_to_image_of_either_dimension) {
    clpool_pool *pool = open_pool(NULL);
    picture flat = painted(pool, new_image(pool, WIDTH, HEIGHT, 0), 3);
    picture deep = painted(pool, new_image(pool, WIDTH, HEIGHT, DEPTH), 4);
    const clpool_rect *in_flat = CLPOOL_RECT(.origin = {5, 5});
    const clpool_rect *in_deep = CLPOOL_RECT(.origin = {1, 2, 2});
    relay(pool, 0, in_image(flat.image, in_flat), model_at(&flat, in_flat));
    relay(pool, 0, in_image(deep.image, in_deep), model_at(&deep, in_deep));
    relay(pool, DEPTH, in_image(deep.image, in_deep), model_at(&deep, in_deep));

    OK(clpool_copy_rect(in_image(flat.image, in_flat), in_image(flat.image, PACKED), EXTENT(5, 6, 1), NULL,
                        NULL, ERR));
    model_copy_box(model_at(&flat, in_flat), model_at(&flat, PACKED), EXTENT(5, 6, 1), PIXEL_BYTES);
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy_rect(in_image(flat.image, in_flat), in_image(flat.image, PACKED),
                                               EXTENT(6, 6, 1), NULL, NULL, ERR));
    MENTIONS("overlap");
    expect_as_modelled(&flat);
    expect_as_modelled(&deep);
}

PATHS_TEST(an_image_larger_than_the_ring_is_sent_filled_and_fetched) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = 128 * KIB));
    picture flat = painted(pool, new_image(pool, 701, 503, 0), 1);
    picture deep = painted(pool, new_image(pool, 101, 67, 43), 2);
    fill_and_model(&flat, CLPOOL_RECT(.origin = {100, 3}), EXTENT(601, 400, 1), 3);
    fill_and_model(&deep, CLPOOL_RECT(.origin = {1, 2, 3}), EXTENT(99, 60, 20), 5);
    fill_and_model(&deep, CLPOOL_RECT(.origin = {50, 0, 20}), EXTENT(2, 67, 23), 1);
    expect_as_modelled(&flat);
    expect_as_modelled(&deep);
}

TEST(a_box_must_fit_the_image_and_its_type) {
    clpool_pool *pool = open_pool(NULL);
    clpool_image *image = new_image(pool, WIDTH, HEIGHT, 0);
    const clpool_rect *whole = in_image(image, PACKED);
    const clpool_rect *host = on_host(TYPED(UCHAR4, words(1), PIXELS), PACKED);
    const uint64_t *one = EXTENT(1, 1, 1);
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy_rect(whole, host, EXTENT(WIDTH + 1, 1, 1), NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy_rect(host, whole, EXTENT(1, 1, 2), NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_RANGE,
          clpool_copy_rect(CLPOOL_RECT(.image = image, .origin = {0, HEIGHT}), host, one, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy_rect(whole, on_host(TYPED(CLPOOL_UCHAR, words(1), 7), PACKED),
                                               EXTENT(2, 1, 1), NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT,
          clpool_copy_rect(CLPOOL_RECT(.image = image, .row_pitch = WIDTH), host, one, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_TYPE, clpool_copy_rect(whole, on_host(TYPED(CLPOOL_FLOAT, words(1), PIXELS), PACKED),
                                              one, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_TYPE,
          clpool_copy_rect(whole, in_buffer(new_buffer(pool, CLPOOL_VECTOR_OF(CLPOOL_UCHAR, 8), 8), PACKED),
                           one, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_fill_rect(whole, one, "abc", 3, NULL, NULL, ERR));
    clpool_image *floats = NULL;
    OK(try_image(pool,
                 CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_FLOAT, .channels = 4, .width = 2, .height = 2),
                 &floats));
    GIVES(CLPOOL_ERROR_TYPE, clpool_copy_rect(whole, in_image(floats, PACKED), one, NULL, NULL, ERR));
}
