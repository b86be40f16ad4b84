/* Both levels of the program cache. */
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/answers.h"
#include "tests/support/suite.h"

#define SEVEN CLPOOL_SOURCE(.text = ANSWER("7"))

/* Checks how many files the folder holds, and returns the first. */
static const char *expect_entries(const char *folder, size_t count) {
    glob_t found = {0};
    size_t matches = glob(text_of("%s/*", folder), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    const char *first = text_of("%s", matches ? found.gl_pathv[0] : "");
    globfree(&found);
    EXPECT_EQ(matches, count);
    return first;
}

TEST(each_pool_compiles_a_source_with_its_options_once) {
    const clpool_source *one = CLPOOL_SOURCE(.text = ANSWER("VALUE"), .options = "-DVALUE=1");
    const clpool_source *two = CLPOOL_SOURCE(.text = ANSWER("VALUE"), .options = "-DVALUE=2");
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = "off"));
    for (int round = 0; round < 2; round++) {
        EXPECT_EQ(answer_of(pool, one), 1);
        EXPECT_EQ(answer_of(pool, two), 2);
    }
    EXPECT_EQ(stats_of(pool).programs_compiled, 2);
    expect_new_pool_gives("off", one, 1, COMPILED);
}

static clpool_kernel *numbered_kernel(clpool_pool *pool, int number) {
    return kernel_from(pool, text_of(ANSWER("%d"), number), "answer");
}

/* One program has a handle, and one has only a launch in flight. A third has had one. */
HEAVY_TEST(a_full_pool_drops_its_oldest_unused_program) {
    enum { MOST_PROGRAMS = 256, HELD = 0, IN_FLIGHT = 1, OLDEST_UNUSED = 2 };
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = "off"));
    int32_t *results = memset(scratch(3 * sizeof *results), 0xFF, 3 * sizeof *results);
    clpool_kernel *kernels[3];
    for (int number = HELD; number <= OLDEST_UNUSED; number++)
        kernels[number] = numbered_kernel(pool, number);
    OK(LAUNCH(kernels[OLDEST_UNUSED], 1, NULL, NULL, host_arg(CLPOOL_WRITE, &results[OLDEST_UNUSED], 1)));
    finish(pool);
    clpool_release(kernels[OLDEST_UNUSED]);
    for (int number = OLDEST_UNUSED + 1; number < MOST_PROGRAMS; number++)
        clpool_release(numbered_kernel(pool, number));
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(kernels[IN_FLIGHT], 1, behind(barrier, NULL), NULL,
              host_arg(CLPOOL_WRITE, &results[IN_FLIGHT], 1)));
    clpool_release(kernels[IN_FLIGHT]);
    numbered_kernel(pool, MOST_PROGRAMS);
    open_gate(barrier);
    OK(LAUNCH(kernels[HELD], 1, NULL, NULL, host_arg(CLPOOL_WRITE, &results[HELD], 1)));
    finish(pool);
    for (int number = HELD; number <= OLDEST_UNUSED; number++)
        EXPECT_EQ(results[number], number);
    numbered_kernel(pool, HELD);
    numbered_kernel(pool, IN_FLIGHT);
    numbered_kernel(pool, OLDEST_UNUSED + 1);
    EXPECT_EQ(stats_of(pool).programs_compiled, MOST_PROGRAMS + 1);
    numbered_kernel(pool, OLDEST_UNUSED);
    EXPECT_EQ(stats_of(pool).programs_compiled, MOST_PROGRAMS + 2);
}

TEST(a_changed_include_is_seen_by_the_pool_and_the_disk) {
    const char *cache = fresh_path("cache");
    const char *folder = fresh_path("kernels");
    const char *inner = text_of("%s/parts/inner.h", folder);
    const clpool_source *source = CLPOOL_SOURCE(.path = text_of("%s/main.cl", folder));
    write_file(source->path, "#include \"parts/outer.h\"\n" ANSWER("VALUE"));
    write_file(text_of("%s/parts/outer.h", folder), "#include \"inner.h\"\n");
    write_file(inner, "#define VALUE 1\n");
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = cache));
    EXPECT_EQ(answer_of(pool, source), 1);
    write_file(inner, "#define VALUE 2\n");
    EXPECT_EQ(answer_of(pool, source), 2);
    expect_new_pool_gives(cache, source, 2, LOADED);
    write_file(inner, "#define VALUE 3\n");
    expect_new_pool_gives(cache, source, 3, COMPILED);
}

