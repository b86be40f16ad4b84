#include "lib/exec/stopwatch.h"

struct stopwatch {
    atomic_uint references;
    bool has_gap; /* The time of a command is missing. */
    uint64_t spent[TIMED_KINDS];
    uint64_t started, ended;
};

struct stopwatch *stopwatch_create(struct scratch *scratch) {
    struct stopwatch *stopwatch = scratch_take(scratch, sizeof *stopwatch);
    if (stopwatch)
        *stopwatch = (struct stopwatch){.references = 1, .started = UINT64_MAX};
    return stopwatch;
}

struct stopwatch *stopwatch_retain(struct stopwatch *stopwatch) {
    if (stopwatch)
        atomic_fetch_add_explicit(&stopwatch->references, 1, memory_order_relaxed);
    return stopwatch;
}

void stopwatch_release(struct scratch *scratch, struct stopwatch *stopwatch) {
    if (stopwatch && atomic_fetch_sub(&stopwatch->references, 1) == 1)
        scratch_give(scratch, stopwatch);
}

void stopwatch_add(struct stopwatch *stopwatch, enum timed_work work, const struct event_times *times) {
    ASSERT_HELD(RANK_ENGINE);
    stopwatch->has_gap |= !times;
    if (!times)
        return;
    stopwatch->spent[work] += times->ended - times->started;
    stopwatch->started = smaller(stopwatch->started, times->started);
    stopwatch->ended = larger(stopwatch->ended, times->ended);
}

clpool_status stopwatch_read(const struct stopwatch *stopwatch, clpool_times *times, clpool_error *error) {
    if (stopwatch->has_gap)
        return FAIL(error, CLPOOL_ERROR_DRIVER,
                    "the operation succeeded, but the driver did not tell the time of each of its commands");
    *times = (clpool_times){.upload_ns = stopwatch->spent[TIMED_UPLOAD],
                            .kernel_ns = stopwatch->spent[TIMED_KERNEL],
                            .download_ns = stopwatch->spent[TIMED_DOWNLOAD],
                            .copy_ns = stopwatch->spent[TIMED_COPY],
                            .started_ns = smaller(stopwatch->started, stopwatch->ended),
                            .ended_ns = stopwatch->ended};
    return CLPOOL_OK;
}
