#include "tests/support/crowd.h"

#include <stdlib.h>

#include "tests/support/suite.h"

crowd new_crowd(clpool_pool *pool, size_t count, uint64_t bytes) {
    static atomic_uint seed;
    crowd all = {count, scratch(count * sizeof(clpool_buffer *)), scratch(count * sizeof(uint32_t *))};
    for (size_t i = 0; i < count; i++) {
        all.contents[i] = noise(bytes, ++seed);
        all.buffers[i] = buffer_with(pool, CLPOOL_UINT, bytes / sizeof(uint32_t), all.contents[i]);
    }
    finish(pool);
    return all;
}

crowd crowd_in_one_slab(clpool_pool *pool, size_t count, uint64_t bytes) {
    EXPECT(count * bytes > 4 * MIB && bytes >= 128 * KIB);
    clpool_release(new_buffer(pool, CLPOOL_UCHAR, count * bytes));
    uint64_t slabs = stats_of(pool).device_allocations;
    crowd all = new_crowd(pool, count, bytes);
    bool is_older_pocl = on_pocl_cpu() && strtol(test_device()->driver, NULL, 10) < 7;
    if (!strstr(test_device()->platform, "NVIDIA") && !is_older_pocl)
        skip_test("this driver's slabs are never shared");
    EXPECT_EQ(stats_of(pool).device_allocations, slabs);
    return all;
}

void thin_out(crowd all, size_t step) {
    for (size_t i = 0; i < all.count; i++) {
        if (i % step != step - 1) {
            clpool_release(all.buffers[i]);
            all.buffers[i] = NULL;
        }
    }
}

void stir_member(crowd all, clpool_kernel *stir, size_t index, uint32_t amount) {
    uint64_t count = shape_of(all.buffers[index]).count;
    OK(LAUNCH(stir, count, NULL, NULL, buffer_arg(all.buffers[index]), UINT_ARG(amount)));
    for (uint64_t i = 0; i < count; i++)
        all.contents[index][i] = 3 * all.contents[index][i] + amount;
}

void expect_intact(crowd all) {
    for (size_t i = 0; i < all.count; i++) {
        note("buffer %zu", i);
        if (all.buffers[i])
            EXPECT_HOLDS(all.buffers[i], all.contents[i]);
    }
}

clpool_status try_acquire(clpool_pool *pool, uint64_t bytes, uint32_t flags) {
    clpool_buffer *buffer = NULL;
    clpool_status status = clpool_buffer_acquire(pool, CLPOOL_UCHAR, bytes, flags, NULL, &buffer, ERR);
    EXPECT_EQ(buffer != NULL, status == CLPOOL_OK);
    keep(buffer);
    return status;
}
