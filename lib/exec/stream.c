#include "lib/exec/state.h"

void streams_init(struct streams *streams) {
    free_list_init(&streams->records, sizeof(struct stream), 0);
    list_init(&streams->idle);
    list_init(&streams->busy);
    list_init(&streams->pending);
    list_init(&streams->unflushed);
    list_init(&streams->unretired);
}

void streams_release_queues(struct streams *streams) {
    ASSERT(list_is_empty(&streams->busy));
    for (struct stream *stream = streams->newest; stream && stream->queue; stream = stream->older) {
        list_unlink(&stream->in_unflushed); /* Its work may have ended before any flush. */
        device_release_queue(stream->queue);
        stream->queue = NULL;
    }
}

void streams_destroy(struct streams *streams) {
    free_list_destroy(&streams->records);
}

/* Returns a stream that is in no list, or null if memory has run out. It takes the queue over either way. */
static struct stream *add_stream(struct engine *engine, cl_command_queue queue, uint32_t index) {
    ASSERT_HELD(RANK_ENGINE);
    struct streams *streams = &engine->streams;
    struct stream *stream = free_list_take(&streams->records);
    if (!stream) {
        device_release_queue(queue);
        return NULL;
    }
    *stream = (struct stream){.timeline = {.first_gated = UINT64_MAX, .index = index},
                              .succeeded = engine_has_failed(engine) ? 0 : UINT64_MAX,
                              .queue = queue,
                              .older = streams->newest,
                              .failed_from = UINT64_MAX};
    list_init(&stream->in_use);
    list_init(&stream->in_pending);
    list_init(&stream->in_unflushed);
    list_init(&stream->in_unretired);
    return streams->newest = stream;
}

clpool_status stream_create(struct engine *engine, struct stream **made, clpool_error *error) {
    struct streams *streams = &engine->streams;
    cl_command_queue queue;
    TRY(device_create_queue(engine->parts.device, &queue, error));
    if (!(*made = add_stream(engine, queue, (uint32_t)counter_read(&streams->count))))
        return FAIL_HOST_MEMORY(error, "a stream");
    list_append(&streams->idle, &(*made)->in_use);
    counter_add(&streams->count, 1);
    return CLPOOL_OK;
}

/* ---- Foreign streams ---- */

/* A new queue takes over a stream that is not in use, so that a program with a queue for each request does
 * not pile them up. That one's queue is then `former`. */
static clpool_status find_foreign(struct engine *engine, cl_command_queue queue, struct stream **found,
                                  cl_command_queue *former, clpool_error *error) {
    struct streams *streams = &engine->streams;
    struct stream *unused = NULL;
    for (*found = streams->newest_foreign; *found; *found = (*found)->older_foreign) {
        if ((*found)->queue == queue)
            return CLPOOL_OK;
        if ((*found)->loans == 1 && !(*found)->head)
            unused = *found;
    }
    TRY(device_retain_queue(engine->parts.device, queue, error));
    if ((*found = unused)) {
        *former = unused->queue;
        unused->queue = queue;
        return CLPOOL_OK;
    }
    if (!(*found = add_stream(engine, queue, MOST_STREAMS)))
        return FAIL_HOST_MEMORY(error, "a stream");
    (*found)->is_foreign = true;
    (*found)->loans = 1;
    (*found)->older_foreign = streams->newest_foreign;
    streams->newest_foreign = *found;
    return CLPOOL_OK;
}

clpool_status stream_borrow(struct engine *engine, cl_command_queue queue, struct stream **stream,
                            clpool_error *error) {
    cl_command_queue former = NULL;
    engine_lock(engine);
    clpool_status status = find_foreign(engine, queue, stream, &former, error);
    if (status == CLPOOL_OK)
        (*stream)->loans++;
    engine_unlock(engine);
    /* The last release of a queue may wait for its commands. */
    if (former)
        device_release_queue(former);
    return status;
}

/* ---- Finding a node by its timepoint ---- */

static size_t bucket_of(struct timepoint point) {
    return (point.value + (uint64_t)point.timeline->index * 97) % NODE_BUCKETS;
}

