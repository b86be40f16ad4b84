#include "lib/memory/peers.h"

#include "lib/memory/eviction.h"
#include "lib/memory/slab.h"

static struct mutex lock = {PTHREAD_MUTEX_INITIALIZER, RANK_PEERS};
static struct link caches = {&caches, &caches};

void peers_join(struct block_cache *cache) {
    mutex_lock(&lock);
    list_append(&caches, &cache->in_process);
    mutex_unlock(&lock);
}

void peers_leave(struct block_cache *cache) {
    mutex_lock(&lock);
    list_unlink(&cache->in_process);
    mutex_unlock(&lock);
}

static bool yield(struct block_cache *cache) {
    slabs_lock(cache);
    uint64_t before = cache->accounts.reserved;
    eviction_shed(cache, 0, TIER_WHOLE);
    bool has_released = cache->accounts.reserved < before;
    slabs_unlock(cache);
    return has_released;
}

bool peers_yield_to(const struct block_cache *cache) {
    bool has_released = false;
    mutex_lock(&lock);
    LIST_EACH(link, &caches) {
        struct block_cache *peer = CONTAINER_OF(link, struct block_cache, in_process);
        if (peer != cache && peer->device->info.id == cache->device->info.id)
            has_released |= yield(peer);
    }
    mutex_unlock(&lock);
    return has_released;
}

bool peers_are_idle(const struct block_cache *cache) {
    if (!mutex_try_lock(&lock))
        return false;
    bool are_idle = true;
    LIST_EACH(link, &caches) {
        const struct block_cache *peer = CONTAINER_OF(link, struct block_cache, in_process);
        if (peer != cache && peer->device->info.id == cache->device->info.id)
            are_idle &= activity_is_idle(peer->activity);
    }
    mutex_unlock(&lock);
    return are_idle;
}
