/* Checking the engine's lists against its counts. */
#include "lib/exec/state.h"

struct tally {
    uint64_t nodes, operations, watched, open_chunks, gates, host_uses, parked_calls;
    struct host_load load;
};

static bool state_fits(const struct node *node) {
    const struct stream *stream = node->stream;
    if (node->value > stream->issued)
        return node->state == NODE_QUEUED;
    return node->state == NODE_SKIPPED ||
           node->state == (node->value > stream->device_done ? NODE_ISSUED : NODE_DEVICE_DONE);
}

static void audit_node(struct audit *audit, struct tally *tally, const struct engine *engine,
                       const struct node *node) {
    const struct stream *stream = node->stream;
    audit_require(audit, state_fits(node), "each node's state is what its stream says");
    audit_require(audit, node->state != NODE_SKIPPED || engine_has_failed(engine),
                  "only a failed pool skips nodes");
    audit_require(audit, (node == stream->unissued) == (node->value == stream->issued + 1),
                  "nodes are issued in order");
    audit_require(audit, streams_find_node(&engine->streams, node_timepoint(node)) == node,
                  "each node can be found");
    DEPENDENCIES_EACH(dependency, &node->dependencies) {
        if (timepoint_has_passed(dependency->point))
            continue;
        const struct node *earlier = streams_find_node(&engine->streams, dependency->point);
        audit_require(audit, earlier->serial < node->serial, "nodes depend on earlier ones only");
        audit_require(audit,
                      !timepoint_is_gated(dependency->point) || timepoint_is_gated(node_timepoint(node)),
                      "what depends on a gated node is gated");
    }
    audit_require(
        audit, !node_has_route(node, ROUTE_OPEN) || node->state == NODE_QUEUED || engine_has_failed(engine),
        "no transfer is issued before it has a route");
    for (const struct host_use_range *used = node->host_uses; used; used = used->next)
        tally->host_uses++;
    for (const struct token *token = node->tokens; token; token = token->next)
        tally->parked_calls += token->release != NULL;
    tally->nodes++;
    tally->operations += node->operations;
    host_load_add(&tally->load, node->load);
    tally->watched += node->is_watched;
    tally->open_chunks += node->transfer ? node->transfer->open_chunks : 0;
    tally->gates |= node->gate == NO_GATE ? 0 : (uint64_t)1 << node->gate;
}

static void audit_fences(struct audit *audit, const struct stream *stream) {
    uint64_t number = stream->fences.passed;
    for (const struct fence *fence = stream->fences.first; fence; fence = fence->next)
        audit_require(audit, fence->number == ++number && fence->node->value > stream->device_done,
                      "fences pass in order");
    audit_require(audit, number == stream->fences.added, "no fence is lost");
}

static void audit_stream(struct audit *audit, struct tally *tally, const struct engine *engine,
                         const struct stream *stream) {
    uint64_t value = timeline_completed(&stream->timeline);
    uint64_t watched_before = tally->watched;
    uint64_t weight = 0;
    audit_require(audit,
                  atomic_load(&stream->retired) <= value && value <= stream->device_done &&
                      stream->device_done <= stream->issued,
                  "work is issued, finished, completed and retired in that order");
    for (const struct node *node = stream->head; node; node = node->next) {
        audit_require(audit, node->stream == stream && node->value == ++value,
                      "each stream's values are consecutive");
        audit_node(audit, tally, engine, node);
        weight += node->weight;
    }
    audit_require(audit, value == stream->queued, "no node is lost");
    audit_require(audit, weight == stream_backlog(stream),
                  "each stream's backlog is the weight of its nodes");
    audit_require(audit, tally->watched - watched_before == stream->watched_count,
                  "each stream counts its watched nodes");
    audit_require(audit, list_is_linked(&stream->in_pending) == (stream->unissued != NULL),
                  "streams with unissued nodes are pending");
    audit_require(audit, list_is_linked(&stream->in_use) == (stream->head || !stream->loans),
                  "each stream is busy, idle or lent");
    for (size_t use = 0; use < HOST_USES; use++)
        audit_require(audit, stream->head || range_set_is_empty(&stream->host_ranges[use]),
                      "an idle stream holds no host memory");
    audit_fences(audit, stream);
}

void engine_audit(struct engine *engine, struct audit *audit) {
    struct tally tally = {0};
    engine_lock(engine);
    for (const struct stream *stream = engine->streams.newest; stream; stream = stream->older)
        audit_stream(audit, &tally, engine, stream);
    audit_require(audit, tally.nodes == counter_read(&engine->parts.activity->incomplete),
                  "incomplete nodes are counted");
    audit_require(audit, tally.operations <= counter_read(&engine->admission.in_flight),
                  "operations in flight are counted");
    audit_require(audit, host_load_is_within(tally.load, engine->admission.load),
                  "copied and lent bytes are counted");
    audit_require(audit, tally.watched == engine->waiters.watched_count, "watched nodes are counted");
    audit_require(audit, tally.open_chunks == engine->chunks.up.open_count + engine->chunks.down.open_count,
                  "each open chunk has a node");
    audit_require(audit, tally.gates == engine->gates.shut, "each shut gate has a node");
    audit_require(audit, tally.host_uses == engine->order.host_uses, "each use of host memory has a node");
    audit_require(audit, tally.parked_calls == engine->retirement.parked_calls,
                  "parked release functions are counted");
    registry_audit(engine, audit);
    engine_unlock(engine);
}
