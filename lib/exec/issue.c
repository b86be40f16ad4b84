#include "lib/exec/deferral.h"
#include "lib/exec/progress.h"
#include "lib/exec/state.h"

enum { LONGEST_UNCOVERED_RUN = 64, LONGEST_PASS = 64, LONGEST_BARE_RUN = 8 };

/* ---- Flushes ---- */

static void note_unflushed(struct engine *engine, struct stream *stream, bool is_due) {
    stream->flush_is_due |= is_due;
    if (!list_is_linked(&stream->in_unflushed))
        list_append(&engine->streams.unflushed, &stream->in_unflushed);
}

static void flush_stream(struct engine *engine, struct stream *stream) {
    if (!list_is_linked(&stream->in_unflushed))
        return;
    list_unlink(&stream->in_unflushed);
    stream->flush_is_due = false;
    cl_int code = queue_flush(stream->queue);
    if (code != CL_SUCCESS) {
        engine_fail_call(engine, code, "flushing a queue");
        queue_flush(stream->queue); /* What was enqueued must still come to an end. */
    }
}

void issue_flush(struct engine *engine, enum flush_mode mode) {
    ASSERT_HELD(RANK_ENGINE);
    struct link *unflushed = &engine->streams.unflushed;
    for (struct link *link = unflushed->next, *next; link != unflushed; link = next) {
        next = link->next;
        struct stream *stream = STREAM_IN(link, in_unflushed);
        if (mode == FLUSH_ALL || stream->flush_is_due)
            flush_stream(engine, stream);
    }
}

/* ---- Events for nodes that have none ---- */

static void note_uncovered(struct node *node) {
    node->stream->fences.last_uncovered = node;
    node->stream->fences.uncovered_count++;
}

void issue_cover(struct engine *engine, struct stream *stream) {
    ASSERT_HELD(RANK_ENGINE);
    struct node *node = stream->fences.last_uncovered;
    if (!node)
        return;
    ASSERT(!engine->pace.in_driver && node->state == NODE_ISSUED && !node->fence.event);
    cl_event event;
    cl_int code = enqueue_fence(engine->parts.device, stream->queue, &event);
    note_unflushed(engine, stream, !engine->parts.device->traits.starts_unflushed);
    if (code == CL_SUCCESS) {
        node->fence = (struct fence){.node = node, .event = event, .kind = FENCE_NODE};
        stream_add_fence(stream, &node->fence);
    } else {
        stream->fences.last_uncovered = NULL;
        engine_fail_node(engine, node, code);
    }
}

static struct node *next_with_event(struct node *node) {
    while (node && node->state != NODE_QUEUED && !node->fence.event)
        node = node->next;
    return node && node->fence.event ? node : NULL;
}

cl_event issue_event_for(struct engine *engine, struct timepoint point) {
    ASSERT_HELD(RANK_ENGINE);
    struct stream *stream = stream_of(point);
    ASSERT(point.value <= stream->issued);
    struct node *node = streams_find_node(&engine->streams, point);
    if (!next_with_event(node))
        issue_cover(engine, stream);
    flush_stream(engine, stream);
    return engine_has_failed(engine) ? NULL : next_with_event(node)->fence.event;
}

/* ---- Wait lists ---- */

clpool_status issue_reserve_waits(struct node *node, struct scratch *scratch, clpool_error *error) {
    ASSERT(node->state == NODE_BOUND);
    size_t most = (size_t)node->outside.count + node->dependencies.capacity;
    if (most <= SHORT_WAIT_LIST)
        return CLPOOL_OK;
    scratch_give(scratch, (void *)node->long_wait_list);
    node->long_wait_list = scratch_take(scratch, most * sizeof(cl_event));
    return node->long_wait_list ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "the events to wait for");
}

static void add_wait(const struct node *node, struct driver_call *call, cl_event event) {
    cl_event *list = node->long_wait_list ? node->long_wait_list : call->short_list;
    ASSERT(node->long_wait_list || call->target.wait_count < SHORT_WAIT_LIST);
    list[call->target.wait_count++] = event;
    call->target.waits = list;
}

static void wait_for_other_stream(struct engine *engine, const struct node *node, struct timepoint point,
                                  struct driver_call *call) {
    ASSERT(stream_of(point) != node->stream);
    cl_event event = issue_event_for(engine, point);
    cl_int state =
        event && engine->parts.device->traits.hangs_on_failed_wait ? event_state(event) : CL_COMPLETE;
    if (state < CL_COMPLETE)
        engine_fail_node(engine, streams_find_node(&engine->streams, point), state);
    else if (event)
        add_wait(node, call, event);
}

