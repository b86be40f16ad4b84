/* Which cached block a request gets: one of at most 1.5 times its size.
 *
 * Handing out the block released last would make each upload wait for the previous download. So an idle block
 * comes first; failing that the class grows, to a few blocks; and then the oldest busy one is reused, whose
 * new owner inherits its work as a wait on the device. "Idle" here means that the caller has seen the work
 * complete. That does not depend on timing, so a loop reaches its number of blocks in its first rounds and
 * stays there. */
#include "lib/memory/cache.h"

#include <string.h>

/* Calls are a fifth of the price of acquiring and releasing a buffer. */
#define HOT_PATH __attribute__((flatten))

static struct block *block_in_bin(struct link *link) {
    return CONTAINER_OF(link, struct block, in_bin);
}

uint32_t cache_bin_of(const struct heap *heap, const struct request *request) {
    const clpool_image_format *format = request->format;
    if (!format)
        return size_class_of(request_bytes(heap, request));
    uint64_t mixed = request->bytes * 31 + format->width * 7 + format->channel_type + format->normalized;
    return SIZE_CLASSES + (uint32_t)(mixed * 0x9E3779B97F4A7C15U >> 32) % IMAGE_BINS;
}

void cache_insert(struct heap *heap, struct block *block, struct link *age) {
    struct bin *bin = &heap->bins[block->bin];
    list_append(&bin->cached, &block->in_bin);
    list_append(age, &block->in_age);
    bin->cached_count++;
    heap->filled[block->bin / 64] |= (uint64_t)1 << block->bin % 64;
    heap->accounts.cached += block->bytes;
}

void cache_remove(struct heap *heap, struct block *block) {
    list_remove(&block->in_bin);
    list_remove(&block->in_age);
    if (--heap->bins[block->bin].cached_count == 0)
        heap->filled[block->bin / 64] &= ~((uint64_t)1 << block->bin % 64);
    heap->accounts.cached -= block->bytes;
}

void cache_hand_out(struct heap *heap, struct block *block, const struct request *request) {
    struct accounts *accounts = &heap->accounts;
    block->references = 1;
    block->requested = request->bytes;
    heap->bins[block->bin].live_count++;
    heap->bins[block->bin].waste += block->bytes - block->requested;
    accounts->live += block->bytes;
    accounts->requested += block->requested;
    if (accounts->requested > heap->recent_peak) {
        heap->recent_peak = accounts->requested;
        accounts->peak_requested = larger(accounts->peak_requested, accounts->requested);
    }
}

HOT_PATH void heap_release(struct heap *heap, struct block *block) {
    ASSERT_HELD(RANK_DOMAIN);
    ASSERT(block->references > 0);
    if (--block->references > 0 || heap->closed)
        return;
    if (!block->adopted) {
        heap->bins[block->bin].live_count--;
        heap->bins[block->bin].waste -= block->bytes - block->requested;
        heap->accounts.live -= block->bytes;
        heap->accounts.requested -= block->requested;
        if (block->sub_count <= MOST_CACHED_SUB_BUFFERS) {
            cache_insert(heap, block, &heap->by_age);
            return;
        }
        heap->accounts.retiring += block->bytes;
    }
    list_append(&heap->retiring, &block->in_age);
    bell_ring(&heap->domain->bell);
}

static struct block *take(struct heap *heap, struct block *block, const struct request *request) {
    cache_remove(heap, block);
    cache_hand_out(heap, block, request);
    heap->accounts.hits++;
    heap->bins[block->bin].hits++;
    return block;
}

static struct block *take_busy(struct heap *heap, struct block *block, const struct request *request) {
    heap->accounts.busy_hits += !block_is_idle(heap, block);
    return take(heap, block, request);
}

static bool is_seen_idle(const struct heap *heap, const struct block *block) {
    return block->usage.sequence <= counter_read(&heap->timeline->seen_sequence) &&
           block_is_idle(heap, block);
}

/* A block that was cut to the budget or the device's limit is smaller than its class. */
static bool fits(const struct heap *heap, const struct block *block, const struct request *request) {
    if (request->format)
        return memcmp(&block->format, request->format, sizeof block->format) == 0;
    return block->bytes >= request_bytes(heap, request);
}

