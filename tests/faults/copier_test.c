/* A worker that is being started counts as awake, so a job that is posted meanwhile wakes nobody. If the
 * start then fails, the job must still be done. A sweep cannot place a fault that finely, so the linker's
 * --wrap diverts thread starts here. */
#include "lib/memory/copier.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HANG_SECONDS = 50, LARGE_BYTES = 16 << 20 };

bool real_start(pthread_t *thread, const char *name, void *(*run)(void *),
                void *argument) __asm__("__real_thread_start");
bool wrap_start(pthread_t *thread, const char *name, void *(*run)(void *),
                void *argument) __asm__("__wrap_thread_start");

static struct copier copier;
static struct event_count done;
static struct copy_job large, late;
static void *(*work)(void *);
static sem_t may_work;
static bool has_failed_start;

static void *work_when_told(void *argument) {
    while (sem_wait(&may_work) != 0)
        continue;
    return work(argument);
}

static bool worker_sleeps(void) {
    spin_lock(&copier.lock);
    bool sleeps = copier.asleep > 0;
    spin_unlock(&copier.lock);
    return sleeps;
}

/* The first worker is held back until the second is being started. */
bool wrap_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    if (!work) {
        work = run;
        return real_start(thread, name, work_when_told, argument);
    }
    sem_post(&may_work);
    while (!worker_sleeps())
        sched_yield();
    copier_start(&copier, &late, &done);
    has_failed_start = true;
    return false;
}

static struct copy_job job_of(char *to, const char *from, uint64_t bytes) {
    struct box box = box_of_bytes(bytes);
    return (struct copy_job){
        .to = to, .to_pitches = box_packed(box), .from = from, .from_pitches = box_packed(box), .box = box};
}

int main(void) {
    static char large_from[LARGE_BYTES], large_to[LARGE_BYTES];
    static const char text[] = "posted meanwhile";
    char copy[sizeof text] = "";
    large = job_of(large_to, large_from, LARGE_BYTES);
    late = job_of(copy, text, sizeof text);
    alarm(HANG_SECONDS);
    sem_init(&may_work, 0, 0);
    copier_init(&copier, 2, false);
    copier_start(&copier, &large, &done);
    if (!copier_help(&copier) || !has_failed_start) {
        fputs("helping with a large backlog called for no second worker\n", stderr);
        return EXIT_FAILURE;
    }
    while (!copy_job_is_done(&late))
        sched_yield();
    copier_stop(&copier);
    copier_destroy(&copier);
    return strcmp(copy, text) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
