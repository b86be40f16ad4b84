/* Reads a recorded trace: lines `a ID BYTES` that acquire a buffer, and lines `f ID` that release one. */
#ifndef BENCH_TRACE_FILE_H
#define BENCH_TRACE_FILE_H

#include "bench/support.h"

enum trace_action { TRACE_ACQUIRE, TRACE_RELEASE };

struct trace_event {
    enum trace_action action;
    size_t buffer; /* Buffers are numbered from 0 in the order of their acquires, whatever their IDs. */
    uint64_t bytes;
    size_t line;
};

struct trace {
    const char *path;
    struct trace_event *events; /* The caller frees them. */
    size_t event_count;
    size_t buffer_count;
    uint64_t peak_live_bytes; /* This is never 0, so ratios to it exist. */
};

/* Ends the benchmark if the file is no valid trace, with a message that names the line at fault. */
struct trace trace_read(const char *path);

#endif
