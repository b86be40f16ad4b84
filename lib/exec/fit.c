#include "lib/exec/fit.h"

#include "lib/exec/reclaim.h"
#include "lib/exec/room.h"
#include "lib/exec/state.h"
#include "lib/memory/sub_buffer.h"
#include "lib/record/launch.h"
#include "lib/record/transfer.h"

/* This is one pass over the commands. */
struct pass {
    struct operation *operation;
    bool wants_move;
    bool has_new_temporary;
};

/* Returns whether the buffer is to move before the next pass. */
static bool require_whole(struct pass *pass, struct buffer *buffer) {
    struct block_cache *cache = pass->operation->engine->parts.cache;
    spin_lock(cache->lock);
    bool may_move = !pass->operation->held->gave_up_moves;
    buffer->needs_whole |= may_move;
    bool moves = may_move && buffer_is_misplaced(buffer);
    if (!moves && block_is_whole(buffer->block))
        block_keep_whole(cache, buffer->block);
    spin_unlock(cache->lock);
    pass->wants_move |= moves;
    return moves;
}

/* Returns whether the temporary is to get another block before the next pass. */
static bool require_whole_temporary(struct pass *pass, struct buffer *buffer) {
    struct engine *engine = pass->operation->engine;
    struct temporary *temporary = CONTAINER_OF(buffer, struct temporary, buffer);
    if (pass->operation->held->gave_up_moves)
        return false;
    temporary->may_share_slab = temporary->request.is_whole = pass->wants_move = true;
    spin_lock(engine->parts.pool_lock);
    temporary_end(engine->parts.buffers, buffer);
    spin_unlock(engine->parts.pool_lock);
    return true;
}

/* ---- A kernel's pointers ---- */

/* The driver would hold the whole size class against its limit for constant memory. */
static bool exceeds_constant_memory(const struct recording *recording, const struct pointer *pointer) {
    return recording->kernel->parameters[pointer->argument].kind == CLPOOL_PARAMETER_CONSTANT &&
           !pointer->is_copy && pointer->buffer->block->bytes > recording->device->info.constant_bytes;
}

static bool pointer_follows(const struct command *kernel, const struct pointer *pointer,
                            const struct hazard *hazard) {
    const struct reference *first = &kernel->references[pointer->first_reference];
    for (const struct reference *reference = first; reference < first + pointer->reference_count; reference++)
        if (hazard_conflicts(hazard, reference->offset, reference->offset + reference->bytes, false))
            return true;
    return false;
}

/* A move follows every write of the buffer, so it would make the launch wait for those of other views. */
static bool move_would_delay(struct engine *engine, const struct command *kernel,
                             const struct pointer *pointer) {
    const struct hazards *hazards = &pointer->buffer->block->hazards;
    bool would_delay = false;
    engine_lock(engine);
    for (const struct hazard *hazard = hazards->entries; hazard < hazards->entries + hazards->count; hazard++)
        would_delay |= hazard->is_write && !timepoint_has_passed(hazard->point) &&
                       !pointer_follows(kernel, pointer, hazard);
    engine_unlock(engine);
    return would_delay;
}

/* Gives the pointer a sub-buffer, or failing that a copy of its window. `*link` is the kernel's link. */
NOINLINE static clpool_status fit_window(struct pass *pass, struct command ***link, struct pointer *pointer) {
    struct operation *operation = pass->operation;
    struct block_cache *cache = operation->engine->parts.cache;
    struct block *block = pointer->buffer->block;
    uint64_t offset = pointer->bytes ? pointer->offset : 0;
    if (!sub_buffers_may_overlap(cache) && sub_buffer_may_start_at(cache, offset) && !block_is_whole(block) &&
        !pointer->buffer->is_temporary && !move_would_delay(operation->engine, **link, pointer) &&
        require_whole(pass, pointer->buffer))
        return CLPOOL_OK;
    cl_mem memory;
    TRY(sub_buffer_for_view(cache, block, offset, larger(1, pointer->bytes), &memory,
                            operation->recording.error));
    if (!memory) {
        pass->has_new_temporary = true;
        return record_window_copy(&operation->recording, link, pointer);
    }
    pointer->needs_sub_buffer = true;
    launch_set_memory(&(**link)->launch, pointer->slot, memory);
    return CLPOOL_OK;
}

/* Gives the pointer's block its sub-buffer, or in a contended slab has the block replaced if it can. */
NOINLINE static clpool_status fit_block(struct pass *pass, const struct command *kernel,
                                        const struct pointer *pointer) {
    struct engine *engine = pass->operation->engine;
    clpool_error *error = pass->operation->recording.error;
    struct buffer *buffer = pointer->buffer;
    TRY(sub_buffer_for_block(engine->parts.cache, buffer->block, false, error));
    if (atomic_load(&buffer->block->memory) ||
        (buffer->is_temporary ? require_whole_temporary(pass, buffer)
                              : !move_would_delay(engine, kernel, pointer) && require_whole(pass, buffer)))
        return CLPOOL_OK;
    return sub_buffer_for_block(engine->parts.cache, buffer->block, true, error);
}

