/* A store is a pageable arena, which is made on first use. */
#include "lib/memory/bounce.h"

#include "lib/base/host_alloc.h"
#include "lib/memory/age.h"
#include "lib/memory/arena.h"

/* Using less than this share does not keep a store young, so a trickle cannot hold a spike's memory. */
enum { LEAST_USED_SHARE = 8 };

struct bounce_store {
    atomic_ulong references; /* The pool has one, and so has each buffer. */
    struct arena *_Atomic arena;
    _Atomic uint64_t used_bytes;
    struct age age;
};

struct bounce_store *bounce_store_create(void) {
    struct bounce_store *store = host_alloc(sizeof *store);
    if (store)
        atomic_init(&store->references, 1);
    return store;
}

void bounce_store_release(struct bounce_store *store) {
    if (atomic_fetch_sub(&store->references, 1) > 1)
        return;
    ASSERT(atomic_load(&store->used_bytes) == 0);
    struct arena *arena = atomic_load(&store->arena);
    if (arena)
        arena_destroy(arena);
    host_free(store);
}

/* Returns null on failure. Of threads that make the arena at once, the first to finish wins. */
static struct arena *arena_of(struct bounce_store *store) {
    struct arena *arena = atomic_load(&store->arena);
    if (arena)
        return arena;
    struct arena *made = arena_create_pageable();
    if (!made || atomic_compare_exchange_strong(&store->arena, &arena, made))
        return made;
    arena_destroy(made);
    return arena;
}

void *bounce_buffer_take(struct bounce_store *store, uint64_t bytes) {
    struct arena *arena = arena_of(store);
    void *memory = arena ? arena_take(arena, bytes) : NULL;
    if (!memory)
        return NULL;
    atomic_fetch_add(&store->references, 1);
    atomic_fetch_add(&store->used_bytes, arena_spent_on(memory));
    return memory;
}

static void note_use(struct bounce_store *store, uint64_t used_bytes) {
    if (used_bytes >= bounce_store_bytes(store) / LEAST_USED_SHARE)
        age_reset(&store->age);
}

void bounce_buffer_give(struct bounce_store *store, void *memory) {
    note_use(store, atomic_fetch_sub(&store->used_bytes, arena_spent_on(memory)));
    arena_give(atomic_load(&store->arena), memory);
    bounce_store_release(store);
}

uint64_t bounce_store_bytes(const struct bounce_store *store) {
    const struct arena *arena = atomic_load(&store->arena);
    return arena ? arena_mapped_bytes(arena) : 0;
}

void bounce_store_trim(struct bounce_store *store) {
    struct arena *arena = atomic_load(&store->arena);
    if (arena)
        arena_purge(arena);
}

void bounce_store_age(struct bounce_store *store) {
    note_use(store, atomic_load(&store->used_bytes));
    if (age_tick(&store->age))
        bounce_store_trim(store);
}
