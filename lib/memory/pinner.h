/* A thread that pins the rings, so that no caller has to. Pinning a byte costs several times as much as
 * moving it, so a ring grows only as far as the traffic that it has seen. The thread starts when it is first
 * needed. */
#ifndef LIB_MEMORY_PINNER_H
#define LIB_MEMORY_PINNER_H

#include "lib/base/event_count.h"
#include "lib/memory/ring.h"

enum { RINGS = 3 };

struct pinner {
    struct device *device;
    struct ring *rings[RINGS];
    struct event_count *done; /* This is signalled whenever a ring has grown, or has failed to. */
    struct event_count work;
    atomic_bool is_claimed; /* Somebody has started the thread, or is about to. */
    atomic_bool is_stopping;
    pthread_t thread;
};

/* Has the ring grow, if its traffic warrants that or if it `must` have some memory. `bytes` is the size of
 * the transfer at hand. Any thread may call this, with any lock held but a leaf. */
void pinner_request(struct pinner *pinner, struct ring *ring, uint64_t bytes, bool must);

/* No request may be under way or follow. */
void pinner_stop(struct pinner *pinner);

#endif
