/* Fitting an operation's buffers to its commands. Most commands take a block wherever it lies in its slab. A
 * few need one that has its slab to itself, and then the buffer moves, once:
 *
 *   - a mapping or a loan, since outside code is given the whole cl_mem;
 *   - a launch on a view where sub-buffers may not overlap, since the block itself needs one;
 *   - a first launch while the slab is contended, since the block then cannot get its sub-buffer safely;
 *   - a copy of a box between two buffers of one slab, which the driver takes for a copy within one.
 *
 * Where a move would have to wait for memory, a mapping stays in the shared slab. If that wait might be for a
 * gate, or there is no room at all, a loan or a launch gets a sub-buffer, a view gets a copy, and a box goes
 * through the host. */
#ifndef LIB_EXEC_FIT_H
#define LIB_EXEC_FIT_H

#include "lib/exec/operation.h"

/* Afterwards every buffer and temporary of the recording has a block that it keeps until the operation ends,
 * and all that a kernel takes has its cl_mem or its copy. */
clpool_status fit_operation(struct operation *operation);

#endif
