/* An anchor is the part of a pool that is never freed: its lock, its handle shard and its event counts. A
 * stale handle or a driver's late callback may reach these at any time. Once a pool is gone, its anchor
 * serves another. */
#ifndef LIB_POOL_ANCHOR_H
#define LIB_POOL_ANCHOR_H

#include "lib/base/event_count.h"
#include "lib/base/handle_table.h"

struct anchor {
    _Alignas(CACHE_LINE_BYTES) struct spin lock; /* This is the pool's lock. It guards the next two. */
    struct handle_shard shard;
    struct pool *pool;           /* This is null before the pool is whole, and once it is being destroyed. */
    struct event_count wake;     /* The pool's progress thread sleeps on this. */
    struct event_count advanced; /* Callers that wait sleep on this. */
    atomic_bool is_claimed;
};

enum { MOST_POOLS = CLPOOL_MAX_HANDLES / HANDLE_PAGE_SLOTS };

/* An anchor's index is the number of its shard, so the first is unused. */
extern struct anchor anchors[MOST_POOLS + 1];

/* Returns null if there are too many pools. */
struct anchor *anchor_claim(void);
void anchor_abandon(struct anchor *anchor);

/* Leads through the anchors that have ever been claimed. It takes null for the first, and returns null at the
 * end. */
struct anchor *anchor_next(struct anchor *anchor);

/* Returns the anchor whose lock guards a live handle, which leads to this slot. For any other value it
 * returns null, or an anchor under whose lock the handle is found not to be live. */
static inline struct anchor *anchor_of_slot(const void *handle, const struct handle_slot *slot) {
    uint32_t number = slot ? handle_shard_number(handle, slot) : 0;
    return number ? &anchors[number] : NULL;
}

static inline struct anchor *anchor_of(const void *handle) {
    return anchor_of_slot(handle, handle_slot_of(handle));
}

#endif
