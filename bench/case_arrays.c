/* Launches on host arrays: as a stream, on two cores, registered, as a pool's first call, and paced. */
#include "bench/arrays.h"
#include "bench/cases.h"
#include "bench/cores.h"

enum { STREAM_BATCHES = 2048, PACED_BATCHES = 200, FEW_CORES = 2 };

static size_t stream_batches(const struct rig *rig, size_t size) {
    return rig_batches_within(rig, size, STREAM_BATCHES);
}

static struct result race_on_two_cores(struct rig *rig, enum arrays_pattern pattern, size_t size) {
    cores_hold(FEW_CORES);
    struct result result = arrays_race(rig, pattern, size, stream_batches(rig, size));
    cores_restore();
    return result;
}

struct result arrays_stream(struct rig *rig, size_t size) {
    size_t count = stream_batches(rig, size);
    return as_gigabytes_per_second(arrays_race(rig, ARRAYS_STREAM, size, count), count * size);
}

struct result arrays_two_cores(struct rig *rig, size_t size) {
    struct result seconds = race_on_two_cores(rig, ARRAYS_STREAM, size);
    return as_gigabytes_per_second(seconds, stream_batches(rig, size) * size);
}

struct result arrays_registered(struct rig *rig, size_t size) {
    struct result seconds = race_on_two_cores(rig, ARRAYS_REGISTERED, size);
    return as_gigabytes_per_second(seconds, stream_batches(rig, size) * size);
}

struct result arrays_registered_cpu(struct rig *rig, size_t size) {
    struct result cpu_seconds = race_on_two_cores(rig, ARRAYS_REGISTERED_CPU, size);
    return as_seconds_per_gigabyte(cpu_seconds, stream_batches(rig, size) * size);
}

struct result arrays_first_call(struct rig *rig, size_t size) {
    return as_milliseconds(arrays_race(rig, ARRAYS_FIRST_CALL, size, 1));
}

struct result arrays_paced_cpu(struct rig *rig, size_t size) {
    return arrays_race(rig, ARRAYS_PACED, size, PACED_BATCHES);
}
