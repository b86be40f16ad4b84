/* The fields of clpool_config and the environment variables behind them. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/suite.h"

static clpool_status try_open(clpool_config *config) {
    clpool_pool *pool = NULL;
    config->context = shared_context();
    clpool_status status = clpool_pool_open(config, &pool, ERR);
    if (pool)
        keep_pool(pool);
    return status;
}

static clpool_status open_with_variable(const char *name, const char *value) {
    shared_context();
    note("%s=%s", name, value);
    set_variable(name, value);
    clpool_status status = try_open(CLPOOL_CONFIG(.label = name));
    set_variable(name, NULL);
    return status;
}

TEST(a_new_pool_has_the_stated_defaults_and_holds_nothing_large) {
    set_variable("CLPOOL_TRANSFER", NULL);
    set_variable("CLPOOL_BUDGET", NULL);
    clpool_pool *pool = open_pool(NULL);
    clpool_stats stats = stats_of(pool);
    EXPECT_EQ(info_of(pool).status, CLPOOL_OK);
    EXPECT_EQ(info_of(pool).debug, 0);
    EXPECT_EQ(info_of(pool).transfer,
              test_device()->shares_host_memory ? CLPOOL_TRANSFER_DIRECT : CLPOOL_TRANSFER_STAGED);
    EXPECT_WITHIN(stats.budget, test_device()->memory_bytes / 10 * 9 - MIB, 2 * MIB);
    EXPECT_EQ(stats.reserved_bytes + stats.staging_reserved_bytes + stats.ring_bytes, 0);
    EXPECT_EQ(stats.workers, 0);
}

TEST(a_field_wins_over_its_variable) {
    set_variable("CLPOOL_BUDGET", "3M");
    set_variable("CLPOOL_TRANSFER", "staged");
    clpool_pool *plain = open_pool(NULL);
    clpool_pool *specific = open_pool(CLPOOL_CONFIG(.budget = MIB, .transfer = CLPOOL_TRANSFER_DIRECT));
    EXPECT_EQ(stats_of(plain).budget, 3 * MIB);
    EXPECT_EQ(info_of(plain).transfer, CLPOOL_TRANSFER_STAGED);
    EXPECT_EQ(stats_of(specific).budget, MIB);
    EXPECT_EQ(info_of(specific).transfer, CLPOOL_TRANSFER_DIRECT);
}

TEST(each_route_can_be_forced_by_its_name) {
    const char *names[] = {"staged", "direct", "pinned", "merged", "wrapped"};
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        set_variable("CLPOOL_TRANSFER", names[i]);
        EXPECT_EQ(info_of(open_pool(NULL)).transfer, CLPOOL_TRANSFER_STAGED + i);
    }
}

TEST(debug_modes_of_the_field_and_the_variable_add_up) {
    shared_context();
    set_variable("CLPOOL_DEBUG", "poison, lent");
    EXPECT_EQ(info_of(open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD))).debug,
              CLPOOL_DEBUG_POISON | CLPOOL_DEBUG_LENT | CLPOOL_DEBUG_GUARD);
}

TEST(sizes_take_the_usual_units) {
    const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"123456", 123456},
                 {"64k", 64 * KIB},
                 {"5 MiB", 5 * MIB},
                 {"96MB", 96 * MIB},
                 {"1.5G", 3 * GIB / 2},
                 {"0.25 MiB", MIB / 4},
                 {" 64M\r\n", 64 * MIB},
                 {"\t7M ", 7 * MIB},
                 {"50%", test_device()->memory_bytes / 2},
                 {"12.5 %", test_device()->memory_bytes / 8}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        set_variable("CLPOOL_BUDGET", sizes[i].text);
        EXPECT_EQ(stats_of(open_pool(NULL)).budget, sizes[i].bytes);
    }
}

TEST(a_share_of_host_memory_is_of_the_hosts) {
    uint64_t host_bytes = host_memory();
    set_variable("CLPOOL_REGISTERED_BUDGET", "25%");
    set_variable("CLPOOL_SPILL_BUDGET", "50%");
    EXPECT_EQ(stats_of(open_pool(NULL)).registered_budget, host_bytes / 4);
    EXPECT_EQ(stats_of(open_pool(NULL)).spill_budget, host_bytes / 2);
}

TEST(blanks_around_any_value_are_ignored) {
    const char *values[][2] = {{"CLPOOL_TRANSFER", " staged\r"},
                               {"CLPOOL_DEBUG", "\tlent, poison\r\n"},
                               {"CLPOOL_WORKERS", " 2 "},
                               {"CLPOOL_STREAMS", "3\n"},
                               {"CLPOOL_TRIM_DELAY", " Off "},
                               {"CLPOOL_TIMING", "on\r"},
                               {"CLPOOL_RING", "  "}};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        OK(open_with_variable(values[i][0], values[i][1]));
    clpool_pool *pool;
    clpool_device_info device = {.size = sizeof device};
    OK(clpool_pool_open(CLPOOL_CONFIG(.device = text_of(" %s\r\n", test_device()->name)), &pool, ERR));
    OK(clpool_pool_describe(keep_pool(pool), NULL, &device, ERR));
    EXPECT_TEXT(device.name, test_device()->name);
}

PROGRAM(turn_files_off) {
    const char *spellings[] = {"off", "none", "0", " OFF\r", "no", "false"};
    const char *names[] = {"CLPOOL_CACHE",        "CLPOOL_TRACE", "CLPOOL_TRACE_ALLOCATIONS",
                           "CLPOOL_SPILL_BUDGET", "CLPOOL_DEBUG", "CLPOOL_TIMING"};
    const char *folder = getenv("EMPTY_FOLDER");
    EXPECT(folder && chdir(folder) == 0);
    for (size_t i = 0; i < 2 * COUNT_OF(spellings); i++) {
        const char *field = i % 2 ? spellings[i / 2] : NULL;
        for (size_t n = 0; n < COUNT_OF(names); n++)
            set_variable(names[n], field && n < 3 ? "overridden" : spellings[i / 2]);
        kernel_named(open_pool(CLPOOL_CONFIG(.cache = field, .trace = field, .allocation_trace = field)),
                     "stir");
    }
    scope_end();
    return 0;
}

TEST(a_word_for_off_never_becomes_a_file) {
    const char *folder = fresh_path("empty");
    const char *file = text_of("%s/file", folder);
    write_file(file, "");
    EXPECT_EQ(unlink(file), 0);
    set_variable("EMPTY_FOLDER", folder);
    EXPECT_TEXT(run_program("turn_files_off"), "");
    EXPECT_EQ(rmdir(folder), 0);
}

TEST(a_bad_value_is_refused_with_its_setting_named) {
    const char *bad[][2] = {{"CLPOOL_BUDGET", "lots"},
                            {"CLPOOL_BUDGET", "-1"},
                            {"CLPOOL_BUDGET", "1,5G"},
                            {"CLPOOL_BUDGET", "1.5"},
                            {"CLPOOL_BUDGET", "1.5.1G"},
                            {"CLPOOL_BUDGET", "0%"},
                            {"CLPOOL_BUDGET", "off"},
                            {"CLPOOL_TIMING", "maybe"},
                            {"CLPOOL_TRIM_DELAY", "0"},
                            {"CLPOOL_BUDGET", "0"},
                            {"CLPOOL_BUDGET", "99999999999T"},
                            {"CLPOOL_RING", "4 pages"},
                            {"CLPOOL_WORKERS", "many"},
                            {"CLPOOL_WORKERS", "100000"},
                            {"CLPOOL_STAGING_BUDGET", "100.5%"},
                            {"CLPOOL_STREAMS", "0"},
                            {"CLPOOL_STREAMS", "65"},
                            {"CLPOOL_STREAMS", "several"},
                            {"CLPOOL_REGISTERED_BUDGET", "half"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        GIVES(CLPOOL_ERROR_ARGUMENT, open_with_variable(bad[i][0], bad[i][1]));
        MENTIONS(bad[i][0]);
        MENTIONS(bad[i][1]);
    }
}

TEST(a_misspelt_word_or_setting_lists_the_valid_ones) {
    GIVES(CLPOOL_ERROR_ARGUMENT, open_with_variable("CLPOOL_DEBUG", "guard,leeks"));
    MENTIONS("leeks");
    MENTIONS("leaks, guard, poison, lent");
    GIVES(CLPOOL_ERROR_ARGUMENT, open_with_variable("CLPOOL_TRANSFER", "pined"));
    MENTIONS("auto, staged, direct, pinned, merged, wrapped");
    GIVES(CLPOOL_ERROR_ARGUMENT, open_with_variable("CLPOOL_BUGDET", "1G"));
    MENTIONS("CLPOOL_BUGDET");
    MENTIONS("CLPOOL_BUDGET");
    OK(open_with_variable("CLPOOL_ROOT", "a build script's own"));
    OK(open_with_variable("CLPOOL_BUDGET", ""));
}

TEST(a_bad_field_is_refused) {
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.debug = 16)));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_WRAPPED + 1)));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.workers = 100000)));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.ring_bytes = 1)));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.device = "gpu")));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.timing = 2)));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.cache = text_of("%05000d", 7))));
    MENTIONS("CLPOOL_CACHE has 5000 bytes");
}

TEST(a_pool_may_have_up_to_64_compute_streams) {
    OK(try_open(CLPOOL_CONFIG(.compute_streams = 64)));
    OK(open_with_variable("CLPOOL_STREAMS", "64"));
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.compute_streams = 65)));
    MENTIONS("compute_streams");
    GIVES(CLPOOL_ERROR_ARGUMENT, try_open(CLPOOL_CONFIG(.compute_streams = (1ULL << 32) + 1)));
    GIVES(CLPOOL_ERROR_ARGUMENT, open_with_variable("CLPOOL_STREAM", "2"));
    MENTIONS("CLPOOL_STREAMS");
}

TEST(rings_and_workers_stay_within_their_settings) {
    enum { BYTES = 24 << 20 };
    const void *data = noise(BYTES, 1);
    for (uint32_t workers = 1; workers <= 4; workers += 3) {
        set_variable("CLPOOL_RING", text_of("%uM", 2 * workers));
        set_variable("CLPOOL_WORKERS", text_of("%u", workers));
        clpool_pool *pool = open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_STAGED));
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UCHAR, BYTES);
        OK(clpool_upload(buffer, 0, LENT(data, BYTES), NULL, NULL, ERR));
        EXPECT_HOLDS(buffer, data);
        EXPECT_WITHIN(stats_of(pool).workers, 1, workers - 1);
        EXPECT_WITHIN(stats_of(pool).ring_bytes, 1, 3 * (2 * MIB * workers) - 1);
    }
}

TEST(the_direct_path_pins_nothing_for_lent_memory) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_DIRECT));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    OK(clpool_upload(buffer, 0, LENT(words(1), WORDS), NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, words(1));
    EXPECT_EQ(stats_of(pool).ring_bytes + stats_of(pool).staging_reserved_bytes, 0);
}
