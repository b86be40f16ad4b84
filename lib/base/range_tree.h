/* A set of address ranges that finds the newest one overlapping a query in logarithmic time, also when all
 * overlap. A treap threaded through its items, each subtree knowing its span and newest stamp. */
#ifndef LIB_BASE_RANGE_TREE_H
#define LIB_BASE_RANGE_TREE_H

#include <stdint.h>

struct range {
    uintptr_t begin, end;
    uint64_t stamp; /* This is above 0. */
    struct range *left, *right;
    uintptr_t first_begin, furthest_end;
    uint64_t newest_stamp;
};

void range_tree_insert(struct range **root, struct range *range);
void range_tree_remove(struct range **root, struct range *range);

/* Returns the overlapping range with the highest stamp, or null. */
struct range *range_tree_newest(struct range *root, uintptr_t begin, uintptr_t end);

#endif
