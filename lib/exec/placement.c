#include "lib/exec/deferral.h"
#include "lib/exec/state.h"

/* Up to this size, crossing between streams takes longer than a transfer could overlap. */
#define LIGHT_TRANSFER_BYTES (16 * KIB)
#define SHORT_TRANSFER_BYTES (128 * KIB)

/* A fill or a copy of this size takes about as long as a brief kernel, in the host's memory or in a card's.
 */
#define BRIEF_SHARED_BYTES MIB
#define BRIEF_DEVICE_BYTES (16 * MIB)

/* Before a node gives up on the streams that there are, the engine polls them if it has not for this long. */
#define STALE_AFTER (50 * MICROSECOND)

enum {
    MOST_WEIGHT_TO_FOLLOW = 2 * WEIGHT_BRIEF - 1,
    MOST_WEIGHT_TO_JOIN = WEIGHT_BRIEF - 1,
    TRANSFER_STREAMS = 8,
    MOST_GATED_STREAMS = MOST_STREAMS / 2
};

static uint32_t weight_on_device(const struct engine *engine, uint64_t bytes) {
    uint64_t most = engine->parts.device->info.shares_host_memory ? BRIEF_SHARED_BYTES : BRIEF_DEVICE_BYTES;
    return bytes <= most ? WEIGHT_BRIEF : WEIGHT_HEAVY;
}

static uint32_t own_weight(const struct engine *engine, const struct command *command) {
    switch (command->kind) {
    case COMMAND_KERNEL:
        return launch_is_brief(&engine->durations, &command->launch) ? WEIGHT_BRIEF : WEIGHT_HEAVY;
    case COMMAND_UPLOAD:
    case COMMAND_DOWNLOAD:
        return box_bytes(command->copy.box) <= LIGHT_TRANSFER_BYTES ? WEIGHT_LIGHT : WEIGHT_HEAVY;
    case COMMAND_COPY:
        return weight_on_device(engine, box_bytes(command->copy.box));
    case COMMAND_FILL:
        return weight_on_device(engine, command->fill.bytes);
    case COMMAND_MAP:
    case COMMAND_UNMAP:
        return command->map.bytes <= LIGHT_TRANSFER_BYTES ? WEIGHT_LIGHT : WEIGHT_HEAVY;
    default:
        return WEIGHT_LIGHT;
    }
}

/* This is what matters of a node that is to be placed. */
struct request {
    const struct node *node;
    enum stream_role role;
    bool is_light;
    uint64_t gates;
};

static struct request request_of(const struct engine *engine, const struct node *node, uint32_t weight) {
    return (struct request){node, role_of(node->command), weight == WEIGHT_LIGHT,
                            RARELY(engine->gates.shut) ? gates_inherited(node) : 0};
}

/* ---- The limits ---- */

static bool is_open_to(const struct stream *stream, uint64_t gates) {
    return !stream->loans && gates_allow(stream, gates);
}

/* The longer a stream's first node has been there, the likelier it is to be a slow one. */
static uint64_t load_of(const struct streams *streams, const struct stream *stream) {
    return stream->head
               ? saturating_multiply(stream_backlog(stream), streams->serial - stream->head->serial + 1)
               : 0;
}

/* Returns the least loaded stream of the node's role if the role has as many as it may, and else null. */
static struct stream *stream_to_share(const struct engine *engine, const struct request *request) {
    const struct streams *streams = &engine->streams;
    struct stream *best = NULL;
    uint64_t count = 0;
    LIST_EACH(link, &streams->busy) {
        struct stream *stream = STREAM_IN(link, in_use);
        if (stream_role(stream) != request->role || !is_open_to(stream, request->gates))
            continue;
        if (!best || load_of(streams, stream) < load_of(streams, best))
            best = stream;
        count++;
    }
    return count >= (request->role == ROLE_COMPUTE ? engine->compute_streams : TRANSFER_STREAMS) ? best
                                                                                                 : NULL;
}

/* Returns the least loaded stream behind a gate if there are as many as there may be, and else null. */
static struct stream *gated_stream_to_share(const struct streams *streams) {
    struct stream *best = NULL;
    uint64_t count = 0;
    LIST_EACH(link, &streams->busy) {
        struct stream *stream = STREAM_IN(link, in_use);
        if (!stream->gates.mask || stream->loans)
            continue;
        if (!best || stream_backlog(stream) < stream_backlog(best))
            best = stream;
        count++;
    }
    return count >= MOST_GATED_STREAMS ? best : NULL;
}

/* ---- The choice ---- */

/* With too few compute streams for a pipeline, large transfers must keep off them to overlap with kernels.
 * Work behind a gate keeps together in any case, so that a gate takes few streams. */
static bool may_follow_onto(const struct engine *engine, const struct request *request,
                            const struct stream *stream) {
    bool computes = stream_role(stream) == ROLE_COMPUTE;
    if (request->is_light || request->gates || computes == (request->role == ROLE_COMPUTE))
        return true;
    return computes ? engine->compute_streams >= PIPELINE_DEPTH : !stream_to_share(engine, request);
}

