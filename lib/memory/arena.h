/* The private jemalloc: arenas that carve a given slab, and ordinary memory for copied sources. */
#ifndef LIB_MEMORY_ARENA_H
#define LIB_MEMORY_ARENA_H

#include "lib/base/basics.h"

enum { ARENA_ALIGNMENT = 128 }; /* of the widest vector */

/* What an arena spends on `bytes`; 0 if that is beyond it. */
uint64_t arena_rounded(uint64_t bytes);

/* An arena over page-aligned memory, whose size arena_rounded leaves as it is. Null if it cannot be made. */
struct arena *arena_create(void *memory, uint64_t bytes);
void arena_destroy(struct arena *arena);

/* Null if there is no room. */
void *arena_take(struct arena *arena, uint64_t bytes);
void arena_give(struct arena *arena, void *memory, uint64_t bytes);

/* Pageable memory that stays with the process when freed, so that a warm loop asks the system for none. */
void *spill_take(uint64_t bytes);
void spill_give(void *memory);
void spill_purge(void);

#endif
