/* The C side of the stream benchmark: the calls that Streams.hs makes through the binding. */
#include <clpool.h>
#include <err.h>
#include <stddef.h>

enum { GROUP_SIZE = 256 };

typedef void stream_loop(clpool_pool *pool, clpool_kernel *kernel, int32_t rounds, const float *in,
                         float *out, uint64_t batch_floats, uint64_t batch_count);
stream_loop stream_through_buffers, stream_host_arrays;

static void finish(clpool_pool *pool) {
    clpool_error error;
    if (clpool_pool_finish(pool, CLPOOL_FOREVER, &error))
        errx(1, "%s", error.message);
}

void stream_through_buffers(clpool_pool *pool, clpool_kernel *kernel, int32_t rounds, const float *in,
                            float *out, uint64_t batch_floats, uint64_t batch_count) {
    clpool_error error;
    const clpool_range *range = CLPOOL_RANGE(.global = {batch_floats}, .local = {GROUP_SIZE});
    for (uint64_t at = 0; at < batch_count * batch_floats; at += batch_floats) {
        clpool_buffer *buffer;
        if (clpool_buffer_acquire(pool, CLPOOL_FLOAT, batch_floats, 0, NULL, &buffer, &error))
            errx(1, "%s", error.message);
        const clpool_host *from = CLPOOL_HOST(.data = in + at, .count = batch_floats, .flags = CLPOOL_LENT);
        const clpool_host *to = CLPOOL_HOST(.data = out + at, .count = batch_floats);
        clpool_arg args[] = {{.kind = CLPOOL_ARG_BUFFER, .handle = buffer},
                             {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_INT, .data = &rounds}};
        if (clpool_upload(buffer, 0, from, NULL, NULL, &error) ||
            clpool_launch(kernel, range, CLPOOL_ARRAY(args), NULL, NULL, &error) ||
            clpool_download(to, buffer, 0, NULL, NULL, &error))
            errx(1, "%s", error.message);
        clpool_release(buffer);
    }
    finish(pool);
}

void stream_host_arrays(clpool_pool *pool, clpool_kernel *kernel, int32_t rounds, const float *in, float *out,
                        uint64_t batch_floats, uint64_t batch_count) {
    clpool_error error;
    const clpool_range *range = CLPOOL_RANGE(.global = {batch_floats}, .local = {GROUP_SIZE});
    for (uint64_t at = 0; at < batch_count * batch_floats; at += batch_floats) {
        clpool_arg args[] = {
            {.kind = CLPOOL_ARG_HOST, .data = in + at, .count = batch_floats, .flags = CLPOOL_LENT},
            {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_INT, .data = &rounds},
            {.kind = CLPOOL_ARG_HOST, .data = out + at, .count = batch_floats, .access = CLPOOL_WRITE}};
        if (clpool_launch(kernel, range, CLPOOL_ARRAY(args), NULL, NULL, &error))
            errx(1, "%s", error.message);
    }
    finish(pool);
}
