#include "lib/exec/bind.h"

#include "lib/base/text.h"
#include "lib/exec/fit.h"
#include "lib/exec/room.h"
#include "lib/exec/state.h"
#include "lib/exec/wrap.h"

void bind_release_temporaries(struct operation *operation) {
    spin_lock(operation->engine->parts.pool_lock);
    room_give_back(operation->engine, operation->recording.temporaries);
    spin_unlock(operation->engine->parts.pool_lock);
}

/* ---- The ranges that are ordered ---- */

static void widen_to_block(struct reference *reference) {
    reference->offset = 0;
    reference->bytes = UINT64_MAX;
}

/* An empty reference must still keep its block busy, so it reads a byte past the end, which no other range
 * covers. */
static void fit_reference(const struct engine *engine, struct reference *reference) {
    ASSERT(resource_is_on_device(reference->resource) && reference->resource.buffer->block);
    if (RARELY(!engine->parts.device->traits.allows_disjoint_ranges))
        widen_to_block(reference);
    else if (RARELY(reference->bytes == 0))
        *reference =
            (struct reference){reference->resource, reference->resource.buffer->block->bytes, 1, CLPOOL_READ};
}

/* All that the specification lets two queues use at once is two sub-buffers that do not overlap. */
static void fit_pointer(const struct engine *engine, struct command *command, const struct pointer *pointer) {
    for (uint32_t i = 0; i < pointer->reference_count; i++) {
        struct reference *reference = &command->references[pointer->first_reference + i];
        fit_reference(engine, reference);
        if (engine->parts.device->traits.allows_disjoint_ranges)
            continue;
        reference->access = pointer->access;
        if (pointer->needs_sub_buffer && pointer->bytes) {
            reference->offset = pointer->offset;
            reference->bytes = pointer->bytes;
        }
    }
}

void bind_kernel(const struct engine *engine, struct command *command) {
    ASSERT(command->kind == COMMAND_KERNEL);
    const struct launch *launch = &command->launch;
    for (const struct pointer *pointer = launch->pointers; pointer < launch->pointers + launch->pointer_count;
         pointer++) {
        cl_mem memory = atomic_load_explicit(&pointer->buffer->block->memory, memory_order_acquire);
        ASSERT(memory || pointer->needs_sub_buffer);
        if (!pointer->needs_sub_buffer)
            launch_set_memory(launch, pointer->slot, memory);
        fit_pointer(engine, command, pointer);
    }
}

/* Returns the operand's slab, or null on the host. Its position counts from the start of that from now on. */
static cl_mem bind_operand(struct operand *operand) {
    if (!resource_is_on_device(operand->resource))
        return NULL;
    const struct block *block = operand->resource.buffer->block;
    if (operand->resource.kind == RESOURCE_BUFFER)
        operand->position.offset += block->offset;
    return block->slab->memory;
}

static void bind_memory(const struct engine *engine, struct node *node) {
    struct command *command = node->command;
    /* Whoever holds a lease has the whole cl_mem. */
    bool is_lease = command_begins_lease(command) || command_ends_lease(command);
    for (struct reference *reference = command->references;
         reference < command->references + command->reference_count; reference++)
        if (is_lease)
            widen_to_block(reference);
        else if (resource_is_on_device(reference->resource))
            fit_reference(engine, reference);
    if (node->transfer || command->kind == COMMAND_COPY) {
        node->target = bind_operand(&command->copy.to);
        node->source = bind_operand(&command->copy.from);
    } else if (command->reference_count) {
        struct block *block = command->references[0].resource.buffer->block;
        node->target = block->slab->memory;
        node->mapped_address = &block->mapped;
        if (command->kind == COMMAND_FILL)
            command->fill.offset += block->offset;
        else if (command->kind == COMMAND_MAP)
            command->map.offset += block->offset;
    }
}

void bind_plain_node(const struct engine *engine, struct node *node) {
    ASSERT(!node->transfer && node->command->kind != COMMAND_KERNEL);
    bind_memory(engine, node);
    node_advance(node, NODE_BOUND);
}

/* ---- Host memory ---- */

static struct reference host_reference(const struct command *command) {
    ASSERT(command_is_host_transfer(command) && command->reference_count == 2);
    return command->references[resource_is_on_device(command->references[0].resource) ? 1 : 0];
}

/* A box that runs out of a pin passes through a ring whatever the setting, and no pin may come to do that to
 * another. */
static bool needs_ring(const struct engine *engine, const struct node *node, struct reference host) {
    const struct copy *copy = &node->command->copy;
    return engine->parts.device->traits.refuses_boxes_beyond_wrappers &&
           host.resource.kind == RESOURCE_LENT && !node->transfer->pin &&
           !copy_is_range(&copy->to.position, &copy->from.position, copy->box) &&
           !pins_exclude(&node->transfer->exclusion, host.offset, host.offset + host.bytes);
}

