/* Tokens, as the caller meets them: asking for a notification, and draining those that have come back. */
#ifndef LIB_EXEC_TOKEN_H
#define LIB_EXEC_TOKEN_H

#include "lib/exec/engine.h"

/* Returns the token once the operation has retired, or with null when `when` has come. */
clpool_status token_notify(struct engine *engine, const struct receipt *receipt, uint32_t when, void *value,
                           clpool_release_fn release, clpool_error *error);

/* Gives the oldest returned record; else CLPOOL_PENDING, or CLPOOL_ERROR_CLOSED if none will ever come. */
clpool_status tokens_drain_one(struct engine *engine, clpool_record *record);

/* This is readable while there are records to drain. */
int tokens_descriptor(const struct engine *engine);

/* No more will come, so the descriptor stays readable, like a pipe's at its end. */
void tokens_close(struct engine *engine);

#endif
