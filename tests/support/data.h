/* Test data, and shorthand for moving it. */
#ifndef TESTS_SUPPORT_DATA_H
#define TESTS_SUPPORT_DATA_H

#include "tests/support/expect.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__(*(array))))

/* The usual length of a test array: large enough for the staged path to use its chunks. */
#define WORDS ((size_t)96 << 10)
#define WORD_BYTES (WORDS * sizeof(uint32_t))

#define COPIED(address, elements) CLPOOL_HOST(.data = (address), .count = (elements))
#define LENT(address, elements) CLPOOL_HOST(.flags = CLPOOL_LENT, .data = (address), .count = (elements))
#define INTO(address, elements) COPIED(address, elements)
#define STAGED(area, elements) CLPOOL_HOST(.staging = (area).handle, .count = (elements))
#define EXTENT(width, height, depth) ((const uint64_t[]){width, height, depth})

/* Scratch memory with pseudo-random contents that depend on the seed alone. */
void *noise(size_t bytes, uint64_t seed);
uint32_t *words(uint64_t seed);
void *copy_of(const void *data, size_t bytes);

/* `bytes` of the pattern, over and over. */
void *repeated(const void *pattern, size_t pattern_bytes, size_t bytes);

/* A buffer that already holds `data`. */
clpool_buffer *buffer_with(clpool_pool *pool, clpool_type type, uint64_t count, const void *data);
clpool_buffer *buffer_of_words(clpool_pool *pool, const uint32_t *data);

/* Downloads the whole buffer, waits and compares. */
#define EXPECT_HOLDS(buffer, expected) expect_holds(SITE(#buffer), buffer, expected)
void expect_holds(const char *site, clpool_buffer *buffer, const void *expected);

/* Zeroes the first element: the smallest operation there is. */
clpool_status touch(clpool_buffer *buffer, const clpool_submit *submit, clpool_op **op);

void await(clpool_op *op);

#endif