static void add_to_bucket(struct streams *streams, struct node *node) {
    node->bucket_link = &streams->buckets[bucket_of(node_timepoint(node))];
    if ((node->next_in_bucket = *node->bucket_link))
        node->next_in_bucket->bucket_link = &node->next_in_bucket;
    *node->bucket_link = node;
}

static void remove_from_bucket(const struct node *node) {
    ASSERT(*node->bucket_link == node);
    if ((*node->bucket_link = node->next_in_bucket))
        node->next_in_bucket->bucket_link = node->bucket_link;
}

struct node *streams_look_up_node(const struct streams *streams, struct timepoint point) {
    struct node *node = streams->buckets[bucket_of(point)];
    while (node->value != point.value || node->stream != stream_of(point))
        node = node->next_in_bucket;
    return node;
}

uint64_t streams_completed_serial(const struct streams *streams) {
    uint64_t serial = streams->serial;
    LIST_EACH(link, &streams->busy)
        serial = smaller(serial, STREAM_IN(link, in_use)->head->serial - 1);
    return serial;
}

/* ---- A node's way along its stream ---- */

void stream_append(struct streams *streams, struct stream *stream, struct node *node) {
    ASSERT(node->weight > 0);
    node_advance(node, NODE_QUEUED);
    node->next = NULL;
    node->stream = stream;
    node->value = ++stream->queued;
    node->serial = ++streams->serial;
    if (command_computes(node->command))
        stream->last_compute = node->value;
    node->weight_through = stream->weight_queued += node->weight;
    add_to_bucket(streams, node);
    if (!stream->head) {
        list_unlink(&stream->in_use);
        list_append(&streams->busy, &stream->in_use);
    }
    *(stream->head ? &stream->tail->next : &stream->head) = node;
    stream->tail = node;
    if (!stream->unfinished)
        stream->unfinished = node;
    if (!stream->unissued) {
        stream->unissued = node;
        list_append(&streams->pending, &stream->in_pending);
    }
}

void stream_note_issued(struct streams *streams, struct stream *stream) {
    ASSERT(stream->unissued->state == NODE_ISSUED || stream->unissued->state == NODE_SKIPPED);
    struct link *later = stream->in_pending.next;
    stream->issued = stream->unissued->value;
    stream->unissued = stream->unissued->next;
    list_unlink(&stream->in_pending);
    if (!stream->unissued)
        return;
    while (later != &streams->pending &&
           STREAM_IN(later, in_pending)->unissued->serial < stream->unissued->serial)
        later = later->next;
    list_append(later, &stream->in_pending);
}

void stream_add_fence(struct stream *stream, struct fence *fence) {
    struct fences *fences = &stream->fences;
    ASSERT(fence->event && fence->node->stream == stream);
    fence->next = NULL;
    fence->number = ++fences->added;
    *(fences->first ? &fences->last->next : &fences->first) = fence;
    fences->last = fence;
    fences->last_uncovered = NULL;
    fences->uncovered_count = 0;
}

void stream_note_device_done(struct stream *stream, uint64_t value) {
    ASSERT(value <= stream->issued);
    for (; stream->device_done < value; stream->device_done++) {
        struct node *node = stream->unfinished;
        if (node->state != NODE_SKIPPED)
            node_advance(node, NODE_DEVICE_DONE);
        stream->unfinished = node->next;
    }
}

void stream_remove_head(struct streams *streams, struct stream *stream) {
    struct node *node = stream->head;
    ASSERT(node->value <= stream->device_done && node != stream->fences.last_uncovered);
    remove_from_bucket(node);
    stream->weight_completed = node->weight_through;
    if ((stream->head = node->next))
        return;
    ASSERT(!stream->fences.first && !stream->unissued);
    gates_clear(stream);
    list_unlink(&stream->in_use);
    if (!stream->loans)
        list_append(&streams->idle, &stream->in_use);
}

void stream_publish_completed(struct streams *streams, struct stream *stream, uint64_t value) {
    ASSERT(value == timeline_completed(&stream->timeline) + 1);
    atomic_store_explicit(&stream->timeline.completed, value, memory_order_release);
    if (!list_is_linked(&stream->in_unretired))
        list_append(&streams->unretired, &stream->in_unretired);
}
