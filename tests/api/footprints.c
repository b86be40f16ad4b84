/* Order within one buffer: a view counts as its range, and a parent as all of its memory unless CLPOOL_RANGED
 * narrows it. A launch or transfer is held behind a gate, and the edges of what waits for it are probed. */
#include "tests/support/suite.h"

enum { MOMENT_NS = 20000000 };

/* The usual kernel reads COUNT + 2 words from FROM - 1, and writes COUNT words from TO. Nothing is aligned.
 */
enum { COUNT = GROUP, FROM = 1001, TO = 3003 };

static const char source[] = "kernel void blur(global uint *grid, long from, long to) {\n"
                             "    size_t i = get_global_id(0);\n"
                             "    grid[to + i] = grid[from + i - 1] + grid[from + i + 1];\n"
                             "}\n"
                             "kernel void pick(global uint *picked, global const uint *grid, long from) {\n"
                             "    picked[get_global_id(0)] = grid[from + get_global_id(0)];\n"
                             "}\n";

/* The specification lets two queues use one buffer at once only through sub-buffers, so on other drivers the
 * pool may order more than the ranges ask for. */
static void need_disjoint_ranges(void) {
    const char *platform = test_device()->platform;
    if (!strstr(platform, "NVIDIA") &&
        !(strstr(platform, "Portable Computing Language") && test_device()->shares_host_memory))
        skip_test("this driver is not known to allow work on disjoint ranges at once");
}

/* A buffer of WORDS words, and what it should hold once all that was submitted has run. */
typedef struct grid {
    clpool_pool *pool;
    clpool_kernel *blur;
    clpool_buffer *buffer;
    uint32_t *model;
} grid;

static grid new_grid(clpool_pool *pool) {
    return (grid){pool, kernel_from(pool, source, "blur"), buffer_of_words(pool, words(1)), words(1)};
}

static clpool_arg ranged_arg(clpool_buffer *view, const clpool_footprint *footprint) {
    return (clpool_arg){.kind = CLPOOL_ARG_PARENT, .flags = CLPOOL_RANGED, .handle = view, .data = footprint};
}

static clpool_arg long_arg(uint64_t value) {
    return (clpool_arg){.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_LONG, .data = copy_of(&value, sizeof value)};
}

static clpool_status blur(const grid *cells, clpool_arg parent, uint64_t from, uint64_t to,
                          const clpool_submit *submit, clpool_op **op) {
    clpool_status status = LAUNCH(cells->blur, COUNT, submit, op, parent, long_arg(from), long_arg(to));
    for (uint64_t i = 0; i < COUNT && status == CLPOOL_OK; i++)
        cells->model[to + i] = cells->model[from + i - 1] + cells->model[from + i + 1];
    return status;
}

static clpool_arg footprint_of_blur(const grid *cells, uint64_t from, uint64_t to) {
    const clpool_footprint *footprint = CLPOOL_FOOTPRINT(.read_offset = from - 1, .read_count = COUNT + 2,
                                                         .write_offset = to, .write_count = COUNT);
    return ranged_arg(new_view(cells->buffer, to, 0, COUNT), copy_of(footprint, sizeof *footprint));
}

/* ---- What waits, and what passes ---- */

typedef enum fate { PASSES, WAITS } fate;

typedef struct probe {
    uint32_t access;
    uint32_t word;
    fate outcome;
} probe;

static void expect_fate(clpool_op *op, fate outcome) {
    if (outcome == PASSES)
        await(op);
    else
        GIVES(CLPOOL_PENDING, clpool_op_wait(op, MOMENT_NS, ERR));
}

typedef void held_work(const grid *cells, const clpool_submit *submit);

/* Holds the work back, and reads or writes one word after it. The bytes must be right whatever waits. */
static void try_probe(const grid *cells, held_work *submit_held, probe next) {
    uint32_t *seen = scratch(sizeof *seen);
    clpool_op **op = new_op();
    gate *barrier = shut_gate(cells->pool);
    submit_held(cells, behind(barrier, NULL));
    uint32_t expected = cells->model[next.word];
    clpool_buffer *word = new_view(cells->buffer, next.word, 0, 1);
    if (next.access == CLPOOL_READ)
        OK(clpool_download(INTO(seen, 1), word, 0, NULL, op, ERR));
    else
        OK(clpool_upload(word, 0, COPIED(&(uint32_t){++cells->model[next.word]}, 1), NULL, op, ERR));
    expect_fate(*op, next.outcome);
    race_then_finish(cells->pool, barrier);
    if (next.access == CLPOOL_READ)
        EXPECT_EQ(*seen, expected);
    EXPECT_HOLDS(cells->buffer, cells->model);
}

