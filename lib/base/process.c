#include "lib/base/process.h"

#include "lib/base/clock.h"
#include "lib/base/event_count.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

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

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_setname_np(*thread, name);
    return started;
}

/* Reads the first two numbers of a small file; those it lacks are 0. */
static void read_numbers(const char *path, long *first, long *second) {
    char content[64] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, content, sizeof content - 1) < 0)
            content[0] = '\0';
        close(file);
    }
    char *rest;
    *first = strtol(content, &rest, 10);
    *second = strtol(rest, NULL, 10);
}

static uint64_t quota_in_cores(void) {
    long quota;
    long period;
    long unused;
    read_numbers("/sys/fs/cgroup/cpu.max", &quota, &period);
    if (quota <= 0) {
        read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, &unused);
        read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, &unused);
    }
    return quota > 0 && period > 0 ? (uint64_t)(quota / period) : UINT32_MAX;
}

uint32_t process_usable_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)larger(1, smaller(cores > 0 ? (uint64_t)cores : 1, quota_in_cores()));
}

uint64_t process_host_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : 4 * GIB;
}
