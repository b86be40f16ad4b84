/* A pool's work in flight.
 *
 * A step is submitted (it has a ticket and knows what it waits for), issued (the driver has it) and settled
 * (it has ended, its outcome is known, and its bytes are at their destination), each in its lane's order. An
 * operation is retired once its last step has settled and its token has been returned. Whoever holds the lock
 * may move things along: a submitter, a waiter or the pool's thread.
 *
 * plan.c and order.c submit, pace.c and issue.c issue, settle.c settles, pieces.c stages transfers, tokens.c
 * returns tokens, wait.c waits, and serve.c is the pool thread's part. */
#ifndef LIB_SCHEDULE_SCHEDULER_H
#define LIB_SCHEDULE_SCHEDULER_H

#include "lib/base/clock.h"
#include "lib/memory/copier.h"
#include "lib/memory/heap.h"
#include "lib/schedule/pieces.h"
#include "lib/schedule/step.h"
#include "lib/schedule/tokens.h"

#include <sched.h>

struct lane {
    struct step *head, *tail; /* unsettled */
    struct step *unissued;    /* the first such */
    struct step *last_issued; /* null once it has settled */
    uint64_t issued;
    uint64_t confirmed;     /* commands up to this ticket have completed, but for staged ones */
    uint64_t issued_before; /* at the last look */
    uint64_t last_staged;
    uint64_t last_awaiting_writer;
    uint64_t watched_count;
    uint64_t hinted; /* the latest ticket with a callback that the pool's thread is counting on */
    uint64_t hinted_piece;
    uint64_t failed_from; /* the first ticket whose command failed */
    struct range *host_ranges;
    struct pieces pieces;
    _Atomic uint64_t retired;
    _Atomic uint64_t good; /* tickets up to this one succeeded, if they have retired */
};

/* How a pump learns what has ended. */
enum diligence {
    LOOK_BRIEFLY, /* enough to keep up: for a submitter */
    LOOK_FULLY,
    LOOK_AT_EACH /* when something has gone wrong */
};

/* Submissions closer together than this are a burst, whose thread does the pool thread's work in passing. */
#define BURST_GAP (60 * MICROSECOND)

/* Told of each command that ends well, under the schedule lock. */
struct observer {
    void (*command_ended)(struct observer *observer, const struct step *step, cl_event event, uint64_t bytes);
};

struct scheduler {
    /* Constant. */
    struct domain *domain;
    struct device *device;
    struct heap *heap;
    struct staging *staging;
    struct mutex *growth;
    uint64_t max_operations, max_copied_bytes;
    uint32_t debug;
    bool stages;  /* ordinary memory travels through the rings */
    bool eager;   /* there are cores to spare for polling */
    bool tracing; /* steps keep their names and times */

    /* With locks of their own, or none. */
    struct timeline timeline;
    struct recycler steps, small_scratch, large_scratch;
    struct ring source_ring; /* copies of copied sources */
    struct copier copier;
    struct tokens tokens;
    struct step *_Atomic orphans; /* steps that end released mappings and loans, newest first */
    atomic_ulong checkouts;       /* mappings and loans whose end has not settled */
    struct bell advanced;         /* wakes waiters */
    atomic_bool waiter_spinning;
    atomic_bool delegated;         /* the submitter leaves the driver to the pool's thread; see pace.c */
    _Atomic uint64_t submitted_at; /* the time of the last commit; 0 once its thread has turned to waiting */
    _Atomic clpool_status failure;
    clpool_error cause; /* constant once `failure` is set */

    struct mutex lock; /* guards the rest */
    struct lane lanes[LANES];
    bool unflushed[QUEUE_COUNT];
    uint64_t copied_bytes;
    uint64_t advances;
    uint64_t last_advance_at;
    uint64_t pumped_at;
    uint64_t thread_wakes_at;
    uint64_t burst;             /* submissions in quick succession */
    enum diligence diligence;   /* of the pump under way */
    uint32_t progress_watchers; /* sleepers that any advance may satisfy */
    bool in_driver; /* the pool's thread has dropped the lock for a call: nobody else may issue or settle */
    bool news;      /* for a sleeper */
    bool thread_asleep; /* with no timeout */
    struct observer *observer;
    counter sequence, in_flight, uploaded_bytes, downloaded_bytes, stalls;
};

clpool_status scheduler_init(struct scheduler *scheduler, struct heap *heap, struct staging *staging,
                             const clpool_config *config, clpool_error *error);

/* Stops the workers and unpins the rings. No work may be in flight. */
void scheduler_close(struct scheduler *scheduler);
void scheduler_destroy(struct scheduler *scheduler);

/* Unpins the rings if nothing is in flight. */
void scheduler_trim(struct scheduler *scheduler);

static inline void scheduler_lock(struct scheduler *scheduler) {
    if (scheduler->eager)
        mutex_lock_spinning(&scheduler->lock, 100 * MICROSECOND);
    else
        mutex_lock(&scheduler->lock);
}

static inline void scheduler_unlock(struct scheduler *scheduler) {
    mutex_unlock(&scheduler->lock);
}

/* The lock, at a moment when no command is being enqueued. */
static inline void scheduler_lock_driver(struct scheduler *scheduler) {
    for (scheduler_lock(scheduler); scheduler->in_driver; scheduler_lock(scheduler)) {
        scheduler_unlock(scheduler);
        sched_yield();
    }
}

