#include "lib/exec/lease.h"

#include "lib/exec/bind.h"
#include "lib/exec/state.h"
#include "lib/exec/wait.h"

/* A lease is destroyed with the node that ends it. From its beginning until that node is queued, it retains
 * the buffers that the node refers to. */
struct lease {
    struct lease *next;
    struct node *end;
    struct node *tail; /* These nodes check the guards and bring the copies back. They are not queued yet. */
    struct receipt beginning;
    cl_command_queue own_queue; /* This is the borrower's, retained; or null. */
    struct stream *stream;      /* A borrower with no queue of its own has this one's. */
    bool is_handed_over;        /* The borrower has had the queue. */
    cl_event barrier;           /* This holds back the borrower's own queue, or is null. */
    cl_event *captured;         /* A loan has room for one event here, until its end takes that over. */
};

/* ---- Beginning ---- */

static clpool_status create_lease(struct operation *operation, const struct command *begin,
                                  enum command_kind end_kind) {
    struct engine *engine = operation->engine;
    struct scratch *scratch = engine->parts.scratch;
    struct lease *lease = scratch_take(scratch, sizeof *lease);
    struct node *end = lease ? node_create_of_kind(scratch, end_kind, begin->reference_count) : NULL;
    if (!end) {
        scratch_give(scratch, lease);
        return FAIL_HOST_MEMORY(operation->recording.error, "a mapping or loan");
    }
    end->command->map = begin->map;
    for (uint32_t i = 0; i < begin->reference_count; i++)
        command_refer(end->command, begin->references[i]);
    *lease = (struct lease){.end = end};
    operation->lease = end->lease = lease;
    atomic_fetch_add(&engine->leases.count, 1);
    return CLPOOL_OK;
}

clpool_status lease_record_mapping(struct operation *operation, struct view view, uint32_t access,
                                   struct lease **lease) {
    struct command *map;
    TRY(recording_add(&operation->recording, COMMAND_MAP, 1, 0, NULL, &map));
    /* OpenCL allows no command on a mapped buffer, so even a mapping for reading shuts out all else. */
    command_refer(map, reference_to_buffer(view.buffer, view.offset, view.bytes, CLPOOL_READ_WRITE));
    map->map = (struct map){view.offset, view.bytes, access};
    TRY(create_lease(operation, map, COMMAND_UNMAP));
    *lease = operation->lease;
    return CLPOOL_OK;
}

clpool_status lease_record_loan(struct operation *operation, const struct command *begin,
                                cl_command_queue queue, struct lease **lease) {
    struct recording *recording = &operation->recording;
    TRY(create_lease(operation, begin, COMMAND_LOAN_END));
    struct lease *loan = *lease = operation->lease;
    if (!(loan->captured = scratch_take(recording->scratch, sizeof(cl_event))))
        return FAIL_HOST_MEMORY(recording->error, "a mapping or loan");
    if (queue)
        TRY(device_retain_queue(recording->device, queue, recording->error));
    loan->own_queue = queue;
    return CLPOOL_OK;
}

clpool_status leases_check(const struct engine *engine, const struct node *node, clpool_error *error) {
    const struct command *command = node->command;
    if (!counter_read(&engine->leases.count))
        return CLPOOL_OK;
    for (const struct reference *reference = command->references;
         reference < command->references + command->reference_count; reference++) {
        const struct buffer *buffer =
            resource_is_on_device(reference->resource) ? reference->resource.buffer : NULL;
        if (buffer && (buffer->block->writing_leases ||
                       (buffer->block->reading_leases && reference->access & CLPOOL_WRITE)))
            return FAIL(error, CLPOOL_ERROR_BUSY, "the %s is mapped or on loan; end that first",
                        buffer->format ? "image" : "buffer");
    }
    return CLPOOL_OK;
}

static uint32_t *lease_count_of(const struct reference *reference) {
    struct block *block = reference->resource.buffer->block;
    return reference->access & CLPOOL_WRITE ? &block->writing_leases : &block->reading_leases;
}

