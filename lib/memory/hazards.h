/* The ranges of a block that work in flight reads or writes. New work waits for each range that it overlaps,
 * unless both only read it.
 *
 * The list is short. A write replaces the ranges that it covers, since it waits for them itself. Beyond
 * MOST_HAZARDS, the nearest two ranges of one timeline are merged, which can add a wait but never lose one. A
 * wait for something outside the pool may last for ever, so a list with one grows to MOST_GATED_HAZARDS
 * first. */
#ifndef LIB_MEMORY_HAZARDS_H
#define LIB_MEMORY_HAZARDS_H

#include "lib/base/timeline.h"

enum { OWN_HAZARDS = 4, MOST_HAZARDS = 64, MOST_GATED_HAZARDS = 1024 };

struct hazard {
    uint64_t begin, end;
    struct timepoint point;
    bool is_write;
};

struct hazards {
    struct hazard *entries; /* The newest comes last. */
    uint32_t count, capacity;
    struct hazard own[OWN_HAZARDS];
};

void hazards_init(struct hazards *hazards);
void hazards_destroy(struct hazards *hazards);

static inline bool hazard_conflicts(const struct hazard *hazard, uint64_t begin, uint64_t end,
                                    bool is_write) {
    return (is_write || hazard->is_write) && hazard->begin < end && begin < hazard->end;
}

static inline bool hazards_have_passed(const struct hazards *hazards) {
    for (uint32_t i = 0; i < hazards->count; i++)
        if (!timepoint_has_passed(hazards->entries[i].point))
            return false;
    return true;
}

/* Whether new work on the timeline would have nothing else to wait for. */
static inline bool hazards_precede(const struct hazards *hazards, const struct timeline *timeline) {
    for (uint32_t i = 0; i < hazards->count; i++)
        if (hazards->entries[i].point.timeline != timeline &&
            !timepoint_has_passed(hazards->entries[i].point))
            return false;
    return true;
}

/* Whether any of the work waits for something outside the pool. */
bool hazards_are_gated(const struct hazards *hazards);

/* Frees an entry of a full list. Returns false, with nothing changed, if it lacks the memory to. */
bool hazards_make_room(struct hazards *hazards);

/* An operation calls this before it is accepted, so that adding its hazards cannot fail. */
static inline bool hazards_reserve(struct hazards *hazards) {
    return USUALLY(hazards->count < hazards->capacity) || hazards_make_room(hazards);
}

/* The new work must wait for all that conflicts with it, and for what its own operation has added before. */
void hazards_add(struct hazards *hazards, uint64_t begin, uint64_t end, struct timepoint point,
                 bool is_write);

#endif
