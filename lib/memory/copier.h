/* Worker threads that copy host memory. They share out the oldest job in small slices, so jobs end in order
 * and soon. They never call the driver, and none starts before there is work for it.
 *
 * Waking a thread costs about as much as copying a slice. So the number that are awake follows the backlog,
 * and settles where one more would not raise the rate. Whoever posts a job wakes at most one, which wakes the
 * rest. In a stream, an idle worker looks for more for at most a quarter of the time that it has worked. */
#ifndef LIB_MEMORY_COPIER_H
#define LIB_MEMORY_COPIER_H

#include "lib/base/lock.h"
#include "lib/base/settings.h"
#include "lib/memory/copy_job.h"

#include <semaphore.h>

struct copier {
    uint32_t most_workers;
    bool may_spin;
    atomic_uint hurrying; /* So many callers are waiting, which makes time dearer than cores. */
    sem_t wakes;
    struct event_count helped;

    struct spin lock; /* This guards the rest. */
    struct link jobs; /* These have slices that no thread has taken. */
    counter backlog;  /* This counts the bytes of those slices. */
    uint32_t awake;   /* This includes the workers that are being woken or started. */
    uint32_t asleep;
    uint32_t starting;
    bool stopping;
    counter started;
    pthread_t workers[MAX_WORKERS];
};

void copier_init(struct copier *copier, uint32_t most_workers, bool may_spin);
void copier_stop(struct copier *copier);
void copier_destroy(struct copier *copier);

/* Leaves the job to the workers, who signal `done` when it is. */
void copier_start(struct copier *copier, struct copy_job *job, struct event_count *done);

/* Copies with the workers' help, and returns when it is done. */
void copier_run(struct copier *copier, struct copy_job *job);

/* This is for a thread that would otherwise spin. It copies one slice, or returns false if there is none. */
bool copier_help(struct copier *copier);

/* These go around a caller's wait. */
static inline void copier_begin_hurry(struct copier *copier) {
    atomic_fetch_add_explicit(&copier->hurrying, 1, memory_order_relaxed);
}

static inline void copier_end_hurry(struct copier *copier) {
    atomic_fetch_sub_explicit(&copier->hurrying, 1, memory_order_relaxed);
}

#endif
