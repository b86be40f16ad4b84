#include "lib/program/alignment.h"
#include "lib/program/program_key.h"
#include "tests/unit/support.h"

#define UNKNOWN UINT32_MAX

static const struct {
    const char *text;
    uint32_t alignment;
} texts[] = {
    {"", 8},
    {"kernel void f(global char *a, global double *b) {}", 8},
    {"uchar4 a; short2 b; half4 c; float2 d;", 8},
    {"uchar16 a;", 16},
    {"float3 a;", 16},
    {"long3 a;", 32},
    {"half16 a;", 32},
    {"ushort8 a;", 16},
    {"*(global int8*)a", 32},
    {"float16 a; float2 b;", 64},
    {"float2 a; double16", 128},
    {"// float4", 16},
    {"-DLANES=uint16", 64},
    {"int32_t a; uint8_t b; int16_t c; int point100;", 8},
    {"struct __attribute__((aligned(256))) s { int a; };", UNKNOWN},
    {"__builtin_assume_aligned(a, 64)", UNKNOWN},
    {"int *a __attribute__((align_value(64)))", UNKNOWN},
    {"_Alignas(64) int a;", UNKNOWN},
    {"typedef int v __attribute__((vector_size(64)));", UNKNOWN},
    {"typedef int v __attribute__((ext_vector_type(16)));", UNKNOWN},
    {"__typeof__(vload16(0, a)) *b;", UNKNOWN},
    {"#define V(n) float##n", UNKNOWN},
    {"#define V(n) float %:%: n", UNKNOWN},
    {"#define V(t, n) t ## n\nV(float, 16) a;", UNKNOWN},
    {"#define T float\n#define V(t, n) t##n", UNKNOWN},
    {"#define NAME(n) step_##n\nvoid NAME(1)(global float *a, int count) {}", 8},
    {"float a = (float)1;", 8},
};

START_TEST(the_scan_finds_the_widest_type_or_gives_up) {
    struct alignment_scan scan = {0};
    alignment_scan_add(&scan, texts[_i].text);
    ck_assert_uint_eq(alignment_scan_result(&scan), texts[_i].alignment);
}
END_TEST

static uint32_t alignment_of(const char *source, const char *options) {
    struct program_key key;
    ck_assert_int_eq(program_key_compute(source, ".", options, "device", &key, NULL), CLPOOL_OK);
    return key.alignment;
}

START_TEST(source_options_and_includes_count_together) {
    write_text("outer.h", "#include \"inner.h\"\nfloat4 a;");
    write_text("inner.h", "double8 b;");
    write_text("paste.h", "#define V(t, n) t##n\n");
    ck_assert_uint_eq(alignment_of("int a;", NULL), 8);
    ck_assert_uint_eq(alignment_of("#include \"outer.h\"", ""), 64);
    ck_assert_uint_eq(alignment_of("float4 a; T b;", "-D T=long4"), 32);
    ck_assert_uint_eq(alignment_of("flo\\\nat1\\\n6 a;", ""), 64);
    ck_assert_uint_eq(alignment_of("#include \"paste.h\"\nW(T, 4) a;", ""), 8);
    ck_assert_uint_eq(alignment_of("#include \"paste.h\"\nW(T, 4) a;", "-DT=float -w"), UNKNOWN);
    ck_assert_uint_eq(alignment_of("#include HEADER", ""), UNKNOWN);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_scan_finds_the_widest_type_or_gives_up, 0, COUNT_OF(texts));
    tcase_add_test(tests, source_options_and_includes_count_together);
}
