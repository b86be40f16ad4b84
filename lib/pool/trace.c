#include "lib/pool/trace.h"

#include "lib/base/clock.h"
#include "lib/base/host_alloc.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { BUFFER_BYTES = 256 * 1024, LONGEST_ENTRIES = 16 * 1024, MOST_TRIES = 10000 };

/* This belongs to the writer's thread while that runs. */
struct trace {
    struct timing_log *log;
    pthread_t writer;
    int file;
    int failure; /* This is the first errno. */
    uint64_t started_at;
    uint64_t device_to_host; /* This is added to the device's clock. It is 0 until it is known. */
    struct memory_levels shown;
    bool is_named[MOST_STREAMS * LANES_PER_STREAM];
    struct text pending;
    char path[PATH_MAX];
    char buffer[BUFFER_BYTES];
};

/* ---- Entries ---- */

static void flush(struct trace *trace) {
    for (size_t done = 0; done < trace->pending.length && !trace->failure;) {
        ssize_t written = write(trace->file, trace->buffer + done, trace->pending.length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            trace->failure = errno;
    }
    trace->pending = text_into(trace->buffer, sizeof trace->buffer);
}

/* Times are in microseconds. They are written without %f, whose decimal point follows the locale. */
static void add_time(struct trace *trace, const char *key, uint64_t time) {
    text_add(&trace->pending, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time / 1000, time % 1000);
}

static void begin_entry(struct trace *trace, char phase, uint32_t lane, const char *name) {
    text_add(&trace->pending, ",\n{\"ph\":\"%c\",\"pid\":1,\"tid\":%" PRIu32 ",\"name\":", phase, lane + 1);
    text_add_json(&trace->pending, name);
}

static void add_counters(struct trace *trace, struct memory_levels levels, uint64_t at) {
    uint64_t time = larger(at, trace->started_at) - trace->started_at;
    begin_entry(trace, 'C', 0, "device memory");
    add_time(trace, "ts", time);
    text_add(&trace->pending, ",\"args\":{\"live\":%" PRIu64 ",\"cached\":%" PRIu64 "}}", levels.live,
             levels.cached);
    begin_entry(trace, 'C', 0, "pinned memory");
    add_time(trace, "ts", time);
    text_add(&trace->pending, ",\"args\":{\"staging\":%" PRIu64 ",\"rings\":%" PRIu64 "}}", levels.staging,
             levels.rings);
    trace->shown = levels;
}

/* Returns the number of the entry's lane, which it names at its first use. */
static uint32_t open_lane(struct trace *trace, const struct timing *entry) {
    static const char *const names[LANES_PER_STREAM] = {"upload", "compute", "download"};
    uint32_t lane = entry->stream * LANES_PER_STREAM + entry->lane;
    ASSERT(lane < COUNT_OF(trace->is_named));
    if (!trace->is_named[lane]) {
        trace->is_named[lane] = true;
        begin_entry(trace, 'M', lane, "thread_name");
        text_add(&trace->pending, ",\"args\":{\"name\":\"%s %" PRIu32 "\"}}", names[entry->lane],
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
    text_add(&trace->pending, ",\"cat\":\"%s\",\"args\":{\"bytes\":%" PRIu64 "}}", entry->kind, entry->bytes);
}

static void add_timing(struct trace *trace, const struct timing *entry) {
    if (entry->kind && entry->times.started <= entry->times.ended)
        add_command(trace, entry);
    if (memcmp(&entry->levels, &trace->shown, sizeof trace->shown) != 0)
        add_counters(trace, entry->levels, entry->logged_at);
    if (trace->pending.length > BUFFER_BYTES - LONGEST_ENTRIES)
        flush(trace);
}

static void add_preamble(struct trace *trace, const char *title) {
    text_add(&trace->pending,
             "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":");
    text_add_json(&trace->pending, title);
    text_add(&trace->pending, "}}");
    add_counters(trace, (struct memory_levels){0}, trace->started_at);
}

static void *write_until_closed(void *argument) {
    struct trace *trace = argument;
    struct timing_log *log = trace->log;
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

/* ---- The file ---- */

static bool name_file(struct trace *trace, const char *path, unsigned number) {
    const char *slash = strrchr(path, '/');
    const char *extension = strrchr(slash ? slash : path, '.');
    struct text name = text_into(trace->path, sizeof trace->path);
    if (number == 1)
        text_add(&name, "%s", path);
    else if (extension)
        text_add(&name, "%.*s.%u%s", (int)(extension - path), path, number, extension);
    else
        text_add(&name, "%s.%u", path, number);
    return name.length < name.capacity;
}

/* Returns an errno, or 0. */
static int open_file(struct trace *trace, const char *path, unsigned number) {
    for (unsigned last = number + MOST_TRIES; number < last; number++) {
        if (!name_file(trace, path, number))
            return ENAMETOOLONG;
        trace->file = open(trace->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
        if (trace->file < 0)
            return errno;
        if (flock(trace->file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
            if (ftruncate(trace->file, 0) != 0 &&
                errno != EINVAL) /* A pipe cannot be cut, and need not be. */
                trace->failure = errno;
            return 0;
        }
        close(trace->file);
    }
    return EBUSY;
}

static clpool_status refuse(const struct trace *trace, const char *reason, clpool_error *error) {
    return FAIL(error, CLPOOL_ERROR_FILE, "the trace cannot be written to %.2048s: %s", trace->path, reason);
}

static clpool_status begin_writing(struct trace *trace, const char *title, const char *path, unsigned number,
                                   clpool_error *error) {
    int failure = open_file(trace, path, number);
    if (failure)
        return refuse(trace, strerror(failure), error);
    trace->started_at = clock_now();
    trace->pending = text_into(trace->buffer, sizeof trace->buffer);
    add_preamble(trace, title);
    if (thread_start(&trace->writer, "clpool-trace", write_until_closed, trace))
        return CLPOOL_OK;
    close(trace->file);
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY, "the system will not start the trace's thread");
}

clpool_status trace_start(struct timing_log *log, const char *title, const char *path,
                          bool is_from_environment, struct trace **started, clpool_error *error) {
    static atomic_uint taken_from_environment;
    struct trace *trace = host_alloc(sizeof *trace);
    if (!trace)
        return FAIL_HOST_MEMORY(error, "the trace");
    trace->log = log;
    unsigned number = is_from_environment ? atomic_fetch_add(&taken_from_environment, 1) + 1 : 1;
    clpool_status status = begin_writing(trace, title, path, number, error);
    if (status == CLPOOL_OK)
        *started = trace;
    else
        host_free(trace);
    return status;
}

clpool_status trace_finish(struct trace *trace, struct memory_levels levels, clpool_error *error) {
    uint64_t dropped = timing_log_close(trace->log);
    pthread_join(trace->writer, NULL);
    add_counters(trace, levels, clock_now());
    text_add(&trace->pending, "\n]}\n");
    flush(trace);
    if (close(trace->file) != 0 && !trace->failure)
        trace->failure = errno;
    clpool_status status = CLPOOL_OK;
    if (trace->failure)
        status = refuse(trace, strerror(trace->failure), error);
    else if (dropped)
        status = FAIL(error, CLPOOL_ERROR_FILE,
                      "the trace in %.2048s lacks %" PRIu64
                      " commands: the file was too slow, or memory too short",
                      trace->path, dropped);
    host_free(trace);
    return status;
}
