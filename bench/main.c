/* Times clpool beside baselines in the same process. Fails on an error or a wrong result, not on a missed
 * target. */
#include "bench/report.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USAGE_STATUS = 2 };

struct options {
    bool quick;
    const char *device;
    const char *json;
    uint64_t seed;
};

static _Noreturn void exit_with_usage(int status) {
    FILE *to = status == EXIT_SUCCESS ? stdout : stderr;
    fputs("usage: bench [--quick] [--device cpu|gpu] [--json FILE] [--seed N] [CASE...]\ncases:\n", to);
    for (size_t i = 0; i < bench_case_count; i++)
        fprintf(to, "  %s\n", bench_cases[i].name);
    exit(status);
}

static uint64_t parse_seed(const char *text) {
    char *rest;
    errno = 0;
    uint64_t seed = strtoull(text, &rest, 10);
    if (*text < '0' || *text > '9' || *rest || errno)
        errx(USAGE_STATUS, "--seed takes a whole number, not \"%s\"", text);
    return seed;
}

static struct options parse_options(int argc, char **argv) {
    static const struct option known[] = {
        {"quick", no_argument, NULL, 'q'},      {"device", required_argument, NULL, 'd'},
        {"json", required_argument, NULL, 'j'}, {"seed", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},       {0},
    };
    struct options options = {.seed = (uint64_t)(seconds_now() * 1e6) % 1000000000};
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'q')
            options.quick = true;
        else if (option == 'd')
            options.device = optarg;
        else if (option == 'j')
            options.json = optarg;
        else if (option == 's')
            options.seed = parse_seed(optarg);
        else
            exit_with_usage(option == 'h' ? EXIT_SUCCESS : USAGE_STATUS);
    }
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
    rig.seconds_per_case = seconds_per_case(options, &rig);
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

int main(int argc, char **argv) {
    struct options options = parse_options(argc, argv);
    char **names = argv + optind;
    size_t count = *names ? (size_t)(argc - optind) : bench_case_count;
    struct outcome *outcomes = allocate(count * sizeof *outcomes);
    for (size_t i = 0; i < count; i++)
        outcomes[i].of = *names ? case_named(names[i]) : &bench_cases[i];
    run_cases(&options, outcomes, count);
    free(outcomes);
    return EXIT_SUCCESS;
}
