#include "lib/exec/bind.h"
#include "lib/exec/state.h"

#include <inttypes.h>

/* ---- Beginning and end ---- */

static clpool_status import_events(struct operation *operation, const cl_event *events, uint64_t count) {
    clpool_error *error = operation->recording.error;
    if (!events)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "`wait_events` is null, but its count is not 0");
    if (count > MAX_WAIT_EVENTS)
        return FAIL(error, CLPOOL_ERROR_LIMIT, "%" PRIu64 " events to wait for exceed the limit of %d", count,
                    MAX_WAIT_EVENTS);
    operation->outside = scratch_take(operation->recording.scratch, count * sizeof(cl_event));
    if (!operation->outside)
        return FAIL_HOST_MEMORY(error, "the events to wait for");
    for (uint64_t i = 0; i < count; i++) {
        bool is_pending;
        TRY(event_import(operation->recording.device, events[i], &is_pending, error));
        if (is_pending)
            operation->outside[operation->outside_count++] = events[i];
    }
    return CLPOOL_OK;
}

clpool_status operation_begin(struct operation *operation, struct engine *engine, struct held_objects *held,
                              const clpool_submit *options, clpool_error *error) {
    *operation = (struct operation){.engine = engine, .held = held, .options = options};
    recording_begin(&operation->recording, engine->parts.device, engine->parts.scratch, engine->debug, error);
    return options->wait_event_count
               ? import_events(operation, options->wait_events, options->wait_event_count)
               : CLPOOL_OK;
}

static void abandon(struct operation *operation) {
    struct engine *engine = operation->engine;
    for (struct node *node = operation->first, *next; node; node = next) {
        next = node->next;
        node_abandon(engine, node);
    }
    if (operation->lease)
        lease_abandon(engine, operation->lease);
    if (operation->token)
        token_discard(engine, operation->token);
    if (operation->state == OPERATION_ADMITTED && !operation->is_move) {
        engine_lock(engine);
        admission_give_back(&engine->admission, operation->copied_bytes);
        waiters_note_advance(engine);
        engine_unlock(engine);
    }
}

void operation_end(struct operation *operation) {
    if (operation->state != OPERATION_ACCEPTED)
        abandon(operation);
    if (operation->outside)
        outside_events_release(&(struct outside_events){operation->outside, operation->outside_count},
                               operation->recording.scratch);
    if (operation->recording.temporaries)
        bind_release_temporaries(operation);
    recording_end(&operation->recording);
}

clpool_status operation_await_writers(struct operation *operation, const void *address, uint64_t bytes) {
    return source_await_writers(operation->engine, address, bytes, operation->options->flags,
                                operation->recording.error);
}

/* ---- Preparing ---- */

void operation_unpin(struct operation *operation) {
    spin_lock(operation->engine->parts.pool_lock);
    held_set_pinned(operation->held, false);
    spin_unlock(operation->engine->parts.pool_lock);
}

static clpool_status bind_with_token(struct operation *operation) {
    const clpool_submit *options = operation->options;
    ASSERT(operation->state == OPERATION_RECORDING && !operation->first);
    TRY(bind_operation(operation));
    if (!options->token && !options->release)
        return CLPOOL_OK;
    return token_reserve(operation->engine, options->token, options->release, options->label,
                         &operation->token, operation->recording.error);
}

static clpool_status admit(struct operation *operation) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(operation->state == OPERATION_RECORDING);
    struct engine *engine = operation->engine;
    if (!operation->ignores_limits && !operation->is_move)
        TRY(admission_await(engine, operation->copied_bytes, operation->options->flags,
                            operation->recording.error));
    if (!operation->is_move)
        admission_take(&engine->admission, operation->copied_bytes);
    operation->state = OPERATION_ADMITTED;
    return CLPOOL_OK;
}

static bool uses_a_ring(const struct operation *operation) {
    for (const struct node *node = operation->first; node; node = node->next)
        if (node_copies_source(node) || node_has_route(node, ROUTE_RING))
            return true;
    return false;
}

/* If a ring cannot be pinned, the transfer does without. */
static void fit_ring(struct engine *engine, struct node *node) {
    ASSERT(node->state == NODE_BOUND && node_has_route(node, ROUTE_RING));
    struct channel *channel =
        node->command->kind == COMMAND_UPLOAD ? &engine->chunks.up : &engine->chunks.down;
    if (!ring_fit(&channel->ring, engine->parts.device, node_transfer_bytes(node)))
        node->transfer->route = ROUTE_DIRECT;
}

static clpool_status admit_and_copy(struct operation *operation) {
    struct engine *engine = operation->engine;
    engine_lock(engine);
    clpool_status status = admit(operation);
    engine_unlock(engine);
    TRY(status);
    for (struct node *node = operation->first; node; node = node->next) {
        if (node_copies_source(node))
            TRY(source_copy(engine, node, operation->recording.error));
        if (node_has_route(node, ROUTE_RING))
            fit_ring(engine, node);
    }
    return CLPOOL_OK;
}

clpool_status operation_prepare(struct operation *operation) {
    TRY(bind_with_token(operation));
    return admit_and_copy(operation);
}

