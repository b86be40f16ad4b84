/* Streams a file, or generated data, through a kernel with blocking OpenCL calls and with clpool, from
 * ordinary and from registered arrays, and compares. The input is taken a window at a time, so it may be
 * larger than memory, or a pipe. The rates count only the streaming. */
#include "examples/demo_blocking.h"
#include "examples/must.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MIB = 1 << 20,
    BATCH_WORDS = 16 * MIB / 4,
    GPU_WINDOW_BYTES = 512 * MIB,
    CPU_WINDOW_BYTES = 128 * MIB
};
enum { GENERATED_WINDOWS = 3 };

static const char source[] = "kernel void scramble(global const uint *in, global uint *out, uint count) {\n"
                             "    size_t i = get_global_id(0);\n"
                             "    if (i < count)\n"
                             "        out[i] = (in[i] ^ in[i] >> 15) * 2654435761u + 1;\n"
                             "}\n";

static uint32_t scramble(uint32_t word) {
    return (word ^ word >> 15) * 2654435761U + 1;
}

struct demo {
    clpool_pool *pool;
    clpool_kernel *kernel;
    clpool_device_info device;
    struct blocking blocking;
    const char *path;
    FILE *file; /* null for generated data */
    size_t window_bytes;
    uint32_t *in;
    uint32_t *out;
    size_t words; /* in the current window */
    uint64_t total_bytes;
    double blocking_seconds;
    double clpool_seconds;
    double registered_seconds;
    double registering_seconds;
    bool was_always_pinned;
};

/* ---- The two sets of calls that stream a window ---- */

static uint32_t batch_words(const struct demo *demo, size_t start) {
    return demo->words - start < BATCH_WORDS ? (uint32_t)(demo->words - start) : BATCH_WORDS;
}

static void stream_blocking(const struct demo *demo) {
    for (size_t start = 0; start < demo->words; start += BATCH_WORDS)
        blocking_run_batch(&demo->blocking, demo->in + start, demo->out + start, batch_words(demo, start));
}

static void stream_clpool(const struct demo *demo) {
    clpool_error error;
    for (size_t start = 0; start < demo->words; start += BATCH_WORDS) {
        uint32_t count = batch_words(demo, start);
        clpool_arg args[] = {
            {.kind = CLPOOL_ARG_HOST, .data = demo->in + start, .count = count, .flags = CLPOOL_LENT},
            {.kind = CLPOOL_ARG_HOST, .data = demo->out + start, .count = count, .access = CLPOOL_WRITE},
            {.kind = CLPOOL_ARG_VALUE, .data = &count, .type = CLPOOL_UINT},
        };
        const clpool_range *range = CLPOOL_RANGE(.global = {whole_groups(count)}, .local = {GROUP_SIZE});
        must(clpool_launch(demo->kernel, range, CLPOOL_ARRAY(args), NULL, NULL, &error), &error);
    }
    must(clpool_pool_finish(demo->pool, CLPOOL_FOREVER, &error), &error);
}

/* ---- Timing and checking ---- */

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double run_checked(const struct demo *demo, void (*stream)(const struct demo *), const char *name) {
    memset(demo->out, 0xFF, demo->words * sizeof *demo->out); /* no result may be left from the last run */
    double start = seconds_now();
    stream(demo);
    double seconds = seconds_now() - start;
    for (size_t i = 0; i < demo->words; i++)
        if (demo->out[i] != scramble(demo->in[i]))
            errx(1, "%s gave a wrong result at byte %" PRIu64, name,
                 demo->total_bytes + i * sizeof *demo->out);
    return seconds;
}

/* The calls are the same as for ordinary arrays: the pool finds a registration by its address. */
static void run_registered(struct demo *demo) {
    clpool_error error;
    clpool_registration *in;
    clpool_registration *out;
    uint32_t is_in_pinned;
    uint32_t is_out_pinned;
    uint64_t bytes = demo->words * sizeof *demo->in;
    double start = seconds_now();
    must(clpool_host_register(demo->pool, demo->in, bytes, NULL, &in, &is_in_pinned, &error), &error);
    must(clpool_host_register(demo->pool, demo->out, bytes, NULL, &out, &is_out_pinned, &error), &error);
    demo->registering_seconds += seconds_now() - start;
    demo->was_always_pinned &= is_in_pinned && is_out_pinned;
    if (demo->total_bytes == 0) /* This way is warmed up like the other two. */
        stream_clpool(demo);
    demo->registered_seconds += run_checked(demo, stream_clpool, "clpool with registered arrays");
    clpool_release(in);
    clpool_release(out);
    /* Only after this are the arrays ordinary memory again, which may be timed as such, or freed. */
    must(clpool_pool_finish(demo->pool, CLPOOL_FOREVER, &error), &error);
}

static size_t generate_window(const struct demo *demo) {
    if (demo->total_bytes >= GENERATED_WINDOWS * demo->window_bytes)
        return 0;
    for (size_t i = 0; i < demo->window_bytes / sizeof *demo->in; i++)
        demo->in[i] = scramble((uint32_t)(demo->total_bytes + i));
    return demo->window_bytes;
}

