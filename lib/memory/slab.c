#include "lib/memory/slab.h"

#include "lib/base/bitmap.h"
#include "lib/device/memory_object.h"
#include "lib/memory/bins.h"
#include "lib/memory/sub_buffer.h"

#define LEAST_SMALL_BYTES (4 * KIB)
#define LEAST_LARGE_BYTES (128 * KIB)

/* NVIDIA's fill overflows at an offset from here up, and a fill is recorded before its slab is known. */
#define CARVED_SLAB_LIMIT (2 * GIB)

/* On NVIDIA, each use of a slab costs more the more sub-buffers it has. */
enum { MOST_BLOCKS = 256 };

/* The specification lets no command use a slab while another uses one of its sub-buffers. A whole slab is
 * never used again once it has lost a sub-buffer. */
enum tier tier_for(const struct block_cache *cache, uint64_t block_bytes, uint64_t slab_bytes) {
    const struct driver_traits *traits = &cache->device->traits;
    if (!traits->allows_disjoint_ranges || traits->walks_sub_buffers || slab_bytes >= CARVED_SLAB_LIMIT)
        return TIER_WHOLE;
    return block_bytes < LEAST_SMALL_BYTES   ? TIER_TINY
           : block_bytes < LEAST_LARGE_BYTES ? TIER_SMALL
                                             : TIER_LARGE;
}

static struct block *new_record(struct block_cache *cache, struct slab *slab, uint64_t offset,
                                uint64_t bytes) {
    struct block *block = free_list_take(&cache->records);
    if (!block)
        return NULL;
    *block = (struct block){.bytes = bytes,
                            .state = BLOCK_DETACHED,
                            .tier = (uint8_t)slab->tier,
                            .is_plain = !slab->is_adopted && !slab->format.channels,
                            .slab = slab,
                            .offset = offset};
    hazards_init(&block->hazards);
    slab->block_count++;
    return block;
}

static void drop_record(struct block_cache *cache, struct block *block) {
    ASSERT(block->state == BLOCK_DETACHED && !block->subs);
    list_remove(&block->in_slab);
    block->slab->block_count--;
    hazards_destroy(&block->hazards);
    free_list_give(&cache->records, block);
}

/* ---- The free lists ---- */

static bool can_be_carved(const struct block *block) {
    const struct slab *slab = block->slab;
    return !slab_is_spent(slab) && block->bytes >= CLASS_LEAST_BYTES && slab->block_count <= MOST_BLOCKS;
}

static void list_free(struct block_cache *cache, struct block *block) {
    ASSERT(block->state == BLOCK_DETACHED && !block->memory && !block->subs);
    block->state = BLOCK_FREE;
    list_init(&block->in_bin);
    if (can_be_carved(block)) {
        struct free_blocks *free = &cache->free[block->tier];
        block->bin = (uint16_t)size_class_within(block->bytes);
        list_append(&free->classes[block->bin], &block->in_bin);
        bitmap_set(free->filled, block->bin);
    }
    if (block_is_whole(block))
        list_append(slab_is_spent(block->slab) ? cache->empty.next : &cache->empty, &block->in_age);
}

static void unlist_free(struct block_cache *cache, struct block *block) {
    ASSERT(block->state == BLOCK_FREE);
    block->state = BLOCK_DETACHED;
    if (list_is_linked(&block->in_bin)) {
        struct free_blocks *free = &cache->free[block->tier];
        list_remove(&block->in_bin);
        if (list_is_empty(&free->classes[block->bin]))
            bitmap_clear(free->filled, block->bin);
    }
    if (block_is_whole(block))
        list_remove(&block->in_age);
}

/* ---- Splitting ---- */

void block_split(struct block_cache *cache, struct block *block, uint64_t wanted) {
    ASSERT(block->state == BLOCK_DETACHED && block_is_idle(block));
    struct slab *slab = block->slab;
    uint64_t bytes = round_up(wanted, cache->alignment);
    struct block *rest = bytes < block->bytes && !slab_is_spent(slab)
                             ? new_record(cache, slab, block->offset + bytes, block->bytes - bytes)
                             : NULL;
    if (rest) {
        block->bytes = bytes;
        list_append(block->in_slab.next, &rest->in_slab);
        list_free(cache, rest);
    }
    atomic_store_explicit(&block->memory, block_is_whole(block) ? slab->memory : NULL, memory_order_relaxed);
    slab->carved += block->bytes;
    slab->peak_carved = larger(slab->peak_carved, slab->carved);
}

