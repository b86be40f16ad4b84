/* What fits is served. Each pool's ledger counts what the threads hold, a little before they do and a little
 * after, so it knows the most that can have been held during any call. A refusal for lack of memory is wrong
 * unless that and the call's own needs exceed the budgets. */
#include "tests/model/model.h"

#include <inttypes.h>

/* An image's fill or poison, and a copy that needs packing, pass through a temporary of up to this size. */
enum { LARGEST_IMAGE_BYTES = 256 * 80 * WORD };

uint64_t ledger_cost(const struct site *site, uint64_t bytes) {
    return (bytes ? bytes : 1) + (site->info.debug & CLPOOL_DEBUG_GUARD ? CLPOOL_GUARD_BYTES : 0);
}

void ledger_take(struct site *site, uint64_t bytes) {
    site->ledger.taken += bytes;
}

void ledger_give(struct site *site, uint64_t bytes) {
    site->ledger.given += bytes;
}

uint64_t ledger_left(const struct site *site) {
    uint64_t given = site->ledger.given;
    uint64_t held = site->ledger.taken - given;
    return held < site->budget ? site->budget - held : 0;
}

bool ledger_fix(struct site *site, uint64_t bytes) {
    if (atomic_fetch_add(&site->ledger.fixed, bytes) + bytes <= MOST_FIXED_BYTES || !site->spill_budget)
        return true;
    ledger_unfix(site, bytes);
    return false;
}

void ledger_unfix(struct site *site, uint64_t bytes) {
    site->ledger.fixed -= bytes;
}

void ledger_begin_call(struct world *world, struct needs needs) {
    for (uint32_t pool = 0; pool < world->pool_count; pool++)
        if (world->estates[pool].site)
            world->estates[pool].given_before = world->estates[pool].site->ledger.given;
    world->needs = needs;
    if (world->uses_images)
        world->needs.added += ledger_cost(world->here->site, LARGEST_IMAGE_BYTES);
}

static bool is_due(const struct world *world, uint64_t held) {
    const struct site *site = world->here->site;
    const struct needs *needs = &world->needs;
    if (!site->budget)
        return false;
    if (!site->spill_budget || needs->is_reserve)
        return held + needs->added > site->budget;
    return held + needs->added > site->budget + site->spill_budget ||
           MOST_FIXED_BYTES + needs->own + needs->added > site->budget;
}

void ledger_judge_refusal(struct world *world) {
    struct site *site = world->here->site;
    uint64_t held = site->ledger.taken - world->here->given_before;
    if (!is_due(world, held))
        mismatch(&world->place,
                 "a call for %" PRIu64 " more bytes was refused, with at most %" PRIu64 " held: %s",
                 world->needs.added, held, world->error.message);
    site->ledger.refusals++;
}
