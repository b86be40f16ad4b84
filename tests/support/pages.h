/* Host memory whose address and protection matter. It lives until the test ends. */
#ifndef TESTS_SUPPORT_PAGES_H
#define TESTS_SUPPORT_PAGES_H

#include <stddef.h>
#include <stdint.h>

size_t page_bytes(void);

/* Maps readable and writable pages with mmap's `flags`, of `file` unless that is -1. */
void *map_pages(size_t bytes, int flags, int file);

/* Private, zeroed pages. */
void *new_pages(size_t bytes);

/* What words(seed) gives, starting `offset` bytes into a page. */
uint32_t *words_at(size_t offset, uint64_t seed);

/* The same in pages that cannot be written. */
const uint32_t *read_only_words(uint64_t seed);

#endif
