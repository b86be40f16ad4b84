/* What a handle holds: a reference to a block, a region or a kernel, or the duty to end a checkout. */
#ifndef LIB_POOL_HOLDINGS_H
#define LIB_POOL_HOLDINGS_H

#include "lib/pool/pool.h"

/* These two need the domain's lock. */
static inline void holding_retain(enum handle_kind kind, void *object) {
    if (kind == HANDLE_BUFFER || kind == HANDLE_IMAGE)
        block_retain(object);
    else if (kind == HANDLE_KERNEL)
        kernel_retain(object);
    else if (kind == HANDLE_STAGING)
        region_retain(object);
}

/* For every kind but a region, which is released with no lock held. */
static inline void holding_release(struct pool *pool, enum handle_kind kind, void *object) {
    if (kind == HANDLE_BUFFER || kind == HANDLE_IMAGE)
        heap_release(&pool->heap, object);
    else if (kind == HANDLE_KERNEL)
        kernel_release(object, &pool->scheduler.timeline);
}

/* See clpool_release. */
void holding_release_handle(void *handle);

#endif
