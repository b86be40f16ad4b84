/* The manual's excerpts, one feature a function, each with a check of its result. */
#include "examples/must.h"

#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 64, HEIGHT = 32, N = WIDTH * HEIGHT };

static const char source[] = "kernel void add(global float *x, float amount) {\n"
                             "    x[get_global_id(0)] += amount;\n"
                             "}\n"
                             "kernel void add_at(global float *x, long start, float amount) {\n"
                             "    x[start + get_global_id(0)] += amount;\n"
                             "}\n";

static clpool_error error;

static void check(clpool_status status) {
    must(status, &error);
}

static void expect(float found, float wanted, const char *where) {
    if (found != wanted)
        errx(1, "%s: found %g, not %g", where, found, wanted);
}

static void count_up(float *values, int count) {
    for (int i = 0; i < count; i++)
        values[i] = (float)i;
}

/* Leaves i + 1 in element i. */
static clpool_buffer *use_buffer(clpool_pool *pool, clpool_kernel *add) {
    float x[N];
    count_up(x, N);

    clpool_buffer *buffer;
    clpool_op *download;
    check(clpool_buffer_acquire(pool, CLPOOL_FLOAT, N, 0, CLPOOL_HERE, &buffer, &error));
    clpool_arg args[] = {CLPOOL_BUFFER(buffer), CLPOOL_VALUE(1.0F)};
    check(clpool_upload(buffer, 0, CLPOOL_HOST(.data = x, .count = N), NULL, NULL, &error));
    check(clpool_launch(add, CLPOOL_RANGE(.global = {N}), CLPOOL_ARRAY(args), NULL, NULL, &error));
    check(clpool_download(CLPOOL_HOST(.data = x, .count = N), buffer, 0, NULL, &download, &error));
    check(clpool_op_wait(download, CLPOOL_FOREVER, &error)); /* the only wait */
    clpool_release(download);

    for (int i = 0; i < N; i++)
        expect(x[i], (float)i + 1, "buffer");
    return buffer;
}

/* Adds 100 to elements 3 to 12. */
static void use_view(clpool_buffer *buffer, clpool_kernel *add_at) {
    clpool_buffer *view; /* elements 3 to 12 */
    check(clpool_buffer_view(buffer, 3, 0, 10, CLPOOL_HERE, &view, &error));
    clpool_arg args[] = {{.kind = CLPOOL_ARG_PARENT, .handle = view},
                         {.kind = CLPOOL_ARG_OFFSET, .handle = view},
                         CLPOOL_VALUE(100.0F)};
    check(clpool_launch(add_at, CLPOOL_RANGE(.global = {10}), CLPOOL_ARRAY(args), NULL, NULL, &error));
    clpool_release(view);
}

static void use_mapping(clpool_buffer *buffer) {
    clpool_mapping *mapping;
    void *address;
    check(clpool_mapping_begin(buffer, CLPOOL_READ, &mapping, NULL, NULL, &error));
    check(clpool_mapping_wait(mapping, CLPOOL_FOREVER, &address, &error));
    const float *x = address;
    for (int i = 0; i < N; i++)
        expect(x[i], (float)(i >= 3 && i <= 12 ? i + 101 : i + 1), "mapping");
    check(clpool_mapping_end(mapping, NULL, NULL, &error));
}

static void use_box(clpool_pool *pool, clpool_buffer *grid) {
    float tile[4][8]; /* from column 16, row 2 of a grid that is WIDTH wide */
    const clpool_rect *from = CLPOOL_RECT(.buffer = grid, .origin = {16, 2}, .row_pitch = WIDTH);
    const clpool_rect *to = CLPOOL_RECT(.host = CLPOOL_HOST(.data = tile, .count = 32));
    check(clpool_copy_rect(to, from, (uint64_t[]){8, 4, 1}, NULL, NULL, &error));

    check(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    for (int row = 0; row < 4; row++)
        for (int column = 0; column < 8; column++)
            expect(tile[row][column], (float)((row + 2) * WIDTH + column + 16 + 1), "box");
}

static void use_staging(clpool_pool *pool, clpool_kernel *add) {
    clpool_staging *region;
    void *address;
    check(clpool_staging_acquire(pool, CLPOOL_FLOAT, N, 0, CLPOOL_HERE, &region, &address, &error));
    count_up(address, N);
    clpool_arg args[] = {{.kind = CLPOOL_ARG_HOST, .handle = region, .count = N, .access = CLPOOL_READ_WRITE},
                         CLPOOL_VALUE(5.0F)};
    check(clpool_launch(add, CLPOOL_RANGE(.global = {N}), CLPOOL_ARRAY(args), NULL, NULL, &error));
    check(clpool_staging_wait(region, CLPOOL_READ, CLPOOL_FOREVER, &error));

    for (int i = 0; i < N; i++)
        expect(((const float *)address)[i], (float)i + 5, "staging");
    clpool_release(region);
}

static void free_token(void *token, clpool_status status) {
    (void)status;
    free(token);
}

/* Takes over `x`, which came from malloc. */
static clpool_status upload_and_free(clpool_buffer *buffer, float *x, uint64_t count) {
    const clpool_host *host = CLPOOL_HOST(.data = x, .count = count, .flags = CLPOOL_LENT);
    const clpool_submit *submit = CLPOOL_SUBMIT(.token = x, .release = free_token);
    clpool_status status = clpool_upload(buffer, 0, host, submit, NULL, &error);
    if (status != CLPOOL_OK)
        free(x); /* a refused call takes no token */
    return status;
}

static void use_token(clpool_pool *pool, clpool_buffer *buffer) {
    float *x = malloc(sizeof(float[N]));
    if (!x)
        errx(1, "no memory for an array");
    count_up(x, N);
    check(upload_and_free(buffer, x, N));

    float last = 0;
    check(clpool_download(CLPOOL_HOST(.data = &last, .count = 1), buffer, N - 1, NULL, NULL, &error));
    check(clpool_pool_finish(pool, CLPOOL_FOREVER, &error));
    expect(last, N - 1, "token");
}

int main(void) {
    clpool_pool *pool;
    clpool_kernel *add;
    clpool_kernel *add_at;
    check(clpool_pool_open(CLPOOL_CONFIG(.budget = 64 << 20), &pool, &error));
    check(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = source), "add", CLPOOL_HERE, &add, &error));
    check(clpool_kernel_build(pool, CLPOOL_SOURCE(.text = source), "add_at", CLPOOL_HERE, &add_at, &error));

    clpool_buffer *buffer = use_buffer(pool, add);
    use_view(buffer, add_at);
    use_mapping(buffer);
    use_box(pool, buffer);
    use_staging(pool, add);
    use_token(pool, buffer);

    clpool_release(buffer);
    clpool_release(add);
    clpool_release(add_at);
    check(clpool_pool_close(pool, &error));
    clpool_release(pool);
    check(clpool_leak_check(NULL, 0, NULL, &error));
    puts("every step of the tour is right");
    return 0;
}
