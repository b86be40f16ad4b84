/* Streams batches through a kernel. The upload, kernel and download of different batches overlap. */
#include <clpool.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 65536 }; /* floats in a batch */
static const char source[] = "kernel void scale(global const float *x, float factor, global float *y) {"
                             "    y[get_global_id(0)] = factor * x[get_global_id(0)]; }";

int main(int argc, char **argv) {
    char *rest = "";
    long batches = argc > 1 ? strtol(argv[1], &rest, 10) : 64;
    if (argc > 2 || *rest || batches < 1)
        errx(2, "usage: stream [BATCHES], a whole number from 1");
    float *x = calloc((size_t)batches, sizeof(float[N]));
    float *y = calloc((size_t)batches, sizeof(float[N]));
    if (!x || !y)
        errx(1, "no memory for %ld batches", batches);
    for (long i = 0; i < batches * N; i++)
        x[i] = (float)i;

    clpool_error error;
    clpool_pool *pool;
    clpool_kernel *scale;
    if (clpool_pool_open(NULL, &pool, &error) ||
        clpool_kernel_build(pool, CLPOOL_SOURCE(.text = source), "scale", NULL, &scale, &error))
        errx(1, "%s", error.message);
    for (long i = 0; i < batches; i++) {
        clpool_arg args[] = {CLPOOL_IN_LENT(x + i * N, N), CLPOOL_VALUE(2.0F), CLPOOL_OUT(y + i * N, N)};
        if (clpool_launch(scale, CLPOOL_RANGE(.global = {N}), CLPOOL_ARRAY(args), NULL, NULL, &error))
            errx(1, "%s", error.message);
    }
    clpool_release(scale);               /* safe with work in flight */
    if (clpool_pool_close(pool, &error)) /* waits for all the work */
        errx(1, "%s", error.message);
    clpool_release(pool);

    for (long i = 0; i < batches * N; i++)
        if (y[i] != 2 * x[i])
            errx(1, "element %ld is wrong", i);
    printf("%ld batches scaled correctly\n", batches);
    free(x);
    free(y);
}
