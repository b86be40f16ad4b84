/* Creating and evicting blocks.
 *
 * Beside the budget there is a soft cap, twice the peak of requested bytes, enforced only while the device is
 * idle, because releasing a cl_mem stalls every thread on NVIDIA. A loop whose phases use different sizes
 * needs more than that. It shows itself by missing an evicted class at a point in its sequence of requests
 * where it has missed before, which a random load does not do; each such miss raises the cap by its block. */
#include "lib/base/host_alloc.h"
#include "lib/memory/bins.h"

#include <inttypes.h>

#define LEAST_CAP (32 * MIB)

void block_cache_init(struct block_cache *cache, struct spin *lock, struct event_count *wake,
                      struct device *device, const struct activity *activity, const clpool_config *config) {
    cache->lock = lock;
    cache->wake = wake;
    cache->device = device;
    cache->activity = activity;
    mutex_init(&cache->sub_buffer_lock, RANK_GROWTH);
    cache->budget = config->budget;
    cache->guard_bytes = config->debug & CLPOOL_DEBUG_GUARD ? CLPOOL_GUARD_BYTES : 0;
    cache->largest = smaller(device->info.max_buffer_bytes, CLASS_MOST_BYTES) - cache->guard_bytes;
    list_init(&cache->by_age);
    list_init(&cache->kept);
    list_init(&cache->retiring);
    list_init(&cache->all);
    for (size_t bin = 0; bin < BINS; bin++)
        list_init(&cache->bins[bin].cached);
}

static void lock(struct block_cache *cache) {
    spin_lock(cache->lock);
}

static void unlock(struct block_cache *cache) {
    spin_unlock(cache->lock);
}

static struct block *block_in_age(struct link *link) {
    return CONTAINER_OF(link, struct block, in_age);
}

void block_register(struct block_cache *cache, struct block *block) {
    ASSERT_HELD(RANK_POOL);
    uintptr_t address = (uintptr_t)block->memory;
    hazards_init(&block->hazards);
    block->identity = (struct range){.begin = address, .end = address + 1, .stamp = 1};
    range_tree_insert(&cache->by_identity, &block->identity);
    list_append(&cache->all, &block->in_all);
}

static void release_memory(struct block_cache *cache, struct block *block) {
    for (; block->sub_count > 0; block->sub_count--)
        memory_release(cache->device, block->subs[block->sub_count - 1].memory, NULL);
    if (block->memory)
        memory_release(cache->device, block->memory, block->mapped);
    block->memory = NULL;
}

static void free_record(struct block *block) {
    hazards_destroy(&block->hazards);
    host_free(block->subs);
    host_free(block);
}

/* ---- Eviction: victims are chosen under the lock and released outside it ---- */

static void add_victim(struct block_cache *cache, struct block *block, struct link *victims) {
    ASSERT(block->references == 0 && block_is_idle(block));
    range_tree_remove(&cache->by_identity, &block->identity);
    list_remove(&block->in_all);
    list_append(victims, &block->in_age);
}

static void choose_retiring(struct block_cache *cache, struct link *victims) {
    for (struct link *link = cache->retiring.next, *next; link != &cache->retiring; link = next) {
        next = link->next;
        if (block_is_idle(block_in_age(link))) {
            list_remove(link);
            add_victim(cache, block_in_age(link), victims);
        }
    }
}

/* Picks idle blocks, oldest first, until at most `keep` bytes are cached. */
static void choose_cached(struct block_cache *cache, struct link *age, uint64_t keep, struct link *victims) {
    for (struct link *link = age->next, *next; link != age && cache->accounts.cached > keep; link = next) {
        next = link->next;
        struct block *block = block_in_age(link);
        if (!block_is_idle(block))
            continue;
        bin_remove(cache, block);
        cache->accounts.retiring += block->bytes;
        cache->accounts.evictions++;
        cache->bins[block->bin].evicted++;
        add_victim(cache, block, victims);
    }
}

