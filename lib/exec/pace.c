#include "lib/exec/progress.h"
#include "lib/exec/state.h"

#include <sched.h>

#define POLL_EVERY (250 * MICROSECOND)
#define POLL_KERNELS_EVERY MILLISECOND
#define LONGEST_UNFLUSHED MILLISECOND

/* Submissions this close together spend most of their time in the driver. */
#define DENSE_GAP (15 * MICROSECOND)

enum { SMALL_BATCH = 16, LARGE_BATCH = 64, LEAST_RUN_FOR_LARGE = 4 * LARGE_BATCH };

enum { FLUSH_EVERY = 8, LONG_DENSE_RUN = 64, FEW_OPERATIONS = 3, FEW_CHUNKS = 8 };

/* Whether the progress thread drops the lock while it issues the node for a submitter. The other calls would
 * overlap with nothing, and hold the submitter up for as long as a cold core takes over them. */
static bool may_issue_unlocked(const struct node *node) {
    return node->transfer || node->command->kind == COMMAND_COPY || node->command->kind == COMMAND_KERNEL;
}

/* ---- The submitter's share ---- */

void pace_flush(struct engine *engine, bool may_defer) {
    ASSERT_HELD(RANK_ENGINE);
    struct pace *pace = &engine->pace;
    pace->is_opening = false;
    if (engine->parts.device->traits.starts_unflushed)
        may_defer = engine->now < pace->flushed_at + LONGEST_UNFLUSHED;
    if (!may_defer)
        pace->flushed_at = engine->now;
    issue_flush(engine, may_defer ? FLUSH_DUE : FLUSH_ALL);
}

/* Whether the progress thread will soon see to whatever the submitter leaves undone. */
static bool thread_is_near(const struct engine *engine) {
    return engine->pace.thread_wakes_at <= engine->now + LONGEST_UNFLUSHED;
}

/* Returns whether anything advanced. */
static bool issue_at_once(struct engine *engine) {
    const struct pace *pace = &engine->pace;
    bool advanced = issue_ready_nodes(engine);
    pace_flush(engine, pace_is_long_burst(pace) && pace->burst % FLUSH_EVERY && thread_is_near(engine));
    if (RARELY(advanced && (engine->waiters.for_every_advance || engine->retirement.awaiting_progress.first)))
        waiters_note_advance(engine);
    return advanced;
}

/* Uploads that are issued together share their flushes, and so does all that waits for them. One with none
 * before it may be all that there is, and goes at once. */
static bool has_upload_backlog(const struct engine *engine) {
    return RARELY(engine->chunks.unissued_uploads > 0) && engine->may_spin &&
           engine->chunks.incomplete_uploads > 1;
}

/* While workers have copies to make, the progress thread is awake anyway. Its calls then overlap with
 * whatever the submitter does between submissions. */
static bool is_streaming(const struct engine *engine) {
    return has_upload_backlog(engine) && engine->chunks.up.large_count > 0;
}

/* Checking and ordering a launch then overlaps with the driver's work on the one before. */
static bool is_bound_by_launches(const struct engine *engine) {
    return RARELY(engine->pace.dense > LONG_DENSE_RUN) && engine->may_spin && !engine->order.host_uses &&
           !engine->admission.load.copied;
}

/* A batch's upload, kernel and download take the driver nearly as long as a megabyte takes the link. So a
 * submitter that issued them itself would starve the device whenever it did anything else. It still issues
 * them if it must learn that a move is refused or free the ring of copied sources in time, and while release
 * functions may keep the progress thread busy. */
static bool feeds_deep_pipeline(const struct engine *engine, const struct node *first) {
    if (USUALLY(!engine->pace.bulk) || !engine->may_spin || first->is_move || engine->admission.load.copied ||
        retirement_expects_calls(&engine->retirement))
        return false;
    return pace_is_long_burst(&engine->pace) || counter_read(&engine->admission.in_flight) > LONG_BURST;
}

/* A driver's host threads would go to sleep after each brief kernel, and waking them costs more than the
 * kernel. So a long run of such kernels is issued in batches. */
