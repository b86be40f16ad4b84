/* Times clpool beside baselines in the same process. Fails on an error or a wrong result, not on a missed
 * target. */
#include "bench/replay.h"
#include "bench/report.h"
#include "bench/sweep.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_ROUNDS = 5 };

struct options {
    bool quick;
    const char *device;
    const char *json;
    const char *trace;
    struct core_counts sweep; /* This is empty unless a sweep was asked for. */
    uint64_t seed;
};

static _Noreturn void exit_with_usage(int status) {
    FILE *to = status == EXIT_SUCCESS ? stdout : stderr;
    fputs("usage: bench [--quick] [--device cpu|gpu] [--json FILE] [--seed N] [CASE...]\n"
          "       bench --trace FILE [--device cpu|gpu] [--json FILE]\n"
          "       bench --sweep[=CORES,...] [--device cpu|gpu] [--json FILE] [--seed N]\n"
          "--sweep times the launch on host arrays from 4 KiB to 512 MiB, on 1, 2, 4 and all cores.\n"
          "--trace replays a file of lines \"a ID BYTES\" and \"f ID\" in place of the cases.\n"
          "cases:\n",
          to);
    for (size_t i = 0; i < bench_case_count; i++)
        fprintf(to, "  %s\n", bench_cases[i].name);
    exit(status);
}

static uint64_t parse_seed(const char *text) {
    uint64_t seed;
    if (!parse_whole_number(text, &seed))
        errx(USAGE_STATUS, "--seed takes a whole number, not \"%s\"", text);
    return seed;
}

static void check_mode(const struct options *options, const char *first_case) {
    if (options->trace && options->sweep.count)
        errx(USAGE_STATUS, "--trace and --sweep exclude each other");
    if (options->trace && first_case)
        errx(USAGE_STATUS, "--trace takes one file and no case, but \"%s\" follows", first_case);
    if (options->sweep.count && first_case)
        errx(USAGE_STATUS, "--sweep takes no case, and its cores as in --sweep=2,16, but \"%s\" follows",
             first_case);
}

static struct options parse_options(int argc, char **argv) {
    static const struct option known[] = {
        {"quick", no_argument, NULL, 'q'},       {"device", required_argument, NULL, 'd'},
        {"json", required_argument, NULL, 'j'},  {"seed", required_argument, NULL, 's'},
        {"trace", required_argument, NULL, 't'}, {"sweep", optional_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    struct options options = {.seed = (uint64_t)(seconds_now() * 1e6) % 1000000000};
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'q')
            options.quick = true;
        else if (option == 'd')
            options.device = optarg;
        else if (option == 'j')
            options.json = optarg;
        else if (option == 't')
            options.trace = optarg;
        else if (option == 'w')
            options.sweep = sweep_core_counts(optarg);
        else if (option == 's')
            options.seed = parse_seed(optarg);
        else
            exit_with_usage(option == 'h' ? EXIT_SUCCESS : USAGE_STATUS);
    }
    check_mode(&options, optind < argc ? argv[optind] : NULL);
    return options;
}

static const struct bench_case *case_named(const char *name) {
    for (size_t i = 0; i < bench_case_count; i++)
        if (strcmp(bench_cases[i].name, name) == 0)
            return &bench_cases[i];
    warnx("there is no case \"%s\"", name);
    exit_with_usage(USAGE_STATUS);
}

/* A CPU device competes with everything else on the host, so its medians need more rounds. */
static double seconds_per_case(const struct options *options, const struct rig *rig) {
    if (options->quick)
        return 0.3;
    return rig->is_gpu ? 0.6 : 3;
}

static void run_cases(const struct options *options, struct outcome *outcomes, size_t count) {
    struct rig rig = {.random = options->seed};
    rig_open(&rig, options->device);
    rig.effort = (struct effort){LEAST_ROUNDS, seconds_per_case(options, &rig), WHOLE};
    report_heading(&rig);
    for (size_t i = 0; i < count; i++) {
        double start = seconds_now();
        rig.random =
            options->seed + (uint64_t)(outcomes[i].of - bench_cases); /* the same, whatever ran before */
        outcomes[i].result = outcomes[i].of->run(&rig, outcomes[i].of->size);
        outcomes[i].seconds = seconds_now() - start;
        report_row(&rig, &outcomes[i]);
        if (options->json) /* after each case, so that a run cut short keeps what it has */
            report_json(options->json, &rig, outcomes, i + 1);
    }
    report_summary(&rig, outcomes, count);
    rig_close(&rig);
}

static void run_named_cases(const struct options *options, char **names, size_t name_count) {
    size_t count = name_count ? name_count : bench_case_count;
    struct outcome *outcomes = allocate(count * sizeof *outcomes);
    for (size_t i = 0; i < count; i++)
        outcomes[i].of = name_count ? case_named(names[i]) : &bench_cases[i];
    run_cases(options, outcomes, count);
    free(outcomes);
}

static void report_replay(const struct options *options, const struct rig *rig, const struct trace *trace) {
    static const struct bench_case rows[] = {
        {.name = "replay_reserved", .unit = "bytes", .gpu_target = NAN, .cpu_target = NAN},
        {.name = "replay_allocations", .unit = "allocations", .gpu_target = NAN, .cpu_target = NAN},
        {.name = "replay_budget", .unit = "bytes", .gpu_target = NAN, .cpu_target = NAN}};
    double start = seconds_now();
    clpool_stats stats = replay_measure(rig, trace);
    double replayed = seconds_now();
    uint64_t budget = replay_smallest_budget(rig, trace, stats.budget);
    double live = (double)trace->peak_live_bytes;
    double requests = (double)trace->buffer_count * REPLAY_PASSES;
    struct outcome outcomes[] = {
        {&rows[0], {.warm = {(double)stats.peak_reserved_bytes, live}}, replayed - start},
        {&rows[1], {.warm = {(double)stats.device_allocations, requests}}, 0},
        {&rows[2], {.warm = {(double)budget, live}}, seconds_now() - replayed}};
    report_heading(rig);
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        report_row(rig, &outcomes[i]);
    if (options->json)
        report_json(options->json, rig, outcomes, COUNT_OF(outcomes));
}

static void run_trace(const struct options *options) {
    /* The recorded program's settings may still be exported. With the first, the replay would overwrite its
     * own input, and with the second it would run under any budget. */
    unsetenv("CLPOOL_TRACE_ALLOCATIONS");
    unsetenv("CLPOOL_SPILL_BUDGET");
    struct trace trace = trace_read(options->trace);
    struct rig rig = {.random = options->seed};
    rig_open(&rig, options->device);
    report_replay(options, &rig, &trace);
    rig_close(&rig);
    free(trace.events);
}

static void run_sweep(const struct options *options) {
    struct rig rig = {.random = options->seed};
    rig_open(&rig, options->device);
    sweep_run(&rig, &options->sweep, options->json);
    rig_close(&rig);
}

int main(int argc, char **argv) {
    struct options options = parse_options(argc, argv);
    if (options.trace)
        run_trace(&options);
    else if (options.sweep.count)
        run_sweep(&options);
    else
        run_named_cases(&options, argv + optind, (size_t)(argc - optind));
    return EXIT_SUCCESS;
}
