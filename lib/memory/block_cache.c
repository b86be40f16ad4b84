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

#include <string.h>

#define MOST_GATED_BYTES (256 * MIB)
enum { MOST_GATED_BLOCKS = 256 };

/* Calls are a fifth of the price of acquiring and releasing a buffer. */
#define HOT_PATH __attribute__((flatten))

static struct block *block_in_bin(struct link *link) {
    return CONTAINER_OF(link, struct block, in_bin);
}

uint32_t bin_of(const struct block_cache *cache, const struct block_request *request) {
    const clpool_image_format *format = request->format;
    if (!format)
        return size_class_of(request_bytes(cache, request));
    uint64_t mixed = request->bytes * 31 + format->width * 7 + format->channel_type + format->normalized;
    return SIZE_CLASSES + (uint32_t)(mixed * 0x9E3779B97F4A7C15U >> 32) % IMAGE_BINS;
}

void bin_insert(struct block_cache *cache, struct block *block, struct link *age) {
    struct bin *bin = &cache->bins[block->bin];
    ASSERT(block->references == 0 && !block->adopted);
    list_append(&bin->cached, &block->in_bin);
    list_append(age, &block->in_age);
    bin->cached_count++;
    cache->filled[block->bin / 64] |= (uint64_t)1 << block->bin % 64;
    cache->accounts.cached += block->bytes;
}

void bin_remove(struct block_cache *cache, struct block *block) {
    ASSERT(block->references == 0 && cache->bins[block->bin].cached_count > 0);
    ASSERT(cache->accounts.cached >= block->bytes);
    list_remove(&block->in_bin);
    list_remove(&block->in_age);
    if (--cache->bins[block->bin].cached_count == 0)
        cache->filled[block->bin / 64] &= ~((uint64_t)1 << block->bin % 64);
    cache->accounts.cached -= block->bytes;
}

void block_hand_out(struct block_cache *cache, struct block *block, const struct block_request *request) {
    struct accounts *accounts = &cache->accounts;
    ASSERT(block->references == 0 && block->bytes >= request->bytes);
    block->references = 1;
    block->requested = request->bytes;
    cache->bins[block->bin].live_count++;
    cache->bins[block->bin].waste += block->bytes - block->requested;
    accounts->live += block->bytes;
    accounts->requested += block->requested;
    if (accounts->requested > cache->recent_peak) {
        cache->recent_peak = accounts->requested;
        accounts->peak_requested = larger(accounts->peak_requested, accounts->requested);
    }
}

HOT_PATH void block_release(struct block_cache *cache, struct block *block) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(block->references > 0);
    if (--block->references > 0 || cache->closed)
        return;
    if (!block->adopted) {
        cache->bins[block->bin].live_count--;
        cache->bins[block->bin].waste -= block->bytes - block->requested;
        cache->accounts.live -= block->bytes;
        cache->accounts.requested -= block->requested;
        if (block->sub_count <= MOST_CACHED_SUB_BUFFERS) {
            bin_insert(cache, block, &cache->by_age);
            return;
        }
        cache->accounts.retiring += block->bytes;
    }
    list_append(&cache->retiring, &block->in_age);
    event_count_signal(cache->wake);
}

static struct block *take(struct block_cache *cache, struct block *block,
                          const struct block_request *request) {
    bin_remove(cache, block);
    block_hand_out(cache, block, request);
    cache->accounts.hits++;
    cache->bins[block->bin].hits++;
    return block;
}

static struct block *take_busy(struct block_cache *cache, struct block *block,
                               const struct block_request *request) {
    cache->accounts.busy_hits += !block_is_idle(block);
    return take(cache, block, request);
}

static bool is_seen_idle(const struct block_cache *cache, const struct block *block) {
    return block->sequence <= counter_read(&cache->activity->seen_sequence) && block_is_idle(block);
}

/* A block that was cut to the budget or the device's limit is smaller than its class. */
static bool fits(const struct block_cache *cache, const struct block *block,
                 const struct block_request *request) {
    if (request->format)
        return memcmp(&block->format, request->format, sizeof block->format) == 0;
    return block->bytes >= request_bytes(cache, request);
}

/* Returns the first bin from `from` to `last` that has a cached block, or else one beyond `last`. */
static uint32_t next_filled(const struct block_cache *cache, uint32_t from, uint32_t last) {
    while (from <= last) {
        uint64_t rest = cache->filled[from / 64] >> from % 64;
        if (rest)
            return from + (uint32_t)__builtin_ctzll(rest);
        from = (from / 64 + 1) * 64;
    }
    return from;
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
    uint32_t last = last_bin_for(cache, request, first);
    for (uint32_t bin = next_filled(cache, first, last); bin <= last;
         bin = next_filled(cache, bin + 1, last)) {
        uint32_t enough = found.busy.count + request->depth;
        LIST_EACH(link, &cache->bins[bin].cached) {
            struct block *block = block_in_bin(link);
            if (!fits(cache, block, request))
                continue;
            if (is_seen_idle(cache, block))
                return (struct survey){.idle = block};
            add_candidate(hazards_are_gated(&block->hazards) ? &found.gated : &found.busy, block);
            if (found.busy.count == enough || found.gated.count > MOST_GATED_BLOCKS)
                break;
        }
    }
    return found;
}

static struct block *take_surveyed(struct block_cache *cache, const struct block_request *request,
                                   uint32_t bin) {
    struct survey found = survey_bins(cache, request, bin);
    if (found.idle)
        return take(cache, found.idle, request);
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

/* The newest is the warmest, and taking it lets the others age. */
static inline struct block *take_newest(struct block_cache *cache, const struct block_request *request,
                                        uint32_t bin) {
    struct link *cached = &cache->bins[bin].cached;
    if (list_is_empty(cached))
        return NULL;
    struct block *newest = block_in_bin(cached->previous);
    return fits(cache, newest, request) && is_seen_idle(cache, newest) ? take(cache, newest, request) : NULL;
}

static void remember_request(struct block_cache *cache, uint32_t bin) {
    cache->history = cache->history << 8 ^ bin;
}

HOT_PATH struct block *block_cache_take_newest(struct block_cache *cache, uint64_t bytes) {
    ASSERT_HELD(RANK_POOL);
    if (bytes > cache->largest)
        return NULL;
    struct block_request request = {.bytes = bytes};
    uint32_t bin = size_class_of(request_bytes(cache, &request));
    struct block *block = take_newest(cache, &request, bin);
    if (block)
        remember_request(cache, bin);
    return block;
}

struct block *block_cache_take(struct block_cache *cache, const struct block_request *request) {
    ASSERT_HELD(RANK_POOL);
    if (request->bytes > cache->largest)
        return NULL;
    uint32_t bin = bin_of(cache, request);
    remember_request(cache, bin);
    struct block *block = take_newest(cache, request, bin);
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
