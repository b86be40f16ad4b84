/* Worker threads that copy host memory. They share out the oldest job in small slices, so jobs end in order
 * and soon. They never call the driver, and none starts before there is work for it. */
#ifndef LIB_MEMORY_COPIER_H
#define LIB_MEMORY_COPIER_H

#include "lib/base/box.h"
#include "lib/base/event_count.h"
#include "lib/base/list.h"
#include "lib/base/lock.h"
#include "lib/base/settings.h"

struct copy_job {
    char *to;
    const char *from;
    struct pitches to_pitches, from_pitches;
    struct box box;
    bool streaming;

    struct link link;           /* The copier's lock guards this and the next. */
    uint64_t taken;             /* Threads have taken slices up to this byte. */
    _Atomic uint64_t remaining; /* So many bytes have yet to be copied. */
    struct event_count *done;
};

struct copier {
    uint32_t most_workers;
    uint64_t spin_ns;    /* An idle worker looks for more for this long before it sleeps. */
    atomic_uint looking; /* So many idle workers are awake. */
    atomic_uint started;
    struct event_count work, helped;
    pthread_t workers[MAX_WORKERS];

    struct spin lock;  /* This guards the rest. */
    struct link jobs;  /* These have slices that no thread has taken. */
    uint64_t backlog;  /* This counts those slices. */
    uint32_t promised; /* So many workers have started or are starting. */
    bool stopping;
};

void copier_init(struct copier *copier, uint32_t most_workers, uint64_t spin_ns);
void copier_stop(struct copier *copier);

/* Copies on this thread. */
void copy_job_run(struct copy_job *job);

/* Leaves the job to the workers, who signal `done` when it is. */
void copier_start(struct copier *copier, struct copy_job *job, struct event_count *done);

/* Copies with the workers' help, and returns when it is done. */
void copier_run(struct copier *copier, struct copy_job *job);

static inline bool copy_job_is_done(const struct copy_job *job) {
    return atomic_load_explicit(&job->remaining, memory_order_acquire) == 0;
}

#endif