static inline bool scheduler_has_failed(const struct scheduler *scheduler) {
    return atomic_load_explicit(&scheduler->failure, memory_order_acquire) != CLPOOL_OK;
}

/* CLPOOL_OK, or the cause that failed the pool. */
static inline clpool_status scheduler_health(const struct scheduler *scheduler, clpool_error *error) {
    return scheduler_has_failed(scheduler) ? error_repeat(error, &scheduler->cause) : CLPOOL_OK;
}

/* Takes no lock. The step, which ends a checkout, joins its lane before any later submission. */
void scheduler_adopt_later(struct scheduler *scheduler, struct step *step);

/* ---- With the schedule lock held ---- */

static inline uint64_t scheduler_settled(const struct scheduler *scheduler, uint32_t lane) {
    return timeline_settled(&scheduler->timeline, lane);
}

static inline bool scheduler_has_unissued(const struct scheduler *scheduler) {
    const struct lane *lanes = scheduler->lanes;
    return lanes[LANE_UPLOAD].unissued || lanes[LANE_COMPUTE].unissued || lanes[LANE_DOWNLOAD].unissued;
}

/* Whether the step's host memory is free of the earlier work that it must not meet. */
static inline bool step_may_start(const struct scheduler *scheduler, const struct step *step) {
    return step->after[LANE_UPLOAD] <= scheduler_settled(scheduler, LANE_UPLOAD) &&
           step->after[LANE_DOWNLOAD] <= scheduler_settled(scheduler, LANE_DOWNLOAD);
}

/* Settles and issues what it can, without waiting. Returns whether anything advanced. */
bool scheduler_pump_with(struct scheduler *scheduler, enum diligence diligence);

static inline bool scheduler_pump(struct scheduler *scheduler) {
    return scheduler_pump_with(scheduler, LOOK_FULLY);
}

/* Tells the sleepers and tokens that an advance may satisfy. */
void scheduler_announce_advance(struct scheduler *scheduler);

/* pace.c: sets going what has just been submitted. */
void pace_submission(struct scheduler *scheduler);

/* Keeps the first cause only. */
void scheduler_fail(struct scheduler *scheduler, const clpool_error *cause);
void scheduler_fail_step(struct scheduler *scheduler, const struct step *step, cl_int code);

void scheduler_watch(struct scheduler *scheduler, struct step *step);

/* order.c */
clpool_status order_check(const struct step *step, clpool_error *error);
void order_submit(struct scheduler *scheduler, struct step *step, struct step *previous);
void order_adopt_orphans(struct scheduler *scheduler);
/* The newest transfer in `lane` whose host memory overlaps the range. */
struct mark order_host_mark(const struct scheduler *scheduler, enum lane_id lane, uintptr_t begin,
                            uintptr_t end);

/* issue.c */
bool issue_ready_steps(struct scheduler *scheduler, bool may_leave_unflushed);
void issue_flush(struct scheduler *scheduler, enum queue_role queue);
/* Enqueues the step's command or a piece of it, after the step's needs if `first`. False on failure. */
bool issue_command(struct scheduler *scheduler, struct step *step, const struct command *command, bool first,
                   cl_event *event);

/* settle.c */
bool settle_ended_steps(struct scheduler *scheduler);
/* How many of a lane's next events have completed; `enough` of them were there at the last look. */
size_t settle_confirm(struct scheduler *scheduler, const cl_event *events, size_t count, size_t enough);
/* Whether the command has ended, with its writes visible, or can be given up. A failure fails the pool. */
bool settle_event_is_over(struct scheduler *scheduler, struct step *step, cl_event event);

/* serve.c: wakes the pool's thread unless it will wake in time anyway. */
void serve_nudge(struct scheduler *scheduler);
/* Hands over to it at once, for a thread that is going to sleep. Needs no lock. */
void serve_summon(struct scheduler *scheduler);

/* A pump by another thread, which tells the pool's of anything that it leaves to do. */
static inline void scheduler_catch_up(struct scheduler *scheduler) {
    if (scheduler_pump(scheduler))
        serve_nudge(scheduler);
}

/* ---- For the pool's thread ---- */

struct service {
    uint64_t advances;  /* a count that changes whenever something happens */
    uint64_t active_at; /* when it last did */
    bool again;         /* the last round advanced, so another may */
    bool stood_back;    /* it left the last round to another thread */
    bool is_urgent;     /* and must take over as soon as that stops */
    bool may_sleep;     /* set by the caller: it has nothing to do until the bell rings */
};

void serve_begin(struct scheduler *scheduler);
bool serve_is_this_thread(const struct scheduler *scheduler);

/* Whether a submission may wait. On any pool's thread it may not: the work it awaits could need that pool. */
bool serve_allows_waiting(uint32_t flags);

enum service_state { SERVICE_BUSY, SERVICE_RESTING, SERVICE_IDLE };

/* Moves work along and returns tokens. It is idle once nothing has been in flight for a little while. */
enum service_state serve_once(struct scheduler *scheduler, struct service *service);

/* Waits for the domain's bell to ring after `seen`, or until it is time to poll again. */
void serve_pause(struct scheduler *scheduler, struct service *service, uint32_t seen);

#endif
