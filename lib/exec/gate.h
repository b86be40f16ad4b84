/* A gate is a node that waits for something outside the pool: an outside event, a borrower's queue or another
 * pool. That may take for ever, so a node is placed behind a gate only if it depends on that gate anyway.
 *
 * Each shut gate has a bit, and each stream knows from which value on it is behind which gates. When the bits
 * run out, further gates share the last, and a stream with that one counts as behind a gate of its own. */
#ifndef LIB_EXEC_GATE_H
#define LIB_EXEC_GATE_H

#include "lib/exec/node.h"

enum { GATES = 64, SHARED_GATE = GATES - 1 };

struct stream_gates {
    uint64_t mask;
    uint64_t first_behind[GATES];
};

struct gates {
    uint64_t shut;
    uint64_t sharing; /* So many shut gates have the shared bit. */
};

/* All of these need the engine's lock. */

/* Returns the gates that the node's dependencies are behind. */
uint64_t gates_inherited(const struct node *node);

/* Whether a node behind `gates` would meet no other gate on this stream. */
bool gates_allow(const struct stream *stream, uint64_t gates);

/* Notes the gates of a node that has just been queued, its own among them. */
void gates_enter(struct engine *engine, struct node *node, uint64_t inherited);

/* Opens the gate of a node that has one shut. */
void gate_open(struct engine *engine, struct node *node);

/* This is for a stream that has become idle, which the shared gate may still mark. */
void gates_clear(struct stream *stream);

#endif