/* The list below the first class that is sure to hold the bytes may have a block that does. */
static struct block *find_free(const struct free_blocks *free, uint64_t bytes) {
    uint32_t sure = size_class_of(bytes);
    if (sure > 0 && size_class_bytes(sure) > bytes) {
        LIST_EACH(link, &free->classes[sure - 1]) {
            if (BLOCK_IN(link, in_bin)->bytes >= bytes)
                return BLOCK_IN(link, in_bin);
        }
    }
    uint32_t found = bitmap_next(free->filled, sure, SIZE_CLASSES - 1);
    return found < SIZE_CLASSES ? BLOCK_IN(free->classes[found].next, in_bin) : NULL;
}

struct block *slabs_carve(struct block_cache *cache, enum tier tier, uint64_t least, uint64_t wanted) {
    ASSERT_HELD(RANK_SLABS);
    ASSERT(tier < CARVED_TIERS && least <= wanted);
    struct block *block = find_free(&cache->free[tier], least);
    if (block) {
        unlist_free(cache, block);
        block_split(cache, block, wanted);
    }
    return block;
}

/* ---- Merging ---- */

static void absorb_if_free(struct block_cache *cache, struct block *block, struct link *beside) {
    if (beside == &block->slab->blocks || BLOCK_IN(beside, in_slab)->state != BLOCK_FREE)
        return;
    struct block *neighbour = BLOCK_IN(beside, in_slab);
    unlist_free(cache, neighbour);
    block->offset = smaller(block->offset, neighbour->offset);
    block->bytes += neighbour->bytes;
    drop_record(cache, neighbour);
}

void block_strip(struct block_cache *cache, struct block *block) {
    if (block->mapped)
        memory_unmap(cache->device, block->slab->memory, block->mapped);
    block->mapped = NULL;
    sub_buffers_release(cache, block);
}

void block_merge(struct block_cache *cache, struct block *block) {
    ASSERT_HELD(RANK_SLABS);
    ASSERT(block->state == BLOCK_DETACHED && block_is_idle(block) && !block->mapped);
    ASSERT(block->slab->carved >= block->bytes);
    block->slab->carved -= block->bytes;
    block->retires = false;
    block->sequence = 0;
    block->hazards.count = 0;
    atomic_store_explicit(&block->memory, NULL, memory_order_relaxed);
    absorb_if_free(cache, block, block->in_slab.previous);
    absorb_if_free(cache, block, block->in_slab.next);
    list_free(cache, block);
}

/* ---- Whole slabs ---- */

struct block *slab_register(struct block_cache *cache, struct slab *slab) {
    ASSERT_HELD(RANK_SLABS);
    struct block *block = new_record(cache, slab, 0, slab->bytes);
    if (!block)
        return NULL;
    uintptr_t address = (uintptr_t)slab->memory;
    slab->identity = (struct range){.begin = address, .end = address + 1, .stamp = 1};
    range_tree_insert(&cache->by_identity, &slab->identity);
    list_init(&slab->blocks);
    list_append(&slab->blocks, &block->in_slab);
    list_append(&cache->slabs, &slab->in_cache);
    if (slab->is_adopted)
        return block;
    struct accounts *accounts = &cache->accounts;
    cache->tiers[slab->tier].reserved += slab->bytes;
    accounts->reserved += slab->bytes;
    accounts->peak_reserved = larger(accounts->peak_reserved, accounts->reserved);
    accounts->allocations++;
    return block;
}

struct slab *slab_unregister(struct block_cache *cache, struct block *block) {
    ASSERT_HELD(RANK_SLABS);
    struct slab *slab = block->slab;
    ASSERT(block_is_whole(block) && slab->carved == 0);
    unlist_free(cache, block);
    drop_record(cache, block);
    range_tree_remove(&cache->by_identity, &slab->identity);
    list_remove(&slab->in_cache);
    if (!slab->is_adopted) {
        cache->tiers[slab->tier].reserved -= slab->bytes;
        cache->accounts.retiring += slab->bytes;
        cache->accounts.evictions++;
    }
    return slab;
}

void slab_change_tier(struct block_cache *cache, struct block *block, enum tier tier) {
    struct slab *slab = block->slab;
    ASSERT(block_is_whole(block) && (block->state == BLOCK_LIVE || block->state == BLOCK_DETACHED));
    cache->tiers[slab->tier].reserved -= slab->bytes;
    cache->tiers[tier].reserved += slab->bytes;
    slab->tier = tier;
    block->tier = (uint8_t)tier;
}

void slab_drain(struct block_cache *cache, struct slab *slab) {
    ASSERT_HELD(RANK_SLABS);
    slab->is_draining = true;
    LIST_EACH(link, &slab->blocks) {
        struct block *block = BLOCK_IN(link, in_slab);
        if (block->state == BLOCK_LIVE) {
            block->retires = true;
        } else if (block->state == BLOCK_CACHED) {
            bin_remove(cache, block);
            block_retire(cache, block);
        } else if (block->state == BLOCK_FREE) {
            unlist_free(cache, block);
            list_free(cache, block);
        }
    }
}
