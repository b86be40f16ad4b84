/* The process around the library: fork, exit, threads and memory. */
#ifndef LIB_BASE_PROCESS_H
#define LIB_BASE_PROCESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

extern atomic_bool process_is_forked_child;

/* Drivers and our threads do not survive a fork. */
static inline bool process_was_forked(void) {
    return atomic_load_explicit(&process_is_forked_child, memory_order_relaxed);
}

/* Call before the first use of a driver. */
void process_watch_forks(void);

/* Brackets driver calls that nobody is waiting for, such as eviction. They must not run while exit handlers
 * take the driver apart, so exit waits for those under way, and entering fails from then on. */
bool process_enter_background(void);
void process_leave_background(void);
void process_stop_background(void);

/* Starts a thread that takes no asynchronous signal, since language runtimes expect those on their own. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Returns the host's memory, or what the control groups allow if that is less. */
uint64_t process_host_memory(void);

#endif
