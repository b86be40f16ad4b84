#include "lib/base/event_count.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void event_count_signal(struct event_count *count) {
    atomic_fetch_add(&count->signals, 1);
    if (atomic_load(&count->sleepers))
        syscall(SYS_futex, &count->signals, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

bool event_count_sleep(struct event_count *count, uint32_t seen, uint64_t deadline) {
    struct timespec until = timespec_of(deadline);
    atomic_fetch_add(&count->sleepers, 1);
    if (event_count_read(count) == seen)
        syscall(SYS_futex, &count->signals, FUTEX_WAIT_BITSET_PRIVATE, seen,
                deadline == NO_DEADLINE ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    atomic_fetch_sub(&count->sleepers, 1);
    return event_count_read(count) != seen;
}

bool event_count_spin(struct event_count *count, uint32_t seen, uint64_t deadline) {
    while (event_count_read(count) == seen) {
        if (clock_now() >= deadline)
            return false;
        cpu_relax();
    }
    return true;
}
