#include "lib/base/lock.h"

#include "lib/base/clock.h"

#include <sched.h>

#ifdef CLPOOL_CHECKED
static _Thread_local unsigned held_ranks;

void rank_enter(enum lock_rank rank) {
    ASSERT(held_ranks >> rank == 0);
    held_ranks |= 1U << rank;
}

void rank_leave(enum lock_rank rank) {
    ASSERT_HELD(rank);
    held_ranks &= ~(1U << rank);
}

bool rank_is_held(enum lock_rank rank) {
    return held_ranks >> rank & 1;
}
#endif

void spin_contend(struct spin *spin) {
    enum { SPINS = 200, YIELDS = 50 };
    for (unsigned tries = 0;; tries += tries < SPINS + YIELDS) {
        if (!atomic_load_explicit(&spin->held, memory_order_relaxed) &&
            !atomic_exchange_explicit(&spin->held, true, memory_order_acquire))
            return;
        if (tries < SPINS) {
            cpu_relax();
        } else if (tries < SPINS + YIELDS) {
            sched_yield();
        } else {
            /* Yielding does not help a preempted holder of lower priority. */
            struct timespec pause = timespec_of(50 * MICROSECOND);
            nanosleep(&pause, NULL);
        }
    }
}

void mutex_init(struct mutex *mutex, enum lock_rank rank) {
    pthread_mutex_init(&mutex->inner, NULL);
    mutex->rank = rank;
}

void mutex_destroy(struct mutex *mutex) {
    pthread_mutex_destroy(&mutex->inner);
}

void mutex_contend(struct mutex *mutex, uint64_t spin_ns) {
    for (uint64_t end = clock_now() + spin_ns; clock_now() < end;) {
        cpu_relax();
        if (pthread_mutex_trylock(&mutex->inner) == 0)
            return;
    }
    pthread_mutex_lock(&mutex->inner);
}

bool mutex_try_lock(struct mutex *mutex) {
    if (pthread_mutex_trylock(&mutex->inner) != 0)
        return false;
    rank_enter(mutex->rank);
    return true;
}
