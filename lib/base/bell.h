/* Sleeping until something happens. Ringing takes no lock, so release calls and driver callbacks may do it.
 * A sleeper peeks, tests its condition, and then sleeps on what it peeked: no ring in between is lost. */
#ifndef LIB_BASE_BELL_H
#define LIB_BASE_BELL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Zero is a valid state. */
struct bell {
    _Atomic uint32_t rings;
    _Atomic uint32_t sleepers;
};

static inline uint32_t bell_peek(struct bell *bell) {
    return atomic_load(&bell->rings);
}

void bell_ring(struct bell *bell);
void bell_ring_for(struct bell *bell, uint32_t most_sleepers);

/* Both return whether the bell has rung since `seen`. The sleep may end early. */
bool bell_sleep(struct bell *bell, uint32_t seen, uint64_t deadline);
bool bell_spin(struct bell *bell, uint32_t seen, uint64_t deadline);

#endif