/* Those that must wait come first, since they hold on every driver. */
static void try_probes(held_work *submit_held, const probe *probes, size_t count) {
    grid cells = new_grid(open_pool(NULL));
    for (size_t i = 0; i < count; i++) {
        if (probes[i].outcome == PASSES)
            need_disjoint_ranges();
        note("%s word %u", probes[i].access == CLPOOL_READ ? "reading" : "writing", probes[i].word);
        try_probe(&cells, submit_held, probes[i]);
    }
}

static void probe_written_range(held_work *submit_held, uint32_t first, uint32_t count) {
    const probe probes[] = {{CLPOOL_READ, first, WAITS},       {CLPOOL_READ, first + count - 1, WAITS},
                            {CLPOOL_WRITE, first, WAITS},      {CLPOOL_WRITE, first + count - 1, WAITS},
                            {CLPOOL_READ, first - 1, PASSES},  {CLPOOL_READ, first + count, PASSES},
                            {CLPOOL_WRITE, first - 1, PASSES}, {CLPOOL_WRITE, first + count, PASSES}};
    try_probes(submit_held, probes, COUNT_OF(probes));
}

static void probe_read_range(held_work *submit_held, uint32_t first, uint32_t count) {
    const probe probes[] = {{CLPOOL_WRITE, first, WAITS},
                            {CLPOOL_WRITE, first + count - 1, WAITS},
                            {CLPOOL_READ, first, PASSES},
                            {CLPOOL_WRITE, first - 1, PASSES},
                            {CLPOOL_WRITE, first + count, PASSES}};
    try_probes(submit_held, probes, COUNT_OF(probes));
}

static void upload_to_a_view(const grid *cells, const clpool_submit *submit) {
    const uint32_t *data = words(cells->model[TO]);
    OK(clpool_upload(new_view(cells->buffer, TO - 3, 0, 1000), 3, COPIED(data, COUNT), submit, NULL, ERR));
    memcpy(cells->model + TO, data, COUNT * sizeof *data);
}

PATHS_TEST(an_upload_holds_up_only_the_words_that_it_writes) {
    probe_written_range(upload_to_a_view, TO, COUNT);
}

static void copy_within(const grid *cells, const clpool_submit *submit) {
    OK(clpool_copy(cells->buffer, TO, cells->buffer, FROM, COUNT, submit, NULL, ERR));
    memcpy(cells->model + TO, cells->model + FROM, COUNT * sizeof(uint32_t));
}

TEST(a_copy_holds_up_only_writers_of_its_source_range) {
    probe_read_range(copy_within, FROM, COUNT);
}

static void stir_a_view(const grid *cells, const clpool_submit *submit) {
    OK(LAUNCH(kernel_named(cells->pool, "stir"), COUNT, submit, NULL,
              buffer_arg(new_view(cells->buffer, WORDS / 2, 0, COUNT)), UINT_ARG(1)));
    memcpy(cells->model + WORDS / 2, stirred(cells->model, 1) + WORDS / 2, COUNT * sizeof(uint32_t));
}

PATHS_TEST(a_view_as_a_kernel_argument_holds_up_only_its_own_words) {
    probe_written_range(stir_a_view, WORDS / 2, COUNT);
}

static void blur_with_a_footprint(const grid *cells, const clpool_submit *submit) {
    OK(blur(cells, footprint_of_blur(cells, FROM, TO), FROM, TO, submit, NULL));
}

PATHS_TEST(a_footprints_written_range_holds_up_readers_and_writers) {
    probe_written_range(blur_with_a_footprint, TO, COUNT);
}

PATHS_TEST(a_footprints_read_range_holds_up_only_writers) {
    probe_read_range(blur_with_a_footprint, FROM - 1, COUNT + 2);
}

