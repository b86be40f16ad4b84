/* Where the device shares host memory, kernels use lent arrays where they lie, unless the result could
 * differ. */
#include "tests/support/pages.h"
#include "tests/support/suite.h"

static clpool_pool *wrapping_pool(uint32_t debug) {
    if (!on_pocl_cpu())
        skip_test("this driver is not known to use wrapped memory in place");
    set_variable("CLPOOL_TRANSFER", NULL);
    return open_pool(CLPOOL_CONFIG(.debug = debug));
}

static clpool_arg out_arg(const uint32_t *data) {
    return host_arg(CLPOOL_WRITE, data, WORDS);
}

/* Runs `add`, and returns how many arrays' worth of bytes were wrapped. */
static uint64_t wrapped_by_add(clpool_pool *pool, clpool_kernel *add, clpool_arg input, clpool_arg output) {
    uint64_t before = stats_of(pool).wrapped_bytes;
    OK(LAUNCH(add, WORDS, NULL, NULL, input, UINT_ARG(5), output));
    finish(pool);
    return (stats_of(pool).wrapped_bytes - before) / WORD_BYTES;
}

static void expect_add_wraps(clpool_pool *pool, clpool_kernel *add, size_t offset, uint64_t arrays) {
    uint32_t *output = words_at(offset, 2);
    EXPECT_EQ(wrapped_by_add(pool, add, lent_arg(words_at(offset, 1), WORDS), out_arg(output)), arrays);
    EXPECT_BYTES(output, added(words(1), 5), WORD_BYTES);
}

/* ---- What is wrapped ---- */

TEST(lent_arrays_take_no_device_memory_and_count_as_moved) {
    clpool_pool *pool = wrapping_pool(0);
    uint32_t *both = words(3);
    expect_add_wraps(pool, kernel_named(pool, "add"), 16, 2);
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, NULL, NULL, host_arg(CLPOOL_READ_WRITE, both, WORDS),
              UINT_ARG(1)));
    finish(pool);
    EXPECT_BYTES(both, stirred(words(3), 1), WORD_BYTES);
    clpool_stats stats = stats_of(pool);
    EXPECT_EQ(stats.wrapped_bytes, 3 * WORD_BYTES);
    EXPECT(stats.uploaded_bytes == 2 * WORD_BYTES && stats.downloaded_bytes == 2 * WORD_BYTES);
    EXPECT_EQ(stats.peak_reserved_bytes + stats.host_bytes, 0);
}

TEST(an_input_may_lie_in_read_only_pages) {
    clpool_pool *pool = wrapping_pool(0);
    uint32_t *output = scratch(WORD_BYTES);
    EXPECT_EQ(
        wrapped_by_add(pool, kernel_named(pool, "add"), lent_arg(read_only_words(1), WORDS), out_arg(output)),
        2);
    EXPECT_BYTES(output, added(words(1), 5), WORD_BYTES);
}

TEST(staging_arrays_are_wrapped_and_their_regions_wait_for_the_kernel) {
    clpool_pool *pool = wrapping_pool(0);
    region input = new_region(pool, CLPOOL_UINT, WORDS);
    region output = new_region(pool, CLPOOL_UINT, WORDS);
    memcpy(input.address, words(1), WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(kernel_named(pool, "add"), WORDS, behind(barrier, NULL), NULL,
              staging_arg(0, input.handle, WORDS), UINT_ARG(5),
              staging_arg(CLPOOL_WRITE, output.handle, WORDS)));
    EXPECT_EQ(stats_of(pool).wrapped_bytes, 2 * WORD_BYTES);
    OK(clpool_staging_wait(input.handle, CLPOOL_READ, 0, ERR));
    GIVES(CLPOOL_PENDING, clpool_staging_wait(input.handle, CLPOOL_WRITE, 0, ERR));
    GIVES(CLPOOL_PENDING, clpool_staging_wait(output.handle, CLPOOL_READ, 0, ERR));

    clpool_release(input.handle);
    memset(new_region(pool, CLPOOL_UINT, WORDS).address, 0, WORD_BYTES);
    open_gate(barrier);
    OK(clpool_staging_wait(output.handle, CLPOOL_READ, patience_ns(), ERR));
    EXPECT_BYTES(output.address, added(words(1), 5), WORD_BYTES);
}

/* ---- What is copied after all ---- */

#define ADD_BY(vector)                                                                                       \
    "kernel void add(global const uint *input, uint amount, global uint *output) {\n"                        \
    "    size_t i = get_global_id(0);\n"                                                                     \
    "    if (i < get_global_size(0) / 16)\n"                                                                 \
    "        ((global " vector " *)output)[i] = ((global const " vector " *)input)[i] + amount;\n"           \
    "}\n"

