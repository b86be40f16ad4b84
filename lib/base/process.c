#include "lib/base/process.h"

#include "lib/base/cgroup.h"
#include "lib/base/clock.h"
#include "lib/base/event_count.h"
#include "lib/base/pages.h"

#include <signal.h>
#include <unistd.h>

#define LEAST_STACK_BYTES (2 * MIB)

atomic_bool process_is_forked_child;

static atomic_bool exiting;
static atomic_uint in_background;
static struct event_count left_background;

static void note_fork(void) {
    atomic_store(&process_is_forked_child, true);
}

static void register_fork_handler(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

void process_watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_fork_handler);
}

bool process_enter_background(void) {
    atomic_fetch_add(&in_background, 1);
    if (!atomic_load(&exiting))
        return true;
    process_leave_background();
    return false;
}

void process_leave_background(void) {
    atomic_fetch_sub(&in_background, 1);
    event_count_signal(&left_background);
}

void process_stop_background(void) {
    atomic_store(&exiting, true);
    /* Bounded, so that a hung driver cannot hang the exit too. */
    uint64_t deadline = deadline_after(10 * SECOND);
    for (;;) {
        uint32_t seen = event_count_read(&left_background);
        if (!atomic_load(&in_background) || clock_now() >= deadline)
            return;
        event_count_sleep(&left_background, seen, deadline);
    }
}

/* These threads run drivers' code and release functions, for which musl's default stack is too small. */
static bool create_with_stack(pthread_t *thread, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    size_t bytes = 0;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    (void)pthread_attr_getstacksize(&attributes, &bytes);
    if (bytes < LEAST_STACK_BYTES)
        (void)pthread_attr_setstacksize(&attributes, LEAST_STACK_BYTES);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    (void)pthread_attr_destroy(&attributes);
    return started;
}

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool started = create_with_stack(thread, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_setname_np(*thread, name);
    return started;
}

uint64_t process_host_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES);
    uint64_t installed = pages > 0 ? (uint64_t)pages * system_page_bytes() : 4 * GIB;
    return smaller(installed, cgroup_memory(OWN_CGROUPS));
}