static clpool_status fit_pointers(struct pass *pass, struct command ***link) {
    struct recording *recording = &pass->operation->recording;
    const struct launch *launch = &(**link)->launch;
    for (struct pointer *pointer = launch->pointers; pointer < launch->pointers + launch->pointer_count;
         pointer++) {
        /* A temporary that is new, or has been given back, gets its block before the next pass. */
        const struct block *block = pointer->buffer->block;
        if (!block)
            continue;
        if (RARELY(pointer->needs_sub_buffer || exceeds_constant_memory(recording, pointer))) {
            recording->argument = pointer->argument;
            TRY(recording_blame(recording, pointer->argument, fit_window(pass, link, pointer)));
        } else if (RARELY(!atomic_load_explicit(&block->memory, memory_order_relaxed))) {
            TRY(recording_blame(recording, pointer->argument, fit_block(pass, **link, pointer)));
        }
    }
    return CLPOOL_OK;
}

/* ---- Other commands ---- */

/* Puts a download and an upload in the place of the copy at `link`. */
static clpool_status copy_through_host(struct operation *operation, struct command **link) {
    struct recording *recording = &operation->recording;
    struct command *command = *link;
    const struct copy copy = command->copy;
    *link = command->next;
    command_destroy(recording->scratch, command);
    recording->cursor = link;
    return record_relayed_copy(recording, &copy.to, recording, &copy.from, copy.box,
                               operation->engine->bounce_store, operation->engine->parts.wake);
}

NOINLINE static clpool_status fit_copy(struct pass *pass, struct command **link) {
    const struct copy *copy = &(*link)->copy;
    if (copy->to.resource.kind != RESOURCE_BUFFER || copy->from.resource.kind != RESOURCE_BUFFER ||
        (box_is_packed(copy->box, copy->to.position.pitches) &&
         box_is_packed(copy->box, copy->from.position.pitches)))
        return CLPOOL_OK;
    struct buffer *to = copy->to.resource.buffer;
    struct buffer *from = copy->from.resource.buffer;
    /* The smaller one moves, unless it is on loan. */
    bool is_to_smaller = to->bytes < from->bytes;
    if (to->block == from->block || to->block->slab != from->block->slab ||
        require_whole(pass, is_to_smaller ? to : from) || require_whole(pass, is_to_smaller ? from : to))
        return CLPOOL_OK;
    return copy_through_host(pass->operation, link);
}

NOINLINE static clpool_status fit_lease(struct pass *pass, const struct command *command) {
    const struct operation *operation = pass->operation;
    for (uint32_t i = 0; i < command->reference_count; i++) {
        struct buffer *buffer = command->references[i].resource.buffer;
        if (!require_whole(pass, buffer) && command->kind == COMMAND_LOAN_BEGIN)
            TRY(sub_buffer_for_block(operation->engine->parts.cache, buffer->block, true,
                                     operation->recording.error));
    }
    return CLPOOL_OK;
}

static clpool_status fit_commands(struct pass *pass) {
    for (struct command **link = &pass->operation->recording.first; *link; link = &(*link)->next) {
        const struct command *command = *link;
        if (command->kind == COMMAND_KERNEL)
            TRY(fit_pointers(pass, &link));
        else if (command->kind == COMMAND_COPY)
            TRY(fit_copy(pass, link));
        else if (command_begins_lease(command))
            TRY(fit_lease(pass, command));
    }
    return CLPOOL_OK;
}

/* In the common case every buffer is where it will do, and that is known with no lock. */
static bool is_settled(const struct operation *operation) {
    const struct buffers *buffers = operation->engine->parts.buffers;
    return !operation->recording.temporaries && !buffers->spills && !operation->held->is_unpinned &&
           buffers_are_settled(buffers);
}

/* A mapping works as well in place. Anything else is then worse off, but must not wait for a gate. */
static bool would_rather_stay(const struct operation *operation) {
    if (operation->recording.first->kind == COMMAND_MAP)
        return true;
    engine_lock(operation->engine);
    bool has_gates = operation->engine->gates.shut != 0;
    engine_unlock(operation->engine);
    return has_gates;
}

/* Makes the moves unless that would wait for earlier work, and else gives them up. */
NOINLINE static void move_without_waiting(struct operation *operation) {
    struct engine *engine = operation->engine;
    struct recording quiet = operation->recording;
    quiet.error = NULL;
    if (reclaim_for_recording(engine, operation->held, &quiet, CLPOOL_NO_WAIT) == CLPOOL_OK)
        return;
    spin_lock(engine->parts.pool_lock);
    room_give_up_moves(operation->held, operation->recording.temporaries);
    spin_unlock(engine->parts.pool_lock);
}

clpool_status fit_operation(struct operation *operation) {
    for (bool reclaims = !is_settled(operation);; reclaims = true) {
        struct pass pass = {.operation = operation};
        if (RARELY(reclaims))
            TRY(reclaim_for_recording(operation->engine, operation->held, &operation->recording,
                                      operation->options->flags));
        TRY(fit_commands(&pass));
        if (USUALLY(!pass.wants_move && !pass.has_new_temporary))
            return CLPOOL_OK;
        if (pass.wants_move && would_rather_stay(operation))
            move_without_waiting(operation);
    }
}
