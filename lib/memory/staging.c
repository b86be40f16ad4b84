/* A large region has a slab to itself, and at most 9/8 of its pages are pinned for it. Small regions share
 * slabs, each of which is a small part of the budget.
 *
 * A region cannot move, so it holds its whole slab. A request is refused only if its pages exceed what the
 * budget has beside the slabs that callers hold. */
#include "lib/memory/staging.h"

#include "lib/base/host_alloc.h"
#include "lib/base/pages.h"
#include "lib/memory/arena.h"
#include "lib/memory/size_class.h"

#include <inttypes.h>

#define LEAST_LARGE_REGION (256 * KIB)

#define USUAL_SHARED_SLAB (2 * MIB)
#define MOST_SHARED_SLAB (32 * MIB)

/* A shared slab takes at most this share of the budget, and so does the excess of all dedicated slabs. */
enum { SLACK_SHARE = 32 };

_Static_assert((int)PINNED_ALIGNMENT == (int)ARENA_ALIGNMENT, "both kinds of slab align regions alike");

void staging_init(struct staging *staging, struct device *device, struct scratch *scratch, uint64_t budget) {
    *staging = (struct staging){.device = device, .scratch = scratch, .budget = budget};
    mutex_init(&staging->growth, RANK_GROWTH);
    mutex_init(&staging->lock, RANK_STAGING);
    for (size_t kind = 0; kind < STAGING_KINDS; kind++)
        list_init(&staging->used[kind]);
    staging_cache_init(&staging->cache);
}

void staging_destroy(struct staging *staging) {
    ASSERT(counter_read(&staging->reserved) == 0);
    mutex_destroy(&staging->growth);
    mutex_destroy(&staging->lock);
}

/* ---- Sizes ---- */

static uint64_t largest_slab(const struct staging *staging) {
    return smaller(staging->device->info.max_buffer_bytes, CLASS_MOST_BYTES);
}

/* Returns the size of the smallest slab for a region of `bytes`. */
static uint64_t pages_for(const struct staging *staging, uint64_t bytes) {
    return smaller(round_up(larger(1, bytes), system_page_bytes()), largest_slab(staging));
}

static uint64_t class_for(uint64_t pages) {
    return round_up(size_class_bytes(size_class_of(pages)), system_page_bytes());
}

static uint64_t slack_left(const struct staging *staging) {
    uint64_t share = staging->budget / SLACK_SHARE;
    return share - smaller(share, staging->excess_bytes);
}

/* Returns the size of the largest dedicated slab that a region of `pages` may have now. */
static uint64_t most_for(const struct staging *staging, uint64_t pages) {
    return smaller(pages + smaller(pages / 8, slack_left(staging)), largest_slab(staging));
}

/* Returns how much of its slab a region needs. */
static uint64_t share_of(const struct region *region) {
    return region->slab->kind == STAGING_SHARED ? arena_rounded(region->bytes)
                                                : pages_for(region->staging, region->bytes);
}

static uint64_t excess_of(const struct region *region) {
    const struct staging_slab *slab = region->slab;
    return slab->kind == STAGING_SHARED ? 0 : slab->pinned.bytes - share_of(region);
}

static uint64_t used_bytes(const struct staging *staging) {
    return staging->used_bytes[STAGING_DEDICATED] + staging->used_bytes[STAGING_SHARED];
}

/* ---- A region's life ---- */

/* Gives the region a place in a slab that is in use or cached, if that has room. */
static bool place(struct staging *staging, struct staging_slab *slab, struct region *region) {
    ASSERT_HELD(RANK_STAGING);
    region->address = staging_slab_take(slab, region->bytes);
    if (!region->address)
        return false;
    region->slab = slab;
    if (slab->region_count == 1) {
        staging_cache_remove(&staging->cache, slab);
        list_append(&staging->used[slab->kind], &slab->link);
        staging->used_bytes[slab->kind] += slab->pinned.bytes;
        staging_cache_note_use(&staging->cache, staging->used_bytes[STAGING_DEDICATED]);
    }
    if (slab->owned_count++ == 0)
        staging->held_bytes += slab->pinned.bytes;
    slab->owned_bytes += share_of(region);
    staging->owned_bytes += region->bytes;
    staging->excess_bytes += excess_of(region);
    counter_add(&staging->live, region->bytes);
    return true;
}

