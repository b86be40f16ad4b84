/* A set of address ranges that builds its tree only when a query needs it. A stream's transfers come and go
 * without anybody asking about their memory, and then each takes constant time.
 *
 * New ranges wait in a list, of which the span is known. A query that reaches into that span first moves them
 * all into the tree. Each range moves once at most, so on average no call costs more than the tree's. */
#ifndef LIB_BASE_RANGE_SET_H
#define LIB_BASE_RANGE_SET_H

#include "lib/base/basics.h"
#include "lib/base/range_tree.h"

/* A zeroed set is empty. */
struct range_set {
    struct range *tree;
    struct range *recent;               /* This is the newest range that is not in the tree. */
    uintptr_t recent_begin, recent_end; /* These span the list, and perhaps ranges that have left it. */
};

static inline bool range_set_is_empty(const struct range_set *set) {
    return !set->tree && !set->recent;
}

void range_set_insert(struct range_set *set, struct range *range);
void range_set_remove(struct range_set *set, struct range *range);

/* Moves the recent ranges into the tree. */
void range_set_index(struct range_set *set);

/* Returns the overlapping range with the highest stamp, or null. */
static inline struct range *range_set_newest(struct range_set *set, uintptr_t begin, uintptr_t end) {
    if (set->recent && set->recent_begin < end && begin < set->recent_end)
        range_set_index(set);
    return set->tree ? range_tree_newest(set->tree, begin, end) : NULL;
}

#endif
