#include "lib/exec/state.h"
#include "lib/exec/variant.h"

static bool has_variants(const struct engine *engine, const struct node *node) {
    return RARELY(engine->parts.device->traits.miscounts_kernel_variants) &&
           node->command->kind == COMMAND_KERNEL;
}

/* ---- Device memory ---- */

/* An outside event may stand for the writing of adopted memory, so later readers must wait for it too. */
static bool counts_as_write(const struct node *node, const struct reference *reference) {
    const struct buffer *buffer = reference->resource.buffer;
    return reference->access & CLPOOL_WRITE ||
           (RARELY(node->follows_outside) && (buffer->is_adopted || buffer->is_mem));
}

static bool prepare_reference(struct engine *engine, const struct reference *reference, bool is_write,
                              struct dependencies *found) {
    struct hazards *hazards = &reference->resource.buffer->block->hazards;
    ASSERT(reference->bytes > 0);
    if (!hazards_reserve(hazards))
        return false;
    for (const struct hazard *hazard = hazards->entries; hazard < hazards->entries + hazards->count; hazard++)
        if (hazard_conflicts(hazard, reference->offset, reference->offset + reference->bytes, is_write) &&
            !dependencies_begin_with(found, hazard->point) &&
            !dependencies_add(found, engine->parts.scratch, hazard->point, WAIT_ON_DEVICE))
            return false;
    return true;
}

static bool prepare_references(struct engine *engine, struct node *node) {
    const struct command *command = node->command;
    for (uint32_t i = 0; i < command->reference_count; i++)
        if (resource_is_on_device(command->references[i].resource) &&
            !prepare_reference(engine, &command->references[i],
                               counts_as_write(node, &command->references[i]), &node->dependencies))
            return false;
    return true;
}

bool order_find_buffer_uses(struct engine *engine, const struct command *command,
                            struct dependencies *found) {
    ASSERT_HELD(RANK_ENGINE);
    for (const struct reference *reference = command->references;
         reference < command->references + command->reference_count; reference++)
        if (!reference->resource.buffer->is_temporary &&
            !prepare_reference(engine, reference, reference->access & CLPOOL_WRITE, found))
            return false;
    return true;
}

static void record_reference(struct engine *engine, const struct node *node,
                             const struct reference *reference) {
    struct block *block = reference->resource.buffer->block;
    hazards_add(&block->hazards, reference->offset, reference->offset + reference->bytes,
                node_timepoint(node), counts_as_write(node, reference));
    reference->resource.buffer->is_dirty |=
        reference->access & CLPOOL_WRITE && reference->resource.buffer->bytes;
    block->sequence = counter_read(&engine->totals.operations);
}

void order_record_references(struct engine *engine, const struct node *node, const struct command *command) {
    for (uint32_t i = 0; i < command->reference_count; i++)
        if (resource_is_on_device(command->references[i].resource))
            record_reference(engine, node, &command->references[i]);
}

/* ---- Host memory ---- */

bool order_find_host_uses(struct engine *engine, uintptr_t begin, uintptr_t end, unsigned uses,
                          enum wait_kind kind, struct dependencies *found) {
    ASSERT_HELD(RANK_ENGINE);
    if (!engine->order.host_uses)
        return true;
    LIST_EACH(link, &engine->streams.busy) {
        struct stream *stream = STREAM_IN(link, in_use);
        for (unsigned rest = uses; rest; rest &= rest - 1) {
            const struct range *range =
                range_set_newest(&stream->host_ranges[__builtin_ctz(rest)], begin, end);
            if (range && !dependencies_add(found, engine->parts.scratch,
                                           (struct timepoint){&stream->timeline, range->stamp}, kind))
                return false;
        }
    }
    return true;
}

bool order_has_host_use(struct engine *engine, uintptr_t begin, uintptr_t end, unsigned uses) {
    ASSERT_HELD(RANK_ENGINE);
    LIST_EACH(link, &engine->streams.busy) {
        for (unsigned rest = uses; rest; rest &= rest - 1)
            if (range_set_newest(&STREAM_IN(link, in_use)->host_ranges[__builtin_ctz(rest)], begin, end))
                return true;
    }
    return false;
}

/* Where the host touches the memory itself, or the driver may as soon as it is called, a wait on the device
 * is not enough. */
