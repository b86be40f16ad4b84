#include "lib/memory/eviction.h"

#include "lib/base/host_alloc.h"
#include "lib/memory/bins.h"
#include "lib/memory/slab.h"
#include "lib/memory/sub_buffer.h"

/* The pool's lock is dropped after so many blocks, since a release may be waiting for it. */
enum { LONGEST_BATCH = 256 };

/* An ordinary request looks at no more busy blocks than this. */
enum { LONGEST_SEARCH = 32 };

/* ---- Merging: blocks are detached under the pool's lock, and lose their sub-buffers outside it ---- */

struct batch {
    struct block *blocks[LONGEST_BATCH];
    size_t count;
};

static void detach(struct block_cache *cache, struct block *block, struct batch *batch) {
    ASSERT(block_is_idle(block) && batch->count < LONGEST_BATCH);
    if (block->state == BLOCK_CACHED)
        bin_remove(cache, block);
    else
        list_remove(&block->in_age);
    block->state = BLOCK_DETACHED;
    batch->blocks[batch->count++] = block;
}

static bool merge_batch(struct block_cache *cache, struct batch *batch) {
    size_t count = batch->count;
    if (count == 0)
        return false;
    spin_unlock(cache->lock);
    for (size_t i = 0; i < count; i++)
        block_strip(cache, batch->blocks[i]);
    spin_lock(cache->lock);
    for (size_t i = 0; i < count; i++)
        block_merge(cache, batch->blocks[i]);
    batch->count = 0;
    return true;
}

/* A block that is passed over goes to the back, so that the next search gets further. */
bool eviction_merge_seen(struct block_cache *cache, enum tier tier) {
    struct link *by_age = &cache->tiers[tier].by_age;
    bins_settle(cache);
    struct batch batch;
    batch.count = 0;
    for (size_t passed = 0;
         passed < LONGEST_SEARCH && batch.count < LONGEST_BATCH && !list_is_empty(by_age);) {
        struct block *block = BLOCK_IN(by_age->next, in_age);
        if (block_is_seen_idle(cache, block)) {
            detach(cache, block, &batch);
        } else {
            list_append(by_age, list_pop(by_age));
            passed++;
        }
    }
    return merge_batch(cache, &batch);
}

/* Stops once `most_bytes` have been merged. */
static void merge_idle_in(struct block_cache *cache, struct link *list, uint64_t most_bytes) {
    struct batch batch;
    batch.count = 0;
    uint64_t bytes = 0;
    for (bool is_full = true; is_full;) {
        bins_settle(cache);
        for (struct link *link = list->next, *next;
             link != list && batch.count < LONGEST_BATCH && bytes < most_bytes; link = next) {
            next = link->next;
            struct block *block = BLOCK_IN(link, in_age);
            if (block_is_idle(block)) {
                bytes += block->bytes;
                detach(cache, block, &batch);
            }
        }
        is_full = batch.count == LONGEST_BATCH;
        merge_batch(cache, &batch);
    }
}

void eviction_merge_idle(struct block_cache *cache) {
    merge_idle_in(cache, &cache->retiring, UINT64_MAX);
    for (enum tier tier = 0; tier < CARVED_TIERS; tier++)
        merge_idle_in(cache, &cache->tiers[tier].by_age, UINT64_MAX);
}

void eviction_merge_stale(struct block_cache *cache, struct slab *slab, uint32_t ticks) {
    struct batch batch;
    batch.count = 0;
    LIST_EACH(link, &slab->blocks) {
        struct block *block = BLOCK_IN(link, in_slab);
        if (block->state == BLOCK_CACHED && cache->tick - block->released_at >= ticks &&
            block_is_idle(block) && batch.count < LONGEST_BATCH)
            detach(cache, block, &batch);
    }
    merge_batch(cache, &batch);
}

/* ---- Releasing ---- */

