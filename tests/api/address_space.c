/* Under `ulimit -v` or `-d`, what cannot be had is refused, and the pool goes on. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "tests/support/suite.h"

#define ROOM (24 * MIB)

/* Leaves the process ROOM beyond what `field` of its status says that it has. */
static void limit_to_room(int resource, const char *field) {
    char status[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    EXPECT(file && fread(status, 1, sizeof status - 1, file) > 0 && fclose(file) == 0);
    const char *line = strstr(status, field);
    struct rlimit limit;
    EXPECT(line && getrlimit(resource, &limit) == 0);
    limit.rlim_cur = strtoull(line + strlen(field), NULL, 10) * KIB + ROOM;
    EXPECT(setrlimit(resource, &limit) == 0);
}

static void lift_limit(int resource) {
    struct rlimit limit;
    EXPECT(getrlimit(resource, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    EXPECT(setrlimit(resource, &limit) == 0);
}

static int run_into_limit(int resource, const char *field) {
    clpool_pool *pool = open_pool(NULL);
    EXPECT_HOLDS(buffer_with(pool, CLPOOL_UINT, 1, "word"), "word");
    clpool_buffer *buffer = NULL;
    clpool_image *image = NULL;
    region made = {0};
    limit_to_room(resource, field);
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY,
          clpool_buffer_acquire(pool, CLPOOL_UCHAR, 48 * MIB, 0, NULL, &buffer, ERR));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY,
          clpool_image_acquire(
              pool,
              CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_FLOAT, .channels = 4, .width = 2048, .height = 2048),
              0, NULL, &image, ERR));
    GIVES(CLPOOL_ERROR_OUT_OF_MEMORY,
          clpool_staging_acquire(pool, CLPOOL_UCHAR, 48 * MIB, 0, NULL, &made.handle, &made.address, ERR));
    /* The second region fits only once the cache has let go of the first. */
    clpool_release(new_region(pool, CLPOOL_UCHAR, 12 * MIB).handle);
    new_region(pool, CLPOOL_UCHAR, 15 * MIB);
    new_buffer(pool, CLPOOL_UCHAR, 2 * MIB);
    lift_limit(resource);
    new_buffer(pool, CLPOOL_UCHAR, 48 * MIB);
    finish(pool);
    return 0;
}

PROGRAM(run_out_of_address_space) {
    return run_into_limit(RLIMIT_AS, "VmSize:");
}

PROGRAM(run_out_of_data_segment) {
    return run_into_limit(RLIMIT_DATA, "VmData:");
}

TEST(memory_beyond_a_limit_of_the_process_is_refused) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_test("a sanitizer's allocator has mapped its memory already");
#endif
    if (!strstr(test_device()->platform, "Portable Computing Language") || !test_device()->shares_host_memory)
        skip_test("only PoCL is known to take device memory from the process");
    run_program("run_out_of_address_space");
    run_program("run_out_of_data_segment");
}
