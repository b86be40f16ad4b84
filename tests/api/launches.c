/* Launches that are accepted: ranges, every kind of argument, and what each does to the order. */
#include "tests/support/suite.h"

enum { WIDTH = 8, HEIGHT = 6, DEPTH = 5, CELLS = WIDTH * HEIGHT * DEPTH };

static void expect_placed(clpool_pool *pool, const clpool_range *range) {
    uint32_t dimensions = range->dimensions ? range->dimensions : 1;
    uint32_t *model = words(1);
    clpool_buffer *grid = buffer_with(pool, CLPOOL_UINT, CELLS, model);
    clpool_arg args[] = {buffer_arg(grid), UINT_ARG(WIDTH), UINT_ARG(HEIGHT)};
    note("%u dimensions", range->dimensions);
    OK(clpool_launch(kernel_named(pool, "place"), range, CLPOOL_ARRAY(args), NULL, NULL, ERR));
    for (uint32_t cell = 0; cell < CELLS; cell++) {
        uint32_t at[] = {cell % WIDTH, cell / WIDTH % HEIGHT, cell / WIDTH / HEIGHT};
        bool covered = true;
        for (uint32_t axis = 0; axis < 3; axis++)
            covered &=
                axis < dimensions ? at[axis] - range->offset[axis] < range->global[axis] : at[axis] == 0;
        if (covered)
            model[cell] = dimensions << 24 | at[2] << 16 | at[1] << 8 | at[0];
    }
    EXPECT_HOLDS(grid, model);
}

TEST(a_range_has_one_to_three_dimensions_and_an_offset) {
    clpool_pool *pool = open_pool(NULL);
    expect_placed(pool, CLPOOL_RANGE(.global = {7}));
    expect_placed(pool, CLPOOL_RANGE(.dimensions = 2, .global = {WIDTH, HEIGHT}));
    expect_placed(
        pool, CLPOOL_RANGE(.dimensions = 3, .global = {4, 4, 3}, .local = {2, 2, 1}, .offset = {3, 1, 2}));
    expect_placed(pool, CLPOOL_RANGE(.dimensions = 3, .global = {4, 0, 3}));
}

TEST(a_chosen_group_size_covers_any_range_exactly) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    const uint64_t sizes[] = {1, 10007, WORDS};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint32_t *model = words(1);
        clpool_buffer *buffer = buffer_of_words(pool, model);
        clpool_arg args[] = {buffer_arg(buffer), UINT_ARG(1)};
        OK(clpool_launch(stir, CLPOOL_RANGE(.global = {sizes[i]}), CLPOOL_ARRAY(args), NULL, NULL, ERR));
        EXPECT_HOLDS(buffer, memcpy(model, stirred(model, 1), sizes[i] * sizeof *model));
    }
}

static const char sizes_source[] =
    "void tell(global uint *sizes) {"
    "    for (uint axis = 0; axis < 3 && !(get_global_id(0) | get_global_id(1) | get_global_id(2)); axis++)"
    "        sizes[axis] = get_global_size(axis), sizes[3 + axis] = get_local_size(axis);"
    "}"
    "kernel void any_size(global uint *sizes) { tell(sizes); }"
    "kernel __attribute__((reqd_work_group_size(6, 1, 1))) void sixes(global uint *sizes) { tell(sizes); }";

struct sizes {
    uint32_t global[3], local[3];
};

static struct sizes sizes_under(clpool_pool *pool, const char *name, const clpool_range *range) {
    struct sizes sizes = {0};
    OK(clpool_launch(kernel_from(pool, sizes_source, name), range,
                     CLPOOL_ARGS(CLPOOL_IN_OUT(sizes.global, 6)), NULL, NULL, ERR));
    finish(pool);
    return sizes;
}

#define ROUNDED(...) CLPOOL_RANGE(.flags = CLPOOL_ROUND_UP, __VA_ARGS__)

TEST(a_range_rounds_up_to_the_given_or_required_group_size) {
    clpool_pool *pool = open_pool(NULL);
    struct sizes given =
        sizes_under(pool, "any_size", ROUNDED(.dimensions = 3, .global = {9, 6, 1}, .local = {4, 3, 2}));
    EXPECT_BYTES(&given, (&(struct sizes){{12, 6, 2}, {4, 3, 2}}), sizeof given);
    EXPECT_EQ(sizes_under(pool, "sixes", ROUNDED(.global = {13})).global[0], 18);
    EXPECT_EQ(sizes_under(pool, "sixes", ROUNDED(.global = {0})).global[0], 0);
}

TEST(a_range_that_rounds_up_gets_one_group_size_for_any_global_size) {
    clpool_pool *pool = open_pool(NULL);
    const uint32_t counts[] = {1, 97, 1024, 1031};
    for (uint32_t dimensions = 1; dimensions <= 2; dimensions++) {
        struct sizes first;
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            const clpool_range *range =
                ROUNDED(.dimensions = dimensions, .global = {counts[i], dimensions > 1 ? counts[i] : 1});
            struct sizes found = sizes_under(pool, "any_size", range);
            first = i ? first : found;
            EXPECT_BYTES(found.local, first.local, sizeof found.local);
            EXPECT(found.local[0] > 1);
            for (uint32_t axis = 0; axis < dimensions; axis++)
                EXPECT_WITHIN(found.global[axis], counts[i], found.local[axis] - 1);
        }
    }
}