static bool is_batching(const struct engine *engine) {
    return RARELY(engine->pace.brief >= SMALL_BATCH) && engine->parts.device->traits.runs_on_host_threads;
}

/* Two host threads that a submitter wakes often land on one core, where the system can leave them for 10 ms.
 * That is about half as likely if the progress thread wakes them. So it issues the opening of what looks like
 * another stream, unless a batch fills first. Returns whether the operation is left to it for that reason. */
NOINLINE static bool leaves_opening_to_thread(struct engine *engine, const struct node *first) {
    struct pace *pace = &engine->pace;
    uint64_t in_flight = counter_read(&engine->admission.in_flight);
    if (first->is_move)
        return false;
    if (in_flight > 1) {
        pace->was_deep |= in_flight >= SMALL_BATCH;
        return pace->is_opening && in_flight < SMALL_BATCH;
    }
    pace->is_opening =
        pace->was_deep && first->command->kind == COMMAND_UPLOAD && retirement_is_done(&engine->retirement);
    pace->was_deep = false;
    if (pace->is_opening)
        pace_wake_progress(engine);
    return pace->is_opening;
}

/* The device may idle while a batch fills, so a large one is only worth that in a much longer run. */
static bool ends_batch(const struct pace *pace) {
    return pace->brief % (pace->brief < LEAST_RUN_FOR_LARGE ? SMALL_BATCH : LARGE_BATCH) == 0;
}

static bool is_lone_brief_kernel(const struct node *node) {
    return node->command->kind == COMMAND_KERNEL && node->operations && node->weight != WEIGHT_HEAVY &&
           !node->is_watched;
}

/* The end of work within the device, which nobody awaits, frees nothing that is scarce. */
static bool poll_is_due(const struct engine *engine) {
    uint64_t since = engine->now - engine->pace.polled_at;
    return RARELY(since >= POLL_EVERY) && (since >= POLL_KERNELS_EVERY || engine->order.host_uses ||
                                           engine->admission.load.copied || pace_needs_attention(engine));
}

/* Whether the node can only wait its turn, behind one of which the progress thread has been told, and which
 * it will look at soon. Waking that again would cost more than the rest of the submission. */
static bool joins_known_backlog(const struct engine *engine, const struct node *node) {
    return RARELY(node->stream->unissued->serial <= engine->pace.woken_at_serial) && thread_is_near(engine) &&
           list_is_empty(&engine->chunks.fill_queue) && !engine->routes.candidate_count &&
           !engine->merges.open;
}

void pace_submission(struct engine *engine, const struct node *first) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(first->state == NODE_QUEUED);
    struct pace *pace = &engine->pace;
    uint64_t now = engine->now;
    uint64_t gap = now - counter_read(&pace->submitted_at);
    pace->burst = USUALLY(gap < BURST_GAP) ? pace->burst + 1 : 0;
    pace->dense = gap < DENSE_GAP ? pace->dense + may_issue_unlocked(first) : 0;
    pace->brief = gap < BURST_GAP && is_lone_brief_kernel(first) ? pace->brief + 1 : 0;
    pace->bulk = node_is_bulk_transfer(first) ? FEW_OPERATIONS : pace->bulk - (pace->bulk > 0);
    bool delegates = RARELY(pace->in_driver || is_streaming(engine) || is_bound_by_launches(engine) ||
                            feeds_deep_pipeline(engine, first));
    bool is_news = delegates != pace_is_delegated(pace) || !joins_known_backlog(engine, first);
    atomic_store_explicit(&pace->is_delegated, delegates, memory_order_relaxed);
    if (delegates || pace->burst == 0)
        pace->polled_at = now;
    bool polls = poll_is_due(engine);
    bool opens =
        RARELY(engine->parts.device->traits.runs_on_host_threads) && leaves_opening_to_thread(engine, first);
    if (opens || (!polls && is_batching(engine) && !ends_batch(pace) && thread_is_near(engine))) {
        atomic_store_explicit(&pace->submitted_at, now, memory_order_relaxed);
        return;
    }
    if (RARELY(polls)) {
        is_news |= engine_poll(engine, POLL_BRIEFLY);
        now = pace->polled_at = clock_now();
    } else if (!delegates && pace_is_long_burst(pace) && has_upload_backlog(engine)) {
        chunks_fill_ahead(engine);
    } else if (!delegates && (is_news || !timepoint_is_gated(node_timepoint(first)))) {
        /* A node that joins a backlog behind a gate changes nothing that could be issued. */
        is_news |= issue_at_once(engine);
        /* A batch or a group may take longer than the gap that ends a burst. */
        now = is_batching(engine) || engine->merges.run > 1 ? clock_now() : now;
    }
    /* A node that could not be issued needs the progress thread's attention, which a batch does not get. */
    if (RARELY(!list_is_empty(&engine->streams.pending)))
        pace->brief = 0;
    atomic_store_explicit(&pace->submitted_at, now, memory_order_relaxed);
    if (is_news)
        pace_wake_progress(engine);
}

