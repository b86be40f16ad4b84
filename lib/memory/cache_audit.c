/* Checking the block cache's slabs and lists against its accounts. */
#include "lib/base/bitmap.h"
#include "lib/memory/bins.h"
#include "lib/memory/slab.h"

/* This is what the walk of all slabs adds up. */
struct tally {
    uint64_t reserved[TIERS], binned[TIERS];
    uint64_t live, requested;
    uint64_t cached_count, retiring_count, listed_count, empty_count;
};

static void audit_block(struct audit *audit, struct tally *tally, const struct block *block) {
    const struct slab *slab = block->slab;
    audit_require(audit, block->state != BLOCK_DETACHED, "no block is lost");
    audit_require(audit, (block->state == BLOCK_LIVE) == (block->references > 0),
                  "only live blocks have owners");
    audit_require(audit, block->tier == slab->tier, "each block has its slab's tier");
    audit_require(audit, block_is_whole(block) || slab->tier < CARVED_TIERS,
                  "images and reserved blocks have their slabs to themselves");
    audit_require(audit, !slab->is_draining || block->state != BLOCK_CACHED,
                  "a drained slab has nothing cached");
    if (block->state == BLOCK_LIVE && !slab->is_adopted) {
        tally->live += block->bytes;
        tally->requested += block->requested;
    } else if (block->state == BLOCK_FREE) {
        audit_require(audit, !block->hazards.count && !block->memory && !block->sub_count,
                      "a free block has neither work nor sub-buffers");
        tally->listed_count += list_is_linked(&block->in_bin);
        tally->empty_count += block_is_whole(block);
    }
    tally->cached_count += block->state == BLOCK_CACHED;
    tally->binned[block->tier] += block->state == BLOCK_CACHED ? block->bytes : 0;
    tally->retiring_count += block->state == BLOCK_RETIRING;
}

static void audit_slab(struct audit *audit, struct tally *tally, const struct block_cache *cache,
                       const struct slab *slab) {
    uint64_t end = 0;
    uint64_t carved = 0;
    bool follows_free = false;
    LIST_EACH(link, &slab->blocks) {
        const struct block *block = BLOCK_IN(link, in_slab);
        bool is_free = block->state == BLOCK_FREE;
        audit_require(audit, block->slab == slab && block->offset == end && end % cache->alignment == 0,
                      "a slab's blocks are aligned, and neither overlap nor leave a gap");
        audit_require(audit, !(is_free && follows_free), "free neighbours are merged");
        audit_block(audit, tally, block);
        end += block->bytes;
        carved += is_free ? 0 : block->bytes;
        follows_free = is_free;
    }
    audit_require(audit, end == slab->bytes, "a slab's blocks cover it");
    audit_require(audit, carved == slab->carved && list_length(&slab->blocks) == slab->block_count,
                  "each slab counts its blocks");
    tally->reserved[slab->tier] += slab->is_adopted ? 0 : slab->bytes;
}

static void audit_bins(struct audit *audit, const struct tally *tally, const struct block_cache *cache) {
    uint64_t count = 0;
    uint64_t waste = 0;
    for (uint32_t number = 0; number < BINS; number++) {
        const struct bin *bin = &cache->bins[number];
        LIST_EACH(link, &bin->cached) {
            const struct block *block = BLOCK_IN(link, in_bin);
            audit_require(audit, block->bin == number && block->state == BLOCK_CACHED,
                          "each cached block is in its own bin");
        }
        audit_require(audit, list_length(&bin->cached) == bin->cached_count, "each bin counts its blocks");
        count += bin->cached_count;
        waste += bin->waste;
    }
    audit_require(audit, count == tally->cached_count, "the bins hold the cached blocks");
    audit_require(audit, waste == cache->accounts.live - cache->accounts.requested,
                  "waste is live less requested");
}

static void audit_free_lists(struct audit *audit, const struct tally *tally,
                             const struct block_cache *cache) {
    uint64_t count = 0;
    for (enum tier tier = 0; tier < CARVED_TIERS; tier++) {
        for (uint32_t number = 0; number < SIZE_CLASSES; number++) {
            const struct link *list = &cache->free[tier].classes[number];
            LIST_EACH(link, list) {
                const struct block *block = BLOCK_IN(link, in_bin);
                audit_require(audit,
                              block->state == BLOCK_FREE && block->tier == tier &&
                                  !slab_is_spent(block->slab) && size_class_within(block->bytes) == number,
                              "each free block is in its own list");
                count++;
            }
            audit_require(audit, bitmap_has(cache->free[tier].filled, number) == !list_is_empty(list),
                          "the bitmaps show the free lists");
        }
    }
    audit_require(audit, count == tally->listed_count, "the free lists hold the free blocks");
    audit_require(audit, list_length(&cache->empty) == tally->empty_count, "every empty slab is listed");
}

void block_cache_audit(struct block_cache *cache, struct audit *audit) {
    ASSERT_HELD(RANK_SLABS);
    const struct accounts *accounts = &cache->accounts;
    struct tally tally = {0};
    bins_settle(cache);
    LIST_EACH(link, &cache->slabs) {
        audit_slab(audit, &tally, cache, SLAB_IN(link));
    }
    uint64_t reserved = 0;
    uint64_t aged = 0;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        const struct tier_cache *kept = &cache->tiers[tier];
        audit_require(audit, tally.reserved[tier] == kept->reserved && tally.binned[tier] == kept->binned,
                      "each tier counts its bytes");
        reserved += kept->reserved;
        aged += list_length(&kept->by_age);
    }
    audit_require(audit, tally.live == accounts->live, "owned blocks make up the live bytes");
    audit_require(audit, tally.requested == accounts->requested, "owned blocks make up the requested bytes");
    audit_require(audit, aged == tally.cached_count, "every cached block has an age");
    audit_require(audit, list_length(&cache->retiring) == tally.retiring_count,
                  "every retiring block is listed");
    audit_require(audit, accounts->reserved == reserved + accounts->retiring,
                  "reserved = live + cached + retiring");
    audit_require(audit, accounts->reserved <= cache->budget, "the budget is kept");
    audit_bins(audit, &tally, cache);
    audit_free_lists(audit, &tally, cache);
}
