#include "lib/exec/room.h"

#include "lib/exec/compaction.h"
#include "lib/exec/move.h"
#include "lib/exec/refusal.h"
#include "lib/exec/spill.h"
#include "lib/exec/state.h"
#include "lib/memory/eviction.h"
#include "lib/memory/growth.h"
#include "lib/memory/peers.h"
#include "lib/memory/slab.h"

/* This says how hard a request tries. See growth.h. */
enum effort { EFFORT_GROW, EFFORT_SQUEEZE, EFFORT_EXACT };

struct attempt {
    struct engine *engine;
    struct demand *demand;
    uint64_t missing; /* The last try that failed needed so many bytes in all. */
    uint64_t largest; /* This was its largest request. */
    bool has_spilled, has_asked_peers;
    struct shortage shortage; /* Its error record is the attempt's for any other failure too. */
};

/* ---- Taking blocks ---- */

void room_give_back(struct engine *engine, struct temporary *temporaries) {
    for (struct temporary *temporary = temporaries; temporary; temporary = temporary->next)
        if (temporary->buffer.block)
            temporary_end(engine->parts.buffers, &temporary->buffer);
}

bool room_give_up_moves(struct held_objects *held, struct temporary *temporaries) {
    bool had_needs = held_give_up_moves(held);
    for (struct temporary *temporary = temporaries; temporary; temporary = temporary->next) {
        if (temporary->may_share_slab) {
            temporary->may_share_slab = temporary->request.is_whole = false;
            held->gave_up_moves = had_needs = true;
        }
    }
    return had_needs;
}

bool room_take_cached(struct engine *engine, struct temporary *temporaries) {
    struct block_cache *cache = engine->parts.cache;
    for (struct temporary *temporary = temporaries; temporary; temporary = temporary->next) {
        struct block *block =
            temporary->buffer.block || cache->is_barred ? NULL : block_cache_take(cache, &temporary->request);
        if (block)
            temporary_begin(engine->parts.buffers, &temporary->buffer, block);
        if (!temporary->buffer.block)
            return false;
    }
    return true;
}

static clpool_status take_block(struct attempt *attempt, const struct block_request *request,
                                enum effort effort, struct block **block) {
    struct block_cache *cache = attempt->engine->parts.cache;
    struct shortage *shortage = &attempt->shortage;
    if (effort == EFFORT_EXACT)
        return growth_take_exact(cache, request, block, shortage);
    if ((*block = block_cache_take(cache, request)))
        return CLPOOL_OK;
    clpool_status status = growth_take(cache, request, block, shortage);
    if (status != CLPOOL_ERROR_OUT_OF_MEMORY || effort == EFFORT_GROW)
        return status;
    return growth_squeeze(cache, request, block, shortage);
}

static clpool_status take_buffer(struct attempt *attempt, enum effort effort) {
    const struct demand *demand = attempt->demand;
    struct block *block;
    TRY(take_block(attempt, &demand->temporaries->request, effort, &block));
    if ((*demand->made = buffer_create(attempt->engine->parts.buffers, block, demand->label))) {
        (*demand->made)->pins = 1;
        return CLPOOL_OK;
    }
    attempt->shortage.cause = SHORT_OF_HOST;
    return FAIL_HOST_MEMORY(&attempt->shortage.error, "a buffer's record");
}

static clpool_status take_temporaries(struct attempt *attempt, enum effort effort) {
    for (struct temporary *temporary = attempt->demand->temporaries; temporary; temporary = temporary->next) {
        struct block *block;
        if (temporary->buffer.block)
            continue;
        attempt->demand->blamed = temporary->argument;
        TRY(take_block(attempt, &temporary->request, effort, &block));
        temporary_begin(attempt->engine->parts.buffers, &temporary->buffer, block);
    }
    return CLPOOL_OK;
}

static clpool_status take_new_blocks(struct attempt *attempt, enum effort effort) {
    const struct demand *demand = attempt->demand;
    if (demand->reserve_count)
        return growth_reserve(attempt->engine->parts.cache, &demand->temporaries->request,
                              demand->reserve_count, &attempt->missing, &attempt->shortage);
    if (demand->made)
        return take_buffer(attempt, effort);
    clpool_status status = take_temporaries(attempt, effort);
    if (status != CLPOOL_OK)
        room_give_back(attempt->engine, demand->temporaries);
    return status;
}

