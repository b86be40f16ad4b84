#include "bench/contest.h"

#include <stdlib.h>

enum { MAX_ROUNDS = 201 };

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* `count` is odd. */
static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return values[count / 2];
}

/* The sides take turns to go first, since the first finds the caches in another state. */
static struct figures run_round(const struct contest *contest, void *state, bool clpool_first,
                                enum coverage coverage) {
    if (contest->prepare)
        contest->prepare(state, coverage);
    struct figures seconds;
    if (clpool_first) {
        seconds.clpool = contest->clpool(state);
        seconds.baseline = contest->baseline(state);
    } else {
        seconds.baseline = contest->baseline(state);
        seconds.clpool = contest->clpool(state);
    }
    if (contest->check)
        contest->check(state, coverage);
    return seconds;
}

struct result contest_run(const struct rig *rig, const struct contest *contest, void *state) {
    struct result result = {.cold = run_round(contest, state, true, rig->effort.cold_coverage)};
    double clpool[MAX_ROUNDS];
    double baseline[MAX_ROUNDS];
    double deadline = seconds_now() + rig->effort.seconds;
    int rounds = 0;
    while (rounds < rig->effort.least_rounds || rounds % 2 == 0 ||
           (rounds < MAX_ROUNDS && seconds_now() < deadline)) {
        struct figures seconds = run_round(contest, state, rounds % 2 == 1, EVERY_PAGE);
        clpool[rounds] = seconds.clpool;
        baseline[rounds++] = seconds.baseline;
    }
    if (contest->check)
        contest->check(state, WHOLE);
    result.warm = (struct figures){median(clpool, rounds), median(baseline, rounds)};
    result.rounds = rounds;
    return result;
}

struct result as_gigabytes_per_second(struct result seconds, size_t bytes) {
    double gigabytes = (double)bytes / 1e9;
    return (struct result){.warm = {gigabytes / seconds.warm.clpool, gigabytes / seconds.warm.baseline},
                           .cold = {gigabytes / seconds.cold.clpool, gigabytes / seconds.cold.baseline},
                           .rounds = seconds.rounds};
}

static struct result scaled(struct result result, double factor) {
    return (struct result){.warm = {result.warm.clpool * factor, result.warm.baseline * factor},
                           .cold = {result.cold.clpool * factor, result.cold.baseline * factor},
                           .rounds = result.rounds};
}

struct result as_seconds_per_gigabyte(struct result seconds, size_t bytes) {
    return scaled(seconds, 1e9 / (double)bytes);
}

struct result as_milliseconds(struct result seconds) {
    return scaled(seconds, 1e3);
}

struct result as_microseconds_each(struct result seconds, size_t calls) {
    return scaled(seconds, 1e6 / (double)calls);
}

struct result as_nanoseconds_each(struct result seconds, size_t calls) {
    return scaled(seconds, 1e9 / (double)calls);
}
