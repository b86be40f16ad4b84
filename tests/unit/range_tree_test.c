#include "lib/base/range_set.h"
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
    memset(is_in_tree, 0, sizeof is_in_tree);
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

/* The ranges drift upwards as a stream's do, and queries are rare, so the list grows long and some miss it.
 */
START_TEST(a_set_finds_the_same_whether_or_not_it_has_built_its_tree) {
    struct range_set set = {0};
    memset(is_in_tree, 0, sizeof is_in_tree);
    for (uint64_t step = 1; step <= STEPS; step++) {
        size_t index = below(RANGES);
        struct range *range = &ranges[index];
        if (is_in_tree[index]) {
            range_set_remove(&set, range);
        } else {
            memset(range, 0xAB, sizeof *range);
            range->begin = RANGES + step + below(shapes[_i].starts);
            range->end = range->begin + 1 + below(shapes[_i].longest);
            range->stamp = step;
            range_set_insert(&set, range);
        }
        is_in_tree[index] = !is_in_tree[index];
        ck_assert(range_set_is_empty(&set) == !newest_by_search(0, UINTPTR_MAX));
        if (below(8))
            continue;
        uintptr_t begin = step + below(RANGES + shapes[_i].starts + shapes[_i].longest + 2);
        uintptr_t end = begin + below(shapes[_i].longest);
        if (range_set_newest(&set, begin, end) != newest_by_search(begin, end))
            ck_abort_msg("step %d finds the wrong range for %d to %d", (int)step, (int)begin, (int)end);
    }
}
END_TEST

START_TEST(a_set_builds_its_tree_only_for_a_query_that_reaches_its_list) {
    struct range_set set = {0};
    struct range low = {.begin = 10, .end = 20, .stamp = 1}, high = {.begin = 30, .end = 40, .stamp = 2};
    range_set_insert(&set, &low);
    range_set_insert(&set, &high);
    ck_assert(!range_set_newest(&set, 0, 10) && !range_set_newest(&set, 40, 50) && !set.tree);
    ck_assert_ptr_eq(range_set_newest(&set, _i ? 39 : 0, _i ? 50 : 11), _i ? &high : &low);
    ck_assert(set.tree && !set.recent);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_set_finds_the_same_whether_or_not_it_has_built_its_tree, 0,
                        COUNT_OF(shapes));
    tcase_add_loop_test(tests, a_set_builds_its_tree_only_for_a_query_that_reaches_its_list, 0, 2);
    tcase_add_loop_test(tests, the_newest_overlapping_range_is_found_as_ranges_come_and_go, 0,
                        COUNT_OF(shapes));
}
