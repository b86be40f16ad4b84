/* Callers that find no room wait in a line, and while there is one, later callers join it rather than take
 * what comes free. Only the first tries. But work behind a gate may hold memory for ever, so all of them try
 * while a gate is shut and the first waits for nothing that is sure to end. */
#include "lib/exec/reclaim.h"

#include "lib/exec/progress.h"
#include "lib/exec/room.h"
#include "lib/exec/spill.h"
#include "lib/exec/state.h"
#include "lib/memory/slab.h"

#include <sched.h>

/* This covers an advance that comes between a try and the wait that follows it. */
#define LONGEST_WAIT (10 * MILLISECOND)

/* This lies on the stack of a caller that wants device memory, or if `demand` is null a staging region. */
struct applicant {
    struct link link;
    struct demand *demand;
    uint64_t region_bytes;
    struct region **region;
    uint32_t flags;
    bool is_optional;       /* It makes one try, and waits for nothing. */
    bool may_wait_for_ever; /* Its last try left it waiting for something other than the device. */
};

/* ---- The lines ---- */

static struct link *line_of(struct engine *engine, const struct applicant *applicant) {
    return applicant->demand ? &engine->device_line : &engine->staging_line;
}

/* Without spilling, a buffer that compaction has left on the host has first call on the memory. */
static void update_bars(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    const struct buffers *buffers = engine->parts.buffers;
    atomic_store(&engine->staging_is_barred, !list_is_empty(&engine->staging_line));
    spin_lock(engine->parts.pool_lock);
    buffers->cache->is_barred =
        !list_is_empty(&engine->device_line) || (!buffers->spills && !list_is_empty(&buffers->away));
    spin_unlock(engine->parts.pool_lock);
}

static bool has_turn(struct engine *engine, const struct applicant *applicant) {
    const struct applicant *first = CONTAINER_OF(line_of(engine, applicant)->next, struct applicant, link);
    return first == applicant || (engine->gates.shut && first->may_wait_for_ever);
}

/* A mapping or loan that has been released may still hold memory. */
static void join_line(struct engine *engine, struct applicant *applicant) {
    leases_adopt_deferred(engine);
    list_append(line_of(engine, applicant), &applicant->link);
    update_bars(engine);
}

static void leave_line(struct engine *engine, struct applicant *applicant) {
    list_remove(&applicant->link);
    update_bars(engine);
    if (!list_is_empty(line_of(engine, applicant)))
        waiters_note_advance(engine);
}

/* ---- Waiting ---- */

static bool has_advanced(struct engine *engine, const struct goal *goal) {
    return engine->waiters.advances > goal->amount || engine_is_idle(engine);
}

/* The pool's own moves are growth and not earlier work, so with nothing else in flight any caller waits for
 * them. */
static bool may_wait(const struct engine *engine, const struct applicant *applicant) {
    bool has_work = counter_read(&engine->admission.in_flight) || engine->gates.shut;
    return progress_allows_waiting(has_work ? applicant->flags : 0);
}

/* The first time, a poll may be enough. */
static void await_advance(struct engine *engine, uint64_t advances, bool only_polls) {
    struct goal goal = {.is_reached = has_advanced, .interest = INTEREST_EVERY_ADVANCE, .amount = advances};
    goal_await(engine, &goal, only_polls ? 0 : deadline_after(LONGEST_WAIT), NULL);
    if (only_polls || !engine_is_idle(engine))
        return;
    /* It is another thread that has the memory. */
    engine_unlock(engine);
    sched_yield();
    engine_lock(engine);
}

static clpool_status try_in_turn(struct engine *engine, struct applicant *applicant, bool is_first_try,
                                 clpool_error *error) {
    bool is_turn = has_turn(engine, applicant);
    if (applicant->demand)
        applicant->demand->sees_gates = engine->gates.shut != 0;
    engine_unlock(engine);
    clpool_status status = CLPOOL_WOULD_BLOCK;
    if (is_turn && applicant->demand)
        status = room_make(engine, applicant->demand, error);
    else if (is_turn || (!applicant->demand && applicant->region_bytes > engine->parts.staging->budget))
        status = staging_take(engine->parts.staging, applicant->region_bytes, applicant->region, error);
    else if (applicant->demand && is_first_try &&
             (status = room_check(engine, applicant->demand, error)) == CLPOOL_OK)
        status = CLPOOL_WOULD_BLOCK;
    engine_lock(engine);
    applicant->may_wait_for_ever = is_turn && !(applicant->demand && applicant->demand->awaits_device);
    return status;
}

static clpool_status wait_in_line(struct engine *engine, struct applicant *applicant, clpool_error *error) {
    for (uint64_t tries = 0;; tries++) {
        uint64_t advances = engine->waiters.advances;
        clpool_status status = try_in_turn(engine, applicant, tries == 0, error);
        if (status != CLPOOL_WOULD_BLOCK || applicant->is_optional)
            return status;
        counter_add(&engine->totals.stalls, tries == 1);
        if (tries > 0 && !may_wait(engine, applicant))
            return FAIL(error, CLPOOL_WOULD_BLOCK,
                        "work in flight still uses the memory that would make room");
        await_advance(engine, advances, tries == 0);
        TRY(engine_health(engine, error));
    }
}

