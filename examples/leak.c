/* Leaks on purpose, prints the report, and fails. CLPOOL_AT puts the file and line into a handle's label. */
#include "examples/must.h"

#include <stdio.h>

static void forgetful_work(clpool_pool *pool) {
    clpool_error error;
    clpool_buffer *weights;
    clpool_buffer *scratch;
    clpool_staging *frame;
    void *pixels;
    must(clpool_buffer_acquire(pool, CLPOOL_FLOAT, 4096, 0, CLPOOL_AT("weights"), &weights, &error), &error);
    must(clpool_buffer_acquire(pool, CLPOOL_INT, 256, 0, CLPOOL_AT("scratch"), &scratch, &error), &error);
    must(clpool_staging_acquire(pool, CLPOOL_UCHAR, 65536, 0, CLPOOL_AT("frame"), &frame, &pixels, &error),
         &error);
    clpool_release(scratch); /* but neither `weights` nor `frame` */
}

int main(void) {
    clpool_error error;
    clpool_pool *pool;
    must(clpool_pool_open(NULL, &pool, &error), &error);

    uint64_t checkpoint = clpool_leak_checkpoint();
    forgetful_work(pool);
    clpool_status leaked = clpool_leak_check(pool, checkpoint, NULL, &error);
    puts(leaked ? error.message : "nothing leaked");

    must(clpool_pool_close(pool, &error), &error);
    clpool_release(pool);
    return leaked != CLPOOL_OK;
}
