#include "lib/base/cores.h"
#include "lib/exec/state.h"

/* Handing a chunk this small to a worker takes longer than copying it. */
#define INLINE_CHUNK_BYTES (32 * KIB)

/* Outside a stream the worker would have to be woken first. */
#define LONE_INLINE_CHUNK_BYTES (256 * KIB)

/* A smaller transfer is likely to be in the cache, or wanted there. */
#define LEAST_STREAMED_BYTES (256 * KIB)

/* The device reads a quarter slower while the host writes to memory, but not while it writes to the cache.
 * That takes each worker longer, so it pays only with this many, and while the link is kept full. */
enum { LEAST_WORKERS_FOR_CACHE = 14 };

/* A larger ring loses more of its lines from the cache before they are read. */
#define MOST_CACHED_BYTES (16 * MIB)
#define LEAST_CACHE_BYTES (64 * MIB)

/* An upload of more than this fills the link by itself. */
#define MOST_LONE_BYTES (32 * MIB)

/* With chunks of full size, that small ring would leave the workers and the link waiting for each other. */
#define MOST_CACHED_CHUNK_BYTES (1536 * KIB)

/* This is enough for a transfer behind a gate to start at once when that opens. */
enum { MOST_GATED_CHUNKS = 2 };

static void channel_init(struct channel *channel, uint64_t ring_bytes) {
    ring_init(&channel->ring, ring_bytes);
    list_init(&channel->spare);
}

void chunks_init(struct chunks *chunks, uint64_t ring_bytes, uint32_t workers) {
    chunks->fills_into_cache = workers >= LEAST_WORKERS_FOR_CACHE && cores_cache_bytes() >= LEAST_CACHE_BYTES;
    list_init(&chunks->fill_queue);
    list_init(&chunks->draining);
    channel_init(&chunks->up, chunks->fills_into_cache ? smaller(ring_bytes, MOST_CACHED_BYTES) : ring_bytes);
    channel_init(&chunks->down, ring_bytes);
}

static bool is_upload(const struct node *node) {
    return node->command->kind == COMMAND_UPLOAD;
}

static struct chunk *chunk_in(struct link *link) {
    return CONTAINER_OF(link, struct chunk, link);
}

static bool is_large(const struct chunk *chunk) {
    return box_bytes(chunk->job.box) > INLINE_CHUNK_BYTES;
}

static bool is_cut(const struct node *node) {
    return node->transfer->cut_bytes == node_transfer_bytes(node);
}

/* ---- Cutting and freeing ---- */

/* Each command costs the link a few microseconds, which argues for large chunks. The copying of an upload's
 * first and of a download's last overlaps with nothing, which argues for small ones. Any chunk fits the
 * ring's reserve. */
static uint64_t chunk_bytes(const struct chunks *chunks, const struct channel *channel,
                            const struct node *node) {
    uint64_t bytes = node_transfer_bytes(node);
    uint64_t cut = node->transfer->cut_bytes;
    uint64_t exposed = is_upload(node) ? cut : (bytes - cut) / 2;
    bool is_cached = chunks->fills_into_cache && is_upload(node) && bytes > MOST_LONE_BYTES;
    uint64_t fitted =
        smaller(larger(smaller(bytes / 8, exposed), MIB), is_cached ? MOST_CACHED_CHUNK_BYTES : 4 * MIB);
    return smaller(fitted, ring_reserve_of(counter_read(&channel->ring.capacity))) / KIB * KIB;
}

static struct chunk *spare_record(struct channel *channel) {
    if (list_is_empty(&channel->spare)) {
        ASSERT(channel->used_records < MOST_CHUNKS);
        list_append(&channel->spare, &channel->records[channel->used_records++].link);
    }
    return chunk_in(channel->spare.previous);
}

static enum copy_style style_for(const struct chunks *chunks, const struct node *node) {
    if (node_transfer_bytes(node) < LEAST_STREAMED_BYTES)
        return COPY_PLAINLY;
    bool fills_link = chunks->incomplete_uploads > 2 || node_transfer_bytes(node) > MOST_LONE_BYTES;
    return is_upload(node) && chunks->fills_into_cache && fills_link ? COPY_INTO_CACHE : COPY_PAST_CACHE;
}

static void plan_copy(const struct chunks *chunks, struct chunk *chunk, const struct node *node,
                      struct box box) {
    struct position host =
        position_after(command_host_operand(node->command)->position, node->command->copy.box, chunk->start);
    struct position pinned = position_at((uintptr_t)chunk->allocation.address, box_packed(box));
    if (RARELY(node->transfer->rows))
        host.offset = 0;
    const struct position *to = is_upload(node) ? &pinned : &host;
    const struct position *from = is_upload(node) ? &host : &pinned;
    chunk->job = (struct copy_job){.to = (char *)to->offset,
                                   .to_pitches = to->pitches,
                                   .from = (const char *)from->offset,
                                   .from_pitches = from->pitches,
                                   .box = box,
                                   .style = style_for(chunks, node),
                                   .list = node->transfer->rows,
                                   .list_offset = chunk->start};
}