/* ---- Accepting ---- */

static void count_bytes(struct totals *totals, const struct node *node) {
    counter_add(node->command->kind == COMMAND_UPLOAD ? &totals->uploaded_bytes : &totals->downloaded_bytes,
                node_transfer_bytes(node));
}

static void queue_node(struct engine *engine, struct node *node, const struct node *previous) {
    ASSERT(node->state == NODE_BOUND && (!previous || previous->state == NODE_QUEUED));
    if (node->lease) {
        lease_queue_end(engine, node, previous);
        return;
    }
    /* The download may overwrite a source of the same operation, which is checked when its upload completes.
     */
    bool awaits_check = engine->debug & CLPOOL_DEBUG_LENT && node->command->kind == COMMAND_DOWNLOAD;
    if (previous)
        dependencies_add_last(&node->dependencies, node_timepoint(previous),
                              awaits_check ? WAIT_ON_HOST : WAIT_ON_DEVICE);
    placement_queue(engine, node);
    order_record(engine, node);
    if (node_has_route(node, ROUTE_RING))
        chunks_note_queued(&engine->chunks, node);
    if (node->is_move)
        node->stream->last_move = node->value;
    else if (node->transfer)
        count_bytes(&engine->totals, node);
    if (node->command->kind == COMMAND_DOWNLOAD && node_relay(node))
        waiters_watch(engine, node);
}

/* Nothing here can fail. The nodes stay queued until the end, so none of them can complete meanwhile. */
static void accept(struct operation *operation) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(operation->state == OPERATION_ADMITTED);
    struct engine *engine = operation->engine;
    struct node *last = operation->last;
    counter_add(&engine->totals.operations, !operation->is_move);
    for (struct node *node = operation->first, *previous = NULL, *next; node; previous = node, node = next) {
        next = node->next;
        queue_node(engine, node, previous);
    }
    last->ends_operation = !operation->is_move;
    last->has_handle = operation->has_handle;
    last->copied_bytes = operation->copied_bytes;
    operation->receipt = (struct receipt){node_timepoint(last), counter_read(&engine->totals.operations)};
    if (operation->token)
        token_park(engine, operation->token, last);
    if (operation->lease)
        lease_confirm(engine, operation->lease, last, operation->receipt);
    operation->state = OPERATION_ACCEPTED;
}

static clpool_status check_and_reserve(struct operation *operation) {
    struct engine *engine = operation->engine;
    clpool_error *error = operation->recording.error;
    /* The end of a lease has given up its handle by now, and cannot be refused. Before it comes at most a
     * marker. */
    if (operation->last->lease)
        return CLPOOL_OK;
    TRY(engine_health(engine, error));
    for (struct node *node = operation->first; node; node = node->next) {
        TRY(leases_check(engine, node, error));
        TRY(order_prepare(engine, node, error));
        if (node->dependencies.capacity > OWN_DEPENDENCIES)
            TRY(issue_reserve_waits(node, engine->parts.scratch, error));
    }
    return placement_prepare(engine, error);
}

/* The operation stays accepted even if this refuses it, since its node has its place. */
static clpool_status start_move(struct operation *operation) {
    struct engine *engine = operation->engine;
    struct totals *totals = &engine->totals;
    const struct node *node = operation->first;
    ASSERT(node == operation->last);
    uint64_t bytes = box_bytes(node->command->copy.box);
    bool is_fetch = node->command->kind == COMMAND_UPLOAD;
    counter *total = !node->transfer ? &totals->moved_bytes
                     : is_fetch      ? &totals->fetched_bytes
                                     : &totals->written_back_bytes;
    engine->newest_move = (struct newest_move){node->transfer ? node->serial : 0, CL_SUCCESS};
    pace_submission(engine, node);
    engine->newest_move.serial = 0;
    TRY(driver_check(operation->recording.error, engine->newest_move.refusal,
                     is_fetch ? "fetching a buffer from the host" : "writing a buffer back to the host"));
    counter_add(total, bytes);
    return CLPOOL_OK;
}

static clpool_status commit_locked(struct operation *operation) {
    struct engine *engine = operation->engine;
    ASSERT(operation->state == OPERATION_ADMITTED && operation->first);
    engine->now = clock_now();
    leases_adopt_deferred(engine);
    TRY(check_and_reserve(operation));
    accept(operation);
    if (operation->is_move)
        return start_move(operation);
    pace_submission(engine, operation->first);
    return CLPOOL_OK;
}

clpool_status operation_commit(struct operation *operation) {
    engine_lock(operation->engine);
    clpool_status status = commit_locked(operation);
    engine_unlock(operation->engine);
    return status;
}

/* An operation with nothing to do between admission and acceptance takes the lock only once. */
clpool_status operation_submit(struct operation *operation) {
    TRY(bind_with_token(operation));
    if (uses_a_ring(operation)) {
        TRY(admit_and_copy(operation));
        return operation_commit(operation);
    }
    engine_lock(operation->engine);
    clpool_status status = admit(operation);
    if (status == CLPOOL_OK)
        status = commit_locked(operation);
    engine_unlock(operation->engine);
    return status;
}
