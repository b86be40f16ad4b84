#include "lib/exec/state.h"

/* Smaller uploads come in streams, where the workers would take cores from the kernels. */
#define LEAST_MAPPED_BYTES (32 * MIB)

enum mapped_phase { MAPPED_NOT_YET, MAPPED_SOON, MAPPED_COPYING, MAPPED_NO_MORE };

struct mapped_upload {
    enum mapped_phase phase;
    struct fence fence; /* This is the map's. The unmap has the node's own. */
    void *address;
    struct copy_job job;
};

bool mapped_upload_suits(const struct engine *engine, const struct command *command) {
    const struct copy *copy = &command->copy;
    bool is_callers =
        copy->from.resource.kind == RESOURCE_LENT || copy->from.resource.kind == RESOURCE_STAGING;
    return box_bytes(copy->box) >= LEAST_MAPPED_BYTES && is_callers &&
           copy->to.resource.kind == RESOURCE_BUFFER && box_is_packed(copy->box, copy->to.position.pitches) &&
           engine->parts.device->traits.maps_in_place && !engine->routes.uses_rings &&
           !(engine->debug & CLPOOL_DEBUG_LENT);
}

bool mapped_upload_create(struct engine *engine, struct node *node) {
    struct mapped_upload *upload = scratch_take(engine->parts.scratch, sizeof *upload);
    if (!upload)
        return false;
    const struct copy *copy = &node->command->copy;
    *upload = (struct mapped_upload){.fence.kind = FENCE_MAP,
                                     .job = {.to_pitches = box_packed(copy->box),
                                             .from = (const char *)copy->from.position.offset,
                                             .from_pitches = copy->from.position.pitches,
                                             .box = copy->box,
                                             .style = COPY_PAST_CACHE}};
    node->transfer->mapped = upload;
    node->transfer->route = ROUTE_MAPPED;
    return true;
}

void mapped_upload_destroy(struct engine *engine, struct node *node) {
    struct mapped_upload *upload = node->transfer->mapped;
    ASSERT(upload->phase != MAPPED_SOON && mapped_upload_is_quiet(node));
    if (upload->phase == MAPPED_COPYING)
        memory_unmap(engine->parts.device, node->target, upload->address);
    scratch_give(engine->parts.scratch, upload);
}

static void issue_map(struct engine *engine, struct node *node, struct mapped_upload *upload) {
    struct driver_call call;
    if (!issue_begin_call(engine, node, CALL_FIRST, &call))
        return;
    cl_int code =
        enqueue_map(engine->parts.device, call.target, node->target, node->command->copy.to.position.offset,
                    node_transfer_bytes(node), CLPOOL_WRITE, &upload->address);
    if (issue_end_call(engine, node, &call, code, &upload->fence))
        upload->phase = MAPPED_SOON;
}

static void issue_unmap(struct engine *engine, struct node *node, struct mapped_upload *upload) {
    struct driver_call call;
    if (issue_begin_call(engine, node, CALL_LAST, &call) &&
        issue_end_call(engine, node, &call, enqueue_unmap(call.target, node->target, upload->address),
                       &node->fence)) {
        upload->phase = MAPPED_NO_MORE;
        node_advance(node, NODE_ISSUED);
    }
}

bool mapped_upload_issue(struct engine *engine, struct node *node) {
    struct mapped_upload *upload = node->transfer->mapped;
    enum mapped_phase before = upload->phase;
    if (before == MAPPED_NOT_YET)
        issue_map(engine, node, upload);
    else if (before == MAPPED_COPYING && copy_job_is_done(&upload->job))
        issue_unmap(engine, node, upload);
    return upload->phase != before;
}

void mapped_upload_pass_fence(struct engine *engine, struct node *node) {
    struct mapped_upload *upload = node->transfer->mapped;
    ASSERT(upload->phase == MAPPED_SOON);
    event_release(upload->fence.event);
    upload->phase = MAPPED_COPYING;
    upload->job.to = upload->address;
    if (!engine_has_failed(engine))
        copier_start(&engine->copier, &upload->job, engine->parts.wake);
}

bool mapped_upload_is_quiet(const struct node *node) {
    return copy_job_is_done(&node->transfer->mapped->job);
}
