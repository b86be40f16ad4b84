/* A new slab is a fraction of what its tier has already, so the number of slabs grows with the logarithm of
 * the bytes, and a program with few buffers has a slab for each. It replaces as many bytes of empty slabs
 * that were too small.
 *
 * Beside the budget there is a soft cap, twice the peak of requested bytes, which growth enforces. A loop
 * whose phases use different sizes of whole blocks needs more than that. It shows itself by missing an
 * evicted class at a point in its sequence of requests where it has missed before, which a random load does
 * not do; each such miss raises the cap by its block. Where a release stalls the work in flight, a busy pool
 * may go a quarter beyond the cap, and then gives back all that it can in one stall. */
#include "lib/memory/growth.h"

#include "lib/base/host_alloc.h"
#include "lib/memory/bins.h"
#include "lib/memory/eviction.h"
#include "lib/memory/slab.h"

#define LEAST_CAP (32 * MIB)

/* A slab is shared only if it has room for this many blocks like its first. */
enum { LEAST_SHARERS = 4 };

static const struct {
    uint64_t divisor, most_bytes;
} slab_sizes[CARVED_TIERS] = {[TIER_TINY] = {2, 64 * KIB}, [TIER_SMALL] = {2, MIB}, [TIER_LARGE] = {16, GIB}};

/* ---- Sizes ---- */

static uint64_t class_bytes_for(const struct block_cache *cache, const struct block_request *request) {
    uint64_t exact = request_bytes(cache, request);
    return request->format
               ? exact
               : smaller(size_class_bytes(size_class_of(exact)), cache->largest + cache->guard_bytes);
}

static enum tier tier_of(const struct block_cache *cache, const struct block_request *request) {
    uint64_t bytes = class_bytes_for(cache, request);
    return request->format || request->is_whole ? TIER_WHOLE : tier_for(cache, bytes, bytes);
}

static uint64_t budget_left(const struct block_cache *cache) {
    return cache->budget - cache->accounts.reserved;
}

/* Slabs shrink as the budget fills, so that its last bytes are not stranded in one tier. */
static uint64_t slab_bytes_for(const struct block_cache *cache, enum tier tier, uint64_t block_bytes) {
    if (tier >= CARVED_TIERS)
        return block_bytes;
    uint64_t step = round_up(block_bytes, cache->alignment);
    uint64_t wanted =
        smaller(cache->tiers[tier].reserved / slab_sizes[tier].divisor, slab_sizes[tier].most_bytes);
    uint64_t sharers = smaller(smaller(wanted, cache->largest), budget_left(cache) / 4) / step;
    return sharers >= LEAST_SHARERS ? sharers * step : block_bytes;
}

/* ---- New slabs ---- */

static clpool_status lack(struct shortage *shortage) {
    shortage->cause = SHORT_OF_BUDGET;
    return CLPOOL_ERROR_OUT_OF_MEMORY;
}

static clpool_status lack_record(struct shortage *shortage) {
    shortage->cause = SHORT_OF_HOST;
    return FAIL_HOST_MEMORY(&shortage->error, "a block's record");
}

static clpool_status allocate(struct device *device, const struct block_request *request, struct slab *slab,
                              struct shortage *shortage) {
    shortage->cause = SHORT_OF_DEVICE;
    if (!request->format)
        return memory_create_buffer(device, slab->bytes, &slab->memory, &shortage->error);
    slab->format = *request->format;
    return memory_create_image(device, request->format, &slab->memory, &shortage->error);
}

/* Gives the first `block_bytes` of a new slab as a detached block. */
static clpool_status create(struct block_cache *cache, const struct block_request *request, enum tier tier,
                            uint64_t slab_bytes, uint64_t block_bytes, struct block **block,
                            struct shortage *shortage) {
    ASSERT_HELD(RANK_SLABS);
    if (slab_bytes > budget_left(cache))
        return lack(shortage);
    struct slab *slab = host_alloc(sizeof *slab);
    if (!slab)
        return lack_record(shortage);
    *slab = (struct slab){.bytes = slab_bytes, .tier = tier};
    spin_unlock(cache->lock);
    clpool_status status = allocate(cache->device, request, slab, shortage);
    spin_lock(cache->lock);
    if (status == CLPOOL_OK && (*block = slab_register(cache, slab))) {
        block_split(cache, *block, block_bytes);
        (*block)->bin = bin_of(cache, request);
        cache->accounts.misses += !request->is_move;
        cache->bins[(*block)->bin].misses += !request->is_move;
        return CLPOOL_OK;
    }
    spin_unlock(cache->lock);
    if (status == CLPOOL_OK)
        memory_release(cache->device, slab->memory, NULL);
    host_free(slab);
    spin_lock(cache->lock);
    return status == CLPOOL_OK ? lack_record(shortage) : status;
}

