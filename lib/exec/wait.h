/* Waiting for work. These give CLPOOL_OK, CLPOOL_PENDING at the deadline, or the failure of the work. On a
 * progress thread, all but a poll give CLPOOL_ERROR_DEADLOCK. */
#ifndef LIB_EXEC_WAIT_H
#define LIB_EXEC_WAIT_H

#include "lib/exec/engine.h"

clpool_status wait_for_operation(struct engine *engine, struct receipt receipt, uint64_t deadline,
                                 clpool_error *error);

/* Waits until the work of one of the points has retired, however it ended. */
clpool_status wait_for_any(struct engine *engine, const struct timepoint *points, size_t count,
                           uint64_t deadline, clpool_error *error);

/* Waits for everything that has been submitted so far, and for the registrations that have been released. */
clpool_status wait_for_all_work(struct engine *engine, uint64_t deadline, clpool_error *error);

/* Waits until the host may have `access` to its bytes. */
clpool_status wait_for_host_memory(struct engine *engine, const void *address, uint64_t bytes,
                                   uint32_t access, uint64_t deadline, clpool_error *error);

/* Waits until the driver has the node at `point`. Unless `event` is null, sets that, retained, or to null if
 * the node is complete. */
clpool_status wait_for_issue(struct engine *engine, struct timepoint point, uint64_t deadline,
                             cl_event *event, clpool_error *error);

/* This is the same wait in a call that gives memory to outside code, and has flags instead of a deadline. */
clpool_status wait_to_hand_over(struct engine *engine, struct timepoint point, uint32_t flags,
                                cl_event *event, clpool_error *error);

/* Waits until nothing at all is in flight, not even a token. Another pool's thread may call this too. */
void wait_for_rest(struct engine *engine);

/* Whether nothing is in flight now. */
bool wait_is_at_rest(struct engine *engine);

/* A thread that waits for operations of several pools reads the count, has each operation watched, checks
 * that none has retired, and then sleeps on the value that it read. With `polls`, watching also polls the
 * pool. */
uint32_t wait_across_pools_read(void);
void wait_across_pools_watch(struct engine *engine, struct timepoint point, bool polls);
clpool_status wait_across_pools_sleep(uint32_t seen, uint64_t deadline, clpool_error *error);

#endif