static clpool_status choose_route(struct operation *operation, struct node *node, struct reference host) {
    struct engine *engine = operation->engine;
    bool is_upload = node->command->kind == COMMAND_UPLOAD;
    if (is_upload && mapped_upload_suits(engine, node->command))
        return mapped_upload_create(engine, node) ? CLPOOL_OK
                                                  : FAIL_HOST_MEMORY(operation->recording.error, "an upload");
    if (host.resource.kind == RESOURCE_LENT)
        node->transfer->pin = registry_borrow_pin(engine, host.offset, host.offset + host.bytes);
    bool is_pinned = node->transfer->pin || host.resource.kind == RESOURCE_STAGING;
    /* Workers would read the source before the outside events, which may stand for its writing. */
    bool suits_ring = !is_pinned && !(is_upload && node->follows_outside);
    node->transfer->needs_ring = needs_ring(engine, node, host);
    node->transfer->route =
        node->transfer->needs_ring || (engine->routes.uses_rings && suits_ring) ? ROUTE_OPEN : ROUTE_DIRECT;
    return CLPOOL_OK;
}

static enum host_use host_use_of(const struct node *node) {
    if (node->command->kind == COMMAND_DOWNLOAD)
        return node->transfer->route == ROUTE_OPEN ? HOST_WRITE_BY_HOST : HOST_WRITE_BY_DEVICE;
    return node->follows_outside ? HOST_READ_AFTER_EVENT : HOST_READ;
}

static void borrow_host_memory(struct engine *engine, struct node *node, struct reference host) {
    enum host_use use = host_use_of(node);
    node_use_host(node, &node->transfer->use, host.offset, host.offset + host.bytes, use,
                  host.resource.region);
    if (use == HOST_READ && !node->is_move && engine->debug & CLPOOL_DEBUG_LENT)
        source_take_digest(engine, node);
}

NOINLINE static clpool_status bind_transfer(struct operation *operation, struct node *node) {
    ASSERT(node->state == NODE_RECORDED && node->transfer);
    struct reference host = host_reference(node->command);
    TRY(choose_route(operation, node, host));
    if (host.resource.kind == RESOURCE_LENT || host.resource.kind == RESOURCE_STAGING)
        borrow_host_memory(operation->engine, node, host);
    if (host.resource.kind == RESOURCE_COPIED || host.resource.kind == RESOURCE_RELAY)
        operation->load.copied += node_transfer_bytes(node);
    if (host.resource.kind == RESOURCE_LENT && !operation->recording.launch && !operation->is_move)
        operation->load.lent += node_transfer_bytes(node);
    if (host.resource.kind != RESOURCE_COPIED)
        return CLPOOL_OK;
    return recording_blame(&operation->recording, node->command->argument,
                           operation_await_writers(operation, (const void *)host.offset, host.bytes));
}

/* ---- Nodes ---- */

static clpool_status keep_label(const struct operation *operation, struct node *node) {
    const struct engine *engine = operation->engine;
    if (USUALLY(!operation->options->label || !(engine->parts.timing || engine->debug & CLPOOL_DEBUG_LENT)))
        return CLPOOL_OK;
    node->label = scratch_take(engine->parts.scratch, NODE_NAME_BYTES);
    if (!node->label)
        return FAIL_HOST_MEMORY(operation->recording.error, "a label");
    text_copy(node->label, NODE_NAME_BYTES, operation->options->label);
    return CLPOOL_OK;
}

static clpool_status bind_next_command(struct operation *operation) {
    struct recording *recording = &operation->recording;
    struct command *command = recording->first;
    struct node *node = node_of_command(command);
    recording->first = command->next;
    *(operation->first ? &operation->last->next : &operation->first) = node;
    operation->last = node;
    node->follows_outside = operation->outside_count > 0;
    node->is_move = operation->is_move;
    if (RARELY(operation->stopwatch))
        node->stopwatch = stopwatch_retain(operation->stopwatch);
    if (command->kind == COMMAND_KERNEL)
        bind_kernel(operation->engine, command);
    else
        bind_memory(operation->engine, node);
    if (node->transfer)
        TRY(bind_transfer(operation, node));
    else if (command->kind == COMMAND_READ_BACK)
        TRY(wrap_bind_read_back(operation, node));
    else if (RARELY(command->kind == COMMAND_KERNEL && command->launch.wrapped_count))
        TRY(wrap_bind_kernel(operation, node));
    node_advance(node, NODE_BOUND);
    return keep_label(operation, node);
}

/* Puts a marker before the operation's first node. */
static clpool_status lead_with_marker(struct operation *operation) {
    struct node *first = operation->first;
    struct node *last = operation->last;
    operation->recording.cursor = &operation->recording.first;
    TRY(record_marker(&operation->recording, NULL));
    TRY(bind_next_command(operation));
    operation->first = operation->last;
    operation->first->next = first;
    operation->last = last;
    last->next = NULL;
    return CLPOOL_OK;
}

clpool_status bind_operation(struct operation *operation) {
    struct recording *recording = &operation->recording;
    /* A group's seats have been cut from blocks that another fitting could replace. */
    if (recording->first && !operation->is_move && !operation->group && !operation->is_fitted)
        TRY(fit_operation(operation));
    /* An empty operation still has an outcome and a token. */
    if (RARELY(!recording->first))
        TRY(record_marker(recording, NULL));
    while (recording->first)
        TRY(bind_next_command(operation));
    if (RARELY(operation->lease))
        lease_bind_end(operation);
    if (USUALLY(!operation->outside_count))
        return CLPOOL_OK;
    if (node_fills_after_outside(operation->first))
        TRY(lead_with_marker(operation));
    operation->first->outside = (struct outside_events){operation->outside, operation->outside_count};
    operation->outside = NULL;
    /* The end of a lease cannot be refused later. */
    return issue_reserve_waits(operation->first, recording->scratch, recording->error);
}
