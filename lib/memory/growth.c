/* Creating and evicting blocks.
 *
 * Beside the budget there is a soft cap, twice the peak of requested bytes, enforced only while the device is
 * idle, because releasing a cl_mem stalls every thread on NVIDIA. A loop whose phases use different sizes
 * needs more than that. It shows itself by missing an evicted class at a point in its sequence of requests
 * where it has missed before, which a random load does not do; each such miss raises the cap by its block. */
#include "lib/base/host_alloc.h"
#include "lib/memory/cache.h"

#include <inttypes.h>

#define LEAST_CAP (32 * MIB)

void heap_init(struct heap *heap, struct domain *domain, struct device *device,
               const struct timeline *timeline, struct mutex *growth, const clpool_config *config) {
    heap->domain = domain;
    heap->device = device;
    heap->timeline = timeline;
    heap->growth = growth;
    heap->budget = config->budget;
    heap->guard_bytes = config->debug & CLPOOL_DEBUG_GUARD ? CLPOOL_GUARD_BYTES : 0;
    heap->largest = smaller(device->info.max_buffer_bytes, CLASS_MOST_BYTES) - heap->guard_bytes;
    list_init(&heap->by_age);
    list_init(&heap->kept);
    list_init(&heap->retiring);
    list_init(&heap->all);
    for (size_t bin = 0; bin < BINS; bin++)
        list_init(&heap->bins[bin].cached);
}

static void lock(struct heap *heap) {
    spin_lock(&heap->domain->lock);
}

static void unlock(struct heap *heap) {
    spin_unlock(&heap->domain->lock);
}

static struct block *block_in_age(struct link *link) {
    return CONTAINER_OF(link, struct block, in_age);
}

void heap_enrol(struct heap *heap, struct block *block) {
    uintptr_t address = (uintptr_t)block->memory;
    block->identity = (struct range){.begin = address, .end = address + 1, .stamp = 1};
    range_tree_insert(&heap->by_identity, &block->identity);
    list_append(&heap->all, &block->in_heap);
}

static void release_memory(struct heap *heap, struct block *block) {
    for (; block->sub_count > 0; block->sub_count--)
        memory_release(heap->device, block->subs[block->sub_count - 1].memory, NULL);
    if (block->memory)
        memory_release(heap->device, block->memory, block->usage.mapped);
    block->memory = NULL;
}

static void free_record(struct block *block) {
    host_free(block->subs);
    host_free(block);
}

/* ---- Eviction: victims are chosen under the lock and released outside it ---- */

static void condemn(struct heap *heap, struct block *block, struct link *victims) {
    range_tree_remove(&heap->by_identity, &block->identity);
    list_remove(&block->in_heap);
    list_append(victims, &block->in_age);
}

static void condemn_retiring(struct heap *heap, struct link *victims) {
    for (struct link *link = heap->retiring.next, *next; link != &heap->retiring; link = next) {
        next = link->next;
        if (block_is_idle(heap, block_in_age(link))) {
            list_remove(link);
            condemn(heap, block_in_age(link), victims);
        }
    }
}

/* Picks idle blocks, oldest first, until at most `keep` bytes are cached. */
static void condemn_cached(struct heap *heap, struct link *age, uint64_t keep, struct link *victims) {
    for (struct link *link = age->next, *next; link != age && heap->accounts.cached > keep; link = next) {
        next = link->next;
        struct block *block = block_in_age(link);
        if (!block_is_idle(heap, block))
            continue;
        cache_remove(heap, block);
        heap->accounts.retiring += block->bytes;
        heap->accounts.evictions++;
        heap->bins[block->bin].evicted++;
        condemn(heap, block, victims);
    }
}

static void condemn_all_but(struct heap *heap, uint64_t keep, struct link *victims) {
    condemn_retiring(heap, victims);
    condemn_cached(heap, &heap->by_age, keep, victims);
    condemn_cached(heap, &heap->kept, keep, victims);
}

/* Takes the lock as held, and leaves it so. */
static void release_victims(struct heap *heap, struct link *victims) {
    if (list_is_empty(victims))
        return;
    unlock(heap);
    uint64_t freed = 0;
    for (struct link *link; (link = list_pop(victims));) {
        struct block *block = block_in_age(link);
        freed += block->adopted ? 0 : block->bytes;
        release_memory(heap, block);
        free_record(block);
    }
    lock(heap);
    heap->accounts.retiring -= freed;
    heap->accounts.reserved -= freed;
}

void heap_release_retiring(struct heap *heap) {
    struct link victims;
    list_init(&victims);
    condemn_retiring(heap, &victims);
    release_victims(heap, &victims);
}

/* How much may be cached if `coming` more bytes are to fit under `limit`. */
static uint64_t cache_room(const struct heap *heap, uint64_t limit, uint64_t coming) {
    uint64_t taken = heap->accounts.live + heap->creating + coming;
    return limit > taken ? limit - taken : 0;
}