static void gather_waits(struct engine *engine, struct node *node, struct driver_call *call) {
    if (RARELY(node->outside.count && engine->parts.device->traits.hangs_on_failed_wait))
        completion_check_outside(engine, node);
    for (uint32_t i = 0; i < node->outside.count && !engine_has_failed(engine); i++)
        add_wait(node, call, node->outside.events[i]);
    DEPENDENCIES_EACH(dependency, &node->dependencies) {
        const struct stream *other = stream_of(dependency->point);
        if (other != node->stream && dependency->point.value > other->device_done &&
            !engine_has_failed(engine))
            wait_for_other_stream(engine, node, dependency->point, call);
    }
}

/* A read with a wait list is never carried out in the call, so it is told what it follows anyway. */
static void keep_read_queued(const struct engine *engine, const struct node *node, struct driver_call *call) {
    const struct device *device = engine->parts.device;
    const struct fence *previous = node->stream->fences.first ? node->stream->fences.last : NULL;
    enum command_kind kind = node->command->kind;
    if (device->traits.queues_bare_reads || call->target.wait_count ||
        (kind != COMMAND_DOWNLOAD && kind != COMMAND_READ_BACK))
        return;
    if (previous || device->traits.reads_in_call)
        add_wait(node, call, previous ? previous->event : device->past_event);
}

/* ---- Calls ---- */

/* A caller that keeps handles in a long burst is unlikely to wait for each. */
static inline bool needs_fence(const struct engine *engine, const struct node *node) {
    return !engine->parts.device->traits.spreads_failure || !command_computes(node->command) ||
           node->weight == WEIGHT_HEAVY || node->is_watched ||
           (node->has_handle && !pace_is_long_burst(&engine->pace)) ||
           node->stream->fences.uncovered_count >= LONGEST_UNCOVERED_RUN;
}

/* Only a command's own event has its times, even where that ends late. A kernel on host
 * memory needs its own too, since a fence that came later might be refused. */
static bool gets_own_event(const struct engine *engine, const struct node *node, unsigned place) {
    if (engine->parts.device->profiles || node->wrapper_count)
        return true;
    if (node->riders && !(place & CALL_LAST))
        return !engine->parts.device->traits.spreads_failure;
    return !(engine->parts.device->traits.delays_kernel_events && command_computes(node->command)) &&
           needs_fence(engine, node);
}

static bool needs_prompt_flush(const struct engine *engine, const struct node *node,
                               const struct driver_call *call) {
    if (engine->parts.device->traits.starts_unflushed)
        return call->target.wait_count > 0;
    return !command_computes(node->command);
}

bool issue_begin_call(struct engine *engine, struct node *node, unsigned place, struct driver_call *call) {
    ASSERT(node->state == NODE_QUEUED && node == node->stream->unissued && !engine->pace.in_driver);
    call->target = (struct enqueue_target){.queue = node->stream->queue};
    if (place & CALL_FIRST) {
        node->issued_at = engine->parts.timing ? clock_now() : engine->now;
        if (!node->is_short || place != CALL_ONLY)
            issue_cover(engine, node->stream);
        gather_waits(engine, node, call);
    }
    if (RARELY(engine_has_failed(engine)))
        return false;
    keep_read_queued(engine, node, call);
    call->place = place;
    call->target.event = gets_own_event(engine, node, place) ? &call->event : NULL;
    if (pace_is_delegated(&engine->pace))
        pace_enter_driver(engine, node);
    device_lock_driver(engine->parts.device);
    return true;
}

bool issue_end_call(struct engine *engine, struct node *node, const struct driver_call *call, cl_int code,
                    struct fence *fence) {
    ASSERT(node->state == NODE_QUEUED);
    struct stream *stream = node->stream;
    device_unlock_driver(engine->parts.device);
    if (engine->pace.in_driver)
        pace_leave_driver(engine);
    note_unflushed(engine, stream, needs_prompt_flush(engine, node, call));
    if (code != CL_SUCCESS) {
        engine_fail_node(engine, node, code);
    } else if (call->target.event) {
        fence->node = node;
        fence->event = call->event;
        stream_add_fence(stream, fence);
    } else if (call->place & CALL_LAST) {
        note_uncovered(node);
    }
    return code == CL_SUCCESS;
}

/* ---- Nodes ---- */

static cl_int enqueue_mapping(const struct device *device, struct enqueue_target target,
                              const struct node *node) {
    const struct command *command = node->command;
    if (command->map.bytes == 0)
        return enqueue_barrier(target);
    if (command->kind == COMMAND_MAP)
        return enqueue_map(device, target, node->target, command->map.offset, command->map.bytes,
                           command->map.access, node->mapped_address);
    cl_int code = enqueue_unmap(target, node->target, *node->mapped_address);
    if (code == CL_SUCCESS)
        *node->mapped_address = NULL;
    return code;
}

static cl_int enqueue_launch(struct enqueue_target target, const struct launch *launch) {
    return enqueue_kernel(target, &launch->kernel->compiled, launch->packed_args, &launch->size);
}

