#include "lib/program/program_key.h"
#include "tests/unit/support.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct program {
    const char *source;
    const char *options;
    const char *header;
};

static const struct program dependent[] = {
    {"#include \"a.h\"", "", "a.h"},
    {"#include <a.h>", NULL, "a.h"},
    {"  #  include\t\"sub/é a.h\" // why", "", "sub/é a.h"},
    {"#include<sub//a.h>", "", "sub/a.h"},
    {"/* x */ # /* y\n */ include /* z */ \"a.h\"", "", "a.h"},
    {"#inc\\\nlude \\ \r\n\"a.h\"", "", "a.h"},
    {"// comment\r#include \"a.h\"", "", "a.h"},
    {"constant char s[] = \"\\\"/*\";\n#include \"a.h\"", "", "a.h"},
    {"char c = '\"'; // /*\n#include \"a.h\"", "", "a.h"},
    {"#warning don't\n#include \"a.h\"", "", "a.h"},
    {"#include <a.h>", "-Iinc", "inc/a.h"},
    {"#include <a.h>", "-DX=1\t-I  inc -w ", "inc/a.h"},
    {"#include <a.h>", "-I first -I inc/", "inc/a.h"},
    {"#include <a.h>", "-I \"my inc\"", "my inc/a.h"},
    {"#include <a.h>", "-I\"it's mine\"", "it's mine/a.h"},
    {"#include <a.h>", "\"-Imy inc\"", "my inc/a.h"},
    {"#include <a.h>", "-I 'my inc'", "my inc/a.h"},
    {"#include <a.h>", "-I my\\ inc", "my inc/a.h"},
    {"#include <a.h>", "-I o'neil/inc -I o'neil/more", "o'neil/more/a.h"},
};

static const struct program independent[] = {
    {"// #include \"a.h\"", "", "a.h"},
    {"int import; // really?? 100%: yes", "", "a.h"},
    {"// \\\n#include \"a.h\"", "", "a.h"},
    {"/*\n#include \"a.h\"\n*/", "", "a.h"},
    {"/* never closed\n#include \"a.h\"", "", "a.h"},
    {"constant char s[] = \"#include <a.h> __TIME__\";", "", "a.h"},
    {"#define QUOTE(included) #included \"a.h\"", "", "a.h"},
    {"#include \"a.h\"", "", "elsewhere/a.h"},
};

static const struct program unknowable[] = {
    {"#include HEADER", "-DHEADER=<a.h>", NULL},
    {"#include \"a.h", "", NULL},
    {"#include \"sub\\a.h\"", "", NULL},
    {"#if __has_include(HEADER)", "", NULL},
    {"constant char built[] = __TIME__;", "", NULL},
    {"", "-DBUILT=__DATE__", NULL},
    {"", "-I \"never closed", NULL},
    {"", "@more-options", NULL},
    {"%:include \"a.h\"", "", NULL},
    {"?\?=include \"a.h\"", "", NULL},
    {"#inc?\?/\nlude \"a.h\"", "", NULL},
    {"#include_next <a.h>", "", NULL},
    {"# import <a.h>", "", NULL},
    {"#if __has_include(<a.h>)", "", NULL},
    {"#include <a.h>", "-isystem inc", NULL},
    {"#include <a.h>", "--include-directory=inc", NULL},
    {"", "-include a.h", NULL},
};

static struct program_key key_for(const char *source, const char *options, const char *device) {
    struct program_key key;
    ck_assert_int_eq(program_key_compute(source, NULL, options, device, &key, NULL), CLPOOL_OK);
    ck_assert_uint_eq(strspn(key.hex, "0123456789abcdef"), DIGEST_HEX_LENGTH);
    return key;
}

static bool key_changes_with(const struct program *program, const char *contents) {
    struct program_key before = key_for(program->source, program->options, "device");
    write_text(program->header, contents);
    struct program_key after = key_for(program->source, program->options, "device");
    ck_assert(before.complete && after.complete);
    return strcmp(before.hex, after.hex) != 0;
}

START_TEST(source_options_and_device_all_count) {
    struct program_key keys[] = {key_for("x", "y", "z"), key_for("X", "y", "z"), key_for("x", "Y", "z"),
                                 key_for("x", "y", "Z"), key_for("yx", "", "z"), key_for("x", "", "zy")};
    for (int i = 0; i < COUNT_OF(keys); i++)
        for (int j = 0; j < i; j++)
            ck_assert_str_ne(keys[i].hex, keys[j].hex);
}
END_TEST

