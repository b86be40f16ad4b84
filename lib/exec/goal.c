#include "lib/exec/progress.h"
#include "lib/exec/state.h"

#include <sched.h>

/* A stream is better left to the progress thread, but a few operations are often over sooner than that could
 * tell. */
#define POLLS_IN_A_STREAM (300 * MICROSECOND)
#define POLLS_FOR_FEW (2 * MILLISECOND)

/* A solver's wait is over by then, and a pause would add to it. Later pauses let other threads in. */
#define POLLS_WITHOUT_PAUSE (10 * MICROSECOND)

/* A device on the host's cores needs them all. */
#define POLLS_BESIDE_THE_DEVICE (50 * MICROSECOND)

struct event_count any_pool_advanced;

void waiters_watch(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    engine->waiters.watched_count += !node->is_watched;
    node->stream->watched_count += !node->is_watched;
    node->is_watched = true;
}

void waiters_watch_point(struct engine *engine, struct timepoint point) {
    if (!timepoint_has_passed(point))
        waiters_watch(engine, streams_find_node(&engine->streams, point));
}

void waiters_watch_through(struct engine *engine, uint64_t serial) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(serial <= engine->streams.serial);
    LIST_EACH(link, &engine->streams.busy) {
        const struct stream *stream = STREAM_IN(link, in_use);
        struct node *last = stream->tail->serial <= serial ? stream->tail : stream->head;
        while (last->next && last->next->serial <= serial)
            last = last->next;
        if (last->serial <= serial)
            waiters_watch(engine, last);
    }
}

void waiters_note_advance(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    struct waiters *waiters = &engine->waiters;
    waiters->advances++;
    retirement_note_progress(engine);
    if (waiters->wake_pending || waiters->for_every_advance)
        event_count_signal(engine->parts.advanced);
    if (waiters->wake_pending)
        event_count_signal(&any_pool_advanced);
    if (waiters->wake_pending && !registry_is_at_rest(&engine->registry))
        event_count_signal(engine->parts.wake);
    waiters->wake_pending = false;
}

static bool point_has_passed(struct engine *engine, const struct goal *goal) {
    (void)engine;
    return timepoint_has_passed(*goal->points);
}

struct goal goal_of_point(const struct timepoint *point) {
    return (struct goal){.is_reached = point_has_passed, .points = point, .point_count = 1};
}

static bool poll_reaches(struct engine *engine, const struct goal *goal) {
    engine_poll_in_passing(engine);
    return goal->is_reached(engine, goal);
}

static uint64_t polling_time(const struct engine *engine) {
    if (engine->parts.device->info.kind == CLPOOL_DEVICE_CPU)
        return POLLS_BESIDE_THE_DEVICE;
    return pace_has_few_operations(engine) ? POLLS_FOR_FEW : POLLS_IN_A_STREAM;
}

static void pause_between_polls(struct engine *engine, bool spins) {
    uint32_t seen = event_count_read(engine->parts.advanced);
    bool helps = pace_driver_copies(engine);
    engine_unlock(engine);
    if (!(helps && copier_help(&engine->copier))) {
        if (spins)
            event_count_spin(engine->parts.advanced, seen, clock_now() + MICROSECOND / 2);
        else
            sched_yield();
    }
    engine_lock(engine);
}

/* One waiter polls at a time, since more would only fight over the lock. */
static bool poll_briefly(struct engine *engine, const struct goal *goal, uint64_t deadline, bool spins) {
    struct waiters *waiters = &engine->waiters;
    if (atomic_exchange(&waiters->is_spinning, true))
        return false;
    bool reached = false;
    uint64_t end = smaller(deadline, engine->now + polling_time(engine));
    uint64_t first_pause = engine->may_spin ? engine->now + POLLS_WITHOUT_PAUSE : 0;
    while (!reached && engine->now < end) {
        if (engine->now >= first_pause || engine->pace.in_driver || counter_read(&engine->copier.backlog))
            pause_between_polls(engine, spins);
        reached = poll_reaches(engine, goal);
    }
    atomic_store(&waiters->is_spinning, false);
    if (reached && pace_needs_attention(engine))
        event_count_signal(engine->parts.wake);
    return reached;
}

/* Returns the node whose callback is all that the goal waits for, or null. */
static struct node *node_to_sleep_on(const struct engine *engine, const struct goal *goal) {
    if (!engine->parts.device->traits.runs_on_host_threads || goal->point_count != 1 ||
        timepoint_has_passed(*goal->points))
        return NULL;
    struct node *node = streams_find_node(&engine->streams, *goal->points);
    return node->state == NODE_ISSUED && node->fence.event ? node : NULL;
}

