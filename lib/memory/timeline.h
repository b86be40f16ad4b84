/* Where work stands. Commands run in three in-order lanes, and each takes the next ticket of its lane, so
 * that a piece of memory needs only one ticket a lane to know all the work on it. */
#ifndef LIB_MEMORY_TIMELINE_H
#define LIB_MEMORY_TIMELINE_H

#include "lib/base/lock.h"

enum lane_id { LANE_UPLOAD, LANE_COMPUTE, LANE_DOWNLOAD, LANES };

/* A place in a lane. `step` may be followed only while the ticket has not settled; ticket 0 always has. */
struct mark {
    struct step *step;
    uint64_t ticket;
};

/* Written under the schedule lock, and read under none. */
struct timeline {
    _Atomic uint64_t submitted[LANES];
    _Atomic uint64_t settled[LANES]; /* ended, with their bytes at their destination */
    /* The latest operation that a caller was told is complete, which does not depend on timing. */
    _Atomic uint64_t seen_sequence;
};

static inline uint64_t timeline_settled(const struct timeline *timeline, uint32_t lane) {
    return atomic_load_explicit(&timeline->settled[lane], memory_order_acquire);
}

static inline bool timeline_lane_is_idle(const struct timeline *timeline, uint32_t lane) {
    return timeline_settled(timeline, lane) == counter_read(&timeline->submitted[lane]);
}

static inline bool timeline_is_idle(const struct timeline *timeline) {
    return timeline_lane_is_idle(timeline, LANE_UPLOAD) && timeline_lane_is_idle(timeline, LANE_COMPUTE) &&
           timeline_lane_is_idle(timeline, LANE_DOWNLOAD);
}

static inline bool timeline_has_passed(const struct timeline *timeline, const struct mark marks[LANES]) {
    for (uint32_t lane = 0; lane < LANES; lane++)
        if (marks[lane].ticket > timeline_settled(timeline, lane))
            return false;
    return true;
}

#endif
