#include "tests/support/data.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/pools.h"
#include "tests/support/runner.h"
#include "tests/support/scope.h"

/* No other thread knows this memory yet, and watching its every word would slow ThreadSanitizer down. */
__attribute__((no_sanitize("thread"))) void *noise(size_t bytes, uint64_t seed) {
    size_t count = bytes / sizeof(uint64_t) + 1;
    uint64_t *data = scratch(count * sizeof *data);
    uint64_t state = seed;
    for (size_t i = 0; i < count; i++) {
        state = state * 0x5851F42D4C957F2DU + 0x9E3779B97F4A7C15U;
        data[i] = state ^ (state >> 32);
    }
    return data;
}

uint32_t *words(uint64_t seed) {
    return noise(WORD_BYTES, seed);
}

void *copy_of(const void *data, size_t bytes) {
    return memcpy(scratch(bytes), data, bytes);
}

void *repeated(const void *pattern, size_t pattern_bytes, size_t bytes) {
    uint8_t *data = scratch(bytes);
    for (size_t i = 0; i < bytes; i++)
        data[i] = ((const uint8_t *)pattern)[i % pattern_bytes];
    return data;
}

void await(clpool_op *op) {
    OK(clpool_op_wait(op, wait_timeout_ns(), ERR));
}

clpool_buffer *buffer_with(clpool_pool *pool, clpool_type type, uint64_t count, const void *data) {
    clpool_buffer *buffer = new_buffer(pool, type, count);
    clpool_op *op = NULL;
    OK(clpool_upload(buffer, 0, COPIED(data, count), NULL, &op, ERR));
    await(op);
    clpool_release(op);
    return buffer;
}

clpool_buffer *buffer_of_words(clpool_pool *pool, const uint32_t *data) {
    return buffer_with(pool, CLPOOL_UINT, WORDS, data);
}

void expect_holds(const char *site, clpool_buffer *buffer, const void *expected) {
    clpool_buffer_info shape = shape_of(buffer);
    size_t bytes = shape.count * clpool_type_size(shape.type);
    void *found = malloc(bytes + 1);
    EXPECT(found);
    clpool_op *op = NULL;
    expect_status(site, clpool_download(INTO(found, shape.count), buffer, 0, NULL, &op, ERR), CLPOOL_OK);
    expect_status(site, clpool_op_wait(op, wait_timeout_ns(), ERR), CLPOOL_OK);
    clpool_release(op);
    expect_bytes(site, found, expected, bytes);
    free(found);
}

clpool_status touch(clpool_buffer *buffer, const clpool_submit *submit, clpool_op **op) {
    static const uint8_t zeros[128];
    clpool_buffer_info shape = {.size = sizeof shape, .type = CLPOOL_UINT};
    (void)clpool_buffer_describe(buffer, &shape, NULL); /* a bad handle is for clpool_fill to report */
    return clpool_fill(buffer, 0, 1, zeros, clpool_type_size(shape.type), submit, op, ERR);
}
