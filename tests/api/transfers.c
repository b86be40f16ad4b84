/* Uploads, downloads and device copies of whole buffers and ranges. */
#include "tests/support/suite.h"

enum { MARGIN = 300 };

/* Sends `bytes` to the middle of a buffer and fetches them, from and to addresses that are `skew` off. */
static void round_trip(clpool_pool *pool, const uint8_t *data, size_t bytes, size_t skew, uint32_t flags) {
    size_t total = bytes + 2 * (size_t)MARGIN;
    uint8_t *expected = noise(total, 2);
    uint8_t *result = copy_of(expected, total);
    clpool_buffer *buffer = buffer_with(pool, CLPOOL_UCHAR, total, expected);
    note("%zu bytes, skewed by %zu, flags %u", bytes, skew, flags);
    OK(clpool_upload(buffer, skew, CLPOOL_HOST(.flags = flags, .data = data + skew, .count = bytes), NULL,
                     NULL, ERR));
    OK(clpool_download(INTO(result + skew, bytes), buffer, skew, NULL, NULL, ERR));
    memcpy(expected + skew, data + skew, bytes);
    EXPECT_HOLDS(buffer, expected);
    finish(pool);
    EXPECT_BYTES(result, expected, total);
    clpool_release(buffer);
}

PATHS_TEST(every_size_and_alignment_arrives_with_its_neighbours_untouched) {
    clpool_pool *pool = open_pool(NULL);
    const uint8_t *data = noise(4 * MIB + MARGIN, 1);
    size_t skew = 0;
    for (size_t power = 2; power <= 4 * MIB; power *= 2) {
        for (size_t bytes = power - 1; bytes <= power + 1; bytes++) {
            round_trip(pool, data, bytes, skew, 0);
            round_trip(pool, data, bytes, skew, CLPOOL_LENT);
            skew = (skew + 37) % 128;
        }
    }
}

PATHS_TEST(a_transfer_many_times_the_ring_arrives) {
    const uint8_t *data = noise(9 * MIB + MARGIN, 1);
    const uint64_t rings[] = {64 * KIB, 1000003, 4 * MIB};
    for (size_t i = 0; i < COUNT_OF(rings); i++) {
        clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = rings[i], .workers = 3));
        round_trip(pool, data, 9 * MIB - 5, 3, 0);
        round_trip(pool, data, 9 * MIB - 5, 3, CLPOOL_LENT);
    }
}

ROUTES_TEST(counts_and_offsets_are_in_elements) {
    const clpool_type types[] = {CLPOOL_HALF, CLPOOL_DOUBLE, CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 3),
                                 CLPOOL_VECTOR_OF(CLPOOL_LONG, 16), CLPOOL_RECORD_OF(7)};
    clpool_pool *pool = open_pool(NULL);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t size = clpool_type_size(types[i]);
        uint8_t *expected = noise(100 * size, 1);
        const uint8_t *source = noise(10 * size, 2);
        uint8_t *result = scratch(4 * size);
        clpool_buffer *buffer = buffer_with(pool, types[i], 100, expected);
        note("type %u", types[i]);
        OK(clpool_upload(buffer, 3, CLPOOL_HOST(.type = types[i], .data = source, .count = 10), NULL, NULL,
                         ERR));
        OK(clpool_copy(buffer, 91, buffer, 4, 9, NULL, NULL, ERR));
        OK(clpool_download(INTO(result, 4), buffer, 96, NULL, NULL, ERR));
        memcpy(expected + 3 * size, source, 10 * size);
        memcpy(expected + 91 * size, source + size, 9 * size);
        EXPECT_HOLDS(buffer, expected);
        finish(pool);
        EXPECT_BYTES(result, source + 6 * size, 4 * size);
    }
}

ROUTES_TEST(many_ranges_in_flight_land_in_order) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = 256 * KIB));
    const uint32_t *dice = words(1);
    const uint32_t *source = words(2);
    uint32_t *model = words(3);
    uint32_t *fetched = words(4);
    uint32_t *fetched_model = words(4);
    clpool_buffer *buffer = buffer_of_words(pool, model);
    for (uint32_t step = 0; step < 600; step++, dice += 4) {
        size_t count = 1 + dice[0] % (WORDS >> step % 12);
        size_t here = dice[1] % (WORDS - count + 1);
        size_t there = dice[2] % (WORDS - count + 1);
        if (dice[3] % 3 == 0) {
            OK(clpool_download(INTO(fetched + here, count), buffer, there, NULL, NULL, ERR));
            memcpy(fetched_model + here, model + there, count * sizeof *model);
        } else if (dice[3] % 3 == 1) {
            OK(clpool_upload(buffer, there, LENT(fetched + here, count), NULL, NULL, ERR));
            memcpy(model + there, fetched_model + here, count * sizeof *model);
        } else {
            OK(clpool_upload(buffer, there, COPIED(source + here, count), NULL, NULL, ERR));
            memcpy(model + there, source + here, count * sizeof *model);
        }
    }
    finish(pool);
    EXPECT_BYTES(fetched, fetched_model, WORD_BYTES);
    EXPECT_HOLDS(buffer, model);
}

