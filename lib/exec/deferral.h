/* Which commands the driver may hold back behind an outside event. It then submits them from a thread of its
 * own, under no lock of ours, and may still be doing so long after the gate has opened. Their slabs are
 * marked until they are complete, for the sake of a driver that races on sub-buffers. */
#ifndef LIB_EXEC_DEFERRAL_H
#define LIB_EXEC_DEFERRAL_H

#include "lib/exec/node.h"

/* Marks the slabs of a node that has just been queued, if it may be deferred. This needs the engine's lock.
 */
void deferral_note_queued(const struct engine *engine, const struct node *node);

#endif
