/* LLVM, in PoCL and other drivers, puts crash handlers over the program's when it first starts or compiles.
 * They fire once, and leave the default action in force while they run, so a runtime that takes SIGSEGV on
 * purpose dies when two of its threads do. LLVM installs them once, so putting the program's back lasts. */
#ifndef LIB_DEVICE_SIGNAL_HANDLERS_H
#define LIB_DEVICE_SIGNAL_HANDLERS_H

#include <signal.h>

struct signal_handlers {
    struct sigaction actions[SIGSYS + 1];
};

/* These bracket driver calls that may start LLVM. Brackets on several threads may overlap. */
void signal_handlers_save(struct signal_handlers *saved);
void signal_handlers_reclaim(const struct signal_handlers *saved);

#endif
