#include "tests/support/scope.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/expect.h"

typedef struct deferred {
    struct deferred *next;
    void (*action)(void *item);
    void *item;
} deferred;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static deferred *stages[SCOPE_STAGES]; /* guarded by lock, newest first */
static char first_complaint[2048];

void scope_defer(scope_stage stage, void (*action)(void *item), void *item) {
    deferred *entry = malloc(sizeof *entry);
    EXPECT(entry);
    pthread_mutex_lock(&lock);
    *entry = (deferred){stages[stage], action, item};
    stages[stage] = entry;
    pthread_mutex_unlock(&lock);
}

void *scratch(size_t bytes) {
    void *memory = calloc(bytes ? bytes : 1, 1);
    EXPECT(memory);
    scope_defer(SCOPE_FREE, free, memory);
    return memory;
}

char *text_of(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    EXPECT(length >= 0);
    scope_defer(SCOPE_FREE, free, text);
    return text;
}

void *keep(void *handle) {
    scope_defer(SCOPE_RELEASE, clpool_release, handle);
    return handle;
}

void scope_complain(const char *subject, const char *complaint) {
    if (!*first_complaint)
        (void)snprintf(first_complaint, sizeof first_complaint, "%s: %s", subject, complaint);
}

static deferred *take_newest(int stage) {
    pthread_mutex_lock(&lock);
    deferred *entry = stages[stage];
    if (entry)
        stages[stage] = entry->next;
    pthread_mutex_unlock(&lock);
    return entry;
}

static void run_deferred(void) {
    for (int stage = 0; stage < SCOPE_STAGES; stage++) {
        for (deferred *entry = take_newest(stage); entry; entry = take_newest(stage)) {
            entry->action(entry->item);
            free(entry);
        }
    }
}

void scope_abandon(void) {
    run_deferred();
    first_complaint[0] = '\0';
}

/* A complaint may date from the test's body, as when open_gate finds its gate overdue. */
void scope_end(void) {
    run_deferred();
    if (*first_complaint)
        fail_at("at the end of the test,", "%s", first_complaint);
}
