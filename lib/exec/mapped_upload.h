/* A large upload to a device that shares host memory: the buffer is mapped, and the workers copy into it. A
 * driver would use one memcpy, on one thread, and three times slower still for some pairs of addresses. */
#ifndef LIB_EXEC_MAPPED_UPLOAD_H
#define LIB_EXEC_MAPPED_UPLOAD_H

#include "lib/exec/node.h"

bool mapped_upload_suits(const struct engine *engine, const struct command *command);

/* Gives the node this route. Returns false if there is no memory for that. */
bool mapped_upload_create(struct engine *engine, struct node *node);
void mapped_upload_destroy(struct engine *engine, struct node *node);

/* ---- These need the engine's lock ---- */

/* Issues the map, or once the copy is done the unmap. Returns whether it did either. */
bool mapped_upload_issue(struct engine *engine, struct node *node);
void mapped_upload_pass_fence(struct engine *engine, struct node *node);

/* Whether no worker is reading the source. In a failed pool, a node may be skipped while one is. */
bool mapped_upload_is_quiet(const struct node *node);

#endif
