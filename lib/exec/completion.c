#include "lib/base/process.h"
#include "lib/exec/state.h"
#include "lib/record/guard.h"

/* A command that sits unstarted behind a failed one for this long is taken never to run. */
#define STUCK_AFTER (2 * SECOND)

enum { LONGEST_RUN = 128 };

/* ---- One fence at a time, for when something has gone wrong or may have ---- */

static void note_failed(const struct node *node) {
    node->stream->failed_from = smaller(node->stream->failed_from, node->value);
}

bool completion_check_outside(struct engine *engine, const struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    bool is_pending = false;
    for (uint32_t i = 0; i < node->outside.count; i++) {
        cl_int state = event_state(node->outside.events[i]);
        if (state < CL_COMPLETE) {
            note_failed(node);
            engine_fail_call(engine, state, "the awaited outside event");
        }
        is_pending |= state > CL_COMPLETE;
    }
    return is_pending;
}

static bool is_stuck(const struct engine *engine, const struct node *node) {
    if (!engine->parts.device->traits.hangs_on_failed_wait)
        return false;
    bool is_behind_failure = node->stream->failed_from <= node->value;
    DEPENDENCIES_EACH(dependency, &node->dependencies) {
        const struct stream *other = stream_of(dependency->point);
        if (dependency->point.value > other->device_done)
            return false;
        is_behind_failure |= other->failed_from <= dependency->point.value;
    }
    return is_behind_failure && clock_now() > engine->completion.alive_at + STUCK_AFTER;
}

/* Whether the command has ended, with its writes visible, or can be given up. */
static bool fence_is_over(struct engine *engine, const struct fence *fence) {
    const struct node *node = fence->node;
    cl_int state = event_state(fence->event);
    bool awaits_outside = completion_check_outside(engine, node);
    cl_int code = state == CL_COMPLETE ? event_await(fence->event) : state;
    if (state < CL_COMPLETE)
        note_failed(node);
    if (code < CL_SUCCESS)
        engine_fail_node(engine, node, code);
    if (!engine_has_failed(engine))
        return state == CL_COMPLETE;
    if (state <= CL_RUNNING) {
        engine->completion.alive_at = clock_now();
        return state <= CL_COMPLETE;
    }
    if (awaits_outside || !is_stuck(engine, node))
        return false;
    note_failed(node);
    return true;
}

/* ---- Passing fences ---- */

static void add_to_trace(struct engine *engine, const struct node *node, const struct event_times *times,
                         uint64_t bytes) {
    struct timing entry = {.role = role_of(node->command),
                           .stream = node->stream->timeline.index,
                           .bytes = bytes,
                           .issued_at = node->issued_at,
                           .logged_at = engine->now};
    if (times) {
        entry.kind = command_kind_name(node->command->kind);
        entry.times = *times;
    }
    node_name(node, entry.name);
    entry.levels = engine_read_levels(engine);
    timing_log_add(engine->parts.timing, &entry);
}

static enum timed_work timed_work_of(const struct command *command) {
    if (command_computes(command))
        return command->kind == COMMAND_KERNEL ? TIMED_KERNEL : TIMED_COPY;
    return command_moves_to_host(command) ? TIMED_DOWNLOAD : TIMED_UPLOAD;
}

/* The driver gets a barrier for these, which takes no time of its own. */
static bool is_barrier(const struct command *command) {
    bool is_mapping = command->kind == COMMAND_MAP || command->kind == COMMAND_UNMAP;
    return is_mapping ? command->map.bytes == 0
                      : command->kind == COMMAND_MARKER || command_begins_lease(command) ||
                            command_ends_lease(command);
}

void completion_note_times(struct engine *engine, const struct node *node, cl_event event, uint64_t bytes) {
    ASSERT(engine->parts.device->profiles && event);
    struct event_times read;
    bool is_work = !is_barrier(node->command);
    const struct event_times *times = is_work && event_read_times(event, &read) ? &read : NULL;
    enum timed_work work = timed_work_of(node->command);
    if (engine->parts.timing)
        add_to_trace(engine, node, times, bytes);
    if (engine->times_work && times && !node->is_move)
        counter_add(&engine->totals.device_time[work], times->ended - times->started);
    if (node->stopwatch && is_work)
        stopwatch_add(node->stopwatch, work, times);
}

