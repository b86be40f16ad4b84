/* Parameters that are spelt as a typedef or a struct: what the compiler says of them, and what they take. */
#include "tests/support/suite.h"

#define VECTOR CLPOOL_VECTOR_OF
#define RECORD CLPOOL_RECORD_OF

static const char typed_source[] =
    "typedef float real; typedef int index; typedef float2 pair; typedef half small; typedef uchar byte;\n"
    "typedef struct { float v[8]; } eight;\n"
    "#define TAKES(type) \\\n"
    "    kernel void array_##type(global type *x) {} \\\n"
    "    kernel void local_##type(local type *x) {}\n"
    "TAKES(real) TAKES(index) TAKES(pair) TAKES(small) TAKES(byte) TAKES(eight)\n"
    "kernel void value_real(real a, global float *x) { *x = a; }\n"
    "kernel void value_index(index a, global float *x) { *x = a; }\n"
    "kernel void value_eight(eight a, global float *x) { *x = a.v[7]; }\n"
    "kernel void last(global const eight *from, global real *to) { *to = from[1].v[7]; }\n";

static clpool_parameter_info *parameters_of(clpool_kernel *kernel, uint32_t count) {
    clpool_parameter_info *found = scratch(count * sizeof *found);
    OK(clpool_kernel_describe(kernel, NULL, found, count, sizeof *found, ERR));
    return found;
}

static void expect_type(const clpool_parameter_info *parameter, clpool_type type, uint64_t bytes) {
    note("%s %s", parameter->type_name, parameter->name);
    EXPECT_EQ(parameter->type, type);
    EXPECT_EQ(parameter->element_bytes, bytes);
}

