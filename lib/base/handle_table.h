/* The process-wide handle table. A handle is a live bit, a generation, a kind and a slot's index.
 *
 * Slots come in pages, and a page belongs for good to a domain, which serves one pool at a time. Neither is
 * ever freed. So any value at all leads, with no lock, to the one lock under which it can be checked, and a
 * driver callback that comes after its pool has gone still finds a bell to ring. */
#ifndef LIB_BASE_HANDLE_TABLE_H
#define LIB_BASE_HANDLE_TABLE_H

#include "clpool.h"
#include "lib/base/bell.h"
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
    HANDLE_TOKEN, /* never shown to the caller: it makes an unreturned token a leak like any other */
    HANDLE_KINDS
};

struct handle_value {
    void *object;
    union {
        struct { /* memory */
            uint64_t offset, bytes;
            clpool_type type;
        };
        struct { /* an operation, whose object is its last step */
            uint64_t ticket, sequence;
            uint32_t lane;
        };
    };
};

struct handle_slot {
    uintptr_t handle; /* without its live bit while the slot is free */
    struct handle_value value;
    uint64_t checkpoint; /* the latest one when the handle was made */
    char *label;         /* kept for the slot's next use */
    uint32_t label_capacity;
    bool has_label;
    struct handle_slot *next_free;
};

enum { HANDLE_PAGE_SLOTS = 256, HANDLE_INDEX_BITS = 24, HANDLE_KIND_BITS = 4 };
#define HANDLE_LIVE ((uintptr_t)1 << 63)
#define HANDLE_GENERATION_UNIT ((uintptr_t)1 << (HANDLE_INDEX_BITS + HANDLE_KIND_BITS))
#define HANDLE_KIND_MASK (HANDLE_GENERATION_UNIT - CLPOOL_MAX_HANDLES)
_Static_assert(CLPOOL_MAX_HANDLES == 1 << HANDLE_INDEX_BITS, "the index covers the stated limit");

struct handle_page {
    struct domain *domain;
    struct handle_page *next;
    struct handle_slot slots[HANDLE_PAGE_SLOTS];
};

struct domain {
    struct spin lock;
    struct pool *owner;        /* lock; null between pools */
    struct handle_slot *free;  /* lock */
    struct handle_page *pages; /* lock */
    uint64_t held;             /* lock: live handles, tokens aside */
    struct bell bell;          /* wakes the pool's thread */
    atomic_bool claimed;
    struct domain *next; /* in the list of all; fixed once published */
};

extern struct handle_page *_Atomic handle_pages[CLPOOL_MAX_HANDLES / HANDLE_PAGE_SLOTS];
extern _Atomic uint64_t handle_checkpoint;

struct domain *domain_claim(void);
void domain_abandon(struct domain *domain);
struct domain *domain_first(void);

const char *handle_kind_name(enum handle_kind kind);

static inline enum handle_kind handle_kind_of(const void *handle) {
    return (enum handle_kind)(((uintptr_t)handle & HANDLE_KIND_MASK) >> HANDLE_INDEX_BITS);
}

static inline struct handle_page *handle_page_of(const void *handle) {
    if (!((uintptr_t)handle & HANDLE_LIVE))
        return NULL;
    size_t index = (uintptr_t)handle % CLPOOL_MAX_HANDLES;
    return atomic_load_explicit(&handle_pages[index / HANDLE_PAGE_SLOTS], memory_order_acquire);
}

/* Null for a value that never was a handle. Needs no lock. */
static inline struct domain *handle_domain(const void *handle) {
    struct handle_page *page = handle_page_of(handle);
    return page ? page->domain : NULL;
}

/* The label may be null. */
clpool_status handle_check_label(const char *label, clpool_error *error);

/* The rest need the domain's lock. */

/* The slot of a live handle of this domain, or null. */
static inline struct handle_slot *handle_find(const struct domain *domain, const void *handle) {
    ASSERT_HELD(RANK_DOMAIN);
    struct handle_page *page = handle_page_of(handle);
    if (!page || page->domain != domain)
        return NULL;
    struct handle_slot *slot = &page->slots[(uintptr_t)handle % HANDLE_PAGE_SLOTS];
    return slot->handle == (uintptr_t)handle ? slot : NULL;
}

/* Sees to it that the next handle_open succeeds, and gives its slot the label. */
clpool_status handle_prepare(struct domain *domain, const char *label, clpool_error *error);

static inline clpool_status handle_open(struct domain *domain, enum handle_kind kind, const char *label,
                                        struct handle_slot **opened, clpool_error *error) {
    ASSERT_HELD(RANK_DOMAIN);
    if (label || !domain->free) {
        clpool_status status = handle_prepare(domain, label, error);
        if (status != CLPOOL_OK)
            return status;
    }
    struct handle_slot *slot = domain->free;
    domain->free = slot->next_free;
    domain->held += kind != HANDLE_TOKEN;
    slot->handle |= HANDLE_LIVE | (uintptr_t)kind << HANDLE_INDEX_BITS;
    slot->value = (struct handle_value){0};
    slot->checkpoint = atomic_load_explicit(&handle_checkpoint, memory_order_relaxed);
    slot->has_label = label != NULL;
    *opened = slot;
    return CLPOOL_OK;
}

static inline void *handle_of(const struct handle_slot *slot) {
    return (void *)slot->handle;
}

static inline void handle_close(struct domain *domain, struct handle_slot *slot) {
    ASSERT_HELD(RANK_DOMAIN);
    domain->held -= handle_kind_of(handle_of(slot)) != HANDLE_TOKEN;
    uintptr_t next = (slot->handle & ~(HANDLE_LIVE | HANDLE_KIND_MASK)) + HANDLE_GENERATION_UNIT;
    slot->handle = next & ~HANDLE_LIVE;
    if (next & HANDLE_LIVE)
        return; /* out of generations: the slot retires, so that no value is ever given out twice */
    slot->next_free = domain->free;
    domain->free = slot;
}

void handle_each(struct domain *domain, void (*visit)(const struct handle_slot *, void *), void *context);

/* Says why `handle` is not a live `kind` of `domain`, which may be null. Needs no lock. */
void handle_explain(const struct domain *domain, const void *handle, enum handle_kind kind,
                    clpool_error *error);

#endif
