/* What the unit tests share: a scratch folder as the working directory, files in it, and `main`. */
#ifndef TESTS_UNIT_SUPPORT_H
#define TESTS_UNIT_SUPPORT_H

#include <check.h>
#include <stdbool.h>
#include <stddef.h>

/* Check's loops count in ints, so this replaces the library's macro. */
#undef COUNT_OF
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* A string literal as the two arguments `data, bytes`, so that it may hold NULs. */
#define BYTES(literal) (literal), sizeof(literal) - 1

/* Each test program defines this. Every test runs in a process and an empty folder of its own. */
void add_tests(TCase *tests);

/* Both make the folders on the way. */
void write_bytes(const char *path, const void *data, size_t bytes);
void write_text(const char *path, const char *text);

/* A file of that size which takes no room. */
void write_sparse(const char *path, size_t bytes);

bool file_exists(const char *path);
size_t file_size(const char *path);
size_t count_matches(const char *pattern);

void flip_byte(const char *path, size_t offset);

#endif
