/* A launch's host arrays. The launch only says what they are, and the engine chooses how each gets to the
 * kernel. The route that always works is recorded here: a temporary buffer, with an upload before the kernel
 * and a download after it. */
#ifndef LIB_RECORD_ARRAY_H
#define LIB_RECORD_ARRAY_H

#include "lib/record/recording.h"

/* Gives that route to each array that is not wrapped. */
clpool_status record_array_transfers(struct recording *recording);

/* Follows the launch with a read-back of each wrapped output. */
clpool_status record_array_read_backs(struct recording *recording);

#endif
