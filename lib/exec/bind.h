/* Binding turns what a command says into what the driver needs: a cl_mem for each buffer, a route for host
 * memory, and for each reference the range that this driver needs to have ordered. */
#ifndef LIB_EXEC_BIND_H
#define LIB_EXEC_BIND_H

#include "lib/exec/node.h"
#include "lib/exec/operation.h"

/* Moves the recorded commands into a chain of bound nodes, which has at least one. */
clpool_status bind_operation(struct operation *operation);

/* Gives a launch's pointers their cl_mems and ranges. This may be repeated. */
void bind_kernel(const struct engine *engine, struct command *command);

/* Binds a node that has no pointers and no host memory. */
void bind_plain_node(const struct engine *engine, struct node *node);

/* The temporaries' blocks go back to the cache, with their work in flight. */
void bind_release_temporaries(struct operation *operation);

#endif
