/* Opening and closing a block cache. */
#include "lib/base/host_alloc.h"
#include "lib/memory/peers.h"
#include "lib/memory/slab.h"
#include "lib/memory/sub_buffer.h"

/* The widest vector and the longest fill pattern need this. */
enum { LEAST_ALIGNMENT = 128 };

static void init_lists(struct block_cache *cache) {
    list_init(&cache->retiring);
    list_init(&cache->empty);
    list_init(&cache->slabs);
    for (size_t bin = 0; bin < BINS; bin++)
        list_init(&cache->bins[bin].cached);
    for (enum tier tier = 0; tier < TIERS; tier++)
        list_init(&cache->tiers[tier].by_age);
    for (struct free_blocks *free = cache->free; free < cache->free + CARVED_TIERS; free++)
        for (size_t size_class = 0; size_class < SIZE_CLASSES; size_class++)
            list_init(&free->classes[size_class]);
}

void block_cache_init(struct block_cache *cache, struct spin *lock, struct event_count *wake,
                      struct device *device, const struct activity *activity, const clpool_config *config) {
    cache->lock = lock;
    cache->wake = wake;
    cache->device = device;
    cache->activity = activity;
    mutex_init(&cache->growth, RANK_SLABS);
    mutex_init(&cache->sub_buffer_lock, RANK_GROWTH);
    cache->budget = config->budget;
    cache->guard_bytes = config->debug & CLPOOL_DEBUG_GUARD ? CLPOOL_GUARD_BYTES : 0;
    cache->largest = smaller(device->info.max_buffer_bytes, CLASS_MOST_BYTES) - cache->guard_bytes;
    cache->alignment = larger(device->info.alignment_bytes, LEAST_ALIGNMENT);
    cache->is_dormant = true;
    free_list_init(&cache->records, sizeof(struct block), BLOCK_ANNEX_BYTES);
    init_lists(cache);
    peers_join(cache);
}

static bool slab_is_leased(const struct slab *slab) {
    LIST_EACH(link, &slab->blocks) {
        if (block_is_leased(BLOCK_IN(link, in_slab)))
            return true;
    }
    return false;
}

static void close_slab(struct block_cache *cache, struct slab *slab, bool even_if_leased) {
    if (!slab->memory || (!even_if_leased && slab_is_leased(slab)))
        return;
    LIST_EACH(link, &slab->blocks) {
        block_strip(cache, BLOCK_IN(link, in_slab));
    }
    sub_buffers_release_stale(cache, slab);
    memory_release(cache->device, slab->memory, NULL);
    slab->memory = NULL;
}

void block_cache_close(struct block_cache *cache, bool all) {
    peers_leave(cache);
    slabs_lock(cache);
    cache->closed = true;
    cache->newest = NULL;
    struct accounts *accounts = &cache->accounts;
    accounts->reserved = accounts->live = accounts->retiring = accounts->requested = 0;
    for (struct bin *bin = cache->bins; bin < cache->bins + BINS; bin++)
        bin->cached_count = bin->live_count = bin->waste = 0;
    slabs_unlock(cache);
    LIST_EACH(link, &cache->slabs) {
        close_slab(cache, SLAB_IN(link), all);
    }
}

void block_cache_destroy(struct block_cache *cache) {
    peers_leave(cache);
    for (struct link *in_cache; (in_cache = list_pop(&cache->slabs));) {
        LIST_EACH(link, &SLAB_IN(in_cache)->blocks) {
            hazards_destroy(&BLOCK_IN(link, in_slab)->hazards);
        }
        host_free(SLAB_IN(in_cache));
    }
    free_list_destroy(&cache->records);
    mutex_destroy(&cache->growth);
    mutex_destroy(&cache->sub_buffer_lock);
}