static void start_copy(struct engine *engine, struct chunk *chunk) {
    if (box_bytes(chunk->job.box) >
        (pace_has_few_operations(engine) ? LONE_INLINE_CHUNK_BYTES : INLINE_CHUNK_BYTES))
        copier_start(&engine->copier, &chunk->job, engine->parts.wake);
    else
        copy_job_run(&chunk->job);
}

/* Cuts the node's next chunk, and for an upload starts to fill it. Returns null if there is no room. */
static struct chunk *cut_chunk(struct engine *engine, struct node *node, bool may_use_reserve) {
    struct channel *channel = chunks_channel_of(&engine->chunks, node);
    struct transfer *transfer = node->transfer;
    ASSERT(!is_cut(node));
    if (channel->open_count >= MOST_CHUNKS - (may_use_reserve ? 0 : RESERVED_CHUNKS))
        return NULL;
    struct box box = box_next_part(node->command->copy.box, transfer->cut_bytes,
                                   chunk_bytes(&engine->chunks, channel, node));
    struct chunk *chunk = spare_record(channel);
    if (!ring_allocate(&channel->ring, box_bytes(box), may_use_reserve, &chunk->allocation))
        return NULL;
    list_remove(&chunk->link);
    chunk->fence = (struct fence){.node = node, .kind = FENCE_CHUNK};
    chunk->start = transfer->cut_bytes;
    plan_copy(&engine->chunks, chunk, node, box);
    transfer->cut_bytes += box_bytes(box);
    counter_add(&engine->totals.staged_bytes, box_bytes(box));
    transfer->open_chunks++;
    channel->open_count++;
    channel->large_count += is_large(chunk);
    node->stream->large_downloads += is_large(chunk) && !is_upload(node);
    if (is_cut(node))
        list_unlink(&transfer->in_queue);
    if (is_upload(node)) {
        list_append(&transfer->filled, &chunk->link);
        start_copy(engine, chunk);
    }
    return chunk;
}

static void free_chunk(struct chunks *chunks, struct chunk *chunk) {
    struct node *node = chunk->fence.node;
    struct channel *channel = chunks_channel_of(chunks, node);
    ASSERT(copy_job_is_done(&chunk->job) && node->transfer->open_chunks > 0);
    ring_free(&channel->ring, &chunk->allocation);
    node->transfer->open_chunks--;
    channel->open_count--;
    channel->large_count -= is_large(chunk);
    node->stream->large_downloads -= is_large(chunk) && !is_upload(node);
    list_append(&channel->spare, &chunk->link);
}

static void free_when_drained(struct chunks *chunks, struct chunk *chunk) {
    if (copy_job_is_done(&chunk->job))
        free_chunk(chunks, chunk);
    else
        list_append(&chunks->draining, &chunk->link);
}

bool chunks_free_drained(struct engine *engine) {
    struct link *draining = &engine->chunks.draining;
    bool advanced = false;
    for (struct link *link = draining->next, *next; link != draining; link = next) {
        next = link->next;
        if (copy_job_is_done(&chunk_in(link)->job)) {
            list_remove(link);
            free_chunk(&engine->chunks, chunk_in(link));
            advanced = true;
        }
    }
    return advanced;
}

/* ---- Filling ahead ---- */

void chunks_note_queued(struct chunks *chunks, struct node *node) {
    node->transfer->fills_ahead = is_upload(node) && !timepoint_is_gated(node_timepoint(node));
    if (!node->transfer->fills_ahead)
        return;
    list_append(&chunks->fill_queue, &node->transfer->in_queue);
    chunks->unissued_uploads++;
    chunks->incomplete_uploads++;
}

void chunks_note_issued(struct engine *engine, struct node *node) {
    struct transfer *transfer = node->transfer;
    ASSERT(node->state == NODE_SKIPPED || (is_cut(node) && list_is_empty(&transfer->filled)));
    engine->chunks.unissued_uploads -= transfer->fills_ahead;
    list_unlink(&transfer->in_queue);
    for (struct link *link; (link = list_pop(&transfer->filled));)
        free_when_drained(&engine->chunks, chunk_in(link));
}

void chunks_note_complete(struct chunks *chunks) {
    ASSERT(chunks->incomplete_uploads > chunks->unissued_uploads);
    chunks->incomplete_uploads--;
}