TEST(an_array_must_be_aligned_for_the_widest_vector_however_the_program_names_it) {
    clpool_pool *pool = wrapping_pool(0);
    const char *path = fresh_path("wide.cl");
    write_file(path, "#include \"lanes.h\"\n" ADD_BY("lanes"));
    write_file(text_of("%.*s/lanes.h", (int)(strrchr(path, '/') - path), path), "typedef uint16 lanes;\n");
    const clpool_source *sources[] = {
        CLPOOL_SOURCE(.text = ADD_BY("uint16")), CLPOOL_SOURCE(.path = path),
        CLPOOL_SOURCE(.text = ADD_BY("LANES"), .options = "-DLANES=uint16"),
        CLPOOL_SOURCE(.text = "#define VECTOR(scalar, n) scalar##n\n" ADD_BY("VECTOR(uint, 16)"))};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        note("source %zu", i);
        clpool_kernel *add = NULL;
        OK(clpool_kernel_build(pool, sources[i], "add", NULL, &add, ERR));
        expect_add_wraps(pool, keep(add), 32, 0);
        expect_add_wraps(pool, add, 0, 2);
    }
}

TEST(each_array_is_judged_by_its_own_alignment) {
    clpool_pool *pool = wrapping_pool(0);
    clpool_kernel *add = kernel_named(pool, "add");
    for (size_t offset = 0; offset <= 4; offset += 4) {
        uint32_t *output = words_at(4 - offset, 2);
        EXPECT_EQ(wrapped_by_add(pool, add, lent_arg(words_at(offset, 1), WORDS), out_arg(output)), 1);
        EXPECT_BYTES(output, added(words(1), 5), WORD_BYTES);
    }
}

/* In place, the kernel would read what it had just written. */
TEST(an_input_that_overlaps_an_output_is_copied) {
    enum { SHIFT = 4 * GROUP };
    clpool_pool *pool = wrapping_pool(0);
    uint32_t *data = memcpy(new_pages(2 * WORD_BYTES), words(1), WORD_BYTES);
    clpool_kernel *add = kernel_named(pool, "add");
    EXPECT_EQ(wrapped_by_add(pool, add, lent_arg(data, WORDS), out_arg(data + SHIFT)), 1);
    EXPECT_BYTES(data + SHIFT, added(words(1), 5), WORD_BYTES);
    EXPECT_EQ(wrapped_by_add(pool, add, lent_arg(data, WORDS), out_arg(data + WORDS)), 2);
}

TEST(an_input_that_the_kernel_may_write_is_copied) {
    clpool_pool *pool = wrapping_pool(0);
    uint32_t *input = words(1);
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, NULL, NULL, lent_arg(input, WORDS), UINT_ARG(1)));
    finish(pool);
    EXPECT_BYTES(input, words(1), WORD_BYTES);
    EXPECT_EQ(stats_of(pool).wrapped_bytes, 0);
}

TEST(a_copied_source_is_not_wrapped) {
    clpool_pool *pool = wrapping_pool(0);
    uint32_t *input = words(1);
    uint32_t *output = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(kernel_named(pool, "add"), WORDS, behind(barrier, NULL), NULL, host_arg(0, input, WORDS),
              UINT_ARG(5), out_arg(output)));
    memset(input, 0, WORD_BYTES);
    race_then_finish(pool, barrier);
    EXPECT_BYTES(output, added(words(1), 5), WORD_BYTES);
    EXPECT_EQ(stats_of(pool).wrapped_bytes, WORD_BYTES);
}

TEST(the_debug_modes_get_the_copies_that_they_check) {
    const uint32_t modes[][2] = {
        {CLPOOL_DEBUG_GUARD, 0}, {CLPOOL_DEBUG_LENT, 0}, {CLPOOL_DEBUG_POISON, 1}, {CLPOOL_DEBUG_LEAKS, 2}};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        note("mode %u", modes[i][0]);
        clpool_pool *pool = wrapping_pool(modes[i][0]);
        clpool_kernel *add = kernel_named(pool, "add");
        expect_add_wraps(pool, add, 0, modes[i][1]);
        clpool_release(add);
    }
}

TEST(poison_shows_what_a_kernel_leaves_of_an_out_array) {
    clpool_pool *pool = wrapping_pool(CLPOOL_DEBUG_POISON);
    uint32_t *output = words(2);
    OK(LAUNCH(kernel_named(pool, "add"), GROUP, NULL, NULL, lent_arg(words(1), WORDS), UINT_ARG(5),
              out_arg(output)));
    finish(pool);
    void *expected = memset(scratch(WORD_BYTES), CLPOOL_POISON_BYTE, WORD_BYTES);
    EXPECT_BYTES(output, memcpy(expected, added(words(1), 5), GROUP * sizeof *output), WORD_BYTES);
}

/* ---- Order ---- */

enum { UPLOAD, DOWNLOAD, KERNEL_READS, KERNEL_WRITES, ACCESSES };

