/* An event count lets a thread sleep until something happens. A sleeper reads the count, tests its condition,
 * and then sleeps on the value that it read, so a signal in between is never lost. Signalling takes no lock,
 * which is why clpool_release and a driver's callback may do it. */
#ifndef LIB_BASE_EVENT_COUNT_H
#define LIB_BASE_EVENT_COUNT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed event count is ready for use. */
struct event_count {
    _Atomic uint32_t signals;
    _Atomic uint32_t sleepers; /* While this is 0, a signal needs no system call. */
};

static inline uint32_t event_count_read(struct event_count *count) {
    return atomic_load(&count->signals);
}

void event_count_signal(struct event_count *count);

/* Both return whether there has been a signal since `seen`. The sleep may end early without one. */
bool event_count_sleep(struct event_count *count, uint32_t seen, uint64_t deadline);
bool event_count_spin(struct event_count *count, uint32_t seen, uint64_t deadline);

#endif
