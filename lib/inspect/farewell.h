/* What is reported when a pool closes, or when the process exits with it open: leaks and the trace. */
#ifndef LIB_INSPECT_FAREWELL_H
#define LIB_INSPECT_FAREWELL_H

#include "lib/pool/pool.h"

/* Call once the driver is loaded, so that at exit ours is the earlier handler. */
void farewell_arrange(struct pool *pool);

#endif