/* This is not inline, so that its error record takes stack only when memory is short. */
NOINLINE static clpool_status apply(struct engine *engine, struct applicant *applicant, clpool_error *error) {
    /* A try that fails must leave the caller's record alone if a later one succeeds. */
    clpool_error met;
    engine_lock(engine);
    join_line(engine, applicant);
    clpool_status status = wait_in_line(engine, applicant, &met);
    leave_line(engine, applicant);
    engine_unlock(engine);
    if (applicant->is_optional && (status == CLPOOL_WOULD_BLOCK || status == CLPOOL_ERROR_OUT_OF_MEMORY))
        return CLPOOL_OK;
    return status == CLPOOL_OK ? CLPOOL_OK : error_repeat(error, &met);
}

/* ---- Device memory ---- */

clpool_status reclaim_buffer(struct engine *engine, const struct block_request *request, uint32_t flags,
                             const char *label, struct buffer **buffer, clpool_error *error) {
    struct block_cache *cache = engine->parts.cache;
    TRY(block_cache_check_size(cache, request->bytes, error));
    spin_lock(cache->lock);
    struct block *block = cache->is_barred ? NULL : block_cache_take(cache, request);
    if ((*buffer = block ? buffer_create(engine->parts.buffers, block, label) : NULL))
        (*buffer)->pins = 1;
    spin_unlock(cache->lock);
    if (block)
        return *buffer ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "a buffer's record");
    struct temporary wanted = {.request = *request, .argument = -1};
    struct demand demand = {.temporaries = &wanted, .made = buffer, .label = label};
    clpool_status status = room_take(engine, &demand, error);
    return status == CLPOOL_WOULD_BLOCK
               ? apply(engine, &(struct applicant){.demand = &demand, .flags = flags}, error)
               : status;
}

static clpool_status check_sizes(const struct engine *engine, const struct recording *recording) {
    for (const struct temporary *temporary = recording->temporaries; temporary; temporary = temporary->next)
        TRY(recording_blame(
            recording, temporary->argument,
            block_cache_check_size(engine->parts.cache, temporary->request.bytes, recording->error)));
    return CLPOOL_OK;
}

static clpool_status meet_slowly(struct engine *engine, struct held_objects *held,
                                 struct recording *recording, uint32_t flags, bool are_ready) {
    struct demand demand = {.held = held, .temporaries = recording->temporaries, .blamed = -1};
    TRY(check_sizes(engine, recording));
    clpool_status status = are_ready ? room_take(engine, &demand, recording->error) : CLPOOL_WOULD_BLOCK;
    if (status == CLPOOL_WOULD_BLOCK) {
        spin_lock(engine->parts.pool_lock);
        room_give_back(engine, recording->temporaries);
        held_set_pinned(held, false);
        spin_unlock(engine->parts.pool_lock);
        status = apply(engine, &(struct applicant){.demand = &demand, .flags = flags}, recording->error);
    }
    return recording_blame(recording, status == CLPOOL_ERROR_OUT_OF_MEMORY ? demand.blamed : -1, status);
}

clpool_status reclaim_for_recording(struct engine *engine, struct held_objects *held,
                                    struct recording *recording, uint32_t flags) {
    struct buffers *buffers = engine->parts.buffers;
    spin_lock(engine->parts.pool_lock);
    held_set_pinned(held, true);
    bool are_ready = held_are_ready(held);
    if (!are_ready || !room_take_cached(engine, recording->temporaries)) {
        spin_unlock(engine->parts.pool_lock);
        TRY(meet_slowly(engine, held, recording, flags, are_ready));
        spin_lock(engine->parts.pool_lock);
    }
    if (buffers->spills)
        spill_note_use(buffers, held);
    spin_unlock(engine->parts.pool_lock);
    return CLPOOL_OK;
}

clpool_status reclaim_reserve(struct engine *engine, uint64_t bytes, uint64_t count, clpool_error *error) {
    struct temporary each = {.request = {.bytes = bytes, .is_whole = true}, .argument = -1};
    struct demand demand = {.temporaries = &each, .reserve_count = count};
    TRY(block_cache_check_size(engine->parts.cache, bytes, error));
    return count ? apply(engine, &(struct applicant){.demand = &demand}, error) : CLPOOL_OK;
}

clpool_status reclaim_hint(struct engine *engine, struct held_objects *held, enum expectation expectation,
                           clpool_error *error) {
    struct buffer *buffer = held_buffer(held, 0);
    if (!engine->parts.buffers->spills || !buffer_can_move(buffer))
        return CLPOOL_OK;
    slabs_lock(engine->parts.cache);
    held_set_pinned(held, false);
    buffer->expectation = expectation;
    bool is_fetched = expectation == EXPECT_SOON && !buffer->block;
    if (expectation == EXPECT_NOT_SOON && buffer->block)
        spill_expect_not_soon(engine, buffer);
    slabs_unlock(engine->parts.cache);
    struct demand demand = {.held = held};
    return is_fetched ? apply(engine, &(struct applicant){.demand = &demand, .is_optional = true}, error)
                      : CLPOOL_OK;
}

/* ---- Staging memory ---- */

clpool_status reclaim_region(struct engine *engine, uint64_t bytes, uint32_t flags, struct region **region,
                             clpool_error *error) {
    if (!atomic_load(&engine->staging_is_barred) &&
        staging_take(engine->parts.staging, bytes, region, NULL) == CLPOOL_OK)
        return CLPOOL_OK;
    return apply(engine, &(struct applicant){.region_bytes = bytes, .region = region, .flags = flags}, error);
}