TEST(an_include_named_by_a_macro_is_never_stale) {
    const char *cache = fresh_path("cache");
    const char *header = fresh_path("value.h");
    const clpool_source *source = CLPOOL_SOURCE(.path = text_of("%s.cl", header));
    write_file(source->path, "#define HEADER \"value.h\"\n#include HEADER\n" ANSWER("VALUE"));
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = cache));
    for (int value = 1; value <= 2; value++) {
        write_file(header, text_of("#define VALUE %d\n", value));
        EXPECT_EQ(answer_of(pool, source), value);
    }
    expect_entries(cache, 0);
}

TEST(a_loaded_program_keeps_its_signatures) {
    const char *cache = fresh_path("cache");
    clpool_parameter_info *found[2];
    for (origin from = COMPILED; from <= LOADED; from++) {
        clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = cache));
        found[from] = scratch(6 * sizeof **found);
        OK(clpool_kernel_describe(kernel_named(pool, "mixed"), NULL, found[from], 6, sizeof **found, ERR));
        EXPECT_EQ(stats_of(pool).programs_loaded, from == LOADED);
    }
    EXPECT(found[LOADED][3].element_bytes == 12 && found[LOADED][4].type == CLPOOL_UINT);
    EXPECT_TEXT(found[LOADED][5].name, "sums");
    EXPECT_BYTES(found[LOADED], found[COMPILED], 6 * sizeof **found);
}

/* An entry is a line that names the format, the key, the payload's checksum with a terminator, and the
 * payload. The key stands for the source, the device and the driver's version. */
enum { KEY_AT = sizeof "clpool program 2\n" - 1, DIGEST_AT = KEY_AT + 32 };
typedef enum damage { TRUNCATED, ALTERED, OTHER_DRIVER, NO_PROGRAM, DAMAGES } damage;

static void inflict(damage kind, const char *entry) {
    static const char sound_nonsense[] = "d0ac80a6e8e5caaec4af21e0e491410d\0abc";
    struct stat status;
    EXPECT_EQ(stat(entry, &status), 0);
    size_t bytes = (size_t)status.st_size;
    char *contents = read_file(entry);
    if (kind == TRUNCATED) {
        bytes /= 2;
    } else if (kind == NO_PROGRAM) {
        bytes = DIGEST_AT + sizeof sound_nonsense - 1;
        memcpy(contents + DIGEST_AT, sound_nonsense, sizeof sound_nonsense);
    } else {
        contents[kind == ALTERED ? bytes / 2 : KEY_AT] ^= 1;
    }
    write_bytes(entry, contents, bytes);
}

TEST(a_damaged_or_stale_entry_is_rebuilt_and_replaced) {
    const char *cache = fresh_path("pro grams");
    expect_new_pool_gives(cache, SEVEN, 7, COMPILED);
    for (damage kind = 0; kind < DAMAGES; kind++) {
        note("damage %u", kind);
        inflict(kind, expect_entries(cache, 1));
        expect_new_pool_gives(cache, SEVEN, 7, COMPILED);
        expect_new_pool_gives(cache, SEVEN, 7, LOADED);
    }
}

static void build_in_own_pool(unsigned index, void *shared) {
    clpool_pool **pools = shared;
    EXPECT_EQ(answer_of(pools[index], SEVEN), 7);
}

TEST(racing_writers_leave_one_good_entry) {
    const clpool_config *config = CLPOOL_CONFIG(.cache = fresh_path("cache"));
    clpool_pool *pools[] = {open_pool(config), open_pool(config), open_pool(config)};
    run_threads(COUNT_OF(pools), build_in_own_pool, pools);
    expect_entries(config->cache, 1);
    expect_new_pool_gives(config->cache, SEVEN, 7, LOADED);
}

TEST(settings_move_the_cache_or_turn_it_off) {
    const char *home = fresh_path("home");
    shared_context(); /* the driver finds its own cache first */
    set_variable("HOME", home);
    set_variable("XDG_CACHE_HOME", NULL);
    set_variable("CLPOOL_CACHE", "off");
    expect_new_pool_gives(NULL, SEVEN, 7, COMPILED);
    expect_entries(text_of("%s/.cache/clpool", home), 0);

    const char *settings[][3] = {{"CLPOOL_CACHE", text_of("%s/moved", home), "moved"},
                                 {"CLPOOL_CACHE", NULL, ".cache/clpool"},
                                 {"XDG_CACHE_HOME", home, "clpool"}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        set_variable(settings[i][0], settings[i][1]);
        expect_new_pool_gives(NULL, SEVEN, 7, COMPILED);
        expect_entries(text_of("%s/%s", home, settings[i][2]), 1);
    }
}

TEST(an_unusable_cache_folder_does_not_stop_a_build) {
    const char *cache = fresh_path("cache");
    write_file(cache, "a file");
    expect_new_pool_gives(cache, SEVEN, 7, COMPILED);
}
