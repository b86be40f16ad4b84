/* Where the memory is: in a refusal's message, in the statistics, and in a trace of allocations. */
#include "tests/support/crowd.h"
#include "tests/support/json.h"
#include "tests/support/suite.h"

static clpool_buffer *labelled(clpool_pool *pool, const char *label, uint64_t bytes) {
    clpool_buffer *buffer;
    OK(clpool_buffer_acquire(pool, CLPOOL_UCHAR, bytes, 0, label, &buffer, ERR));
    return keep(buffer);
}

static void expect_holders(clpool_pool *pool, const char *name, const char *expected) {
    char *text = scratch(MIB);
    OK(clpool_pool_stats_json(pool, text, MIB, NULL, ERR));
    note("%s", text);
    EXPECT(json_equal(json_object_get(parsed(text), name), parsed(expected)));
}

TEST(a_refusal_says_where_the_memory_is_and_names_the_five_largest_holders) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 8 * MIB));
    const char *labels[] = {"least", "e", "d", NULL, "line\nbreak", "weights", "weights"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        labelled(pool, labels[i], (16 * KIB << (i < 5 ? i : 5)) - 1);
    clpool_buffer *idle = labelled(pool, "idle", MIB);
    clpool_buffer *busy = labelled(pool, "busy", 2 * MIB);
    OK(touch(busy, behind(shut_gate(pool), NULL), NULL));
    clpool_release(idle);
    clpool_release(busy);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY, try_acquire(pool, 7 * MIB, 0));
    EXPECT_TEXT(
        last_error.message,
        "out of device memory: 7340032 bytes are wanted; of the budget of 8388608, 1556473 are held, 7 "
        "wasted, "
        "1048576 cached and 2097152 in flight. The largest holders: weights (1048574 bytes), line\\x0abreak "
        "(262143 bytes), (no label) (131071 bytes), d (65535 bytes), e (32767 bytes)");
}

TEST(a_refusal_of_staging_memory_names_its_holders) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.staging_budget = 4 * MIB));
    region made;
    for (int i = 0; i < 3; i++) {
        OK(clpool_staging_acquire(pool, CLPOOL_UCHAR, MIB, 0, i ? "frames" : "audio", &made.handle,
                                  &made.address, ERR));
        keep(made.handle);
    }
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY,
          clpool_staging_acquire(pool, CLPOOL_UCHAR, 2 * MIB, 0, NULL, &made.handle, &made.address, ERR));
    MENTIONS("The largest holders: frames (2097152 bytes), audio (1048576 bytes)");
}

TEST(the_json_lists_holders_now_and_at_the_peak) {
    clpool_pool *pool = open_pool(NULL);
    expect_holders(pool, "peak_holders", "[]");
    clpool_release(labelled(pool, "early", 500));
    clpool_buffer *first = labelled(pool, "grid", 300);
    clpool_buffer *second = labelled(pool, "grid", 300);
    clpool_buffer *nameless = labelled(pool, NULL, 50);
    clpool_release(labelled(pool, "spike", 1000));
    clpool_release(first);
    clpool_release(nameless);
    labelled(pool, "late", 400);
    new_view(second, 0, 0, 1);
    clpool_release(second);
    expect_holders(pool, "holders",
                   "[{\"label\": \"late\", \"bytes\": 400}, {\"label\": \"grid\", \"bytes\": 300}]");
    expect_holders(pool, "peak_holders",
                   "[{\"label\": \"spike\", \"bytes\": 1000}, {\"label\": \"grid\", \"bytes\": 600}, "
                   "{\"label\": null, \"bytes\": 50}]");
}

TEST(thousands_of_passing_labels_leave_the_holders_right) {
    clpool_pool *pool = open_pool(NULL);
    labelled(pool, "lasting", 10);
    clpool_release(labelled(pool, "spike", 1000));
    for (int i = 0; i < 5000; i++)
        clpool_release(labelled(pool, text_of("request %d", i), 100));
    expect_holders(pool, "holders", "[{\"label\": \"lasting\", \"bytes\": 10}]");
    expect_holders(pool, "peak_holders",
                   "[{\"label\": \"spike\", \"bytes\": 1000}, {\"label\": \"lasting\", \"bytes\": 10}]");
}

TEST(the_allocation_trace_has_buffers_and_temporaries_but_no_views_or_moves) {
    const char *path = fresh_path("allocations.txt");
    clpool_pool *pool =
        open_pool(CLPOOL_CONFIG(.allocation_trace = path, .budget = MIB, .spill_budget = 4 * MIB));
    clpool_buffer *first = buffer_of_words(pool, words(1));
    clpool_buffer *view = new_view(first, 0, 0, 1);
    clpool_release(first);
    labelled(pool, NULL, MIB);
    clpool_release(view);
    /* A copied source takes a temporary on every device. */
    OK(LAUNCH(kernel_named(pool, "stir"), GROUP, NULL, NULL, host_arg(CLPOOL_READ, words(1), GROUP),
              UINT_ARG(1)));
    OK(clpool_pool_close(pool, ERR));
    EXPECT_TEXT(read_file(path), "a 0 393216\na 1 1048576\nf 0\na 2 256\nf 2\n");
}

TEST(a_long_allocation_trace_is_whole) {
    const char *path = fresh_path("allocations.txt");
    shared_context(); /* This may open a pool, which would take the file's name. */
    set_variable("CLPOOL_TRACE_ALLOCATIONS", path);
    clpool_pool *pool = open_pool(NULL);
    char *expected = scratch(MIB);
    for (int i = 0, length = 0; i < 30000; i++) {
        clpool_release(labelled(pool, NULL, (uint64_t)i % 7));
        length += sprintf(expected + length, "a %d %d\nf %d\n", i, i % 7, i);
    }
    OK(clpool_pool_close(pool, ERR));
    EXPECT_BYTES(read_file(path), expected, strlen(expected) + 1);
}

TEST(an_allocation_trace_that_cannot_be_written_is_an_error) {
    clpool_pool *pool;
    GIVES(CLPOOL_ERROR_FILE, clpool_pool_open(CLPOOL_CONFIG(.context = shared_context(),
                                                            .allocation_trace = temp_path("no/such/file")),
                                              &pool, ERR));
    MENTIONS("no/such/file");
    OK(clpool_pool_open(CLPOOL_CONFIG(.context = shared_context(), .allocation_trace = "/dev/full"), &pool,
                        ERR));
    labelled(keep(pool), NULL, 1);
    GIVES(CLPOOL_ERROR_FILE, clpool_pool_close(pool, ERR));
    MENTIONS("/dev/full");
}
