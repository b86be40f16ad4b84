/* Checks what a C library could change and no device is needed for: the private jemalloc, the library's
 * threads, the text of a system error, and loading the shared library, whose path is the one argument. */
#include "lib/base/pages.h"
#include "lib/base/process.h"
#include "lib/memory/arena.h"
#include "lib/program/source_file.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : errx(EXIT_FAILURE, "line %d: %s", __LINE__, #condition))

static void fill_a_slab_with_regions(void) {
    const uint64_t slab_bytes = 2 * MIB, region_bytes = 256 * KIB;
    char *slab = pages_map(slab_bytes, arena_page_bytes());
    struct arena *arena = slab ? arena_create(slab, slab_bytes) : NULL;
    REQUIRE(arena);
    uint64_t taken = 0;
    for (char *region; (region = arena_take(arena, region_bytes)); taken += region_bytes)
        REQUIRE(region >= slab && region + region_bytes <= slab + slab_bytes);
    REQUIRE(taken == slab_bytes);
    arena_destroy(arena);
}

static void give_pageable_memory_back(void) {
    struct arena *arena = arena_create_pageable();
    char *memory = arena ? arena_take(arena, 3 * MIB) : NULL;
    REQUIRE(memory && arena_mapped_bytes(arena) >= 3 * MIB);
    arena_give(arena, memset(memory, 1, 3 * MIB));
    arena_purge(arena);
    REQUIRE(arena_mapped_bytes(arena) == 0);
    arena_destroy(arena);
}

static void *use_a_deep_stack(void *unused) {
    volatile char frame[MIB];
    for (size_t end = sizeof frame; end > 0; end -= KIB)
        frame[end - 1] = 0;
    return unused;
}

static void start_a_thread(void) {
    pthread_t thread;
    REQUIRE(thread_start(&thread, "deep", use_a_deep_stack, NULL) && pthread_join(thread, NULL) == 0);
}

static void name_a_missing_file(void) {
    clpool_error error;
    char *text;
    REQUIRE(source_read_file("no such file", &text, &error) == CLPOOL_ERROR_FILE);
    REQUIRE(strstr(error.message, "No such file"));
}

static void load_and_find_no_device(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    __typeof__(clpool_pool_open) *open_pool;
    *(void **)&open_pool = dlsym(library, "clpool_pool_open");
    clpool_pool *pool;
    REQUIRE(open_pool && open_pool(NULL, &pool, NULL) == CLPOOL_ERROR_NO_DEVICE);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    fill_a_slab_with_regions();
    give_pageable_memory_back();
    start_a_thread();
    name_a_missing_file();
    load_and_find_no_device(argv[1]);
    return EXIT_SUCCESS;
}
