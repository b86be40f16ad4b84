/* Results as a table and as JSON. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "bench/cases.h"

struct outcome {
    const struct bench_case *of;
    struct result result;
    double seconds; /* that the whole case took */
};

void report_device(const struct rig *rig);
void report_heading(const struct rig *rig);
void report_row(const struct rig *rig, const struct outcome *outcome);
void report_summary(const struct rig *rig, const struct outcome *outcomes, size_t count);
void report_json(const char *path, const struct rig *rig, const struct outcome *outcomes, size_t count);

#endif
