/* The exit hook sees to the pools that are still open when the process ends: it reports their leaks, and
 * completes their traces. */
#ifndef LIB_INSPECT_EXIT_HOOK_H
#define LIB_INSPECT_EXIT_HOOK_H

/* Call this once the driver is loaded, so that our handler runs before the driver's. It may be repeated. */
void exit_hook_install(void);

#endif
