#include "lib/inspect/validate.h"

#include "lib/base/audit.h"

static uint64_t bytes_by_age(const struct link *list) {
    uint64_t bytes = 0;
    LIST_EACH(link, list) {
        const struct block *block = CONTAINER_OF(link, struct block, in_age);
        bytes += block->adopted ? 0 : block->bytes;
    }
    return bytes;
}

static void audit_bins(struct audit *audit, const struct block_cache *cache) {
    uint64_t cached = 0;
    uint64_t waste = 0;
    for (uint32_t number = 0; number < BINS; number++) {
        const struct bin *bin = &cache->bins[number];
        uint64_t count = 0;
        LIST_EACH(link, &bin->cached) {
            const struct block *block = CONTAINER_OF(link, struct block, in_bin);
            audit_require(audit, block->bin == number, "each cached block is in its own bin");
            audit_require(audit, !block->references, "no cached block has an owner");
            cached += block->bytes;
            count++;
        }
        audit_require(audit, count == bin->cached_count, "each bin counts its blocks");
        audit_require(audit, (cache->filled[number / 64] >> number % 64 & 1) == (count > 0),
                      "the bitmap shows the bins");
        waste += bin->waste;
    }
    audit_require(audit, cached == cache->accounts.cached, "the bins hold the cached bytes");
    audit_require(audit, waste == cache->accounts.live - cache->accounts.requested,
                  "waste is live less requested");
}

static void audit_cache(struct audit *audit, const struct block_cache *cache) {
    const struct accounts *accounts = &cache->accounts;
    uint64_t live = 0;
    uint64_t requested = 0;
    LIST_EACH(link, &cache->all) {
        const struct block *block = CONTAINER_OF(link, struct block, in_all);
        bool counts = block->references && !block->adopted;
        live += counts ? block->bytes : 0;
        requested += counts ? block->requested : 0;
    }
    audit_require(audit, live == accounts->live, "owned blocks make up the live bytes");
    audit_require(audit, requested == accounts->requested, "owned blocks make up the requested bytes");
    audit_require(audit, bytes_by_age(&cache->by_age) + bytes_by_age(&cache->kept) == accounts->cached,
                  "every cached block has an age");
    audit_require(audit, bytes_by_age(&cache->retiring) <= accounts->retiring,
                  "retiring blocks are accounted for");
    audit_require(audit, accounts->reserved == accounts->live + accounts->cached + accounts->retiring,
                  "reserved = live + cached + retiring");
    audit_require(audit, accounts->reserved <= cache->budget, "the budget is kept");
    audit_bins(audit, cache);
}

static void audit_handles(struct audit *audit, const struct handle_shard *shard) {
    uint64_t count = 0;
    size_t index = 0;
    for (const void *handle; (handle = handle_next(shard, &index));) {
        enum handle_kind kind = handle_kind_of(handle);
        count += kind != HANDLE_TOKEN;
        if (kind != HANDLE_BUFFER && kind != HANDLE_IMAGE)
            continue;
        struct view view = view_of(&handle_find(shard, handle)->value);
        const struct buffer *buffer = view.buffer;
        audit_require(audit, buffer->references > 0 && buffer->block->references > 0,
                      "each handle's block has an owner");
        audit_require(audit,
                      view.offset + view.bytes <= buffer->bytes && buffer->bytes == buffer->block->requested,
                      "each handle lies within its block");
    }
    audit_require(audit, count == shard->live_count, "live handles are counted");
}

clpool_status validate_pool(struct pool *pool, clpool_error *error) {
    struct audit audit = {0};
    engine_audit(pool->engine, &audit);
    pool_lock(pool);
    if (!pool->cache.closed)
        audit_cache(&audit, &pool->cache);
    audit_handles(&audit, &pool->anchor->shard);
    pool_unlock(pool);
    return audit.broken ? FAIL(error, CLPOOL_ERROR_CORRUPT, "the pool breaks the rule that %s", audit.broken)
                        : CLPOOL_OK;
}
