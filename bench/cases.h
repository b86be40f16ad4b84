/* The cases, and their targets for the ratio of clpool's figure to the baseline's. */
#ifndef BENCH_CASES_H
#define BENCH_CASES_H

#include "bench/contest.h"

/* `size` is the table's parameter: bytes, or a number of buffers or operations. */
typedef struct result case_function(struct rig *rig, size_t size);

enum bound { AT_LEAST, AT_MOST };

struct bench_case {
    const char *name;
    const char *unit;
    case_function *run;
    size_t size;
    enum bound bound;
    double gpu_target;
    double cpu_target; /* NAN for none */
};

extern const struct bench_case bench_cases[];
extern const size_t bench_case_count;

case_function stream_lent, stream_copied, stream_staging, stream_roundtrips;
case_function transfer_upload, transfer_download;
case_function calls_launch, calls_acquire_release;
case_function fill_pattern, fill_churn;
case_function overlap_kernel, overlap_download, overlap_halo, overlap_narrow_kernels;
case_function solver_bare_launches, solver_steps;
case_function trace_mixed, trace_drift, trace_mixed_misses, trace_phases_misses;
case_function small_cold;
case_function spill_cyclic, spill_random, spill_cyclic_bytes;
case_function arrays_stream, arrays_two_cores, arrays_registered, arrays_registered_cpu;
case_function arrays_first_call, arrays_paced_cpu;
case_function scaling_acquire_release, scaling_launch, scaling_submit;

#endif
