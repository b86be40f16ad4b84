#include "lib/base/text.h"
#include "lib/exec/state.h"

#include <string.h>

struct node *node_create(struct scratch *scratch, struct command *command) {
    bool is_transfer = command_is_host_transfer(command);
    size_t bytes = sizeof(struct node) + (is_transfer ? sizeof(struct transfer) : 0);
    struct node *node = scratch_take(scratch, bytes);
    if (!node)
        return NULL;
    memset(node, 0, bytes);
    dependencies_init(&node->dependencies);
    node->command = command;
    node->gate = NO_GATE;
    if (is_transfer) {
        struct transfer *transfer = node->transfer = (struct transfer *)(node + 1);
        transfer->node = node;
        list_init(&transfer->filled);
        list_init(&transfer->in_fill_queue);
    }
    if (command->kind == COMMAND_KERNEL)
        kernel_retain(command->launch.kernel);
    return node;
}

void outside_events_release(struct outside_events *outside, struct scratch *scratch) {
    for (uint32_t i = 0; i < outside->count; i++)
        event_release(outside->events[i]);
    scratch_give(scratch, outside->events);
    *outside = (struct outside_events){0};
}

static void destroy_transfer(struct engine *engine, struct transfer *transfer) {
    ASSERT(!transfer->open_chunks && !list_is_linked(&transfer->in_fill_queue));
    if (transfer->region)
        region_release(transfer->region);
    if (transfer->mapped)
        mapped_upload_destroy(engine, transfer->node);
    source_release(engine, transfer);
}

void node_destroy(struct engine *engine, struct node *node) {
    ASSERT(node->state == NODE_COMPLETE && node->gate == NO_GATE);
    struct scratch *scratch = engine->parts.scratch;
    if (node->fence.event)
        event_release(node->fence.event);
    if (node->outside.events)
        outside_events_release(&node->outside, scratch);
    if (node->transfer)
        destroy_transfer(engine, node->transfer);
    if (node->lease)
        lease_destroy(engine, node->lease);
    if (node->command->kind == COMMAND_KERNEL)
        kernel_release(node->command->launch.kernel);
    dependencies_destroy(&node->dependencies, scratch);
    command_destroy(scratch, node->command);
    if (node->long_wait_list)
        scratch_give(scratch, (void *)node->long_wait_list);
    if (node->label)
        scratch_give(scratch, node->label);
    scratch_give(scratch, node);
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
