#include "lib/pool/allocation_trace.h"

#include "lib/base/clock.h"
#include "lib/base/host_alloc.h"
#include "lib/pool/trace_file.h"

#include <inttypes.h>

struct allocation_trace {
    struct allocation_log *log;
    struct spin *lock;
    struct trace_file file;
};

static void write_page(struct trace_file *file, const struct allocation_page *page) {
    for (size_t i = 0; i < page->count; i++) {
        if (page->entries[i].bytes == ALLOCATION_ENDS)
            text_add(&file->pending, "f %" PRIu64 "\n", page->entries[i].number);
        else
            text_add(&file->pending, "a %" PRIu64 " %" PRIu64 "\n", page->entries[i].number,
                     page->entries[i].bytes);
        trace_file_make_room(file);
    }
}

static void *write_until_closed(void *argument) {
    struct allocation_trace *trace = argument;
    struct allocation_log *log = trace->log;
    for (bool is_open = true; is_open;) {
        uint32_t seen = event_count_read(&log->filled);
        spin_lock(trace->lock);
        struct allocation_page *page = allocation_log_take(log);
        is_open = log->is_open;
        spin_unlock(trace->lock);
        for (struct allocation_page *next; page; page = next) {
            next = page->next;
            write_page(&trace->file, page);
            host_free(page);
        }
        if (is_open)
            event_count_sleep(&log->filled, seen, NO_DEADLINE);
    }
    return NULL;
}

clpool_status allocation_trace_start(struct allocation_log *log, struct spin *lock, const char *path,
                                     bool is_from_environment, struct allocation_trace **started,
                                     clpool_error *error) {
    static atomic_uint taken_from_environment;
    struct allocation_trace *trace = host_alloc(sizeof *trace);
    if (!trace)
        return FAIL_HOST_MEMORY(error, "the trace");
    trace->log = log;
    trace->lock = lock;
    log->is_open = true;
    clpool_status status =
        trace_file_start(&trace->file, path, is_from_environment ? &taken_from_environment : NULL,
                         write_until_closed, trace, error);
    if (status == CLPOOL_OK)
        *started = trace;
    else
        host_free(trace);
    return status;
}

clpool_status allocation_trace_finish(struct allocation_trace *trace, clpool_error *error) {
    spin_lock(trace->lock);
    trace->log->is_open = false;
    uint64_t dropped = trace->log->dropped;
    spin_unlock(trace->lock);
    event_count_signal(&trace->log->filled);
    pthread_join(trace->file.writer, NULL);
    clpool_status status = trace_file_close(&trace->file, dropped, "lines", error);
    host_free(trace);
    return status;
}
