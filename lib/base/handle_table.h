/* The process-wide handle table. A handle is a live bit, a generation, a kind and the index of a slot.
 *
 * Slots are never freed, so any value at all can be checked safely. Each slot is either unused or belongs to
 * a shard, and each pool has one shard. A shard takes slots in batches and gives back those that it does not
 * need, so it strands at most HANDLE_MOST_SPARE of them.
 *
 * A shard has no lock of its own: its pool's lock guards it and its slots. A slot's shard number can be read
 * with no lock, which tells the reader whose lock to take. A slot changes shards only while it is free. */
#ifndef LIB_BASE_HANDLE_TABLE_H
#define LIB_BASE_HANDLE_TABLE_H

#include "clpool.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"

enum handle_kind {
    HANDLE_POOL,
    HANDLE_BUFFER,
    HANDLE_IMAGE,
    HANDLE_SAMPLER,
    HANDLE_STAGING,
    HANDLE_KERNEL,
    HANDLE_OPERATION,
    HANDLE_MAPPING,
    HANDLE_LOAN,
    HANDLE_REGISTRATION,
    /* The caller never sees these. They let a pooled cl_mem or an unreturned token count as a leak. */
    HANDLE_MEM,
    HANDLE_TOKEN,
    HANDLE_KINDS
};

/* What a handle stands for. While `object` is null, the handle is only reserved, and is not the caller's. */
struct handle_value {
    void *object;
    union {
        struct { /* A handle to memory has these. */
            uint64_t offset, bytes;
            clpool_type type;
        };
        struct { /* An operation's object is a timeline, on which it has this value. */
            uint64_t timeline_value, sequence;
            struct stopwatch *stopwatch; /* This is null unless the pool times its work. */
        };
    };
};

struct handle_slot {
    _Atomic uintptr_t handle; /* While the slot is free, this lacks the live bit and the kind. */
    _Atomic uint32_t shard;   /* This is 0 while no shard has the slot. */
    uint16_t label_capacity;
    bool has_label;
    struct handle_value value;
    union {
        uint64_t checkpoint; /* A live handle was made when this was the latest. */
        struct handle_slot *next_free;
    };
    char *label; /* The memory stays for the slot's next use. */
};
_Static_assert(sizeof(struct handle_slot) == 64, "a slot is found with a shift");

enum { HANDLE_PAGE_SLOTS = 256, HANDLE_MOST_SPARE = 1024, HANDLE_INDEX_BITS = 24, HANDLE_KIND_BITS = 4 };
#define HANDLE_LIVE ((uintptr_t)1 << 63)
#define HANDLE_GENERATION_UNIT ((uintptr_t)1 << (HANDLE_INDEX_BITS + HANDLE_KIND_BITS))
#define HANDLE_KIND_MASK (HANDLE_GENERATION_UNIT - CLPOOL_MAX_HANDLES)
_Static_assert(CLPOOL_MAX_HANDLES == 1 << HANDLE_INDEX_BITS, "the index covers the stated limit");

struct handle_page {
    _Alignas(CACHE_LINE_BYTES) struct handle_slot slots[HANDLE_PAGE_SLOTS];
    counter taken; /* So many of the slots belong to a shard. A search skips a page with none. */
};

struct handle_shard {
    uint32_t number; /* This is constant, and above 0. */
    uint32_t spare_count;
    struct handle_slot *spare;
    uint64_t live_count; /* This counts the callers' handles, and so not tokens. */
};

extern struct handle_page *_Atomic handle_pages[CLPOOL_MAX_HANDLES / HANDLE_PAGE_SLOTS];
/* For each page, this has the shard that has all its taken slots, or 0 if they may be in several. */
extern _Atomic uint32_t handle_page_shards[CLPOOL_MAX_HANDLES / HANDLE_PAGE_SLOTS];
extern _Atomic uint64_t handle_checkpoint;

/* ---- These need no lock ---- */

const char *handle_kind_name(enum handle_kind kind);

static inline enum handle_kind handle_kind_of(const void *handle) {
    return (enum handle_kind)(((uintptr_t)handle & HANDLE_KIND_MASK) >> HANDLE_INDEX_BITS);
}

static inline void *handle_of(const struct handle_slot *slot) {
    return (void *)atomic_load_explicit(&slot->handle, memory_order_relaxed);
}

static inline size_t handle_page_index(const void *handle) {
    return (uintptr_t)handle % CLPOOL_MAX_HANDLES / HANDLE_PAGE_SLOTS;
}

/* Returns null for a value that never was a handle. */
static inline struct handle_slot *handle_slot_of(const void *handle) {
    if (RARELY(!((uintptr_t)handle & HANDLE_LIVE)))
        return NULL;
    struct handle_page *page =
        atomic_load_explicit(&handle_pages[handle_page_index(handle)], memory_order_acquire);
    return USUALLY(page) ? &page->slots[(uintptr_t)handle % HANDLE_PAGE_SLOTS] : NULL;
}

