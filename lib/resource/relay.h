/* A relay is host memory between two pools. The sender downloads into it and then announces how that went,
 * and the receiver uploads from it. The two share nothing else, so neither needs the other's lock. */
#ifndef LIB_RESOURCE_RELAY_H
#define LIB_RESOURCE_RELAY_H

#include "clpool.h"
#include "lib/base/event_count.h"
#include "lib/memory/bounce.h"

struct relay;

/* Returns a relay with one reference, or null. It may outlive the pool of `store`. `receiver` is signalled by
 * the announcement, and is never freed. */
struct relay *relay_create(struct bounce_store *store, uint64_t bytes, struct event_count *receiver);
void relay_retain(struct relay *relay);
void relay_release(struct relay *relay);

char *relay_address(struct relay *relay);

/* `failure` is null if the bytes have arrived. */
void relay_announce(struct relay *relay, const clpool_error *failure);

/* Returns CLPOOL_PENDING until the announcement, and then CLPOOL_OK or the status of relay_failure. */
clpool_status relay_state(const struct relay *relay);
const clpool_error *relay_failure(const struct relay *relay);

#endif
