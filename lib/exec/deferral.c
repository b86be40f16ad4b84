#include "lib/exec/deferral.h"

#include "lib/exec/state.h"

static bool has_deferred_work(const struct stream *stream) {
    return stream->last_deferred > stream->device_done;
}

static bool may_be_deferred(const struct node *node) {
    if (node->outside.count || node->stream->is_foreign || has_deferred_work(node->stream))
        return true;
    DEPENDENCIES_EACH(dependency, &node->dependencies) {
        const struct stream *other = stream_of(dependency->point);
        if (has_deferred_work(other) && dependency->point.value > other->device_done)
            return true;
    }
    return false;
}

/* The driver lock orders a mark before its command, so the store needs no order of its own. */
static void mark_slabs(const struct node *node) {
    const struct command *command = node->command;
    for (const struct reference *reference = command->references;
         reference < command->references + command->reference_count; reference++)
        if (resource_is_on_device(reference->resource))
            atomic_store_explicit(&reference->resource.buffer->block->slab->last_deferred, node->serial,
                                  memory_order_relaxed);
}

void deferral_note_queued(const struct engine *engine, const struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state == NODE_QUEUED);
    if (!engine->parts.device->traits.races_on_sub_buffers || !may_be_deferred(node))
        return;
    node->stream->last_deferred = node->value;
    mark_slabs(node);
}

/* A mark on a shared slab would make its other buffers move. */
bool deferral_allows_bypass(const struct engine *engine, const struct node *node) {
    const struct copy *copy = &node->command->copy;
    const struct operand *on_device = node->command->kind == COMMAND_UPLOAD ? &copy->to : &copy->from;
    return !engine->parts.device->traits.races_on_sub_buffers ||
           block_is_whole(on_device->resource.buffer->block);
}

void deferral_note_bypass(const struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->serial == engine->streams.serial && node_has_route(node, ROUTE_DIRECT));
    node->transfer->holds_followers = engine->parts.device->traits.races_on_sub_buffers;
    if (node->transfer->holds_followers)
        mark_slabs(node);
}
