/* Times clpool and a baseline in turn: one cold round, which is also the warm-up, then the medians of the
 * rest. */
#ifndef BENCH_CONTEST_H
#define BENCH_CONTEST_H

#include "bench/rig.h"

struct figures {
    double clpool;
    double baseline;
};

struct result {
    struct figures warm;
    struct figures cold;
    int rounds; /* warm ones; 0 for a case that counts instead of timing, and has no cold figures */
};

struct contest {
    /* Makes a round's fresh data; may be null. */
    void (*prepare)(void *state, enum coverage coverage);
    /* Each does one round's work, and returns the seconds that count, or another cost. */
    double (*clpool)(void *state);
    double (*baseline)(void *state);
    /* Checks a round's results; null if the sides do that themselves. */
    void (*check)(void *state, enum coverage coverage);
};

/* Gives the cost of a round. */
struct result contest_run(const struct rig *rig, const struct contest *contest, void *state);

struct result as_gigabytes_per_second(struct result seconds, size_t bytes);
struct result as_seconds_per_gigabyte(struct result seconds, size_t bytes);
struct result as_milliseconds(struct result seconds);
struct result as_microseconds_each(struct result seconds, size_t calls);
struct result as_nanoseconds_each(struct result seconds, size_t calls);

#endif
