/* Scratch memory holds the short-lived records of a pool's operations. It keeps free lists for two sizes in
 * each doubling, so it wastes at most a third of a large record, and a warm loop asks the system for nothing.
 * Any thread may use it. */
#ifndef LIB_BASE_SCRATCH_H
#define LIB_BASE_SCRATCH_H

#include "lib/base/free_list.h"
#include "lib/base/lock.h"

enum { SCRATCH_LEAST_BITS = 7, SCRATCH_CLASSES = 21 };

struct scratch {
    struct spin lock; /* This guards the rest. */
    size_t taken;     /* So many records of the lists are in use. */
    struct free_list classes[SCRATCH_CLASSES];
};

void scratch_init(struct scratch *scratch);
void scratch_destroy(struct scratch *scratch);

/* Returns memory with undefined contents, aligned to 16 bytes, or null. */
void *scratch_take(struct scratch *scratch, size_t bytes);

/* Null is ignored. */
void scratch_give(struct scratch *scratch, void *memory);

#endif
