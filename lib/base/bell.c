#include "lib/base/bell.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void bell_ring_for(struct bell *bell, uint32_t most_sleepers) {
    atomic_fetch_add(&bell->rings, 1);
    if (most_sleepers && atomic_load(&bell->sleepers))
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, most_sleepers, NULL, NULL, 0);
}

void bell_ring(struct bell *bell) {
    bell_ring_for(bell, INT32_MAX);
}

bool bell_sleep(struct bell *bell, uint32_t seen, uint64_t deadline) {
    struct timespec until = timespec_of(deadline);
    atomic_fetch_add(&bell->sleepers, 1);
    if (bell_peek(bell) == seen)
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT_BITSET_PRIVATE, seen,
                deadline == NO_DEADLINE ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    atomic_fetch_sub(&bell->sleepers, 1);
    return bell_peek(bell) != seen;
}

bool bell_spin(struct bell *bell, uint32_t seen, uint64_t deadline) {
    while (bell_peek(bell) == seen) {
        if (clock_now() >= deadline)
            return false;
        cpu_relax();
    }
    return true;
}
