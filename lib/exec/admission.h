/* The limits on operations and host memory in flight. Callers that wait for room are served in turn: a later
 * one goes first only if it leaves an operation for each earlier one, and takes no bytes of a limited kind
 * that one of them wants. All of it needs the engine's lock. */
#ifndef LIB_EXEC_ADMISSION_H
#define LIB_EXEC_ADMISSION_H

#include "clpool.h"
#include "lib/base/list.h"
#include "lib/base/lock.h"

struct engine;

/* This is the host memory that work keeps from being freed, in bytes. */
struct host_load {
    uint64_t copied, lent;
};

static inline void host_load_add(struct host_load *load, struct host_load more) {
    load->copied += more.copied;
    load->lent += more.lent;
}

static inline bool host_load_is_within(struct host_load load, struct host_load bound) {
    return load.copied <= bound.copied && load.lent <= bound.lent;
}

struct admission {
    uint64_t most_operations;
    struct host_load most_load;
    counter in_flight;
    struct host_load load;
    struct link waiting; /* The caller that came first comes first. */
};

void admission_init(struct admission *admission, const clpool_config *config);

/* This is the usual case of the next, which costs no call. */
static inline bool admission_is_clear(const struct admission *admission, struct host_load load) {
    return !(load.copied | load.lent) && list_is_empty(&admission->waiting) &&
           counter_read(&admission->in_flight) < admission->most_operations;
}

/* Whether admission_take could follow at once. */
bool admission_has_room(const struct admission *admission, struct host_load load);

/* Waits for room, unless `flags` forbid that. The lock is dropped meanwhile. admission_take must follow. */
clpool_status admission_await(struct engine *engine, struct host_load load, uint32_t flags,
                              clpool_error *error);

static inline void admission_take(struct admission *admission, struct host_load load) {
    counter_add(&admission->in_flight, 1);
    host_load_add(&admission->load, load);
}

static inline void admission_give_back(struct admission *admission, uint64_t operations,
                                       struct host_load load) {
    ASSERT(counter_read(&admission->in_flight) >= operations && host_load_is_within(load, admission->load));
    counter_subtract(&admission->in_flight, operations);
    admission->load.copied -= load.copied;
    admission->load.lent -= load.lent;
}

#endif