TEST(a_copy_within_a_buffer_may_touch_but_not_overlap) {
    clpool_pool *pool = open_pool(NULL);
    uint32_t *expected = words(1);
    clpool_buffer *buffer = buffer_of_words(pool, expected);
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy(buffer, 99, buffer, 0, 100, NULL, NULL, ERR));
    MENTIONS("overlap");
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy(buffer, 0, buffer, 99, 100, NULL, NULL, ERR));
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy(buffer, 5, buffer, 5, 1, NULL, NULL, ERR));
    OK(clpool_copy(buffer, 100, buffer, 0, 100, NULL, NULL, ERR));
    memcpy(expected + 100, expected, 100 * sizeof *expected);
    EXPECT_HOLDS(buffer, expected);
}

static void stream_own_data(unsigned index, void *pool) {
    enum { BYTES = 3 << 20 };
    const uint8_t *data = noise(BYTES + 8, index);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UCHAR, BYTES);
    for (int round = 0; round < 8; round++) {
        OK(clpool_upload(buffer, 0, round % 2 ? LENT(data + round, BYTES) : COPIED(data + round, BYTES), NULL,
                         NULL, ERR));
        EXPECT_HOLDS(buffer, data + round);
    }
}

PATHS_TEST(threads_share_the_rings) {
    run_threads(4, stream_own_data, open_pool(CLPOOL_CONFIG(.ring_bytes = 2 * MIB, .workers = 2)));
}

/* From this size up, workers copy straight into the memory of a device that shares the host's. */
#define LARGE (32 * MIB + 5)

PATHS_TEST(a_large_upload_keeps_its_place_in_the_order_of_host_and_device_memory) {
    clpool_pool *pool = open_pool(NULL);
    const uint8_t *first = noise(LARGE + 3, 1);
    const uint8_t *second = noise(LARGE, 2);
    clpool_buffer *buffer = buffer_with(pool, CLPOOL_UCHAR, LARGE + 3, first);
    clpool_buffer *other = buffer_with(pool, CLPOOL_UCHAR, LARGE, second);
    uint8_t *relay = scratch(LARGE);
    finish(pool);
    uint64_t uploaded = stats_of(pool).uploaded_bytes;
    gate *barrier = shut_gate(pool);
    OK(clpool_download(INTO(relay, LARGE), other, 0, behind(barrier, NULL), NULL, ERR));
    OK(clpool_copy(other, 0, buffer, 0, LARGE, NULL, NULL, ERR));
    OK(clpool_upload(buffer, 3, LENT(relay, LARGE), NULL, NULL, ERR));
    OK(clpool_download(INTO(relay, LARGE), other, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(relay, first, LARGE);
    EXPECT_HOLDS(new_view(buffer, 0, 0, 3), first);
    EXPECT_HOLDS(new_view(buffer, 3, 0, LARGE), second);
    EXPECT_EQ(stats_of(pool).uploaded_bytes - uploaded, LARGE);
}

PATHS_TEST(a_large_upload_returns_its_token_when_the_pool_fails_beside_it) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.debug = CLPOOL_DEBUG_GUARD));
    clpool_kernel *poke = kernel_named(pool, "poke");
    clpool_arg victim = buffer_arg(new_buffer(pool, CLPOOL_UINT, 1));
    uint8_t *source = noise(LARGE, 1);
    token *receipt = new_token();
    OK(clpool_upload(new_buffer(pool, CLPOOL_UCHAR, LARGE), 0, LENT(source, LARGE), with_token(receipt), NULL,
                     ERR));
    OK(LAUNCH(poke, 1, NULL, NULL, victim, VALUE_ARG(CLPOOL_LONG, int64_t, 1)));
    EVENTUALLY(receipt->returns);
    memset(source, 0, LARGE); /* a race, for the thread sanitizer, if a worker is still reading */
    GIVES(CLPOOL_ERROR_CORRUPT, clpool_pool_close(pool, ERR));
    EXPECT_EQ(receipt->returns, 1);
}

HEAVY_PATHS_TEST(a_transfer_of_more_than_two_gibibytes_arrives) {
    const uint64_t count = 2 * GIB / sizeof(uint64_t) + 3;
    need_room_for(count * sizeof(uint64_t));
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_ULONG, count);
    uint64_t *data = scratch((count + 1) * sizeof *data);
    for (uint64_t i = 0; i < count; i++)
        data[i] = i;
    OK(clpool_upload(buffer, 0, LENT(data, count), NULL, NULL, ERR));
    OK(clpool_download(INTO(data + 1, count), buffer, 0, NULL, NULL, ERR));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, ERR));
    uint64_t right = 0;
    while (right < count && data[right + 1] == right)
        right++;
    EXPECT_EQ(right, count);
}
