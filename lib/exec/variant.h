/* PoCL before 6 keeps a variant of a kernel's code for each group size, width of grid, and whether there is
 * an offset. When a launch ends, it takes the reference from whichever variant of that group size was used
 * last, and aborts if that has none. So launches that could use different variants must not overlap.
 *
 * A launch is novel if it may make a new variant, as one does that is wider than all that have completed. It
 * is ordered with the kernel's launches of other sizes. Once the widest has run, nothing waits any more.
 *
 * Only drivers with the trait need this. All of it needs the engine's lock. */
#ifndef LIB_EXEC_VARIANT_H
#define LIB_EXEC_VARIANT_H

#include "lib/exec/node.h"

/* Adds the launches that a kernel's node must follow. Returns false if memory has run out. */
bool variant_prepare(struct engine *engine, struct node *node);

/* These are for a kernel's node that has been queued, and that is about to complete. */
void variant_record(const struct node *node);
void variant_forget(const struct node *node);

#endif
