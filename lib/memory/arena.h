/* The private jemalloc: arenas that carve a given slab, and ordinary memory for copied sources. */
#ifndef LIB_MEMORY_ARENA_H
#define LIB_MEMORY_ARENA_H

#include "lib/base/basics.h"

enum { ARENA_ALIGNMENT = 128 }; /* The widest vector needs this. */

/* Returns what an arena spends on `bytes`, or 0 if that is beyond it. */
uint64_t arena_rounded(uint64_t bytes);

/* Makes an arena over page-aligned memory, whose size arena_rounded leaves as it is. Returns null on failure.
 */
struct arena *arena_create(void *memory, uint64_t bytes);
void arena_destroy(struct arena *arena);

/* Returns null if there is no room. */
void *arena_take(struct arena *arena, uint64_t bytes);
void arena_give(struct arena *arena, void *memory, uint64_t bytes);

/* A bounce buffer is pageable memory that stays with the process when freed, so that a warm loop asks the
 * system for none. */
void *bounce_buffer_take(uint64_t bytes);
void bounce_buffer_give(void *memory);
void bounce_buffer_purge(void);

#endif