/* It stops at an upload that cannot start, so that later ones do not fill the ring and leave that only the
 * reserve. */
bool chunks_fill_ahead(struct engine *engine) {
    struct link *queue = &engine->chunks.fill_queue;
    bool advanced = false;
    while (!list_is_empty(queue) && !engine_has_failed(engine)) {
        struct node *node = CONTAINER_OF(queue->next, struct transfer, in_queue)->node;
        if (dependencies_hold_host(&node->dependencies) || !cut_chunk(engine, node, false))
            break;
        advanced = true;
    }
    return advanced;
}

/* ---- Issuing ---- */

static bool is_free_to_run(struct engine *engine, const struct node *node) {
    return node == node->stream->unfinished && !node_awaits_other_stream(node, node->stream) &&
           !completion_check_outside(engine, node);
}

static bool rest_fits_reserve(struct chunks *chunks, const struct node *node) {
    return node_transfer_bytes(node) - node->transfer->cut_bytes <=
           ring_reserve_of(counter_read(&chunks_channel_of(chunks, node)->ring.capacity));
}

/* A caller that waits for a gated node to be issued may be the one to open its gate. So gated transfers then
 * get all there is, and even the reserve if that lets them be issued. */
static struct chunk *cut_for_issue(struct engine *engine, struct node *node) {
    uint32_t open_chunks = node->transfer->open_chunks;
    bool is_awaited = engine->waiters.for_gated_issue > 0;
    if (is_cut(node) ||
        (open_chunks >= MOST_GATED_CHUNKS && !is_awaited && timepoint_is_gated(node_timepoint(node))))
        return NULL;
    struct chunk *chunk = cut_chunk(engine, node, false);
    if (!chunk && ((is_awaited && rest_fits_reserve(&engine->chunks, node)) ||
                   (open_chunks == 0 && is_free_to_run(engine, node))))
        chunk = cut_chunk(engine, node, true);
    return chunk;
}

static bool issue_chunk(struct engine *engine, struct node *node, struct chunk *chunk) {
    ASSERT(chunk->fence.node == node && (!is_upload(node) || copy_job_is_done(&chunk->job)));
    const struct copy *copy = &node->command->copy;
    struct box box = chunk->job.box;
    struct endpoint pinned = {NULL, position_at((uintptr_t)chunk->allocation.address, box_packed(box))};
    struct endpoint device = {
        is_upload(node) ? node->target : node->source,
        position_after(is_upload(node) ? copy->to.position : copy->from.position, copy->box, chunk->start)};
    bool is_last = chunk->start + box_bytes(box) == node_transfer_bytes(node);
    struct driver_call call;
    if (!issue_begin_call(engine, node, (chunk->start ? 0 : CALL_FIRST) | (is_last ? CALL_LAST : 0), &call))
        return false;
    cl_int code = is_upload(node) ? enqueue_copy(call.target, &device, &pinned, box)
                                  : enqueue_copy(call.target, &pinned, &device, box);
    if (!issue_end_call(engine, node, &call, code, &chunk->fence))
        return false;
    if (is_last) {
        node->fence.event = chunk->fence.event;
        node_advance(node, NODE_ISSUED);
    }
    return true;
}

static struct chunk *next_to_issue(struct engine *engine, struct node *node) {
    if (!is_upload(node))
        return cut_for_issue(engine, node);
    struct link *filled = &node->transfer->filled;
    return !list_is_empty(filled) && copy_job_is_done(&chunk_in(filled->next)->job)
               ? chunk_in(list_pop(filled))
               : NULL;
}

bool chunks_issue(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state == NODE_QUEUED && node_has_route(node, ROUTE_RING));
    bool advanced = false;
    while (is_upload(node) && cut_for_issue(engine, node))
        advanced = true;
    for (struct chunk *chunk;
         node->state == NODE_QUEUED && !engine_has_failed(engine) && (chunk = next_to_issue(engine, node));) {
        if (!issue_chunk(engine, node, chunk))
            free_chunk(&engine->chunks, chunk);
        advanced = true;
    }
    return advanced;
}

void chunk_pass_fence(struct engine *engine, struct fence *fence) {
    ASSERT(fence->kind == FENCE_CHUNK);
    struct chunk *chunk = CONTAINER_OF(fence, struct chunk, fence);
    const struct node *node = fence->node;
    if (!is_upload(node) && !engine_has_failed(engine))
        start_copy(engine, chunk);
    if (engine->parts.device->profiles && !engine_has_failed(engine))
        completion_note_times(engine, node, fence->event, box_bytes(chunk->job.box));
    if (fence->event != node->fence.event)
        event_release(fence->event);
    free_when_drained(&engine->chunks, chunk);
}
