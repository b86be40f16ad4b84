#include "bench/support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PAGE_FLOATS = 1024 };

clpool_error last_error;

void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        errx(1, "no memory for %zu bytes", bytes);
    return memory;
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double seconds_now(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

double cpu_seconds_now(void) {
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

void sleep_until(double seconds) {
    time_t whole = (time_t)seconds;
    struct timespec until = {.tv_sec = whole, .tv_nsec = (long)((seconds - (double)whole) * 1e9)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

bool parse_whole_number(const char *text, uint64_t *number) {
    char *rest;
    errno = 0;
    *number = strtoull(text, &rest, 10);
    return *text >= '0' && *text <= '9' && !*rest && !errno;
}

/* A counter, stirred by two multiplications. */
uint64_t random_next(uint64_t *state) {
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15U;
    uint64_t bits = *state += golden_ratio;
    bits = (bits ^ bits >> 32) * golden_ratio;
    bits = (bits ^ bits >> 29) * golden_ratio;
    return bits ^ bits >> 32;
}

size_t random_below(uint64_t *state, size_t bound) {
    return random_next(state) % bound;
}

double random_fraction(uint64_t *state) {
    return (double)(random_next(state) >> 11) * 0x1p-53;
}

void random_floats(float *data, size_t count, uint64_t seed, enum coverage coverage) {
    size_t stride = coverage == WHOLE ? 1 : PAGE_FLOATS;
    uint64_t bits = random_next(&seed);
    for (size_t i = 0; i < count; i += stride) {
        bits = bits * 6364136223846793005U + 1; /* the top bits suffice, and this keeps up with memory */
        data[i] = (float)(int32_t)(bits >> 40) * 0x1p-14F;
    }
}

bool floats_equal(const float *a, const float *b, size_t count, enum coverage coverage) {
    if (coverage == WHOLE)
        return memcmp((const void *)a, (const void *)b, count * sizeof *a) == 0;
    for (size_t i = 0; i < count; i += PAGE_FLOATS)
        if (a[i] != b[i])
            return false;
    return true;
}