static void pass_node_fence(struct engine *engine, const struct node *node, uint64_t through) {
    if (engine_has_failed(engine))
        return;
    durations_note_ended(&engine->durations, node, through);
    bool is_copy = node->transfer || node->command->kind == COMMAND_COPY;
    if (engine->parts.device->profiles)
        completion_note_times(engine, node, node->fence.event,
                              is_copy ? box_bytes(node->command->copy.box) : 0);
}

/* The stream's nodes up to `through` have been seen to end together with this fence. */
static void pass_first_fence(struct engine *engine, struct stream *stream, uint64_t through) {
    ASSERT(stream->fences.first->number == stream->fences.passed + 1);
    struct fence *fence = stream->fences.first;
    struct node *node = fence->node;
    stream->fences.first = fence->next;
    stream->fences.passed++;
    stream->fences.passed_at = engine->now;
    if (RARELY(node->outside.events))
        outside_events_release(&node->outside, engine->parts.scratch);
    if (RARELY(node->gate != NO_GATE))
        gate_open(engine, node);
    stream_note_device_done(stream, fence->event == node->fence.event ? node->value : node->value - 1);
    if (fence->kind == FENCE_NODE)
        pass_node_fence(engine, node, through);
    else if (fence->kind == FENCE_CHUNK)
        chunk_pass_fence(engine, fence);
    else if (fence->kind == FENCE_MAP)
        mapped_upload_pass_fence(engine, node);
    else
        event_release(fence->event);
}

enum run_outcome { RUN_PASSED, RUN_UNFINISHED, RUN_SUSPECT };

/* Looks at the stream's next fences together, up to one whose node has outside events. */
static enum run_outcome pass_run(struct engine *engine, struct stream *stream) {
    ASSERT(stream->fences.first && !stream->fences.first->node->outside.count);
    cl_event events[LONGEST_RUN];
    uint64_t values[LONGEST_RUN];
    size_t count = 0;
    for (const struct fence *fence = stream->fences.first;
         fence && !fence->node->outside.count && count < LONGEST_RUN; fence = fence->next) {
        values[count] = fence->node->value;
        events[count++] = fence->event;
    }
    size_t passed;
    if (!events_confirm(engine->parts.device, events, count, &passed))
        return RUN_SUSPECT;
    for (size_t i = 0; i < passed; i++)
        pass_first_fence(engine, stream, values[passed - 1]);
    if (passed == 0)
        durations_note_running(&engine->durations, stream, engine->now);
    return passed == count ? RUN_PASSED : RUN_UNFINISHED;
}

/* Returns whether it left the stream alone, since a query is in vain while that waits for another. */
static bool pass_fences(struct engine *engine, struct stream *stream) {
    enum run_outcome outcome = RUN_PASSED;
    for (const struct fence *fence; outcome != RUN_UNFINISHED && (fence = stream->fences.first);) {
        if (RARELY(outcome == RUN_SUSPECT || fence->node->outside.count || engine_has_failed(engine))) {
            if (!fence_is_over(engine, fence))
                break;
            pass_first_fence(engine, stream, fence->node->value);
        } else if (node_awaits_other_stream(fence->node, stream)) {
            return true;
        } else {
            outcome = pass_run(engine, stream);
        }
    }
    return false;
}

/* Skipped nodes have no fence to pass, and neither have those whose fence was refused. Those touch no host
 * memory. */
static void pass_unfenced(struct stream *stream) {
    const struct fences *fences = &stream->fences;
    if (!fences->first && !fences->last_uncovered)
        stream_note_device_done(stream, stream->issued);
    while (stream->unfinished && stream->unfinished->state == NODE_SKIPPED &&
           stream->unfinished->value <= stream->issued &&
           !(fences->first && fences->first->node == stream->unfinished))
        stream_note_device_done(stream, stream->unfinished->value);
}

/* ---- Completing nodes ---- */

static bool host_is_done(const struct node *node) {
    const struct transfer *transfer = node->transfer;
    return !transfer || (!transfer->open_chunks && !transfer->awaits_unpinning &&
                         (!transfer->mapped || mapped_upload_is_quiet(node)));
}

/* This is apart, and not inline, for the sake of the error record on its stack. */
NOINLINE static void run_debug_checks(struct engine *engine, const struct node *node) {
    clpool_error cause;
    const struct guard *guard = node->command->copy.guard;
    if ((guard ? guard_inspect(guard, &cause) : source_verify(node, &cause)) != CLPOOL_OK)
        engine_fail(engine, &cause);
}