TEST(the_compiler_tells_each_type_and_size) {
    const char *source =
        "typedef float real; typedef real deeper; typedef ulong3 wide; typedef const short fixed;\n"
        "struct padded { char c; float3 v; }; typedef struct __attribute__((packed)) { char c; int i; } "
        "tight;\n"
        "typedef union { int i; char c[7]; } either; typedef struct { char c[1234567]; } huge;\n"
        "kernel void k(deeper a, global wide *b, constant fixed *c, struct padded d, global tight *e,\n"
        "              local either *f, global huge *g, global void *h, CHOSEN i) {} // no line end \\";
    clpool_kernel *kernel = NULL;
    OK(clpool_kernel_build(open_pool(NULL), CLPOOL_SOURCE(.text = source, .options = "-DCHOSEN=wide -w"), "k",
                           NULL, &kernel, ERR));
    const uint32_t expected[][2] = {{CLPOOL_FLOAT, 4},
                                    {VECTOR(CLPOOL_ULONG, 3), 32},
                                    {CLPOOL_SHORT, 2},
                                    {0, 32},
                                    {0, 5},
                                    {0, 8},
                                    {0, 1234567},
                                    {0, 0},
                                    {VECTOR(CLPOOL_ULONG, 3), 32}};
    const clpool_parameter_info *found = parameters_of(keep(kernel), COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        expect_type(&found[i], expected[i][0], expected[i][1]);
}

TEST(macros_do_not_mislead_the_probe) {
    const char *source = "#define int short\ntypedef int narrow;\nkernel void k(narrow a) {}\n"
                         "#define narrow long\n#define char short\n";
    expect_type(parameters_of(kernel_from(open_pool(NULL), source, "k"), 1), CLPOOL_SHORT, 2);
}

TEST(a_type_with_no_size_stays_unchecked_and_hides_no_other) {
    const char *source = "struct hidden; typedef float real; typedef short small;\n"
                         "kernel void k(real a, global struct hidden *b, small c) {}";
    clpool_pool *pool = open_pool(NULL);
    capture_stderr();
    clpool_kernel *kernel = kernel_from(pool, source, "k");
    const clpool_parameter_info *found = parameters_of(kernel, 3);
    expect_type(&found[0], CLPOOL_FLOAT, 4);
    expect_type(&found[1], 0, 0);
    expect_type(&found[2], CLPOOL_SHORT, 2);
    OK(LAUNCH(kernel, 1, NULL, NULL, VALUE_ARG(0, float, 1), buffer_arg(new_buffer(pool, RECORD(3), 1)),
              VALUE_ARG(0, int16_t, 1)));
}

static const struct pairing {
    const char *parameter;
    clpool_type type;
    bool fits;
} values[] = {{"real", CLPOOL_FLOAT, true},   {"real", RECORD(4), true},
              {"real", CLPOOL_DOUBLE, false}, {"real", CLPOOL_INT, false},
              {"real", RECORD(8), false},     {"index", CLPOOL_UINT, true},
              {"index", CLPOOL_SHORT, false}, {"index", CLPOOL_FLOAT, false},
              {"eight", RECORD(32), true},    {"eight", VECTOR(CLPOOL_FLOAT, 8), true},
              {"eight", RECORD(16), false},   {"eight", RECORD(64), false}},
  arrays[] = {{"real", CLPOOL_FLOAT, true},   {"real", VECTOR(CLPOOL_FLOAT, 4), true},
              {"real", CLPOOL_UCHAR, true},   {"real", RECORD(12), true},
              {"real", CLPOOL_DOUBLE, false}, {"real", CLPOOL_INT, false},
              {"real", RECORD(6), false},     {"index", CLPOOL_UINT, true},
              {"index", CLPOOL_LONG, false},  {"pair", CLPOOL_FLOAT, true},
              {"pair", CLPOOL_DOUBLE, false}, {"small", CLPOOL_USHORT, true},
              {"small", CLPOOL_FLOAT, false}, {"byte", CLPOOL_FLOAT, true},
              {"eight", RECORD(32), true},    {"eight", RECORD(64), true},
              {"eight", RECORD(1), true},     {"eight", CLPOOL_FLOAT, true},
              {"eight", CLPOOL_UCHAR, true},  {"eight", RECORD(16), false},
              {"eight", RECORD(40), false}};

static clpool_kernel *kernel_for(clpool_pool *pool, const char *use, const struct pairing *pairing) {
    char name[32];
    clpool_type_name(pairing->type, name, sizeof name);
    note("%s for the %s of %s", name, use, pairing->parameter);
    return kernel_from(pool, typed_source, text_of("%s_%s", use, pairing->parameter));
}

static void expect_verdict(const struct pairing *pairing, clpool_status status) {
    EXPECT_EQ(status, pairing->fits ? CLPOOL_OK : CLPOOL_ERROR_TYPE);
    if (!pairing->fits)
        BLAMES(0, pairing->parameter);
}

TEST(a_value_must_have_the_real_size_and_type) {
    clpool_pool *pool = open_pool(NULL);
    clpool_arg out = buffer_arg(new_buffer(pool, CLPOOL_FLOAT, 1));
    for (const struct pairing *value = values; value < values + COUNT_OF(values); value++)
        expect_verdict(value,
                       LAUNCH(kernel_for(pool, "value", value), 1, NULL, NULL,
                              {.kind = CLPOOL_ARG_VALUE, .type = value->type, .data = scratch(64)}, out));
}

TEST(an_array_must_hold_what_the_kernel_reads) {
    clpool_pool *pool = open_pool(NULL);
    for (const struct pairing *array = arrays; array < arrays + COUNT_OF(arrays); array++) {
        clpool_kernel *kernel = kernel_for(pool, "array", array);
        clpool_buffer *buffer = new_buffer(pool, array->type, 32);
        clpool_arg host = {
            .kind = CLPOOL_ARG_HOST, .type = array->type, .data = scratch(32 * KIB), .count = 32};
        expect_verdict(array, LAUNCH(kernel, 1, NULL, NULL, buffer_arg(buffer)));
        expect_verdict(array, LAUNCH(kernel, 1, NULL, NULL, handle_arg(CLPOOL_ARG_PARENT, buffer)));
        expect_verdict(array, LAUNCH(kernel, 1, NULL, NULL, host));
    }
    OK(LAUNCH(kernel_from(pool, typed_source, "local_real"), 1, NULL, NULL,
              {.kind = CLPOOL_ARG_LOCAL, .type = CLPOOL_DOUBLE, .count = 4}));
}

TEST(floats_serve_for_structs_and_a_typedef_gives_an_argument_its_type) {
    clpool_pool *pool = open_pool(NULL);
    float *results = scratch(3 * sizeof *results);
    clpool_buffer *view = new_view(new_buffer(pool, CLPOOL_FLOAT, 16), 9, 0, 1);
    OK(LAUNCH(kernel_from(pool, typed_source, "last"), 1, NULL, NULL,
              buffer_arg(buffer_with(pool, CLPOOL_FLOAT, 16, (float[16]){[15] = 7})),
              host_arg(CLPOOL_WRITE, &results[0], 1)));
    OK(LAUNCH(kernel_from(pool, typed_source, "value_real"), 1, NULL, NULL, VALUE_ARG(0, float, 8),
              host_arg(CLPOOL_WRITE, &results[1], 1)));
    OK(LAUNCH(kernel_from(pool, typed_source, "value_index"), 1, NULL, NULL,
              handle_arg(CLPOOL_ARG_OFFSET, view), host_arg(CLPOOL_WRITE, &results[2], 1)));
    finish(pool);
    EXPECT_BYTES(results, ((float[]){7, 8, 9}), 3 * sizeof *results);
}

TEST(a_type_error_says_how_to_cast_and_the_cast_works) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *reals = kernel_from(pool, typed_source, "array_real");
    clpool_buffer *bits = new_buffer(pool, CLPOOL_UINT, 4);
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(reals, 1, NULL, NULL, buffer_arg(bits)));
    MENTIONS("has the type uint, but the parameter has float (declared as real*)");
    MENTIONS("clpool_buffer_view of type float");
    OK(LAUNCH(reals, 1, NULL, NULL, buffer_arg(new_view(bits, 0, CLPOOL_FLOAT, 4))));
    GIVES(CLPOOL_ERROR_TYPE,
          LAUNCH(reals, 1, NULL, NULL,
                 {.kind = CLPOOL_ARG_HOST, .type = CLPOOL_INT, .data = words(1), .count = 1}));
    MENTIONS("set the argument's `type` to float");
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(kernel_from(pool, typed_source, "value_eight"), 1, NULL, NULL,
                                    VALUE_ARG(CLPOOL_INT, int32_t, 0), {.kind = CLPOOL_ARG_NULL}));
    MENTIONS("the kernel's 32 bytes");
}

