/* TEMPORARY tuning aid. */
#ifndef KNOB_H
#define KNOB_H
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#define KNOB(name, value)                                                                                    \
    (__extension__({                                                                                         \
        static _Atomic uint64_t v_;                                                                          \
        uint64_t r_ = atomic_load_explicit(&v_, memory_order_relaxed);                                       \
        if (!r_) {                                                                                           \
            const char *e_ = getenv("K_" #name);                                                             \
            r_ = 1 + (e_ ? strtoull(e_, 0, 0) : (uint64_t)(value));                                          \
            v_ = r_;                                                                                         \
        }                                                                                                    \
        r_ - 1;                                                                                              \
    }))
#endif