TEST(a_range_that_rounds_up_is_checked_like_any_other) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_arg args[] = {buffer_arg(new_buffer(pool, CLPOOL_UINT, 4)), UINT_ARG(1)};
    const struct {
        const clpool_range *range;
        clpool_status status;
        const char *cause;
    } refused[] = {
        {ROUNDED(.global = {5}, .local = {4}, .offset = {INT64_MAX - 6}), CLPOOL_ERROR_RANGE, "overflow"},
        {ROUNDED(.global = {4}, .local = {1 << 30}), CLPOOL_ERROR_LIMIT, "local size"},
        {ROUNDED(.dimensions = 2, .global = {4, 4}, .local = {2}), CLPOOL_ERROR_ARGUMENT, "all or none"},
        {CLPOOL_RANGE(.global = {4}, .flags = 1), CLPOOL_ERROR_ARGUMENT, "flags"},
        {CLPOOL_RANGE(.global = {4}, .reserved = 1), CLPOOL_ERROR_ARGUMENT, "reserved"}};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        GIVES(refused[i].status, clpool_launch(stir, refused[i].range, CLPOOL_ARRAY(args), NULL, NULL, ERR));
        MENTIONS(refused[i].cause);
    }

    /* A driver whose grids have 32 bits refuses this size before it is rounded. */
    const clpool_range *largest = ROUNDED(.global = {INT64_MAX}, .local = {4});
    clpool_status status = clpool_launch(stir, largest, CLPOOL_ARRAY(args), NULL, NULL, ERR);
    EXPECT(status == CLPOOL_ERROR_RANGE || status == CLPOOL_ERROR_LIMIT);
    MENTIONS(status == CLPOOL_ERROR_RANGE ? "overflow" : "exceeds the driver's limit");
}

ROUTES_TEST(constant_local_vector_record_typedef_and_null_arguments_arrive) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *mixed = kernel_named(pool, "mixed");
    uint32_t sums[4];
    clpool_arg args[] = {
        host_arg(0, (uint32_t[]){1, 2, 3, 4}, 4),
        {.kind = CLPOOL_ARG_LOCAL, .type = CLPOOL_UINT, .count = 4},
        {.kind = CLPOOL_ARG_VALUE,
         .type = CLPOOL_VECTOR_OF(CLPOOL_UINT, 4),
         .data = (uint32_t[]){9, 9, 9, 10}},
        {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_RECORD_OF(12), .data = (uint32_t[]){9, 200, 9}},
        buffer_arg(buffer_with(pool, CLPOOL_INT, 4, (int32_t[]){1000, 2000, 3000, 4000})),
        host_arg(CLPOOL_WRITE, sums, 4)};
    OK(clpool_launch(mixed, CLPOOL_RANGE(.global = {4}), CLPOOL_ARRAY(args), NULL, NULL, ERR));
    finish(pool);
    EXPECT_BYTES(sums, ((uint32_t[]){1214, 2213, 3212, 4211}), sizeof sums);

    args[4] = (clpool_arg){.kind = CLPOOL_ARG_NULL};
    OK(clpool_launch(mixed, CLPOOL_RANGE(.global = {4}, .local = {4}), CLPOOL_ARRAY(args), NULL, NULL, ERR));
    finish(pool);
    EXPECT_BYTES(sums, ((uint32_t[]){214, 213, 212, 211}), sizeof sums);
}

PATHS_TEST(a_buffer_given_twice_counts_as_written) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *add = kernel_named(pool, "add");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    uint32_t *result = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(add, WORDS, behind(barrier, NULL), NULL, buffer_arg(buffer), UINT_ARG(4), buffer_arg(buffer)));
    OK(clpool_download(INTO(result, WORDS), buffer, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, added(words(1), 4), WORD_BYTES);
}

/* A loan for reading admits other readers only, which shows what the pool takes a kernel to do. */
TEST(const_or_the_callers_word_makes_an_argument_a_read) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *pass = kernel_named(pool, "pass");
    clpool_buffer *target = new_buffer(pool, CLPOOL_UINT, WORDS);
    clpool_loan_item items[] = {{.handle = buffer_of_words(pool, words(1)), .access = CLPOOL_READ}};
    clpool_arg source = buffer_arg(items[0].handle);
    clpool_loan *loan = NULL;
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &(cl_command_queue){NULL}, 0, NULL, &loan, ERR));
    keep(loan);
    OK(LAUNCH(kernel_named(pool, "add"), WORDS, NULL, NULL, source, UINT_ARG(1), buffer_arg(target)));
    GIVES(CLPOOL_ERROR_BUSY, LAUNCH(pass, WORDS, NULL, NULL, source, buffer_arg(target)));
    source.access = CLPOOL_READ;
    OK(LAUNCH(pass, WORDS, NULL, NULL, source, buffer_arg(target)));
    EXPECT_HOLDS(target, words(1));
}

