#include "lib/exec/bind.h"
#include "lib/exec/state.h"
#include "lib/exec/wrap.h"
#include "lib/record/array.h"
#include "lib/record/fill.h"

#include <inttypes.h>

enum { MOST_WAIT_EVENTS = 4096 };

/* ---- Beginning and end ---- */

static clpool_status import_events(struct operation *operation, const cl_event *events, uint64_t count) {
    clpool_error *error = operation->recording.error;
    if (!events)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "`wait_events` is null, but its count is not 0");
    if (count > MOST_WAIT_EVENTS)
        return FAIL(error, CLPOOL_ERROR_LIMIT, "%" PRIu64 " events to wait for exceed the limit of %d", count,
                    MOST_WAIT_EVENTS);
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
    zero_record(operation, sizeof *operation);
    operation->engine = engine;
    operation->held = held;
    operation->options = options;
    recording_begin(&operation->recording, engine->parts.device, engine->parts.scratch, engine->debug, error);
    return options->wait_event_count
               ? import_events(operation, options->wait_events, options->wait_event_count)
               : CLPOOL_OK;
}

clpool_status operation_expect_handle(struct operation *operation) {
    ASSERT(!operation->first);
    operation->has_handle = true;
    if (operation->engine->times_work &&
        !(operation->stopwatch = stopwatch_create(operation->recording.scratch)))
        return FAIL_HOST_MEMORY(operation->recording.error, "an operation's times");
    return CLPOOL_OK;
}

NOINLINE static void abandon(struct operation *operation) {
    struct engine *engine = operation->engine;
    for (struct node *node = operation->first, *next; node; node = next) {
        next = node->next;
        node_abandon(engine, node);
    }
    if (operation->lease)
        lease_abandon(engine, operation->lease);
    if (operation->group)
        merge_destroy_group(engine, operation->group);
    if (operation->token)
        token_discard(engine, operation->token);
    if (operation->state == OPERATION_ADMITTED && !operation->is_move) {
        engine_lock(engine);
        admission_give_back(&engine->admission, 1, operation->load);
        waiters_note_advance(engine);
        engine_unlock(engine);
    }
}

void operation_end(struct operation *operation) {
    if (RARELY(operation->state != OPERATION_ACCEPTED))
        abandon(operation);
    if (RARELY(operation->outside))
        outside_events_release(&(struct outside_events){operation->outside, operation->outside_count},
                               operation->recording.scratch);
    if (operation->recording.temporaries)
        bind_release_temporaries(operation);
    if (RARELY(operation->stopwatch))
        stopwatch_release(operation->recording.scratch, operation->stopwatch);
    if (operation->recording.temporaries || RARELY(operation->recording.first))
        recording_end(&operation->recording);
}

/* ---- Preparing ---- */

void operation_unpin(struct operation *operation) {
    spin_lock(operation->engine->parts.pool_lock);
    held_set_pinned(operation->held, false);
    spin_unlock(operation->engine->parts.pool_lock);
}

static clpool_status reserve_token(struct operation *operation) {
    ASSERT(operation->state == OPERATION_RECORDING && !operation->first);
    return token_reserve_for(operation->engine, operation->options, &operation->token,
                             operation->recording.error);
}

/* A launch that joins a group is accepted here. Its lent arrays count once each, whatever their route. */
NOINLINE static clpool_status route_arrays(struct operation *operation) {
    const struct routes *routes = &operation->engine->routes;
    ARRAYS_EACH(array, &operation->recording.launch->launch) {
        if (array->host.is_lent && !array->host.region)
            operation->load.lent += array->host.bytes;
    }
    if (routes->wraps)
        TRY(wrap_choose(operation));
    else if (routes->merges)
        TRY(merge_try_to_join(operation));
    if (operation->state == OPERATION_ACCEPTED)
        return CLPOOL_OK;
    TRY(record_array_transfers(&operation->recording));
    return operation->group ? merge_make_seats(operation) : CLPOOL_OK;
}

