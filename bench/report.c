#include "bench/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static double ratio_of(const struct outcome *outcome) {
    return outcome->result.warm.clpool / outcome->result.warm.baseline;
}

static double target_of(const struct rig *rig, const struct outcome *outcome) {
    return rig->is_gpu ? outcome->of->gpu_target : outcome->of->cpu_target;
}

static bool has_target(const struct rig *rig, const struct outcome *outcome) {
    return !isnan(target_of(rig, outcome));
}

static bool is_met(const struct rig *rig, const struct outcome *outcome) {
    double target = target_of(rig, outcome);
    return outcome->of->bound == AT_LEAST ? ratio_of(outcome) >= target : ratio_of(outcome) <= target;
}

/* ---- The table ---- */

static void print_figure(double value) {
    if (value >= 1000 || value == floor(value))
        printf(" %11.0f", value);
    else
        printf(" %11.4g", value);
}

void report_device(const struct rig *rig) {
    printf("%s (%s, driver %s), seed %" PRIu64 "\n\n", rig->device.name, rig->device.platform,
           rig->device.driver, rig->random);
}

void report_heading(const struct rig *rig) {
    report_device(rig);
    printf("%-23s %11s %11s %11s %-14s %11s %11s %6s %6s  %s\n", "case", "clpool", "baseline", "ratio",
           " target", "clpool cold", "base cold", "rounds", "took", "unit");
}

void report_row(const struct rig *rig, const struct outcome *outcome) {
    const struct result *result = &outcome->result;
    printf("%-23s", outcome->of->name);
    print_figure(result->warm.clpool);
    print_figure(result->warm.baseline);
    print_figure(ratio_of(outcome));
    if (has_target(rig, outcome))
        printf("  %s%-4g %-6s", outcome->of->bound == AT_LEAST ? ">=" : "<=", target_of(rig, outcome),
               is_met(rig, outcome) ? "met" : "MISSED");
    else
        printf("  %-13s", "none");
    if (result->rounds > 0) {
        print_figure(result->cold.clpool);
        print_figure(result->cold.baseline);
        printf(" %6d", result->rounds);
    } else {
        printf(" %11s %11s %6s", "-", "-", "-");
    }
    printf(" %5.1fs  %s\n", outcome->seconds, outcome->of->unit);
    (void)fflush(stdout);
}

void report_summary(const struct rig *rig, const struct outcome *outcomes, size_t count) {
    size_t targets = 0;
    size_t met = 0;
    double seconds = 0;
    for (size_t i = 0; i < count; i++) {
        targets += has_target(rig, &outcomes[i]);
        met += is_met(rig, &outcomes[i]);
        seconds += outcomes[i].seconds;
    }
    printf("\n%zu of %zu targets met, in %.0f s\n", met, targets, seconds);
}

/* ---- JSON ---- */

static void write_text_field(FILE *file, const char *name, const char *text) {
    fprintf(file, "\"%s\": \"", name);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            fprintf(file, "\\u%04x", (unsigned)*text);
        else
            fputc(*text, file);
    }
    fputs("\", ", file);
}

static void write_outcome(FILE *file, const struct rig *rig, const struct outcome *outcome) {
    const struct result *result = &outcome->result;
    fputc('{', file);
    write_text_field(file, "case", outcome->of->name);
    write_text_field(file, "unit", outcome->of->unit);
    fprintf(file, "\"clpool\": %.12g, \"baseline\": %.12g, \"ratio\": %.12g", result->warm.clpool,
            result->warm.baseline, ratio_of(outcome));
    if (result->rounds > 0)
        fprintf(file, ", \"clpool_cold\": %.6g, \"baseline_cold\": %.6g, \"rounds\": %d", result->cold.clpool,
                result->cold.baseline, result->rounds);
    if (has_target(rig, outcome))
        fprintf(file, ", \"%s\": %g, \"met\": %s", outcome->of->bound == AT_LEAST ? "at_least" : "at_most",
                target_of(rig, outcome), is_met(rig, outcome) ? "true" : "false");
    fputc('}', file);
}

void report_json(const char *path, const struct rig *rig, const struct outcome *outcomes, size_t count) {
    FILE *file = fopen(path, "w");
    if (!file)
        err(1, "cannot write %s", path);
    fputc('{', file);
    write_text_field(file, "device", rig->device.name);
    write_text_field(file, "device_type", rig->is_gpu ? "gpu" : "cpu");
    write_text_field(file, "driver", rig->device.driver);
    fputs("\"results\": [", file);
    for (size_t i = 0; i < count; i++) {
        fputs(i == 0 ? "\n  " : ",\n  ", file);
        write_outcome(file, rig, &outcomes[i]);
    }
    fputs("\n]}\n", file);
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        err(1, "cannot write %s", path);
}
