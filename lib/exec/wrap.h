/* Where the device shares host memory, a kernel takes a lent array where it lies, through a wrapper that
 * lasts as long as its node. The array is copied after all wherever the result could differ. */
#ifndef LIB_EXEC_WRAP_H
#define LIB_EXEC_WRAP_H

#include "lib/exec/node.h"
#include "lib/exec/operation.h"

/* Marks the arrays of the operation's launch that are to be wrapped, and records what else that takes. */
clpool_status wrap_choose(struct operation *operation);

/* Makes the wrappers for the node of a launch. */
clpool_status wrap_bind_kernel(struct operation *operation, struct node *node);

/* Hands the node of a read-back its wrapper, which the launch's node had. */
clpool_status wrap_bind_read_back(const struct operation *operation, struct node *node);

void wrap_release(struct engine *engine, const struct node *node);

#endif
