/* Statistics as structs and as JSON, and the validator. */
#include "tests/support/json.h"
#include "tests/support/suite.h"

/* Leaves two classes: 4 KiB with a live and a cached block, and 1 MiB with a live one. */
static clpool_pool *pool_with_history(const char *label) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.label = label, .budget = 64 * MIB));
    clpool_buffer *first = new_buffer(pool, CLPOOL_UCHAR, 4096);
    clpool_buffer *second = new_buffer(pool, CLPOOL_UCHAR, 4096);
    clpool_buffer *large = new_buffer(pool, CLPOOL_UCHAR, MIB - 7);
    clpool_release(first);
    clpool_release(second);
    clpool_buffer *small = new_buffer(pool, CLPOOL_UCHAR, 4000);
    OK(clpool_upload(large, 0, COPIED(words(1), 3000), NULL, NULL, ERR));
    OK(clpool_copy(small, 0, large, 0, 500, NULL, NULL, ERR));
    OK(clpool_download(INTO(scratch(200), 200), small, 0, NULL, NULL, ERR));
    finish(pool);
    return pool;
}

static char *json_of(clpool_pool *pool) {
    uint64_t length = 0;
    OK(clpool_pool_stats_json(pool, NULL, 0, &length, ERR));
    char *text = scratch(length + 1);
    OK(clpool_pool_stats_json(pool, text, length + 1, NULL, ERR));
    return text;
}

PATHS_TEST(the_counters_tell_what_happened) {
    clpool_stats stats = stats_of(pool_with_history(NULL));
    EXPECT_EQ(stats.live_bytes, MIB + 4096);
    EXPECT_EQ(stats.cached_bytes, 4096);
    EXPECT_EQ(stats.requested_bytes, MIB - 7 + 4000);
    EXPECT_EQ(stats.peak_reserved_bytes, MIB + 8192);
    EXPECT_EQ(stats.peak_requested_bytes, MIB - 7 + 8192);
    EXPECT(stats.hits == 1 && stats.busy_hits == 0 && stats.misses == 3 && stats.evictions == 0);
    EXPECT(stats.memory_objects_created >= 3);
    EXPECT(stats.operations == 3 && stats.operations_in_flight == 0 && stats.stalls == 0);
    EXPECT(stats.uploaded_bytes == 3000 && stats.downloaded_bytes == 200);
}

TEST(each_class_has_its_own_counters_and_waste) {
    const clpool_class_stats expected[] = {{4096, 1, 1, 96, 1, 2}, {MIB, 1, 0, 7, 0, 1}, {0}};
    clpool_pool *pool = pool_with_history(NULL);
    for (uint32_t capacity = 0; capacity <= 3; capacity++) {
        clpool_class_stats *classes = scratch(4 * sizeof *classes);
        uint32_t count = 0;
        OK(clpool_pool_class_stats(pool, classes, capacity, sizeof *classes, &count, ERR));
        EXPECT_EQ(count, 2);
        EXPECT_BYTES(classes, expected, capacity * sizeof *classes);
        EXPECT_EQ(classes[capacity].class_bytes, 0);
    }
}