START_TEST(included_file_counts) {
    ck_assert(key_changes_with(&dependent[_i], "")); /* it appears */
    ck_assert(key_changes_with(&dependent[_i], "int one;"));
    ck_assert(key_changes_with(&dependent[_i], "int two;"));
    ck_assert(!key_changes_with(&dependent[_i], "int two;"));
}
END_TEST

START_TEST(other_file_does_not_count) {
    ck_assert(!key_changes_with(&independent[_i], "int one;"));
}
END_TEST

START_TEST(unknowable_program_is_incomplete) {
    ck_assert(!key_for(unknowable[_i].source, unknowable[_i].options, "device").complete);
}
END_TEST

START_TEST(nested_include_is_found_beside_its_includer) {
    write_text("inc/deep/outer.h", "\xEF\xBB\xBF#include \"../middle.h\"\r\n");
    write_text("inc/middle.h", "#include \"inner.h\"\n");
    ck_assert(
        key_changes_with(&(struct program){"#include \"inc/deep/outer.h\"", "", "inc/inner.h"}, "int x;"));
}
END_TEST

START_TEST(file_that_could_shadow_another_counts) {
    write_text("second/a.h", "int x;");
    ck_assert(
        key_changes_with(&(struct program){"#include <a.h>", "-Ifirst -Isecond", "first/a.h"}, "int x;"));
}
END_TEST

START_TEST(absolute_include_counts) {
    char folder[PATH_MAX];
    char source[PATH_MAX + 32];
    ck_assert_ptr_nonnull(getcwd(folder, sizeof folder));
    (void)snprintf(source, sizeof source, "#include \"%s/a.h\"", folder);
    ck_assert(key_changes_with(&(struct program){source, "", "a.h"}, "int x;"));
}
END_TEST

START_TEST(cycle_ends) {
    write_text("inc/a.h", "#include \"../inc/b.h\"\n#include \"./a.h\"");
    write_text("inc/b.h", "#include \"../inc/a.h\"\n#include \"c.h\"");
    ck_assert(key_changes_with(&(struct program){"#include <a.h>", "-Iinc", "inc/c.h"}, "#include <b.h>"));
}
END_TEST

START_TEST(link_in_another_folder_has_its_own_includes) {
    write_text("one/a.h", "#include \"b.h\"");
    write_text("two/b.h", "");
    ck_assert_int_eq(symlink("../one/a.h", "two/a.h"), 0);
    ck_assert(key_changes_with(&(struct program){"#include <one/a.h>\n#include <two/a.h>", "", "two/b.h"},
                               "int x;"));
}
END_TEST

START_TEST(unreadable_include_is_incomplete) {
    ck_assert_int_eq(mkfifo("pipe.h", S_IRWXU), 0);
    ck_assert(!key_for("#include <pipe.h>", "", "device").complete);
    ck_assert_int_eq(symlink("loop.h", "loop.h"), 0);
    ck_assert(!key_for("#include <loop.h>", "", "device").complete);
    write_bytes("nul.h", BYTES("\0\n#include <hidden.h>"));
    ck_assert(!key_for("#include <nul.h>", "", "device").complete);
}
END_TEST

START_TEST(overlong_name_is_incomplete) {
    char text[2 * PATH_MAX];
    for (int length = PATH_MAX - 2; length <= PATH_MAX + 1; length++) {
        (void)snprintf(text, sizeof text, "#include <%0*d>", length, 0);
        ck_assert(!key_for(text, "", "device").complete);
        (void)snprintf(text, sizeof text, "-I %0*d", length, 0);
        ck_assert(!key_for("#include <a.h>", text, "device").complete);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, source_options_and_device_all_count);
    tcase_add_loop_test(tests, included_file_counts, 0, COUNT_OF(dependent));
    tcase_add_loop_test(tests, other_file_does_not_count, 0, COUNT_OF(independent));
    tcase_add_loop_test(tests, unknowable_program_is_incomplete, 0, COUNT_OF(unknowable));
    tcase_add_test(tests, nested_include_is_found_beside_its_includer);
    tcase_add_test(tests, file_that_could_shadow_another_counts);
    tcase_add_test(tests, absolute_include_counts);
    tcase_add_test(tests, cycle_ends);
    tcase_add_test(tests, link_in_another_folder_has_its_own_includes);
    tcase_add_test(tests, unreadable_include_is_incomplete);
    tcase_add_test(tests, overlong_name_is_incomplete);
}
