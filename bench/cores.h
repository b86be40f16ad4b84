/* Holds the whole process to a few cores, as if the host had no more. */
#ifndef BENCH_CORES_H
#define BENCH_CORES_H

#include "bench/support.h"

/* The number of logical cores that the process may use while it is not held. */
size_t cores_usable(void);

/* Holds every thread, the driver's too, to `count` of those, or to all if there are fewer. They lie on
 * different physical cores where possible. A pool counts the cores when it opens, so call this first. */
void cores_hold(size_t count);

/* Gives every thread all the usable cores again. */
void cores_restore(void);

#endif
