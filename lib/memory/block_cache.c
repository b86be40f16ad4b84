/* Which cached block a request gets: one of at most 1.5 times its size.
 *
 * Handing out the block released last would make each upload wait for the previous download. So an idle block
 * comes first; failing that the class grows, to a few blocks; and then the oldest busy one is reused, whose
 * new owner inherits its work as a wait on the device. "Idle" here means that the caller has seen the work
 * complete. That does not depend on timing, so a loop reaches its number of blocks in its first rounds and
 * stays there.
 *
 * A gated block, whose work waits for something outside the pool, would hold up a new owner that has nothing
 * to do with that. It is reused only when many of them have piled up, or when memory is short. */
#include "lib/memory/bins.h"
#include "lib/memory/slab.h"

#include <inttypes.h>

#define MOST_GATED_BYTES (256 * MIB)
enum { MOST_GATED_BLOCKS = 256 };

/* A request for a whole block gives up on a bin after so many others. */
enum { MOST_PASSED = 64 };

uint16_t bin_of(const struct block_cache *cache, const struct block_request *request) {
    const clpool_image_format *format = request->format;
    if (!format)
        return (uint16_t)size_class_of(request_bytes(cache, request));
    uint64_t mixed = request->bytes * 31 + format->width * 7 + format->channel_type + format->normalized;
    return SIZE_CLASSES + (uint32_t)(fibonacci_hash(mixed) >> 32) % IMAGE_BINS;
}

void block_retire(struct block_cache *cache, struct block *block) {
    ASSERT(block->references == 0);
    block->state = BLOCK_RETIRING;
    list_append(&cache->retiring, &block->in_age);
    event_count_signal(cache->wake);
}

void block_keep_whole(struct block_cache *cache, struct block *block) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(block->state == BLOCK_LIVE && block_is_whole(block));
    if (block->tier < CARVED_TIERS)
        slab_change_tier(cache, block, TIER_WHOLE);
}

static struct block *take_busy(struct block_cache *cache, struct block *block,
                               const struct block_request *request) {
    cache->accounts.busy_hits += !block_is_idle(block) && !request->is_move;
    return bin_take(cache, block, request);
}

static uint32_t last_bin_for(const struct block_cache *cache, const struct block_request *request,
                             uint32_t first) {
    if (request->format || request->is_snug)
        return first;
    uint64_t most = smaller(request_bytes(cache, request) * 3 / 2, CLASS_MOST_BYTES);
    uint32_t last = size_class_of(most);
    return last > first && size_class_bytes(last) > most ? last - 1 : last;
}

struct candidates {
    struct block *oldest;
    uint32_t count;
};

struct survey {
    struct block *idle;
    struct candidates busy, gated;
};

static void add_candidate(struct candidates *candidates, struct block *block) {
    if (!candidates->oldest || block->sequence < candidates->oldest->sequence)
        candidates->oldest = block;
    candidates->count++;
}

/* Looks at no more of a bin's busy blocks than the pipeline is deep. */
static struct survey survey_bins(struct block_cache *cache, const struct block_request *request,
                                 uint32_t first) {
    struct survey found = {0};
    bins_settle(cache);
    uint32_t last = last_bin_for(cache, request, first);
    for (uint32_t bin = first; bin <= last; bin++) {
        uint32_t passed = 0;
        uint32_t enough = found.busy.count + request->depth;
        LIST_EACH(link, &cache->bins[bin].cached) {
            struct block *block = BLOCK_IN(link, in_bin);
            if (request->is_whole && !block_is_whole(block) && ++passed == MOST_PASSED)
                break;
            if (!block_fits(cache, block, request))
                continue;
            if (block_is_ready_for(cache, block, request))
                return (struct survey){.idle = block};
            add_candidate(hazards_are_gated(&block->hazards) ? &found.gated : &found.busy, block);
            if (found.busy.count == enough || found.gated.count > MOST_GATED_BLOCKS)
                break;
        }
    }
    return found;
}

/* Such a block is better split than handed out with its waste. */
static bool is_due_for_merging(const struct block_cache *cache, const struct block *block, uint32_t bin) {
    return block->bin != bin && block->tier == TIER_LARGE &&
           cache->tiers[TIER_LARGE].binned > MOST_UNMERGED_BYTES;
}

static struct block *take_surveyed(struct block_cache *cache, const struct block_request *request,
                                   uint32_t bin) {
    struct survey found = survey_bins(cache, request, bin);
    if (found.idle)
        return is_due_for_merging(cache, found.idle, bin) && !request->is_whole
                   ? NULL
                   : bin_take(cache, found.idle, request);
    struct block *best = found.busy.oldest ? found.busy.oldest : found.gated.oldest;
    if (!best)
        return NULL;
    bool has_piled_up =
        found.gated.count >= MOST_GATED_BLOCKS ||
        (found.gated.count >= request->depth && found.gated.count * best->bytes >= MOST_GATED_BYTES);
    if (found.busy.count >= request->depth || has_piled_up ||
        cache->accounts.reserved + best->bytes > cache->budget / 2)
        return take_busy(cache, best, request);
    cache->pipeline_allowance = larger(cache->pipeline_allowance, (found.busy.count + 1) * best->bytes);
    return NULL;
}

struct block *block_cache_take(struct block_cache *cache, const struct block_request *request) {
    ASSERT_HELD(RANK_POOL);
    if (request->bytes > cache->largest)
        return NULL;
    uint32_t bin = bin_of(cache, request);
    bins_remember_request(cache, bin);
    struct block *block = bin_take_newest(cache, request, bin);
    return block ? block : take_surveyed(cache, request, bin);
}

struct block *bins_take_any(struct block_cache *cache, const struct block_request *request) {
    ASSERT_HELD(RANK_POOL);
    struct survey found = survey_bins(cache, request, bin_of(cache, request));
    struct block *block = found.idle          ? found.idle
                          : found.busy.oldest ? found.busy.oldest
                                              : found.gated.oldest;
    return block ? take_busy(cache, block, request) : NULL;
}

clpool_status block_cache_check_size(const struct block_cache *cache, uint64_t bytes, clpool_error *error) {
    if (bytes <= cache->largest)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_LIMIT,
                "%" PRIu64 " bytes exceed the device's largest allocation, %" PRIu64, bytes, cache->largest);
}