static void choose_all_but(struct block_cache *cache, uint64_t keep, struct link *victims) {
    choose_retiring(cache, victims);
    choose_cached(cache, &cache->by_age, keep, victims);
    choose_cached(cache, &cache->kept, keep, victims);
}

/* Drops the lock meanwhile. */
static void release_victims(struct block_cache *cache, struct link *victims) {
    if (list_is_empty(victims))
        return;
    unlock(cache);
    uint64_t freed = 0;
    for (struct link *link; (link = list_pop(victims));) {
        struct block *block = block_in_age(link);
        freed += block->adopted ? 0 : block->bytes;
        release_memory(cache, block);
        free_record(block);
    }
    lock(cache);
    ASSERT(freed <= cache->accounts.retiring);
    cache->accounts.retiring -= freed;
    cache->accounts.reserved -= freed;
}

void blocks_release_retiring(struct block_cache *cache) {
    struct link victims;
    list_init(&victims);
    choose_retiring(cache, &victims);
    release_victims(cache, &victims);
}

/* How much may be cached if `coming` more bytes are to fit under `limit`. */
static uint64_t cache_room(const struct block_cache *cache, uint64_t limit, uint64_t coming) {
    uint64_t taken = cache->accounts.live + cache->creating + coming;
    return limit > taken ? limit - taken : 0;
}

static uint64_t soft_cap(const struct block_cache *cache, uint64_t coming) {
    uint64_t peak = larger(cache->recent_peak, cache->accounts.requested + coming);
    return larger(LEAST_CAP, 2 * peak) + cache->loop_allowance + cache->pipeline_allowance;
}

bool block_cache_has_excess(const struct block_cache *cache) {
    bool over_cap = cache->accounts.cached > cache_room(cache, soft_cap(cache, 0), 0);
    return !cache->closed &&
           (!list_is_empty(&cache->retiring) || (over_cap && !list_is_empty(&cache->by_age)));
}

void block_cache_trim_excess(struct block_cache *cache) {
    struct link victims;
    list_init(&victims);
    lock(cache);
    if (!cache->closed) {
        choose_retiring(cache, &victims);
        choose_cached(cache, &cache->by_age, cache_room(cache, soft_cap(cache, 0), 0), &victims);
        release_victims(cache, &victims);
    }
    unlock(cache);
}

void block_cache_trim(struct block_cache *cache, uint64_t keep_bytes) {
    struct link victims;
    list_init(&victims);
    lock(cache);
    choose_all_but(cache, keep_bytes, &victims);
    cache->recent_peak = cache->accounts.requested;
    cache->pipeline_allowance = 0;
    cache->loop_allowance = cache->accounts.cached;
    for (size_t bin = 0; bin < BINS; bin++)
        cache->bins[bin].evicted = 0;
    release_victims(cache, &victims);
    unlock(cache);
}

/* ---- Creation ---- */

static void note_miss(struct block_cache *cache, struct bin *bin, uint64_t bytes) {
    uint64_t point = cache->history * 0x9E3779B97F4A7C15U;
    uint32_t *remembered = &cache->missed_at[(point >> 48) % MISS_MEMORY];
    uint32_t signature = (uint32_t)(point >> 16) | 1;
    if (bin->evicted && *remembered == signature) {
        bin->evicted--;
        cache->loop_allowance += bytes;
    }
    *remembered = signature;
}

/* Returns the class's size, unless only the exact size fits the budget. */
static uint64_t size_to_create(const struct block_cache *cache, const struct block_request *request) {
    uint64_t exact = request_bytes(cache, request);
    if (request->format)
        return exact;
    uint64_t rounded = smaller(size_class_bytes(size_class_of(exact)), cache->largest + cache->guard_bytes);
    return rounded <= cache_room(cache, cache->budget, 0) ? rounded : exact;
}