/* ---- Placing the call's own buffers ---- */

/* During compaction, a block with waste would only have to be compacted again. */
static clpool_status place(struct attempt *attempt, struct buffer *buffer, enum effort effort) {
    struct engine *engine = attempt->engine;
    struct block_request request = {.bytes = buffer->bytes,
                                    .depth = PIPELINE_DEPTH,
                                    .is_snug = buffer->needs_whole,
                                    .is_whole = buffer->needs_whole,
                                    .is_move = true};
    struct block *block;
    if (buffer->block)
        buffer_set_wanted(engine->parts.buffers, buffer, true);
    if (buffer->block && buffer->pins)
        return CLPOOL_WOULD_BLOCK;
    TRY(take_block(attempt, &request, engine->is_compacting ? EFFORT_EXACT : effort, &block));
    clpool_status status = move_into(engine, buffer, block, &attempt->shortage.error);
    if (status == CLPOOL_ERROR_OUT_OF_MEMORY)
        attempt->shortage.cause = SHORT_OF_HOST;
    return status;
}

/* Placing one buffer moves no other, but another call may give one a new need while the lock is dropped. */
static clpool_status place_all(struct attempt *attempt, enum effort effort) {
    const struct held_objects *held = attempt->demand->held;
    for (uint32_t i = 0; held && i < held->count; i++) {
        struct buffer *buffer = held_buffer(held, i);
        if (buffer && buffer_is_misplaced(buffer))
            TRY(place(attempt, buffer, effort));
        else if (buffer && buffer->residency == BUFFER_WANTED)
            buffer_set_wanted(attempt->engine->parts.buffers, buffer, false);
    }
    return CLPOOL_OK;
}

/* Marks the demand's buffers as spared or not, and adds up those that it finds unmarked and misplaced. */
static void mark_spared(struct attempt *attempt, bool is_spared) {
    const struct held_objects *held = attempt->demand->held;
    for (uint32_t i = 0; held && i < held->count; i++) {
        struct buffer *buffer = held_buffer(held, i);
        if (buffer && is_spared && !buffer->is_spared && buffer_is_misplaced(buffer)) {
            uint64_t bytes = bytes_with_guard(attempt->engine->parts.cache, buffer->bytes);
            attempt->missing += bytes;
            attempt->largest = larger(attempt->largest, bytes);
        }
        if (buffer)
            buffer->is_spared = is_spared;
    }
}

static void count_missing(struct attempt *attempt) {
    attempt->missing = attempt->largest = 0;
    mark_spared(attempt, false);
    mark_spared(attempt, true);
    for (const struct temporary *temporary = attempt->demand->temporaries; temporary;
         temporary = temporary->next) {
        uint64_t bytes = request_bytes(attempt->engine->parts.cache, &temporary->request);
        attempt->missing += bytes;
        attempt->largest = larger(attempt->largest, bytes);
    }
}

static clpool_status take_all(struct attempt *attempt, enum effort effort) {
    attempt->demand->blamed = -1;
    clpool_status status = place_all(attempt, effort);
    if (status == CLPOOL_OK)
        status = take_new_blocks(attempt, effort);
    if (status != CLPOOL_OK && !attempt->demand->reserve_count)
        count_missing(attempt);
    return status;
}

static bool lacks_room(const struct attempt *attempt, clpool_status status) {
    return status == CLPOOL_ERROR_OUT_OF_MEMORY && attempt->shortage.cause != SHORT_OF_HOST;
}

/* Blocks that each suit their own request may leave no room for the last, where exact ones would. */
static clpool_status take_all_or_exact(struct attempt *attempt) {
    struct block_cache *cache = attempt->engine->parts.cache;
    clpool_status status = take_all(attempt, EFFORT_SQUEEZE);
    if (!lacks_room(attempt, status) || attempt->missing == attempt->largest ||
        attempt->demand->reserve_count)
        return status;
    uint64_t stuck = cache->accounts.reserved - eviction_survey(cache).releasable;
    return stuck + attempt->missing <= cache->budget ? take_all(attempt, EFFORT_EXACT) : status;
}

/* ---- Making room. Each step sets `has_acted` if another try is worth it now. ---- */

static bool may_spill(const struct attempt *attempt) {
    return attempt->engine->parts.buffers->spills && !attempt->demand->reserve_count;
}

