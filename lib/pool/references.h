/* What a handle holds: a reference to a buffer, a region or a kernel, or the duty to end a lease or a
 * registration. */
#ifndef LIB_POOL_REFERENCES_H
#define LIB_POOL_REFERENCES_H

#include "lib/pool/pool.h"

/* These two need the pool's lock. */
static inline void object_retain(enum handle_kind kind, void *object) {
    if (kind == HANDLE_BUFFER || kind == HANDLE_IMAGE)
        buffer_retain(object);
    else if (kind == HANDLE_KERNEL)
        kernel_retain(object);
    else if (kind == HANDLE_STAGING)
        region_retain(object);
}

/* This leaves out a region, which is released with no lock held. */
static inline void object_release(struct pool *pool, enum handle_kind kind, void *object) {
    if (kind == HANDLE_BUFFER || kind == HANDLE_IMAGE)
        buffer_release(&pool->buffers, object);
    else if (kind == HANDLE_KERNEL)
        kernel_release(object);
}

/* See clpool_release. */
void handle_release(void *handle);

#endif