static void disown(struct staging *staging, struct region *region) {
    ASSERT_HELD(RANK_STAGING);
    struct staging_slab *slab = region->slab;
    ASSERT(region->is_owned && slab->owned_count > 0);
    region->is_owned = false;
    if (--slab->owned_count == 0)
        staging->held_bytes -= slab->pinned.bytes;
    slab->owned_bytes -= share_of(region);
    staging->owned_bytes -= region->bytes;
    staging->excess_bytes -= excess_of(region);
}

static void vacate(struct staging *staging, struct region *region) {
    ASSERT_HELD(RANK_STAGING);
    ASSERT(!region->is_owned);
    struct staging_slab *slab = region->slab;
    staging_slab_give(slab, region->address);
    counter_subtract(&staging->live, region->bytes);
    scratch_give(staging->scratch, region);
    if (slab->region_count > 0)
        return;
    list_remove(&slab->link);
    staging->used_bytes[slab->kind] -= slab->pinned.bytes;
    staging_cache_add(&staging->cache, slab);
}

void region_release(struct region *region) {
    struct staging *staging = region->staging;
    if (atomic_fetch_sub(&region->references, 1) > 1)
        return;
    if (!region->slab) {
        atomic_fetch_sub(&staging->unpinned, region->bytes);
        host_free(region);
        return;
    }
    mutex_lock(&staging->lock);
    vacate(staging, region);
    mutex_unlock(&staging->lock);
}

void region_disown(struct region *region) {
    struct staging *staging = region->staging;
    if (!region->slab) {
        region_release(region);
        return;
    }
    mutex_lock(&staging->lock);
    disown(staging, region);
    if (atomic_fetch_sub(&region->references, 1) == 1)
        vacate(staging, region);
    mutex_unlock(&staging->lock);
}

/* ---- Serving from what is pinned ---- */

/* Regions go to the last slab until it is full, which lets the others drain. */
static bool carve(struct staging *staging, struct region *region) {
    struct link *used = &staging->used[STAGING_SHARED];
    for (struct link *link = used->previous; link != used; link = link->previous) {
        if (place(staging, staging_slab_at(link), region)) {
            /* Turning the list round puts this slab last, and those that have just refused first. */
            list_remove(used);
            list_append(link->next, used);
            return true;
        }
    }
    struct link *cached = &staging->cache.slabs[STAGING_SHARED];
    for (struct link *link = cached->previous; link != cached; link = link->previous)
        if (place(staging, staging_slab_at(link), region))
            return true;
    return false;
}

/* The closer fits come first, so that each size of a loop keeps finding its own slab. */
static bool reuse_dedicated(struct staging *staging, struct region *region) {
    uint64_t pages = pages_for(staging, region->bytes);
    uint64_t most = most_for(staging, pages);
    const uint64_t bounds[] = {pages, smaller(class_for(pages), most), most};
    struct staging_slab *slab = NULL;
    for (size_t i = 0; i < COUNT_OF(bounds) && !slab; i++)
        slab = staging_cache_find(&staging->cache, pages, bounds[i]);
    return slab && place(staging, slab, region);
}

static bool serve(struct staging *staging, struct region *region) {
    return (region->bytes < LEAST_LARGE_REGION && carve(staging, region)) || reuse_dedicated(staging, region);
}

/* ---- Refusing ---- */

/* Whether the gaps will be long enough shows only once they are free. */
static bool work_holds_room_in_shared_slab(const struct staging *staging, uint64_t bytes) {
    LIST_EACH(link, &staging->used[STAGING_SHARED]) {
        const struct staging_slab *slab = staging_slab_at(link);
        if (slab->region_count > slab->owned_count &&
            slab->pinned.bytes - slab->owned_bytes >= arena_rounded(bytes))
            return true;
    }
    return false;
}

