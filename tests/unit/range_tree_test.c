#include "lib/base/range_tree.h"
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

enum { RANGES = 200, STEPS = 20000 };

/* Ranges that mostly overlap, that rarely do, and that share their first byte. */
static const struct { uintptr_t starts, longest; } shapes[] = {{100, 100}, {10000, 20}, {1, 50}};

static struct range ranges[RANGES];
static bool is_in_tree[RANGES];

static uintptr_t below(uintptr_t limit) {
    static unsigned short seed[3];
    return (uintptr_t)nrand48(seed) % limit;
}

static const struct range *newest_by_search(uintptr_t begin, uintptr_t end) {
    const struct range *newest = NULL;
    for (const struct range *range = ranges; range < ranges + RANGES; range++)
        if (is_in_tree[range - ranges] && begin < end && range->begin < end && begin < range->end &&
            (!newest || range->stamp > newest->stamp))
            newest = range;
    return newest;
}

START_TEST(the_newest_overlapping_range_is_found_as_ranges_come_and_go) {
    struct range *root = NULL;
    for (uint64_t step = 1; step <= STEPS; step++) {
        size_t index = below(RANGES);
        struct range *range = &ranges[index];
        if (is_in_tree[index]) {
            range_tree_remove(&root, range);
        } else {
            memset(range, 0xAB, sizeof *range); /* A caller sets only these three fields. */
            range->begin = 1 + below(shapes[_i].starts);
            range->end = range->begin + 1 + below(shapes[_i].longest);
            range->stamp = below(STEPS) * STEPS + step;
            range_tree_insert(&root, range);
        }
        is_in_tree[index] = !is_in_tree[index];

        uintptr_t begin = below(shapes[_i].starts + shapes[_i].longest + 2);
        uintptr_t end = begin + below(shapes[_i].longest);
        if (range_tree_newest(root, begin, end) != newest_by_search(begin, end))
            ck_abort_msg("step %d finds the wrong range for %d to %d", (int)step, (int)begin, (int)end);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_newest_overlapping_range_is_found_as_ranges_come_and_go, 0,
                        COUNT_OF(shapes));
}
