/* Registers an array, so that it moves with no copy. The calls that use it stay as they are, and a release
 * function frees it once the device can no longer touch it. */
#include "examples/must.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 1 << 20, STEPS = 8 };
static const char source[] = "kernel void advance(global uint *x) { x[get_global_id(0)] += 1; }";

static clpool_error error;
static bool is_freed;

static void check(clpool_status status) {
    must(status, &error);
}

/* The token returns when the memory is unpinned, which may be well after the handle's release. */
static void free_array(void *token, clpool_status status) {
    (void)status;
    free(token);
    is_freed = true;
}

static void advance_and_verify(clpool_pool *pool, clpool_kernel *advance, uint32_t *x) {
    for (uint32_t i = 0; i < N; i++)
        x[i] = i;
    clpool_arg args[] = {{.kind = CLPOOL_ARG_HOST, .data = x, .count = N, .access = CLPOOL_READ_WRITE}};
    for (int step = 0; step < STEPS; step++)
        check(clpool_launch(advance, CLPOOL_RANGE(.global = {N}), CLPOOL_ARRAY(args), NULL, NULL, &error));
    check(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    for (uint32_t i = 0; i < N; i++)
        if (x[i] != i + STEPS)
            errx(1, "element %u is wrong", i);
}

int main(void) {
    clpool_pool *pool;
    clpool_kernel *advance;
    check(clpool_pool_open(NULL, &pool, &error));
    check(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = source), "advance", NULL, &advance, &error));
    uint32_t *x = malloc(sizeof(uint32_t[N]));
    if (!x)
        errx(1, "no memory for the array");

    clpool_registration *registration;
    uint32_t is_pinned;
    check(clpool_host_register(pool, x, sizeof(uint32_t[N]), CLPOOL_SUBMIT(.token = x, .release = free_array),
                               &registration, &is_pinned, &error));
    puts(is_pinned ? "the array is pinned" : "the array could not be pinned, and takes the usual routes");
    advance_and_verify(pool, advance, x);
    clpool_release(registration); /* The array must not be freed here: free_array does that. */

    clpool_release(advance);
    check(clpool_pool_close(pool, &error)); /* This waits for the token too. */
    clpool_release(pool);
    if (!is_freed)
        errx(1, "the token has not returned");
    puts("the array is right, and was freed by its release function");
}
