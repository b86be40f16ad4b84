/* Images and samplers as kernel arguments. */
#include <math.h>

#include "tests/support/suite.h"

#define FLOAT4 CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 4)

static const char image_source[] =
    "kernel void sample(read_only image2d_t picture, sampler_t how, float x, global float4 *colour) {\n"
    "    *colour = read_imagef(picture, how, (float2)(x, 0.5f));\n"
    "}\n"
    "kernel void slice(read_only image3d_t volume, sampler_t how, int z, write_only image2d_t plane) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    write_imageui(plane, at, read_imageui(volume, how, (int4)(at, z, 0)));\n"
    "}\n";

static clpool_arg sampler_arg(clpool_pool *pool, const clpool_sampler_mode *mode) {
    clpool_sampler *sampler = NULL;
    OK(clpool_sampler_acquire(pool, mode, NULL, &sampler, ERR));
    return handle_arg(CLPOOL_ARG_SAMPLER, keep(sampler));
}

/* One row of four-channel pixels. */
static clpool_arg row_arg(clpool_pool *pool, clpool_type type, uint32_t normalized, uint64_t width,
                          const void *channels) {
    clpool_image *image = NULL;
    OK(clpool_image_acquire(pool,
                            CLPOOL_IMAGE_FORMAT(.channel_type = type, .channels = 4, .normalized = normalized,
                                                .width = width, .height = 1),
                            0, NULL, &image, ERR));
    OK(clpool_copy_rect(in_image(keep(image), PACKED),
                        on_host(CLPOOL_HOST(.type = type, .data = channels, .count = 4 * width), PACKED),
                        EXTENT(width, 1, 1), NULL, NULL, ERR));
    return handle_arg(CLPOOL_ARG_IMAGE, image);
}

static void expect_red(clpool_pool *pool, clpool_arg image, const clpool_sampler_mode *mode, float x,
                       float red) {
    float *colour = scratch(4 * sizeof *colour);
    clpool_arg sampler = sampler_arg(pool, mode);
    OK(LAUNCH(kernel_from(pool, image_source, "sample"), 1, NULL, NULL, image, sampler,
              VALUE_ARG(CLPOOL_FLOAT, float, x), host_arg(CLPOOL_WRITE, colour, 1)));
    clpool_release(sampler.handle);
    finish(pool);
    note("%g at %g, where %g is right", colour[0], x, red);
    EXPECT(fabsf(colour[0] - red) < 0.01F);
}

TEST(a_sampler_addresses_and_filters_as_its_mode_says) {
    need_images();
    clpool_pool *pool = open_pool(NULL);
    clpool_arg row = row_arg(pool, CLPOOL_FLOAT, 0, 4, (float[16]){[0] = 1, [4] = 2, [8] = 3, [12] = 4});
    expect_red(pool, row, NULL, 1.75F, 2);
    expect_red(pool, row, NULL, 9, 4);
    expect_red(pool, row, CLPOOL_SAMPLER_MODE(.addressing = CLPOOL_ADDRESS_CLAMP), 9, 0);
    expect_red(pool, row, CLPOOL_SAMPLER_MODE(.addressing = CLPOOL_ADDRESS_NONE), 2.5F, 3);
    expect_red(pool, row, CLPOOL_SAMPLER_MODE(.filter = CLPOOL_FILTER_LINEAR), 1.75F, 2.25F);
    expect_red(pool, row, CLPOOL_SAMPLER_MODE(.normalized_coordinates = 1), 0.625F, 3);
    expect_red(pool, row,
               CLPOOL_SAMPLER_MODE(.normalized_coordinates = 1, .addressing = CLPOOL_ADDRESS_REPEAT), 1.375F,
               2);
    expect_red(pool, row,
               CLPOOL_SAMPLER_MODE(.normalized_coordinates = 1, .addressing = CLPOOL_ADDRESS_MIRRORED_REPEAT),
               1.375F, 3);
}

TEST(a_kernel_sees_normalised_and_half_channels_as_floats) {
    need_images();
    clpool_pool *pool = open_pool(NULL);
    const uint16_t one_and_a_half = 0x3E00;
    expect_red(pool, row_arg(pool, CLPOOL_UCHAR, 1, 1, (uint8_t[4]){51}), NULL, 0, 0.2F);
    expect_red(pool, row_arg(pool, CLPOOL_USHORT, 1, 1, (uint16_t[4]){49151}), NULL, 0, 0.75F);
    expect_red(pool, row_arg(pool, CLPOOL_HALF, 0, 1, (uint16_t[4]){one_and_a_half}), NULL, 0, 1.5F);
}

