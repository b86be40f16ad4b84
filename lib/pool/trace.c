#include "lib/pool/trace.h"

#include "lib/base/clock.h"
#include "lib/base/host_alloc.h"
#include "lib/pool/trace_file.h"

#include <inttypes.h>
#include <string.h>

/* This belongs to the writer's thread while that runs. */
struct trace {
    struct timing_log *log;
    const char *title;
    uint64_t started_at;
    uint64_t device_to_host; /* This is added to the device's clock. It is 0 until it is known. */
    struct memory_levels shown;
    bool is_named[MOST_STREAMS * ROLES];
    struct trace_file file;
};

/* ---- Entries ---- */

/* Times are in microseconds. They are written without %f, whose decimal point follows the locale. */
static void add_time(struct trace *trace, const char *key, uint64_t time) {
    text_add(&trace->file.pending, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time / 1000, time % 1000);
}

static void begin_entry(struct trace *trace, char phase, uint32_t lane, const char *name) {
    text_add(&trace->file.pending, ",\n{\"ph\":\"%c\",\"pid\":1,\"tid\":%" PRIu32 ",\"name\":", phase,
             lane + 1);
    text_add_json(&trace->file.pending, name);
}

static void add_counters(struct trace *trace, struct memory_levels levels, uint64_t at) {
    uint64_t time = larger(at, trace->started_at) - trace->started_at;
    begin_entry(trace, 'C', 0, "device memory");
    add_time(trace, "ts", time);
    text_add(&trace->file.pending, ",\"args\":{\"live\":%" PRIu64 ",\"cached\":%" PRIu64 "}}", levels.live,
             levels.cached);
    begin_entry(trace, 'C', 0, "pinned memory");
    add_time(trace, "ts", time);
    text_add(&trace->file.pending, ",\"args\":{\"staging\":%" PRIu64 ",\"rings\":%" PRIu64 "}}",
             levels.staging, levels.rings);
    if (levels.spilled != trace->shown.spilled) {
        begin_entry(trace, 'C', 0, "spilled memory");
        add_time(trace, "ts", time);
        text_add(&trace->file.pending, ",\"args\":{\"spilled\":%" PRIu64 "}}", levels.spilled);
    }
    trace->shown = levels;
}

/* Returns the number of the entry's lane, which it names at its first use. */
static uint32_t open_lane(struct trace *trace, const struct timing *entry) {
    static const char *const names[ROLES] = {"upload", "compute", "download"};
    uint32_t lane = entry->stream * ROLES + entry->role;
    ASSERT(lane < COUNT_OF(trace->is_named));
    if (!trace->is_named[lane]) {
        trace->is_named[lane] = true;
        begin_entry(trace, 'M', lane, "thread_name");
        text_add(&trace->file.pending, ",\"args\":{\"name\":\"%s %" PRIu32 "\"}}", names[entry->role],
                 entry->stream + 1);
    }
    return lane;
}

static void add_command(struct trace *trace, const struct timing *entry) {
    const struct event_times *times = &entry->times;
    if (!trace->device_to_host)
        trace->device_to_host = entry->issued_at - times->queued;
    begin_entry(trace, 'X', open_lane(trace, entry), entry->name[0] ? entry->name : entry->kind);
    add_time(trace, "ts",
             larger(times->started + trace->device_to_host, trace->started_at) - trace->started_at);
    add_time(trace, "dur", times->ended - times->started);
    text_add(&trace->file.pending, ",\"cat\":\"%s\",\"args\":{\"bytes\":%" PRIu64 "}}", entry->kind,
             entry->bytes);
}

static void add_timing(struct trace *trace, const struct timing *entry) {
    if (entry->kind)
        add_command(trace, entry);
    if (memcmp(&entry->levels, &trace->shown, sizeof trace->shown) != 0)
        add_counters(trace, entry->levels, entry->logged_at);
    trace_file_make_room(&trace->file);
}

static void add_preamble(struct trace *trace) {
    text_add(&trace->file.pending,
             "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":");
    text_add_json(&trace->file.pending, trace->title);
    text_add(&trace->file.pending, "}}");
    add_counters(trace, (struct memory_levels){0}, trace->started_at);
}

static void *write_until_closed(void *argument) {
    struct trace *trace = argument;
    struct timing_log *log = trace->log;
    add_preamble(trace);
    for (bool is_open = true; is_open;) {
        uint32_t seen = event_count_read(&log->filled);
        struct timing *entries;
        is_open = timing_log_take(log, &entries);
        for (struct timing *next; entries; entries = next) {
            next = entries->next;
            add_timing(trace, entries);
            scratch_give(log->scratch, entries);
        }
        if (is_open)
            event_count_sleep(&log->filled, seen, NO_DEADLINE);
    }
    return NULL;
}

/* ---- Beginning and end ---- */

clpool_status trace_start(struct timing_log *log, const char *title, const char *path,
                          bool is_from_environment, struct trace **started, clpool_error *error) {
    static atomic_uint taken_from_environment;
    struct trace *trace = host_alloc(sizeof *trace);
    if (!trace)
        return FAIL_HOST_MEMORY(error, "the trace");
    trace->log = log;
    trace->title = title;
    trace->started_at = clock_now();
    clpool_status status =
        trace_file_start(&trace->file, path, is_from_environment ? &taken_from_environment : NULL,
                         write_until_closed, trace, error);
    if (status == CLPOOL_OK)
        *started = trace;
    else
        host_free(trace);
    return status;
}

clpool_status trace_finish(struct trace *trace, struct memory_levels levels, clpool_error *error) {
    uint64_t dropped = timing_log_close(trace->log);
    pthread_join(trace->file.writer, NULL);
    add_counters(trace, levels, clock_now());
    text_add(&trace->file.pending, "\n]}\n");
    clpool_status status = trace_file_close(&trace->file, dropped, "commands", error);
    host_free(trace);
    return status;
}
