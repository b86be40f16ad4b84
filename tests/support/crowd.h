/* Many buffers with known contents, for tests of the memory that they share. */
#ifndef TESTS_SUPPORT_CROWD_H
#define TESTS_SUPPORT_CROWD_H

#include "tests/support/pools.h"

typedef struct crowd {
    size_t count;
    clpool_buffer **buffers; /* One that has been released is null. */
    uint32_t **contents;
} crowd;

/* Buffers of `bytes` each, a multiple of 4, all with different words. */
crowd new_crowd(clpool_pool *pool, size_t count, uint64_t bytes);

/* The same, but they share one slab, which has no other room. The pool must have nothing cached. Skips the
 * test on a driver whose slabs are never shared. */
crowd crowd_in_one_slab(clpool_pool *pool, size_t count, uint64_t bytes);

/* Releases all but every `step`th. */
void thin_out(crowd all, size_t step);

/* Runs `stir` on one of them, and on its contents. */
void stir_member(crowd all, clpool_kernel *stir, size_t index, uint32_t amount);

void expect_intact(crowd all);

/* Keeps the buffer until the test ends, if there is one. */
clpool_status try_acquire(clpool_pool *pool, uint64_t bytes, uint32_t flags);

#endif