/* A read copies `data` to the buffer, and a write copies the buffer to `data`. */
static void access_memory(int kind, clpool_kernel *add, uint32_t *data, clpool_buffer *buffer,
                          const clpool_submit *submit) {
    if (kind == UPLOAD)
        OK(clpool_upload(buffer, 0, LENT(data, WORDS), submit, NULL, ERR));
    else if (kind == DOWNLOAD)
        OK(clpool_download(INTO(data, WORDS), buffer, 0, submit, NULL, ERR));
    else if (kind == KERNEL_READS)
        OK(LAUNCH(add, WORDS, submit, NULL, lent_arg(data, WORDS), UINT_ARG(0), buffer_arg(buffer)));
    else
        OK(LAUNCH(add, WORDS, submit, NULL, buffer_arg(buffer), UINT_ARG(0), out_arg(data)));
}

TEST(kernels_and_transfers_on_the_same_array_keep_their_order) {
    clpool_pool *pool = wrapping_pool(0);
    clpool_kernel *add = kernel_named(pool, "add");
    const uint32_t *contents[] = {words(1), words(2), words(3)};
    uint32_t *data = scratch(WORD_BYTES);
    for (int pair = 0; pair < ACCESSES * ACCESSES; pair++) {
        const int kinds[] = {pair / ACCESSES, pair % ACCESSES};
        note("access %d and then %d", kinds[0], kinds[1]);
        clpool_buffer *buffers[] = {buffer_of_words(pool, contents[1]), buffer_of_words(pool, contents[2])};
        const uint32_t *expected = contents[0];
        memcpy(data, expected, WORD_BYTES);
        gate *barrier = shut_gate(pool);
        access_memory(kinds[0], add, data, buffers[0], behind(barrier, NULL));
        access_memory(kinds[1], add, data, buffers[1], NULL);
        race_then_finish(pool, barrier);
        for (int i = 0; i < 2; i++) {
            expected = kinds[i] == DOWNLOAD || kinds[i] == KERNEL_WRITES ? contents[1 + i] : expected;
            EXPECT_HOLDS(buffers[i], expected);
            clpool_release(buffers[i]);
        }
        EXPECT_BYTES(data, expected, WORD_BYTES);
    }
    EXPECT_EQ(stats_of(pool).wrapped_bytes, WORD_BYTES * ACCESSES * ACCESSES);
}

TEST(a_copied_source_waits_for_the_kernel_that_writes_it) {
    clpool_pool *pool = wrapping_pool(0);
    uint32_t *data = words(1);
    clpool_buffer *buffer = new_buffer(pool, CLPOOL_UINT, WORDS);
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, behind(barrier, NULL), NULL,
              host_arg(CLPOOL_READ_WRITE, data, WORDS), UINT_ARG(1)));
    EXPECT_EQ(stats_of(pool).wrapped_bytes, WORD_BYTES);
    GIVES(CLPOOL_WOULD_BLOCK,
          clpool_upload(buffer, 0, COPIED(data, WORDS), without_waiting(NULL), NULL, ERR));
    open_gate_on_stall(barrier);
    OK(clpool_upload(buffer, 0, COPIED(data, WORDS), NULL, NULL, ERR));
    EXPECT_HOLDS(buffer, stirred(words(1), 1));
}

/* The event stands for outside code that writes the input, so a later reader must wait for it too. */
TEST(an_array_is_neither_read_nor_written_before_the_outside_events) {
    clpool_pool *pool = wrapping_pool(0);
    clpool_kernel *add = kernel_named(pool, "add");
    uint32_t *input = scratch(WORD_BYTES);
    uint32_t *outputs[] = {words(2), words(2)};
    clpool_op **unrelated = new_op();
    token *receipt = new_token();
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(add, WORDS, behind(barrier, receipt), NULL, lent_arg(input, WORDS), UINT_ARG(1),
              out_arg(outputs[0])));
    OK(LAUNCH(add, WORDS, NULL, NULL, lent_arg(input, WORDS), UINT_ARG(2), out_arg(outputs[1])));
    OK(LAUNCH(add, WORDS, NULL, unrelated, lent_arg(words(3), WORDS), UINT_ARG(3), out_arg(words(4))));
    await(*unrelated);
    EXPECT_EQ(receipt->returns, 0);
    EXPECT_BYTES(outputs[0], words(2), WORD_BYTES);
    memcpy(input, words(1), WORD_BYTES);
    race_then_finish(pool, barrier);
    EXPECT_RETURNED(receipt, CLPOOL_OK);
    EXPECT_BYTES(outputs[0], added(input, 1), WORD_BYTES);
    EXPECT_BYTES(outputs[1], added(input, 2), WORD_BYTES);
    EXPECT_EQ(stats_of(pool).wrapped_bytes, 6 * WORD_BYTES);
}
