#include "lib/exec/compaction.h"

#include "lib/exec/move.h"
#include "lib/exec/state.h"
#include "lib/memory/growth.h"

/* This is one step under way. */
struct step {
    struct engine *engine;
    bool is_needed;
    bool may_use_host; /* No slab has been emptied yet, so nothing else would make room. */
    bool has_moved, is_held_up;
    clpool_error *error;
};

/* Returns the first buffer of the slab that can be moved now, or null. */
static struct buffer *next_to_move(struct step *step, const struct slab *slab) {
    LIST_EACH(link, &slab->blocks) {
        const struct block *block = BLOCK_IN(link, in_slab);
        if (block->state != BLOCK_LIVE || block_is_leased(block))
            continue;
        if (block->owner && move_is_possible(block->owner))
            return block->owner;
        step->is_held_up = true;
        if (block->owner && step->is_needed)
            buffer_set_wanted(step->engine->parts.buffers, block->owner, true);
    }
    return NULL;
}

/* If packing them would win nothing, each buffer gets a slab of its own, which has no padding. */
static clpool_status move_out(struct step *step, struct buffer *buffer, bool packs) {
    struct block_cache *cache = step->engine->parts.cache;
    struct block_request request = {
        .bytes = buffer->bytes, .is_whole = buffer->needs_whole || !packs, .is_move = true};
    uint64_t slab_bytes =
        request.is_whole ? request_bytes(cache, &request) : slab_packed_bytes(cache, buffer->block->slab);
    struct block *block;
    struct shortage shortage;
    if (growth_take_packed(cache, &request, slab_bytes, &block, &shortage) == CLPOOL_OK)
        return move_into(step->engine, buffer, block, step->error);
    return step->may_use_host ? move_away(step->engine, buffer, step->error) : CLPOOL_PENDING;
}

/* CLPOOL_PENDING means that its buffers cannot move yet. */
static clpool_status empty_slab(struct step *step, const struct slab *slab) {
    bool packs = slab_packed_bytes(step->engine->parts.cache, slab) < slab->bytes;
    for (struct buffer *buffer; (buffer = next_to_move(step, slab));) {
        /* A move behind a gate would put all later work on the buffer there too. */
        if (step->is_needed)
            move_claim(step->engine, buffer);
        else if (!move_claim_if(step->engine, buffer, CLAIM_UNGATED))
            return CLPOOL_PENDING;
        clpool_status status = move_out(step, buffer, packs);
        move_unclaim(step->engine, buffer);
        TRY(status);
        step->has_moved = true;
    }
    step->may_use_host &= !step->has_moved;
    return CLPOOL_OK;
}

/* No slab is released meanwhile, and new ones join at the end. */
static clpool_status empty_drained_slabs(struct step *step) {
    LIST_EACH(link, &step->engine->parts.cache->slabs) {
        const struct slab *slab = SLAB_IN(link);
        clpool_status status = slab->is_draining && !slab->is_adopted && !slab->format.channels
                                   ? empty_slab(step, slab)
                                   : CLPOOL_OK;
        if (status != CLPOOL_PENDING)
            TRY(status);
    }
    return CLPOOL_OK;
}

clpool_status compaction_step(struct engine *engine, uint64_t bytes, enum drain_aim aim, bool is_needed,
                              bool *has_moved, clpool_error *error) {
    struct step step = {engine, is_needed, is_needed, false, false, error};
    clpool_status status = empty_drained_slabs(&step);
    if (status == CLPOOL_OK && bytes && !step.has_moved && !step.is_held_up) {
        engine_lock_under_growth(engine);
        bool has_drained = drain_for_room(engine->parts.cache, bytes, aim);
        engine_unlock(engine);
        status = has_drained ? empty_drained_slabs(&step) : CLPOOL_OK;
        /* Its buffers may have been released meanwhile, which wins as much as moving them. */
        step.has_moved |= has_drained && is_needed && !step.is_held_up;
    }
    *has_moved |= step.has_moved;
    return status == CLPOOL_OK && step.is_held_up ? CLPOOL_WOULD_BLOCK : status;
}

clpool_status compaction_restore(struct engine *engine, clpool_error *error) {
    struct buffers *buffers = engine->parts.buffers;
    clpool_status status = CLPOOL_OK;
    while (status == CLPOOL_OK && !buffers->spills && !list_is_empty(&buffers->away)) {
        struct buffer *buffer = BUFFER_IN(buffers->away.next);
        struct block_request request = {
            .bytes = buffer->bytes, .is_whole = buffer->needs_whole, .is_move = true};
        struct block *block;
        struct shortage shortage;
        buffer_retain(buffer);
        bool has_room = growth_take_exact(buffers->cache, &request, &block, &shortage) == CLPOOL_OK;
        status = has_room ? move_into(engine, buffer, block, error) : CLPOOL_PENDING;
        buffer_release(buffers, buffer);
    }
    return status == CLPOOL_PENDING ? CLPOOL_OK : status;
}
