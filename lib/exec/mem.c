#include "lib/exec/mem.h"

#include "lib/exec/bind.h"
#include "lib/exec/reclaim.h"
#include "lib/exec/state.h"
#include "lib/exec/wait.h"

struct mem {
    struct range identity; /* This holds the cl_mem's address. */
    struct buffer *buffer;
    struct stream *stream;    /* It was made for this foreign stream, whose `loans` count it. */
    struct node *end;         /* This is made in advance, so that giving the mem back takes no memory. */
    struct handle_slot *slot; /* This shows it in leak reports, once it is the caller's. */
};

/* ---- Nodes on a foreign stream ---- */

static struct node *create_barrier(struct engine *engine, enum command_kind kind, struct buffer *buffer,
                                   uint32_t access) {
    struct node *node = node_create_of_kind(engine->parts.scratch, kind, 1);
    if (!node)
        return NULL;
    command_refer(node->command, reference_to_buffer(buffer, 0, buffer->bytes, access));
    bind_plain_node(engine, node);
    return node;
}

static void queue_barrier(struct engine *engine, struct stream *stream, struct node *node) {
    engine->now = clock_now();
    placement_queue_foreign(engine, stream, node);
    order_record(engine, node);
}

/* ---- A mem's record ---- */

/* The slab counts as lent, since the caller's threads use it under no lock of ours. */
static void set_out(struct block *block, bool is_out) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT_HELD(RANK_POOL);
    ASSERT(block->is_out != is_out && block_is_whole(block));
    block->is_out = is_out;
    block->slab->loans += is_out ? 1U : -1U;
}

/* The count goes last, since a closed pool frees its slabs once that is 0. Without `frees_buffer` the block
 * stays out for good, since no barrier tells when the caller's queue has finished with it. */
static void destroy(struct engine *engine, struct mem *mem, bool frees_buffer) {
    ASSERT_HELD(RANK_ENGINE);
    spin_lock(engine->parts.pool_lock);
    if (mem->slot) {
        range_tree_remove(&engine->leases.mems, &mem->identity);
        handle_close(engine->parts.shard, mem->slot);
    }
    if (mem->buffer && frees_buffer) {
        set_out(mem->buffer->block, false);
        buffer_release(engine->parts.buffers, mem->buffer);
    }
    spin_unlock(engine->parts.pool_lock);
    if (mem->end)
        node_abandon(engine, mem->end);
    if (mem->stream)
        stream_give_back(mem->stream);
    scratch_give(engine->parts.scratch, mem);
    atomic_fetch_sub(&engine->leases.count, 1);
}

/* ---- Beginning ---- */

/* A buffer that is out cannot move, so it needs no pin from then on. */
static clpool_status take_buffer(struct engine *engine, struct mem *mem, uint64_t bytes, uint32_t flags,
                                 const char *label, clpool_error *error) {
    struct block_request request = {.bytes = bytes,
                                    .depth = PIPELINE_DEPTH,
                                    .is_snug = true,
                                    .is_whole = true,
                                    .follows = &mem->stream->timeline};
    TRY(reclaim_buffer(engine, &request, flags, label, &mem->buffer, error));
    engine_lock(engine);
    spin_lock(engine->parts.pool_lock);
    block_keep_whole(engine->parts.cache, mem->buffer->block);
    set_out(mem->buffer->block, true);
    mem->buffer->pins--;
    mem->buffer->is_mem = true;
    mem->buffer->is_dirty = bytes > 0;
    spin_unlock(engine->parts.pool_lock);
    engine_unlock(engine);
    /* As a read, the end replaces no hazard that the pool's own work has left through an adoption. */
    if (!(mem->end = create_barrier(engine, COMMAND_LOAN_END, mem->buffer, CLPOOL_READ)))
        return FAIL_HOST_MEMORY(error, "a cl_mem's record");
    return operation_poison(engine, &(struct held_objects){0}, mem->buffer, flags, error);
}

/* This drops the lock while it waits. Nobody else has the buffer, so no dependency is added meanwhile. */
static clpool_status await_issue(struct engine *engine, const struct node *begin, uint32_t flags,
                                 clpool_error *error) {
    DEPENDENCIES_EACH(dependency, &begin->dependencies) {
        if (dependency->point.value <= stream_of(dependency->point)->issued)
            continue;
        engine_unlock(engine);
        clpool_status status = wait_to_hand_over(engine, dependency->point, flags, NULL, error);
        engine_lock(engine);
        TRY(status);
    }
    return engine_health(engine, error);
}

static clpool_status order_queue(struct engine *engine, struct mem *mem, uint32_t flags,
                                 clpool_error *error) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(mem->buffer->block->is_out && !mem->slot);
    if (hazards_precede(&mem->buffer->block->hazards, &mem->stream->timeline)) {
        /* The thread that gave the memory back may have yet to issue its barrier, which a queue that is out
         * of order needs ahead of this caller's commands. */
        if (mem->stream->unissued)
            pace_issue_now(engine, mem->stream);
        return engine_health(engine, error);
    }
    struct node *begin = create_barrier(engine, COMMAND_LOAN_BEGIN, mem->buffer, CLPOOL_WRITE);
    if (!begin)
        return FAIL_HOST_MEMORY(error, "a cl_mem's record");
    clpool_status status = order_prepare(engine, begin, error);
    if (status == CLPOOL_OK)
        status = issue_reserve_waits(begin, engine->parts.scratch, error);
    if (status == CLPOOL_OK)
        status = await_issue(engine, begin, flags, error);
    if (status != CLPOOL_OK) {
        node_abandon(engine, begin);
        return status;
    }
    queue_barrier(engine, mem->stream, begin);
    pace_issue_now(engine, mem->stream);
    return engine_health(engine, error);
}

