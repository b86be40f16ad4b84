/* Each slab has an arena of its own, so no extent can span two slabs, and an empty slab goes with its arena.
 * The whole slab is allocated and freed once; jemalloc, built never to purge, then splits it for later
 * requests. */
#include "lib/memory/arena.h"

#include "lib/base/host_alloc.h"

#include <jemalloc/jemalloc.h>
#include <stdio.h>

/* Present only in programs built with a sanitizer, which then sees the use of released regions although the
 * library itself is not instrumented. */
void __asan_poison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));
void __asan_unpoison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));

struct arena {
    extent_hooks_t hooks; /* This comes first, so that a hook finds its arena. */
    char *memory;
    uint64_t bytes;
    bool handed_over;
    unsigned index;
};

/* The argument of experimental.arenas_create_ext, which jemalloc's header does not declare. */
struct arena_config {
    extent_hooks_t *extent_hooks;
    bool metadata_use_hooks;
};

static void poison(void *memory, uint64_t bytes) {
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(memory, bytes);
}

static void unpoison(void *memory, uint64_t bytes) {
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(memory, bytes);
}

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

/* For jemalloc, false is success. */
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

uint64_t arena_rounded(uint64_t bytes) {
    return private_je_nallocx(larger(1, bytes), MALLOCX_LG_ALIGN(7));
}

struct arena *arena_create(void *memory, uint64_t bytes) {
    struct arena *arena = host_alloc(sizeof *arena);
    if (!arena)
        return NULL;
    *arena = (struct arena){.hooks = {.alloc = hand_over, .split = allow_split, .merge = allow_merge},
                            .memory = memory,
                            .bytes = bytes};
    struct arena_config config = {&arena->hooks, false};
    size_t index_bytes = sizeof arena->index;
    if (private_je_mallctl("experimental.arenas_create_ext", &arena->index, &index_bytes, &config,
                           sizeof config)) {
        host_free(arena);
        return NULL;
    }
    void *whole = arena_take(arena, bytes);
    if (!whole) {
        arena_destroy(arena);
        return NULL;
    }
    arena_give(arena, whole, bytes);
    return arena;
}

static void command_arena(unsigned index, const char *command) {
    char name[48];
    (void)snprintf(name, sizeof name, "arena.%u.%s", index, command);
    private_je_mallctl(name, NULL, NULL, NULL, 0);
}

void arena_destroy(struct arena *arena) {
    command_arena(arena->index, "destroy");
    unpoison(arena->memory, arena->bytes);
    host_free(arena);
}

void *arena_take(struct arena *arena, uint64_t bytes) {
    void *memory = private_je_mallocx(larger(1, bytes), flags_of(arena));
    if (memory)
        unpoison(memory, bytes);
    return memory;
}

void arena_give(struct arena *arena, void *memory, uint64_t bytes) {
    poison(memory, arena_rounded(bytes));
    private_je_dallocx(memory, flags_of(arena));
}

void *bounce_buffer_take(uint64_t bytes) {
    return private_je_mallocx(larger(1, bytes), MALLOCX_ARENA(0) | MALLOCX_TCACHE_NONE | MALLOCX_LG_ALIGN(7));
}

void bounce_buffer_give(void *memory) {
    private_je_dallocx(memory, MALLOCX_TCACHE_NONE);
}

void bounce_buffer_purge(void) {
    command_arena(0, "purge");
}