/* The list of empty slabs changes only under the growth lock, so a walk of it may go on afterwards. */
static void release_slab(struct block_cache *cache, struct block *empty) {
    struct slab *slab = slab_unregister(cache, empty);
    uint64_t bytes = slab->is_adopted ? 0 : slab->bytes;
    spin_unlock(cache->lock);
    sub_buffers_release_stale(cache, slab);
    memory_release(cache->device, slab->memory, NULL);
    host_free(slab);
    spin_lock(cache->lock);
    ASSERT(bytes <= cache->accounts.retiring);
    cache->accounts.retiring -= bytes;
    cache->accounts.reserved -= bytes;
}

static void release_spent(struct block_cache *cache) {
    while (!list_is_empty(&cache->empty) && slab_is_spent(BLOCK_IN(cache->empty.next, in_age)->slab))
        release_slab(cache, BLOCK_IN(cache->empty.next, in_age));
}

void eviction_release_spent(struct block_cache *cache) {
    merge_idle_in(cache, &cache->retiring, UINT64_MAX);
    release_spent(cache);
}

void eviction_release_empty(struct block_cache *cache, enum tier tier, uint64_t bytes) {
    uint64_t released = 0;
    for (struct link *link = cache->empty.next, *next; link != &cache->empty && released < bytes;
         link = next) {
        next = link->next;
        struct block *empty = BLOCK_IN(link, in_age);
        if (empty->tier == tier) {
            released += empty->bytes;
            release_slab(cache, empty);
        }
    }
}

static void note_evicted(struct block_cache *cache) {
    LIST_EACH(link, &cache->empty) {
        const struct block *block = BLOCK_IN(link, in_age);
        if (!slab_is_spent(block->slab))
            return;
        cache->bins[block->bin].evicted++;
    }
}

void eviction_shed(struct block_cache *cache, uint64_t limit, enum tier last) {
    const struct accounts *accounts = &cache->accounts;
    eviction_release_spent(cache);
    if (accounts->reserved <= limit)
        return;
    eviction_merge_idle(cache);
    while (accounts->reserved > limit && !list_is_empty(&cache->empty))
        release_slab(cache, BLOCK_IN(cache->empty.next, in_age));
    for (enum tier tier = TIER_WHOLE; tier <= last && accounts->reserved > limit; tier++) {
        merge_idle_in(cache, &cache->tiers[tier].by_age, accounts->reserved - limit);
        note_evicted(cache);
        release_spent(cache);
    }
}

static void survey_list(const struct link *list, struct unowned *unowned) {
    LIST_EACH(link, list) {
        const struct block *block = BLOCK_IN(link, in_age);
        if (block->slab->is_adopted)
            continue;
        if (block_is_idle(block) && block_is_whole(block)) {
            unowned->releasable += block->bytes;
            continue;
        }
        /* A carved block that is idle only since the merge counts as busy, so the caller tries again. */
        unowned->busy += block->bytes;
        unowned->gated += hazards_are_gated(&block->hazards) ? block->bytes : 0;
    }
}

static uint64_t busy_bytes_in(const struct link *list) {
    uint64_t bytes = 0;
    LIST_EACH(link, list) {
        const struct block *block = BLOCK_IN(link, in_age);
        bytes += block->slab->is_adopted || block_is_idle(block) ? 0 : block->bytes;
    }
    return bytes;
}

uint64_t eviction_busy_bytes(struct block_cache *cache) {
    bins_settle(cache);
    uint64_t bytes = busy_bytes_in(&cache->retiring);
    for (enum tier tier = 0; tier < TIERS; tier++)
        bytes += busy_bytes_in(&cache->tiers[tier].by_age);
    return bytes;
}

struct unowned eviction_survey(struct block_cache *cache) {
    struct unowned unowned = {0};
    eviction_merge_idle(cache);
    bins_settle(cache);
    survey_list(&cache->empty, &unowned);
    survey_list(&cache->retiring, &unowned);
    for (enum tier tier = 0; tier < TIERS; tier++)
        survey_list(&cache->tiers[tier].by_age, &unowned);
    return unowned;
}
