/* Kernel files as users save them. */
#include <limits.h>
#include <unistd.h>

#include "tests/support/answers.h"
#include "tests/support/suite.h"

#define MARK "\xEF\xBB\xBF"

TEST(a_file_with_a_mark_and_crlf_builds_in_any_folder) {
    const char *folders[] = {"größe/核", "my kernels", "it's two  spaces"};
    const char *cache = fresh_path("cache");
    for (int i = 0; i < (int)COUNT_OF(folders); i++) {
        const char *folder = fresh_path(folders[i]);
        const clpool_source *source = CLPOOL_SOURCE(.path = text_of("%s/mäin kernel.cl", folder));
        note("%s", folders[i]);
        write_file(text_of("%s/välue.h", folder), text_of(MARK "#define VALUE \\\r\n    %d\r\n", 10 + i));
        write_file(source->path, MARK "#include \"välue.h\"\r\n// größe\r\n" ANSWER("VALUE"));
        expect_new_pool_gives(cache, source, 10 + i, COMPILED);
        expect_new_pool_gives(cache, source, 10 + i, LOADED);
    }
}

TEST(a_utf16_file_and_text_with_a_mark_build) {
    static const uint16_t wide[] = u"\uFEFF// größe\r\n" ANSWER("7");
    const char *path = fresh_path("wide.cl");
    write_bytes(path, wide, sizeof wide - sizeof *wide);
    expect_new_pool_gives("off", CLPOOL_SOURCE(.path = path), 7, COMPILED);
    expect_new_pool_gives("off", CLPOOL_SOURCE(.text = MARK ANSWER("7")), 7, COMPILED);
}

TEST(a_file_that_cannot_be_read_or_built_is_named) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *kernel = NULL;
    const char *path = fresh_path("größe.cl");
    GIVES(CLPOOL_ERROR_FILE,
          clpool_kernel_build(pool, CLPOOL_SOURCE(.path = path), "answer", NULL, &kernel, ERR));
    MENTIONS(path);
    GIVES(CLPOOL_ERROR_FILE,
          clpool_kernel_build(pool, CLPOOL_SOURCE(.path = fresh_path("")), "answer", NULL, &kernel, ERR));
    write_file(path, MARK "\r\n\r\n" ANSWER("no_such_name"));
    capture_stderr();
    GIVES(CLPOOL_ERROR_BUILD,
          clpool_kernel_build(pool, CLPOOL_SOURCE(.path = path), "answer", NULL, &kernel, ERR));
    MENTIONS("größe.cl");
    MENTIONS(":3:");
}

static void return_to(void *folder) {
    if (chdir(folder) != 0)
        scope_complain(folder, "cannot be entered again");
}

/* Makes a new folder the working directory, with a header in it that must lose to the kernel's own. */
static void enter_folder_with_rival(void) {
    const char *rival = fresh_path("config.h");
    shared_context(); /* A driver may be named by a relative path. */
    write_file(rival, "#define VALUE 100\n");
    scope_defer(SCOPE_UNBLOCK, return_to, getcwd(scratch(PATH_MAX), PATH_MAX));
    EXPECT_EQ(chdir(text_of("%.*s", (int)(strrchr(rival, '/') - rival), rival)), 0);
}

TEST(a_header_beside_the_kernel_file_wins_over_the_working_directory) {
    const char *includes[] = {"<config.h>", "\"angled.h\"", "\"parts/outer.h\"", "\"config.h\""};
    const clpool_source *source = CLPOOL_SOURCE(.path = "my \"kernels\"/main.cl");
    enter_folder_with_rival();
    write_file("only_here.h", "#define EXTRA 10\n");
    write_file("my \"kernels\"/angled.h", MARK "#include <config.h>\r\n");
    write_file("my \"kernels\"/parts/outer.h", "#include \"inner.h\"\n#include \"../parts/inner.h\"");
    write_file("my \"kernels\"/parts/inner.h",
               "#pragma once\nstruct once { int i; };\n#include \"config.h\"\n#include \"outer.h\"\n");
    for (int i = 0; i < (int)COUNT_OF(includes); i++) {
        note("%s", includes[i]);
        write_file("my \"kernels\"/config.h", text_of("#define VALUE %d\n", i));
        write_file(source->path,
                   text_of("#include %s\n#include \"only_here.h\"\n" ANSWER("VALUE + EXTRA"), includes[i]));
        expect_new_pool_gives("cache", source, 10 + i, COMPILED);
        expect_new_pool_gives("cache", source, 10 + i, LOADED);
    }
    EXPECT_EQ(unlink("my \"kernels\"/config.h"), 0);
    expect_new_pool_gives("cache", source, 110, COMPILED);
}

TEST(a_hidden_header_gives_its_types_and_is_named_in_errors) {
    const clpool_source *source = CLPOOL_SOURCE(.path = "kernels/main.cl");
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *kernel = NULL;
    clpool_parameter_info found;
    enter_folder_with_rival();
    write_file(source->path, "#include \"config.h\"\nkernel void k(real a) {}");
    write_file("kernels/config.h", "typedef short real;");
    OK(clpool_kernel_build(pool, source, "k", NULL, &kernel, ERR));
    OK(clpool_kernel_describe(keep(kernel), NULL, &found, 1, sizeof found, ERR));
    EXPECT_EQ(found.type, CLPOOL_SHORT);
    write_file("kernels/config.h", "\n\ntypedef no_such_type real;");
    capture_stderr();
    GIVES(CLPOOL_ERROR_BUILD, clpool_kernel_build(pool, source, "k", NULL, &kernel, ERR));
    MENTIONS("kernels/config.h:3:");
}

TEST(the_log_names_an_include_folder_that_needs_quotes) {
    const char *folder = fresh_path("my kernels");
    char log[4096];
    const clpool_source *source =
        CLPOOL_SOURCE(.text = "#include <value.h>\n", .options = text_of("-I \"%s\"", folder), .log = log,
                      .log_capacity = sizeof log);
    clpool_kernel *kernel = NULL;
    write_file(text_of("%s/value.h", folder), "\ntypedef no_such_type real;");
    capture_stderr();
    GIVES(CLPOOL_ERROR_BUILD, clpool_kernel_build(open_pool(NULL), source, "k", NULL, &kernel, ERR));
    MENTIONS("my kernels/value.h:2:");
    EXPECT_CONTAINS(log, "my kernels/value.h:2:");
}

TEST(an_include_folder_may_be_quoted) {
    const char *forms[][2] = {{"-I\"%s\"", "plain"},
                              {"-DA=1 -I \"%s\" -DB=2", "my kernels"},
                              {"-I \"no such folder\" -I \"\" -I '%s'", "two  blanks"},
                              {"\"-I%s\"", "it's mine"},
                              {"-I %s", "o'neil"}};
    const char *cache = fresh_path("cache");
    for (int i = 0; i < (int)COUNT_OF(forms); i++) {
        const char *folder = fresh_path(forms[i][1]), *mark = strstr(forms[i][0], "%s");
        const clpool_source *source = CLPOOL_SOURCE(.text = "#include <value.h>\n" ANSWER("VALUE"),
                                                    .options = text_of("%.*s%s%s", (int)(mark - forms[i][0]),
                                                                       forms[i][0], folder, mark + 2));
        note("%s", source->options);
        for (int value = 1; value <= 2; value++) {
            write_file(text_of("%s/value.h", folder), text_of("#define VALUE %d\n", value));
            expect_new_pool_gives(cache, source, value, COMPILED);
        }
        expect_new_pool_gives(cache, source, 2, LOADED);
    }
}