/* OpenCL allows reading a wrapper into its own memory, and a driver that has no copy then does nothing. */
static cl_int enqueue_read_back(struct enqueue_target target, const struct wrapper *wrapper) {
    struct box box = box_of_bytes(wrapper->use.range.end - wrapper->use.range.begin);
    return enqueue_copy(target,
                        &(struct endpoint){NULL, position_at(wrapper->use.range.begin, box_packed(box))},
                        &(struct endpoint){wrapper->memory, position_at(0, box_packed(box))}, box);
}

static cl_int enqueue_command(const struct device *device, struct enqueue_target target,
                              const struct node *node) {
    const struct command *command = node->command;
    switch (command->kind) {
    case COMMAND_KERNEL:
        return enqueue_launch(target, &command->launch);
    case COMMAND_READ_BACK:
        return enqueue_read_back(target, node->wrappers);
    case COMMAND_UPLOAD:
    case COMMAND_DOWNLOAD:
    case COMMAND_COPY:
        return enqueue_copy(target, &(struct endpoint){node->target, command->copy.to.position},
                            &(struct endpoint){node->source, command->copy.from.position}, command->copy.box);
    case COMMAND_FILL:
        return enqueue_fill(target, node->target, &command->fill);
    case COMMAND_MAP:
    case COMMAND_UNMAP:
        return enqueue_mapping(device, target, node);
    default:
        return enqueue_barrier(target);
    }
}

/* A barrier takes the place of a move that is refused. */
static cl_int enqueue_or_refuse(struct engine *engine, struct enqueue_target target,
                                const struct node *node) {
    cl_int code = enqueue_command(engine->parts.device, target, node);
    if (code == CL_SUCCESS || engine->pace.in_driver || !node->is_move ||
        node->serial != engine->newest_move.serial)
        return code;
    engine->newest_move.refusal = code;
    return enqueue_barrier(target);
}

/* Issues a group's launches but the last, whose node it returns; or null if the pool has failed. Each that
 * needs a fence gets that of the next rider, since the node's own must come last. */
static const struct node *issue_all_but_last(struct engine *engine, struct node *node) {
    const struct node *launch = node;
    for (struct node *next = node->riders; next; launch = next, next = next->next) {
        struct driver_call call;
        next->fence.kind = FENCE_RIDER;
        if (!issue_begin_call(engine, node, launch == node ? CALL_FIRST : 0, &call) ||
            !issue_end_call(engine, node, &call, enqueue_launch(call.target, &launch->command->launch),
                            &next->fence))
            return NULL;
    }
    return launch;
}

static void issue_whole(struct engine *engine, struct node *node) {
    const struct node *last = issue_all_but_last(engine, node);
    struct driver_call call;
    if (!last || !issue_begin_call(engine, node, last == node ? CALL_ONLY : CALL_LAST, &call) ||
        !issue_end_call(engine, node, &call, enqueue_or_refuse(engine, call.target, last), &node->fence))
        return;
    node_advance(node, NODE_ISSUED);
    if (node->transfer && node->transfer->holds_followers)
        node->stream->last_bypass = node->value;
    if (!call.target.event && needs_fence(engine, node))
        issue_cover(engine, node->stream);
}

void issue_foreign(struct engine *engine, struct stream *stream) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(stream->is_foreign);
    for (struct node *node; (node = stream->unissued); stream_note_issued(&engine->streams, stream)) {
        if (!engine_has_failed(engine))
            issue_whole(engine, node);
        if (node->state == NODE_QUEUED)
            node_advance(node, NODE_SKIPPED);
    }
}

/* A caller that waits for the driver to have a node must not wait for the device. */
static bool may_follow(const struct engine *engine, const struct stream *stream, uint64_t value) {
    return value <= (engine->waiters.for_issue ? stream->issued : deferral_free_through(stream));
}

static bool is_ready(struct engine *engine, const struct node *node) {
    if (!may_follow(engine, node->stream, node->value - 1))
        return false;
    DEPENDENCIES_EACH(dependency, &node->dependencies)
        if (!may_follow(engine, stream_of(dependency->point), dependency->point.value))
            return false;
    if (dependencies_hold_host(&node->dependencies) || node_has_route(node, ROUTE_OPEN) ||
        (node->is_merged && merge_holds(engine, node)))
        return false;
    const struct relay *relay = node->command->kind == COMMAND_UPLOAD ? node_relay(node) : NULL;
    clpool_status state = relay ? relay_state(relay) : CLPOOL_OK;
    if (state != CLPOOL_OK && state != CLPOOL_PENDING)
        engine_fail(engine, relay_failure(relay));
    return state == CLPOOL_OK &&
           (USUALLY(!throttle_may_apply(&engine->streams)) || throttle_admits(engine, node));
}

