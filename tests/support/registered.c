#include "tests/support/registered.h"

#include <string.h>

#include "tests/support/data.h"
#include "tests/support/runner.h"
#include "tests/support/scope.h"

void need_pinning(void) {
    if (!on_pocl_cpu() && !strstr(test_device()->platform, "NVIDIA"))
        skip_test("this driver is not known to pin memory in place");
}

registered register_range(clpool_pool *pool, const void *data, uint64_t bytes, const clpool_submit *submit) {
    registered made = {.is_pinned = UINT32_MAX};
    OK(clpool_host_register(pool, data, bytes, submit, &made.handle, &made.is_pinned, ERR));
    keep(made.handle);
    EXPECT(made.handle && made.is_pinned <= 1);
    return made;
}

clpool_status try_register(clpool_pool *pool, const void *data, uint64_t bytes, const clpool_submit *submit) {
    registered made = {(clpool_registration *)&made, UINT32_MAX};
    clpool_status status =
        clpool_host_register(pool, data, bytes, submit, &made.handle, &made.is_pinned, ERR);
    EXPECT(status == CLPOOL_OK || (!made.handle && !made.is_pinned));
    keep(made.handle);
    return status;
}

/* A transfer counts in full or not at all. */
static bool has_pinned_since(clpool_pool *pool, uint64_t before, uint64_t bytes) {
    uint64_t pinned = stats_of(pool).pinned_bytes - before;
    EXPECT(pinned == 0 || pinned == bytes);
    return pinned > 0;
}

bool uploads_pinned(clpool_pool *pool, const void *data, uint64_t bytes) {
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UCHAR, bytes);
    uint64_t before = stats_of(pool).pinned_bytes;
    OK(clpool_upload(buffer, 0, LENT(data, bytes), NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, data);
    clpool_release(buffer);
    return has_pinned_since(pool, before, bytes);
}

bool downloads_pinned(clpool_pool *pool, void *data, uint64_t bytes) {
    const void *contents = noise(bytes, stats_of(pool).operations + 1000);
    clpool_buffer *buffer = buffer_with(pool, CLPOOL_UCHAR, bytes, contents);
    uint64_t before = stats_of(pool).pinned_bytes;
    clpool_op **op = new_op();
    OK(clpool_download(INTO(data, bytes), buffer, 0, NULL, op, ERR));
    await(*op);
    EXPECT_BYTES(data, contents, bytes);
    clpool_release(buffer);
    return has_pinned_since(pool, before, bytes);
}
