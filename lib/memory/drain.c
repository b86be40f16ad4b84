#include "lib/memory/drain.h"

#include "lib/memory/age.h"
#include "lib/memory/eviction.h"
#include "lib/memory/growth.h"
#include "lib/memory/slab.h"

/* A smaller slab is not worth moving its buffers in the background. */
#define LEAST_SPARSE_SLAB (4 * MIB)

/* ---- For room ---- */

uint64_t slab_packed_bytes(const struct block_cache *cache, const struct slab *slab) {
    uint64_t packed = 0;
    LIST_EACH(link, &slab->blocks) {
        const struct block *block = BLOCK_IN(link, in_slab);
        if (block->state == BLOCK_LIVE)
            packed = round_up(packed, cache->alignment) +
                     larger(bytes_with_guard(cache, block->requested), CLASS_LEAST_BYTES);
    }
    return packed;
}

/* The hazards of a live block are the engine's, so the caller has the engine's lock too. */
static bool stands_in_way(const struct block *block, enum drain_aim aim) {
    if (block->state == BLOCK_LIVE && (!block->is_plain || !block->owner || block_is_leased(block)))
        return true;
    return aim == DRAIN_IDLE ? !block_is_idle(block)
                             : aim == DRAIN_WASTE && hazards_are_gated(&block->hazards);
}

/* Returns 0 for a slab that cannot be emptied, or is empty already. */
static uint64_t gain_of(const struct block_cache *cache, const struct slab *slab, enum drain_aim aim) {
    uint64_t live = 0;
    uint64_t needed = 0;
    if (slab->is_draining)
        return 0;
    LIST_EACH(link, &slab->blocks) {
        const struct block *block = BLOCK_IN(link, in_slab);
        if (stands_in_way(block, aim))
            return 0;
        live += block->state == BLOCK_LIVE ? block->bytes : 0;
        needed += block->state == BLOCK_LIVE ? bytes_with_guard(cache, block->requested) : 0;
    }
    if (live == 0)
        return 0;
    uint64_t kept = aim == DRAIN_IDLE ? live : aim == DRAIN_ALL ? needed : slab_packed_bytes(cache, slab);
    return slab->bytes - smaller(slab->bytes, kept);
}

/* Each call takes only slabs with at least half of the best gain, which saves sorting them. */
bool drain_for_room(struct block_cache *cache, uint64_t bytes, enum drain_aim aim) {
    ASSERT_HELD(RANK_ENGINE);
    uint64_t best = 0;
    LIST_EACH(link, &cache->slabs) {
        best = larger(best, gain_of(cache, SLAB_IN(link), aim));
    }
    uint64_t won = 0;
    for (struct link *link = cache->slabs.next; link != &cache->slabs && best && won < bytes;
         link = link->next) {
        uint64_t gain = gain_of(cache, SLAB_IN(link), aim);
        if (gain > best / 2) {
            slab_drain(cache, SLAB_IN(link));
            won += gain;
        }
    }
    return won > 0;
}

/* ---- By age ---- */

/* Returns the most of the slab that has been in use at once since the last tick, or somewhat more. */
static uint64_t need_of(const struct block_cache *cache, const struct slab *slab, bool *has_cached) {
    uint64_t needed = 0;
    LIST_EACH(link, &slab->blocks) {
        const struct block *block = BLOCK_IN(link, in_slab);
        bool is_cached = block->state == BLOCK_CACHED;
        *has_cached |= is_cached;
        if (block->state == BLOCK_LIVE ||
            (is_cached && (block->released_at == cache->tick || !block_is_idle(block))))
            needed += block->bytes;
    }
    return larger(needed, slab->peak_carved);
}

/* This is what one tick finds. */
struct census {
    uint64_t needed, due_empty, due_sparse;
    bool is_ageing; /* A later tick may find more. */
    bool has_drained;
};

static bool is_due(const struct slab *slab) {
    return slab->quiet_ticks >= AGE_TICKS && !slab->is_draining;
}

static void count_slab(struct block_cache *cache, struct slab *slab, struct census *census) {
    uint64_t needed = need_of(cache, slab, &census->is_ageing);
    bool is_quiet = needed == 0 || (needed <= slab->bytes / 4 && slab->bytes >= LEAST_SPARSE_SLAB);
    census->is_ageing |= slab->peak_carved > 0;
    census->needed += needed;
    slab->peak_carved = 0;
    slab->quiet_ticks = is_quiet ? (uint32_t)smaller(slab->quiet_ticks + 1, AGE_TICKS) : 0;
    eviction_merge_stale(cache, slab, AGE_TICKS);
    census->is_ageing |= is_quiet && slab->quiet_ticks < AGE_TICKS;
    if (is_due(slab))
        *(slab->carved ? &census->due_sparse : &census->due_empty) += slab->bytes;
}

static struct census take_census(struct block_cache *cache) {
    struct census census = {0};
    LIST_EACH(link, &cache->slabs) {
        struct slab *slab = SLAB_IN(link);
        census.has_drained |= slab->is_draining && !slab->is_adopted;
        if (slab->tier == TIER_RESERVED || slab->is_draining)
            continue;
        count_slab(cache, slab, &census);
        spin_unlock(cache->lock);
        spin_lock(cache->lock);
    }
    return census;
}

/* A loop's newest slab may stay nearly empty, and draining that alone would only bring another like it. */
bool drain_tick(struct block_cache *cache) {
    cache->is_dormant = true;
    struct census census = take_census(cache);
    cache->tick++;
    bool drains_sparse = census.due_sparse > census.needed;
    uint64_t due = census.due_empty + (drains_sparse ? census.due_sparse : 0);
    cache->is_dormant &= !census.is_ageing && !census.has_drained && !due;
    if (!due || (!eviction_is_free(cache) && due < LEAST_BYTES_WORTH_A_STALL))
        return census.has_drained;
    LIST_EACH(link, &cache->slabs) {
        struct slab *slab = SLAB_IN(link);
        if (slab->tier != TIER_RESERVED && is_due(slab) && (drains_sparse || !slab->carved))
            slab_drain(cache, slab);
    }
    eviction_release_spent(cache);
    growth_forget(cache);
    return true;
}
