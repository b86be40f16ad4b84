/* A stopwatch adds up the device's times for one operation. Its nodes and its handle each have a reference,
 * so the times outlive the work. The engine's lock guards them until the operation has retired. */
#ifndef LIB_EXEC_STOPWATCH_H
#define LIB_EXEC_STOPWATCH_H

#include "lib/base/scratch.h"
#include "lib/device/event.h"

enum timed_work { TIMED_UPLOAD, TIMED_KERNEL, TIMED_DOWNLOAD, TIMED_COPY, TIMED_KINDS };

struct stopwatch;

/* Returns one with one reference, or null. */
struct stopwatch *stopwatch_create(struct scratch *scratch);

/* Both ignore null, which the first then returns. */
struct stopwatch *stopwatch_retain(struct stopwatch *stopwatch);
void stopwatch_release(struct scratch *scratch, struct stopwatch *stopwatch);

/* `times` is null if the driver would not tell them. */
void stopwatch_add(struct stopwatch *stopwatch, enum timed_work work, const struct event_times *times);

clpool_status stopwatch_read(const struct stopwatch *stopwatch, clpool_times *times, clpool_error *error);

#endif