static clpool_status take_new(struct block_cache *cache, const struct block_request *request,
                              uint64_t slab_bytes, uint64_t block_bytes, struct block **block,
                              struct shortage *shortage) {
    TRY(create(cache, request, tier_of(cache, request), slab_bytes, block_bytes, block, shortage));
    block_hand_out(cache, *block, request);
    return CLPOOL_OK;
}

/* ---- Free memory ---- */

static struct block *carve(struct block_cache *cache, const struct block_request *request, enum tier tier,
                           uint64_t least, uint64_t wanted) {
    struct block *block = slabs_carve(cache, tier, least, wanted);
    if (!block)
        return NULL;
    block->bin = bin_of(cache, request);
    return block_hand_out_hit(cache, block, request);
}

/* Merging comes first, since the best fit among all idle memory leaves the most for later requests. */
static struct block *merge_and_carve(struct block_cache *cache, const struct block_request *request,
                                     enum tier tier, uint64_t bytes) {
    for (;;) {
        bins_settle(cache);
        bool has_merged = cache->tiers[tier].binned > MOST_UNMERGED_BYTES && eviction_merge_seen(cache, tier);
        struct block *block = carve(cache, request, tier, bytes, bytes);
        if (block || !has_merged)
            return block;
    }
}

static struct block *carve_anywhere(struct block_cache *cache, const struct block_request *request,
                                    uint64_t wanted) {
    enum tier own = tier_of(cache, request);
    struct block *block = NULL;
    for (enum tier i = 0; own < CARVED_TIERS && i < CARVED_TIERS && !block; i++)
        block = carve(cache, request, (own + i) % CARVED_TIERS, request_bytes(cache, request), wanted);
    return block;
}

/* ---- The soft cap ---- */

static void note_miss(struct block_cache *cache, struct bin *bin, uint64_t bytes) {
    uint64_t point = fibonacci_hash(cache->history);
    uint32_t *remembered = &cache->missed_at[(point >> 48) % MISS_MEMORY];
    uint32_t signature = (uint32_t)(point >> 16) | 1;
    if (bin->evicted && *remembered == signature) {
        bin->evicted--;
        cache->loop_allowance += bytes;
    }
    *remembered = signature;
}

static uint64_t soft_cap(const struct block_cache *cache, const struct block_request *request) {
    uint64_t peak = larger(cache->recent_peak, cache->accounts.requested + request->bytes);
    return larger(LEAST_CAP, 2 * peak) + cache->loop_allowance + cache->pipeline_allowance +
           cache->tiers[TIER_RESERVED].reserved;
}

static void make_way(struct block_cache *cache, enum tier tier, uint64_t slab_bytes, uint64_t cap) {
    if (eviction_is_free(cache)) {
        if (tier < CARVED_TIERS)
            eviction_release_empty(cache, tier, slab_bytes);
        eviction_shed(cache, cap - smaller(cap, slab_bytes), TIER_WHOLE);
    } else if (cache->accounts.reserved + slab_bytes > larger(cap + cap / 4, LEAST_BYTES_WORTH_A_STALL)) {
        eviction_shed(cache, 0, TIER_WHOLE);
    }
}

void growth_forget(struct block_cache *cache) {
    cache->recent_peak = cache->accounts.requested;
    cache->pipeline_allowance = 0;
    cache->loop_allowance = accounts_cached(&cache->accounts);
    for (size_t bin = 0; bin < BINS; bin++)
        cache->bins[bin].evicted = 0;
}

/* ---- The ways to a block ---- */

clpool_status growth_take(struct block_cache *cache, const struct block_request *request,
                          struct block **block, struct shortage *shortage) {
    enum tier tier = tier_of(cache, request);
    uint64_t bytes = class_bytes_for(cache, request);
    if (tier < CARVED_TIERS && (*block = merge_and_carve(cache, request, tier, bytes)))
        return CLPOOL_OK;
    note_miss(cache, &cache->bins[bin_of(cache, request)], bytes);
    uint64_t slab_bytes = slab_bytes_for(cache, tier, bytes);
    uint64_t cap = soft_cap(cache, request);
    /* Beyond the cap, it no longer matters whether the caller has seen that a block is idle. */
    if (tier < CARVED_TIERS && cache->accounts.reserved + slab_bytes > cap) {
        eviction_merge_idle(cache);
        if ((*block = carve(cache, request, tier, bytes, bytes)))
            return CLPOOL_OK;
    }
    if (slab_bytes > budget_left(cache))
        return lack(shortage);
    make_way(cache, tier, slab_bytes, cap);
    return take_new(cache, request, slab_bytes, bytes, block, shortage);
}