TEST(an_enumeration_takes_an_int) {
    const char *source =
        "typedef enum { OFF, ON } mode; kernel void k(mode m, global int *x) { *x = m == ON; }";
    clpool_pool *pool = open_pool(NULL);
    int32_t *result = scratch(sizeof *result);
    OK(LAUNCH(kernel_from(pool, source, "k"), 1, NULL, NULL, VALUE_ARG(CLPOOL_INT, int32_t, 1),
              host_arg(CLPOOL_WRITE, result, 1)));
    finish(pool);
    EXPECT_EQ(*result, 1);
}

TEST(typedefs_of_images_and_samplers_are_known_for_what_they_are) {
    const char *source =
        "typedef read_only image2d_t input; typedef write_only image2d_t output; typedef image3d_t volume;\n"
        "typedef sampler_t how;\n"
        "kernel void k(input a, how s, output b, volume c, global uint4 *seen) {\n"
        "    *seen = read_imageui(a, s, (int2)(5, 0));\n"
        "}";
    const clpool_config *config = CLPOOL_CONFIG(.cache = fresh_path("cache"));
    need_images();
    need_real_driver();
    kernel_from(open_pool(config), source, "k"); /* What follows uses the cached program. */
    clpool_pool *pool = open_pool(config);
    clpool_arg a = handle_arg(CLPOOL_ARG_IMAGE, new_image(pool, 1, 1, 0));
    clpool_arg b = handle_arg(CLPOOL_ARG_IMAGE, new_image(pool, 1, 1, 0));
    clpool_arg c = handle_arg(CLPOOL_ARG_IMAGE, new_image(pool, 2, 2, 2));
    clpool_kernel *kernel = kernel_from(pool, source, "k");
    const clpool_parameter_info *found = parameters_of(kernel, 4);
    EXPECT(found[0].kind == CLPOOL_PARAMETER_IMAGE_2D && found[0].access & CLPOOL_READ);
    EXPECT(found[1].kind == CLPOOL_PARAMETER_SAMPLER && found[1].access == 0);
    EXPECT(found[2].kind == CLPOOL_PARAMETER_IMAGE_2D && found[2].access & CLPOOL_WRITE);
    EXPECT_EQ(found[3].kind, CLPOOL_PARAMETER_IMAGE_3D);

    clpool_sampler *sampler = NULL;
    uint32_t *seen = scratch(4 * sizeof *seen);
    OK(clpool_sampler_acquire(pool, NULL, NULL, &sampler, ERR));
    clpool_arg how = handle_arg(CLPOOL_ARG_SAMPLER, keep(sampler)), out = host_arg(CLPOOL_WRITE, seen, 1);
    GIVES(CLPOOL_ERROR_TYPE, LAUNCH(kernel, 1, NULL, NULL, c, how, b, c, out));
    GIVES(CLPOOL_ERROR_TYPE,
          LAUNCH(kernel, 1, NULL, NULL, buffer_arg(new_buffer(pool, CLPOOL_UINT, 1)), how, b, c, out));
    GIVES(CLPOOL_ERROR_TYPE,
          LAUNCH(kernel, 1, NULL, NULL, a, VALUE_ARG(CLPOOL_DOUBLE, double, 1), b, c, out));
    OK(clpool_fill_rect(in_image(a.handle, PACKED), EXTENT(1, 1, 1), "\1\2\3\4", 4, NULL, NULL, ERR));
    OK(LAUNCH(kernel, 1, NULL, NULL, a, how, b, c, out));
    finish(pool);
    EXPECT_BYTES(seen, ((uint32_t[]){1, 2, 3, 4}), 4 * sizeof *seen);

    /* Release 1.0 took only the caller's own sampler for such a typedef, as a value, which broke these two.
     */
    if (on_pocl_cpu() || on_oclgrind())
        return;
    cl_sampler own = clCreateSampler(shared_context(), CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, NULL);
    OK(LAUNCH(kernel, 1, NULL, NULL, a, VALUE_ARG(RECORD(sizeof(cl_sampler)), cl_sampler, own), b, c, out));
    finish(pool);
    CL_OK(clReleaseSampler(own));
    EXPECT_BYTES(seen, ((uint32_t[4]){0}), 4 * sizeof *seen);
}

TEST(types_are_learnt_while_the_pools_work_is_held_up) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = "off"));
    clpool_op **held = new_op();
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(kernel_named(pool, "stir"), GROUP, behind(barrier, NULL), held,
              buffer_arg(new_buffer(pool, CLPOOL_UINT, GROUP)), UINT_ARG(1)));
    expect_type(parameters_of(kernel_from(pool, typed_source, "value_real"), 1), CLPOOL_FLOAT, 4);
    GIVES(CLPOOL_PENDING, clpool_op_poll(*held, ERR));
    open_gate(barrier);
}
