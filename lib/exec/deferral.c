#include "lib/exec/deferral.h"

#include "lib/exec/state.h"

static bool has_deferred_work(const struct stream *stream) {
    return stream->last_deferred > stream->device_done;
}

static bool may_be_deferred(const struct node *node) {
    if (node->outside.count || has_deferred_work(node->stream))
        return true;
    DEPENDENCIES_EACH(dependency, &node->dependencies) {
        const struct stream *other = stream_of(dependency->point);
        if (has_deferred_work(other) && dependency->point.value > other->device_done)
            return true;
    }
    return false;
}

void deferral_note_queued(const struct engine *engine, const struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state == NODE_QUEUED);
    if (!engine->parts.device->traits.races_on_sub_buffers || !may_be_deferred(node))
        return;
    node->stream->last_deferred = node->value;
    const struct command *command = node->command;
    for (const struct reference *reference = command->references;
         reference < command->references + command->reference_count; reference++)
        if (resource_is_on_device(reference->resource))
            atomic_store(&reference->resource.buffer->block->slab->last_deferred, node->serial);
}
