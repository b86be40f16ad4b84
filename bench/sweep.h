/* Measures the launch on host arrays over batch sizes and numbers of cores, so that a cliff at a threshold
 * between two routes shows. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "bench/rig.h"

enum { MAX_CORE_COUNTS = 16 };

/* The numbers differ from each other, and the host has that many usable cores. */
struct core_counts {
    size_t cores[MAX_CORE_COUNTS];
    size_t count;
};

/* Reads a list such as "2,16", less the numbers that repeat or that the host lacks. Null stands for 1, 2, 4
 * and all usable cores. Ends the benchmark if the list is malformed or none of it is left. */
struct core_counts sweep_core_counts(const char *list);

/* Prints the table, and writes the points to the file `json` unless that is null. */
void sweep_run(struct rig *rig, const struct core_counts *counts, const char *json);

#endif
