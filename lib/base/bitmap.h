/* Sets of small numbers, as arrays of words. */
#ifndef LIB_BASE_BITMAP_H
#define LIB_BASE_BITMAP_H

#include "lib/base/basics.h"

static inline void bitmap_set(uint64_t *words, uint32_t bit) {
    words[bit / 64] |= (uint64_t)1 << bit % 64;
}

static inline void bitmap_clear(uint64_t *words, uint32_t bit) {
    words[bit / 64] &= ~((uint64_t)1 << bit % 64);
}

static inline bool bitmap_has(const uint64_t *words, uint32_t bit) {
    return words[bit / 64] >> bit % 64 & 1;
}

/* Returns the first set bit from `from` to `last`, or else one beyond `last`. */
static inline uint32_t bitmap_next(const uint64_t *words, uint32_t from, uint32_t last) {
    while (from <= last) {
        uint64_t rest = words[from / 64] >> from % 64;
        if (rest)
            return from + (uint32_t)__builtin_ctzll(rest);
        from = (from / 64 + 1) * 64;
    }
    return from;
}

#endif
