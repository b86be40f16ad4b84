#include "lib/base/host_alloc.h"
#include "lib/program/source_file.h"
#include "tests/unit/support.h"

#include <string.h>
#include <sys/stat.h>

struct sample {
    const char *data;
    size_t bytes;
    const char *expected; /* the text, or part of the refusal */
};

static const struct sample readable[] = {
    {BYTES(""), ""},
    {BYTES("x\ny"), "x\ny"},
    {BYTES("x\r\ny\r\n"), "x\ny\n"},
    {BYTES("x\ry\r\r\nz\r"), "x\ny\n\nz\n"},
    {BYTES("\xEF\xBB\xBFx\r\n"), "x\n"},
    {BYTES("\xEF\xBB\xBF\xEF\xBB\xBFx"), "x"},
    {BYTES("// caf\xE9\n"), "// caf\xE9\n"},
    {BYTES("\xFF\xFE"), ""},
    {BYTES("\xFF\xFEx\0\r\0\n\0\xE9\0\xAC\x20\x35\xD8\x65\xDC"), "x\né€𝑥"},
    {BYTES("\xFE\xFF\0x\0\r\0\n\0\xE9\x20\xAC\xD8\x35\xDC\x65"), "x\né€𝑥"},
};

static const struct sample unreadable[] = {
    {BYTES("x\ny\0z"), "line 2 holds a NUL"},           {BYTES("x\0y\0"), "UTF-16 with no byte-order mark"},
    {BYTES("\xFF\xFE\0\0x\0\0\0"), "UTF-32"},           {BYTES("\xFF\xFEx\0y"), "broken at byte 4"},
    {BYTES("\xFF\xFE\x35\xD8"), "broken at byte 2"},    {BYTES("\xFF\xFE\x35\xD8x\0"), "broken at byte 2"},
    {BYTES("\xFF\xFEx\0\x65\xDC"), "broken at byte 4"},
};

static void assert_refused(const char *path, clpool_status status, const char *cause) {
    clpool_error error;
    char *text = "untouched";
    ck_assert_int_eq(source_read_file(path, &text, &error), status);
    ck_assert_ptr_null(text);
    ck_assert_msg(strstr(error.message, cause) && strstr(error.message, path), "%s", error.message);
    ck_assert_int_eq(source_read_file(path, &text, NULL), status);
}

START_TEST(file_becomes_plain_text) {
    const char *path = "mes noyaux/größe 核.cl";
    write_bytes(path, readable[_i].data, readable[_i].bytes);
    char *text;
    ck_assert_int_eq(source_read_file(path, &text, NULL), CLPOOL_OK);
    ck_assert_str_eq(text, readable[_i].expected);
    host_free(text);
}
END_TEST

START_TEST(broken_text_is_refused) {
    write_bytes("broken.cl", unreadable[_i].data, unreadable[_i].bytes);
    assert_refused("broken.cl", CLPOOL_ERROR_FILE, unreadable[_i].expected);
}
END_TEST

START_TEST(what_is_no_file_is_refused) {
    assert_refused("absent.cl", CLPOOL_ERROR_FILE, "No such file");
    ck_assert_int_eq(mkdir("kernels", S_IRWXU), 0);
    assert_refused("kernels", CLPOOL_ERROR_FILE, "is a directory");
    ck_assert_int_eq(mkfifo("pipe.cl", S_IRWXU), 0);
    assert_refused("pipe.cl", CLPOOL_ERROR_FILE, "not a regular file");
}
END_TEST

START_TEST(given_text_becomes_plain_too) {
    char *text;
    ck_assert_int_eq(source_copy_text("\xEF\xBB\xBFx\r\ny\rz", &text, NULL), CLPOOL_OK);
    ck_assert_str_eq(text, "x\ny\nz");
    host_free(text);
}
END_TEST

START_TEST(size_limit_is_exact) {
    char *given = host_alloc(CLPOOL_MAX_SOURCE + 2);
    char *text;
    memset(given, ' ', CLPOOL_MAX_SOURCE);
    ck_assert_int_eq(source_copy_text(given, &text, NULL), CLPOOL_OK);
    host_free(text);
    write_text("largest.cl", given);
    ck_assert_int_eq(source_read_file("largest.cl", &text, NULL), CLPOOL_OK);
    ck_assert_uint_eq(strlen(text), CLPOOL_MAX_SOURCE);
    host_free(text);

    given[CLPOOL_MAX_SOURCE] = ' ';
    ck_assert_int_eq(source_copy_text(given, &text, NULL), CLPOOL_ERROR_LIMIT);
    write_sparse("huge.cl", CLPOOL_MAX_SOURCE + 1);
    assert_refused("huge.cl", CLPOOL_ERROR_LIMIT, "CLPOOL_MAX_SOURCE");
    host_free(given);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, file_becomes_plain_text, 0, COUNT_OF(readable));
    tcase_add_loop_test(tests, broken_text_is_refused, 0, COUNT_OF(unreadable));
    tcase_add_test(tests, what_is_no_file_is_refused);
    tcase_add_test(tests, given_text_becomes_plain_too);
    tcase_add_test(tests, size_limit_is_exact);
}
