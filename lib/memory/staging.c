/* Pinning costs about a millisecond a call and a millisecond a mebibyte, so slabs start small and double. */
#include "lib/memory/staging.h"

#include "lib/base/host_alloc.h"
#include "lib/memory/arena.h"

#include <inttypes.h>
#include <unistd.h>

#define LEAST_SLAB (64 * KIB) /* This has room for a run of any small class. */
#define FIRST_SLAB (2 * MIB)
#define FULL_SLAB (128 * MIB)

struct staging_slab {
    struct link link;
    struct pinned pinned;
    struct arena *arena;
    uint64_t bytes;
    uint64_t region_count; /* The staging lock guards this. */
};

void staging_init(struct staging *staging, struct device *device, struct scratch *scratch, uint64_t budget) {
    staging->device = device;
    staging->scratch = scratch;
    staging->budget = budget;
    mutex_init(&staging->growth, RANK_GROWTH);
    mutex_init(&staging->lock, RANK_STAGING);
    list_init(&staging->slabs);
}

void staging_destroy(struct staging *staging) {
    ASSERT(list_is_empty(&staging->slabs));
    mutex_destroy(&staging->growth);
    mutex_destroy(&staging->lock);
}

static bool carve_from(struct staging *staging, struct staging_slab *slab, struct region *region) {
    ASSERT_HELD(RANK_STAGING);
    region->address = region->bytes <= slab->bytes ? arena_take(slab->arena, region->bytes) : NULL;
    if (!region->address)
        return false;
    region->slab = slab;
    slab->region_count++;
    counter_add(&staging->live, region->bytes);
    return true;
}

static bool carve(struct staging *staging, struct region *region) {
    bool carved = false;
    mutex_lock(&staging->lock);
    for (struct link *link = staging->slabs.next; link != &staging->slabs && !carved; link = link->next)
        carved = carve_from(staging, CONTAINER_OF(link, struct staging_slab, link), region);
    mutex_unlock(&staging->lock);
    return carved;
}

static void destroy_slab(struct staging *staging, struct staging_slab *slab) {
    if (slab->arena)
        arena_destroy(slab->arena);
    if (slab->pinned.memory)
        pinned_release(staging->device, &slab->pinned);
    host_free(slab);
}

static void unpin_empty_slabs(struct staging *staging) {
    struct link empty;
    list_init(&empty);
    mutex_lock(&staging->lock);
    for (struct link *link = staging->slabs.next, *next; link != &staging->slabs; link = next) {
        next = link->next;
        struct staging_slab *slab = CONTAINER_OF(link, struct staging_slab, link);
        if (slab->region_count == 0) {
            list_remove(link);
            list_append(&empty, link);
            counter_subtract(&staging->reserved, slab->bytes);
        }
    }
    mutex_unlock(&staging->lock);
    for (struct link *link; (link = list_pop(&empty));)
        destroy_slab(staging, CONTAINER_OF(link, struct staging_slab, link));
}

void staging_trim(struct staging *staging) {
    mutex_lock(&staging->growth);
    unpin_empty_slabs(staging);
    mutex_unlock(&staging->growth);
}

static uint64_t page_bytes(void) {
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

static clpool_status add_slab(struct staging *staging, uint64_t bytes, struct region *region,
                              clpool_error *error) {
    struct staging_slab *slab = host_alloc(sizeof *slab);
    if (!slab)
        return FAIL_HOST_MEMORY(error, "a staging slab");
    slab->bytes = bytes;
    /* jemalloc needs whole pages, and drivers promise only the device's alignment. */
    clpool_status status = pinned_create(staging->device, bytes + page_bytes(), &slab->pinned, error);
    if (status == CLPOOL_OK)
        slab->arena = arena_create((void *)round_up((uintptr_t)slab->pinned.address, page_bytes()), bytes);
    mutex_lock(&staging->lock);
    bool carved = slab->arena && carve_from(staging, slab, region);
    if (carved) {
        list_append(&staging->slabs, &slab->link);
        counter_add(&staging->reserved, bytes);
    }
    mutex_unlock(&staging->lock);
    if (carved)
        return CLPOOL_OK;
    destroy_slab(staging, slab);
    return status != CLPOOL_OK ? status : FAIL_HOST_MEMORY(error, "a staging slab's arena");
}

/* Returns a power of two where the budget allows one, or else just what is needed, or else 0. */
static uint64_t next_slab_bytes(const struct staging *staging, uint64_t needed) {
    uint64_t reserved = counter_read(&staging->reserved);
    uint64_t room =
        smaller(staging->budget - reserved, staging->device->info.max_buffer_bytes - page_bytes());
    uint64_t bytes = FIRST_SLAB;
    while (bytes < smaller(reserved, FULL_SLAB))
        bytes *= 2;
    while (bytes > room)
        bytes /= 2;
    return needed <= room ? larger(bytes, needed) : 0;
}

static clpool_status grow(struct staging *staging, struct region *region, clpool_error *error) {
    uint64_t needed = larger(LEAST_SLAB, arena_rounded(region->bytes));
    bool held_by_work = atomic_load(&staging->disowned) > 0;
    if (carve(staging, region))
        return CLPOOL_OK;
    uint64_t bytes = next_slab_bytes(staging, needed);
    clpool_status status = bytes ? add_slab(staging, bytes, region, error) : CLPOOL_ERROR_OUT_OF_MEMORY;
    if (status != CLPOOL_ERROR_OUT_OF_MEMORY)
        return status;
    unpin_empty_slabs(staging);
    if (next_slab_bytes(staging, needed))
        return add_slab(staging, needed, region, error);
    if (held_by_work && needed <= staging->budget)
        return FAIL(error, CLPOOL_WOULD_BLOCK, "work in flight still holds the regions that may make room");
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY,
                "out of staging memory: a slab of %" PRIu64 " bytes is wanted, and %" PRIu64
                " of the staging budget of %" PRIu64 " are taken",
                needed, counter_read(&staging->reserved), staging->budget);
}

clpool_status staging_take(struct staging *staging, uint64_t bytes, struct region **taken,
                           clpool_error *error) {
    uint64_t largest = staging->device->info.max_buffer_bytes - page_bytes();
    if (bytes > largest || arena_rounded(bytes) > largest)
        return FAIL(error, CLPOOL_ERROR_LIMIT,
                    "a slab for %" PRIu64 " bytes would exceed the device's largest allocation, %" PRIu64,
                    bytes, staging->device->info.max_buffer_bytes);
    struct region *region = scratch_take(staging->scratch, sizeof *region);
    if (!region)
        return FAIL_HOST_MEMORY(error, "a staging region's record");
    *region = (struct region){.bytes = bytes, .staging = staging, .references = 1};
    if (!carve(staging, region)) {
        mutex_lock(&staging->growth);
        clpool_status status = grow(staging, region, error);
        mutex_unlock(&staging->growth);
        if (status != CLPOOL_OK) {
            scratch_give(staging->scratch, region);
            return status;
        }
    }
    *taken = region;
    return CLPOOL_OK;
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
    ASSERT(region->slab->region_count > 0);
    arena_give(region->slab->arena, region->address, region->bytes);
    region->slab->region_count--;
    counter_subtract(&staging->live, region->bytes);
    mutex_unlock(&staging->lock);
    scratch_give(staging->scratch, region);
    atomic_fetch_sub(&staging->disowned, 1);
}

void region_disown(struct region *region) {
    atomic_fetch_add(&region->staging->disowned, region->slab != NULL);
    region_release(region);
}
