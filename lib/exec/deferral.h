/* Which commands the driver may hold back behind an outside event. It then submits them from a thread of its
 * own, under no lock of ours, and may still be doing so long after the gate has opened. Their slabs are
 * marked until they are complete, for the sake of a driver that races on sub-buffers.
 *
 * That thread also moves ordinary memory that bypasses the rings. The mark would spread to all that follows
 * such a transfer, so those nodes are kept from the driver until it has ended instead.
 *
 * All of it needs the engine's lock. */
#ifndef LIB_EXEC_DEFERRAL_H
#define LIB_EXEC_DEFERRAL_H

#include "lib/exec/stream.h"

/* Marks the slabs of a node that has just been queued, if it may be deferred. */
void deferral_note_queued(const struct engine *engine, const struct node *node);

/* Whether a transfer that has just been queued could bypass the rings at no cost to other work. */
bool deferral_allows_bypass(const struct engine *engine, const struct node *node);

/* Marks the slab of such a transfer that does. */
void deferral_note_bypass(const struct engine *engine, struct node *node);

/* Work that follows this value of the stream may be issued. */
static inline uint64_t deferral_free_through(const struct stream *stream) {
    return stream->last_bypass > stream->device_done ? stream->last_bypass - 1 : stream->issued;
}

#endif
