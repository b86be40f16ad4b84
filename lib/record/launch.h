/* Recording a launch's kernel, with its packed arguments and its guards. */
#ifndef LIB_RECORD_LAUNCH_H
#define LIB_RECORD_LAUNCH_H

#include "lib/record/argument.h"

/* Launches the recording's kernel. The arguments must have been checked. This reads their values. Host
 * arrays have no route yet: see array.h. */
clpool_status record_launch(struct recording *recording, const struct work_size *size,
                            const struct argument *arguments);

/* Gives the kernel a copy of a pointer's window, for when no sub-buffer is to be had. All pointers with the
 * same window get the same copy. The copying is recorded around the kernel. `*link` is the kernel's link in
 * the list, and is kept so. */
clpool_status record_window_copy(struct recording *recording, struct command ***link,
                                 struct pointer *pointer);

#endif
