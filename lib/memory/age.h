/* Memory that is kept for reuse goes back once it has been unused for AGE_TICKS whole ticks of the progress
 * thread. */
#ifndef LIB_MEMORY_AGE_H
#define LIB_MEMORY_AGE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { AGE_TICKS = 4 };

/* `ticks` have come since the last use. The first of them ended a tick that was not whole. */
static inline bool age_is_due(uint64_t ticks) {
    return ticks > AGE_TICKS;
}

/* This is the age of something that is given back as a whole. Any thread may use it. */
struct age {
    _Atomic uint64_t ticks;
};

static inline void age_reset(struct age *age) {
    atomic_store_explicit(&age->ticks, 0, memory_order_relaxed);
}

/* Counts a tick, and returns whether the memory is due to go back. */
static inline bool age_tick(struct age *age) {
    return age_is_due(atomic_fetch_add_explicit(&age->ticks, 1, memory_order_relaxed) + 1);
}

#endif
