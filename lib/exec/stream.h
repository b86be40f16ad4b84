/* A stream is an in-order queue with a timeline. Its nodes are issued, finished by the device, completed and
 * retired in the order in which they were queued, so one value tells how far each of these has come:
 *
 *     retired <= completed <= device_done <= issued <= queued
 *
 * A foreign stream stands for a queue of the caller's, and takes only the barriers of mem.h.
 *
 * Streams are made on demand, and last as long as the engine. Its lock guards all but their atomic fields. */
#ifndef LIB_EXEC_STREAM_H
#define LIB_EXEC_STREAM_H

#include "lib/base/range_set.h"
#include "lib/exec/gate.h"
#include "lib/exec/node.h"

struct fences {
    struct fence *first, *last; /* These have yet to pass. The second is stale if the first is null. */
    uint64_t added, passed;
    uint64_t with_callback; /* The progress thread has asked for a callback on the fence with this number. */
    uint64_t passed_at;     /* This is when one was last seen to pass. */
    struct node *last_uncovered; /* This is the last node issued, if no fence follows it. */
    uint32_t uncovered_count;
};

struct stream {
    struct timeline timeline;
    _Atomic uint64_t retired;
    _Atomic uint64_t succeeded; /* Work up to this value has succeeded, if it has retired. */
    cl_command_queue queue;
    struct stream *older; /* This leads through all streams. */
    struct stream *older_foreign;
    bool is_foreign;

    struct node *head, *tail; /* These are the first and the last node that is not complete. */
    struct node *unfinished;  /* This is the first that the device has not been seen to finish. */
    struct node *unissued;
    uint64_t queued, issued, device_done;
    uint64_t last_compute;               /* This is the value of the last kernel, copy or fill. */
    uint64_t last_move;                  /* This is the value of the pool's own last move of a buffer. */
    uint64_t last_deferred, last_bypass; /* See deferral.h. */
    uint64_t retiring;    /* Work up to here retires when the running release functions have returned. */
    uint64_t failed_from; /* This is the first value whose command has failed, or UINT64_MAX. */
    uint64_t weight_queued, weight_completed;
    uint64_t watched_count, large_downloads;
    uint32_t loans;    /* While outside code has the queue, nothing is placed here if that can be helped. */
    bool flush_is_due; /* Something that is unflushed should not wait for company. */

    struct link in_use; /* This links it as busy or idle. A lent stream with no nodes is neither. */
    struct link in_pending, in_unflushed, in_unretired;
    struct fences fences;
    struct range_set host_ranges[HOST_USES];
    struct stream_gates gates;
};

enum { NODE_BUCKETS = 1024 };

struct streams {
    struct stream *newest, *newest_foreign;
    counter count; /* This leaves out the foreign ones. */
    struct free_list records;
    uint64_t serial; /* This is the serial number of the last node that was queued. */

    struct link idle; /* The one that was used last comes last. */
    struct link busy;
    struct link pending;   /* These have unissued nodes. The one with the oldest comes first. */
    struct link unflushed; /* These have commands that the driver may not have started. */
    struct link unretired; /* These have nodes that are complete but not retired. */
    struct node *buckets[NODE_BUCKETS];
};

#define STREAM_IN(link, member) CONTAINER_OF(link, struct stream, member)

static inline struct stream *stream_of(struct timepoint point) {
    return CONTAINER_OF(point.timeline, struct stream, timeline);
}

static inline struct timepoint node_timepoint(const struct node *node) {
    ASSERT(node->state >= NODE_QUEUED);
    return (struct timepoint){&node->stream->timeline, node->value};
}

static inline uint64_t stream_backlog(const struct stream *stream) {
    return stream->weight_queued - stream->weight_completed;
}

/* The nodes of a long backlog have left the cache. A walk along a stream calls this at each, which fetches
 * the next one's command, and the record of the one after that. */
static ALWAYS_INLINE void node_prefetch_followers(const struct node *node) {
    enum { LONGEST_CACHED_BACKLOG = 8 };
    ASSERT(node->state >= NODE_QUEUED);
    if (USUALLY(node->stream->queued - node->value <= LONGEST_CACHED_BACKLOG))
        return;
    node_prefetch_command(node->next);
    prefetch_record(node->next->next, sizeof *node);
}

/* Whether the node depends on work of another stream that the device has not been seen to finish. */
static inline bool node_awaits_other_stream(const struct node *node, const struct stream *stream) {
    DEPENDENCIES_EACH(dependency, &node->dependencies) {
        const struct stream *other = stream_of(dependency->point);
        if (RARELY(other != stream) && dependency->point.value > other->device_done)
            return true;
    }
    return false;
}

/* See gate.h. */
static inline bool node_is_gate(const struct node *node) {
    return RARELY(node->outside.count || (node->stream && node->stream->is_foreign) ||
                  (node->command->kind == COMMAND_UPLOAD && node_relay(node)));
}

static inline enum stream_role role_of(const struct command *command) {
    if (command_computes(command))
        return ROLE_COMPUTE;
    return command_moves_to_host(command) ? ROLE_DOWNLOAD : ROLE_UPLOAD;
}

static inline enum stream_role stream_role(const struct stream *stream) {
    ASSERT(stream->head);
    if (stream->last_compute > stream->device_done)
        return ROLE_COMPUTE;
    return command_moves_to_host(stream->tail->command) ? ROLE_DOWNLOAD : ROLE_UPLOAD;
}

void streams_init(struct streams *streams);
void streams_release_queues(struct streams *streams);
void streams_destroy(struct streams *streams);

/* Makes an idle stream. */
clpool_status stream_create(struct engine *engine, struct stream **made, clpool_error *error);

/* Gives the foreign stream of the caller's queue, which keeps that queue until stream_give_back. This takes
 * the engine's lock, and the next needs it. */
clpool_status stream_borrow(struct engine *engine, cl_command_queue queue, struct stream **stream,
                            clpool_error *error);

/* A foreign stream has one loan for good, which keeps the pool's own work off it. */
static inline void stream_give_back(struct stream *stream) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(stream->is_foreign && stream->loans > 1);
    stream->loans--;
}

struct node *streams_look_up_node(const struct streams *streams, struct timepoint point);

/* Returns the node of a timepoint that has not passed. That is mostly its stream's last. */
static inline struct node *streams_find_node(const struct streams *streams, struct timepoint point) {
    const struct stream *stream = stream_of(point);
    ASSERT(!timepoint_has_passed(point) && point.value <= stream->queued);
    return point.value == stream->queued ? stream->tail : streams_look_up_node(streams, point);
}

/* Every node up to the serial number that this returns is complete. */
uint64_t streams_completed_serial(const struct streams *streams);

/* Queues a bound node that has its weight. */
void stream_append(struct streams *streams, struct stream *stream, struct node *node);

/* Moves past the first unissued node, which has been issued or skipped. */
void stream_note_issued(struct streams *streams, struct stream *stream);

void stream_add_fence(struct stream *stream, struct fence *fence);

/* Notes that the device has finished all nodes up to `value`. */
void stream_note_device_done(struct stream *stream, uint64_t value);

/* Takes the first node off the stream. Its timepoint passes only with stream_publish_completed. */
void stream_remove_head(struct streams *streams, struct stream *stream);
void stream_publish_completed(struct streams *streams, struct stream *stream, uint64_t value);

#endif
