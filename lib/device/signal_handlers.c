#include "lib/device/signal_handlers.h"

#include <stdbool.h>
#include <stddef.h>

void signal_handlers_save(struct signal_handlers *saved) {
    *saved = (struct signal_handlers){0};
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &saved->actions[number]);
}

/* Known by its flags. Any other new handler stays: it is another thread's, or the one for SIGFPE with which
 * PoCL survives a kernel's division by zero. */
static bool is_new_crash_handler(const struct sigaction *now, const struct sigaction *before) {
    const unsigned flags = SA_RESETHAND | SA_NODEFER | SA_ONSTACK;
    return now->sa_handler != before->sa_handler && ((unsigned)now->sa_flags & flags) == flags;
}

void signal_handlers_reclaim(const struct signal_handlers *saved) {
    struct signal_handlers now;
    signal_handlers_save(&now);
    if (!is_new_crash_handler(&now.actions[SIGSEGV], &saved->actions[SIGSEGV]))
        return;
    /* LLVM takes SIGUSR1 too, with a handler of another kind. */
    for (int number = 1; number <= SIGSYS; number++)
        if (number == SIGUSR1 || is_new_crash_handler(&now.actions[number], &saved->actions[number]))
            sigaction(number, &saved->actions[number], NULL);
}
