#include "lib/base/range_tree.h"

#include "lib/base/basics.h"

/* NOLINTBEGIN(misc-no-recursion): the depth is logarithmic. */

static uint64_t priority_of(const struct range *range) {
    uint64_t mixed = fibonacci_hash(range->begin ^ range->stamp << 32 ^ range->stamp);
    return (mixed ^ mixed >> 31) * 0xD6E8FEB86659FD93U;
}

static bool precedes(const struct range *a, const struct range *b) {
    if (a->begin != b->begin)
        return a->begin < b->begin;
    return a->stamp != b->stamp ? a->stamp < b->stamp : (uintptr_t)a < (uintptr_t)b;
}

static void absorb(struct range *parent, const struct range *child) {
    if (!child)
        return;
    parent->first_begin = smaller(parent->first_begin, child->first_begin);
    parent->furthest_end = larger(parent->furthest_end, child->furthest_end);
    parent->newest_stamp = larger(parent->newest_stamp, child->newest_stamp);
}

static struct range *refreshed(struct range *range) {
    range->first_begin = range->begin;
    range->furthest_end = range->end;
    range->newest_stamp = range->stamp;
    absorb(range, range->left);
    absorb(range, range->right);
    return range;
}

static void split(struct range *root, const struct range *at, struct range **before, struct range **after) {
    if (!root) {
        *before = *after = NULL;
    } else if (precedes(root, at)) {
        split(root->right, at, &root->right, after);
        *before = refreshed(root);
    } else {
        split(root->left, at, before, &root->left);
        *after = refreshed(root);
    }
}

static struct range *joined(struct range *before, struct range *after) {
    if (!before || !after)
        return before ? before : after;
    if (priority_of(before) > priority_of(after)) {
        before->right = joined(before->right, after);
        return refreshed(before);
    }
    after->left = joined(before, after->left);
    return refreshed(after);
}

/* The ranges on the way down only gain one, so their other children need no visit. */
void range_tree_insert(struct range **root, struct range *range) {
    ASSERT(range->begin < range->end && range->stamp > 0);
    uint64_t priority = priority_of(range);
    range->left = range->right = NULL;
    refreshed(range);
    for (struct range *top; (top = *root) && priority <= priority_of(top);) {
        absorb(top, range);
        root = precedes(range, top) ? &top->left : &top->right;
    }
    split(*root, range, &range->left, &range->right);
    *root = refreshed(range);
}

void range_tree_remove(struct range **root, struct range *range) {
    struct range *top = *root;
    if (top == range) {
        *root = joined(range->left, range->right);
        return;
    }
    ASSERT(top);
    range_tree_remove(precedes(range, top) ? &top->left : &top->right, range);
    refreshed(top);
}

static struct range *newer_than(struct range *best, struct range *root, uintptr_t begin, uintptr_t end) {
    if (!root || root->furthest_end <= begin || root->first_begin >= end ||
        (best && root->newest_stamp <= best->stamp))
        return best;
    if (root->begin < end) {
        if (root->end > begin && (!best || root->stamp > best->stamp))
            best = root;
        best = newer_than(best, root->right, begin, end);
    }
    return newer_than(best, root->left, begin, end);
}

/* NOLINTEND(misc-no-recursion) */

struct range *range_tree_newest(struct range *root, uintptr_t begin, uintptr_t end) {
    return begin < end ? newer_than(NULL, root, begin, end) : NULL;
}
