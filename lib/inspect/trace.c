#include "lib/inspect/trace.h"

#include "lib/base/host_alloc.h"
#include "lib/device/event.h"
#include "lib/inspect/statistics.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { BUFFER_BYTES = 256 * 1024, LONGEST_ENTRIES = 16 * 1024, MOST_TRIES = 10000 };

/* Under the schedule lock. */
struct trace {
    struct observer observer;
    struct pool *pool;
    int file;
    int failure; /* the first errno */
    uint64_t started_at;
    uint64_t device_to_host; /* added to the device's clock; 0 until known */
    clpool_stats shown;
    struct text pending;
    char path[PATH_MAX];
    char buffer[BUFFER_BYTES];
};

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

/* In microseconds, and without %f, whose decimal point follows the locale. */
static void add_time(struct trace *trace, const char *key, uint64_t time) {
    text_add(&trace->pending, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time / 1000, time % 1000);
}

static void begin_entry(struct trace *trace, char phase, uint32_t lane, const char *name) {
    text_add(&trace->pending, ",\n{\"ph\":\"%c\",\"pid\":1,\"tid\":%" PRIu32 ",\"name\":", phase, lane + 1);
    text_add_json(&trace->pending, name);
}

static void add_counters(struct trace *trace, bool always) {
    clpool_stats now = statistics_read(trace->pool);
    const clpool_stats *shown = &trace->shown;
    if (!always && now.live_bytes == shown->live_bytes && now.cached_bytes == shown->cached_bytes &&
        now.staging_live_bytes == shown->staging_live_bytes && now.ring_bytes == shown->ring_bytes)
        return;
    uint64_t time = clock_now() - trace->started_at;
    begin_entry(trace, 'C', 0, "device memory");
    add_time(trace, "ts", time);
    text_add(&trace->pending, ",\"args\":{\"live\":%" PRIu64 ",\"cached\":%" PRIu64 "}}", now.live_bytes,
             now.cached_bytes);
    begin_entry(trace, 'C', 0, "pinned memory");
    add_time(trace, "ts", time);
    text_add(&trace->pending, ",\"args\":{\"staging\":%" PRIu64 ",\"rings\":%" PRIu64 "}}",
             now.staging_live_bytes, now.ring_bytes);
    trace->shown = now;
}

static void add_command(struct observer *observer, const struct step *step, cl_event event, uint64_t bytes) {
    struct trace *trace = CONTAINER_OF(observer, struct trace, observer);
    struct event_times times;
    if (step->command.kind != COMMAND_MARKER && event_read_times(event, &times) &&
        times.started <= times.ended) {
        if (!trace->device_to_host)
            trace->device_to_host = step->issued_at - times.queued;
        const char *kind = command_name(&step->command);
        begin_entry(trace, 'X', step->queue, step->name[0] ? step->name : kind);
        add_time(trace, "ts",
                 larger(times.started + trace->device_to_host, trace->started_at) - trace->started_at);
        add_time(trace, "dur", times.ended - times.started);
        text_add(&trace->pending, ",\"cat\":\"%s\",\"args\":{\"bytes\":%" PRIu64 "}}", kind, bytes);
    }
    add_counters(trace, false);
    if (trace->pending.length > BUFFER_BYTES - LONGEST_ENTRIES)
        flush(trace);
}

static void add_preamble(struct trace *trace) {
    static const char *const queue_names[] = {"upload", "compute", "download"};
    const struct pool *pool = trace->pool;
    text_add(&trace->pending,
             "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":");
    text_add_json(&trace->pending, pool->label ? pool->label : pool->device.info.name);
    text_add(&trace->pending, "}}");
    for (uint32_t queue = 0; queue < COUNT_OF(queue_names); queue++) {
        begin_entry(trace, 'M', queue, "thread_name");
        text_add(&trace->pending, ",\"args\":{\"name\":\"%s\"}}", queue_names[queue]);
    }
    add_counters(trace, true);
}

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
            if (ftruncate(trace->file, 0) != 0 && errno != EINVAL) /* a pipe cannot be cut, and need not be */
                trace->failure = errno;
            return 0;
        }
        close(trace->file);
    }
    return EBUSY;
}

static clpool_status refuse(const struct trace *trace, int failure, clpool_error *error) {
    return FAIL(error, CLPOOL_ERROR_FILE, "the trace cannot be written to %.2048s: %s", trace->path,
                strerror(failure));
}

clpool_status trace_start(struct pool *pool, const char *path, bool from_environment, clpool_error *error) {
    static atomic_uint taken_from_environment;
    struct trace *trace = host_alloc(sizeof *trace);
    if (!trace)
        return FAIL_HOST_MEMORY(error, "the trace");
    int failure =
        open_file(trace, path, from_environment ? atomic_fetch_add(&taken_from_environment, 1) + 1 : 1);
    if (failure) {
        clpool_status status = refuse(trace, failure, error);
        host_free(trace);
        return status;
    }
    trace->observer.command_ended = add_command;
    trace->pool = pool;
    trace->started_at = clock_now();
    trace->pending = text_into(trace->buffer, sizeof trace->buffer);
    add_preamble(trace);
    scheduler_lock(&pool->scheduler);
    pool->scheduler.observer = &trace->observer;
    scheduler_unlock(&pool->scheduler);
    return CLPOOL_OK;
}

clpool_status trace_finish(struct pool *pool, clpool_error *error) {
    scheduler_lock(&pool->scheduler);
    struct observer *observer = pool->scheduler.observer;
    pool->scheduler.observer = NULL;
    scheduler_unlock(&pool->scheduler);
    if (!observer)
        return CLPOOL_OK;
    struct trace *trace = CONTAINER_OF(observer, struct trace, observer);
    add_counters(trace, true);
    text_add(&trace->pending, "\n]}\n");
    flush(trace);
    if (close(trace->file) != 0 && !trace->failure)
        trace->failure = errno;
    clpool_status status = trace->failure ? refuse(trace, trace->failure, error) : CLPOOL_OK;
    host_free(trace);
    return status;
}