#define FIELD(name)                                                                                          \
    { #name, offsetof(clpool_stats, name) }

TEST(the_json_has_every_field_of_the_structs) {
    const struct {
        const char *name;
        size_t offset;
    } fields[] = {FIELD(budget),
                  FIELD(reserved_bytes),
                  FIELD(live_bytes),
                  FIELD(cached_bytes),
                  FIELD(retiring_bytes),
                  FIELD(requested_bytes),
                  FIELD(peak_reserved_bytes),
                  FIELD(peak_requested_bytes),
                  FIELD(hits),
                  FIELD(busy_hits),
                  FIELD(misses),
                  FIELD(evictions),
                  FIELD(staging_live_bytes),
                  FIELD(staging_reserved_bytes),
                  FIELD(ring_bytes),
                  FIELD(memory_objects_created),
                  FIELD(operations),
                  FIELD(operations_in_flight),
                  FIELD(uploaded_bytes),
                  FIELD(downloaded_bytes),
                  FIELD(stalls),
                  FIELD(programs_compiled),
                  FIELD(programs_loaded),
                  FIELD(streams),
                  FIELD(device_allocations),
                  FIELD(moved_bytes),
                  FIELD(spill_budget),
                  FIELD(spilled_bytes),
                  FIELD(spill_reserved_bytes),
                  FIELD(written_back_bytes),
                  FIELD(fetched_bytes),
                  FIELD(bounce_bytes),
                  FIELD(host_bytes),
                  FIELD(registered_budget),
                  FIELD(registered_bytes),
                  FIELD(staged_bytes),
                  FIELD(pinned_bytes),
                  FIELD(wrapped_bytes),
                  FIELD(merged_launches),
                  FIELD(upload_ns),
                  FIELD(kernel_ns),
                  FIELD(download_ns),
                  FIELD(copy_ns)};
    EXPECT_EQ(sizeof(clpool_stats), (COUNT_OF(fields) + 1) * sizeof(uint64_t));
    clpool_pool *pool = pool_with_history(NULL);
    new_region(pool, CLPOOL_UCHAR, 555);
    kernel_named(pool, "add");
    clpool_stats stats = stats_of(pool);
    const json_t *document = parsed(json_of(pool));
    EXPECT_TEXT(text_in(document, "device"), test_device()->name);
    EXPECT_EQ(number_in(document, "workers"), stats.workers);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        note("%s", fields[i].name);
        EXPECT_EQ(number_in(document, fields[i].name),
                  ((const uint64_t *)&stats)[fields[i].offset / sizeof(uint64_t)]);
    }

    const json_t *classes = json_object_get(document, "classes");
    EXPECT_EQ(json_array_size(classes), 2);
    EXPECT(json_equal(json_array_get(classes, 0),
                      parsed("{\"class_bytes\": 4096, \"live_blocks\": 1, \"cached_blocks\": 1,"
                             " \"waste_bytes\": 96, \"hits\": 1, \"misses\": 2}")));
}

TEST(any_label_stays_text_in_the_json) {
    EXPECT_TEXT(text_in(parsed(json_of(pool_with_history(AWKWARD_LABEL))), "label"), AWKWARD_LABEL);
    EXPECT_CONTAINS(text_in(parsed(json_of(pool_with_history(LATIN_1_LABEL))), "label"), "gr");
}

TEST(the_json_is_cut_to_the_room_given_and_outlives_close) {
    clpool_pool *pool = pool_with_history(NULL);
    OK(clpool_pool_close(pool, ERR));
    const char *whole = json_of(pool);
    char cut[] = "????????";
    uint64_t length = 0;
    OK(clpool_pool_stats_json(pool, cut, 6, &length, ERR));
    EXPECT_EQ(length, strlen(whole));
    EXPECT_BYTES(cut, whole, 5);
    EXPECT_BYTES(cut + 5, "\0??", 4);
    EXPECT_EQ(number_in(parsed(whole), "operations"), 3);
    EXPECT_EQ(number_in(parsed(whole), "reserved_bytes"), 0);
}

typedef struct observed {
    clpool_pool *pool;
    atomic_int working;
} observed;

static void work_or_look(unsigned index, void *shared) {
    observed *scene = shared;
    if (index == 0) {
        for (uint64_t since = now_ns(); scene->working; pause_or_fail("the workers' end", since)) {
            clpool_stats stats = stats_of(scene->pool);
            EXPECT(stats.requested_bytes <= stats.live_bytes && stats.reserved_bytes <= stats.budget);
            OK(clpool_pool_validate(scene->pool, ERR));
            OK(clpool_leak_report(scene->pool, 0, NULL, 0, NULL, ERR));
        }
        return;
    }
    const uint32_t *data = words(index);
    for (uint32_t round = 0; round < 400; round++) {
        uint64_t count = 1 + data[round] % WORDS;
        clpool_buffer *buffer = new_buffer(scene->pool, CLPOOL_UINT, count);
        OK(clpool_upload(buffer, 0, LENT(data, count), CLPOOL_SUBMIT(.label = "round"), NULL, ERR));
        clpool_release(buffer);
    }
    scene->working--;
}

PATHS_TEST(the_accounts_balance_while_other_threads_work) {
    observed scene = {open_pool(CLPOOL_CONFIG(.budget = 4 * WORD_BYTES)), 2};
    run_threads(3, work_or_look, &scene);
    EXPECT_EQ(stats_of(scene.pool).operations, 800);
}
