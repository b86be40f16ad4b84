/* A timeline counts commands that complete in order. Each takes the next value, from 1, so that
 * one number tells whether it and everything before it have completed. The layer that runs the work writes
 * these records under its own lock. Anyone may read them under none, while the pool's record lives. */
#ifndef LIB_BASE_TIMELINE_H
#define LIB_BASE_TIMELINE_H

#include "clpool.h"
#include "lib/base/lock.h"

struct timeline {
    _Atomic uint64_t completed;
    /* Work from this value on waits for something outside the pool. It is UINT64_MAX if none does. */
    _Atomic uint64_t first_gated;
    uint32_t index; /* A pool numbers its timelines from 0. */
};

/* A timepoint stands for one command. A zeroed one stands for none, and has always passed. */
struct timepoint {
    struct timeline *timeline;
    uint64_t value;
};

static inline uint64_t timeline_completed(const struct timeline *timeline) {
    return atomic_load_explicit(&timeline->completed, memory_order_acquire);
}

static inline bool timepoint_has_passed(struct timepoint point) {
    return !point.value || point.value <= timeline_completed(point.timeline);
}

static inline bool timepoint_is_gated(struct timepoint point) {
    return !timepoint_has_passed(point) && point.value >= counter_read(&point.timeline->first_gated);
}

/* This sums up all the timelines of a pool. */
struct activity {
    _Atomic uint64_t incomplete; /* So many commands have been accepted and have not completed. */
    /* Commands up to this one, in the order of submission, are complete. */
    _Atomic uint64_t completed_serial;
    /* A caller has been told that the operation with this number is complete, and of no later one. Unlike the
     * timelines, that depends on the program alone and not on timing. */
    _Atomic uint64_t seen_sequence;
    _Atomic clpool_status failure; /* This is set once, if accepted work fails. */
};

static inline clpool_status activity_failure(const struct activity *activity) {
    return atomic_load_explicit(&activity->failure, memory_order_acquire);
}

static inline bool activity_is_idle(const struct activity *activity) {
    return atomic_load_explicit(&activity->incomplete, memory_order_acquire) == 0;
}

#endif