static clpool_status spill(struct attempt *attempt, uint64_t bytes, bool *has_acted) {
    clpool_status status =
        spill_for_room(attempt->engine, bytes, attempt->largest, has_acted, &attempt->shortage.error);
    attempt->has_spilled |= *has_acted;
    return status;
}

static bool ask_peers(struct attempt *attempt) {
    struct block_cache *cache = attempt->engine->parts.cache;
    if (attempt->shortage.cause != SHORT_OF_DEVICE || attempt->has_asked_peers)
        return false;
    attempt->has_asked_peers = true;
    mark_spared(attempt, false);
    slabs_unlock(cache);
    peers_yield_to(cache);
    slabs_lock(cache);
    return true;
}

/* A buffer with no room for two blocks at once changes them by way of the host, once its work has ended. */
static clpool_status displace_own(struct attempt *attempt, bool *has_acted) {
    const struct held_objects *held = attempt->demand->held;
    for (uint32_t i = 0; held && i < held->count && !*has_acted; i++) {
        struct buffer *buffer = held_buffer(held, i);
        if (!buffer || !buffer->block || !buffer_is_misplaced(buffer) || !move_is_possible(buffer))
            continue;
        if (!move_claim_if(attempt->engine, buffer, CLAIM_IDLE))
            return CLPOOL_WOULD_BLOCK;
        clpool_status status = move_away(attempt->engine, buffer, &attempt->shortage.error);
        move_unclaim(attempt->engine, buffer);
        TRY(status);
        *has_acted = true;
    }
    return CLPOOL_OK;
}

/* The driver rounds what it allocates, so where it is the one to refuse, padding is not worth winning. */
static clpool_status compact(struct attempt *attempt, enum drain_aim aim, bool *has_acted) {
    struct engine *engine = attempt->engine;
    struct block_cache *cache = engine->parts.cache;
    /* Otherwise buffers could go back and forth between two slabs, each of which is empty in turn. */
    eviction_shed(cache, 0, TIER_RESERVED);
    uint64_t wanted = cache->accounts.reserved + attempt->missing;
    bool is_over_budget = wanted > cache->budget && attempt->shortage.cause == SHORT_OF_BUDGET;
    if (aim == DRAIN_ALL && !is_over_budget)
        return CLPOOL_OK;
    /* Choosing the slabs takes a walk of all blocks, so each step wins enough for many small requests. */
    uint64_t bytes =
        larger(is_over_budget ? wanted - cache->budget : attempt->missing, cache->accounts.reserved / 64);
    clpool_status status = compaction_step(engine, bytes, aim, true, has_acted, &attempt->shortage.error);
    engine->is_compacting |= *has_acted;
    return status;
}

/* A pool that spills keeps some slack rather than compact at every step. */
static uint64_t bytes_to_spill(const struct attempt *attempt, bool is_waiting) {
    const struct block_cache *cache = attempt->engine->parts.cache;
    uint64_t wanted = cache->accounts.live + attempt->missing;
    if (wanted > cache->budget)
        return wanted - cache->budget;
    if (attempt->shortage.cause == SHORT_OF_DEVICE)
        return is_waiting ? 0 : attempt->missing;
    return !is_waiting && cache->budget - wanted < cache->budget / 8 ? 1 : 0;
}

/* Gated work may never end, and another call may be waiting for that with its temporaries. So both are waited
 * for only when nothing else is left. */
static clpool_status make_more_room(struct attempt *attempt, bool *has_acted) {
    struct engine *engine = attempt->engine;
    if ((*has_acted = ask_peers(attempt)))
        return CLPOOL_OK;
    struct unowned unowned = eviction_survey(engine->parts.cache);
    bool has_temporaries = engine->parts.buffers->temporaries > 0;
    attempt->demand->awaits_device = unowned.busy > unowned.gated;
    bool is_waiting = attempt->demand->awaits_device || (has_temporaries && !attempt->demand->sees_gates);
    if (may_spill(attempt))
        TRY(spill(attempt, bytes_to_spill(attempt, is_waiting), has_acted));
    if (*has_acted || is_waiting)
        return *has_acted ? CLPOOL_OK : CLPOOL_WOULD_BLOCK;
    /* What follows may end in waiting for a gate, which no whole block is worth. */
    const struct demand *demand = attempt->demand;
    if ((*has_acted =
             demand->sees_gates && demand->held && room_give_up_moves(demand->held, demand->temporaries)))
        return CLPOOL_OK;
    TRY(displace_own(attempt, has_acted));
    if (!*has_acted)
        TRY(compact(attempt, DRAIN_WASTE, has_acted));
    if (!*has_acted && (unowned.gated || has_temporaries))
        return CLPOOL_WOULD_BLOCK;
    return *has_acted ? CLPOOL_OK : compact(attempt, DRAIN_ALL, has_acted);
}

