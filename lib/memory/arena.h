/* The private jemalloc: arenas that carve a given slab, and arenas of ordinary memory. */
#ifndef LIB_MEMORY_ARENA_H
#define LIB_MEMORY_ARENA_H

#include "lib/base/basics.h"

enum { ARENA_ALIGNMENT = 128 }; /* The widest vector needs this. */

/* jemalloc's page is fixed when it is built, and may be larger than the system's. */
uint64_t arena_page_bytes(void);

/* Returns what an arena spends on `bytes`, or 0 if that is beyond it. */
uint64_t arena_rounded(uint64_t bytes);

/* Makes an arena over memory that starts at such a page, and whose size arena_rounded leaves as it is.
 * Returns null on failure. */
struct arena *arena_create(void *memory, uint64_t bytes);

/* Makes an arena that maps memory as it needs it, and keeps it until a purge. Returns null on failure. */
struct arena *arena_create_pageable(void);
void arena_destroy(struct arena *arena);

/* Returns null if there is no room. */
void *arena_take(struct arena *arena, uint64_t bytes);
void arena_give(struct arena *arena, void *memory);
uint64_t arena_spent_on(const void *memory);

/* These are for a pageable arena. The first takes no lock, and the second unmaps what is free. */
uint64_t arena_mapped_bytes(const struct arena *arena);
void arena_purge(struct arena *arena);

#endif
