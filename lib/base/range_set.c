/* The list runs through the tree's own links: `left` leads to older ranges, and `right` to newer ones. */
#include "lib/base/range_set.h"

/* In a tree, that stamp is at least the range's own. */
static bool is_recent(const struct range *range) {
    return range->newest_stamp == 0;
}

void range_set_insert(struct range_set *set, struct range *range) {
    ASSERT(range->begin < range->end && range->stamp > 0);
    struct range *older = set->recent;
    range->left = older;
    range->right = NULL;
    range->newest_stamp = 0;
    if (older)
        older->right = range;
    set->recent = range;
    set->recent_begin = older ? smaller(set->recent_begin, range->begin) : range->begin;
    set->recent_end = older ? larger(set->recent_end, range->end) : range->end;
}

void range_set_remove(struct range_set *set, struct range *range) {
    if (!is_recent(range)) {
        range_tree_remove(&set->tree, range);
        return;
    }
    ASSERT(range->right || range == set->recent);
    *(range->right ? &range->right->left : &set->recent) = range->left;
    if (range->left)
        range->left->right = range->right;
}

void range_set_index(struct range_set *set) {
    for (struct range *range; (range = set->recent);) {
        ASSERT(is_recent(range));
        set->recent = range->left;
        range_tree_insert(&set->tree, range);
    }
}