static void shift_a_ranged_view(const grid *cells, const clpool_submit *submit) {
    clpool_buffer *view = new_view(cells->buffer, TO, 0, COUNT);
    clpool_arg offset = handle_arg(CLPOOL_ARG_OFFSET, view);
    OK(LAUNCH(kernel_named(cells->pool, "shift"), COUNT, submit, NULL, ranged_arg(view, NULL), offset,
              offset));
    memcpy(cells->model + TO, stirred(cells->model, TO) + TO, COUNT * sizeof(uint32_t));
}

TEST(a_ranged_parent_with_no_footprint_counts_as_its_view) {
    probe_written_range(shift_a_ranged_view, TO, COUNT);
}

static void pick_from_a_ranged_view(const grid *cells, const clpool_submit *submit) {
    clpool_buffer *view = new_view(cells->buffer, FROM, 0, COUNT);
    OK(LAUNCH(kernel_from(cells->pool, source, "pick"), COUNT, submit, NULL,
              buffer_arg(new_buffer(cells->pool, CLPOOL_UINT, COUNT)), ranged_arg(view, NULL),
              handle_arg(CLPOOL_ARG_OFFSET, view)));
}

TEST(a_ranged_parent_for_a_const_parameter_only_reads_its_view) {
    probe_read_range(pick_from_a_ranged_view, FROM, COUNT);
}

static void blur_with_a_plain_parent(const grid *cells, const clpool_submit *submit) {
    clpool_arg parent = handle_arg(CLPOOL_ARG_PARENT, new_view(cells->buffer, TO, 0, COUNT));
    OK(blur(cells, parent, FROM, TO, submit, NULL));
}

TEST(a_parent_without_the_flag_holds_up_all_of_its_memory) {
    const probe probes[] = {
        {CLPOOL_READ, 0, WAITS}, {CLPOOL_WRITE, FROM, WAITS}, {CLPOOL_READ, WORDS - 1, WAITS}};
    try_probes(blur_with_a_plain_parent, probes, COUNT_OF(probes));
}

/* The buffer holds words, and the view pairs of them. */
static void stir_pairs(const grid *cells, const clpool_submit *submit) {
    static const char text[] = "kernel void pair(global uint2 *pairs) { pairs[50] = 3 * pairs[50] + 1; }";
    clpool_buffer *view = new_view(cells->buffer, 20, CLPOOL_VECTOR_OF(CLPOOL_UINT, 2), 1);
    OK(LAUNCH(kernel_from(cells->pool, text, "pair"), 1, submit, NULL,
              ranged_arg(view, CLPOOL_FOOTPRINT(.write_offset = 50, .write_count = 1))));
    memcpy(cells->model + 100, stirred(cells->model, 1) + 100, 2 * sizeof(uint32_t));
}

TEST(a_footprint_counts_the_views_elements_from_the_start_of_the_memory) {
    probe_written_range(stir_pairs, 100, 2);
}

PATHS_TEST(a_ranged_launch_waits_only_for_work_on_its_footprint) {
    const probe probes[] = {{CLPOOL_WRITE, FROM - 1, WAITS},   {CLPOOL_WRITE, FROM + COUNT, WAITS},
                            {CLPOOL_WRITE, TO, WAITS},         {CLPOOL_READ, TO + COUNT - 1, WAITS},
                            {CLPOOL_READ, FROM, PASSES},       {CLPOOL_WRITE, FROM - 2, PASSES},
                            {CLPOOL_WRITE, TO + COUNT, PASSES}};
    grid cells = new_grid(open_pool(NULL));
    blur_with_a_footprint(&cells, NULL);
    finish(cells.pool);
    for (const probe *held = probes; held < probes + COUNT_OF(probes); held++) {
        if (held->outcome == PASSES)
            need_disjoint_ranges();
        note("word %u", held->word);
        clpool_op **op = new_op();
        gate *barrier = shut_gate(cells.pool);
        if (held->access == CLPOOL_READ)
            OK(clpool_download(INTO(scratch(4), 1), cells.buffer, held->word, behind(barrier, NULL), NULL,
                               ERR));
        else
            OK(clpool_upload(cells.buffer, held->word, COPIED(&(uint32_t){++cells.model[held->word]}, 1),
                             behind(barrier, NULL), NULL, ERR));
        OK(blur(&cells, footprint_of_blur(&cells, FROM, TO), FROM, TO, NULL, op));
        expect_fate(*op, held->outcome);
        race_then_finish(cells.pool, barrier);
        EXPECT_HOLDS(cells.buffer, cells.model);
    }
}

