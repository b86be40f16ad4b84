/* CLPOOL_TRACE_ALLOCATIONS: a line "a ID BYTES" when a buffer, image or temporary begins, and "f ID" when it
 * ends, which `./dev bench --trace` replays. A thread of its own writes it from the allocation log. */
#ifndef LIB_POOL_ALLOCATION_TRACE_H
#define LIB_POOL_ALLOCATION_TRACE_H

#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/resource/allocation_log.h"

struct allocation_trace;

/* Opens the log, which `lock` guards. The file is named as in trace_start. */
clpool_status allocation_trace_start(struct allocation_log *log, struct spin *lock, const char *path,
                                     bool is_from_environment, struct allocation_trace **started,
                                     clpool_error *error);

/* Closes the log, completes the file, and frees the trace. */
clpool_status allocation_trace_finish(struct allocation_trace *trace, clpool_error *error);

#endif