static inline clpool_status admit(struct operation *operation) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(operation->state == OPERATION_RECORDING);
    struct engine *engine = operation->engine;
    if (!admission_is_clear(&engine->admission, operation->load) && !operation->ignores_limits &&
        !operation->is_move)
        TRY(admission_await(engine, operation->load, operation->options->flags, operation->recording.error));
    if (!operation->is_move)
        admission_take(&engine->admission, operation->load);
    operation->state = OPERATION_ADMITTED;
    return CLPOOL_OK;
}

static bool pins_own_ring(const struct engine *engine, const struct node *node) {
    return node_has_route(node, ROUTE_OPEN) && !engine->routes.pins_lazily;
}

static bool has_slow_preparation(const struct operation *operation) {
    for (const struct node *node = operation->first; node; node = node->next)
        if (node_copies_source(node) || pins_own_ring(operation->engine, node))
            return true;
    return false;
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
        if (pins_own_ring(engine, node))
            route_fit_ring(engine, &chunks_channel_of(&engine->chunks, node)->ring,
                           node_transfer_bytes(node));
    }
    return CLPOOL_OK;
}

clpool_status operation_prepare(struct operation *operation) {
    ASSERT(!operation->recording.launch);
    TRY(reserve_token(operation));
    TRY(bind_operation(operation));
    return admit_and_copy(operation);
}

/* ---- Accepting ---- */

static void count_transfer(struct totals *totals, const struct node *node) {
    uint64_t bytes = node_transfer_bytes(node);
    counter_add(node->command->kind == COMMAND_UPLOAD ? &totals->uploaded_bytes : &totals->downloaded_bytes,
                bytes);
    counter_add(&totals->pinned_bytes, node->transfer->pin ? bytes : 0);
    counter_add(&totals->staged_bytes, node->transfer->pinned_copy.address ? bytes : 0);
}

static void count_wrapped_arrays(struct totals *totals, const struct launch *launch) {
    ARRAYS_EACH(array, launch) {
        uint64_t bytes = array->is_wrapped ? array->host.bytes : 0;
        counter_add(&totals->wrapped_bytes, bytes);
        counter_add(&totals->uploaded_bytes, array->direction & CLPOOL_READ ? bytes : 0);
        counter_add(&totals->downloaded_bytes, array->direction & CLPOOL_WRITE ? bytes : 0);
    }
}

void operation_queue_node(struct engine *engine, struct node *node, const struct node *previous) {
    ASSERT(node->state == NODE_BOUND && (!previous || previous->state == NODE_QUEUED));
    if (RARELY(node->lease)) {
        lease_queue_end(engine, node, previous);
        return;
    }
    /* The download may overwrite a source of its own operation, which is checked as its upload completes. */
    bool awaits_check = RARELY(engine->debug & CLPOOL_DEBUG_LENT) && node->command->kind == COMMAND_DOWNLOAD;
    if (RARELY(previous))
        dependencies_add_last(&node->dependencies, node_timepoint(previous),
                              awaits_check || node_fills_after_outside(node) ? WAIT_ON_HOST : WAIT_ON_DEVICE);
    placement_queue(engine, node);
    order_record(engine, node);
    if (node->command->kind == COMMAND_KERNEL)
        kernel_begin_launch(node->command->launch.kernel);
    if (node_has_route(node, ROUTE_OPEN) && !node->is_merged)
        route_choose(engine, node);
    if (node->is_move)
        node->stream->last_move = node->value;
    else if (node->transfer)
        count_transfer(&engine->totals, node);
    else if (RARELY(node->wrapper_count && node->command->kind == COMMAND_KERNEL))
        count_wrapped_arrays(&engine->totals, &node->command->launch);
    if (node->command->kind == COMMAND_DOWNLOAD && node_relay(node))
        waiters_watch(engine, node);
}

static void end_with(struct operation *operation, struct node *last) {
    struct engine *engine = operation->engine;
    last->operations += !operation->is_move;
    last->has_handle |= operation->has_handle;
    host_load_add(&last->load, operation->load);
    operation->receipt = (struct receipt){node_timepoint(last), counter_read(&engine->totals.operations)};
    if (RARELY(operation->token))
        token_park(engine, operation->token, last);
    if (!operation->is_move)
        call_pins_note_submitter(&engine->call_pins);
    operation->state = OPERATION_ACCEPTED;
}