static clpool_status publish(struct engine *engine, struct mem *mem, const char *label, cl_mem *memory,
                             clpool_error *error) {
    TRY(handle_open(engine->parts.shard, HANDLE_MEM, label, &mem->slot, error));
    *memory = mem->buffer->block->slab->memory;
    mem->slot->value = (struct handle_value){.object = *memory, .bytes = mem->buffer->bytes};
    mem->identity = (struct range){.begin = (uintptr_t)*memory, .end = (uintptr_t)*memory + 1, .stamp = 1};
    range_tree_insert(&engine->leases.mems, &mem->identity);
    return CLPOOL_OK;
}

/* Orders the queue behind the work in flight on the memory, and gives the mem to the caller. */
static clpool_status hand_over(struct engine *engine, struct mem *mem, uint32_t flags, const char *label,
                               cl_mem *memory, clpool_error *error) {
    engine_lock(engine);
    clpool_status status = order_queue(engine, mem, flags, error);
    engine_unlock(engine);
    TRY(status);
    spin_lock(engine->parts.pool_lock);
    status = publish(engine, mem, label, memory, error);
    spin_unlock(engine->parts.pool_lock);
    return status;
}

clpool_status mem_acquire(struct engine *engine, uint64_t bytes, cl_command_queue queue, uint32_t flags,
                          const char *label, cl_mem *memory, clpool_error *error) {
    struct mem *mem = scratch_take(engine->parts.scratch, sizeof *mem);
    if (!mem)
        return FAIL_HOST_MEMORY(error, "a cl_mem's record");
    *mem = (struct mem){0};
    atomic_fetch_add(&engine->leases.count, 1);
    clpool_status status = stream_borrow(engine, queue, &mem->stream, error);
    if (status == CLPOOL_OK)
        status = take_buffer(engine, mem, bytes, flags, label, error);
    if (status == CLPOOL_OK)
        status = hand_over(engine, mem, flags, label, memory, error);
    if (status != CLPOOL_OK) {
        engine_lock(engine);
        destroy(engine, mem, true);
        engine_unlock(engine);
    }
    return status;
}

/* ---- Ending ---- */

static struct mem *find(const struct engine *engine, cl_mem memory) {
    ASSERT_HELD(RANK_POOL);
    struct range *found = range_tree_newest(engine->leases.mems, (uintptr_t)memory, (uintptr_t)memory + 1);
    return found ? CONTAINER_OF(found, struct mem, identity) : NULL;
}

struct buffer *mem_find_buffer(const struct engine *engine, cl_mem memory) {
    const struct mem *mem = find(engine, memory);
    return mem ? mem->buffer : NULL;
}

/* A mem ends only under the engine's lock, so the one that this finds lasts as long as that is held. */
static clpool_status require_mem(struct engine *engine, cl_mem memory, struct mem **mem,
                                 clpool_error *error) {
    ASSERT_HELD(RANK_ENGINE);
    spin_lock(engine->parts.pool_lock);
    *mem = find(engine, memory);
    spin_unlock(engine->parts.pool_lock);
    if (*mem)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_HANDLE,
                "the cl_mem %p is not from clpool_mem_acquire on this pool, or has been given back already",
                (void *)memory);
}

/* `stream` is null for the mem's own. */
static clpool_status end_behind(struct engine *engine, cl_mem memory, struct stream *stream,
                                clpool_error *error) {
    struct mem *mem;
    TRY(require_mem(engine, memory, &mem, error));
    if (!hazards_reserve(&mem->buffer->block->hazards))
        return FAIL_HOST_MEMORY(error, "the order of a cl_mem");
    stream = stream ? stream : mem->stream;
    queue_barrier(engine, stream, mem->end);
    mem->end = NULL;
    destroy(engine, mem, true);
    pace_issue_now(engine, stream);
    return CLPOOL_OK;
}

clpool_status mem_take_back(struct engine *engine, cl_mem memory, cl_command_queue queue,
                            clpool_error *error) {
    struct stream *stream = NULL;
    if (queue)
        TRY(stream_borrow(engine, queue, &stream, error));
    engine_lock(engine);
    clpool_status status = end_behind(engine, memory, stream, error);
    if (stream)
        stream_give_back(stream);
    engine_unlock(engine);
    return status;
}

clpool_status mem_take_back_late(struct engine *engine, cl_mem memory, clpool_error *error) {
    struct mem *mem;
    engine_lock(engine);
    clpool_status status = require_mem(engine, memory, &mem, error);
    if (status == CLPOOL_OK)
        destroy(engine, mem, false);
    engine_unlock(engine);
    return status;
}
