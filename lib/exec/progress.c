/* The thread polls, ever more rarely, and sleeps for good once nothing is in flight. A callback doubles the
 * cost of a launch and some drivers skip them, so it asks for one only as it goes to sleep, and on each
 * stream only for the next fence that somebody cares about. */
#include "lib/exec/progress.h"

#include "lib/exec/state.h"

#include <sys/prctl.h>

/* After an advance it polls for this long, but only briefly for a few operations that nobody watches. */
#define SPINNING_POLLS (500 * MICROSECOND)
#define UNWATCHED_POLLS (20 * MICROSECOND)
#define LONGEST_STAND_BY (200 * MICROSECOND)
#define SHORTEST_NAP (1 * MILLISECOND)
#define SHORTEST_WATCHFUL_NAP (60 * MICROSECOND)
#define LONGEST_NAP (20 * MILLISECOND)

/* Napping this long after the last work saves a loop of short operations from waking the thread for each. */
#define REST_BEFORE_SLEEP (10 * MILLISECOND)

enum { LONGEST_SEARCH = 256, CALLBACKS_AT_ONCE = 16, SLICES_BETWEEN_POLLS = 2 };

static _Thread_local const struct engine *driven;

void progress_begin(const struct engine *engine) {
    driven = engine;
    /* By default, a nap may last 50 µs longer than was asked. */
    (void)prctl(PR_SET_TIMERSLACK, 5 * MICROSECOND);
}

bool progress_is_driving(const struct engine *engine) {
    return driven == engine;
}

bool progress_allows_waiting(uint32_t flags) {
    return !(flags & CLPOOL_NO_WAIT) && !driven;
}

clpool_status progress_check_may_wait(clpool_error *error) {
    return driven ? FAIL(error, CLPOOL_ERROR_DEADLOCK,
                         "a release function may not wait for its own pool or any other")
                  : CLPOOL_OK;
}

/* ---- Rounds ---- */

/* Whether a submitter or a waiter is driving. This needs no lock. */
static bool is_in_other_hands(struct engine *engine) {
    return atomic_load_explicit(&engine->waiters.is_spinning, memory_order_relaxed) ||
           (counter_read(&engine->pace.submitted_at) + BURST_GAP > clock_now() &&
            !pace_is_delegated(&engine->pace));
}

static bool may_stand_by(const struct engine *engine) {
    return engine->may_spin && !pace_has_few_operations(engine);
}

/* Taking over promptly means spinning, so unless it has a core to spare and a stream to spend it on, it
 * stands back from a submitter only while nothing is urgent. A waiter wakes it as it leaves. */
static bool stands_back(struct engine *engine) {
    bool has_poller = atomic_load_explicit(&engine->waiters.is_spinning, memory_order_relaxed);
    return has_poller ||
           ((may_stand_by(engine) || !pace_needs_attention(engine)) && is_in_other_hands(engine));
}

enum progress_state progress_round(struct engine *engine, struct progress *progress) {
    ASSERT(progress_is_driving(engine));
    engine_lock(engine);
    engine->pace.thread_wakes_at = 0;
    leases_adopt_deferred(engine);
    bool stood_back = stands_back(engine);
    bool advanced = !stood_back && engine_poll(engine, POLL_FULLY);
    advanced |= retirement_call(engine);
    advanced |= registry_advance(engine);
    /* The advances of others count too, since a waiter may be retiring everything itself. */
    if (progress->advances != engine->waiters.advances + engine->streams.serial) {
        progress->advances = engine->waiters.advances + engine->streams.serial;
        progress->active_at = clock_now();
    }
    if (stood_back && may_stand_by(engine) && pace_needs_attention(engine))
        progress->last_round = ROUND_STANDS_BY;
    else
        progress->last_round = advanced ? ROUND_ADVANCED : stood_back ? ROUND_STOOD_BACK : ROUND_QUIET;
    bool is_busy = !engine_is_at_rest(engine);
    engine_unlock(engine);
    if (is_busy)
        return PROGRESS_BUSY;
    return clock_now() < progress->active_at + REST_BEFORE_SLEEP ? PROGRESS_RESTING : PROGRESS_IDLE;
}

/* ---- Callbacks ---- */

/* Where a callback can be held up by unrelated work, or costs a core, short naps take its place. */
static bool naps_watchfully(const struct engine *engine) {
    const struct driver_traits *traits = &engine->parts.device->traits;
    return traits->delays_kernel_events || traits->spins_for_callbacks;
}

static uint64_t first_watched_value(const struct stream *stream) {
    const struct node *node = stream->head;
    if (!stream->watched_count)
        return UINT64_MAX;
    for (int i = 0;
         i < LONGEST_SEARCH && !(node->is_watched && node->value > stream->device_done) && node->next; i++)
        node = node->next;
    return node->value;
}

