/* Kernel files as users save them. */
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
