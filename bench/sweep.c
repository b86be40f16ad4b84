/* A sweep has over a hundred points, so each gets few rounds of few bytes. Every figure is a rate, which
 * makes a cliff a drop from one line to the next in any column. */
#include "bench/sweep.h"

#include "bench/arrays.h"
#include "bench/cores.h"
#include "bench/report.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUND_BYTES (64 * MIB)
#define LONG_ROUND_BYTES (256 * MIB)
#define SECONDS_PER_POINT 0.03

enum { LEAST_BATCHES = 2, MOST_BATCHES = 512, SHORT_ROUNDS = 3, LONG_ROUNDS = 1 };

static const size_t sizes[] = {4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB,
                               4 * MIB, 16 * MIB, 64 * MIB, 256 * MIB, 512 * MIB};

static const struct column {
    const char *name;
    enum arrays_pattern pattern;
} columns[] = {{"stream", ARRAYS_STREAM}, {"awaited", ARRAYS_AWAITED}, {"first_call", ARRAYS_FIRST_CALL}};

enum { MAX_POINTS = MAX_CORE_COUNTS * COUNT_OF(sizes) * COUNT_OF(columns) };

struct point {
    char name[64];
    struct bench_case row;
};

struct sweep {
    struct rig *rig;
    const char *json;
    size_t count;
    struct point points[MAX_POINTS];
    struct outcome outcomes[MAX_POINTS];
};

/* ---- The numbers of cores ---- */

static void add_core_count(struct core_counts *counts, size_t cores) {
    if (cores > cores_usable())
        return;
    for (size_t i = 0; i < counts->count; i++)
        if (counts->cores[i] == cores)
            return;
    if (counts->count == MAX_CORE_COUNTS)
        errx(USAGE_STATUS, "--sweep takes at most %d numbers of cores", MAX_CORE_COUNTS);
    counts->cores[counts->count++] = cores;
}

static void add_listed_core_counts(struct core_counts *counts, const char *list) {
    size_t bytes = strlen(list) + 1;
    char *copy = memcpy(allocate(bytes), list, bytes);
    for (char *rest = copy; rest;) {
        uint64_t cores;
        if (!parse_whole_number(strsep(&rest, ","), &cores) || cores == 0)
            errx(USAGE_STATUS, "--sweep takes numbers of cores, as in --sweep=2,16, not \"%s\"", list);
        add_core_count(counts, cores);
    }
    free(copy);
    if (counts->count == 0)
        errx(USAGE_STATUS, "--sweep=%s needs more cores than the %zu usable here", list, cores_usable());
}

struct core_counts sweep_core_counts(const char *list) {
    struct core_counts counts = {0};
    const size_t defaults[] = {1, 2, 4, cores_usable()};
    if (list)
        add_listed_core_counts(&counts, list);
    else
        for (size_t i = 0; i < COUNT_OF(defaults); i++)
            add_core_count(&counts, defaults[i]);
    return counts;
}

/* ---- One point ---- */

static size_t batches_for(const struct rig *rig, enum arrays_pattern pattern, size_t bytes) {
    if (pattern == ARRAYS_FIRST_CALL)
        return 1;
    size_t count = ROUND_BYTES / bytes;
    if (count < LEAST_BATCHES)
        count = LEAST_BATCHES;
    return rig_batches_within(rig, bytes, count < MOST_BATCHES ? count : MOST_BATCHES);
}

/* The long rounds are most of the sweep's time, so they are not repeated. */
static struct result measure(struct rig *rig, enum arrays_pattern pattern, size_t bytes) {
    size_t count = batches_for(rig, pattern, bytes);
    rig->effort =
        (struct effort){.least_rounds = count * bytes < LONG_ROUND_BYTES ? SHORT_ROUNDS : LONG_ROUNDS,
                        .seconds = SECONDS_PER_POINT,
                        .cold_coverage = EVERY_PAGE};
    return as_gigabytes_per_second(arrays_race(rig, pattern, bytes, count), count * bytes);
}

static struct result add_point(struct sweep *sweep, const struct column *column, size_t bytes,
                               const char *size, size_t cores) {
    assert(sweep->count < MAX_POINTS);
    struct point *point = &sweep->points[sweep->count];
    snprintf(point->name, sizeof point->name, "sweep_%s_%s_%zucores", column->name, size, cores);
    point->row =
        (struct bench_case){.name = point->name, .unit = "GB/s", .gpu_target = NAN, .cpu_target = NAN};
    struct result rate = measure(sweep->rig, column->pattern, bytes);
    sweep->outcomes[sweep->count++] = (struct outcome){.of = &point->row, .result = rate};
    return rate;
}

/* ---- The table ---- */

static void print_heading(void) {
    printf("%-10s", "GB/s");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        printf("   %24s", columns[i].name);
    printf("\n%5s %4s", "cores", "size");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        printf("   %8s %8s %6s", "clpool", "plain", "ratio");
}

/* The JSON is written after each line, so that a run cut short keeps what it has. */
static void sweep_line(struct sweep *sweep, size_t bytes, size_t cores) {
    char size[24];
    snprintf(size, sizeof size, "%zu%c", bytes / (bytes < MIB ? KIB : MIB), bytes < MIB ? 'k' : 'm');
    printf("%5zu %4s", cores, size);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        struct figures rate = add_point(sweep, &columns[i], bytes, size, cores).warm;
        printf("   %8.3f %8.3f %6.2f", rate.clpool, rate.baseline, rate.clpool / rate.baseline);
    }
    putchar('\n');
    (void)fflush(stdout);
    if (sweep->json)
        report_json(sweep->json, sweep->rig, sweep->outcomes, sweep->count);
}

static void sweep_sizes(struct sweep *sweep, size_t cores) {
    putchar('\n');
    cores_hold(cores);
    for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] <= sweep->rig->array_bytes; i++)
        sweep_line(sweep, sizes[i], cores);
    cores_restore();
}

/* The whole input is made only once. Each round then renews an element in every page. */
void sweep_run(struct rig *rig, const struct core_counts *counts, const char *json) {
    double start = seconds_now();
    struct sweep *sweep = allocate(sizeof *sweep);
    sweep->rig = rig;
    sweep->json = json;
    report_device(rig);
    print_heading();
    random_floats(rig_host_array(rig, HOST_INPUT), rig->array_bytes / sizeof(float),
                  random_next(&rig->random), WHOLE);
    for (size_t i = 0; i < counts->count; i++)
        sweep_sizes(sweep, counts->cores[i]);
    printf("\n%zu points, in %.0f s\n", sweep->count, seconds_now() - start);
    free(sweep);
}
