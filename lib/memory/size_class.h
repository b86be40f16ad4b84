/* Size classes: 16 for each doubling from 256 bytes up, with powers of two exact. Above 256 bytes, rounding
 * up to a class wastes less than 1/16 of the request. */
#ifndef LIB_MEMORY_SIZE_CLASS_H
#define LIB_MEMORY_SIZE_CLASS_H

#include "lib/base/basics.h"

enum {
    CLASS_STEP_BITS = 4,
    CLASS_STEPS = 1 << CLASS_STEP_BITS,
    CLASS_LEAST_BITS = 8,
    CLASS_MOST_BITS = 44,
    SIZE_CLASSES = (CLASS_MOST_BITS - CLASS_LEAST_BITS) * CLASS_STEPS + 1
};
#define CLASS_LEAST_BYTES ((uint64_t)1 << CLASS_LEAST_BITS)
#define CLASS_MOST_BYTES ((uint64_t)1 << CLASS_MOST_BITS)

/* The smallest class that holds `bytes`, which is at most CLASS_MOST_BYTES. */
static inline uint32_t size_class_of(uint64_t bytes) {
    if (bytes <= CLASS_LEAST_BYTES)
        return 0;
    uint32_t top_bit = 63U - (uint32_t)__builtin_clzll(bytes - 1);
    uint32_t step = (uint32_t)((bytes - 1) >> (top_bit - CLASS_STEP_BITS)) % CLASS_STEPS;
    return (top_bit - CLASS_LEAST_BITS) * CLASS_STEPS + step + 1;
}

static inline uint64_t size_class_bytes(uint32_t size_class) {
    uint64_t steps = CLASS_STEPS + size_class % CLASS_STEPS;
    return steps << (size_class / CLASS_STEPS + CLASS_LEAST_BITS - CLASS_STEP_BITS);
}

/* The largest class that `bytes` hold, which are at least CLASS_LEAST_BYTES. */
static inline uint32_t size_class_within(uint64_t bytes) {
    ASSERT(bytes >= CLASS_LEAST_BYTES);
    return size_class_of(bytes + 1) - 1;
}

#endif
