#include "lib/memory/staging_slab.h"

#include "lib/base/host_alloc.h"
#include "lib/base/pages.h"
#include "lib/memory/arena.h"

/* These let AddressSanitizer see the use of a released staging region. Its functions are present only in
 * programs built with it, which need no instrumented library. */
void __asan_poison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));
void __asan_unpoison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));

static void poison(void *memory, size_t bytes) {
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(memory, bytes);
}

static void unpoison(void *memory, size_t bytes) {
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(memory, bytes);
}

clpool_status staging_slab_create(struct device *device, enum staging_kind kind, uint64_t bytes,
                                  struct staging_slab **made, clpool_error *error) {
    struct staging_slab *slab = host_alloc(sizeof *slab);
    if (!slab)
        return FAIL_HOST_MEMORY(error, "a staging slab");
    slab->kind = kind;
    uint64_t alignment = kind == STAGING_SHARED ? arena_page_bytes() : system_page_bytes();
    clpool_status status = pinned_create(device, bytes, alignment, NULL, &slab->pinned, error);
    if (status != CLPOOL_OK) {
        host_free(slab);
        return status;
    }
    if (kind == STAGING_SHARED && !(slab->arena = arena_create(slab->pinned.address, bytes))) {
        staging_slab_destroy(device, slab);
        return FAIL_HOST_MEMORY(error, "a staging slab's arena");
    }
    poison(slab->pinned.address, bytes);
    *made = slab;
    return CLPOOL_OK;
}

void staging_slab_destroy(struct device *device, struct staging_slab *slab) {
    ASSERT(slab->region_count == 0);
    if (slab->arena)
        arena_destroy(slab->arena);
    unpoison(slab->pinned.address, slab->pinned.bytes);
    pinned_release(device, &slab->pinned);
    host_free(slab);
}

/* A refusal costs jemalloc far more than a success, so a full slab is not asked twice. */
static char *carve(struct staging_slab *slab, uint64_t bytes) {
    uint64_t rounded = arena_rounded(bytes);
    if (rounded == slab->refused_bytes)
        return NULL;
    char *address = arena_take(slab->arena, bytes);
    if (!address && slab->region_count > 0)
        slab->refused_bytes = rounded;
    return address;
}

char *staging_slab_take(struct staging_slab *slab, uint64_t bytes) {
    ASSERT(slab->kind == STAGING_SHARED || (slab->region_count == 0 && bytes <= slab->pinned.bytes));
    char *address = slab->kind == STAGING_SHARED ? carve(slab, bytes) : slab->pinned.address;
    if (!address)
        return NULL;
    unpoison(address, bytes);
    slab->region_count++;
    return address;
}

void staging_slab_give(struct staging_slab *slab, char *address) {
    ASSERT(slab->region_count > slab->owned_count);
    poison(address, slab->kind == STAGING_SHARED ? arena_spent_on(address) : slab->pinned.bytes);
    if (slab->kind == STAGING_SHARED)
        arena_give(slab->arena, address);
    slab->region_count--;
    slab->refused_bytes = 0;
}
