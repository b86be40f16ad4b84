/* What a node waits for. Streams run in order, so one entry for each stream is enough. */
#ifndef LIB_EXEC_DEPENDENCY_H
#define LIB_EXEC_DEPENDENCY_H

#include "lib/base/scratch.h"
#include "lib/base/timeline.h"

enum wait_kind {
    WAIT_ON_DEVICE, /* The node may be issued as soon as the earlier one has been. */
    WAIT_ON_HOST    /* The node may not even begin until the earlier one is complete. */
};

struct dependency {
    struct timepoint point;
    uint64_t host_value; /* Up to this value the wait is on the host. It is at most the point's. */
};

enum { OWN_DEPENDENCIES = 5 };

struct dependencies {
    struct dependency *entries;
    uint32_t count, capacity;
    struct dependency own[OWN_DEPENDENCIES];
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define DEPENDENCIES_EACH(name, set)                                                                         \
    for (const struct dependency *name = (set)->entries; name < (set)->entries + (set)->count; name++)
// NOLINTEND(bugprone-macro-parentheses)

static inline void dependencies_init(struct dependencies *set) {
    set->entries = set->own;
    set->count = 0;
    set->capacity = OWN_DEPENDENCIES;
}

static inline void dependencies_destroy(struct dependencies *set, struct scratch *scratch) {
    if (RARELY(set->entries != set->own))
        scratch_give(scratch, set->entries);
}

/* Ignores a point that has passed, and always leaves one entry spare. Returns false if memory has run out. */
bool dependencies_add(struct dependencies *set, struct scratch *scratch, struct timepoint point,
                      enum wait_kind kind);

/* Whether the first entry implies a wait on the device for the point, as it does for most of a launch's
 * arguments. */
static inline bool dependencies_begin_with(const struct dependencies *set, struct timepoint point) {
    return set->count && set->entries->point.timeline == point.timeline &&
           point.value <= set->entries->point.value;
}

/* This may use the spare entry, and so cannot fail. It is for the node before in the same operation. */
void dependencies_add_last(struct dependencies *set, struct timepoint point, enum wait_kind kind);

static inline bool dependencies_have_passed(const struct dependencies *set) {
    DEPENDENCIES_EACH(dependency, set)
        if (!timepoint_has_passed(dependency->point))
            return false;
    return true;
}

/* Whether the point has passed once the set's have. */
static inline bool dependencies_imply(const struct dependencies *set, struct timepoint point) {
    DEPENDENCIES_EACH(dependency, set)
        if (dependency->point.timeline == point.timeline && dependency->point.value >= point.value)
            return true;
    return timepoint_has_passed(point);
}

static inline bool dependencies_hold_host(const struct dependencies *set) {
    DEPENDENCIES_EACH(dependency, set)
        if (RARELY(!timepoint_has_passed(
                (struct timepoint){dependency->point.timeline, dependency->host_value})))
            return true;
    return false;
}

#endif