/* Only the driver can tell whether the device has room, so after its refusal everything goes. */
static clpool_status shed_and_take_new(struct block_cache *cache, const struct block_request *request,
                                       uint64_t bytes, struct block **block, struct shortage *shortage) {
    ASSERT(bytes <= cache->budget);
    eviction_shed(cache, cache->budget - bytes, TIER_RESERVED);
    clpool_status status = take_new(cache, request, bytes, bytes, block, shortage);
    if (status != CLPOOL_ERROR_OUT_OF_MEMORY || shortage->cause != SHORT_OF_DEVICE)
        return status;
    uint64_t exact = request_bytes(cache, request);
    uint64_t before = cache->accounts.reserved;
    eviction_shed(cache, 0, TIER_RESERVED);
    return cache->accounts.reserved < before || exact < bytes
               ? take_new(cache, request, exact, exact, block, shortage)
               : status;
}

clpool_status growth_squeeze(struct block_cache *cache, const struct block_request *request,
                             struct block **block, struct shortage *shortage) {
    uint64_t bytes = class_bytes_for(cache, request);
    if ((*block = bins_take_any(cache, request)))
        return CLPOOL_OK;
    uint64_t room = eviction_survey(cache).releasable + budget_left(cache);
    if ((*block = carve_anywhere(cache, request, bytes)))
        return CLPOOL_OK;
    bytes = bytes <= room ? bytes : request_bytes(cache, request);
    return bytes <= room ? shed_and_take_new(cache, request, bytes, block, shortage) : lack(shortage);
}

clpool_status growth_take_exact(struct block_cache *cache, const struct block_request *request,
                                struct block **block, struct shortage *shortage) {
    uint64_t bytes = request_bytes(cache, request);
    return bytes <= cache->budget ? shed_and_take_new(cache, request, bytes, block, shortage)
                                  : lack(shortage);
}

clpool_status growth_take_packed(struct block_cache *cache, const struct block_request *request,
                                 uint64_t slab_bytes, struct block **block, struct shortage *shortage) {
    uint64_t bytes = request_bytes(cache, request);
    ASSERT(request->is_move && bytes <= slab_bytes);
    uint64_t carved = larger(bytes, CLASS_LEAST_BYTES);
    if (!request->is_whole && (*block = carve_anywhere(cache, request, carved)))
        return CLPOOL_OK;
    if (slab_bytes > carved && take_new(cache, request, slab_bytes, carved, block, shortage) == CLPOOL_OK)
        return CLPOOL_OK;
    return take_new(cache, request, bytes, bytes, block, shortage);
}

/* ---- Reserves ---- */

/* Moves up to `count` cached whole blocks that fit to the back of the reserved tier, and counts them. */
static uint64_t reserve_cached(struct block_cache *cache, const struct block_request *request,
                               uint64_t count) {
    struct bin *bin = &cache->bins[bin_of(cache, request)];
    uint64_t found = 0;
    bins_settle(cache);
    struct link *link = bin->cached.next;
    for (uint64_t left = bin->cached_count; left && found < count; left--) {
        struct block *block = BLOCK_IN(link, in_bin);
        link = link->next;
        if (!block_fits(cache, block, request))
            continue;
        bin_remove(cache, block);
        slab_change_tier(cache, block, TIER_RESERVED);
        bin_insert(cache, block);
        found++;
    }
    return found;
}

/* Other reserves give way last. This one's blocks are the newest, and so go after all of theirs. */
clpool_status growth_reserve(struct block_cache *cache, const struct block_request *request, uint64_t count,
                             uint64_t *missing, struct shortage *shortage) {
    ASSERT(request->is_whole);
    uint64_t each = class_bytes_for(cache, request);
    if (saturating_multiply(each, count) > cache->budget - cache->accounts.live)
        each = request_bytes(cache, request);
    uint64_t found = reserve_cached(cache, request, count);
    *missing = (count - found) * each;
    if (*missing == 0)
        return CLPOOL_OK;
    if (*missing + found * each > eviction_survey(cache).releasable + budget_left(cache))
        return lack(shortage);
    eviction_shed(cache, cache->budget - *missing, TIER_RESERVED);
    for (found = reserve_cached(cache, request, count); found < count; found++) {
        struct block *block;
        *missing = (count - found) * each;
        clpool_status status = create(cache, request, TIER_RESERVED, each, each, &block, shortage);
        if (status == CLPOOL_ERROR_OUT_OF_MEMORY && shortage->cause == SHORT_OF_DEVICE) {
            eviction_shed(cache, 0, TIER_WHOLE);
            status = create(cache, request, TIER_RESERVED, each, each, &block, shortage);
        }
        TRY(status);
        bin_insert(cache, block);
    }
    return CLPOOL_OK;
}