NOINLINE static bool prepare_host_use(struct engine *engine, struct node *node,
                                      const struct host_use_range *used) {
    bool is_write = HOST_WRITES >> used->use & 1;
    unsigned conflicts = host_conflicts(is_write);
    unsigned on_host = HOST_WRITES;
    if (used->use == HOST_WRITE_BY_DEVICE || (node->wrapper_count && !is_write))
        on_host &= ~(1U << HOST_WRITE_BY_DEVICE);
    if (!is_write && node_has_route(node, ROUTE_OPEN))
        on_host |= 1U << HOST_READ_AFTER_EVENT;
    /* A lent source is checked when its upload completes, so it must stay as it is until then. */
    if (is_write && engine->debug & CLPOOL_DEBUG_LENT)
        on_host |= HOST_READS;
    const struct range *range = &used->range;
    return order_find_host_uses(engine, range->begin, range->end, on_host, WAIT_ON_HOST,
                                &node->dependencies) &&
           order_find_host_uses(engine, range->begin, range->end, conflicts & ~on_host, WAIT_ON_DEVICE,
                                &node->dependencies);
}

static void record_host_use(struct order *order, const struct node *node, struct host_use_range *used) {
    used->range.stamp = node->value;
    range_set_insert(&node->stream->host_ranges[used->use], &used->range);
    order->host_uses++;
    counter_add(&order->host_writes, HOST_WRITES >> used->use & 1);
}

void order_add_host_use(struct engine *engine, struct node *node, struct host_use_range *record,
                        const struct host_array *array, enum host_use use) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state == NODE_QUEUED);
    node_use_host(node, record, host_array_begin(array), host_array_end(array), use, array->region);
    record_host_use(&engine->order, node, record);
}

void order_forget(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    struct order *order = &engine->order;
    if (has_variants(engine, node))
        variant_forget(node);
    for (struct host_use_range *used = node->host_uses; used; used = used->next) {
        ASSERT(order->host_uses > 0);
        range_set_remove(&node->stream->host_ranges[used->use], &used->range);
        order->host_uses--;
        /* A reader that sees no writes left goes on to read the memory. */
        if (HOST_WRITES >> used->use & 1)
            atomic_store_explicit(&order->host_writes, counter_read(&order->host_writes) - 1,
                                  memory_order_release);
    }
}

/* ---- Launches that affect each other in other ways ---- */

static bool follows_last_launch(const struct engine *engine, const struct node *node) {
    return node->command->kind == COMMAND_KERNEL &&
           RARELY(node->command->launch.kernel->program->order != ORDER_BY_DATA ||
                  engine->compute_streams == 1);
}

/* Returns where the last launch that this one must follow is kept. */
static struct timepoint *last_launch_for(struct engine *engine, const struct node *node) {
    struct program *program = node->command->launch.kernel->program;
    return program->order == ORDER_IN_POOL || engine->compute_streams == 1 ? &engine->order.last_launch
                                                                           : &program->last_launch;
}

/* ---- Nodes ---- */

static const struct command *kernel_after(const struct node *node) {
    while (node && node->command->kind != COMMAND_KERNEL)
        node = node->next;
    return node ? node->command : NULL;
}

/* An upload for a launch also waits for the last users of the launch's other temporaries, so that the whole
 * operation follows them onto one stream. Under CLPOOL_DEBUG_LENT it is held back as long as its kernel,
 * since the check ends with it, and a change made while the launch is queued would go unseen. */
NOINLINE static bool prepare_upload(struct engine *engine, struct node *node) {
    const struct command *kernel = kernel_after(node);
    for (uint32_t i = 0; kernel && i < kernel->reference_count; i++) {
        const struct reference *reference = &kernel->references[i];
        if ((node->transfer->has_digest || reference->resource.buffer->is_temporary) &&
            !prepare_reference(engine, reference, counts_as_write(node, reference), &node->dependencies))
            return false;
    }
    return true;
}

clpool_status order_prepare(struct engine *engine, struct node *node, clpool_error *error) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state == NODE_BOUND);
    bool has_memory = !follows_last_launch(engine, node) ||
                      dependencies_add(&node->dependencies, engine->parts.scratch,
                                       *last_launch_for(engine, node), WAIT_ON_DEVICE);
    has_memory = has_memory && prepare_references(engine, node) &&
                 (!has_variants(engine, node) || variant_prepare(engine, node));
    for (const struct host_use_range *used = node->host_uses; used && has_memory; used = used->next)
        has_memory = prepare_host_use(engine, node, used);
    if (RARELY(has_memory && node->command->kind == COMMAND_UPLOAD && node->next))
        has_memory = prepare_upload(engine, node);
    return has_memory ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "the order of an operation");
}

void order_record(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state == NODE_QUEUED);
    if (follows_last_launch(engine, node))
        *last_launch_for(engine, node) = node_timepoint(node);
    if (has_variants(engine, node))
        variant_record(node);
    order_record_references(engine, node, node->command);
    for (struct host_use_range *used = node->host_uses; used; used = used->next)
        record_host_use(&engine->order, node, used);
}
