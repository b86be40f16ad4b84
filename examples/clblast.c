/* Multiplies pooled matrices with CLBlast, between a clpool upload and download. The host waits once, at the
 * end: a loan orders CLBlast's work after the uploads, and its event orders the download after CLBlast. */
#include "examples/must.h"

#include <clblast_c.h>
#include <stdio.h>

enum { M = 96, N = 80, K = 112 }; /* C (M by N) = A (M by K) times B (K by N) */

static float a[M][K];
static float b[K][N];
static float c[M][N];

/* Small whole numbers, so that the product is exact in any order of summation. */
static void make_factors(void) {
    for (int k = 0; k < K; k++) {
        for (int row = 0; row < M; row++)
            a[row][k] = (float)((row * 7 + k * 3) % 23 - 11);
        for (int column = 0; column < N; column++)
            b[k][column] = (float)((k * 5 + column * 11) % 19 - 9);
    }
}

static void check_product(void) {
    for (int row = 0; row < M; row++) {
        for (int column = 0; column < N; column++) {
            float expected = 0;
            for (int k = 0; k < K; k++)
                expected += a[row][k] * b[k][column];
            if (c[row][column] != expected)
                errx(1, "C[%d][%d] is %g, not %g", row, column, c[row][column], expected);
        }
    }
}

static clpool_buffer *upload_matrix(clpool_pool *pool, const void *matrix, size_t bytes) {
    clpool_error error;
    clpool_buffer *buffer;
    const clpool_host *host =
        CLPOOL_HOST(.data = matrix, .count = bytes / sizeof(float), .flags = CLPOOL_LENT);
    must(clpool_buffer_acquire(pool, CLPOOL_FLOAT, host->count, 0, CLPOOL_HERE, &buffer, &error), &error);
    must(clpool_upload(buffer, 0, host, NULL, NULL, &error), &error);
    return buffer;
}

static void multiply(clpool_pool *pool, clpool_buffer *left, clpool_buffer *right, clpool_buffer *product) {
    clpool_error error;
    clpool_loan *loan;
    cl_command_queue queue = NULL; /* borrow one of the pool's */
    clpool_loan_item items[] = {{.handle = left, .access = CLPOOL_READ},
                                {.handle = right, .access = CLPOOL_READ},
                                {.handle = product, .access = CLPOOL_READ_WRITE}};
    must(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, 0, CLPOOL_HERE, &loan, &error), &error);

    cl_event done;
    CLBlastStatusCode status =
        CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, M, N, K, 1,
                     items[0].memory, 0, K, items[1].memory, 0, N, 0, items[2].memory, 0, N, &queue, &done);
    if (status != CLBlastSuccess)
        errx(1, "CLBlastSgemm failed with status %d", status);

    must(clpool_loan_end(loan, CLPOOL_SUBMIT(.wait_events = &done, .wait_event_count = 1), NULL, &error),
         &error);
    clReleaseEvent(done);
}

int main(void) {
    clpool_error error;
    clpool_pool *pool;
    must(clpool_pool_open(NULL, &pool, &error), &error);
    make_factors();

    clpool_buffer *left = upload_matrix(pool, a, sizeof a);
    clpool_buffer *right = upload_matrix(pool, b, sizeof b);
    clpool_buffer *product = upload_matrix(pool, c, sizeof c); /* GEMM may read C, even to scale it by zero */
    multiply(pool, left, right, product);
    must(clpool_download(CLPOOL_HOST(.data = c, .count = (uint64_t)M * N), product, 0, NULL, NULL, &error),
         &error);
    clpool_release(left);
    clpool_release(right);
    clpool_release(product);

    must(clpool_pool_close(pool, &error), &error);
    clpool_release(pool);
    CLBlastClearCache(); /* its programs keep the context alive */
    must(clpool_leak_check(NULL, 0, NULL, &error), &error);
    check_product();
    printf("the %d by %d product from CLBlast is right\n", M, N);
    return 0;
}
