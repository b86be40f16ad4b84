/* A struct that has grown since its first release, as a caller of that release sees it. */
#include "tests/unit/support.h"

#undef COUNT_OF
#include "ffi/descriptor.h"

typedef struct early {
    uint32_t size, flags;
    uint64_t count;
} early;

typedef struct grown {
    uint32_t size, flags;
    uint64_t count;
    const char *added;
} grown;

enum { FIRST_SIZE_grown = sizeof(early) };

START_TEST(a_field_that_the_caller_lacks_reads_as_zero) {
    early given[2] = {{sizeof(early), 1, 2}, {9, 9, 9}};
    grown read = {.added = "stale"};
    ck_assert_int_eq(descriptor_read(&read, SIZES_OF(grown), given, "given", NULL), CLPOOL_OK);
    ck_assert(read.flags == 1 && read.count == 2 && !read.added);

    struct array array;
    read.added = "stale";
    ck_assert_int_eq(array_open(&array, given, 2, sizeof(early), SIZES_OF(grown), "given", NULL), CLPOOL_OK);
    ck_assert_int_eq(array_read(&array, 1, &read, sizeof read, NULL), CLPOOL_OK);
    ck_assert(read.flags == 9 && read.count == 9 && !read.added);
}
END_TEST

START_TEST(a_field_that_the_caller_lacks_is_not_written) {
    const grown found = {sizeof(grown), 1, 2, "added"};
    early room[3] = {{.size = sizeof(early)}, {9, 9, 9}, {9, 9, 9}};
    ck_assert_int_eq(descriptor_give(room, &found, SIZES_OF(grown), "room", NULL), CLPOOL_OK);
    ck_assert(room[0].size == sizeof(early) && room[0].count == 2 && room[1].size == 9);

    struct array array;
    ck_assert_int_eq(array_open(&array, room, 2, sizeof(early), SIZES_OF(grown), "room", NULL), CLPOOL_OK);
    array_write_sized(&array, 1, &found);
    ck_assert(room[1].size == sizeof(early) && room[1].count == 2 && room[2].size == 9);
}
END_TEST

START_TEST(a_size_that_no_release_has_is_refused) {
    static const uint32_t sizes[] = {0, sizeof(early) - 8, sizeof(early) + 4, 1 << 20};
    grown given = {.size = sizes[_i]};
    grown read;
    struct array array;
    ck_assert_int_eq(descriptor_read(&read, SIZES_OF(grown), &given, "given", NULL), CLPOOL_ERROR_ARGUMENT);
    ck_assert_int_eq(descriptor_give(&given, &read, SIZES_OF(grown), "given", NULL), CLPOOL_ERROR_ARGUMENT);
    ck_assert_int_eq(array_open(&array, &given, 1, sizes[_i], SIZES_OF(grown), "given", NULL),
                     CLPOOL_ERROR_ARGUMENT);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_field_that_the_caller_lacks_reads_as_zero);
    tcase_add_test(tests, a_field_that_the_caller_lacks_is_not_written);
    tcase_add_loop_test(tests, a_size_that_no_release_has_is_refused, 0, 4);
}
