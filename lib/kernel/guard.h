/* CLPOOL_DEBUG_GUARD: the bytes past a buffer's end are set before each kernel that may write it, and read
 * back afterwards. */
#ifndef LIB_KERNEL_GUARD_H
#define LIB_KERNEL_GUARD_H

#include "lib/kernel/argument.h"
#include "lib/schedule/plan.h"

/* Both do nothing for an argument that has no guard. */
clpool_status plan_guard_setting(struct plan *plan, const struct argument *argument);
clpool_status plan_guard_check(struct plan *plan, const struct kernel *kernel, uint32_t index,
                               const struct argument *argument);

#endif
