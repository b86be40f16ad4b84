#include "tests/support/runner.h"

#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clpool_check.h"
#include "tests/layer/scratch.h"
#include "tests/support/expect.h"
#include "tests/support/scope.h"

enum { MAX_ENTRIES = 1024, PATIENCE_SECONDS = 30, TEST_SECONDS = 120, HEAVY_TEST_SECONDS = 600 };

static struct {
    const TTest *test;
    int traits;
} tests[MAX_ENTRIES];
static size_t test_count;

static struct {
    const char *name;
    int (*body)(void);
} programs[MAX_ENTRIES];
static size_t program_count;

static double time_scale = 1;
static bool forking;
static const char *running_name;
static uint32_t running_path;
static jmp_buf skip_target;
static void (*prologue)(void);

void runner_add_test(const TTest *test, int traits) {
    if (test_count == MAX_ENTRIES)
        abort();
    tests[test_count].test = test;
    tests[test_count++].traits = traits;
}

void runner_add_program(const char *name, int (*body)(void)) {
    if (program_count == MAX_ENTRIES)
        abort();
    programs[program_count].name = name;
    programs[program_count++].body = body;
}

void runner_set_prologue(void (*before)(void)) {
    prologue = before;
}

uint32_t current_path(void) {
    return running_path;
}

uint64_t patience_ns(void) {
    return (uint64_t)(PATIENCE_SECONDS * time_scale * 1e9);
}

uint64_t wait_timeout_ns(void) {
    return running_path == CLPOOL_TRANSFER_PINNED ? CLPOOL_FOREVER : patience_ns();
}

bool inside_test(void) {
    return running_name != NULL;
}

void skip_test(const char *reason) {
    (void)fprintf(stderr, "skipped %s: %s\n", running_name, reason);
    longjmp(skip_target, 1);
}

static int seconds_allowed(int traits) {
    return traits & TEST_HEAVY ? HEAVY_TEST_SECONDS : TEST_SECONDS;
}

/* The rounds take the forced routes in the order of their values. */
static int rounds_of(int traits) {
    return traits & TEST_ALL_ROUTES   ? CLPOOL_TRANSFER_WRAPPED
           : traits & TEST_BOTH_PATHS ? CLPOOL_TRANSFER_DIRECT
                                      : 1;
}

/* Without forking, Check has no timeouts. */
static void report_hang(int signal_number) {
    (void)signal_number;
    static const char verdict[] = " hangs\n";
    bool told = write(STDERR_FILENO, running_name, strlen(running_name)) > 0 &&
                write(STDERR_FILENO, verdict, sizeof verdict - 1) > 0;
    _exit(told ? 2 : 3);
}

void runner_run_body(void (*body)(void), const char *name, int traits, int round) {
    running_name = name;
    running_path = rounds_of(traits) > 1 ? CLPOOL_TRANSFER_STAGED + (uint32_t)round : CLPOOL_TRANSFER_AUTO;
    if (!forking)
        alarm(1 + (unsigned)(seconds_allowed(traits) * time_scale));
    expect_begin();
    if (prologue)
        prologue();
    if (setjmp(skip_target) == 0)
        body();
}

static TCase *case_of(const TTest *test, int traits) {
    TCase *test_case = tcase_create(test->name);
    clpool_check_add_fixture(test_case);
    /* Without forking, a failed test gets no teardown: the next setup clears up after it. */
    tcase_add_checked_fixture(test_case, scope_abandon, scope_end);
    tcase_set_timeout(test_case, seconds_allowed(traits));
    tcase_set_tags(test_case, traits & TEST_HEAVY ? "heavy" : traits & TEST_SPARSE ? "sparse" : "");
    tcase_add_loop_test(test_case, test, 0, rounds_of(traits));
    return test_case;
}

static Suite *suite_of(const char *file) {
    static char names[MAX_ENTRIES][64];
    static size_t used;
    const char *slash = strrchr(file, '/');
    const char *stem = slash ? slash + 1 : file;
    (void)snprintf(names[used], sizeof *names, "%.*s", (int)strcspn(stem, "."), stem);
    return suite_create(names[used++]);
}

static size_t number_in(const char *variable, size_t fallback) {
    const char *value = getenv(variable);
    return value ? strtoul(value, NULL, 10) : fallback;
}

/* Bazel deals the tests out among several processes. Each of those takes all of a selection, which may be one
 * test. */
static bool is_in_this_shard(size_t test) {
    return getenv("CK_RUN_SUITE") || getenv("CK_RUN_CASE") ||
           test % number_in("TEST_TOTAL_SHARDS", 1) == number_in("TEST_SHARD_INDEX", 0);
}

static int run_tests(void) {
    SRunner *runner = srunner_create(NULL);
    Suite *suite = NULL;
    for (size_t i = 0; i < test_count; i++) {
        if (i == 0 || strcmp(tests[i].test->file, tests[i - 1].test->file) != 0) {
            suite = suite_of(tests[i].test->file);
            srunner_add_suite(runner, suite);
        }
        if (is_in_this_shard(i))
            suite_add_tcase(suite, case_of(tests[i].test, tests[i].traits));
    }
    forking = srunner_fork_status(runner) == CK_FORK;
    if (!forking)
        (void)signal(SIGALRM, report_hang);
    srunner_run_all(runner, CK_ENV);
    scope_abandon();
    alarm(0);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_program_named(const char *name) {
    expect_begin();
    alarm(1 + (unsigned)(TEST_SECONDS * time_scale));
    for (size_t i = 0; i < program_count; i++)
        if (strcmp(programs[i].name, name) == 0)
            return programs[i].body();
    (void)fprintf(stderr, "there is no program '%s'; choose tests with CK_RUN_SUITE or CK_RUN_CASE\n", name);
    return EXIT_FAILURE;
}

/* The process that forks the tests never touches OpenCL: a driver's threads would not survive the fork. */
int main(int argc, char **argv) {
    const char *scale = getenv("CK_TIMEOUT_MULTIPLIER");
    if (scale && strtod(scale, NULL) > 0)
        time_scale = strtod(scale, NULL);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1)
        return run_program_named(argv[1]);

    const char *sign_of_sharding = getenv("TEST_SHARD_STATUS_FILE");
    if (sign_of_sharding)
        (void)close(creat(sign_of_sharding, S_IRUSR | S_IWUSR));
    const char *folder = scratch_folder();
    char cache[PATH_MAX];
    (void)snprintf(cache, sizeof cache, "%s/cache", folder);
    setenv("TEST_TMPDIR", folder, 1);
    setenv("CLPOOL_CACHE", cache, 1);
    setenv("POCL_DEVICES", "pthread pthread", 0);
    return run_tests();
}