/* Returns the fence whose passing would let the stream's next wanted thing happen, or null. */
static const struct fence *fence_of_interest(const struct engine *engine, const struct stream *stream) {
    const struct fence *fence = stream->fences.first;
    if (!fence || pace_wants_every_advance(engine))
        return fence;
    uint64_t watched = first_watched_value(stream);
    for (int i = 0; i < LONGEST_SEARCH && fence->next; i++, fence = fence->next) {
        const struct node *node = fence->node;
        if (fence->kind == FENCE_CHUNK && node->command->kind == COMMAND_DOWNLOAD)
            break;
        if (node->value >= watched && fence->event == node->fence.event)
            break;
    }
    return fence;
}

/* The events are retained, since a callback may run as it is registered, and no lock may be held then. */
static size_t choose_callbacks(struct engine *engine, cl_event events[CALLBACKS_AT_ONCE]) {
    ASSERT_HELD(RANK_ENGINE);
    size_t count = 0;
    for (struct link *link = engine->streams.busy.next;
         link != &engine->streams.busy && count < CALLBACKS_AT_ONCE; link = link->next) {
        struct stream *stream = STREAM_IN(link, in_use);
        const struct fence *fence =
            pace_stream_needs_attention(engine, stream) ? fence_of_interest(engine, stream) : NULL;
        if (!fence || fence->number == stream->fences.with_callback)
            continue;
        if (!naps_watchfully(engine) && event_retain(fence->event) == CL_SUCCESS)
            events[count++] = fence->event;
        stream->fences.with_callback = fence->number;
    }
    return count;
}

/* ---- Pauses ---- */

/* It does not sleep on the wake, since every signal would then cost the submitter a system call. */
static void stand_by(struct engine *engine) {
    uint64_t end = clock_now() + LONGEST_STAND_BY;
    for (uint64_t look_at = 0, now; (now = clock_now()) < end; cpu_relax()) {
        if (now < look_at)
            continue;
        if (!is_in_other_hands(engine) ||
            atomic_load_explicit(&engine->retirement.has_calls, memory_order_relaxed))
            return;
        look_at = now + 5 * MICROSECOND;
    }
}

static uint64_t nap_for(const struct engine *engine, const struct progress *progress, uint64_t quiet_for) {
    if (progress->last_round == ROUND_STOOD_BACK || pace_holds_batch(engine))
        return SHORTEST_NAP;
    if (naps_watchfully(engine) && pace_needs_attention(engine))
        return smaller(larger(quiet_for / 16, SHORTEST_WATCHFUL_NAP), LONGEST_NAP);
    return smaller(larger(quiet_for / 2, SHORTEST_NAP), LONGEST_NAP);
}

static bool is_worth_spinning(const struct engine *engine, uint64_t now, uint64_t quiet_for) {
    bool is_unwatched = pace_has_few_operations(engine) && !engine->waiters.watched_count;
    return engine->may_spin && quiet_for < (is_unwatched ? UNWATCHED_POLLS : SPINNING_POLLS) &&
           (pace_needs_attention(engine) || pace_expects_delegation(&engine->pace, now));
}

void progress_pause(struct engine *engine, const struct progress *progress, uint32_t seen, bool may_sleep,
                    uint64_t deadline) {
    ASSERT(progress_is_driving(engine));
    struct event_count *wake = engine->parts.wake;
    if (progress->last_round == ROUND_STANDS_BY)
        stand_by(engine);
    if (progress->last_round == ROUND_STANDS_BY || progress->last_round == ROUND_ADVANCED ||
        event_count_read(wake) != seen)
        return;
    uint64_t now = clock_now();
    uint64_t quiet_for = now - progress->active_at;
    cl_event events[CALLBACKS_AT_ONCE];
    engine_lock(engine);
    bool is_driving = progress->last_round == ROUND_QUIET;
    if (is_driving && pace_driver_copies(engine) && counter_read(&engine->copier.backlog)) {
        engine_unlock(engine);
        for (int i = 0; i < SLICES_BETWEEN_POLLS; i++)
            copier_help(&engine->copier);
        return;
    }
    bool keeps_polling = is_driving && is_worth_spinning(engine, now, quiet_for);
    size_t count = keeps_polling ? 0 : choose_callbacks(engine, events);
    uint64_t wake_at = engine->pace.thread_wakes_at =
        may_sleep && engine_is_idle(engine) ? NO_DEADLINE : now + nap_for(engine, progress, quiet_for);
    engine_unlock(engine);
    for (size_t i = 0; i < count; i++) {
        event_request_callback(events[i], wake);
        event_release(events[i]);
    }
    if (keeps_polling)
        event_count_spin(wake, seen, now + 2 * MICROSECOND);
    else if (count < CALLBACKS_AT_ONCE)
        event_count_sleep(wake, seen, smaller(wake_at, deadline));
}
