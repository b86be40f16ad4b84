/* Promise 1: results equal running the calls one after another. In each test the first call is held behind a
 * gate, so a later one that lacks its dependency gets the chance to overtake it. */
#include "tests/support/suite.h"

typedef enum action { BY_TRANSFER, BY_STAGING, BY_KERNEL, BY_COPY, BY_RECT, BY_FILL, ACTIONS } action;

/* One way to read or write a buffer, with everything that it needs made in advance. */
typedef struct actor {
    action way;
    clpool_kernel *add;
    uint32_t *host;
    region pinned;
    clpool_buffer *partner;
} actor;

static actor new_actor(clpool_pool *pool, action way, uint64_t seed) {
    actor made = {way, kernel_named(pool, "add"), words(seed), new_region(pool, CLPOOL_UINT, WORDS), NULL};
    if (way == BY_FILL)
        made.host = repeated(made.host, 3 * sizeof(uint32_t), WORD_BYTES);
    memcpy(made.pinned.address, made.host, WORD_BYTES);
    made.partner = buffer_of_words(pool, made.host);
    return made;
}

/* Makes the buffer hold writer->host. */
static clpool_status write_buffer(const actor *writer, clpool_buffer *buffer, const clpool_submit *submit) {
    switch (writer->way) {
    case BY_TRANSFER:
        return clpool_upload(buffer, 0, LENT(writer->host, WORDS), submit, NULL, ERR);
    case BY_STAGING:
        return clpool_upload(buffer, 0, STAGED(writer->pinned, WORDS), submit, NULL, ERR);
    case BY_KERNEL:
        return LAUNCH(writer->add, WORDS, submit, NULL, buffer_arg(writer->partner), UINT_ARG(0),
                      buffer_arg(buffer));
    case BY_COPY:
        return clpool_copy(buffer, 0, writer->partner, 0, WORDS, submit, NULL, ERR);
    case BY_RECT:
        return clpool_copy_rect(CLPOOL_RECT(.buffer = buffer), CLPOOL_RECT(.host = LENT(writer->host, WORDS)),
                                EXTENT(WORDS / 8, 8, 1), submit, NULL, ERR);
    default:
        return clpool_fill(buffer, 0, WORDS, writer->host, 3 * sizeof(uint32_t), submit, NULL, ERR);
    }
}

static clpool_status read_buffer(const actor *reader, clpool_buffer *buffer, const clpool_submit *submit) {
    switch (reader->way) {
    case BY_TRANSFER:
        return clpool_download(INTO(reader->host, WORDS), buffer, 0, submit, NULL, ERR);
    case BY_STAGING:
        return clpool_download(STAGED(reader->pinned, WORDS), buffer, 0, submit, NULL, ERR);
    case BY_KERNEL:
        return LAUNCH(reader->add, WORDS, submit, NULL, buffer_arg(buffer), UINT_ARG(0),
                      buffer_arg(reader->partner));
    case BY_COPY:
        return clpool_copy(reader->partner, 0, buffer, 0, WORDS, submit, NULL, ERR);
    default:
        return clpool_copy_rect(CLPOOL_RECT(.host = INTO(reader->host, WORDS)), CLPOOL_RECT(.buffer = buffer),
                                EXTENT(WORDS / 8, 8, 1), submit, NULL, ERR);
    }
}

static void expect_seen(const actor *reader, const uint32_t *expected) {
    if (reader->way == BY_KERNEL || reader->way == BY_COPY)
        EXPECT_HOLDS(reader->partner, expected);
    else
        EXPECT_BYTES(reader->way == BY_STAGING ? reader->pinned.address : reader->host, expected, WORD_BYTES);
}

typedef void scene(clpool_pool *pool, clpool_buffer *buffer, const actor *first, const actor *second);

