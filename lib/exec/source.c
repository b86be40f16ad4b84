#include "lib/exec/state.h"

#include <inttypes.h>
#include <string.h>

/* A smaller copy is likely to be in the cache when it is wanted. */
#define LEAST_STREAMED_BYTES (2 * MIB)

/* ---- Copied sources ---- */

NOINLINE static clpool_status await_writers(struct operation *operation, const void *address,
                                            uint64_t bytes) {
    struct engine *engine = operation->engine;
    clpool_error *error = operation->recording.error;
    struct dependencies writers;
    dependencies_init(&writers);
    engine_lock(engine);
    clpool_status status = order_find_host_uses(engine, (uintptr_t)address, (uintptr_t)address + bytes,
                                                HOST_WRITES, WAIT_ON_HOST, &writers)
                               ? CLPOOL_OK
                               : FAIL_HOST_MEMORY(error, "a wait");
    for (uint32_t i = 0; i < writers.count && status == CLPOOL_OK; i++) {
        struct goal goal = goal_of_point(&writers.entries[i].point);
        status = goal_await_to_proceed(engine, &goal, operation->options->flags,
                                       "earlier work has yet to write the copied source", error);
    }
    engine_unlock(engine);
    dependencies_destroy(&writers, engine->parts.scratch);
    return status;
}

clpool_status operation_await_writers(struct operation *operation, const void *address, uint64_t bytes) {
    if (atomic_load_explicit(&operation->engine->order.host_writes, memory_order_acquire) == 0)
        return CLPOOL_OK;
    return await_writers(operation, address, bytes);
}

static bool allocate_pinned(struct engine *engine, struct transfer *transfer, uint64_t bytes) {
    struct ring *ring = &engine->source_ring;
    if (bytes > ring->most_bytes)
        return false;
    route_fit_ring(engine, ring, bytes);
    if (bytes > counter_read(&ring->capacity))
        return false;
    if (ring_allocate(ring, bytes, true, &transfer->pinned_copy))
        return true;
    engine_poll_now(engine);
    return ring_allocate(ring, bytes, true, &transfer->pinned_copy);
}

/* A copy in a bounce buffer then travels as if it were lent. */
static char *room_for_copy(struct engine *engine, struct transfer *transfer, uint64_t bytes) {
    if (!allocate_pinned(engine, transfer, bytes))
        return transfer->bounce_buffer = bounce_buffer_take(engine->bounce_store, bytes);
    transfer->route = ROUTE_DIRECT;
    return transfer->pinned_copy.address;
}

static void repeat_pattern(char *to, uint64_t bytes, const char *pattern, uint64_t pattern_bytes) {
    ASSERT(pattern_bytes <= bytes);
    memcpy(to, pattern, pattern_bytes);
    for (uint64_t done = pattern_bytes; done < bytes; done *= 2)
        memcpy(to + done, to, smaller(done, bytes - done));
}

clpool_status source_copy(struct engine *engine, struct node *node, clpool_error *error) {
    ASSERT(node->state == NODE_BOUND && node_copies_source(node));
    struct copy *copy = &node->command->copy;
    struct copy_job job = {.to = room_for_copy(engine, node->transfer, box_bytes(copy->box)),
                           .to_pitches = box_packed(copy->box),
                           .from = (const char *)copy->from.position.offset,
                           .from_pitches = copy->from.position.pitches,
                           .box = copy->box,
                           .style =
                               box_bytes(copy->box) >= LEAST_STREAMED_BYTES ? COPY_PAST_CACHE : COPY_PLAINLY};
    if (!job.to)
        return FAIL_HOST_MEMORY(error, "a copy of the source");
    if (copy->repeat_bytes)
        repeat_pattern(job.to, box_bytes(copy->box), job.from, copy->repeat_bytes);
    else if (engine->routes.uses_rings)
        copier_run(&engine->copier, &job);
    else
        copy_job_run(&job);
    copy->from = (struct operand){{.kind = RESOURCE_PRIVATE}, position_at((uintptr_t)job.to, job.to_pitches)};
    return CLPOOL_OK;
}

void source_release(struct engine *engine, struct transfer *transfer) {
    if (transfer->pinned_copy.address)
        ring_free(&engine->source_ring, &transfer->pinned_copy);
    if (transfer->bounce_buffer)
        bounce_buffer_give(engine->bounce_store, transfer->bounce_buffer);
}

/* ---- Lent sources ---- */

/* Each round is a bijection of the digest, so a change within one word always shows. */
static uint64_t digest_of(const struct copy *copy) {
    const struct position *from = &copy->from.position;
    struct box box = copy->box;
    uint64_t digest = 0;
    for (uint64_t row = 0; row < box.rows * box.slices; row++) {
        const char *bytes = (const char *)from->offset + box_row_offset(box, from->pitches, row);
        for (uint64_t at = 0; at < box.width; at += sizeof digest) {
            uint64_t word = 0;
            memcpy(&word, bytes + at, smaller(sizeof word, box.width - at));
            digest = fibonacci_hash(digest ^ word);
            digest ^= digest >> 29;
        }
    }
    return digest;
}

void source_take_digest(struct engine *engine, struct node *node) {
    struct transfer *transfer = node->transfer;
    engine_lock(engine);
    transfer->has_digest = !order_has_host_use(engine, transfer->use.range.begin, transfer->use.range.end,
                                               host_conflicts(false));
    engine_unlock(engine);
    if (transfer->has_digest)
        transfer->digest = digest_of(&node->command->copy);
}

clpool_status source_verify(const struct node *node, clpool_error *error) {
    ASSERT(node->transfer->has_digest);
    const struct copy *copy = &node->command->copy;
    if (digest_of(copy) == node->transfer->digest)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_CORRUPT,
                "a lent source of %" PRIu64 " bytes at %p was changed while its upload%s%s was in flight",
                box_bytes(copy->box), (void *)copy->from.position.offset, node->label ? " " : "",
                node->label ? node->label : "");
}