/* The first bin from `from` to `last` with a cached block; beyond `last` if there is none. */
static uint32_t next_filled(const struct heap *heap, uint32_t from, uint32_t last) {
    while (from <= last) {
        uint64_t rest = heap->filled[from / 64] >> from % 64;
        if (rest)
            return from + (uint32_t)__builtin_ctzll(rest);
        from = (from / 64 + 1) * 64;
    }
    return from;
}

static uint32_t last_bin_for(const struct heap *heap, const struct request *request, uint32_t first) {
    if (request->format || request->is_snug)
        return first;
    uint64_t most = smaller(request_bytes(heap, request) * 3 / 2, CLASS_MOST_BYTES);
    uint32_t last = size_class_of(most);
    return last > first && size_class_bytes(last) > most ? last - 1 : last;
}

struct survey {
    struct block *idle, *oldest_busy;
    uint32_t busy_count;
};

/* Looks at no more of a bin's blocks than the pipeline is deep. */
static struct survey survey_bins(struct heap *heap, const struct request *request, uint32_t first) {
    struct survey found = {0};
    uint32_t last = last_bin_for(heap, request, first);
    for (uint32_t bin = next_filled(heap, first, last); bin <= last; bin = next_filled(heap, bin + 1, last)) {
        uint32_t looked_at = 0;
        LIST_EACH(link, &heap->bins[bin].cached) {
            struct block *block = block_in_bin(link);
            if (!fits(heap, block, request))
                continue;
            if (is_seen_idle(heap, block))
                return (struct survey){.idle = block};
            if (!found.oldest_busy || block->usage.sequence < found.oldest_busy->usage.sequence)
                found.oldest_busy = block;
            found.busy_count++;
            if (++looked_at == request->depth)
                break;
        }
    }
    return found;
}

static struct block *take_surveyed(struct heap *heap, const struct request *request, uint32_t bin) {
    struct survey found = survey_bins(heap, request, bin);
    if (found.idle)
        return take(heap, found.idle, request);
    if (!found.oldest_busy)
        return NULL;
    uint64_t bytes = found.oldest_busy->bytes;
    if (found.busy_count >= request->depth || heap->accounts.reserved + bytes > heap->budget / 2)
        return take_busy(heap, found.oldest_busy, request);
    heap->pipeline_allowance = larger(heap->pipeline_allowance, (found.busy_count + 1) * bytes);
    return NULL;
}

/* The newest is the warmest, and taking it lets the others age. */
static inline struct block *take_newest(struct heap *heap, const struct request *request, uint32_t bin) {
    struct link *cached = &heap->bins[bin].cached;
    if (list_is_empty(cached))
        return NULL;
    struct block *newest = block_in_bin(cached->previous);
    return fits(heap, newest, request) && is_seen_idle(heap, newest) ? take(heap, newest, request) : NULL;
}

static void remember_request(struct heap *heap, uint32_t bin) {
    heap->history = heap->history << 8 ^ bin;
}

HOT_PATH struct block *heap_take_newest(struct heap *heap, uint64_t bytes) {
    ASSERT_HELD(RANK_DOMAIN);
    if (bytes > heap->largest)
        return NULL;
    struct request request = {.bytes = bytes};
    uint32_t bin = size_class_of(request_bytes(heap, &request));
    struct block *block = take_newest(heap, &request, bin);
    if (block)
        remember_request(heap, bin);
    return block;
}

struct block *heap_take_cached(struct heap *heap, const struct request *request) {
    ASSERT_HELD(RANK_DOMAIN);
    if (request->bytes > heap->largest)
        return NULL;
    uint32_t bin = cache_bin_of(heap, request);
    remember_request(heap, bin);
    struct block *block = take_newest(heap, request, bin);
    return block ? block : take_surveyed(heap, request, bin);
}

struct block *cache_take_any(struct heap *heap, const struct request *request) {
    struct survey found = survey_bins(heap, request, cache_bin_of(heap, request));
    struct block *block = found.idle ? found.idle : found.oldest_busy;
    return block ? take_busy(heap, block, request) : NULL;
}
