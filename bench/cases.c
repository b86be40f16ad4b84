#include "bench/cases.h"

#include <math.h>

const struct bench_case bench_cases[] = {
    {"stream_lent_64k", "GB/s", stream_lent, 64 * KIB, AT_LEAST, 2, 1.3},
    {"stream_lent_1m", "GB/s", stream_lent, MIB, AT_LEAST, 4, 1.1},
    {"stream_lent_16m", "GB/s", stream_lent, 16 * MIB, AT_LEAST, 5, 1.0},
    {"stream_copied_16m", "GB/s", stream_copied, 16 * MIB, AT_LEAST, 4, 0.7},
    {"stream_staging_1m", "GB/s", stream_staging, MIB, AT_LEAST, 0.95, 0.9},
    {"stream_staging_16m", "GB/s", stream_staging, 16 * MIB, AT_LEAST, 0.95, 0.9},
    {"upload_256m", "GB/s", transfer_upload, 256 * MIB, AT_LEAST, 0.7, 0.9},
    {"download_256m", "GB/s", transfer_download, 256 * MIB, AT_LEAST, 0.8, 0.9},
    {"roundtrip_4k", "µs", stream_roundtrips, 4 * KIB, AT_MOST, 1.25, 1.5},
    {"launch_1", "µs", calls_launch, 1, AT_MOST, 1.1, 1.25},
    {"launch_32", "µs", calls_launch, WIDE_BUFFERS, AT_MOST, 1.1, 1.25},
    {"acquire_release", "ns", calls_acquire_release, 4 * KIB, AT_MOST, 4, 4},
    {"churn_beside_kernel", "µs", fill_churn, 16 * MIB, AT_MOST, 0.01, NAN},
    {"fill_384", "GB/s", fill_pattern, 384, AT_LEAST, 0.6, 0.8},
    {"kernel_beside_slow", "ms", overlap_kernel, 0, AT_MOST, 0.02, 0.25},
    {"download_beside_slow", "ms", overlap_download, 0, AT_MOST, 0.02, 0.25},
    {"halo_beside_slow", "ms", overlap_halo, MIB, AT_MOST, 0.02, 0.25},
    {"narrow_kernels", "ms", overlap_narrow_kernels, 8, AT_MOST, 1.25, 1.25},
    {"bare_launch", "µs", solver_bare_launches, 5000, AT_MOST, 1.2, 1.1},
    {"solver_step", "µs", solver_steps, 3, AT_MOST, 1.1, 1.1},
    {"trace_mixed", "bytes", trace_mixed, 256, AT_MOST, 1.35, 1.35},
    {"trace_drift", "bytes", trace_drift, 256, AT_MOST, 1.3, 1.3},
    {"trace_mixed_misses", "allocations", trace_mixed_misses, 256, AT_MOST, 0.01, 0.01},
    {"trace_phases_misses", "allocations", trace_phases_misses, 64 * MIB, AT_MOST, 0, 0},
    {"many_small_cold", "ms", small_cold, 10000, AT_MOST, 1.0, 1.5},
    {"spill_cyclic", "s", spill_cyclic, 32 * MIB, AT_MOST, 0.7, NAN},
    {"spill_random", "s", spill_random, 32 * MIB, AT_MOST, 0.7, NAN},
    {"spill_cyclic_bytes", "bytes", spill_cyclic_bytes, 32 * MIB, AT_MOST, 0.6, 0.6},
    /* A cost that grew with the load would give 10; the margin above 1 is for the processor's caches. */
    {"scaling_acquire_release", "ns", scaling_acquire_release, 100000, AT_MOST, 1.5, 1.5},
    {"scaling_launch", "µs", scaling_launch, 100000, AT_MOST, 1.5, 1.5},
    {"scaling_submit", "µs", scaling_submit, 40000, AT_MOST, 1.5, 1.5},
};

const size_t bench_case_count = COUNT_OF(bench_cases);