void lease_bind_end(struct operation *operation) {
    struct node *begin = operation->first;
    while (!command_begins_lease(begin->command))
        begin = begin->next;
    operation->lease->tail = begin->next;
    begin->next = NULL;
    operation->last = begin;
    bind_plain_node(operation->engine, operation->lease->end);
}

void lease_confirm(struct engine *engine, struct lease *lease, const struct node *first,
                   struct receipt receipt) {
    ASSERT_HELD(RANK_ENGINE);
    const struct command *command = lease->end->command;
    lease->beginning = receipt;
    if (command->kind == COMMAND_LOAN_END && !lease->own_queue) {
        lease->stream = first->stream;
        lease->stream->loans++;
    }
    spin_lock(engine->parts.pool_lock);
    for (uint32_t i = 0; i < command->reference_count; i++) {
        buffer_retain(command->references[i].resource.buffer);
        ++*lease_count_of(&command->references[i]);
        command->references[i].resource.buffer->block->slab->loans += command->kind == COMMAND_LOAN_END;
    }
    spin_unlock(engine->parts.pool_lock);
}

/* ---- In the holder's hands ---- */

struct receipt lease_beginning(const struct lease *lease) {
    return lease->beginning;
}

void *lease_mapped_address(const struct lease *lease) {
    ASSERT(lease->end->command->kind == COMMAND_UNMAP);
    return *lease->end->mapped_address;
}

static clpool_status hold_back_own_queue(struct lease *loan, cl_event until, clpool_error *error) {
    cl_event barrier;
    TRY(driver_check(error, enqueue_barrier((struct enqueue_target){loan->own_queue, 1, &until, &barrier}),
                     "ordering the given queue"));
    loan->barrier = barrier;
    return CLPOOL_OK;
}

clpool_status lease_hand_over(struct engine *engine, struct lease *loan, uint32_t flags,
                              cl_command_queue *queue, clpool_error *error) {
    ASSERT(loan->end->command->kind == COMMAND_LOAN_END && !loan->is_handed_over);
    cl_event begun;
    clpool_status status = wait_to_hand_over(engine, loan->beginning.point, flags, &begun, error);
    if (begun && loan->own_queue)
        status = hold_back_own_queue(loan, begun, error);
    if (begun)
        event_release(begun);
    loan->is_handed_over = status == CLPOOL_OK;
    if (loan->is_handed_over && loan->stream)
        *queue = loan->stream->queue;
    return status;
}

/* ---- Ending ---- */

/* The end of a loan waits for what is on the borrower's queue now, as it would for an outside event. */
static void capture_queue(struct engine *engine, struct lease *loan) {
    ASSERT(loan->is_handed_over && loan->captured && !loan->stream != !loan->own_queue);
    cl_int code = queue_capture(engine->parts.device, loan->stream ? loan->stream->queue : loan->own_queue,
                                loan->captured);
    if (code != CL_SUCCESS) {
        engine_fail_node(engine, loan->end, code);
        return;
    }
    loan->end->outside = (struct outside_events){loan->captured, 1};
    loan->captured = NULL;
}

struct stream *lease_take_stream_back(struct lease *lease) {
    if (lease->stream) {
        ASSERT(lease->stream->loans > 0);
        lease->stream->loans--;
    }
    return lease->stream;
}

/* The end waits for the beginning, and so for all that it conflicts with. It may be a read all the same, and
 * then needs room among the hazards. That cannot be refused now, so a lack of it fails the pool. */
static bool order_end(struct engine *engine, struct node *end) {
    const struct command *command = end->command;
    dependencies_add(&end->dependencies, engine->parts.scratch, end->lease->beginning.point, WAIT_ON_DEVICE);
    for (uint32_t i = 0; i < command->reference_count; i++)
        if (!hazards_reserve(&command->references[i].resource.buffer->block->hazards))
            return false;
    return true;
}

