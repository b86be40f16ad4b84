#include "lib/memory/copier.h"

#include "lib/base/clock.h"
#include "lib/base/process.h"

#include <sched.h>

#define SLICE (128 * KIB)

/* One worker is awake for so much backlog. */
#define BACKLOG_EACH MIB
#define HURRIED_BACKLOG_EACH (2 * SLICE)

#define LONGEST_SPIN (200 * MICROSECOND)
#define LEAST_WORK_OF_A_STREAM (400 * MICROSECOND)
enum { WORK_PER_SPIN = 4 };

/* Several pools that copy at once share the cores, so this counts the workers of all of them. */
static atomic_uint awake_in_process;

struct slice {
    struct copy_job *job;
    uint64_t begin, end; /* These lie in the box, counted as if it were packed. */
};

void copier_init(struct copier *copier, uint32_t most_workers, bool may_spin) {
    copier->most_workers = most_workers;
    copier->may_spin = may_spin;
    sem_init(&copier->wakes, 0, 0);
    spin_init(&copier->lock, RANK_LEAF);
    list_init(&copier->jobs);
}

/* ---- Slices ---- */

/* Takes the next slice of `job`, or with null of the oldest job. Returns false if there is none. */
static bool take_slice(struct copier *copier, struct copy_job *job, struct slice *slice) {
    spin_lock(&copier->lock);
    if (!job && !list_is_empty(&copier->jobs))
        job = CONTAINER_OF(copier->jobs.next, struct copy_job, link);
    bool found = job && job->taken < box_bytes(job->box);
    if (found) {
        *slice = (struct slice){job, job->taken, smaller(job->taken + SLICE, box_bytes(job->box))};
        job->taken = slice->end;
        counter_subtract(&copier->backlog, slice->end - slice->begin);
        if (job->taken == box_bytes(job->box))
            list_remove(&job->link);
    }
    spin_unlock(&copier->lock);
    return found;
}

static void copy_slice(struct slice slice) {
    copy_job_run_part(slice.job, slice.begin, slice.end);
    struct event_count *done = slice.job->done; /* The job may be gone once nothing remains. */
    uint64_t bytes = slice.end - slice.begin;
    if (atomic_fetch_sub_explicit(&slice.job->remaining, bytes, memory_order_acq_rel) == bytes)
        event_count_signal(done);
}

static void copy_untaken(struct copier *copier, struct copy_job *job) {
    for (struct slice slice; take_slice(copier, job, &slice);)
        copy_slice(slice);
}

/* ---- Waking and sleeping ---- */

static void *work(void *argument);

static void count_awake(struct copier *copier, bool is_awake) {
    ASSERT_HELD(RANK_LEAF);
    copier->awake += is_awake ? 1 : -1U;
    atomic_fetch_add_explicit(&awake_in_process, is_awake ? 1 : -1U, memory_order_relaxed);
}

static bool wants_worker(const struct copier *copier) {
    ASSERT_HELD(RANK_LEAF);
    bool is_hurried = atomic_load_explicit(&copier->hurrying, memory_order_relaxed) > 0;
    uint64_t served = copier->awake * (is_hurried ? HURRIED_BACKLOG_EACH : BACKLOG_EACH);
    return counter_read(&copier->backlog) > served &&
           (!copier->awake ||
            atomic_load_explicit(&awake_in_process, memory_order_relaxed) < copier->most_workers);
}

/* If this fails, no job is stranded: the caller is a worker itself, or else none has started, and posters
 * copy. */
static bool start_worker(struct copier *copier) {
    pthread_t thread;
    bool has_started = thread_start(&thread, "clpool-copy", work, copier);
    spin_lock(&copier->lock);
    if (has_started) {
        copier->workers[counter_read(&copier->started)] = thread;
        counter_add(&copier->started, 1);
    } else {
        count_awake(copier, false);
    }
    copier->starting--;
    spin_unlock(&copier->lock);
    return has_started;
}

/* Wakes or starts a worker if the backlog warrants one, and returns whether it did. */
static bool call_worker(struct copier *copier, bool only_first) {
    spin_lock(&copier->lock);
    bool is_wanted = wants_worker(copier) && !(only_first && copier->awake);
    bool has_sleeper = copier->asleep > 0;
    if (is_wanted) {
        count_awake(copier, true);
        copier->asleep -= has_sleeper;
        copier->starting += !has_sleeper;
    }
    spin_unlock(&copier->lock);
    if (is_wanted && has_sleeper)
        sem_post(&copier->wakes);
    return is_wanted && (has_sleeper || start_worker(copier));
}