/* A slab with a leased block cannot be emptied, but its free room may do for a buffer that would rather have
 * had a slab of its own. */
static bool lower_demands(struct attempt *attempt) {
    struct engine *engine = attempt->engine;
    bool was_compacting = engine->is_compacting;
    engine->is_compacting = false;
    const struct demand *demand = attempt->demand;
    return demand->held && (room_give_up_moves(demand->held, demand->temporaries) || was_compacting);
}

/* This tells one state of the pool from the next, since other threads release memory while the lock is
 * dropped. */
static uint64_t owned_bytes(const struct engine *engine) {
    return engine->parts.cache->accounts.live + engine->parts.buffers->temporaries;
}

/* Work may end at any moment, so a try is the last only if nothing was left to wait for before it began. */
static clpool_status try_until_stuck(struct attempt *attempt) {
    struct engine *engine = attempt->engine;
    clpool_error *error = &attempt->shortage.error;
    for (bool was_stuck = false;;) {
        uint64_t before = owned_bytes(engine);
        TRY(refusal_check(engine, attempt->demand, error));
        TRY(compaction_restore(engine, error));
        clpool_status status = take_all_or_exact(attempt);
        if (!lacks_room(attempt, status))
            return status;
        bool has_acted = false;
        status = make_more_room(attempt, &has_acted);
        if (status != CLPOOL_OK && (status != CLPOOL_WOULD_BLOCK || !has_acted))
            return status;
        bool is_stuck = !has_acted && owned_bytes(engine) >= before;
        if (is_stuck && was_stuck && !lower_demands(attempt))
            return refusal_explain(engine, attempt->missing, attempt->shortage.cause == SHORT_OF_DEVICE,
                                   error);
        was_stuck = is_stuck;
    }
}

/* ---- Attempts ---- */

static clpool_status conclude(const struct attempt *attempt, clpool_status status, clpool_error *error) {
    return status == CLPOOL_OK || status == CLPOOL_WOULD_BLOCK
               ? status
               : error_repeat(error, &attempt->shortage.error);
}

static void attempt_init(struct attempt *attempt, struct engine *engine, struct demand *demand) {
    attempt->engine = engine;
    attempt->demand = demand;
    attempt->missing = attempt->largest = 0;
    attempt->has_spilled = attempt->has_asked_peers = false;
    attempt->shortage.cause = SHORT_OF_BUDGET;
}

clpool_status room_check(struct engine *engine, struct demand *demand, clpool_error *error) {
    slabs_lock(engine->parts.cache);
    clpool_status status = refusal_check(engine, demand, error);
    slabs_unlock(engine->parts.cache);
    return status;
}

clpool_status room_take(struct engine *engine, struct demand *demand, clpool_error *error) {
    struct attempt attempt;
    attempt_init(&attempt, engine, demand);
    slabs_lock(engine->parts.cache);
    bool may_take =
        !engine->parts.cache->is_barred && !demand->reserve_count && refusal_allows_more(engine, demand);
    clpool_status status = may_take ? take_new_blocks(&attempt, EFFORT_GROW) : CLPOOL_WOULD_BLOCK;
    slabs_unlock(engine->parts.cache);
    return conclude(&attempt, lacks_room(&attempt, status) ? CLPOOL_WOULD_BLOCK : status, error);
}

clpool_status room_make(struct engine *engine, struct demand *demand, clpool_error *error) {
    struct attempt attempt;
    attempt_init(&attempt, engine, demand);
    slabs_lock(engine->parts.cache);
    demand->awaits_device = false;
    clpool_status status = try_until_stuck(&attempt);
    if (status == CLPOOL_OK && demand->held)
        held_set_pinned(demand->held, true);
    if (status == CLPOOL_OK && attempt.has_spilled)
        spill_write_ahead(engine);
    mark_spared(&attempt, false);
    engine->is_compacting &= status == CLPOOL_WOULD_BLOCK;
    slabs_unlock(engine->parts.cache);
    return conclude(&attempt, status, error);
}
