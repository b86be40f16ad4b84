/* Planning a launch: the uploads of its host arrays, the kernel, and the downloads. */
#ifndef LIB_KERNEL_LAUNCH_H
#define LIB_KERNEL_LAUNCH_H

#include "lib/kernel/argument.h"
#include "lib/schedule/plan.h"

/* There is one argument for each parameter, with its handle resolved. */
clpool_status plan_launch(struct plan *plan, struct kernel *kernel, const clpool_range *range,
                          struct argument *arguments);

#endif
