/* CLPOOL_TRACE: a timeline in the Chrome trace format, which Perfetto reads. */
#include <stdlib.h>

#include "tests/support/crowd.h"
#include "tests/support/json.h"
#include "tests/support/suite.h"

static const json_t *events_in(const char *path) {
    const json_t *document = parsed(read_file(path));
    const json_t *events = json_is_array(document) ? document : json_object_get(document, "traceEvents");
    EXPECT(json_is_array(events));
    return events;
}

static bool is_slice_of(const json_t *event, const char *label) {
    return strcmp(text_in(event, "ph"), "X") == 0 &&
           (strstr(text_in(event, "name"), label) ||
            strstr(text_in(json_object_get(event, "args"), "label"), label));
}

static const char *lane_of(const json_t *events, const json_t *slice) {
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        if (strcmp(text_in(event, "name"), "thread_name") == 0 &&
            number_in(event, "pid") == number_in(slice, "pid") &&
            number_in(event, "tid") == number_in(slice, "tid"))
            return text_in(json_object_get(event, "args"), "name");
    }
    return "";
}

/* From the first start to the last end of the slices that have a label, in microseconds. */
typedef struct span {
    size_t slices;
    double start;
    double end;
} span;

static span span_of(const json_t *events, const char *label, const char *lane) {
    span found = {0};
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        if (!is_slice_of(event, label) || !strstr(lane_of(events, event), lane))
            continue;
        double start = number_in(event, "ts");
        double end = start + number_in(event, "dur");
        EXPECT(start >= 0 && end >= start);
        found.start = found.slices++ && found.start < start ? found.start : start;
        found.end = found.end > end ? found.end : end;
    }
    note("\"%s\" in lane \"%s\"", label, lane);
    EXPECT(found.slices > 0);
    return found;
}

static bool some_counter_reaches(const json_t *events, double value) {
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        json_t *series = strcmp(text_in(event, "ph"), "C") == 0 ? json_object_get(event, "args") : NULL;
        for (void *at = json_object_iter(series); at; at = json_object_iter_next(series, at))
            if (json_number_value(json_object_iter_value(at)) == value)
                return true;
    }
    return false;
}

PATHS_TEST(a_trace_has_a_lane_for_each_queue_and_memory_counters) {
    const char *path = fresh_path("träce file.json");
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.trace = path));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    uint32_t *data = words(1);
    OK(clpool_upload(buffer, 0, LENT(data, WORDS), CLPOOL_SUBMIT(.label = "<send>"), NULL, ERR));
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, CLPOOL_SUBMIT(.label = "<work>"), NULL, buffer_arg(buffer),
              UINT_ARG(1)));
    OK(clpool_download(INTO(data, WORDS), buffer, 0, CLPOOL_SUBMIT(.label = "<fetch>"), NULL, ERR));
    OK(clpool_pool_close(pool, ERR));
    EXPECT_BYTES(data, stirred(words(1), 1), WORD_BYTES);

    const json_t *events = events_in(path);
    span send = span_of(events, "<send>", "upload");
    span work = span_of(events, "<work>", "compute");
    span fetch = span_of(events, "<fetch>", "download");
    EXPECT(send.start <= work.start && work.start <= fetch.start && work.end > work.start);
    EXPECT(some_counter_reaches(events, WORD_BYTES));
}

PATHS_TEST(a_launch_with_host_arrays_shows_in_all_three_lanes) {
    const char *path = fresh_path("trace.json");
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.trace = path));
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, CLPOOL_SUBMIT(.label = "<batch>"), NULL,
              host_arg(CLPOOL_READ_WRITE, words(1), WORDS), UINT_ARG(1)));
    OK(clpool_pool_close(pool, ERR));
    const json_t *events = events_in(path);
    EXPECT(span_of(events, "<batch>", "upload").start <= span_of(events, "<batch>", "compute").start);
    EXPECT(span_of(events, "<batch>", "compute").start <= span_of(events, "<batch>", "download").start);
}