static void conclude_transfer(struct engine *engine, const struct node *node) {
    if (RARELY((node->command->copy.guard || node->transfer->has_digest) && !engine_has_failed(engine)))
        run_debug_checks(engine, node);
    if (node->command->kind == COMMAND_DOWNLOAD && node_relay(node))
        relay_announce(node_relay(node), engine_has_failed(engine) ? &engine->cause : NULL);
    if (node->transfer->fills_ahead)
        chunks_note_complete(&engine->chunks);
}

void completion_release_spent(struct completion *completion) {
    ASSERT_HELD(RANK_ENGINE);
    if (completion->spent_event)
        event_release(completion->spent_event);
    completion->spent_event = NULL;
}

/* Releasing the event would add over 1% to a solver's step. That of a caller's queue would keep the queue. */
static void leave_event_to_next_poll(struct engine *engine, struct node *node) {
    if (!engine->may_spin || node->stream->is_foreign || engine->completion.spent_event)
        return;
    engine->completion.spent_event = node->fence.event;
    node->fence.event = NULL;
}

/* The timepoint passes last, so that whoever sees it pass also sees that what the node held is free. */
static void complete_head(struct engine *engine, struct stream *stream) {
    ASSERT(dependencies_have_passed(&stream->head->dependencies) && host_is_done(stream->head));
    struct node *node = stream->head;
    struct token *tokens = node->tokens;
    uint64_t value = node->value;
    if (node->transfer)
        conclude_transfer(engine, node);
    if (RARELY(node->gate != NO_GATE))
        gate_open(engine, node);
    order_forget(engine, node);
    if (node->operations)
        admission_give_back(&engine->admission, node->operations, node->load);
    engine->waiters.watched_count -= node->is_watched;
    engine->waiters.wake_pending |= node->is_watched;
    stream->watched_count -= node->is_watched;
    stream_remove_head(&engine->streams, stream);
    node_advance(node, NODE_COMPLETE);
    if (!stream->head && atomic_load_explicit(&engine->waiters.is_spinning, memory_order_relaxed))
        leave_event_to_next_poll(engine, node);
    node_destroy(engine, node);
    stream_publish_completed(&engine->streams, stream, value);
    _Atomic uint64_t *incomplete = &engine->parts.activity->incomplete;
    atomic_store_explicit(incomplete, counter_read(incomplete) - 1, memory_order_release);
    if (RARELY(tokens))
        tokens_give_back(engine, tokens);
}

/* Returns whether the first node that is left waits only for another stream. */
static bool complete_nodes(struct engine *engine, struct stream *stream) {
    for (const struct node *node;
         (node = stream->head) && node->value <= stream->device_done && host_is_done(node);) {
        if (!dependencies_have_passed(&node->dependencies))
            return true;
        node_prefetch_followers(node);
        complete_head(engine, stream);
    }
    return false;
}

/* Skipped nodes pass no fence, and may not be complete yet. A caller that has pinned them waits for just
 * that. */
static uint64_t advances_of(const struct stream *stream) {
    return stream->fences.passed + stream->device_done + timeline_completed(&stream->timeline);
}

/* Sets `is_held` if the stream has to wait for another. Returns whether it advanced. */
static bool poll_stream(struct engine *engine, struct stream *stream, enum poll_mode mode, bool *is_held) {
    uint64_t before = advances_of(stream);
    if (mode == POLL_FULLY || stream->watched_count)
        issue_cover(engine, stream);
    *is_held |= pass_fences(engine, stream);
    if (engine_has_failed(engine))
        pass_unfenced(stream);
    *is_held |= complete_nodes(engine, stream);
    return advances_of(stream) != before;
}

bool completion_poll(struct engine *engine, enum poll_mode mode) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(!engine->pace.in_driver);
    struct link *busy = &engine->streams.busy;
    engine->completion.polled_at = engine->now;
    /* A finished pool need not be closed before exit, so this call must not meet the driver's teardown. */
    if (engine->completion.spent_event && process_enter_background()) {
        completion_release_spent(&engine->completion);
        process_leave_background();
    }
    bool advanced = !list_is_empty(&engine->chunks.draining) && chunks_free_drained(engine);
    for (bool again = true; again;) {
        bool is_held = false;
        again = false;
        for (struct link *link = busy->next, *next; link != busy; link = next) {
            next = link->next;
            again |= poll_stream(engine, STREAM_IN(link, in_use), mode, &is_held);
        }
        advanced |= again;
        again &= is_held;
    }
    if (advanced) {
        engine->completion.advanced_at = engine->now;
        retirement_note_completions(engine);
    }
    return advanced;
}