/* The node is watched, so if the callback never comes, the progress thread's next poll ends the sleep. */
static bool sleep_until_callback(struct engine *engine, struct node *node, const struct goal *goal,
                                 uint64_t deadline) {
    cl_event event = node->fence.event;
    if (event_retain(event) != CL_SUCCESS)
        return false;
    waiters_watch(engine, node);
    uint32_t seen = event_count_read(engine->parts.advanced);
    engine_unlock(engine);
    event_request_callback(event, engine->parts.advanced);
    event_release(event);
    event_count_sleep(engine->parts.advanced, seen, deadline);
    engine_lock(engine);
    return poll_reaches(engine, goal);
}

/* The poll does not yield, so it fails if the device needs the caller's core. Yielding would hide that, and
 * cost the caller its later turns on the core. */
static bool poll_beside_device(struct engine *engine, const struct goal *goal, uint64_t deadline) {
    if (!poll_choice_begin_wait(&engine->poll_choice, engine->now))
        return false;
    bool reached = poll_briefly(engine, goal, deadline, true);
    poll_choice_note_poll(&engine->poll_choice, reached);
    return reached;
}

/* The caller sees to the goal itself, for as long as that is likely to pay. Returns whether it was reached.
 */
static bool drive(struct engine *engine, const struct goal *goal, uint64_t deadline) {
    struct node *node = node_to_sleep_on(engine, goal);
    if (!node)
        return poll_briefly(engine, goal, deadline, engine->may_spin);
    if (stream_backlog(node->stream) < WEIGHT_HEAVY && poll_beside_device(engine, goal, deadline))
        return true;
    node = node_to_sleep_on(engine, goal); /* It may have completed meanwhile. */
    return node && sleep_until_callback(engine, node, goal, deadline);
}

/* Leaves the work to the progress thread. The caller stays awake until `spin_end`, and then sleeps. */
static bool watch_until_reached(struct engine *engine, const struct goal *goal, uint64_t spin_end,
                                uint64_t deadline) {
    struct waiters *waiters = &engine->waiters;
    for (size_t i = 0; i < goal->point_count; i++)
        waiters_watch_point(engine, goal->points[i]);
    if (goal->interest == INTEREST_SERIAL)
        waiters_watch_through(engine, goal->amount);
    waiters->for_every_advance += goal->interest == INTEREST_EVERY_ADVANCE;
    pace_hand_over(engine);
    bool reached;
    while (!(reached = goal->is_reached(engine, goal)) && clock_now() < deadline) {
        uint32_t seen = event_count_read(engine->parts.advanced);
        engine_unlock(engine);
        if (!event_count_spin(engine->parts.advanced, seen, smaller(spin_end, deadline)))
            event_count_sleep(engine->parts.advanced, seen, deadline);
        engine_lock(engine);
    }
    waiters->for_every_advance -= goal->interest == INTEREST_EVERY_ADVANCE;
    return reached;
}

/* A caller that keeps a window of operations waits between its submissions. If it drove each time, it and the
 * progress thread would spend the stream handing the driver to and fro. Even doing so once, to finish a deep
 * pipeline, starves the device. But a thread that is in a release function drives nothing. */
static bool waits_within_stream(const struct engine *engine, const struct goal *goal) {
    bool finishes_pipeline = goal->interest == INTEREST_SERIAL && engine->pace.bulk;
    return (goal->point_count || finishes_pipeline) && !pace_has_few_operations(engine) &&
           !engine->retirement.is_calling && pace_expects_delegation(&engine->pace, clock_now());
}

clpool_status goal_await(struct engine *engine, const struct goal *goal, uint64_t deadline,
                         clpool_error *error) {
    ASSERT_HELD(RANK_ENGINE);
    pace_note_wait(&engine->pace);
    engine->merges.unawaited = 0;
    if (goal->is_reached(engine, goal))
        return CLPOOL_OK;
    if (deadline)
        engine_release_holds(engine);
    bool drives = !waits_within_stream(engine, goal);
    if (drives && poll_reaches(engine, goal))
        return CLPOOL_OK;
    if (deadline == 0)
        return CLPOOL_PENDING;
    if (!goal->binds_any_thread)
        TRY(progress_check_may_wait(error));
    copier_begin_hurry(&engine->copier);
    bool reached =
        (drives && drive(engine, goal, deadline)) ||
        watch_until_reached(engine, goal, drives ? 0 : deadline_after(POLLS_IN_A_STREAM), deadline);
    copier_end_hurry(&engine->copier);
    return reached ? CLPOOL_OK : CLPOOL_PENDING;
}

clpool_status goal_await_to_proceed(struct engine *engine, const struct goal *goal, uint32_t flags,
                                    const char *reason, clpool_error *error) {
    if (goal_await(engine, goal, 0, error) == CLPOOL_OK)
        return CLPOOL_OK;
    counter_add(&engine->totals.stalls, 1);
    if (!progress_allows_waiting(flags))
        return FAIL(error, CLPOOL_WOULD_BLOCK, "the call would wait: %s", reason);
    return goal_await(engine, goal, NO_DEADLINE, error);
}