static uint64_t soft_cap(const struct heap *heap, uint64_t coming) {
    uint64_t peak = larger(heap->recent_peak, heap->accounts.requested + coming);
    return larger(LEAST_CAP, 2 * peak) + heap->loop_allowance + heap->pipeline_allowance;
}

bool heap_is_untidy(const struct heap *heap) {
    bool over_cap = heap->accounts.cached > cache_room(heap, soft_cap(heap, 0), 0);
    return !heap->closed && (!list_is_empty(&heap->retiring) || (over_cap && !list_is_empty(&heap->by_age)));
}

void heap_tidy(struct heap *heap) {
    struct link victims;
    list_init(&victims);
    lock(heap);
    if (!heap->closed) {
        condemn_retiring(heap, &victims);
        condemn_cached(heap, &heap->by_age, cache_room(heap, soft_cap(heap, 0), 0), &victims);
        release_victims(heap, &victims);
    }
    unlock(heap);
}

void heap_trim(struct heap *heap, uint64_t keep_bytes) {
    struct link victims;
    list_init(&victims);
    lock(heap);
    condemn_all_but(heap, keep_bytes, &victims);
    heap->recent_peak = heap->accounts.requested;
    heap->pipeline_allowance = 0;
    heap->loop_allowance = heap->accounts.cached;
    for (size_t bin = 0; bin < BINS; bin++)
        heap->bins[bin].evicted = 0;
    release_victims(heap, &victims);
    unlock(heap);
}

/* ---- Creation ---- */

static void note_miss(struct heap *heap, struct bin *bin, uint64_t bytes) {
    uint64_t point = heap->history * 0x9E3779B97F4A7C15U;
    uint32_t *remembered = &heap->missed_at[(point >> 48) % MISS_MEMORY];
    uint32_t signature = (uint32_t)(point >> 16) | 1;
    if (bin->evicted && *remembered == signature) {
        bin->evicted--;
        heap->loop_allowance += bytes;
    }
    *remembered = signature;
}

/* The class's size, unless only the exact size fits the budget. */
static uint64_t size_to_create(const struct heap *heap, const struct request *request) {
    uint64_t exact = request_bytes(heap, request);
    if (request->format)
        return exact;
    uint64_t rounded = smaller(size_class_bytes(size_class_of(exact)), heap->largest + heap->guard_bytes);
    return rounded <= cache_room(heap, heap->budget, 0) ? rounded : exact;
}

static bool fits_budget(const struct heap *heap, uint64_t bytes) {
    return heap->accounts.reserved + heap->creating + bytes <= heap->budget;
}

/* Takes the lock as held, and leaves it so. The block is in no list of the cache. */
static clpool_status create(struct heap *heap, const struct request *request, uint64_t bytes,
                            struct block **made, clpool_error *error) {
    heap->creating += bytes;
    unlock(heap);
    struct block *block = host_alloc(sizeof *block);
    clpool_status status = !block ? FAIL_HOST_MEMORY(error, "a block's record")
                           : request->format
                               ? image_create(heap->device, request->format, &block->memory, error)
                               : buffer_create(heap->device, bytes, &block->memory, error);
    lock(heap);
    heap->creating -= bytes;
    if (status != CLPOOL_OK) {
        host_free(block);
        return status;
    }
    block->bytes = bytes;
    block->bin = cache_bin_of(heap, request);
    if (request->format)
        block->format = *request->format;
    heap_enrol(heap, block);
    heap->accounts.reserved += bytes;
    heap->accounts.peak_reserved = larger(heap->accounts.peak_reserved, heap->accounts.reserved);
    heap->accounts.misses++;
    heap->bins[block->bin].misses++;
    *made = block;
    return CLPOOL_OK;
}

static clpool_status refuse_over_budget(const struct heap *heap, uint64_t bytes, clpool_error *error) {
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY,
                "out of device memory: %" PRIu64 " bytes are wanted, and %" PRIu64
                " of the budget of %" PRIu64 " are live",
                bytes, heap->accounts.live + heap->creating, heap->budget);
}

static clpool_status refuse_for_now(clpool_error *error) {
    return FAIL(error, CLPOOL_WOULD_BLOCK, "work in flight still uses the memory that would make room");
}

/* The ladder's lower rungs: evict, try again, and see whether waiting could help. */
static clpool_status create_under_pressure(struct heap *heap, const struct request *request, uint64_t bytes,
                                           bool driver_refused, struct block **made, clpool_error *error) {
    if (bytes > cache_room(heap, heap->budget, 0))
        return refuse_over_budget(heap, bytes, error);
    struct link victims;
    list_init(&victims);
    condemn_all_but(heap, driver_refused ? 0 : cache_room(heap, heap->budget, bytes), &victims);
    release_victims(heap, &victims);
    if (fits_budget(heap, bytes)) {
        clpool_status status = create(heap, request, bytes, made, error);
        if (status != CLPOOL_ERROR_OUT_OF_MEMORY)
            return status;
        condemn_all_but(heap, 0, &victims);
        bool freed = !list_is_empty(&victims);
        release_victims(heap, &victims);
        if (freed && fits_budget(heap, bytes) &&
            (status = create(heap, request, bytes, made, error)) != CLPOOL_ERROR_OUT_OF_MEMORY)
            return status;
        if (heap->accounts.cached + heap->accounts.retiring == 0)
            return status;
    }
    return refuse_for_now(error);
}