void lease_queue_end(struct engine *engine, struct node *end, const struct node *previous) {
    ASSERT_HELD(RANK_ENGINE);
    const struct command *command = end->command;
    if (end->lease->is_handed_over)
        capture_queue(engine, end->lease);
    bool has_room = order_end(engine, end);
    if (previous)
        dependencies_add_last(&end->dependencies, node_timepoint(previous), WAIT_ON_DEVICE);
    placement_queue(engine, end);
    if (has_room)
        order_record(engine, end);
    else
        engine_fail_node(engine, end, CL_OUT_OF_HOST_MEMORY);
    /* The end follows all work on what the loan writes, so these need to follow nothing else. */
    for (struct node *before = end, *node; (node = end->lease->tail); before = node) {
        end->lease->tail = node->next;
        operation_queue_node(engine, node, before);
    }
    spin_lock(engine->parts.pool_lock);
    for (uint32_t i = 0; i < command->reference_count; i++) {
        --*lease_count_of(&command->references[i]);
        command->references[i].resource.buffer->block->slab->loans -= command->kind == COMMAND_LOAN_END;
        buffer_release(engine->parts.buffers, command->references[i].resource.buffer);
    }
    spin_unlock(engine->parts.pool_lock);
}

/* The operation has a marker, which is needed only if it has outside events to wait for. */
void lease_end(struct operation *operation, struct lease *lease) {
    struct node *marker = operation->first;
    ASSERT(operation->state == OPERATION_ADMITTED && marker == operation->last);
    lease->end->label = marker->label;
    marker->label = NULL;
    if (marker->outside.count) {
        marker->next = lease->end;
    } else {
        node_abandon(operation->engine, marker);
        operation->first = lease->end;
    }
    operation->last = lease->end;
    lease->end->stopwatch = stopwatch_retain(operation->stopwatch);
    for (struct node *node = lease->tail; node; node = node->next) {
        node->stopwatch = stopwatch_retain(operation->stopwatch);
        operation->last = node;
    }
    operation->ends_lease = true;
    clpool_status status = operation_commit(operation);
    ASSERT(status == CLPOOL_OK);
}

static void push(struct lease *_Atomic *list, struct lease *lease) {
    lease->next = atomic_load(list);
    while (!atomic_compare_exchange_weak(list, &lease->next, lease))
        cpu_relax();
}

void lease_end_later(struct engine *engine, struct lease *lease) {
    push(&engine->leases.deferred, lease);
    event_count_signal(engine->parts.wake);
}

void leases_adopt_deferred(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    if (!leases_have_deferred(&engine->leases))
        return;
    engine->now = clock_now();
    for (struct lease *lease = atomic_exchange(&engine->leases.deferred, NULL), *next; lease; lease = next) {
        next = lease->next;
        lease_queue_end(engine, lease->end, NULL);
    }
    pace_wake_progress(engine);
}

void lease_end_late(struct engine *engine, struct lease *lease) {
    push(&engine->leases.late, lease);
}

void leases_abandon_late(struct engine *engine) {
    for (struct lease *lease = atomic_exchange(&engine->leases.late, NULL), *next; lease; lease = next) {
        next = lease->next;
        lease_abandon(engine, lease);
    }
}

void lease_abandon(struct engine *engine, struct lease *lease) {
    node_abandon(engine, lease->end);
}

void lease_destroy(struct engine *engine, struct lease *lease) {
    for (struct node *node; (node = lease->tail);) {
        lease->tail = node->next;
        node_abandon(engine, node);
    }
    if (lease->barrier)
        event_release(lease->barrier);
    if (lease->own_queue)
        device_release_queue(lease->own_queue);
    scratch_give(engine->parts.scratch, (void *)lease->captured);
    scratch_give(engine->parts.scratch, lease);
    atomic_fetch_sub(&engine->leases.count, 1);
}

uint64_t leases_count(const struct engine *engine) {
    return atomic_load(&engine->leases.count);
}