/* Issues as much of the node as it can. Returns whether anything advanced. */
NOINLINE static bool issue_node(struct engine *engine, struct node *node) {
    bool advanced = false;
    if (!engine_has_failed(engine) && is_ready(engine, node)) {
        if (node_has_route(node, ROUTE_RING))
            advanced = chunks_issue(engine, node);
        else if (node_has_route(node, ROUTE_MAPPED))
            advanced = mapped_upload_issue(engine, node);
        else
            issue_whole(engine, node);
    }
    if (RARELY(node->state == NODE_QUEUED && engine_has_failed(engine)))
        node_advance(node, NODE_SKIPPED);
    if (node->state != NODE_QUEUED && node_has_route(node, ROUTE_RING))
        chunks_note_issued(engine, node);
    return advanced || node->state != NODE_QUEUED;
}

/* ---- Bare kernels ---- */

/* Whether the node needs nothing but its call. One that is not heavy has only its own stream to wait for. */
static bool is_bare_kernel(const struct engine *engine, const struct node *node) {
    return node->command->kind == COMMAND_KERNEL && !needs_fence(engine, node) &&
           !engine->parts.device->profiles && !node->wrapper_count;
}

/* The run ends where another stream has an older node to issue, which may need a fence just there. */
static size_t find_bare_run(const struct engine *engine, const struct stream *stream,
                            struct node *run[LONGEST_BARE_RUN]) {
    if (engine_has_failed(engine) || !may_follow(engine, stream, stream->issued))
        return 0;
    const struct link *later = stream->in_pending.next;
    uint64_t end =
        later == &engine->streams.pending ? UINT64_MAX : STREAM_IN(later, in_pending)->unissued->serial;
    size_t count = 0;
    for (struct node *node = stream->unissued;
         node && node->serial < end && is_bare_kernel(engine, node) && count < LONGEST_BARE_RUN &&
         stream->fences.uncovered_count + count < LONGEST_UNCOVERED_RUN;
         node = node->next) {
        ASSERT(!node->riders && !node->outside.count && !node_awaits_other_stream(node, stream) &&
               !dependencies_hold_host(&node->dependencies));
        run[count++] = node;
    }
    return count;
}

/* The lock is dropped once for the whole run, since each time that a submitter has had it meanwhile, the
 * engine's record must come back from another core. */
static void issue_bare_run(struct engine *engine, struct stream *stream, struct node **run, size_t count) {
    ASSERT(count > 0 && *run == stream->unissued && !engine->pace.in_driver);
    struct device *device = engine->parts.device;
    struct enqueue_target target = {.queue = stream->queue};
    cl_int code = CL_SUCCESS;
    size_t taken = 0;
    if (RARELY(pace_is_delegated(&engine->pace)))
        pace_enter_driver(engine, *run);
    for (; taken < count && USUALLY(code == CL_SUCCESS); taken += code == CL_SUCCESS) {
        if (RARELY(taken + 1 < count))
            node_prefetch_command(run[taken + 1]);
        device_lock_driver(device);
        code = enqueue_launch(target, &run[taken]->command->launch);
        device_unlock_driver(device);
    }
    if (RARELY(engine->pace.in_driver))
        pace_leave_driver(engine);
    note_unflushed(engine, stream, false);
    for (size_t i = 0; i < taken; i++) {
        run[i]->issued_at = engine->now;
        node_advance(run[i], NODE_ISSUED);
        note_uncovered(run[i]);
        stream_note_issued(&engine->streams, stream);
    }
    if (RARELY(code != CL_SUCCESS))
        engine_fail_node(engine, run[taken], code);
}

/* A node's dependencies are older than it is, so one pass in that order finds all that can go. While the lock
 * is dropped, submitters only add streams at the end of the list. */
bool issue_ready_nodes(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    struct link *pending = &engine->streams.pending;
    if (RARELY(routes_are_open(&engine->routes)))
        routes_decide(engine, false);
    bool advanced = RARELY(!list_is_empty(&engine->chunks.fill_queue)) && chunks_fill_ahead(engine);
    size_t issued = 0;
    for (struct link *passed = pending;
         passed->next != pending && !(RARELY(issued >= LONGEST_PASS) && progress_is_driving(engine));) {
        struct stream *stream = STREAM_IN(passed->next, in_pending);
        struct node *run[LONGEST_BARE_RUN];
        size_t count = find_bare_run(engine, stream, run);
        if (USUALLY(count)) {
            issue_bare_run(engine, stream, run, count);
            issued += count;
            advanced = true;
            continue;
        }
        node_prefetch_followers(stream->unissued);
        advanced |= issue_node(engine, stream->unissued);
        if (stream->unissued->state == NODE_QUEUED) {
            passed = passed->next;
        } else {
            stream_note_issued(&engine->streams, stream);
            issued++;
        }
    }
    return advanced;
}
