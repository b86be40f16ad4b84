/* The host's side of an upload. A copied source is copied before the call returns. A lent one is left where
 * it is, and under CLPOOL_DEBUG_LENT its digest is taken at submission and again after its upload. */
#ifndef LIB_EXEC_SOURCE_H
#define LIB_EXEC_SOURCE_H

#include "lib/exec/node.h"

static inline bool node_copies_source(const struct node *node) {
    return node->command->kind == COMMAND_UPLOAD && node->command->copy.from.resource.kind == RESOURCE_COPIED;
}

/* Makes the copy, and points the node at it. The node's operation must have been admitted. */
clpool_status source_copy(struct engine *engine, struct node *node, clpool_error *error);
void source_release(struct engine *engine, struct transfer *transfer);

/* This does nothing if earlier work may have yet to write the source. */
void source_take_digest(struct engine *engine, struct node *node);
clpool_status source_verify(const struct node *node, clpool_error *error);

#endif