TEST(a_kernel_never_keeps_the_arguments_of_an_earlier_launch) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    for (uint32_t round = 0; round < 6; round++) {
        clpool_buffer *buffer = buffer_of_words(pool, words(round));
        OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(round / 2)));
        EXPECT_HOLDS(buffer, stirred(words(round), round / 2));
        clpool_release(buffer);
        finish(pool);
        OK(clpool_pool_trim(pool, 0, ERR)); /* the next cl_mem may well have the same address */
    }
}

typedef struct workshop {
    clpool_pool *pool;
    clpool_kernel *stir;
} workshop;

static void stir_own_buffer(unsigned index, void *shared) {
    workshop *shop = shared;
    uint32_t *model = words(index);
    clpool_buffer *buffer = buffer_with(shop->pool, CLPOOL_UINT, GROUP, model);
    for (uint32_t round = 0; round < 300; round++) {
        OK(LAUNCH(shop->stir, GROUP, NULL, NULL, buffer_arg(buffer), UINT_ARG(1000 * index + round)));
        for (size_t i = 0; i < GROUP; i++)
            model[i] = 3 * model[i] + 1000 * index + round;
    }
    EXPECT_HOLDS(buffer, model);
}

TEST(threads_may_launch_one_kernel_at_once) {
    workshop shop = {.pool = open_pool(NULL)};
    shop.stir = kernel_named(shop.pool, "stir");
    run_threads(4, stir_own_buffer, &shop);
}

TEST(a_kernel_may_have_many_parameters_or_none) {
    enum { PARAMETERS = 100 };
    clpool_pool *pool = open_pool(NULL);
    const char *list = "global uint *sum";
    const char *terms = "0";
    uint32_t values[PARAMETERS];
    uint32_t sum = 0;
    uint32_t expected = 0;
    clpool_arg args[PARAMETERS] = {host_arg(CLPOOL_WRITE, &sum, 1)};
    for (uint32_t i = 1; i < PARAMETERS; i++) {
        list = text_of("%s, global const uint *p%u", list, i);
        terms = text_of("%s + %u * *p%u", terms, i, i);
        values[i] = i * i;
        args[i] =
            i % 2 ? host_arg(0, &values[i], 1) : buffer_arg(buffer_with(pool, CLPOOL_UINT, 1, &values[i]));
        expected += i * values[i];
    }
    for (uint32_t i = 0; i < PARAMETERS; i++) /* NVIDIA gives no signatures beside a kernel that has none */
        args[i].type = args[i].kind == CLPOOL_ARG_HOST ? CLPOOL_UINT : 0;
    const char *source =
        text_of("kernel void many(%s) { *sum = %s; }\nkernel void none(void) {}\n", list, terms);
    OK(launch_over(kernel_from(pool, source, "many"), 1, NULL, NULL, args, PARAMETERS));
    OK(launch_over(kernel_from(pool, source, "none"), 1, NULL, NULL, NULL, 0));
    finish(pool);
    EXPECT_EQ(sum, expected);
}

PROGRAM(overlap_launches_that_grow_and_take_offsets) {
    enum { AT_ONCE = 6, TURNS = 4, ROUNDS = 2000000 };
    const char *source = "kernel void count(global uint *tally, uint rounds) {\n"
                         "    if (get_global_id(0) != get_global_offset(0)) return;\n"
                         "    float slow = *tally;\n"
                         "    while (rounds--) slow = slow * 0.5f + 1;\n"
                         "    *tally += slow < 3;\n"
                         "}";
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *count = kernel_from(pool, source, "count");
    clpool_buffer *tallies[AT_ONCE];
    for (size_t i = 0; i < AT_ONCE; i++)
        tallies[i] = buffer_with(pool, CLPOOL_UINT, 1, &(uint32_t){0});
    for (uint32_t i = 0; i < AT_ONCE * TURNS; i++) {
        bool grows = i < AT_ONCE * (TURNS - 1), is_last = (i + 1) % AT_ONCE == 0;
        const clpool_range *range =
            CLPOOL_RANGE(.global = {grows ? i + 1 : 1}, .local = {1}, .offset = {!grows && is_last});
        OK(clpool_launch(count, range, CLPOOL_ARGS(buffer_arg(tallies[i % AT_ONCE]), UINT_ARG(ROUNDS)), NULL,
                         NULL, ERR));
        if (is_last)
            finish(pool);
    }
    for (size_t i = 0; i < AT_ONCE; i++)
        EXPECT_HOLDS(tallies[i], &(uint32_t){TURNS});
    return 0;
}

/* PoCL before 6 makes new code for each wider grid and for an offset, and miscounts its references if other
 * launches run meanwhile. That takes more threads than a small host gives it. */
TEST(unrelated_launches_of_one_kernel_may_grow_and_take_offsets) {
    if (!on_pocl_cpu())
        skip_test("only PoCL is known to make code for each grid");
    set_variable("POCL_MAX_PTHREAD_COUNT", "8");
    run_program("overlap_launches_that_grow_and_take_offsets");
}