static bool fits_budget(const struct block_cache *cache, uint64_t bytes) {
    return cache->accounts.reserved + cache->creating + bytes <= cache->budget;
}

/* Drops the lock meanwhile. The new block is neither cached nor handed out. */
static clpool_status create(struct block_cache *cache, const struct block_request *request, uint64_t bytes,
                            struct block **made, clpool_error *error) {
    ASSERT(fits_budget(cache, bytes));
    cache->creating += bytes;
    unlock(cache);
    struct block *block = host_alloc(sizeof *block);
    clpool_status status = !block ? FAIL_HOST_MEMORY(error, "a block's record")
                           : request->format
                               ? memory_create_image(cache->device, request->format, &block->memory, error)
                               : memory_create_buffer(cache->device, bytes, &block->memory, error);
    lock(cache);
    cache->creating -= bytes;
    if (status != CLPOOL_OK) {
        host_free(block);
        return status;
    }
    block->bytes = bytes;
    block->bin = bin_of(cache, request);
    if (request->format)
        block->format = *request->format;
    block_register(cache, block);
    cache->accounts.reserved += bytes;
    cache->accounts.peak_reserved = larger(cache->accounts.peak_reserved, cache->accounts.reserved);
    cache->accounts.misses++;
    cache->bins[block->bin].misses++;
    *made = block;
    return CLPOOL_OK;
}

static clpool_status refuse_over_budget(const struct block_cache *cache, uint64_t bytes,
                                        clpool_error *error) {
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY,
                "out of device memory: %" PRIu64 " bytes are wanted, and %" PRIu64
                " of the budget of %" PRIu64 " are live",
                bytes, cache->accounts.live + cache->creating, cache->budget);
}

static clpool_status refuse_for_now(clpool_error *error) {
    return FAIL(error, CLPOOL_WOULD_BLOCK, "work in flight still uses the memory that would make room");
}

/* The out-of-memory fallback evicts, tries again, and then sees whether waiting could help. */
static clpool_status create_under_pressure(struct block_cache *cache, const struct block_request *request,
                                           uint64_t bytes, bool driver_refused, struct block **made,
                                           clpool_error *error) {
    if (bytes > cache_room(cache, cache->budget, 0))
        return refuse_over_budget(cache, bytes, error);
    struct link victims;
    list_init(&victims);
    choose_all_but(cache, driver_refused ? 0 : cache_room(cache, cache->budget, bytes), &victims);
    release_victims(cache, &victims);
    if (fits_budget(cache, bytes)) {
        clpool_status status = create(cache, request, bytes, made, error);
        if (status != CLPOOL_ERROR_OUT_OF_MEMORY)
            return status;
        choose_all_but(cache, 0, &victims);
        bool freed = !list_is_empty(&victims);
        release_victims(cache, &victims);
        if (freed && fits_budget(cache, bytes) &&
            (status = create(cache, request, bytes, made, error)) != CLPOOL_ERROR_OUT_OF_MEMORY)
            return status;
        if (cache->accounts.cached + cache->accounts.retiring == 0)
            return status;
    }
    return refuse_for_now(error);
}

static clpool_status grow(struct block_cache *cache, const struct block_request *request,
                          struct block **block, clpool_error *error) {
    uint64_t bytes = size_to_create(cache, request);
    note_miss(cache, &cache->bins[bin_of(cache, request)], bytes);
    if (activity_is_idle(cache->activity) && bytes <= cache_room(cache, cache->budget, 0)) {
        struct link victims;
        list_init(&victims);
        choose_cached(cache, &cache->by_age, cache_room(cache, soft_cap(cache, request->bytes), bytes),
                      &victims);
        release_victims(cache, &victims);
    }
    bool asked_driver = fits_budget(cache, bytes);
    clpool_status status =
        asked_driver ? create(cache, request, bytes, block, error) : CLPOOL_ERROR_OUT_OF_MEMORY;
    if (status == CLPOOL_ERROR_OUT_OF_MEMORY) {
        if ((*block = bins_take_any(cache, request)))
            return CLPOOL_OK;
        status = create_under_pressure(cache, request, bytes, asked_driver, block, error);
    }
    if (status == CLPOOL_OK)
        block_hand_out(cache, *block, request);
    return status;
}

