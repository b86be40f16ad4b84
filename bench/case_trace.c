/* Traces of acquires and releases, which count memory and driver allocations instead of time. */
#include "bench/cases.h"

#include <math.h>
#include <stdlib.h>

enum { STEPS = 100000, WARM_UP_LOOPS = 5, COUNTED_LOOPS = 15 };

/* ---- Random replacement ---- */

struct slot {
    clpool_buffer *buffer;
    size_t bytes;
};

struct trace_totals {
    double peak_reserved_bytes;
    double peak_live_bytes;
    double allocations; /* those that first fill the slots included */
};

/* `progress` goes from 0 to 1, and `chance` is uniform in [0, 1). */
typedef double size_rule(double progress, double chance);

/* Log-uniform from 256 B to 16 MiB. */
static double mixed_size(double progress, double chance) {
    (void)progress;
    return exp2(8 + 16 * chance);
}

static double drifting_size(double progress, double chance) {
    return exp2(12 + 10 * progress) * (1 + chance);
}

static struct trace_totals run_trace(struct rig *rig, size_t slot_count, size_rule *size_at) {
    clpool_pool *pool = pool_open(rig);
    struct slot *slots = allocate(slot_count * sizeof *slots);
    size_t live_bytes = 0;
    size_t peak_live_bytes = 0;
    for (size_t i = 0; i < slot_count + STEPS; i++) {
        bool filling = i < slot_count;
        struct slot *slot = &slots[filling ? i : random_below(&rig->random, slot_count)];
        clpool_release(slot->buffer);
        live_bytes -= slot->bytes;
        slot->bytes =
            (size_t)size_at(filling ? 0 : (double)(i - slot_count) / STEPS, random_fraction(&rig->random));
        slot->buffer = pool_buffer(pool, CLPOOL_UCHAR, slot->bytes);
        live_bytes += slot->bytes;
        peak_live_bytes = live_bytes > peak_live_bytes ? live_bytes : peak_live_bytes;
    }
    clpool_stats stats = pool_stats(pool);
    expect(stats.requested_bytes == live_bytes && stats.peak_reserved_bytes >= peak_live_bytes,
           "the pool's accounts match the trace");
    for (size_t i = 0; i < slot_count; i++)
        clpool_release(slots[i].buffer);
    free(slots);
    pool_close(pool);
    return (struct trace_totals){(double)stats.peak_reserved_bytes, (double)peak_live_bytes,
                                 (double)stats.memory_objects_created};
}

static struct result reserved_against_live(struct trace_totals totals) {
    return (struct result){.warm = {totals.peak_reserved_bytes, totals.peak_live_bytes}};
}

struct result trace_mixed(struct rig *rig, size_t size) {
    return reserved_against_live(run_trace(rig, size, mixed_size));
}

struct result trace_drift(struct rig *rig, size_t size) {
    return reserved_against_live(run_trace(rig, size, drifting_size));
}

struct result trace_mixed_misses(struct rig *rig, size_t size) {
    return (struct result){.warm = {run_trace(rig, size, mixed_size).allocations, STEPS}};
}

/* ---- A loop whose phases use different sizes ---- */

/* Returns the number of acquires. */
static size_t run_phase(clpool_pool *pool, size_t held_bytes, size_t block_bytes) {
    size_t count = held_bytes / block_bytes;
    struct slot *slots = allocate(count * sizeof *slots);
    for (size_t i = 0; i < count; i++)
        slots[i].buffer = pool_buffer(pool, CLPOOL_UCHAR, block_bytes);
    expect(pool_stats(pool).requested_bytes == held_bytes, "the pool's accounts match the phase");
    for (size_t i = 0; i < count; i++)
        clpool_release(slots[i].buffer);
    free(slots);
    return count;
}

static size_t run_loops(clpool_pool *pool, size_t held_bytes, int loops) {
    size_t acquires = 0;
    for (int loop = 0; loop < loops; loop++)
        for (size_t block_bytes = 64 * KIB; block_bytes <= 32 * MIB; block_bytes *= 8)
            acquires += run_phase(pool, held_bytes, block_bytes);
    return acquires;
}

struct result trace_phases_misses(struct rig *rig, size_t size) {
    clpool_pool *pool = pool_open(rig);
    run_loops(pool, size, WARM_UP_LOOPS);
    uint64_t created_before = pool_stats(pool).memory_objects_created;
    size_t acquires = run_loops(pool, size, COUNTED_LOOPS);
    uint64_t allocations = pool_stats(pool).memory_objects_created - created_before;
    pool_close(pool);
    return (struct result){.warm = {(double)allocations, (double)acquires}};
}
