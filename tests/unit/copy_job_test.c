#include "lib/memory/copy_job.h"
#include "tests/unit/support.h"

#include <string.h>

enum { ROWS = MOST_LISTED_ROWS, MOST_STRIDE = 1024, UNTOUCHED = 0xEE };

static const struct {
    uint64_t row_bytes, stride;
} shapes[] = {{1, 1}, {1, 128}, {100, 128}, {128, 128}, {1021, 1024}};

static char rows[ROWS][MOST_STRIDE], strided[ROWS * MOST_STRIDE];

/* The rows lie in reverse order, so that nothing can be copied in one piece. */
static struct row_list list_for(int shape) {
    struct row_list list = {.row_bytes = shapes[shape].row_bytes, .stride = shapes[shape].stride};
    for (size_t row = 0; row < ROWS; row++)
        list.rows[row] = rows[ROWS - 1 - row];
    return list;
}

static void number(char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        bytes[i] = (char)(i % 199);
}

/* Copies the list's bytes from `begin` to `end` as one job in slices, and compares both ends with a model. */
static void check_job(const struct row_list *list, bool gathers, uint64_t begin, uint64_t end,
                      uint64_t slice) {
    static char expected_rows[sizeof rows], expected_strided[sizeof strided];
    memset(gathers ? strided : (char *)rows, UNTOUCHED, sizeof rows);
    number(gathers ? (char *)rows : strided, sizeof rows);
    memcpy(expected_rows, rows, sizeof rows);
    memcpy(expected_strided, strided, sizeof strided);
    for (uint64_t at = begin; at < end; at++) {
        char *listed = expected_rows + (ROWS - 1 - at / list->stride) * MOST_STRIDE + at % list->stride;
        char *placed = expected_strided + (at - begin);
        if (at % list->stride < list->row_bytes)
            memcpy(gathers ? placed : listed, gathers ? listed : placed, 1);
    }
    struct copy_job job = {.to = gathers ? strided : NULL,
                           .from = gathers ? NULL : strided,
                           .box = box_of_bytes(end - begin),
                           .style = (enum copy_style)(slice % 3),
                           .list = list,
                           .list_offset = begin};
    for (uint64_t at = 0; at < end - begin; at += slice)
        copy_job_run_part(&job, at, smaller(at + slice, end - begin));
    if (memcmp(rows, expected_rows, sizeof rows) != 0 ||
        memcmp(strided, expected_strided, sizeof strided) != 0)
        ck_abort_msg("bytes %d to %d in slices of %d are wrong", (int)begin, (int)end, (int)slice);
}

START_TEST(listed_rows_are_copied_from_any_byte_to_any_other_and_the_gaps_left_alone) {
    const struct row_list list = list_for(_i / 2);
    const uint64_t all = (ROWS - 1) * list.stride + list.row_bytes;
    const uint64_t cuts[] = {
        0, 1, list.row_bytes - 1, list.row_bytes, list.stride, 3 * list.stride - 1, all - 1, all};
    const uint64_t slices[] = {1, 37, 128, 999, 1001, sizeof rows};
    for (int begin = 0; begin < COUNT_OF(cuts); begin++)
        for (int end = 0; end < COUNT_OF(cuts); end++)
            for (int slice = 0; slice < COUNT_OF(slices) && cuts[begin] <= cuts[end]; slice++)
                check_job(&list, _i % 2, cuts[begin], cuts[end], slices[slice]);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, listed_rows_are_copied_from_any_byte_to_any_other_and_the_gaps_left_alone, 0,
                        2 * COUNT_OF(shapes));
}