static clpool_status climb_ladder(struct heap *heap, const struct request *request, struct block **block,
                                  clpool_error *error) {
    uint64_t bytes = size_to_create(heap, request);
    note_miss(heap, &heap->bins[cache_bin_of(heap, request)], bytes);
    if (timeline_is_idle(heap->timeline) && bytes <= cache_room(heap, heap->budget, 0)) {
        struct link victims;
        list_init(&victims);
        condemn_cached(heap, &heap->by_age, cache_room(heap, soft_cap(heap, request->bytes), bytes),
                       &victims);
        release_victims(heap, &victims);
    }
    bool asked_driver = fits_budget(heap, bytes);
    clpool_status status =
        asked_driver ? create(heap, request, bytes, block, error) : CLPOOL_ERROR_OUT_OF_MEMORY;
    if (status == CLPOOL_ERROR_OUT_OF_MEMORY) {
        if ((*block = cache_take_any(heap, request)))
            return CLPOOL_OK;
        status = create_under_pressure(heap, request, bytes, asked_driver, block, error);
    }
    if (status == CLPOOL_OK)
        cache_hand_out(heap, *block, request);
    return status;
}

static clpool_status check_size(const struct heap *heap, uint64_t bytes, clpool_error *error) {
    if (bytes <= heap->largest)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_LIMIT,
                "%" PRIu64 " bytes exceed the device's largest allocation, %" PRIu64, bytes, heap->largest);
}

clpool_status heap_grow(struct heap *heap, const struct request *request, struct block **block,
                        clpool_error *error) {
    TRY(check_size(heap, request->bytes, error));
    lock(heap);
    clpool_status status = climb_ladder(heap, request, block, error);
    unlock(heap);
    return status;
}

/* Moves up to `count` cached blocks that fit to the kept list, and counts them. */
static uint64_t keep_cached(struct heap *heap, const struct request *request, uint64_t count) {
    uint64_t found = 0;
    LIST_EACH(link, &heap->bins[cache_bin_of(heap, request)].cached) {
        struct block *block = CONTAINER_OF(link, struct block, in_bin);
        if (found < count && block->bytes >= request_bytes(heap, request)) {
            list_remove(&block->in_age);
            list_append(&heap->kept, &block->in_age);
            found++;
        }
    }
    return found;
}

clpool_status heap_reserve(struct heap *heap, uint64_t bytes, uint64_t count, clpool_error *error) {
    TRY(check_size(heap, bytes, error));
    struct request request = {.bytes = bytes};
    struct link victims;
    list_init(&victims);
    lock(heap);
    uint64_t each = size_to_create(heap, &request);
    uint64_t total = saturating_multiply(each, count);
    clpool_status status =
        total > cache_room(heap, heap->budget, 0) ? refuse_over_budget(heap, total, error) : CLPOOL_OK;
    uint64_t missing = status == CLPOOL_OK ? count - keep_cached(heap, &request, count) : 0;
    heap->loop_allowance = status == CLPOOL_OK ? larger(heap->loop_allowance, total) : heap->loop_allowance;
    for (; missing && status == CLPOOL_OK; missing--) {
        struct block *block;
        uint64_t keep = cache_room(heap, heap->budget, each);
        condemn_retiring(heap, &victims);
        condemn_cached(heap, &heap->by_age, keep, &victims);
        if (list_is_empty(&heap->by_age)) /* other reserves give way last; this one's blocks are the newest */
            condemn_cached(heap, &heap->kept, larger(keep, (count - missing) * each), &victims);
        release_victims(heap, &victims);
        if (!fits_budget(heap, each))
            status = refuse_for_now(error);
        else if ((status = create(heap, &request, each, &block, error)) == CLPOOL_OK)
            cache_insert(heap, block, &heap->kept);
    }
    unlock(heap);
    return status;
}

/* ---- The end ---- */

void heap_close(struct heap *heap, bool all) {
    lock(heap);
    heap->closed = true;
    struct accounts *accounts = &heap->accounts;
    accounts->reserved = accounts->live = accounts->cached = accounts->retiring = accounts->requested = 0;
    for (struct bin *bin = heap->bins; bin < heap->bins + BINS; bin++)
        bin->cached_count = bin->live_count = bin->waste = 0;
    unlock(heap);
    LIST_EACH(link, &heap->all) {
        struct block *block = CONTAINER_OF(link, struct block, in_heap);
        if (all || block->usage.readers_out + block->usage.writers_out == 0)
            release_memory(heap, block);
    }
}

void heap_destroy(struct heap *heap) {
    for (struct link *link; (link = list_pop(&heap->all));)
        free_record(CONTAINER_OF(link, struct block, in_heap));
}