static struct stream *follow_dependency(const struct engine *engine, const struct request *request) {
    const struct node *newest = NULL;
    DEPENDENCIES_EACH(dependency, &request->node->dependencies) {
        const struct stream *stream = stream_of(dependency->point);
        if (stream->loans || timepoint_has_passed(dependency->point))
            continue;
        const struct node *earlier = streams_find_node(&engine->streams, dependency->point);
        if (stream->weight_queued - earlier->weight_through <= MOST_WEIGHT_TO_FOLLOW &&
            (!newest || earlier->serial > newest->serial) && may_follow_onto(engine, request, stream))
            newest = earlier;
    }
    return newest ? newest->stream : NULL;
}

/* A stream with only light work comes before an idle one, so that small uploads share their kernel's. */
static struct stream *clear_stream(const struct streams *streams, uint64_t gates) {
    LIST_EACH(link, &streams->busy) {
        struct stream *stream = STREAM_IN(link, in_use);
        if (stream_backlog(stream) <= MOST_WEIGHT_TO_JOIN && is_open_to(stream, gates))
            return stream;
    }
    return list_is_empty(&streams->idle) ? NULL : STREAM_IN(streams->idle.previous, in_use);
}

static struct stream *free_stream(const struct engine *engine, const struct request *request) {
    struct stream *stream = follow_dependency(engine, request);
    if (!stream && (request->gates || node_is_gate(request->node)))
        stream = gated_stream_to_share(&engine->streams);
    if (stream || (!request->is_light && stream_to_share(engine, request)))
        return stream;
    return clear_stream(&engine->streams, request->gates);
}

/* This is for when no more streams are to be had. The node then runs late, but it runs. */
static struct stream *least_bad_stream(const struct streams *streams, uint64_t gates) {
    struct stream *best = NULL;
    uint64_t least = UINT64_MAX;
    for (struct stream *stream = streams->newest; stream; stream = stream->older) {
        uint64_t load = is_open_to(stream, gates) ? load_of(streams, stream) : UINT64_MAX;
        if (!stream->is_foreign && (!best || load < least)) {
            best = stream;
            least = load;
        }
    }
    return best;
}

NOINLINE static struct stream *new_or_shared_stream(struct engine *engine, const struct request *request) {
    struct stream *stream = stream_to_share(engine, request);
    if (stream || (counter_read(&engine->streams.count) < MOST_STREAMS &&
                   stream_create(engine, &stream, NULL) == CLPOOL_OK))
        return stream;
    return least_bad_stream(&engine->streams, request->gates);
}

static struct stream *choose_stream(struct engine *engine, struct request *request) {
    struct stream *stream =
        RARELY(request->node->lease) ? lease_take_stream_back(request->node->lease) : NULL;
    if (stream || USUALLY(stream = free_stream(engine, request)))
        return stream;
    if (engine->now - engine->completion.polled_at > STALE_AFTER && engine_collect(engine)) {
        request->gates = gates_inherited(request->node);
        stream = free_stream(engine, request);
    }
    return stream ? stream : new_or_shared_stream(engine, request);
}

clpool_status placement_prepare(struct engine *engine, clpool_error *error) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(!counter_read(&engine->streams.count));
    struct stream *first;
    return stream_create(engine, &first, error);
}

static inline void queue_on(struct engine *engine, struct stream *stream, struct node *node, uint64_t gates) {
    stream_append(&engine->streams, stream, node);
    if (RARELY(gates) || node_is_gate(node))
        gates_enter(engine, node, gates);
    deferral_note_queued(engine, node);
    counter_add(&engine->parts.activity->incomplete, 1);
}

void placement_queue_foreign(struct engine *engine, struct stream *stream, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(stream->is_foreign);
    node->weight = WEIGHT_HEAVY;
    queue_on(engine, stream, node, gates_inherited(node));
}

void placement_queue(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(counter_read(&engine->streams.count));
    if (RARELY(engine->merges.open))
        merge_seal(engine);
    uint32_t weight = node->is_merged ? WEIGHT_HEAVY : own_weight(engine, node->command);
    struct request request = request_of(engine, node, weight);
    struct stream *stream = choose_stream(engine, &request);
    bool may_wait =
        RARELY(node_is_gate(node) || request.gates & ~stream->gates.mask ||
               node_awaits_other_stream(node, stream) || dependencies_hold_host(&node->dependencies));
    node->weight = may_wait ? WEIGHT_HEAVY : weight;
    node->is_short = node->weight != WEIGHT_HEAVY || (node->transfer && !may_wait && !node->is_merged &&
                                                      node_transfer_bytes(node) <= SHORT_TRANSFER_BYTES);
    queue_on(engine, stream, node, request.gates);
}
