/* Giving a kernel part of a block as a pointer of its own: a sub-buffer, or failing that a copy. */
#ifndef LIB_KERNEL_VIEWS_H
#define LIB_KERNEL_VIEWS_H

#include "lib/kernel/argument.h"
#include "lib/schedule/plan.h"

/* Every argument must have its block. */
clpool_status plan_views(struct plan *plan, const struct kernel *kernel, struct argument *arguments);

/* After the kernel: brings back what it may have written to a copy. */
clpool_status plan_view_return(struct plan *plan, const struct argument *argument);

#endif
