#include "lib/exec/refusal.h"

#include "lib/exec/state.h"
#include "lib/memory/eviction.h"

#include <inttypes.h>

/* ---- The message ---- */

static void describe_memory(const struct engine *engine, struct text *text) {
    const struct buffers *buffers = engine->parts.buffers;
    struct block_cache *cache = buffers->cache;
    const struct accounts *accounts = &cache->accounts;
    uint64_t held = buffers->holders.bytes - buffers->away_bytes;
    uint64_t busy = eviction_busy_bytes(cache);
    text_add(text,
             "; of the budget of %" PRIu64 ", %" PRIu64 " are held, %" PRIu64 " wasted, %" PRIu64
             " cached and %" PRIu64 " in flight",
             cache->budget, held, accounts->live - accounts->requested, accounts_cached(accounts) - busy,
             accounts->requested - held + busy);
    if (buffers->spills)
        text_add(text, "; %" PRIu64 " are spilled, with a spill budget of %" PRIu64, buffers->away_bytes,
                 engine->parts.store->budget);
    holders_describe_largest(&buffers->holders, text);
}

static clpool_status add_description(const struct engine *engine, clpool_error *error) {
    struct text text = error_continue(error);
    describe_memory(engine, &text);
    return CLPOOL_ERROR_OUT_OF_MEMORY;
}

clpool_status refusal_explain(const struct engine *engine, uint64_t bytes, bool is_drivers,
                              clpool_error *error) {
    if (is_drivers)
        error_prefix(error, -1, "%" PRIu64 " bytes of device memory are wanted; ", bytes);
    else
        error_record(error, CLPOOL_ERROR_OUT_OF_MEMORY, "out of device memory: %" PRIu64 " bytes are wanted",
                     bytes);
    return add_description(engine, error);
}

/* ---- What can never fit ---- */

/* Adds up the new blocks. Sets `blamed`, unless it is null, to the argument that exceeds `room`. */
static uint64_t new_bytes(const struct engine *engine, const struct demand *demand, uint64_t room,
                          int32_t *blamed) {
    uint64_t bytes = 0;
    for (const struct temporary *temporary = demand->temporaries; temporary; temporary = temporary->next) {
        if (blamed && bytes <= room)
            *blamed = temporary->argument;
        bytes += request_bytes(engine->parts.cache, &temporary->request);
    }
    return saturating_multiply(bytes, larger(1, demand->reserve_count));
}

/* A reserve spills nothing. */
static uint64_t room_left(const struct engine *engine, const struct demand *demand) {
    const struct buffers *buffers = engine->parts.buffers;
    uint64_t held = buffers->holders.bytes;
    uint64_t capacity =
        saturating_add(buffers->cache->budget, demand->reserve_count
                                                   ? smaller(buffers->away_bytes, engine->parts.store->budget)
                                                   : engine->parts.store->budget);
    return capacity - smaller(capacity, held);
}

bool refusal_allows_more(const struct engine *engine, const struct demand *demand) {
    return new_bytes(engine, demand, 0, NULL) <= room_left(engine, demand);
}

static bool is_held_before(const struct held_objects *held, uint32_t index) {
    for (uint32_t i = 0; i < index; i++)
        if (held->items[i].object == held->items[index].object)
            return true;
    return false;
}

static uint64_t held_bytes(const struct held_objects *held) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; held && i < held->count; i++) {
        const struct buffer *buffer = held_buffer(held, i);
        bytes += buffer && !buffer->is_adopted && !is_held_before(held, i) ? buffer->bytes : 0;
    }
    return bytes;
}

clpool_status refusal_check(const struct engine *engine, struct demand *demand, clpool_error *error) {
    ASSERT_HELD(RANK_SLABS);
    uint64_t budget = engine->parts.cache->budget;
    uint64_t own = held_bytes(demand->held);
    uint64_t room = smaller(room_left(engine, demand), budget - smaller(budget, own));
    uint64_t wanted = new_bytes(engine, demand, room, &demand->blamed);
    if (wanted <= room && own <= budget)
        return CLPOOL_OK;
    if (saturating_add(own, wanted) <= budget || demand->reserve_count)
        return refusal_explain(engine, wanted, false, error);
    error_record(error, CLPOOL_ERROR_OUT_OF_MEMORY,
                 "out of device memory: %s %" PRIu64 " bytes at once, which exceeds the device budget",
                 demand->held ? "the operation's own arguments need" : "the request alone is for",
                 own + wanted);
    return add_description(engine, error);
}