/* Nothing here can fail. The nodes stay queued until the end, so none of them can complete meanwhile. */
static inline void accept(struct operation *operation) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(operation->state == OPERATION_ADMITTED);
    struct engine *engine = operation->engine;
    counter_add(&engine->totals.operations, !operation->is_move);
    if (RARELY(operation->merge_key || engine->merges.run))
        merge_before_accepting(operation);
    for (struct node *node = operation->first, *previous = NULL, *next; node; previous = node, node = next) {
        next = node->next;
        operation_queue_node(engine, node, previous);
    }
    end_with(operation, operation->last);
    if (RARELY(operation->lease))
        lease_confirm(engine, operation->lease, operation->last, operation->receipt);
    if (RARELY(operation->group))
        merge_after_accepting(operation);
}

void operation_accept_as_rider(struct operation *operation, struct node *last) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(operation->state == OPERATION_RECORDING && !operation->first);
    admission_take(&operation->engine->admission, operation->load);
    counter_add(&operation->engine->totals.operations, 1);
    end_with(operation, last);
}

static inline clpool_status check_and_reserve(struct operation *operation) {
    struct engine *engine = operation->engine;
    clpool_error *error = operation->recording.error;
    /* The end of a lease has given up its handle by now, and cannot be refused. Before it comes at most a
     * marker. */
    if (RARELY(operation->ends_lease))
        return CLPOOL_OK;
    if (RARELY(engine_has_failed(engine)))
        return engine_health(engine, error);
    for (struct node *node = operation->first; node; node = node->next) {
        if (RARELY(counter_read(&engine->leases.count)))
            TRY(leases_check(engine, node, error));
        TRY(order_prepare(engine, node, error));
        if (RARELY(node->dependencies.capacity > OWN_DEPENDENCIES))
            TRY(issue_reserve_waits(node, engine->parts.scratch, error));
    }
    return USUALLY(counter_read(&engine->streams.count)) ? CLPOOL_OK : placement_prepare(engine, error);
}

/* The operation stays accepted even if this refuses it, since its node has its place. */
NOINLINE static clpool_status start_move(struct operation *operation) {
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

/* A call into the driver goes so deep that the processor forgets where the outer frames return to. So few
 * functions between a submission and that call have a frame of their own. */
static ALWAYS_INLINE clpool_status commit_locked(struct operation *operation) {
    struct engine *engine = operation->engine;
    ASSERT(operation->state == OPERATION_ADMITTED && operation->first);
    if (RARELY(operation->is_move))
        pace_await_driver(engine); /* Only the submitter's own call can tell that the driver refuses it. */
    engine->now = clock_now();
    if (RARELY(leases_have_deferred(&engine->leases)))
        leases_adopt_deferred(engine);
    if (RARELY(!registry_is_at_rest(&engine->registry)))
        registry_adopt_released(engine);
    TRY(check_and_reserve(operation));
    accept(operation);
    if (RARELY(operation->is_move))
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
    TRY(reserve_token(operation));
    if (RARELY(operation->recording.launch))
        TRY(route_arrays(operation));
    if (RARELY(operation->state == OPERATION_ACCEPTED))
        return CLPOOL_OK;
    TRY(bind_operation(operation));
    if (RARELY(has_slow_preparation(operation))) {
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

/* ---- The library's own operations ---- */

clpool_status operation_submit_and_end(struct operation *operation, clpool_status status) {
    if (status == CLPOOL_OK)
        status = operation_submit(operation);
    operation_end(operation);
    return status;
}

clpool_status operation_poison(struct engine *engine, struct held_objects *held, struct buffer *buffer,
                               uint32_t flags, clpool_error *error) {
    if (!(engine->debug & CLPOOL_DEBUG_POISON))
        return CLPOOL_OK;
    struct operation operation;
    clpool_submit options = {.flags = flags, .label = "poison"};
    clpool_status status = operation_begin(&operation, engine, held, &options, error);
    return operation_submit_and_end(
        &operation, status == CLPOOL_OK ? record_poison(&operation.recording, buffer) : status);
}