PATHS_TEST(a_kernel_is_ordered_by_the_images_that_it_reads_and_writes) {
    enum { SIDE = 8, PLANE_BYTES = SIDE * SIDE * 4 };
    clpool_pool *pool = open_pool(NULL);
    clpool_image *volume = new_image(pool, SIDE, SIDE, 3);
    clpool_image *plane = new_image(pool, SIDE, SIDE, 0);
    clpool_kernel *slice = kernel_from(pool, image_source, "slice");
    const uint8_t *voxels = noise(3 * PLANE_BYTES, 1);
    uint8_t *result = scratch(PLANE_BYTES);
    clpool_arg args[] = {handle_arg(CLPOOL_ARG_IMAGE, volume), sampler_arg(pool, NULL),
                         VALUE_ARG(CLPOOL_INT, int32_t, 2), handle_arg(CLPOOL_ARG_IMAGE, plane)};
    gate *barrier = shut_gate(pool);
    OK(clpool_copy_rect(
        in_image(volume, PACKED),
        on_host(CLPOOL_HOST(.type = CLPOOL_UCHAR, .data = voxels, .count = 3 * PLANE_BYTES), PACKED),
        EXTENT(SIDE, SIDE, 3), behind(barrier, NULL), NULL, ERR));
    OK(clpool_launch(slice, CLPOOL_RANGE(.dimensions = 2, .global = {SIDE, SIDE}), CLPOOL_ARRAY(args), NULL,
                     NULL, ERR));
    OK(clpool_fill_rect(in_image(volume, PACKED), EXTENT(SIDE, SIDE, 3), "none", 4, NULL, NULL, ERR));
    OK(clpool_copy_rect(
        on_host(CLPOOL_HOST(.type = CLPOOL_UCHAR, .data = result, .count = PLANE_BYTES), PACKED),
        in_image(plane, PACKED), EXTENT(SIDE, SIDE, 1), NULL, NULL, ERR));
    for (size_t i = 0; i < COUNT_OF(args); i++)
        clpool_release(args[i].handle);
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, voxels + 2 * PLANE_BYTES, PLANE_BYTES);
}

TEST(image_and_sampler_parameters_are_described_and_checked) {
    clpool_pool *pool = open_pool(NULL);
    clpool_arg volume = handle_arg(CLPOOL_ARG_IMAGE, new_image(pool, 2, 2, 2));
    clpool_arg plane = handle_arg(CLPOOL_ARG_IMAGE, new_image(pool, 2, 2, 0));
    clpool_arg sampler = sampler_arg(pool, NULL);
    clpool_arg z = VALUE_ARG(CLPOOL_INT, int32_t, 0);
    clpool_kernel *slice = kernel_from(pool, image_source, "slice");
    clpool_parameter_info found[4];
    OK(clpool_kernel_describe(slice, NULL, CLPOOL_ARRAY(found), ERR));
    EXPECT(found[0].kind == CLPOOL_PARAMETER_IMAGE_3D && found[0].access == CLPOOL_READ);
    EXPECT(found[1].kind == CLPOOL_PARAMETER_SAMPLER && found[1].access == 0);
    EXPECT(found[3].kind == CLPOOL_PARAMETER_IMAGE_2D && (found[3].access & CLPOOL_WRITE));

    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(slice, 1, NULL, NULL, plane, sampler, z, plane));
    BLAMES(0, "volume");
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(slice, 1, NULL, NULL, volume, z, z, plane));
    BLAMES(1, "how");
    GIVES(CLPOOL_ERROR_HANDLE,
          LAUNCH(slice, 1, NULL, NULL, volume, sampler_arg(open_pool(NULL), NULL), z, plane));
    BLAMES(1, "pool");
    GIVES(CLPOOL_ERROR_TYPE,
          LAUNCH(slice, 1, NULL, NULL, volume, sampler, z, buffer_arg(new_buffer(pool, FLOAT4, 4))));
    BLAMES(3, "plane");
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(kernel_named(pool, "stir"), 1, NULL, NULL, plane, UINT_ARG(1)));
    BLAMES(0, "data");
}

TEST(a_sampler_mode_that_makes_no_sense_is_refused) {
    need_images();
    clpool_pool *pool = open_pool(NULL);
    const clpool_sampler_mode *bad[] = {CLPOOL_SAMPLER_MODE(.addressing = 5),
                                        CLPOOL_SAMPLER_MODE(.filter = 2),
                                        CLPOOL_SAMPLER_MODE(.normalized_coordinates = 2),
                                        CLPOOL_SAMPLER_MODE(.addressing = CLPOOL_ADDRESS_REPEAT)};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        clpool_sampler *sampler = NULL;
        note("mode %zu", i);
        GIVES(CLPOOL_ERROR_ARGUMENT, clpool_sampler_acquire(pool, bad[i], NULL, &sampler, ERR));
    }
}
