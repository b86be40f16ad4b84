/* A bounce buffer is pageable memory for bytes on their way to a device. Each pool has a store of them, which
 * keeps what is given back, so that a warm loop asks the system for nothing. Any thread may use a store. */
#ifndef LIB_MEMORY_BOUNCE_H
#define LIB_MEMORY_BOUNCE_H

#include "lib/base/basics.h"

struct bounce_store;

/* Returns null on failure. A store that has been released lasts until its last buffer is given back. */
struct bounce_store *bounce_store_create(void);
void bounce_store_release(struct bounce_store *store);

/* Returns memory aligned to ARENA_ALIGNMENT, or null. */
void *bounce_buffer_take(struct bounce_store *store, uint64_t bytes);
void bounce_buffer_give(struct bounce_store *store, void *memory);

/* Returns all that the store has from the system, in use or not. This takes no lock. */
uint64_t bounce_store_bytes(const struct bounce_store *store);

/* Gives what is not in use back to the system. */
void bounce_store_trim(struct bounce_store *store);

/* Counts a tick, and trims a store that has hardly been used for AGE_TICKS of them. */
void bounce_store_age(struct bounce_store *store);

#endif
