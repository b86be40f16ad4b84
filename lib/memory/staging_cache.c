#include "lib/memory/staging_cache.h"

#include "lib/memory/age.h"

#include <string.h>

/* Less than this is not worth the stall that unpinning can cause. */
#define LEAST_LIMIT (32 * MIB)

void staging_cache_init(struct staging_cache *cache) {
    for (size_t kind = 0; kind < STAGING_KINDS; kind++)
        list_init(&cache->slabs[kind]);
    cache->limit = LEAST_LIMIT;
}

void staging_cache_add(struct staging_cache *cache, struct staging_slab *slab) {
    ASSERT_HELD(RANK_STAGING);
    ASSERT(slab->region_count == 0);
    uint64_t bytes = slab->pinned.bytes;
    slab->cached_at = cache->ticks;
    list_append(&cache->slabs[slab->kind], &slab->link);
    counter_add(&cache->bytes, bytes);
    if (slab->kind == STAGING_SHARED)
        return;
    slab->by_size = (struct range){.begin = bytes, .end = bytes + 1, .stamp = ++cache->stamps};
    range_tree_insert(&cache->by_size, &slab->by_size);
    cache->dedicated_bytes += bytes;
}

void staging_cache_remove(struct staging_cache *cache, struct staging_slab *slab) {
    ASSERT_HELD(RANK_STAGING);
    list_remove(&slab->link);
    counter_subtract(&cache->bytes, slab->pinned.bytes);
    if (slab->kind == STAGING_SHARED)
        return;
    range_tree_remove(&cache->by_size, &slab->by_size);
    cache->dedicated_bytes -= slab->pinned.bytes;
}

struct staging_slab *staging_cache_find(const struct staging_cache *cache, uint64_t least, uint64_t most) {
    struct range *found = range_tree_newest(cache->by_size, least, most + 1);
    return found ? CONTAINER_OF(found, struct staging_slab, by_size) : NULL;
}

/* ---- Evicting ---- */

static struct staging_slab *oldest_of(const struct staging_cache *cache, size_t kind) {
    return list_is_empty(&cache->slabs[kind]) ? NULL : staging_slab_at(cache->slabs[kind].next);
}

static void evict(struct staging_cache *cache, struct staging_slab *slab, struct link *victims) {
    staging_cache_remove(cache, slab);
    list_append(victims, &slab->link);
}

void staging_cache_shrink(struct staging_cache *cache, uint64_t keep_bytes, struct link *victims) {
    for (size_t kind = 0; kind < STAGING_KINDS; kind++)
        for (struct staging_slab *slab;
             counter_read(&cache->bytes) > keep_bytes && (slab = oldest_of(cache, kind));)
            evict(cache, slab, victims);
}

void staging_cache_evict_aged(struct staging_cache *cache, struct link *victims) {
    for (size_t kind = 0; kind < STAGING_KINDS; kind++)
        for (struct staging_slab *slab;
             (slab = oldest_of(cache, kind)) && age_is_due(cache->ticks - slab->cached_at);)
            evict(cache, slab, victims);
}

/* ---- The limit ---- */

void staging_cache_note_use(struct staging_cache *cache, uint64_t used_bytes) {
    cache->limit = larger(cache->limit, 2 * used_bytes);
}

static struct eviction *eviction_for(struct staging_cache *cache, uint64_t asked_bytes) {
    return &cache->evictions[fibonacci_hash(asked_bytes) >> (64 - EVICTION_HASH_BITS)];
}

static void remember_eviction(struct staging_cache *cache, uint64_t asked_bytes) {
    struct eviction *eviction = eviction_for(cache, asked_bytes);
    if (eviction->asked_bytes != asked_bytes)
        *eviction = (struct eviction){.asked_bytes = asked_bytes};
    eviction->count++;
}

void staging_cache_note_miss(struct staging_cache *cache, uint64_t asked_bytes, uint64_t bytes,
                             uint64_t used_bytes, struct link *victims) {
    struct eviction *eviction = eviction_for(cache, asked_bytes);
    if (eviction->asked_bytes == asked_bytes && eviction->count > 0) {
        eviction->count--;
        cache->limit += bytes;
    }
    staging_cache_note_use(cache, used_bytes + bytes);
    while (used_bytes + bytes + cache->dedicated_bytes > cache->limit) {
        struct staging_slab *slab = oldest_of(cache, STAGING_DEDICATED);
        ASSERT(slab);
        remember_eviction(cache, slab->asked_bytes);
        evict(cache, slab, victims);
    }
}

void staging_cache_forget_peak(struct staging_cache *cache, uint64_t used_bytes) {
    cache->limit = larger(LEAST_LIMIT, used_bytes + larger(used_bytes, cache->dedicated_bytes));
    if (cache->dedicated_bytes == 0)
        memset(cache->evictions, 0, sizeof cache->evictions);
}

void staging_cache_audit(const struct staging_cache *cache, struct audit *audit) {
    uint64_t bytes[STAGING_KINDS] = {0};
    for (size_t kind = 0; kind < STAGING_KINDS; kind++) {
        uint64_t previous_tick = 0;
        LIST_EACH(link, &cache->slabs[kind]) {
            const struct staging_slab *slab = staging_slab_at(link);
            uint64_t size = slab->pinned.bytes;
            audit_require(audit, slab->kind == kind && !slab->region_count && !slab->owned_count,
                          "a cached staging slab is empty, and listed under its kind");
            audit_require(audit, previous_tick <= slab->cached_at && slab->cached_at <= cache->ticks,
                          "cached staging slabs are in order of age");
            audit_require(audit, kind == STAGING_SHARED || staging_cache_find(cache, size, size),
                          "a cached dedicated staging slab can be found by its size");
            previous_tick = slab->cached_at;
            bytes[kind] += size;
        }
    }
    audit_require(audit,
                  bytes[STAGING_DEDICATED] == cache->dedicated_bytes &&
                      bytes[STAGING_DEDICATED] + bytes[STAGING_SHARED] == counter_read(&cache->bytes),
                  "the cached staging slabs add up to their counts");
}
