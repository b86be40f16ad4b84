/* Kernels that give one number, so that running a build shows which code it is. */
#ifndef TESTS_SUPPORT_ANSWERS_H
#define TESTS_SUPPORT_ANSWERS_H

#include "clpool.h"

#define ANSWER(value) "kernel void answer(global int *result) { *result = " value "; }\n"

typedef enum origin { COMPILED, LOADED } origin;

int32_t answer_of(clpool_pool *pool, const clpool_source *source);
void expect_new_pool_gives(const char *cache, const clpool_source *source, int32_t answer, origin from);

#endif
