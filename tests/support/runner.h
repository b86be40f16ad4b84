/* Declaring tests. Each file is a Check suite and each test a case, so CK_RUN_SUITE=fills and
 * CK_RUN_CASE=NAME select them, and CK_EXCLUDE_TAGS drops those with a tag: `heavy` tests are large, and
 * `sparse` ones map gigabytes that they never touch. CK_TIMEOUT_MULTIPLIER scales every deadline. */
#ifndef TESTS_SUPPORT_RUNNER_H
#define TESTS_SUPPORT_RUNNER_H

#include <check.h>
#include <stdbool.h>
#include <stdint.h>

enum { TEST_PLAIN = 0, TEST_BOTH_PATHS = 1, TEST_HEAVY = 2, TEST_ALL_ROUTES = 4, TEST_SPARSE = 8 };

void runner_add_test(const TTest *test, int traits);
void runner_run_body(void (*body)(void), const char *name, int traits, int round);
void runner_add_program(const char *name, int (*body)(void));

/* `before` is called at the start of each test's body, and may defer checks to the end of its scope. */
void runner_set_prologue(void (*before)(void));

#define TEST_WITH(traits, name)                                                                              \
    static void name##_body(void);                                                                           \
    START_TEST(name) {                                                                                       \
        runner_run_body(name##_body, #name, traits, _i);                                                     \
    }                                                                                                        \
    __attribute__((constructor)) static void name##_register(void) {                                         \
        runner_add_test(name, traits);                                                                       \
    }                                                                                                        \
    static void name##_body(void)

#define TEST(name) TEST_WITH(TEST_PLAIN, name)
#define HEAVY_TEST(name) TEST_WITH(TEST_HEAVY, name)
#define SPARSE_TEST(name) TEST_WITH(TEST_SPARSE, name)

/* Runs twice: pools take the staged transfer path in round 0 and the direct one in round 1. */
#define PATHS_TEST(name) TEST_WITH(TEST_BOTH_PATHS, name)
#define HEAVY_PATHS_TEST(name) TEST_WITH(TEST_BOTH_PATHS | TEST_HEAVY, name)

/* Runs three more rounds than that, in which pools are forced to pin, to merge and to wrap. */
#define ROUTES_TEST(name) TEST_WITH(TEST_ALL_ROUTES, name)

/* The main function of a fresh process, which run_program starts. */
#define PROGRAM(name)                                                                                        \
    static int name(void);                                                                                   \
    __attribute__((constructor)) static void name##_register(void) {                                         \
        runner_add_program(#name, name);                                                                     \
    }                                                                                                        \
    static int name(void)

/* The CLPOOL_TRANSFER_... value of the running round. */
uint32_t current_path(void);

/* How long anything that must happen may take. */
uint64_t patience_ns(void);

/* The timeout for a wait that must succeed. Only a caller that waits with none pins arrays for the call, so
 * in that round the test's own time limit stands in for it. */
uint64_t wait_timeout_ns(void);

/* False in a PROGRAM, where Check is not there to report a failure. */
bool inside_test(void);

/* Ends the test without a verdict, and prints why. */
_Noreturn void skip_test(const char *reason);

#endif
