/* What is true of a pool, and of its released memory, once the work is done. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/suite.h"

/* Whether the thread is the library's. If so, adds how often it has gone to sleep, and notes if it is awake.
 */
static bool look_at_thread(const char *status_path, uint64_t *naps, bool *awake) {
    static const char naps_field[] = "\nvoluntary_ctxt_switches:";
    char status[8192] = "";
    FILE *file = fopen(status_path, "r");
    if (!file)
        return false;
    size_t length = fread(status, 1, sizeof status - 1, file);
    (void)fclose(file);
    const char *field = strstr(status, naps_field);
    if (!length || !field || !strstr(status, "Name:\tclpool"))
        return false;
    *naps += strtoull(field + strlen(naps_field), NULL, 10);
    *awake |= strstr(status, "State:\tR") != NULL;
    return true;
}

static uint64_t naps_of_library_threads(bool *awake) {
    glob_t threads;
    uint64_t naps = 0;
    size_t found = 0;
    EXPECT_EQ(glob("/proc/self/task/*/status", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        found += look_at_thread(threads.gl_pathv[i], &naps, awake);
    globfree(&threads);
    if (!found)
        skip_test("the system does not count a thread's sleeps");
    return naps;
}

/* For several times the longest interval at which the pool's thread polls. */
static bool library_threads_sleep_on(void) {
    bool awake = false;
    uint64_t before = naps_of_library_threads(&awake);
    usleep(100000);
    return naps_of_library_threads(&awake) == before && !awake;
}

PATHS_TEST(the_threads_of_an_idle_pool_do_not_wake) {
    clpool_pool *pool = open_pool(NULL);
    EXPECT_HOLDS(buffer_of_words(pool, words(1)), words(1));
    finish(pool);
    EVENTUALLY(library_threads_sleep_on());
}

int __asan_address_is_poisoned(const volatile void *address) __attribute__((weak));

TEST(a_released_region_is_poisoned_for_the_address_sanitizer) {
    if (!__asan_address_is_poisoned)
        skip_test("this build has no address sanitizer");
    region pinned = new_region(open_pool(NULL), CLPOOL_UINT, WORDS);
    const uint32_t *last = (const uint32_t *)pinned.address + WORDS - 1;
    EXPECT(!__asan_address_is_poisoned(pinned.address) && !__asan_address_is_poisoned(last));
    clpool_release(pinned.handle);
    EXPECT(__asan_address_is_poisoned(pinned.address) && __asan_address_is_poisoned(last));
}