static void play_every_pair(scene *play, action first_ways, action second_ways) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(0));
    uint64_t seed = 1;
    for (action first = 0; first < first_ways; first++) {
        for (action second = 0; second < second_ways; second++) {
            note("way %u, then way %u", first, second);
            actor earlier = new_actor(pool, first, seed++);
            actor later = new_actor(pool, second, seed++);
            play(pool, buffer, &earlier, &later);
        }
    }
}

static void write_then_read(clpool_pool *pool, clpool_buffer *buffer, const actor *writer,
                            const actor *reader) {
    gate *barrier = shut_gate(pool);
    OK(write_buffer(writer, buffer, behind(barrier, NULL)));
    OK(read_buffer(reader, buffer, NULL));
    race_then_finish(pool, barrier);
    expect_seen(reader, writer->host);
}

PATHS_TEST(a_read_sees_the_write_before_it) {
    play_every_pair(write_then_read, ACTIONS, BY_FILL);
}

static void read_then_write(clpool_pool *pool, clpool_buffer *buffer, const actor *reader,
                            const actor *writer) {
    const uint32_t *old = words(1000);
    OK(clpool_upload(buffer, 0, LENT(old, WORDS), NULL, NULL, ERR));
    gate *barrier = shut_gate(pool);
    OK(read_buffer(reader, buffer, behind(barrier, NULL)));
    OK(write_buffer(writer, buffer, NULL));
    race_then_finish(pool, barrier);
    expect_seen(reader, old);
    EXPECT_HOLDS(buffer, writer->host);
}

PATHS_TEST(overwriting_a_buffer_that_is_being_read_leaves_the_reader_the_old_data) {
    play_every_pair(read_then_write, BY_FILL, ACTIONS);
}

static void write_twice(clpool_pool *pool, clpool_buffer *buffer, const actor *first, const actor *second) {
    gate *barrier = shut_gate(pool);
    OK(write_buffer(first, buffer, behind(barrier, NULL)));
    OK(write_buffer(second, buffer, NULL));
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(buffer, second->host);
}

PATHS_TEST(the_later_of_two_writes_wins) {
    play_every_pair(write_twice, ACTIONS, ACTIONS);
}

