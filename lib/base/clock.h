/* Monotonic time in nanoseconds. */
#ifndef LIB_BASE_CLOCK_H
#define LIB_BASE_CLOCK_H

#include "lib/base/basics.h"

#include <time.h>

#define MICROSECOND ((uint64_t)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NO_DEADLINE UINT64_MAX

static inline uint64_t clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* A timeout of 0 gives the deadline 0, so that polls can be told from waits. */
static inline uint64_t deadline_after(uint64_t timeout) {
    return timeout == 0 || timeout == NO_DEADLINE ? timeout : saturating_add(clock_now(), timeout);
}

static inline struct timespec timespec_of(uint64_t time) {
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

#endif
