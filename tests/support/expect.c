#include "tests/support/expect.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/runner.h"

enum { MAX_FAILURE = 3072, MAX_THREADS = 16 };

typedef struct worker {
    pthread_t thread;
    unsigned index;
    void (*body)(unsigned index, void *shared);
    void *shared;
    char failure[MAX_FAILURE];
} worker;

_Thread_local clpool_error last_error;
static _Thread_local char last_note[256];
static _Thread_local worker *this_worker;

void expect_begin(void) {
    last_note[0] = '\0';
    forget_error();
}

void forget_error(void) {
    last_error.status = CLPOOL_OK;
    last_error.argument = INT32_MIN;
    last_error.message[0] = '\0';
}

void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(last_note, sizeof last_note, format, arguments);
    va_end(arguments);
}

static _Noreturn void report_failure(const char *text) {
    if (this_worker) {
        (void)snprintf(this_worker->failure, sizeof this_worker->failure, "%s", text);
        pthread_exit(NULL);
    }
    if (inside_test())
        ck_abort_msg("%s", text);
    (void)fprintf(stderr, "%s\n", text);
    _exit(EXIT_FAILURE);
}

void fail_at(const char *site, const char *format, ...) {
    char detail[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    char text[MAX_FAILURE];
    (void)snprintf(text, sizeof text, "%.512s %s%s%s", site, detail, *last_note ? "; at " : "", last_note);
    report_failure(text);
}

void expect_between(const char *site, uint64_t actual, uint64_t least, uint64_t slack) {
    if (actual < least || actual - least > slack)
        fail_at(site, "is %" PRId64 ", not %" PRId64 " (+ up to %" PRIu64 ")", (int64_t)actual,
                (int64_t)least, slack);
}

void expect_bytes(const char *site, const void *actual, const void *expected, size_t bytes) {
    if (bytes == 0 || memcmp(actual, expected, bytes) == 0)
        return;
    const uint8_t *found = actual;
    const uint8_t *wanted = expected;
    size_t first = 0;
    while (first + 1 < bytes && found[first] == wanted[first])
        first++;
    fail_at(site, "has 0x%02x, not 0x%02x, in byte %zu of %zu", found[first], wanted[first], first, bytes);
}

void expect_text(const char *site, const char *actual, const char *expected) {
    if (!actual || strcmp(actual, expected) != 0)
        fail_at(site, "is \"%s\", not \"%s\"", actual ? actual : "(null)", expected);
}

void expect_contains(const char *site, const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_at(site, "lacks \"%s\": \"%s\"", part, text ? text : "(null)");
}

void expect_status(const char *site, clpool_status actual, clpool_status expected) {
    if (actual != expected)
        fail_at(site, "gave %s, not %s: %s", clpool_status_name(actual), clpool_status_name(expected),
                actual == CLPOOL_OK ? "" : last_error.message);
    if (actual != CLPOOL_OK &&
        (last_error.status != actual || !*last_error.message || last_error.argument < -1))
        fail_at(site, "gave %s but did not fill the error record", clpool_status_name(actual));
}

static void *work(void *argument) {
    this_worker = argument;
    this_worker->body(this_worker->index, this_worker->shared);
    return NULL;
}

void run_threads(unsigned count, void (*body)(unsigned index, void *shared), void *shared) {
    static worker workers[MAX_THREADS];
    EXPECT(count <= MAX_THREADS);
    for (unsigned i = 0; i < count; i++) {
        workers[i] = (worker){.index = i, .body = body, .shared = shared};
        EXPECT_EQ(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    for (unsigned i = 0; i < count; i++)
        if (*workers[i].failure)
            report_failure(workers[i].failure);
}
