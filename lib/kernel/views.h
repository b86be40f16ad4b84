/* Giving a kernel part of a block as a pointer of its own. */
#ifndef LIB_KERNEL_VIEWS_H
#define LIB_KERNEL_VIEWS_H

#include "lib/kernel/argument.h"
#include "lib/schedule/plan.h"

/* Settles which arguments need a sub-buffer, and makes room for those. All must have their blocks. */
void plan_views(struct plan *plan, const struct kernel *kernel, struct argument *arguments);

/* The sub-buffer for one of them. */
clpool_status plan_view(struct plan *plan, const struct span *span, cl_mem *memory);

#endif