/* Sleeps unless there is work after all. Returns false if the worker is to stop. */
static bool rest(struct copier *copier) {
    spin_lock(&copier->lock);
    bool stops = copier->stopping;
    bool sleeps = !stops && list_is_empty(&copier->jobs);
    if (stops || sleeps)
        count_awake(copier, false);
    copier->asleep += sleeps;
    spin_unlock(&copier->lock);
    while (sleeps && sem_wait(&copier->wakes) != 0)
        continue;
    return !stops;
}

/* ---- Working ---- */

bool copier_help(struct copier *copier) {
    struct slice slice;
    if (!counter_read(&copier->backlog) || !take_slice(copier, NULL, &slice))
        return false;
    copy_slice(slice);
    return true;
}

/* Waking others takes time, for which no slice should be kept waiting. */
static void copy_backlog(struct copier *copier) {
    do {
        while (counter_read(&copier->backlog) && call_worker(copier, false))
            continue;
    } while (copier_help(copier));
}

/* Looks for work until the credit has run out, and returns what is left of that. */
static uint64_t look_for_work(const struct copier *copier, uint64_t credit) {
    uint64_t end = clock_now() + credit;
    for (uint64_t now; (now = clock_now()) < end; cpu_relax())
        if (counter_read(&copier->backlog))
            return end - now;
    return 0;
}

static void *work(void *argument) {
    struct copier *copier = argument;
    uint64_t worked = 0; /* This counts from the last pause. */
    uint64_t credit = 0;
    for (uint64_t ended = 0;;) {
        uint64_t began = clock_now();
        worked = began - ended > LONGEST_SPIN ? 0 : worked;
        copy_backlog(copier);
        ended = clock_now();
        worked += ended - began;
        credit = copier->may_spin && worked >= LEAST_WORK_OF_A_STREAM
                     ? look_for_work(copier, smaller(credit + (ended - began) / WORK_PER_SPIN, LONGEST_SPIN))
                     : 0;
        if (!credit && !rest(copier))
            return NULL;
    }
}

/* ---- Posting ---- */

static void post(struct copier *copier, struct copy_job *job, struct event_count *done) {
    job->taken = 0;
    job->done = done;
    atomic_store_explicit(&job->remaining, box_bytes(job->box), memory_order_relaxed);
    spin_lock(&copier->lock);
    list_append(&copier->jobs, &job->link);
    counter_add(&copier->backlog, box_bytes(job->box));
    spin_unlock(&copier->lock);
    call_worker(copier, true);
}

void copier_start(struct copier *copier, struct copy_job *job, struct event_count *done) {
    post(copier, job, done);
    if (counter_read(&copier->started) == 0)
        copy_untaken(copier, job);
}

void copier_run(struct copier *copier, struct copy_job *job) {
    if (box_bytes(job->box) <= 2 * SLICE) {
        copy_job_run(job);
        return;
    }
    copier_begin_hurry(copier);
    post(copier, job, &copier->helped);
    copy_untaken(copier, job);
    copier_end_hurry(copier);
    for (;;) {
        uint32_t seen = event_count_read(&copier->helped);
        if (copy_job_is_done(job))
            return;
        if (!copier->may_spin || !event_count_spin(&copier->helped, seen, clock_now() + LONGEST_SPIN))
            event_count_sleep(&copier->helped, seen, NO_DEADLINE);
    }
}

/* ---- The end ---- */

void copier_stop(struct copier *copier) {
    spin_lock(&copier->lock);
    ASSERT(list_is_empty(&copier->jobs));
    bool is_first = !copier->stopping;
    copier->stopping = true;
    for (; copier->asleep; copier->asleep--) {
        count_awake(copier, true);
        sem_post(&copier->wakes);
    }
    while (copier->starting) {
        spin_unlock(&copier->lock);
        sched_yield();
        spin_lock(&copier->lock);
    }
    spin_unlock(&copier->lock);
    for (uint32_t i = 0; is_first && i < counter_read(&copier->started); i++)
        pthread_join(copier->workers[i], NULL);
}

void copier_destroy(struct copier *copier) {
    sem_destroy(&copier->wakes);
}
