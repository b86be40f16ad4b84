/* The limits on operations and copied bytes in flight. Callers that wait for room are served in turn: a later
 * one goes first only if it takes nothing that an earlier one is waiting for. All of it needs the engine's
 * lock. */
#ifndef LIB_EXEC_ADMISSION_H
#define LIB_EXEC_ADMISSION_H

#include "clpool.h"
#include "lib/base/list.h"
#include "lib/base/lock.h"

struct engine;

struct admission {
    uint64_t most_operations, most_copied_bytes;
    counter in_flight;
    uint64_t copied_bytes;
    struct link waiting; /* The caller that came first comes first. */
};

void admission_init(struct admission *admission, const clpool_config *config);

/* Whether admission_take could follow at once. */
bool admission_has_room(const struct admission *admission, uint64_t copied_bytes);

/* Waits for room, unless `flags` forbid that. The lock is dropped meanwhile. admission_take must follow. */
clpool_status admission_await(struct engine *engine, uint64_t copied_bytes, uint32_t flags,
                              clpool_error *error);

static inline void admission_take(struct admission *admission, uint64_t copied_bytes) {
    counter_add(&admission->in_flight, 1);
    admission->copied_bytes += copied_bytes;
}

static inline void admission_give_back(struct admission *admission, uint64_t operations,
                                       uint64_t copied_bytes) {
    ASSERT(counter_read(&admission->in_flight) >= operations && admission->copied_bytes >= copied_bytes);
    counter_subtract(&admission->in_flight, operations);
    admission->copied_bytes -= copied_bytes;
}

#endif