static inline uint32_t handle_slot_shard(const struct handle_slot *slot) {
    return atomic_load_explicit(&slot->shard, memory_order_acquire);
}

/* Returns the shard of a live handle that leads to this slot. For a stale one it may return any shard, or 0.
 * Taking a lock waits for all earlier loads, so this spares the slot's own, which often misses the cache. */
static inline uint32_t handle_shard_number(const void *handle, const struct handle_slot *slot) {
    ASSERT(slot && slot == handle_slot_of(handle));
    uint32_t number =
        atomic_load_explicit(&handle_page_shards[handle_page_index(handle)], memory_order_acquire);
    return USUALLY(number) ? number : handle_slot_shard(slot);
}

/* Finds the next live handle of the shard from `*index` on, and moves `*index` past it. Returns null at the
 * end. Without the pool's lock, the handle may be stale by the time that it is returned. */
void *handle_next(const struct handle_shard *shard, size_t *index);

/* The label may be null. */
clpool_status handle_check_label(const char *label, clpool_error *error);

/* Says why `handle` is not a live `kind` of `shard`, or with null of any shard. */
COLD void handle_explain(const struct handle_shard *shard, const void *handle, enum handle_kind kind,
                         clpool_error *error);

/* ---- These need the pool's lock ---- */

/* Whether the handle, which leads to this slot, is live and the shard's. */
static inline bool handle_is_live(const struct handle_shard *shard, const struct handle_slot *slot,
                                  const void *handle) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(slot == handle_slot_of(handle));
    return USUALLY(handle_slot_shard(slot) == shard->number) && USUALLY(handle_of(slot) == handle);
}

/* Returns the slot of a live handle of this shard, or null. */
static inline struct handle_slot *handle_find(const struct handle_shard *shard, const void *handle) {
    struct handle_slot *slot = handle_slot_of(handle);
    return slot && handle_is_live(shard, slot, handle) ? slot : NULL;
}

/* Sees to it that the shard has a spare slot, and gives that the label. */
clpool_status handle_prepare(struct handle_shard *shard, const char *label, clpool_error *error);

static inline clpool_status handle_make_ready(struct handle_shard *shard, const char *label,
                                              clpool_error *error) {
    ASSERT_HELD(RANK_POOL);
    return label || RARELY(!shard->spare) ? handle_prepare(shard, label, error) : CLPOOL_OK;
}

/* This cannot fail, if handle_make_ready has just been given the same label. */
static inline struct handle_slot *handle_open_ready(struct handle_shard *shard, enum handle_kind kind,
                                                    const char *label, struct handle_value value) {
    struct handle_slot *slot = shard->spare;
    uintptr_t handle = (uintptr_t)handle_of(slot);
    ASSERT(!(handle & HANDLE_LIVE) && handle_slot_shard(slot) == shard->number);
    shard->spare = slot->next_free;
    shard->spare_count--;
    shard->live_count += kind != HANDLE_TOKEN;
    atomic_store_explicit(&slot->handle, handle | HANDLE_LIVE | (uintptr_t)kind << HANDLE_INDEX_BITS,
                          memory_order_relaxed);
    slot->value = value;
    slot->checkpoint = atomic_load_explicit(&handle_checkpoint, memory_order_relaxed);
    slot->has_label = label != NULL;
    return slot;
}

/* Reserves a handle, which has no value yet. */
static inline clpool_status handle_open(struct handle_shard *shard, enum handle_kind kind, const char *label,
                                        struct handle_slot **opened, clpool_error *error) {
    TRY(handle_make_ready(shard, label, error));
    *opened = handle_open_ready(shard, kind, label, (struct handle_value){0});
    return CLPOOL_OK;
}

/* Gives `count` spare slots back, for any shard to take. */
COLD void handle_shard_shrink(struct handle_shard *shard, uint32_t count);

static inline void handle_close(struct handle_shard *shard, struct handle_slot *slot) {
    ASSERT_HELD(RANK_POOL);
    uintptr_t handle = (uintptr_t)handle_of(slot);
    ASSERT(handle & HANDLE_LIVE && handle_slot_shard(slot) == shard->number);
    shard->live_count -= handle_kind_of((void *)handle) != HANDLE_TOKEN;
    uintptr_t next = (handle & ~(HANDLE_LIVE | HANDLE_KIND_MASK)) + HANDLE_GENERATION_UNIT;
    atomic_store_explicit(&slot->handle, next & ~HANDLE_LIVE, memory_order_relaxed);
    /* A slot that has run out of generations is never used again, so that no value is given out twice. */
    if (RARELY(next & HANDLE_LIVE))
        return;
    slot->next_free = shard->spare;
    shard->spare = slot;
    if (++shard->spare_count > HANDLE_MOST_SPARE)
        handle_shard_shrink(shard, HANDLE_PAGE_SLOTS);
}

/* Frees the labels of a shard that has no live handle, and gives all its slots back. */
void handle_shard_clear(struct handle_shard *shard);

#endif
