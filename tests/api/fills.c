/* Fills of a range with a pattern of any size. */
#include "tests/support/suite.h"

static void fill_and_compare(clpool_pool *pool, clpool_type type, uint64_t offset, uint64_t count,
                             size_t pattern_bytes) {
    size_t size = clpool_type_size(type);
    uint64_t total = offset + count + 9;
    uint8_t *expected = noise(total * size, 1);
    uint8_t *pattern = noise(pattern_bytes, 2);
    clpool_buffer *buffer = buffer_with(pool, type, total, expected);
    memcpy(expected + offset * size, repeated(pattern, pattern_bytes, count * size), count * size);
    note("%zu-byte elements, %zu from %zu, a pattern of %zu bytes", size, (size_t)count, (size_t)offset,
         pattern_bytes);
    OK(clpool_fill(buffer, offset, count, pattern, pattern_bytes, NULL, NULL, ERR));
    memset(pattern, 0, pattern_bytes);
    EXPECT_HOLDS(buffer, expected);
    clpool_release(buffer);
}

PATHS_TEST(any_pattern_keeps_its_phase_at_any_offset_and_spares_its_neighbours) {
    const size_t patterns[] = {1, 2, 3, 4, 5, 8, 12, 16, 64, 128, 129, 256, 4097, 70001};
    const uint64_t offsets[] = {0, 1, 12, 128};
    clpool_pool *pool = open_pool(NULL);
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        const uint64_t counts[] = {1, patterns[i], patterns[i] + 1, 3 * patterns[i] - 1, 128 * KIB, 200003};
        for (size_t j = 0; j < COUNT_OF(offsets); j++)
            for (size_t k = 0; k < COUNT_OF(counts); k++)
                fill_and_compare(pool, CLPOOL_UCHAR, offsets[j], counts[k], patterns[i]);
    }
}

PATHS_TEST(patterns_are_whole_elements_of_any_type) {
    const clpool_type types[] = {CLPOOL_SHORT,
                                 CLPOOL_DOUBLE,
                                 CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 3),
                                 CLPOOL_VECTOR_OF(CLPOOL_LONG, 16),
                                 CLPOOL_RECORD_OF(12),
                                 CLPOOL_RECORD_OF(129)};
    clpool_pool *pool = open_pool(NULL);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (size_t elements = 1; elements <= 4; elements++)
            fill_and_compare(pool, types[i], 5, 1001, elements * clpool_type_size(types[i]));
}

TEST(a_pattern_that_is_not_whole_elements_is_refused) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_fill(buffer, 0, 8, words(2), 0, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_fill(buffer, 0, 8, words(2), 6, NULL, NULL, ERR));
    MENTIONS("pattern");
    EXPECT_HOLDS(buffer, words(1));
}

PATHS_TEST(an_odd_pattern_is_expanded_on_the_device_within_the_budget) {
    enum { BYTES = 16 << 20 };
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = BYTES, .ring_bytes = MIB));
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UCHAR, BYTES);
    OK(clpool_fill(buffer, 0, BYTES, "abc", 3, NULL, NULL, ERR));
    finish(pool);
    clpool_stats stats = stats_of(pool);
    EXPECT_WITHIN(stats.uploaded_bytes + stats.host_bytes, 0, BYTES / 4);
    EXPECT_HOLDS(buffer, repeated("abc", 3, BYTES));
}

/* Compares a window around `middle` of a buffer that holds the pattern from byte `start` to `end`, else
 * zeros. */
static void expect_window(clpool_buffer *buffer, uint64_t middle, const char *pattern, uint64_t start,
                          uint64_t end) {
    uint8_t expected[256];
    uint64_t first = middle - sizeof expected / 2;
    for (uint64_t at = first; at < first + sizeof expected; at++)
        expected[at - first] = at < start || at >= end ? 0 : (uint8_t)pattern[(at - start) % strlen(pattern)];
    note("\"%s\" around byte %zu", pattern, (size_t)middle);
    EXPECT_HOLDS(new_view(buffer, first, 0, sizeof expected), expected);
}

HEAVY_TEST(a_fill_of_two_gibibytes_and_sixteen_bytes_has_its_ends_and_seams_right) {
    const uint64_t start = 256;
    const uint64_t end = start + 2 * GIB + 16;
    const char *patterns[] = {"x", "sixteen letters.", "odd"};
    need_room_for(end + start);
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UCHAR, end + start);
    OK(clpool_fill(buffer, 0, start, "", 1, NULL, NULL, ERR));
    OK(clpool_fill(buffer, end, start, "", 1, NULL, NULL, ERR));
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        OK(clpool_fill(buffer, start, end - start, patterns[i], strlen(patterns[i]), NULL, NULL, ERR));
        OK(clpool_pool_finish(pool, CLPOOL_FOREVER, ERR));
        for (uint64_t seam = start; seam < end; seam += 64 * MIB)
            expect_window(buffer, seam, patterns[i], start, end);
    }
}
