/* Scales batches on the device. The upload, kernel and download of different batches overlap. */
#include <clpool.h>
#include <err.h>
#include <stdio.h>

enum { BATCHES = 64, N = 65536 };
static float x[BATCHES][N], y[BATCHES][N];
static const char source[] = "kernel void scale(global const float *x, float factor, global float *y) {"
                             "    y[get_global_id(0)] = factor * x[get_global_id(0)]; }";

int main(void) {
    clpool_error error;
    clpool_pool *pool;
    clpool_kernel *scale;
    if (clpool_pool_open(NULL, &pool, &error) ||
        clpool_kernel_build(pool, CLPOOL_SOURCE(.text = source), "scale", NULL, &scale, &error))
        errx(1, "%s", error.message);
    for (int i = 0; i < BATCHES; i++) {
        x[i][0] = (float)i;
        clpool_arg args[] = {CLPOOL_IN_LENT(x[i], N), CLPOOL_VALUE(2.0F), CLPOOL_OUT(y[i], N)};
        if (clpool_launch(scale, CLPOOL_RANGE(.global = {N}), CLPOOL_ARRAY(args), NULL, NULL, &error))
            errx(1, "%s", error.message);
    }
    clpool_release(scale);               /* safe with work in flight */
    if (clpool_pool_close(pool, &error)) /* waits for all the work */
        errx(1, "%s", error.message);
    clpool_release(pool);
    printf("2 x %g = %g\n", x[21][0], y[21][0]);
}