PATHS_TEST(a_write_waits_for_readers_on_every_queue) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    actor slow = new_actor(pool, BY_KERNEL, 2);
    actor fast = new_actor(pool, BY_TRANSFER, 3);
    gate *barrier = shut_gate(pool);
    OK(read_buffer(&slow, buffer, behind(barrier, NULL)));
    OK(read_buffer(&fast, buffer, NULL));
    OK(clpool_upload(buffer, 0, COPIED(words(4), WORDS), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    expect_seen(&slow, words(1));
    expect_seen(&fast, words(1));
}

PATHS_TEST(a_block_released_under_a_kernel_serves_both_owners) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 2 * WORD_BYTES));
    actor reader = new_actor(pool, BY_KERNEL, 1);
    clpool_buffer *first = buffer_of_words(pool, words(2));
    gate *barrier = shut_gate(pool);
    OK(read_buffer(&reader, first, behind(barrier, NULL)));
    clpool_release(first);

    clpool_buffer *second = new_buffer(pool, CLPOOL_UINT, WORDS);
    EXPECT_EQ(stats_of(pool).busy_hits, 1);
    OK(clpool_upload(second, 0, COPIED(words(3), WORDS), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    expect_seen(&reader, words(2));
    EXPECT_HOLDS(second, words(3));
}

PATHS_TEST(a_write_by_the_previous_owner_never_lands_on_the_next) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = 2 * WORD_BYTES));
    actor writer = new_actor(pool, BY_KERNEL, 1);
    clpool_buffer *first = new_buffer(pool, CLPOOL_UINT, WORDS);
    gate *barrier = shut_gate(pool);
    OK(write_buffer(&writer, first, behind(barrier, NULL)));
    clpool_release(first);

    clpool_buffer *second = new_buffer(pool, CLPOOL_FLOAT, WORDS);
    OK(clpool_upload(second, 0, COPIED(words(2), WORDS), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(second, words(2));
}

/* Runs a scene on ordinary memory and on a staging region, each holding words(9) at first. */
typedef void host_scene(clpool_pool *pool, clpool_buffer *first, clpool_buffer *second, clpool_host host);

static void play_on_host_memory(host_scene *play) {
    clpool_pool *pool = open_pool(NULL);
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    memcpy(pinned.address, words(9), WORD_BYTES);
    note("ordinary memory");
    play(pool, buffer_of_words(pool, words(1)), buffer_of_words(pool, words(2)), *LENT(words(9), WORDS));
    note("a staging region");
    play(pool, buffer_of_words(pool, words(1)), buffer_of_words(pool, words(2)),
         *CLPOOL_HOST(.staging = pinned.handle, .data = pinned.address, .count = WORDS));
}

static void download_then_upload(clpool_pool *pool, clpool_buffer *first, clpool_buffer *second,
                                 clpool_host host) {
    gate *barrier = shut_gate(pool);
    OK(clpool_download(&host, first, 0, behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(second, 0, &host, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(second, words(1));
}

ROUTES_TEST(an_upload_sees_the_download_into_its_source) {
    play_on_host_memory(download_then_upload);
}

static void upload_then_download(clpool_pool *pool, clpool_buffer *first, clpool_buffer *second,
                                 clpool_host host) {
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(first, 0, &host, behind(barrier, NULL), NULL, ERR));
    OK(clpool_download(&host, second, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(first, words(9));
    EXPECT_BYTES(host.data, words(2), WORD_BYTES);
}

ROUTES_TEST(a_download_waits_for_the_upload_from_its_destination) {
    play_on_host_memory(upload_then_download);
}

static void download_twice(clpool_pool *pool, clpool_buffer *first, clpool_buffer *second, clpool_host host) {
    uint32_t *expected = words(1);
    memcpy(expected + WORDS - 5, words(2), 5 * sizeof(uint32_t));
    clpool_host tail = host;
    tail.data = (const uint32_t *)host.data + WORDS - 5;
    tail.count = 5;
    gate *barrier = shut_gate(pool);
    OK(clpool_download(&host, first, 0, behind(barrier, NULL), NULL, ERR));
    OK(clpool_download(&tail, second, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(host.data, expected, WORD_BYTES);
}

ROUTES_TEST(a_small_download_lands_after_the_large_one_that_it_overlaps) {
    play_on_host_memory(download_twice);
}

ROUTES_TEST(a_staging_region_is_ordered_with_plain_pointers_into_it) {
    clpool_pool *pool = open_pool(NULL);
    region pinned = new_region(pool, CLPOOL_UINT, WORDS);
    clpool_buffer *from = buffer_of_words(pool, words(1));
    clpool_buffer *to = buffer_of_words(pool, words(2));
    gate *barrier = shut_gate(pool);
    OK(clpool_download(STAGED(pinned, WORDS), from, 0, behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(to, 0, LENT(pinned.address, WORDS), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_HOLDS(to, words(1));
}

ROUTES_TEST(a_long_chain_through_host_and_device_needs_one_wait) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = MIB));
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint32_t *data = words(1);
    const uint32_t *expected = words(1);
    for (uint32_t round = 0; round < 6; round++) {
        clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
        OK(clpool_upload(buffer, 0, round % 2 ? LENT(data, WORDS) : COPIED(data, WORDS), NULL, NULL, ERR));
        OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(round)));
        OK(clpool_download(INTO(data, WORDS), buffer, 0, NULL, NULL, ERR));
        clpool_release(buffer);
        OK(LAUNCH(stir, WORDS, NULL, NULL, host_arg(CLPOOL_READ_WRITE, data, WORDS), UINT_ARG(100)));
        expected = stirred(stirred(expected, round), 100);
    }
    finish(pool);
    EXPECT_BYTES(data, expected, WORD_BYTES);
}