void pace_await_driver(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    engine->pace.awaiting_driver++;
    while (engine->pace.in_driver) {
        engine_unlock(engine);
        sched_yield();
        engine_lock(engine);
    }
    engine->pace.awaiting_driver--;
}

/* This does not count as waiting for an issue, which would let go of the nodes that deferral.h holds back. */
void pace_issue_now(struct engine *engine, struct stream *stream) {
    pace_await_driver(engine);
    issue_foreign(engine, stream);
    issue_flush(engine, FLUSH_ALL);
    waiters_note_advance(engine);
    pace_wake_progress(engine);
}

/* ---- The progress thread's share ---- */

void pace_enter_driver(struct engine *engine, const struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(!engine->pace.in_driver);
    if (!may_issue_unlocked(node) || !progress_is_driving(engine) || engine->waiters.for_issue ||
        engine->pace.awaiting_driver)
        return;
    engine->pace.in_driver = true;
    engine_unlock(engine);
}

void pace_leave_driver(struct engine *engine) {
    ASSERT(engine->pace.in_driver);
    engine_lock(engine);
    engine->pace.in_driver = false;
}

bool pace_has_few_operations(const struct engine *engine) {
    return counter_read(&engine->admission.in_flight) <= FEW_OPERATIONS &&
           engine->chunks.up.large_count + engine->chunks.down.large_count <= FEW_CHUNKS;
}

bool pace_driver_copies(const struct engine *engine) {
    return engine->routes.uses_rings && (!engine->may_spin || pace_has_few_operations(engine));
}

bool pace_holds_batch(const struct engine *engine) {
    return is_batching(engine) && !list_is_empty(&engine->streams.pending);
}

bool pace_wants_every_advance(const struct engine *engine) {
    return engine->waiters.for_every_advance || engine->retirement.awaiting_progress.first ||
           (!list_is_empty(&engine->streams.pending) && !is_batching(engine));
}

bool pace_stream_needs_attention(const struct engine *engine, const struct stream *stream) {
    return pace_wants_every_advance(engine) || stream->watched_count || stream->large_downloads;
}

bool pace_needs_attention(const struct engine *engine) {
    return !engine_is_idle(engine) && (pace_wants_every_advance(engine) || engine->waiters.watched_count ||
                                       engine->chunks.down.large_count);
}

static bool lacks_callback(const struct engine *engine) {
    if (USUALLY(!pace_needs_attention(engine)))
        return false;
    LIST_EACH(link, &engine->streams.busy) {
        const struct stream *stream = STREAM_IN(link, in_use);
        if (pace_stream_needs_attention(engine, stream) &&
            stream->fences.with_callback <= stream->fences.passed)
            return true;
    }
    return false;
}

FLATTEN void pace_wake_progress(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    struct pace *pace = &engine->pace;
    bool is_asleep = pace->thread_wakes_at == NO_DEADLINE;
    if (!is_asleep && list_is_empty(&engine->streams.pending) && !lacks_callback(engine))
        return;
    pace->thread_wakes_at = 0;
    pace->woken_at_serial = engine->streams.serial;
    event_count_signal(engine->parts.wake);
}

void pace_hand_over(struct engine *engine) {
    atomic_store_explicit(&engine->pace.submitted_at, 0, memory_order_relaxed);
    event_count_signal(engine->parts.wake);
}
