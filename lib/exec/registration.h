/* Registrations, as the caller meets them: memory of its own that stays pinned in place. */
#ifndef LIB_EXEC_REGISTRATION_H
#define LIB_EXEC_REGISTRATION_H

#include "lib/exec/engine.h"

struct registration;

/* See clpool_host_register. */
clpool_status registration_create(struct engine *engine, uintptr_t address, uint64_t bytes,
                                  const clpool_submit *options, struct registration **made, bool *is_pinned,
                                  clpool_error *error);

/* Leaves the rest to the progress thread. This needs the pool's lock, and the pool must be open. */
void registration_release(struct engine *engine, struct registration *registration);

/* Whether a transfer of any pool is using one of the live registrations' pins. */
bool registrations_are_in_use(struct engine *engine);

/* This is for a pool that is closing, whose handles no longer refer to their registrations. */
void registrations_release_all(struct engine *engine);

#endif
