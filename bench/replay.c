#include "bench/replay.h"

#include <stdlib.h>

/* The search for a budget resolves one part in this many of the peak of live bytes. */
enum { BUDGET_RESOLUTION = 200 };

struct slot {
    clpool_buffer *buffer;
};

/* Returns false if the pool has no room, with its reason in last_error. */
static bool play_event(clpool_pool *pool, const struct trace_event *event, struct slot *slot) {
    if (event->action == TRACE_RELEASE) {
        clpool_release(slot->buffer);
        slot->buffer = NULL;
        return true;
    }
    clpool_status status =
        clpool_buffer_acquire(pool, CLPOOL_UCHAR, event->bytes, 0, NULL, &slot->buffer, &last_error);
    if (status == CLPOOL_ERROR_OUT_OF_MEMORY || status == CLPOOL_ERROR_LIMIT)
        return false;
    must_succeed(status, "clpool_buffer_acquire");
    return true;
}

/* Returns the line whose acquire was refused, or 0. */
static size_t play_pass(clpool_pool *pool, const struct trace *trace) {
    struct slot *slots = allocate(trace->buffer_count * sizeof *slots);
    size_t refused_line = 0;
    for (size_t i = 0; i < trace->event_count && !refused_line; i++) {
        const struct trace_event *event = &trace->events[i];
        if (!play_event(pool, event, &slots[event->buffer]))
            refused_line = event->line;
    }
    for (size_t i = 0; i < trace->buffer_count; i++)
        clpool_release(slots[i].buffer);
    free(slots);
    return refused_line;
}

static size_t play_passes(clpool_pool *pool, const struct trace *trace) {
    size_t refused_line = 0;
    for (int pass = 0; pass < REPLAY_PASSES && !refused_line; pass++)
        refused_line = play_pass(pool, trace);
    return refused_line;
}

clpool_stats replay_measure(const struct rig *rig, const struct trace *trace) {
    clpool_pool *pool = pool_open(rig);
    size_t refused_line = play_passes(pool, trace);
    if (refused_line)
        errx(1, "%s:%zu: %s", trace->path, refused_line, last_error.message);
    clpool_stats stats = pool_stats(pool);
    expect(stats.requested_bytes == 0 && stats.peak_requested_bytes == trace->peak_live_bytes &&
               stats.peak_reserved_bytes >= trace->peak_live_bytes,
           "the pool's accounts match the trace");
    pool_close(pool);
    return stats;
}

static bool runs_under(const struct rig *rig, const struct trace *trace, uint64_t budget) {
    clpool_pool *pool = pool_open_with_budgets(rig, budget, 0);
    bool runs = play_passes(pool, trace) == 0;
    pool_close(pool);
    return runs;
}

/* The answer is usually just above the peak, so the search climbs from there in steps that double, and then
 * bisects the last of them. */
uint64_t replay_smallest_budget(const struct rig *rig, const struct trace *trace, uint64_t enough) {
    uint64_t too_small = trace->peak_live_bytes;
    if (runs_under(rig, trace, trace->peak_live_bytes))
        return trace->peak_live_bytes;
    uint64_t resolution = (trace->peak_live_bytes + BUDGET_RESOLUTION - 1) / BUDGET_RESOLUTION;
    for (uint64_t step = resolution; too_small + resolution < enough;) {
        uint64_t half = (enough - too_small) / 2;
        uint64_t budget = too_small + (step < half ? step : half);
        if (runs_under(rig, trace, budget)) {
            enough = budget;
        } else {
            too_small = budget;
            step = step < half ? 2 * step : step;
        }
    }
    return enough;
}