static clpool_status check_size(const struct block_cache *cache, uint64_t bytes, clpool_error *error) {
    if (bytes <= cache->largest)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_LIMIT,
                "%" PRIu64 " bytes exceed the device's largest allocation, %" PRIu64, bytes, cache->largest);
}

clpool_status block_cache_grow(struct block_cache *cache, const struct block_request *request,
                               struct block **block, clpool_error *error) {
    TRY(check_size(cache, request->bytes, error));
    lock(cache);
    clpool_status status = grow(cache, request, block, error);
    unlock(cache);
    return status;
}

/* Moves up to `count` cached blocks that fit to the kept list, and counts them. */
static uint64_t keep_cached(struct block_cache *cache, const struct block_request *request, uint64_t count) {
    uint64_t found = 0;
    LIST_EACH(link, &cache->bins[bin_of(cache, request)].cached) {
        struct block *block = CONTAINER_OF(link, struct block, in_bin);
        if (found < count && block->bytes >= request_bytes(cache, request)) {
            list_remove(&block->in_age);
            list_append(&cache->kept, &block->in_age);
            found++;
        }
    }
    return found;
}

clpool_status block_cache_reserve(struct block_cache *cache, uint64_t bytes, uint64_t count,
                                  clpool_error *error) {
    TRY(check_size(cache, bytes, error));
    struct block_request request = {.bytes = bytes};
    struct link victims;
    list_init(&victims);
    lock(cache);
    uint64_t each = size_to_create(cache, &request);
    uint64_t total = saturating_multiply(each, count);
    clpool_status status =
        total > cache_room(cache, cache->budget, 0) ? refuse_over_budget(cache, total, error) : CLPOOL_OK;
    uint64_t missing = status == CLPOOL_OK ? count - keep_cached(cache, &request, count) : 0;
    cache->loop_allowance =
        status == CLPOOL_OK ? larger(cache->loop_allowance, total) : cache->loop_allowance;
    for (; missing && status == CLPOOL_OK; missing--) {
        struct block *block;
        uint64_t keep = cache_room(cache, cache->budget, each);
        choose_retiring(cache, &victims);
        choose_cached(cache, &cache->by_age, keep, &victims);
        /* Other reserves give way last. This one's blocks are the newest, and so are spared. */
        if (list_is_empty(&cache->by_age))
            choose_cached(cache, &cache->kept, larger(keep, (count - missing) * each), &victims);
        release_victims(cache, &victims);
        if (!fits_budget(cache, each))
            status = refuse_for_now(error);
        else if ((status = create(cache, &request, each, &block, error)) == CLPOOL_OK)
            bin_insert(cache, block, &cache->kept);
    }
    unlock(cache);
    return status;
}

/* ---- The end ---- */

void block_cache_close(struct block_cache *cache, bool all) {
    lock(cache);
    cache->closed = true;
    struct accounts *accounts = &cache->accounts;
    accounts->reserved = accounts->live = accounts->cached = accounts->retiring = accounts->requested = 0;
    for (struct bin *bin = cache->bins; bin < cache->bins + BINS; bin++)
        bin->cached_count = bin->live_count = bin->waste = 0;
    unlock(cache);
    LIST_EACH(link, &cache->all) {
        struct block *block = CONTAINER_OF(link, struct block, in_all);
        if (all || !block_is_leased(block))
            release_memory(cache, block);
    }
}

void block_cache_destroy(struct block_cache *cache) {
    for (struct link *link; (link = list_pop(&cache->all));)
        free_record(CONTAINER_OF(link, struct block, in_all));
    mutex_destroy(&cache->sub_buffer_lock);
}
