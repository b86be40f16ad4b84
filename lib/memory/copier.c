#include "lib/memory/copier.h"

#include "lib/base/clock.h"
#include "lib/base/process.h"
#include "lib/memory/stream_copy.h"

#include <string.h>

#define SLICE (128 * KIB)

struct slice {
    struct copy_job *job;
    uint64_t begin, end; /* These lie in the box, counted as if it were packed. */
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
    struct event_count *done = slice.job->done; /* The job may be gone once nothing remains. */
    uint64_t bytes = slice.end - slice.begin;
    if (atomic_fetch_sub_explicit(&slice.job->remaining, bytes, memory_order_acq_rel) == bytes)
        event_count_signal(done);
}

/* Takes the next slice of `job`, or with null of the oldest job. Returns false if there is none. */
static bool take_slice(struct copier *copier, struct copy_job *job, struct slice *slice) {
    spin_lock(&copier->lock);
    if (!job && !list_is_empty(&copier->jobs))
        job = CONTAINER_OF(copier->jobs.next, struct copy_job, link);
    bool found = job && job->taken < box_bytes(job->box);
    if (found) {
        *slice = (struct slice){job, job->taken, smaller(job->taken + SLICE, box_bytes(job->box))};
        job->taken = slice->end;
        copier->backlog--;
        if (job->taken == box_bytes(job->box))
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
        uint32_t seen = event_count_read(&copier->work);
        struct slice slice;
        if (take_slice(copier, NULL, &slice)) {
            finish_slice(slice);
            awake_until = clock_now() + copier->spin_ns;
            continue;
        }
        if (is_stopping(copier))
            return NULL;
        atomic_fetch_add(&copier->looking, 1);
        bool was_signalled = event_count_spin(&copier->work, seen, awake_until);
        atomic_fetch_sub(&copier->looking, 1);
        if (!was_signalled)
            event_count_sleep(&copier->work, seen, NO_DEADLINE);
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
static void post(struct copier *copier, struct copy_job *job, struct event_count *done, uint64_t helpers) {
    job->taken = 0;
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
     * the event count again before it sleeps, which is why it is signalled before they are counted. */
    event_count_signal_some(&copier->work, 0);
    uint32_t looking = atomic_load(&copier->looking);
    if (wanted > looking)
        event_count_signal_some(&copier->work, wanted - looking);
    start_workers(copier, missing);
}

static void copy_untaken(struct copier *copier, struct copy_job *job) {
    for (struct slice slice; take_slice(copier, job, &slice);)
        finish_slice(slice);
}

void copier_start(struct copier *copier, struct copy_job *job, struct event_count *done) {
    post(copier, job, done, 0);
    if (atomic_load(&copier->started) == 0)
        copy_untaken(copier, job);
}

void copier_run(struct copier *copier, struct copy_job *job) {
    if (box_bytes(job->box) <= 2 * SLICE) {
        copy_job_run(job);
        return;
    }
    post(copier, job, &copier->helped, 1);
    copy_untaken(copier, job);
    for (;;) {
        uint32_t seen = event_count_read(&copier->helped);
        if (copy_job_is_done(job))
            return;
        if (!event_count_spin(&copier->helped, seen, clock_now() + copier->spin_ns))
            event_count_sleep(&copier->helped, seen, NO_DEADLINE);
    }
}

void copier_stop(struct copier *copier) {
    spin_lock(&copier->lock);
    bool first = !copier->stopping;
    copier->stopping = true;
    spin_unlock(&copier->lock);
    event_count_signal(&copier->work);
    for (uint32_t i = 0; first && i < atomic_load(&copier->started); i++)
        pthread_join(copier->workers[i], NULL);
}
