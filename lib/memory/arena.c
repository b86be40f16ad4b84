/* Each slab has an arena of its own, so no extent can span two slabs, and an empty slab goes with its arena.
 * The whole slab is allocated and freed once; jemalloc, built never to purge, then splits it for later
 * requests. A pageable arena has hooks of its own only so that they can count what it maps. */
#include "lib/memory/arena.h"

#include "lib/base/host_alloc.h"
#include "lib/base/pages.h"

#include <jemalloc/jemalloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

struct arena {
    extent_hooks_t hooks; /* This comes first, so that a hook finds its arena. */
    unsigned index;
    char *memory; /* This is the slab, or null in a pageable arena. */
    uint64_t bytes;
    bool handed_over;
    _Atomic uint64_t mapped_bytes;
};

/* The argument of experimental.arenas_create_ext, which jemalloc's header does not declare. */
struct arena_config {
    extent_hooks_t *extent_hooks;
    bool metadata_use_hooks;
};

/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter): jemalloc fixes these signatures. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void *hand_over(extent_hooks_t *hooks, void *wanted_address, size_t bytes, size_t alignment,
                       bool *zero, bool *commit, unsigned index) {
    struct arena *arena = (struct arena *)hooks;
    if (arena->handed_over || wanted_address || bytes != arena->bytes)
        return NULL;
    arena->handed_over = true;
    *zero = false;
    *commit = true;
    return arena->memory;
}

static void *map_extent(extent_hooks_t *hooks, void *wanted_address, size_t bytes, size_t alignment,
                        bool *zero, bool *commit, unsigned index) {
    if (wanted_address)
        return NULL;
    void *address = pages_map(bytes, alignment);
    if (!address)
        return NULL;
    atomic_fetch_add(&((struct arena *)hooks)->mapped_bytes, bytes);
    *zero = *commit = true;
    return address;
}

/* For jemalloc, false is success. */
static bool unmap_extent(extent_hooks_t *hooks, void *address, size_t bytes, bool committed, unsigned index) {
    if (munmap(address, bytes) != 0)
        return true;
    atomic_fetch_sub(&((struct arena *)hooks)->mapped_bytes, bytes);
    return false;
}

static bool allow_split(extent_hooks_t *hooks, void *address, size_t bytes, size_t first, size_t second,
                        bool committed, unsigned index) {
    return false;
}

static bool allow_merge(extent_hooks_t *hooks, void *first, size_t first_bytes, void *second,
                        size_t second_bytes, bool committed, unsigned index) {
    return false;
}

#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */

static int flags_of(const struct arena *arena) {
    return MALLOCX_ARENA(arena->index) | MALLOCX_TCACHE_NONE | MALLOCX_LG_ALIGN(7);
}
_Static_assert(ARENA_ALIGNMENT == 1 << 7, "flags_of gives the stated alignment");

uint64_t arena_page_bytes(void) {
    size_t bytes = 0, size = sizeof bytes;
    private_je_mallctl("arenas.page", &bytes, &size, NULL, 0);
    return larger(bytes, system_page_bytes());
}

uint64_t arena_rounded(uint64_t bytes) {
    return private_je_nallocx(larger(1, bytes), MALLOCX_LG_ALIGN(7));
}

static struct arena *create_with(extent_hooks_t hooks) {
    struct arena *arena = host_alloc(sizeof *arena);
    if (!arena)
        return NULL;
    arena->hooks = hooks;
    struct arena_config config = {&arena->hooks, false};
    size_t index_bytes = sizeof arena->index;
    if (private_je_mallctl("experimental.arenas_create_ext", &arena->index, &index_bytes, &config,
                           sizeof config)) {
        host_free(arena);
        return NULL;
    }
    return arena;
}

struct arena *arena_create_pageable(void) {
    return create_with((extent_hooks_t){
        .alloc = map_extent, .dalloc = unmap_extent, .split = allow_split, .merge = allow_merge});
}

struct arena *arena_create(void *memory, uint64_t bytes) {
    struct arena *arena =
        create_with((extent_hooks_t){.alloc = hand_over, .split = allow_split, .merge = allow_merge});
    if (!arena)
        return NULL;
    arena->memory = memory;
    arena->bytes = bytes;
    void *whole = arena_take(arena, bytes);
    if (!whole) {
        arena_destroy(arena);
        return NULL;
    }
    arena_give(arena, whole);
    return arena;
}

static void command_arena(unsigned index, const char *command) {
    char name[48];
    (void)snprintf(name, sizeof name, "arena.%u.%s", index, command);
    private_je_mallctl(name, NULL, NULL, NULL, 0);
}

void arena_destroy(struct arena *arena) {
    command_arena(arena->index, "destroy");
    host_free(arena);
}

void *arena_take(struct arena *arena, uint64_t bytes) {
    return private_je_mallocx(larger(1, bytes), flags_of(arena));
}

void arena_give(struct arena *arena, void *memory) {
    private_je_dallocx(memory, flags_of(arena));
}

uint64_t arena_spent_on(const void *memory) {
    return private_je_sallocx(memory, 0);
}

uint64_t arena_mapped_bytes(const struct arena *arena) {
    return atomic_load(&arena->mapped_bytes);
}

void arena_purge(struct arena *arena) {
    ASSERT(!arena->memory);
    command_arena(arena->index, "purge");
}