static clpool_status wait_for_work(clpool_error *error) {
    return FAIL(error, CLPOOL_WOULD_BLOCK, "work in flight still holds the regions that will make room");
}

static clpool_status refuse(const struct staging *staging, uint64_t bytes, clpool_error *error) {
    ASSERT_HELD(RANK_STAGING);
    if (pages_for(staging, bytes) <= staging->budget - staging->held_bytes ||
        (bytes < LEAST_LARGE_REGION && work_holds_room_in_shared_slab(staging, bytes)))
        return wait_for_work(error);
    uint64_t live = counter_read(&staging->live);
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY,
                "out of staging memory: %" PRIu64 " bytes are wanted; of the staging budget of %" PRIu64
                ", %" PRIu64 " are held, %" PRIu64 " in flight, %" PRIu64
                " lost to rounding and to gaps in slabs, and %" PRIu64 " cached",
                bytes, staging->budget, staging->owned_bytes, live - staging->owned_bytes,
                used_bytes(staging) - live, counter_read(&staging->cache.bytes));
}

/* ---- Growing ---- */

struct slab_plan {
    enum staging_kind kind;
    uint64_t bytes;
};

/* Returns a power of two, or 0 if there is no room for one. Slabs grow with their total, so they stay few. */
static uint64_t shared_slab_bytes(const struct staging *staging, uint64_t room) {
    uint64_t least = 16 * arena_page_bytes(); /* This has room for a run of any small class. */
    uint64_t wanted = larger(USUAL_SHARED_SLAB, staging->used_bytes[STAGING_SHARED] / 4);
    uint64_t share = larger(least, staging->budget / SLACK_SHARE);
    uint64_t most = smaller(smaller(wanted, share), smaller(room, largest_slab(staging) / 2));
    return most < least ? 0 : smaller((uint64_t)1 << (bit_length(most) - 1), MOST_SHARED_SLAB);
}

/* A cached slab that is only just too small shows that sizes vary. The new one then suits its whole class. */
static uint64_t dedicated_slab_bytes(const struct staging *staging, uint64_t pages, uint64_t room) {
    bool sizes_vary = staging_cache_find(&staging->cache, pages - pages / CLASS_STEPS, pages - 1) != NULL;
    uint64_t rounded = class_for(pages);
    return sizes_vary && rounded <= smaller(room, most_for(staging, pages)) ? rounded : pages;
}

static struct slab_plan plan_slab(const struct staging *staging, uint64_t bytes, uint64_t room) {
    uint64_t shared_bytes = shared_slab_bytes(staging, room);
    if (bytes < LEAST_LARGE_REGION && arena_rounded(bytes) <= shared_bytes / 4)
        return (struct slab_plan){STAGING_SHARED, shared_bytes};
    return (struct slab_plan){STAGING_DEDICATED,
                              dedicated_slab_bytes(staging, pages_for(staging, bytes), room)};
}

/* Drops the staging lock, which the caller holds, and unpins the slabs. */
static void unlock_and_unpin(struct staging *staging, struct link *victims) {
    ASSERT_HELD(RANK_GROWTH);
    LIST_EACH(link, victims) {
        counter_subtract(&staging->reserved, staging_slab_at(link)->pinned.bytes);
    }
    mutex_unlock(&staging->lock);
    for (struct link *link; (link = list_pop(victims));)
        staging_slab_destroy(staging->device, staging_slab_at(link));
}

