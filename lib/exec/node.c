#include "lib/base/text.h"
#include "lib/exec/state.h"
#include "lib/exec/wrap.h"

_Static_assert(sizeof(struct node) <= COMMAND_ANNEX_BYTES && sizeof(struct transfer) <= TRANSFER_ANNEX_BYTES,
               "a node and its transfer fit their command's annexes");

struct node *node_of_command(struct command *command) {
    struct node *node = (struct node *)(void *)command - 1;
    zero_record(node, offsetof(struct node, dependencies));
    dependencies_init(&node->dependencies);
    node->command = command;
    node->gate = NO_GATE;
    if (command_is_host_transfer(command)) {
        struct transfer *transfer = node->transfer = (struct transfer *)(void *)node - 1;
        zero_record(transfer, sizeof *transfer);
        transfer->node = node;
        list_init(&transfer->filled);
        list_init(&transfer->in_queue);
    }
    return node;
}

struct node *node_create_of_kind(struct scratch *scratch, enum command_kind kind, uint32_t most_references) {
    struct command *command = command_create(scratch, kind, most_references, 0, NULL);
    return command ? node_of_command(command) : NULL;
}

void node_use_host(struct node *node, struct host_use_range *record, uintptr_t begin, uintptr_t end,
                   enum host_use use, struct region *region) {
    ASSERT(begin < end);
    record->range.begin = begin;
    record->range.end = end;
    record->use = use;
    record->region = region;
    record->next = node->host_uses;
    node->host_uses = record;
    if (region)
        region_retain(region);
}

void outside_events_release(struct outside_events *outside, struct scratch *scratch) {
    for (uint32_t i = 0; i < outside->count; i++)
        event_release(outside->events[i]);
    scratch_give(scratch, outside->events);
    *outside = (struct outside_events){0};
}

static void destroy_transfer(struct engine *engine, struct transfer *transfer) {
    ASSERT(!transfer->open_chunks && !list_is_linked(&transfer->in_queue));
    if (transfer->pin)
        pin_give_back(transfer->pin);
    pins_readmit(&transfer->exclusion);
    if (RARELY(transfer->mapped))
        mapped_upload_destroy(engine, transfer->node);
    source_release(engine, transfer);
}

/* A rider has only its command. */
static void destroy_riders(struct scratch *scratch, struct node *rider) {
    for (struct node *next; rider; rider = next) {
        ASSERT(rider->state == NODE_BOUND);
        next = rider->next;
        kernel_end_launch(rider->command->launch.kernel);
        command_destroy(scratch, rider->command);
    }
}

/* A wrapper must go before the region that it wraps, and its record, which has the region, after that. */
static void release_host_memory(struct engine *engine, const struct node *node) {
    if (RARELY(node->wrappers))
        wrap_release(engine, node);
    for (const struct host_use_range *used = node->host_uses; used; used = used->next)
        if (used->region)
            region_release(used->region);
    if (RARELY(node->wrappers))
        scratch_give(engine->parts.scratch, node->wrappers);
}

void node_destroy(struct engine *engine, struct node *node) {
    ASSERT(node->state == NODE_COMPLETE && node->gate == NO_GATE);
    struct scratch *scratch = engine->parts.scratch;
    if (node->fence.event)
        event_release(node->fence.event);
    if (RARELY(node->outside.events))
        outside_events_release(&node->outside, scratch);
    if (node->transfer)
        destroy_transfer(engine, node->transfer);
    release_host_memory(engine, node);
    if (RARELY(node->riders))
        destroy_riders(scratch, node->riders);
    if (RARELY(node->group))
        merge_destroy_group(engine, node->group);
    if (RARELY(node->lease))
        lease_destroy(engine, node->lease);
    if (node->command->kind == COMMAND_KERNEL && node->stream)
        kernel_end_launch(node->command->launch.kernel);
    dependencies_destroy(&node->dependencies, scratch);
    if (RARELY(node->long_wait_list))
        scratch_give(scratch, (void *)node->long_wait_list);
    if (RARELY(node->stopwatch))
        stopwatch_release(scratch, node->stopwatch);
    if (RARELY(node->label))
        scratch_give(scratch, node->label);
    command_destroy(scratch, node->command);
}

void node_abandon(struct engine *engine, struct node *node) {
    ASSERT(node->state < NODE_QUEUED);
    node_advance(node, NODE_SKIPPED);
    node_advance(node, NODE_COMPLETE);
    node_destroy(engine, node);
}

void node_name(const struct node *node, char name[NODE_NAME_BYTES]) {
    const char *what = node->command->kind == COMMAND_KERNEL ? node->command->launch.kernel->name : "";
    const char *label = node->label ? node->label : "";
    if (node->is_move)
        what = node->command->kind == COMMAND_COPY     ? "move"
               : node->command->kind == COMMAND_UPLOAD ? "fetch"
                                                       : "write-back";
    struct text text = text_into(name, NODE_NAME_BYTES);
    text_add(&text, "%s%s%s", what, *what && *label ? ": " : "", label);
}
