/* Replays a recorded trace on clpool, and counts what it takes to serve. */
#ifndef BENCH_REPLAY_H
#define BENCH_REPLAY_H

#include "bench/rig.h"
#include "bench/trace_file.h"

/* A replay is this many passes on one pool. What a pass leaves live is released before the next. */
enum { REPLAY_PASSES = 10 };

/* Gives the statistics after a replay under the default budget. A refused acquire ends the benchmark. */
clpool_stats replay_measure(const struct rig *rig, const struct trace *trace);

/* Gives the smallest budget under which no acquire of a replay is refused, to half a percent of the peak of
 * live bytes. `enough` is a budget that is known to do. */
uint64_t replay_smallest_budget(const struct rig *rig, const struct trace *trace, uint64_t enough);

#endif