/* Evicts what the new slab needs, pins it and places the region there. It drops the staging lock. */
static clpool_status add_slab(struct staging *staging, struct slab_plan plan, uint64_t keep_bytes,
                              struct region *region, clpool_error *error) {
    struct link victims;
    list_init(&victims);
    staging_cache_shrink(&staging->cache, keep_bytes, &victims);
    if (plan.kind == STAGING_DEDICATED)
        staging_cache_note_miss(&staging->cache, region->bytes, plan.bytes, staging->used_bytes[plan.kind],
                                &victims);
    unlock_and_unpin(staging, &victims);
    struct staging_slab *slab;
    clpool_status status = staging_slab_create(staging->device, plan.kind, plan.bytes, &slab, error);
    mutex_lock(&staging->lock);
    TRY(status);
    slab->asked_bytes = region->bytes;
    counter_add(&staging->reserved, plan.bytes);
    staging_cache_add(&staging->cache, slab);
    return place(staging, slab, region) ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "a staging slab's arena");
}

/* The system has refused a slab that the budget allows. So this empties the cache and asks for less. */
static clpool_status add_least_slab(struct staging *staging, struct region *region, clpool_error *error) {
    if (serve(staging, region))
        return CLPOOL_OK;
    uint64_t pages = pages_for(staging, region->bytes);
    bool work_holds_enough = used_bytes(staging) - staging->held_bytes >= pages;
    if (pages > staging->budget - used_bytes(staging))
        return refuse(staging, region->bytes, error);
    clpool_status status = add_slab(staging, (struct slab_plan){STAGING_DEDICATED, pages}, 0, region, error);
    return status == CLPOOL_ERROR_OUT_OF_MEMORY && work_holds_enough ? wait_for_work(error) : status;
}

/* Where sizes keep changing, a new slab would only evict another, so a larger one serves as far as the slack
 * allows. */
static bool reuse_oversized(struct staging *staging, struct region *region) {
    uint64_t pages = pages_for(staging, region->bytes);
    uint64_t most = pages + slack_left(staging);
    struct staging_slab *slab = NULL;
    if (region->bytes < LEAST_LARGE_REGION ||
        staging->used_bytes[STAGING_DEDICATED] + staging->cache.dedicated_bytes + pages <=
            staging->cache.limit)
        return false;
    for (uint64_t bound = pages; !slab && bound < most; bound *= 2)
        slab = staging_cache_find(&staging->cache, pages, smaller(2 * bound, most));
    return slab && place(staging, slab, region);
}

static clpool_status grow(struct staging *staging, struct region *region, clpool_error *error) {
    ASSERT_HELD(RANK_GROWTH);
    ASSERT_HELD(RANK_STAGING);
    if (serve(staging, region) || reuse_oversized(staging, region))
        return CLPOOL_OK;
    uint64_t room = staging->budget - used_bytes(staging);
    struct slab_plan plan = plan_slab(staging, region->bytes, room);
    if (plan.bytes > room)
        return refuse(staging, region->bytes, error);
    clpool_status status = add_slab(staging, plan, room - plan.bytes, region, error);
    return status == CLPOOL_ERROR_OUT_OF_MEMORY ? add_least_slab(staging, region, error) : status;
}

/* ---- Taking ---- */

static clpool_status find_place(struct staging *staging, struct region *region, clpool_error *error) {
    mutex_lock(&staging->lock);
    bool is_served = serve(staging, region);
    mutex_unlock(&staging->lock);
    if (is_served)
        return CLPOOL_OK;
    mutex_lock(&staging->growth);
    mutex_lock(&staging->lock);
    clpool_status status = grow(staging, region, error);
    mutex_unlock(&staging->lock);
    mutex_unlock(&staging->growth);
    return status;
}

clpool_status staging_take(struct staging *staging, uint64_t bytes, struct region **taken,
                           clpool_error *error) {
    if (bytes > largest_slab(staging))
        return FAIL(error, CLPOOL_ERROR_LIMIT,
                    "a slab for %" PRIu64 " bytes would exceed the device's largest allocation, %" PRIu64,
                    bytes, largest_slab(staging));
    struct region *region = scratch_take(staging->scratch, sizeof *region);
    if (!region)
        return FAIL_HOST_MEMORY(error, "a staging region's record");
    *region = (struct region){.bytes = bytes, .staging = staging, .references = 1, .is_owned = true};
    clpool_status status = find_place(staging, region, error);
    if (status == CLPOOL_OK)
        *taken = region;
    else
        scratch_give(staging->scratch, region);
    return status;
}

