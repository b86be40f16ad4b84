#include "lib/memory/copier.h"

#include "lib/base/clock.h"
#include "lib/base/process.h"
#include "lib/memory/stream_copy.h"

#include <string.h>

#define SLICE (128 * KIB)

struct slice {
    struct copy_job *job;
    uint64_t begin, end; /* in the box, counted as if packed */
};

void copier_init(struct copier *copier, uint32_t most_workers, uint64_t spin_ns) {
    copier->most_workers = most_workers;
    copier->spin_ns = spin_ns;
    spin_init(&copier->lock, RANK_LEAF);
    list_init(&copier->jobs);
}

static void copy_slice(struct slice slice) {
    const struct copy_job *job = slice.job;
    struct box box = job->box;
    if (box_is_packed(box, job->to_pitches) && box_is_packed(box, job->from_pitches))
        box = box_of_bytes(box_bytes(box));
    for (uint64_t at = slice.begin, bytes; at < slice.end; at += bytes) {
        uint64_t row = at / box.width;
        uint64_t column = at % box.width;
        bytes = smaller(box.width - column, slice.end - at);
        char *to = job->to + box_row_offset(box, job->to_pitches, row) + column;
        const char *from = job->from + box_row_offset(box, job->from_pitches, row) + column;
        if (job->streaming)
            stream_copy(to, from, bytes);
        else
            memcpy(to, from, bytes);
    }
    if (job->streaming)
        stream_fence();
}

void copy_job_run(struct copy_job *job) {
    copy_slice((struct slice){job, 0, box_bytes(job->box)});
    atomic_store_explicit(&job->remaining, 0, memory_order_release);
}

static void finish_slice(struct slice slice) {
    copy_slice(slice);
    struct bell *done = slice.job->done; /* the job may be gone once nothing remains */
    uint64_t bytes = slice.end - slice.begin;
    if (atomic_fetch_sub_explicit(&slice.job->remaining, bytes, memory_order_acq_rel) == bytes)
        bell_ring(done);
}

/* The next slice of `job`, or with null of the oldest job. False if there is none. */
static bool claim(struct copier *copier, struct copy_job *job, struct slice *slice) {
    spin_lock(&copier->lock);
    if (!job && !list_is_empty(&copier->jobs))
        job = CONTAINER_OF(copier->jobs.next, struct copy_job, link);
    bool found = job && job->claimed < box_bytes(job->box);
    if (found) {
        *slice = (struct slice){job, job->claimed, smaller(job->claimed + SLICE, box_bytes(job->box))};
        job->claimed = slice->end;
        copier->backlog--;
        if (job->claimed == box_bytes(job->box))
            list_remove(&job->link);
    }
    spin_unlock(&copier->lock);
    return found;
}

static bool is_stopping(struct copier *copier) {
    spin_lock(&copier->lock);
    bool stopping = copier->stopping;
    spin_unlock(&copier->lock);
    return stopping;
}

static void *work(void *argument) {
    struct copier *copier = argument;
    uint64_t awake_until = 0;
    for (;;) {
        uint32_t seen = bell_peek(&copier->work);
        struct slice slice;
        if (claim(copier, NULL, &slice)) {
            finish_slice(slice);
            awake_until = clock_now() + copier->spin_ns;
            continue;
        }
        if (is_stopping(copier))
            return NULL;
        atomic_fetch_add(&copier->looking, 1);
        bool rung = bell_spin(&copier->work, seen, awake_until);
        atomic_fetch_sub(&copier->looking, 1);
        if (!rung)
            bell_sleep(&copier->work, seen, NO_DEADLINE);
    }
}

static void start_workers(struct copier *copier, uint32_t count) {
    for (; count > 0; count--) {
        pthread_t thread;
        if (thread_start(&thread, "clpool-copy", work, copier)) {
            copier->workers[atomic_fetch_add(&copier->started, 1)] = thread;
        } else {
            spin_lock(&copier->lock);
            copier->promised--;
            spin_unlock(&copier->lock);
        }
    }
}

/* `helpers` is how many slices the caller will see to itself. */
static void post(struct copier *copier, struct copy_job *job, struct bell *done, uint64_t helpers) {
    job->claimed = 0;
    job->done = done;
    atomic_store_explicit(&job->remaining, box_bytes(job->box), memory_order_relaxed);
    spin_lock(&copier->lock);
    list_append(&copier->jobs, &job->link);
    copier->backlog += round_up(box_bytes(job->box), SLICE) / SLICE;
    uint32_t wanted = (uint32_t)smaller(copier->backlog - helpers, copier->most_workers);
    uint32_t missing = wanted > copier->promised ? wanted - copier->promised : 0;
    copier->promised += missing;
    spin_unlock(&copier->lock);
    /* Waking a thread costs more than a small copy, so count on those that are awake. Each of them looks at
     * the bell again before it sleeps, which is why it rings before they are counted. */
    bell_ring_for(&copier->work, 0);
    uint32_t looking = atomic_load(&copier->looking);
    if (wanted > looking)
        bell_ring_for(&copier->work, wanted - looking);
    start_workers(copier, missing);
}

static void copy_unclaimed(struct copier *copier, struct copy_job *job) {
    for (struct slice slice; claim(copier, job, &slice);)
        finish_slice(slice);
}

void copier_start(struct copier *copier, struct copy_job *job, struct bell *done) {
    post(copier, job, done, 0);
    if (atomic_load(&copier->started) == 0)
        copy_unclaimed(copier, job);
}

void copier_run(struct copier *copier, struct copy_job *job) {
    if (box_bytes(job->box) <= 2 * SLICE) {
        copy_job_run(job);
        return;
    }
    post(copier, job, &copier->helped, 1);
    copy_unclaimed(copier, job);
    for (;;) {
        uint32_t seen = bell_peek(&copier->helped);
        if (copy_job_is_done(job))
            return;
        if (!bell_spin(&copier->helped, seen, clock_now() + copier->spin_ns))
            bell_sleep(&copier->helped, seen, NO_DEADLINE);
    }
}

void copier_stop(struct copier *copier) {
    spin_lock(&copier->lock);
    bool first = !copier->stopping;
    copier->stopping = true;
    spin_unlock(&copier->lock);
    bell_ring(&copier->work);
    for (uint32_t i = 0; first && i < atomic_load(&copier->started); i++)
        pthread_join(copier->workers[i], NULL);
}
