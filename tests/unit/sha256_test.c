#include "lib/program/sha256.h"
#include "tests/unit/support.h"

#include <string.h>

/* From sha256sum, for runs of the letter a whose lengths lie on either side of each padding boundary. */
static const struct {
    size_t length;
    const char *digest;
} runs[] = {
    {0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
    {1, "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"},
    {55, "9f4390f8d30c2dd92ec9f095b65e2b9ae9b0a925a5258e241c9f1e910f734318"},
    {56, "b35439a4ac6f0948b6d6f9e3c6af0f5f590ce20f1bde7090ef7970686ec6738a"},
    {63, "7d3e74a05d7db15bce4ad9ec0658ea98e3f06eeecf16b4c6fff2da457ddc2f34"},
    {64, "ffe054fe7ae0cb6dc65c3af9b61d5209f439851db43d0ba5997337df154668eb"},
    {65, "635361c48bb9eab14198e76ea8ab7f1a41685d6ad62aa9146d301d4f17eb0ae0"},
    {119, "31eba51c313a5c08226adf18d4a359cfdfd8d2e816b13f4af952f7ea6584dcfb"},
    {120, "2f3d335432c70b580af0e8e1b3674a7c020d683aa5f73aaaedfdc55af904c21c"},
    {1000000, "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"},
};

START_TEST(digest_is_right_however_the_input_is_cut) {
    char letters[1000];
    memset(letters, 'a', sizeof letters);
    for (size_t piece = 1; piece <= sizeof letters; piece *= 10) {
        struct sha256 hash;
        char hex[SHA256_HEX_LENGTH + 1];
        sha256_start(&hash);
        for (size_t done = 0; done < runs[_i].length; done += piece)
            sha256_add(&hash, letters, runs[_i].length - done < piece ? runs[_i].length - done : piece);
        sha256_finish(&hash, hex);
        ck_assert_str_eq(hex, runs[_i].digest);
    }
}
END_TEST

START_TEST(digest_of_every_byte_value_is_right) {
    struct sha256 hash;
    char hex[SHA256_HEX_LENGTH + 1];
    sha256_start(&hash);
    for (int value = 0; value < 256; value++)
        sha256_add(&hash, &(unsigned char){(unsigned char)value}, 1);
    sha256_finish(&hash, hex);
    ck_assert_str_eq(hex, "40aff2e9d2d8922e47afd4648e6967497158785fbd1da870e7110266bf944880");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, digest_is_right_however_the_input_is_cut, 0, COUNT_OF(runs));
    tcase_add_test(tests, digest_of_every_byte_value_is_right);
}
