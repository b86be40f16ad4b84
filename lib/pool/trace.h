/* CLPOOL_TRACE: a timeline in Chrome's JSON format, with a lane for each stream and counters of memory. A
 * thread of its own writes it from the engine's timing log. */
#ifndef LIB_POOL_TRACE_H
#define LIB_POOL_TRACE_H

#include "lib/exec/timing_log.h"

struct trace;

/* If another pool is writing `path`, or an earlier one had it from the environment too, the file is named
 * "trace.2.json" and so on. The log and the title must outlive the trace. */
clpool_status trace_start(struct timing_log *log, const char *title, const char *path,
                          bool is_from_environment, struct trace **started, clpool_error *error);

/* Closes the log, completes the file with the last levels, and frees the trace. */
clpool_status trace_finish(struct trace *trace, struct memory_levels levels, clpool_error *error);

#endif
