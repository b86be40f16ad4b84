/* A free list of records of one size, so that a warm loop allocates nothing. It grows in batches and shrinks
 * only when destroyed. */
#ifndef LIB_BASE_RECYCLER_H
#define LIB_BASE_RECYCLER_H

#include "lib/base/lock.h"

struct recycler {
    struct spin lock;
    size_t record_bytes;
    struct recycled *free;    /* lock */
    struct recycled *batches; /* lock */
};

void recycler_init(struct recycler *recycler, size_t record_bytes);
void recycler_destroy(struct recycler *recycler);

/* A record with undefined contents, or null. */
void *recycler_take(struct recycler *recycler);
void recycler_give(struct recycler *recycler, void *record);

#endif
