#include "lib/exec/state.h"

/* Up to this size, crossing between streams takes longer than a transfer could overlap. */
#define LIGHT_TRANSFER_BYTES (16 * KIB)
#define BRIEF_DEVICE_BYTES MIB

/* Before a node gives up on the streams that there are, the engine polls them if it has not for this long. */
#define STALE_AFTER (50 * MICROSECOND)

enum {
    MOST_WEIGHT_TO_FOLLOW = 2 * WEIGHT_BRIEF - 1,
    MOST_WEIGHT_TO_JOIN = WEIGHT_BRIEF - 1,
    TRANSFER_STREAMS = 8,
    MOST_STREAMS = 1024
};

static enum stream_role role_of(const struct command *command) {
    if (command->kind == COMMAND_UPLOAD || command->kind == COMMAND_UNMAP)
        return ROLE_UPLOAD;
    return command->kind == COMMAND_DOWNLOAD || command->kind == COMMAND_MAP ? ROLE_DOWNLOAD : ROLE_COMPUTE;
}

static uint32_t own_weight(const struct engine *engine, const struct command *command) {
    switch (command->kind) {
    case COMMAND_KERNEL:
        return launch_is_brief(&engine->durations, &command->launch) ? WEIGHT_BRIEF : WEIGHT_HEAVY;
    case COMMAND_UPLOAD:
    case COMMAND_DOWNLOAD:
        return box_bytes(command->copy.box) <= LIGHT_TRANSFER_BYTES ? WEIGHT_LIGHT : WEIGHT_HEAVY;
    case COMMAND_COPY:
        return box_bytes(command->copy.box) <= BRIEF_DEVICE_BYTES ? WEIGHT_BRIEF : WEIGHT_HEAVY;
    case COMMAND_FILL:
        return command->fill.bytes <= BRIEF_DEVICE_BYTES ? WEIGHT_BRIEF : WEIGHT_HEAVY;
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

static struct request request_of(const struct node *node, uint32_t weight) {
    return (struct request){node, role_of(node->command), weight == WEIGHT_LIGHT, gates_inherited(node)};
}

/* Work behind a gate keeps together whatever its role, so that a gate takes few streams. */
static struct stream *follow_dependency(const struct streams *streams, const struct request *request) {
    const struct node *newest = NULL;
    DEPENDENCIES_EACH(dependency, &request->node->dependencies) {
        const struct stream *stream = stream_of(dependency->point);
        bool suits = stream->role == request->role || request->is_light || request->gates;
        if (!suits || stream->loans || timepoint_has_passed(dependency->point))
            continue;
        const struct node *earlier = streams_find_node(streams, dependency->point);
        if (stream->weight_queued - earlier->weight_through <= MOST_WEIGHT_TO_FOLLOW &&
            (!newest || earlier->serial > newest->serial))
            newest = earlier;
    }
    return newest ? newest->stream : NULL;
}

static bool may_join(const struct stream *stream, enum stream_role role, uint64_t gates) {
    return stream->role == role && !stream->loans && gates_allow(stream, gates);
}

/* A stream with only light work comes before an idle one, so that small uploads and their kernel share one.
 */
static struct stream *clear_stream_of_role(const struct streams *streams, enum stream_role role,
                                           uint64_t gates) {
    LIST_EACH(link, &streams->busy) {
        struct stream *stream = STREAM_IN(link, in_use);
        if (stream_backlog(stream) <= MOST_WEIGHT_TO_JOIN && may_join(stream, role, gates))
            return stream;
    }
    return list_is_empty(&streams->idle[role]) ? NULL : STREAM_IN(streams->idle[role].previous, in_use);
}

static struct stream *free_stream(const struct streams *streams, const struct request *request) {
    struct stream *stream = follow_dependency(streams, request);
    if (!stream && request->is_light)
        stream = clear_stream_of_role(streams, ROLE_COMPUTE, request->gates);
    return stream ? stream : clear_stream_of_role(streams, request->role, request->gates);
}

/* The longer a stream's first node has been there, the likelier it is to be a slow one. */
static uint64_t load_of(const struct streams *streams, const struct stream *stream) {
    return stream->head
               ? saturating_multiply(stream_backlog(stream), streams->serial - stream->head->serial + 1)
               : 0;
}

/* Counts the busy streams that the node could join, and finds the least loaded. */
static uint64_t survey(const struct streams *streams, enum stream_role role, uint64_t gates,
                       struct stream **best) {
    uint64_t count = 0;
    *best = NULL;
    LIST_EACH(link, &streams->busy) {
        struct stream *stream = STREAM_IN(link, in_use);
        if (!may_join(stream, role, gates))
            continue;
        if (!*best || load_of(streams, stream) < load_of(streams, *best))
            *best = stream;
        count++;
    }
    return count;
}

/* This is for when no more streams are to be had. The node then runs late, but it runs. */
static struct stream *least_bad_stream(const struct streams *streams, uint64_t gates) {
    struct stream *best = NULL;
    uint64_t least = UINT64_MAX;
    for (struct stream *stream = streams->newest; stream; stream = stream->older) {
        uint64_t load = may_join(stream, stream->role, gates) ? load_of(streams, stream) : UINT64_MAX;
        if (!best || load < least) {
            best = stream;
            least = load;
        }
    }
    return best;
}

static struct stream *new_or_shared_stream(struct engine *engine, const struct request *request) {
    struct streams *streams = &engine->streams;
    struct stream *stream;
    enum stream_role role = request->role;
    if (request->is_light && survey(streams, ROLE_COMPUTE, request->gates, &stream) < engine->compute_streams)
        role = ROLE_COMPUTE;
    if (survey(streams, role, request->gates, &stream) >=
        (role == ROLE_COMPUTE ? engine->compute_streams : TRANSFER_STREAMS))
        return stream;
    if (counter_read(&streams->count) < MOST_STREAMS &&
        stream_create(engine, role, &stream, NULL) == CLPOOL_OK)
        return stream;
    return least_bad_stream(streams, request->gates);
}

static struct stream *choose_stream(struct engine *engine, struct request *request) {
    struct stream *stream = request->node->lease ? lease_take_stream_back(request->node->lease) : NULL;
    if (stream || (stream = free_stream(&engine->streams, request)))
        return stream;
    if (engine->now - engine->completion.polled_at > STALE_AFTER && engine_collect(engine)) {
        request->gates = gates_inherited(request->node);
        stream = free_stream(&engine->streams, request);
    }
    return stream ? stream : new_or_shared_stream(engine, request);
}

clpool_status placement_prepare(struct engine *engine, const struct node *node, clpool_error *error) {
    if (engine->streams.newest)
        return CLPOOL_OK;
    struct stream *first;
    bool is_light = own_weight(engine, node->command) == WEIGHT_LIGHT;
    return stream_create(engine, is_light ? ROLE_COMPUTE : role_of(node->command), &first, error);
}

void placement_queue(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(engine->streams.newest);
    uint32_t weight = own_weight(engine, node->command);
    struct request request = request_of(node, weight);
    struct stream *stream = choose_stream(engine, &request);
    bool may_wait = node_is_gate(node) || request.gates & ~stream->gates.mask ||
                    node_awaits_other_stream(node, stream) || dependencies_hold_host(&node->dependencies);
    node->weight = may_wait ? WEIGHT_HEAVY : weight;
    stream_append(&engine->streams, stream, node);
    gates_enter(engine, node, request.gates);
    counter_add(&engine->parts.activity->incomplete, 1);
}
