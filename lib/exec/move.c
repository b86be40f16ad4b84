#include "lib/exec/move.h"

#include "lib/exec/operation.h"
#include "lib/exec/state.h"
#include "lib/record/transfer.h"

void move_claim(struct engine *engine, struct buffer *buffer) {
    ASSERT(move_is_possible(buffer));
    buffer_retain(buffer);
    buffer_set_wanted(engine->parts.buffers, buffer, true);
}

/* The claim comes first, since the pool's lock is dropped on the way to the engine's. */
bool move_claim_if(struct engine *engine, struct buffer *buffer, enum claim_condition condition) {
    move_claim(engine, buffer);
    engine_lock_under_growth(engine);
    bool holds =
        condition == CLAIM_IDLE ? block_is_idle(buffer->block) : !hazards_are_gated(&buffer->block->hazards);
    engine_unlock(engine);
    if (!holds)
        move_unclaim(engine, buffer);
    return holds;
}

void move_unclaim(struct engine *engine, struct buffer *buffer) {
    if (buffer->residency == BUFFER_WANTED)
        buffer_set_wanted(engine->parts.buffers, buffer, false);
    buffer_release(engine->parts.buffers, buffer);
}

/* ---- The command ---- */

/* This is one end of a move. Its buffer is a stand-in, since the real one cannot have two blocks. */
struct side {
    struct buffer stand_in;
    struct operand operand;
};

static void side_init(struct side *side, const struct buffer *buffer, struct block *block) {
    struct pitches pitches = box_packed(box_of_bytes(buffer->bytes));
    side->stand_in = (struct buffer){.block = block, .bytes = buffer->bytes};
    if (block) {
        side->operand = operand_in_buffer(&side->stand_in, 0, pitches);
        return;
    }
    struct host_array home = {
        .address = buffer->home->address, .bytes = buffer->bytes, .region = buffer->home};
    side->operand = operand_on_host(&home, 0, pitches, false);
}

/* A block that is null stands for the buffer's home. */
static clpool_status submit(struct engine *engine, const struct buffer *buffer, struct block *to_block,
                            struct block *from_block, clpool_error *error) {
    ASSERT_HELD(RANK_SLABS);
    ASSERT(buffer->residency != BUFFER_RESIDENT && buffer->bytes > 0);
    struct side to;
    struct side from;
    side_init(&to, buffer, to_block);
    side_init(&from, buffer, from_block);
    clpool_submit options = {.label = buffer->holder ? buffer->holder->label : NULL};
    spin_unlock(engine->parts.pool_lock);
    struct operation operation;
    clpool_status status = operation_begin(&operation, engine, NULL, &options, error);
    operation.is_move = true;
    if (status == CLPOOL_OK)
        status =
            record_direct_copy(&operation.recording, &to.operand, &from.operand, box_of_bytes(buffer->bytes));
    status = operation_submit_and_end(&operation, status);
    spin_lock(engine->parts.pool_lock);
    return status;
}

/* ---- Homes ---- */

/* Moves in flight keep the region until they end. */
static void drop_home(struct engine *engine, struct buffer *buffer) {
    struct region *home = buffer->home;
    buffer->home = NULL;
    spin_unlock(engine->parts.pool_lock);
    region_disown(home);
    spin_lock(engine->parts.pool_lock);
}

/* Keeping a home saves writing back a buffer that is only read, but takes room from those that are away. */
static bool keeps_home(const struct engine *engine, const struct buffer *buffer) {
    return buffer->home->slab && engine->parts.buffers->holders.bytes <= engine->parts.store->budget;
}

/* Returns a resident buffer whose home could go now, or null. Once none is found, there is none until the
 * next is kept. */
static struct buffer *find_spare_home(struct engine *engine) {
    bool is_any_left = false;
    for (struct link *by_use = &engine->parts.buffers->by_use, *link = by_use->previous;
         engine->has_spare_homes && link != by_use; link = link->previous) {
        struct buffer *buffer = BUFFER_IN(link);
        if (buffer->home && buffer->residency == BUFFER_RESIDENT && move_is_possible(buffer))
            return buffer;
        is_any_left |= buffer->home != NULL;
    }
    engine->has_spare_homes = is_any_left;
    return NULL;
}

static clpool_status take_pinned_home(struct engine *engine, uint64_t bytes, struct region **home,
                                      clpool_error *error) {
    for (;;) {
        buffers_bury(engine->parts.buffers);
        spin_unlock(engine->parts.pool_lock);
        clpool_status status = staging_take(engine->parts.store, bytes, home, error);
        spin_lock(engine->parts.pool_lock);
        struct buffer *spare = status == CLPOOL_ERROR_OUT_OF_MEMORY ? find_spare_home(engine) : NULL;
        if (!spare)
            return status;
        move_claim(engine, spare);
        spare->is_dirty = true;
        drop_home(engine, spare);
        move_unclaim(engine, spare);
    }
}

static clpool_status find_home(struct engine *engine, struct buffer *buffer, bool is_needed,
                               clpool_error *error) {
    struct region *home;
    clpool_status status = engine->parts.buffers->spills
                               ? take_pinned_home(engine, buffer->bytes, &home, error)
                               : CLPOOL_ERROR_OUT_OF_MEMORY;
    if (status != CLPOOL_OK && status != CLPOOL_WOULD_BLOCK && is_needed) {
        spin_unlock(engine->parts.pool_lock);
        status = staging_take_unpinned(engine->parts.store, buffer->bytes, &home, error);
        spin_lock(engine->parts.pool_lock);
    }
    if (status == CLPOOL_OK)
        buffer->home = home;
    return status;
}

/* ---- Moves ---- */

clpool_status move_into(struct engine *engine, struct buffer *buffer, struct block *block,
                        clpool_error *error) {
    ASSERT(block->state == BLOCK_LIVE && block->requested == buffer->bytes);
    bool is_fetch = !buffer->block;
    clpool_status status =
        buffer->is_dirty || buffer->home ? submit(engine, buffer, block, buffer->block, error) : CLPOOL_OK;
    if (status != CLPOOL_OK) {
        block_release(engine->parts.cache, block);
        return status;
    }
    if (is_fetch && buffer->home && !keeps_home(engine, buffer)) {
        drop_home(engine, buffer);
        buffer->is_dirty = true;
    }
    engine->has_spare_homes |= buffer->home != NULL;
    buffer_replace_block(engine->parts.buffers, buffer, block);
    return CLPOOL_OK;
}

clpool_status move_write_back(struct engine *engine, struct buffer *buffer, bool is_needed,
                              clpool_error *error) {
    ASSERT(buffer->residency == BUFFER_WANTED);
    if (!buffer->is_dirty)
        return CLPOOL_OK;
    if (!buffer->home)
        TRY(find_home(engine, buffer, is_needed, error));
    clpool_status status = submit(engine, buffer, NULL, buffer->block, error);
    if (status == CLPOOL_OK)
        buffer->is_dirty = false;
    else
        drop_home(engine, buffer);
    engine->has_spare_homes |= !is_needed;
    return status;
}

clpool_status move_away(struct engine *engine, struct buffer *buffer, clpool_error *error) {
    TRY(move_write_back(engine, buffer, true, error));
    buffer_replace_block(engine->parts.buffers, buffer, NULL);
    return CLPOOL_OK;
}
