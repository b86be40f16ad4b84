/* CLPOOL_TRACE: a timeline in Chrome's JSON format, with a lane for each queue and counters of memory. */
#ifndef LIB_INSPECT_TRACE_H
#define LIB_INSPECT_TRACE_H

#include "lib/pool/pool.h"

/* If another pool is writing `path`, or an earlier one had it from the environment too, the file is named
 * "trace.2.json" and so on. */
clpool_status trace_start(struct pool *pool, const char *path, bool from_environment, clpool_error *error);

/* Completes the file, if there is one. May be repeated. */
clpool_status trace_finish(struct pool *pool, clpool_error *error);

#endif
