/* Worker threads that copy host memory. They share out the oldest job in small slices, so jobs end in order
 * and soon. They never call the driver, and none starts before there is work for it. */
#ifndef LIB_MEMORY_COPIER_H
#define LIB_MEMORY_COPIER_H

#include "lib/base/bell.h"
#include "lib/base/box.h"
#include "lib/base/list.h"
#include "lib/base/lock.h"
#include "lib/base/settings.h"

struct copy_job {
    char *to;
    const char *from;
    struct pitches to_pitches, from_pitches;
    struct box box;
    bool streaming;

    struct link link;           /* the copier's lock */
    uint64_t claimed;           /* the copier's lock */
    _Atomic uint64_t remaining; /* bytes */
    struct bell *done;
};

struct copier {
    uint32_t most_workers;
    uint64_t spin_ns; /* how long an idle worker looks for more before it sleeps */
    struct spin lock;
    struct link jobs;    /* lock: those with unclaimed slices */
    uint64_t backlog;    /* lock: those slices */
    uint32_t promised;   /* lock: workers started or starting */
    bool stopping;       /* lock */
    atomic_uint looking; /* idle workers that are awake */
    atomic_uint started;
    struct bell work, helped;
    pthread_t workers[MAX_WORKERS];
};

void copier_init(struct copier *copier, uint32_t most_workers, uint64_t spin_ns);
void copier_stop(struct copier *copier);

/* Copies on this thread. */
void copy_job_run(struct copy_job *job);

/* Leaves the job to the workers, who ring `done` when it is. */
void copier_start(struct copier *copier, struct copy_job *job, struct bell *done);

/* Copies with the workers' help, and returns when it is done. */
void copier_run(struct copier *copier, struct copy_job *job);

static inline bool copy_job_is_done(const struct copy_job *job) {
    return atomic_load_explicit(&job->remaining, memory_order_acquire) == 0;
}

#endif
