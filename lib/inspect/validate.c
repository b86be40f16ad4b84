#include "lib/inspect/validate.h"

/* Keeps the first rule that was broken. */
struct audit {
    const char *broken;
    uint64_t handles;
};

static void require(struct audit *audit, bool holds, const char *rule) {
    if (!holds && !audit->broken)
        audit->broken = rule;
}

static uint64_t bytes_by_age(const struct link *list) {
    uint64_t bytes = 0;
    LIST_EACH(link, list) {
        const struct block *block = CONTAINER_OF(link, struct block, in_age);
        bytes += block->adopted ? 0 : block->bytes;
    }
    return bytes;
}

static void audit_bins(struct audit *audit, const struct heap *heap) {
    uint64_t cached = 0;
    uint64_t waste = 0;
    for (uint32_t number = 0; number < BINS; number++) {
        const struct bin *bin = &heap->bins[number];
        uint64_t count = 0;
        LIST_EACH(link, &bin->cached) {
            const struct block *block = CONTAINER_OF(link, struct block, in_bin);
            require(audit, block->bin == number, "each cached block is in its own bin");
            require(audit, !block->references, "no cached block has an owner");
            cached += block->bytes;
            count++;
        }
        require(audit, count == bin->cached_count, "each bin counts its blocks");
        require(audit, (heap->filled[number / 64] >> number % 64 & 1) == (count > 0),
                "the bitmap shows the bins");
        waste += bin->waste;
    }
    require(audit, cached == heap->accounts.cached, "the bins hold the cached bytes");
    require(audit, waste == heap->accounts.live - heap->accounts.requested, "waste is live less requested");
}

static void audit_heap(struct audit *audit, const struct heap *heap) {
    const struct accounts *accounts = &heap->accounts;
    uint64_t live = 0;
    uint64_t requested = 0;
    LIST_EACH(link, &heap->all) {
        const struct block *block = CONTAINER_OF(link, struct block, in_heap);
        bool counts = block->references && !block->adopted;
        live += counts ? block->bytes : 0;
        requested += counts ? block->requested : 0;
    }
    require(audit, live == accounts->live, "owned blocks make up the live bytes");
    require(audit, requested == accounts->requested, "owned blocks make up the requested bytes");
    require(audit, bytes_by_age(&heap->by_age) + bytes_by_age(&heap->kept) == accounts->cached,
            "every cached block has an age");
    require(audit, bytes_by_age(&heap->retiring) <= accounts->retiring, "retiring blocks are accounted for");
    require(audit, accounts->reserved == accounts->live + accounts->cached + accounts->retiring,
            "reserved = live + cached + retiring");
    require(audit, accounts->reserved <= heap->budget, "the budget is kept");
    audit_bins(audit, heap);
}

static void audit_handle(const struct handle_slot *slot, void *context) {
    struct audit *audit = context;
    enum handle_kind kind = handle_kind_of(handle_of(slot));
    audit->handles += kind != HANDLE_TOKEN;
    if (kind != HANDLE_BUFFER && kind != HANDLE_IMAGE)
        return;
    struct span span = span_of(&slot->value);
    require(audit, span.block->references > 0, "each handle's block has an owner");
    require(audit, span.offset + span.bytes <= span.block->requested, "each handle lies within its block");
}

static uint64_t audit_lane(struct audit *audit, const struct scheduler *scheduler, uint32_t id) {
    const struct lane *lane = &scheduler->lanes[id];
    uint64_t ticket = scheduler_settled(scheduler, id);
    uint64_t operations = 0;
    uint64_t watched = 0;
    require(audit, atomic_load(&lane->retired) <= ticket && ticket <= lane->issued,
            "work is issued, settled and retired in that order");
    for (const struct step *step = lane->head; step; step = step->next) {
        require(audit, step->lane == id && step->ticket == ++ticket, "each lane's tickets are consecutive");
        require(audit, (step == lane->unissued) == (step->ticket == lane->issued + 1),
                "steps are issued in order");
        operations += step->ends_operation;
        watched += step->watched;
    }
    require(audit, ticket == counter_read(&scheduler->timeline.submitted[id]), "no step is lost");
    require(audit, watched == lane->watched_count, "each lane counts its watched steps");
    require(audit, lane->head || (!lane->host_ranges && lane->pieces.cut == lane->pieces.freed),
            "an idle lane holds no host memory");
    return operations;
}

clpool_status validate_pool(struct pool *pool, clpool_error *error) {
    struct audit audit = {0};
    struct scheduler *scheduler = &pool->scheduler;
    uint64_t operations = 0;
    scheduler_lock(scheduler);
    for (uint32_t lane = 0; lane < LANES; lane++)
        operations += audit_lane(&audit, scheduler, lane);
    require(&audit, operations <= counter_read(&scheduler->in_flight), "operations in flight are counted");
    scheduler_unlock(scheduler);

    spin_lock(&pool->domain->lock);
    if (!pool->heap.closed)
        audit_heap(&audit, &pool->heap);
    handle_each(pool->domain, audit_handle, &audit);
    require(&audit, audit.handles == pool->domain->held, "live handles are counted");
    spin_unlock(&pool->domain->lock);
    return audit.broken ? FAIL(error, CLPOOL_ERROR_CORRUPT, "the pool breaks the rule that %s", audit.broken)
                        : CLPOOL_OK;
}
