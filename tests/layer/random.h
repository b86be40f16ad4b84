/* Seeded random numbers that are the same on every machine, so that a seed names one test run. */
#ifndef TESTS_LAYER_RANDOM_H
#define TESTS_LAYER_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* SplitMix64: any state, zero included, is a good seed. */
static inline uint64_t random_next(uint64_t *state) {
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

/* From 0 to `most`, both included. */
static inline uint64_t random_up_to(uint64_t *state, uint64_t most) {
    return random_next(state) % (most + 1);
}

static inline bool random_one_in(uint64_t *state, uint64_t odds) {
    return random_next(state) % odds == 0;
}

#endif
