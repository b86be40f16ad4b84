/* What libFuzzer, or replay.c, calls in a fuzz target. */
#ifndef TESTS_FUZZ_TARGET_H
#define TESTS_FUZZ_TARGET_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* Aborts, so that libFuzzer keeps the input. */
#define REQUIRE(condition, ...)                                                                              \
    ((condition) ? (void)0 : (fprintf(stderr, __VA_ARGS__), fputs(" (" #condition ")\n", stderr), abort()))

#endif