/* The last word is padded with zeros. */
static size_t read_window(const struct demo *demo) {
    size_t bytes = fread(demo->in, 1, demo->window_bytes, demo->file);
    if (ferror(demo->file))
        err(1, "cannot read %s", demo->path);
    memset((char *)demo->in + bytes, 0, -bytes % sizeof *demo->in);
    return bytes;
}

static bool run_next_window(struct demo *demo) {
    size_t bytes = demo->file ? read_window(demo) : generate_window(demo);
    if (bytes == 0)
        return false;
    demo->words = (bytes + sizeof *demo->in - 1) / sizeof *demo->in;
    if (demo->total_bytes == 0) { /* warm both sides up */
        stream_blocking(demo);
        stream_clpool(demo);
    }
    run_registered(demo); /* It comes first, since the overlap chart draws the end of the trace. */
    demo->blocking_seconds += run_checked(demo, stream_blocking, "the blocking calls");
    demo->clpool_seconds += run_checked(demo, stream_clpool, "clpool");
    demo->total_bytes += bytes;
    return true;
}

/* ---- Reporting ---- */

static void print_rates(const struct demo *demo) {
    double gigabytes = (double)demo->total_bytes / 1e9;
    printf("device      %s (%s)\n", demo->device.name, demo->device.platform);
    printf("data        %s, %" PRIu64 " bytes in batches of up to 16 MiB\n", demo->path, demo->total_bytes);
    if (demo->total_bytes == 0) {
        puts("results     none: the file is empty");
        return;
    }
    printf("blocking    %.3g GB/s, with fresh buffers for each batch\n", gigabytes / demo->blocking_seconds);
    printf("clpool      %.3g GB/s\n", gigabytes / demo->clpool_seconds);
    printf("registered  %.3g GB/s, after %.3g ms to register the arrays, which %s\n",
           gigabytes / demo->registered_seconds, demo->registering_seconds * 1e3,
           demo->was_always_pinned ? "were pinned" : "could not be pinned");
    printf("ratio       %.2f, and %.2f when registered\n", demo->blocking_seconds / demo->clpool_seconds,
           demo->blocking_seconds / demo->registered_seconds);
    puts("results     all three equal the host's");
}

static void print_statistics(clpool_pool *pool) {
    clpool_error error;
    clpool_stats stats = {.size = sizeof stats};
    must(clpool_pool_stats(pool, &stats, &error), &error);
    printf("pool        %" PRIu64 " operations, %" PRIu64 " buffers reused, %" PRIu64 " created, %" PRIu64
           " stalls\n",
           stats.operations, stats.hits, stats.misses, stats.stalls);
    printf("            at most %.1f MiB on the device, %.1f MiB pinned, %" PRIu32 " copy threads\n",
           (double)stats.peak_reserved_bytes / MIB,
           (double)(stats.ring_bytes + stats.staging_reserved_bytes) / MIB, stats.workers);
    printf("            %.1f MiB staged, %.1f MiB moved while pinned, %.1f MiB used in place\n",
           (double)stats.staged_bytes / MIB, (double)stats.pinned_bytes / MIB,
           (double)stats.wrapped_bytes / MIB);
}

/* ---- Setting up ---- */

static void demo_open(struct demo *demo) {
    clpool_error error;
    demo->device.size = sizeof demo->device;
    must(clpool_pool_open(NULL, &demo->pool, &error), &error);
    must(clpool_pool_describe(demo->pool, NULL, &demo->device, &error), &error);
    must(clpool_kernel_build(demo->pool, CLPOOL_SOURCE(.text = source), "scramble", NULL, &demo->kernel,
                             &error),
         &error);
    demo->blocking = blocking_open(demo->device.id, source, "scramble");
    demo->window_bytes = demo->device.kind == CLPOOL_DEVICE_CPU ? CPU_WINDOW_BYTES : GPU_WINDOW_BYTES;
    demo->in = malloc(demo->window_bytes);
    demo->out = malloc(demo->window_bytes);
    if (!demo->in || !demo->out)
        errx(1, "no memory for two arrays of %zu MiB", demo->window_bytes / MIB);
}

static void demo_close(const struct demo *demo) {
    clpool_error error;
    clpool_release(demo->kernel);
    must(clpool_pool_close(demo->pool, &error), &error);
    clpool_release(demo->pool);
    must(clpool_leak_check(NULL, 0, NULL, &error), &error);
    blocking_close(&demo->blocking);
    free(demo->in);
    free(demo->out);
    if (demo->file)
        (void)fclose(demo->file);
}

int main(int argc, char **argv) {
    if (argc > 2)
        errx(2, "usage: demo [FILE]");
    struct demo demo = {.path = "generated", .was_always_pinned = true};
    if (argc == 2) {
        demo.path = argv[1];
        demo.file = fopen(demo.path, "rb");
        if (!demo.file)
            err(1, "cannot open %s", demo.path);
    }
    demo_open(&demo);
    while (run_next_window(&demo))
        continue;
    print_rates(&demo);
    print_statistics(demo.pool);
    demo_close(&demo);
    return 0;
}
