/* A fixture for the Check framework that fails each test that leaks clpool handles or tokens.
 * SPDX-License-Identifier: MIT
 *
 *     TCase *tests = tcase_create("solver");
 *     clpool_check_add_fixture(tests);
 *
 * The failure's message is the leak report. Only what the test itself made counts, so with CK_FORK=no one
 * leak fails one test, and a pool from an unchecked fixture is no leak. Add this fixture before your own
 * checked ones: Check then runs their teardown first.
 */
#ifndef CLPOOL_CHECK_H
#define CLPOOL_CHECK_H

#include <check.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "clpool.h"

/* Check gives up on a message of more than 4 KiB, so a longer report is cut there and printed whole to
 * stderr. */
enum { CLPOOL_CHECK_MAX_REPORT = 3584 };

static inline void clpool_check_print_report_(uint64_t since, uint64_t length) {
    char *report = (char *)malloc((size_t)length + 1);
    if (report && clpool_leak_report(NULL, since, report, length + 1, NULL, NULL) == CLPOOL_OK)
        (void)fprintf(stderr, "%s\n", report);
    free(report);
}

/* Fails the running test if anything made since a clpool_leak_checkpoint is still live. */
static inline void clpool_check_no_leaks_since(uint64_t since) {
    char report[CLPOOL_CHECK_MAX_REPORT];
    uint64_t length = 0;
    clpool_error error;
    if (clpool_leak_report(NULL, since, report, sizeof report, &length, &error) != CLPOOL_OK)
        ck_abort_msg("clpool cannot check for leaks: %.1024s", error.message);
    if (length >= sizeof report) {
        clpool_check_print_report_(since, length);
        ck_abort_msg("clpool leak check failed:\n%s\n(cut short; the whole report is on stderr)", report);
    }
    ck_assert_msg(length == 0, "clpool leak check failed:\n%s", report);
}

static inline uint64_t *clpool_check_checkpoint_(void) {
    static uint64_t checkpoint;
    return &checkpoint;
}

/* The fixture's halves, to call from a fixture of your own. Use both from the same source file. */
static inline void clpool_check_setup(void) {
    *clpool_check_checkpoint_() = clpool_leak_checkpoint();
}

static inline void clpool_check_teardown(void) {
    clpool_check_no_leaks_since(*clpool_check_checkpoint_());
}

static inline void clpool_check_add_fixture(TCase *tests) {
    tcase_add_checked_fixture(tests, clpool_check_setup, clpool_check_teardown);
}

#endif
