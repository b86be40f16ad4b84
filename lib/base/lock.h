/* Locks with a rank. A thread takes them in rising rank only, which checked builds enforce. */
#ifndef LIB_BASE_LOCK_H
#define LIB_BASE_LOCK_H

#include "lib/base/basics.h"

#include <pthread.h>
#include <stdatomic.h>

enum lock_rank {
    RANK_CLOSE,    /* This lets one thread at a time close a pool. */
    RANK_PROGRAMS, /* This guards a pool's list of programs. It is never held across a compilation. */
    RANK_PEERS,    /* This guards the process's list of block caches. */
    RANK_SLABS,    /* A block cache's growth lock guards its slabs, and lets one thread move buffers. */
    RANK_GROWTH,   /* Each ring, the staging slabs, the sub-buffers and the samplers have one, to grow. */
    RANK_ENGINE,   /* This guards a pool's streams and nodes, and the hazards of its blocks. */
    RANK_DRIVER,   /* Each command's call holds this. See device_lock_driver. */
    RANK_TOKENS,   /* This guards the queue of tokens that wait to be drained. */
    RANK_STAGING,  /* This guards the list of staging slabs, and their regions. */
    RANK_POOL,     /* This guards a pool's state, its handles, its buffers and its block cache. */
    RANK_LEAF      /* No other lock is ever taken under one of these. */
};

#ifdef CLPOOL_CHECKED
void rank_enter(enum lock_rank rank);
void rank_leave(enum lock_rank rank);
bool rank_is_held(enum lock_rank rank);
#define ASSERT_HELD(rank) ASSERT(rank_is_held(rank))
#else
#define rank_enter(rank) ((void)0)
#define rank_leave(rank) ((void)0)
#define ASSERT_HELD(rank) ((void)0)
#endif

static inline void cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* A spin lock is for a few instructions' work, and is never held across a driver call. It costs one atomic
 * exchange where a mutex costs two, which is most of the price of acquiring and releasing a buffer. */
struct spin {
    atomic_bool held;
    enum lock_rank rank;
};

COLD void spin_contend(struct spin *spin);

static inline void spin_init(struct spin *spin, enum lock_rank rank) {
    atomic_init(&spin->held, false);
    spin->rank = rank;
}

static inline void spin_lock(struct spin *spin) {
    rank_enter(spin->rank);
    if (atomic_exchange_explicit(&spin->held, true, memory_order_acquire))
        spin_contend(spin);
}

static inline void spin_unlock(struct spin *spin) {
    rank_leave(spin->rank);
    atomic_store_explicit(&spin->held, false, memory_order_release);
}

struct mutex {
    pthread_mutex_t inner;
    enum lock_rank rank;
};

void mutex_init(struct mutex *mutex, enum lock_rank rank);
void mutex_destroy(struct mutex *mutex);
COLD void mutex_contend(struct mutex *mutex, uint64_t spin_ns);

static inline void mutex_lock(struct mutex *mutex) {
    rank_enter(mutex->rank);
    pthread_mutex_lock(&mutex->inner);
}

/* Tries for `spin_ns` before it sleeps, which pays where the holder runs on another core and is soon done. */
static inline void mutex_lock_spinning(struct mutex *mutex, uint64_t spin_ns) {
    rank_enter(mutex->rank);
    if (pthread_mutex_trylock(&mutex->inner) != 0)
        mutex_contend(mutex, spin_ns);
}

/* Returns false, and does not wait, if another thread has the lock. */
bool mutex_try_lock(struct mutex *mutex);

static inline void mutex_unlock(struct mutex *mutex) {
    rank_leave(mutex->rank);
    pthread_mutex_unlock(&mutex->inner);
}

/* A counter has one writer at a time, under some lock, and readers that take none. */
typedef _Atomic uint64_t counter;

static inline uint64_t counter_read(const counter *value) {
    return atomic_load_explicit(value, memory_order_relaxed);
}

static inline void counter_add(counter *value, uint64_t amount) {
    atomic_store_explicit(value, counter_read(value) + amount, memory_order_relaxed);
}

static inline void counter_subtract(counter *value, uint64_t amount) {
    atomic_store_explicit(value, counter_read(value) - amount, memory_order_relaxed);
}

#endif
