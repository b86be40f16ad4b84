/* Errors, the clocks and random data. Any error or wrong result ends the benchmark. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include <CL/cl.h>
#include <clpool.h>
#include <err.h>
#include <stdbool.h>
#include <stddef.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Calls a clpool function, adding its error argument. */
#define MUST(function, ...) must_succeed(function(__VA_ARGS__, &last_error), #function)
#define MUST_CL(function, ...) must_succeed_cl(function(__VA_ARGS__), #function)

/* The benchmark exits with this status after a mistake on the command line. */
enum { USAGE_STATUS = 2 };

extern clpool_error last_error;

static inline void must_succeed(clpool_status status, const char *function) {
    if (status != CLPOOL_OK)
        errx(1, "%s: %s", function, last_error.message);
}

static inline void must_succeed_cl(cl_int code, const char *function) {
    if (code != CL_SUCCESS)
        errx(1, "%s: OpenCL error %d", function, code);
}

static inline void expect(bool holds, const char *what) {
    if (!holds)
        errx(1, "wrong result: expected that %s", what);
}

/* Zeroed. */
void *allocate(size_t bytes);

double seconds_now(void);

/* Counts the processor time of all the process's threads. */
double cpu_seconds_now(void);

/* `seconds` is a time as seconds_now gives it. */
void sleep_until(double seconds);

/* Returns false unless the text is only decimal digits, of a number that fits. */
bool parse_whole_number(const char *text, uint64_t *number);

uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t bound);

/* In [0, 1). */
double random_fraction(uint64_t *state);

/* Large arrays are renewed and compared either whole, or by one element in every page, which is quick enough
 * to do in each round and still exposes a transfer that was skipped. */
enum coverage { WHOLE, EVERY_PAGE };

/* Writes floats in [0, 1024). */
void random_floats(float *data, size_t count, uint64_t seed, enum coverage coverage);
bool floats_equal(const float *a, const float *b, size_t count, enum coverage coverage);

#endif