TEST(any_label_stays_text_in_a_long_trace) {
    enum { ROUNDS = 3000 };
    const char *path = fresh_path("trace.json");
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.trace = path, .label = AWKWARD_LABEL));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, 1);
    for (int round = 0; round < ROUNDS; round++)
        OK(touch(buffer, CLPOOL_SUBMIT(.label = round % 2 ? AWKWARD_LABEL : LATIN_1_LABEL), NULL));
    OK(clpool_pool_close(pool, ERR));
    EXPECT_EQ(span_of(events_in(path), AWKWARD_LABEL, "").slices, ROUNDS / 2);
}

TEST(a_second_pool_with_the_same_file_gets_a_numbered_one) {
    const char *stem = fresh_path("trace");
    const char *labels[] = {"<first>", "<second>"};
    clpool_pool *pools[2];
    for (int i = 0; i < 2; i++) {
        pools[i] = open_pool(CLPOOL_CONFIG(.trace = text_of("%s.json", stem)));
        OK(touch(new_buffer(pools[i], CLPOOL_UINT, 1), CLPOOL_SUBMIT(.label = labels[i]), NULL));
    }
    for (int i = 0; i < 2; i++)
        OK(clpool_pool_close(pools[i], ERR));
    EXPECT_EQ(span_of(events_in(text_of("%s.json", stem)), labels[0], "").slices, 1);
    EXPECT_EQ(span_of(events_in(text_of("%s.2.json", stem)), labels[1], "").slices, 1);
}

TEST(a_pool_with_no_work_writes_a_valid_trace) {
    const char *path = fresh_path("trace.json");
    write_file(path, text_of("%0*d", 100000, 0));
    OK(clpool_pool_close(open_pool(CLPOOL_CONFIG(.trace = path)), ERR));
    EXPECT(some_counter_reaches(events_in(path), 0));
}

TEST(a_trace_that_cannot_be_written_is_refused_by_name) {
    const char *path = fresh_path("no such folder/trace.json");
    clpool_pool *pool = NULL;
    GIVES(CLPOOL_ERROR_FILE,
          clpool_pool_open(CLPOOL_CONFIG(.context = shared_context(), .trace = path), &pool, ERR));
    MENTIONS(path);
}

PROGRAM(exit_while_tracing) {
    clpool_pool *pool = NULL;
    OK(clpool_pool_open(NULL, &pool, ERR));
    OK(touch(new_buffer(pool, CLPOOL_UINT, 1), CLPOOL_SUBMIT(.label = "<last words>"), NULL));
    finish(pool);
    return EXIT_SUCCESS;
}

TEST(a_trace_is_complete_at_exit_with_no_close_and_no_rebuild) {
    const char *path = fresh_path("trace.json");
    set_variable("CLPOOL_TRACE", path);
    EXPECT_TEXT(run_program("exit_while_tracing"), "");
    EXPECT_EQ(span_of(events_in(path), "<last words>", "").slices, 1);
}

TEST(the_timeline_shows_spills_and_moves) {
    const char *path = fresh_path("trace.json");
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.trace = path, .budget = 9 * MIB, .spill_budget = 8 * MIB));
    crowd all = crowd_in_one_slab(pool, 8, MIB);
    thin_out(all, 8);
    OK(clpool_pool_trim(pool, 0, ERR));
    OK(try_acquire(pool, 9 * MIB, 0));
    expect_intact(all);
    OK(clpool_pool_close(pool, ERR));
    const json_t *events = events_in(path);
    EXPECT(span_of(events, "move", "compute").end <= span_of(events, "write-back", "download").start);
    EXPECT(span_of(events, "write-back", "download").end <= span_of(events, "fetch", "upload").start);
    EXPECT_CONTAINS(read_file(path), "\"spilled\":9437184");
}