TEST(kernels_on_disjoint_parts_of_one_buffer_do_not_wait_for_each_other) {
    need_disjoint_ranges();
    grid cells = new_grid(open_pool(NULL));
    clpool_op **ranged = new_op();
    clpool_op **on_a_view = new_op();
    gate *barrier = shut_gate(cells.pool);
    blur_with_a_footprint(&cells, behind(barrier, NULL));
    stir_a_view(&cells, behind(barrier, NULL));
    OK(blur(&cells, footprint_of_blur(&cells, FROM, TO + COUNT), FROM, TO + COUNT, NULL, ranged));
    OK(LAUNCH(kernel_named(cells.pool, "poke"), 1, NULL, on_a_view,
              buffer_arg(new_view(cells.buffer, WORDS / 4, 0, 1)), long_arg(0)));
    cells.model[WORDS / 4] = POKED;
    await(*ranged);
    await(*on_a_view);
    race_then_finish(cells.pool, barrier);
    EXPECT_HOLDS(cells.buffer, cells.model);
}

/* There are far more ranges in flight than the pool keeps apart, and each launch reads what another wrote. */
PATHS_TEST(hundreds_of_footprints_in_flight_give_the_results_of_program_order) {
    enum { LAUNCHES = 400, SLOTS = 100, SLOT_WORDS = 3 * COUNT };
    grid cells = new_grid(open_pool(NULL));
    const uint32_t *dice = words(2);
    gate *barrier = shut_gate(cells.pool);
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        uint64_t from_slot = dice[i] % SLOTS;
        uint64_t to_slot = (from_slot + 1 + (dice[i] >> 8) % (SLOTS - 1)) % SLOTS;
        uint64_t from = from_slot * SLOT_WORDS + 1 + (dice[i] >> 16) % COUNT;
        uint64_t to = to_slot * SLOT_WORDS + (dice[i] >> 24) % COUNT;
        OK(blur(&cells, footprint_of_blur(&cells, from, to), from, to, behind(i % 7 ? NULL : barrier, NULL),
                NULL));
    }
    race_then_finish(cells.pool, barrier);
    EXPECT_HOLDS(cells.buffer, cells.model);
}

TEST(a_loan_or_mapping_of_a_view_makes_the_whole_buffer_busy) {
    grid cells = new_grid(open_pool(NULL));
    clpool_loan_item items[] = {{.handle = new_view(cells.buffer, 0, 0, COUNT)}};
    clpool_arg elsewhere = footprint_of_blur(&cells, FROM, TO);
    clpool_loan *loan = NULL;
    clpool_mapping *mapping = NULL;
    OK(clpool_loan_begin(cells.pool, CLPOOL_ARRAY(items), &(cl_command_queue){NULL}, 0, NULL, &loan, ERR));
    keep(loan);
    GIVES(CLPOOL_ERROR_BUSY, blur(&cells, elsewhere, FROM, TO, NULL, NULL));
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    OK(clpool_mapping_begin(items[0].handle, CLPOOL_READ, &mapping, NULL, NULL, ERR));
    keep(mapping);
    GIVES(CLPOOL_ERROR_BUSY, blur(&cells, elsewhere, FROM, TO, NULL, NULL));
}

/* ---- What is refused ---- */

static clpool_status try_parent(const grid *cells, clpool_arg parent) {
    return blur(cells, parent, FROM, TO, NULL, NULL);
}

/* The parent is the second argument here, and its parameter is const. */
static clpool_status try_const_parent(const grid *cells, clpool_arg parent) {
    return LAUNCH(kernel_from(cells->pool, source, "pick"), 1, NULL, NULL,
                  buffer_arg(new_buffer(cells->pool, CLPOOL_UINT, 1)), parent, long_arg(0));
}