clpool_status staging_take_unpinned(struct staging *staging, uint64_t bytes, struct region **taken,
                                    clpool_error *error) {
    struct region *region = host_alloc(sizeof *region + bytes);
    if (!region)
        return FAIL_HOST_MEMORY(error, "a buffer that is being moved");
    *region =
        (struct region){.address = (char *)(region + 1), .bytes = bytes, .staging = staging, .references = 1};
    atomic_fetch_add(&staging->unpinned, bytes);
    *taken = region;
    return CLPOOL_OK;
}

/* ---- Giving back ---- */

void staging_trim(struct staging *staging) {
    struct link victims;
    list_init(&victims);
    mutex_lock(&staging->growth);
    mutex_lock(&staging->lock);
    staging_cache_shrink(&staging->cache, 0, &victims);
    staging_cache_forget_peak(&staging->cache, staging->used_bytes[STAGING_DEDICATED]);
    unlock_and_unpin(staging, &victims);
    mutex_unlock(&staging->growth);
}

bool staging_age(struct staging *staging, bool may_unpin) {
    if (!mutex_try_lock(&staging->growth))
        return staging_has_cache(staging);
    struct link victims;
    list_init(&victims);
    mutex_lock(&staging->lock);
    staging->cache.ticks++;
    if (may_unpin)
        staging_cache_evict_aged(&staging->cache, &victims);
    if (!list_is_empty(&victims))
        staging_cache_forget_peak(&staging->cache, staging->used_bytes[STAGING_DEDICATED]);
    unlock_and_unpin(staging, &victims);
    mutex_unlock(&staging->growth);
    return staging_has_cache(staging);
}

/* ---- The audit ---- */

static void audit_used_slabs(const struct staging *staging, struct audit *audit) {
    uint64_t held = 0;
    uint64_t owned = 0;
    uint64_t excess = 0;
    for (size_t kind = 0; kind < STAGING_KINDS; kind++) {
        uint64_t used = 0;
        LIST_EACH(link, &staging->used[kind]) {
            const struct staging_slab *slab = staging_slab_at(link);
            audit_require(audit,
                          slab->kind == kind && slab->region_count >= larger(1, slab->owned_count) &&
                              (kind == STAGING_SHARED || slab->region_count == 1),
                          "a staging slab in use has regions, and only one unless it is shared");
            used += slab->pinned.bytes;
            held += slab->owned_count ? slab->pinned.bytes : 0;
            owned += slab->owned_bytes;
            if (kind == STAGING_DEDICATED && slab->owned_count)
                excess += slab->pinned.bytes - slab->owned_bytes;
        }
        audit_require(audit, used == staging->used_bytes[kind],
                      "the staging slabs in use add up to their count");
    }
    audit_require(audit,
                  held == staging->held_bytes && staging->owned_bytes <= owned && owned <= held &&
                      excess == staging->excess_bytes,
                  "what callers hold of the staging slabs adds up to its counts");
}

void staging_audit(struct staging *staging, struct audit *audit) {
    mutex_lock(&staging->lock);
    uint64_t live = counter_read(&staging->live);
    uint64_t reserved = counter_read(&staging->reserved);
    audit_used_slabs(staging, audit);
    staging_cache_audit(&staging->cache, audit);
    audit_require(audit, reserved == used_bytes(staging) + counter_read(&staging->cache.bytes),
                  "reserved staging memory is in use or cached");
    audit_require(audit, staging->owned_bytes <= live && live <= used_bytes(staging),
                  "staging regions lie within the slabs in use");
    audit_require(audit, reserved <= staging->budget, "staging slabs stay within their budget");
    mutex_unlock(&staging->lock);
}
