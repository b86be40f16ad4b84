#include "bench/trace_file.h"

#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t\r\n";
static const char byte_order_mark[] = "\xEF\xBB\xBF";

struct live_buffer {
    uint64_t id;
    struct trace_event acquire;
};

struct reader {
    struct trace trace;
    size_t event_capacity;
    size_t line;
    void *live; /* A tsearch tree holds the live buffers by ID. */
    uint64_t live_bytes;
};

__attribute__((format(printf, 2, 3))) static _Noreturn void refuse_line(const struct reader *reader,
                                                                        const char *format, ...) {
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    errx(1, "%s:%zu: %s", reader->trace.path, reader->line, reason);
}

/* ---- Events ---- */

static int by_id(const void *left, const void *right) {
    uint64_t a = ((const struct live_buffer *)left)->id;
    uint64_t b = ((const struct live_buffer *)right)->id;
    return (a > b) - (a < b);
}

static struct live_buffer *find_live(const struct reader *reader, uint64_t id) {
    struct live_buffer **node = tfind(&(struct live_buffer){.id = id}, &reader->live, by_id);
    return node ? *node : NULL;
}

static void append_event(struct reader *reader, struct trace_event event) {
    struct trace *trace = &reader->trace;
    if (trace->event_count == reader->event_capacity) {
        reader->event_capacity = 2 * reader->event_capacity + 1;
        trace->events = reallocarray(trace->events, reader->event_capacity, sizeof event);
        if (!trace->events)
            refuse_line(reader, "no memory for so long a trace");
    }
    trace->events[trace->event_count++] = event;
}

static void add_acquire(struct reader *reader, uint64_t id, uint64_t bytes) {
    struct live_buffer *buffer = find_live(reader, id);
    if (buffer)
        refuse_line(reader, "ID %" PRIu64 " is still live from line %zu", id, buffer->acquire.line);
    if (__builtin_add_overflow(reader->live_bytes, bytes, &reader->live_bytes))
        refuse_line(reader, "the live bytes overflow 64 bits");
    if (reader->live_bytes > reader->trace.peak_live_bytes)
        reader->trace.peak_live_bytes = reader->live_bytes;
    buffer = allocate(sizeof *buffer);
    *buffer = (struct live_buffer){id, {TRACE_ACQUIRE, reader->trace.buffer_count++, bytes, reader->line}};
    append_event(reader, buffer->acquire);
    if (!tsearch(buffer, &reader->live, by_id))
        refuse_line(reader, "no memory for so many live buffers");
}

static void add_release(struct reader *reader, uint64_t id) {
    struct live_buffer *buffer = find_live(reader, id);
    if (!buffer)
        refuse_line(reader, "no live buffer has ID %" PRIu64, id);
    const struct trace_event *acquire = &buffer->acquire;
    reader->live_bytes -= acquire->bytes;
    append_event(reader, (struct trace_event){TRACE_RELEASE, acquire->buffer, acquire->bytes, reader->line});
    tdelete(buffer, &reader->live, by_id);
    free(buffer);
}

/* ---- Lines ---- */

static uint64_t read_number(const struct reader *reader, char **rest, const char *what) {
    const char *word = strtok_r(NULL, blanks, rest);
    uint64_t number;
    if (!word)
        refuse_line(reader, "the %s is missing", what);
    if (!parse_whole_number(word, &number))
        refuse_line(reader, "the %s must be decimal digits for a number below 2^64, not \"%.40s\"", what,
                    word);
    return number;
}

static void read_event(struct reader *reader, const char *action, char **rest) {
    bool acquires = strcmp(action, "a") == 0;
    if (!acquires && strcmp(action, "f") != 0)
        refuse_line(reader, "expected \"a ID BYTES\", \"f ID\" or a # comment, not \"%.40s\"", action);
    uint64_t id = read_number(reader, rest, "ID");
    if (acquires)
        add_acquire(reader, id, read_number(reader, rest, "size"));
    else
        add_release(reader, id);
    const char *extra = strtok_r(NULL, blanks, rest);
    if (extra)
        refuse_line(reader, "unexpected \"%.40s\" after the %s", extra, acquires ? "size" : "ID");
}

static void read_line(struct reader *reader, char *text, size_t length) {
    if (strlen(text) != length)
        refuse_line(reader, "the line holds a NUL byte; save the trace as ASCII or UTF-8 text");
    const char *line_end = text + strcspn(text, "\r");
    if (line_end[strspn(line_end, blanks)])
        refuse_line(reader, "a line ends in CR alone; save the trace with LF or CRLF line ends");
    /* Any line may have the mark, since traces can be joined with cat. */
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    text[strcspn(text, "#")] = '\0';
    char *rest;
    const char *action = strtok_r(text, blanks, &rest);
    if (action)
        read_event(reader, action, &rest);
}

struct trace trace_read(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        err(1, "cannot open %s", path);
    struct reader reader = {.trace.path = path};
    char *text = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&text, &capacity, file)) >= 0;) {
        reader.line++;
        read_line(&reader, text, (size_t)length);
    }
    if (!feof(file))
        err(1, "cannot read %s", path);
    fclose(file);
    free(text);
    tdestroy(reader.live, free);
    if (reader.trace.peak_live_bytes == 0)
        errx(1, "%s: the trace is empty: no line \"a ID BYTES\" acquires any bytes", path);
    return reader.trace;
}