/* The buffer's block is larger than the buffer. */
TEST(a_footprint_may_reach_the_end_of_the_buffer_and_no_further) {
    enum { END = WORDS - 5 };
    const uint64_t beyond[][2] = {{0, END + 1},    {END, 1},        {END + 1, 1},         {UINT64_MAX, 2},
                                  {2, UINT64_MAX}, {1ULL << 62, 1}, {0, (1ULL << 62) + 1}};
    grid cells = new_grid(open_pool(NULL));
    cells.buffer = buffer_with(cells.pool, CLPOOL_UINT, END, cells.model);
    clpool_buffer *view = new_view(cells.buffer, TO, 0, COUNT);
    for (size_t i = 0; i < COUNT_OF(beyond); i++) {
        note("row %zu", i);
        const clpool_footprint *reads =
            CLPOOL_FOOTPRINT(.read_offset = beyond[i][0], .read_count = beyond[i][1]);
        const clpool_footprint *writes =
            CLPOOL_FOOTPRINT(.write_offset = beyond[i][0], .write_count = beyond[i][1]);
        GIVES(CLPOOL_ERROR_RANGE, try_const_parent(&cells, ranged_arg(view, reads)));
        BLAMES(1, "footprint");
        GIVES(CLPOOL_ERROR_RANGE, try_parent(&cells, ranged_arg(view, writes)));
        BLAMES(0, "footprint");
    }
    OK(try_parent(&cells, ranged_arg(view, CLPOOL_FOOTPRINT(.read_count = END, .write_count = END))));
    EXPECT_HOLDS(cells.buffer, cells.model);
}

TEST(a_footprint_may_write_only_if_its_argument_may) {
    grid cells = new_grid(open_pool(NULL));
    clpool_arg writer = footprint_of_blur(&cells, FROM, TO);
    GIVES(CLPOOL_ERROR_TYPE, try_const_parent(&cells, writer));
    BLAMES(1, "footprint");
    writer.access = CLPOOL_READ;
    GIVES(CLPOOL_ERROR_TYPE, try_parent(&cells, writer));
    BLAMES(0, "footprint");
    OK(try_const_parent(&cells, ranged_arg(cells.buffer, CLPOOL_FOOTPRINT(.read_count = 1))));
    EXPECT_HOLDS(cells.buffer, words(1));
}

TEST(a_malformed_footprint_or_a_misplaced_flag_is_refused) {
    grid cells = new_grid(open_pool(NULL));
    clpool_buffer *buffer = cells.buffer;
    struct {
        clpool_footprint known;
        uint64_t future;
    } newer = {{.size = sizeof newer, .read_count = 1}, 1};
    const clpool_arg malformed[] = {
        {.kind = CLPOOL_ARG_PARENT, .handle = buffer, .data = CLPOOL_FOOTPRINT(.read_count = 1)},
        {.kind = CLPOOL_ARG_PARENT, .handle = buffer, .flags = CLPOOL_LENT},
        {.kind = CLPOOL_ARG_PARENT, .handle = buffer, .flags = CLPOOL_RANGED | 4},
        {.kind = CLPOOL_ARG_BUFFER, .handle = buffer, .flags = CLPOOL_RANGED},
        {.kind = CLPOOL_ARG_HOST, .data = cells.model, .count = 1, .flags = CLPOOL_RANGED},
        ranged_arg(buffer, &(clpool_footprint){.read_count = 1}),
        ranged_arg(buffer, &(clpool_footprint){.size = sizeof(clpool_footprint) - 8, .read_count = 1}),
        ranged_arg(buffer, CLPOOL_FOOTPRINT(.reserved = 1, .read_count = 1)),
        ranged_arg(buffer, &newer.known),
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        note("row %zu", i);
        GIVES(CLPOOL_ERROR_ARGUMENT, try_const_parent(&cells, malformed[i]));
        EXPECT_EQ(last_error.argument, 1);
    }
    newer.future = 0;
    OK(try_const_parent(&cells, ranged_arg(buffer, &newer.known)));
}

TEST(bytes_between_many_ranges_that_wait_for_an_event_are_free) {
    enum { RANGES = 200 };
    need_disjoint_ranges();
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *source = buffer_of_words(pool, words(1));
    clpool_buffer *target = buffer_of_words(pool, words(2));
    clpool_op **held = new_op();
    OK(touch(source, behind(shut_gate(pool), NULL), held));
    for (uint64_t i = 0; i < RANGES; i++)
        OK(clpool_copy(target, 2 * i, source, 0, 1, NULL, NULL, ERR));
    for (uint64_t i = 0; i < RANGES; i++) {
        clpool_op **filled = new_op();
        OK(clpool_fill(target, 2 * i + 1, 1, &(uint32_t){7}, sizeof(uint32_t), NULL, filled, ERR));
        await(*filled);
    }
    GIVES(CLPOOL_PENDING, clpool_op_poll(*held, ERR));
}
