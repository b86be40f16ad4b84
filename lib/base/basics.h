/* Assertions, arithmetic and other small things that every layer uses. */
#ifndef LIB_BASE_BASICS_H
#define LIB_BASE_BASICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Released builds never abort, so invariants are checked only under CLPOOL_CHECKED. */
#ifdef CLPOOL_CHECKED
_Noreturn void assertion_failed(const char *condition, const char *file, int line);
#define ASSERT(condition) ((condition) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))
#else
#define ASSERT(condition) ((void)sizeof(!(condition)))
#endif

/* The compiler moves the paths that call such a function out of the way. A launch shares the processor's
 * instruction cache with the driver, and most of its code is for refusals. */
#define COLD __attribute__((cold))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE __attribute__((always_inline)) inline

#define FLATTEN __attribute__((flatten))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define USUALLY(condition) __builtin_expect(!!(condition), 1)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

enum { CACHE_LINE_BYTES = 64 };

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

_Static_assert(sizeof(void *) == 8 && sizeof(size_t) == 8, "handles and sizes need a 64-bit system");

static inline uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t round_up(uint64_t value, uint64_t step) {
    return (value + step - 1) / step * step;
}

/* The number of bits that the value needs, which is 0 for 0. */
static inline uint32_t bit_length(uint64_t value) {
    return value ? 64U - (uint32_t)__builtin_clzll(value) : 0;
}

/* These stick at UINT64_MAX, which fails every bounds check. */
static inline uint64_t saturating_add(uint64_t a, uint64_t b) {
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t saturating_multiply(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* For a record of more than 80 bytes, gcc would use a string instruction, whose start alone takes longer than
 * these stores. */
static inline void zero_record(void *record, size_t bytes) {
    size_t at = 0;
    for (; at + CACHE_LINE_BYTES <= bytes; at += CACHE_LINE_BYTES)
        __builtin_memset((char *)record + at, 0, CACHE_LINE_BYTES);
    __builtin_memset((char *)record + at, 0, bytes - at);
}

/* A prefetch cannot fault, so the memory need not be the caller's. gcc drops a call to a function that does
 * nothing else, so every such function is always inline. */
static ALWAYS_INLINE void prefetch_record(const void *record, size_t bytes) {
    for (size_t at = 0; record && at < bytes; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)record + at, 1);
}

/* The high bits of the result depend on all of the key, so take a table's index from those. */
static inline uint64_t fibonacci_hash(uint64_t key) {
    return key * 0x9E3779B97F4A7C15U;
}

static inline bool ranges_overlap(uint64_t a, uint64_t a_bytes, uint64_t b, uint64_t b_bytes) {
    return a_bytes && b_bytes && a < b + b_bytes && b < a + a_bytes;
}

#endif
