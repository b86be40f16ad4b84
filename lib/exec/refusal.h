/* Telling that a demand for device memory can never be met, and saying where the memory is. All of it needs
 * the cache's growth lock and the pool's lock. */
#ifndef LIB_EXEC_REFUSAL_H
#define LIB_EXEC_REFUSAL_H

#include "lib/exec/room.h"

/* Whether what is held and what the demand adds would fit the budgets. */
bool refusal_allows_more(const struct engine *engine, const struct demand *demand);

/* Refuses that, and a demand that exceeds the device's budget by itself. */
clpool_status refusal_check(const struct engine *engine, struct demand *demand, clpool_error *error);

/* Records that `bytes` are not to be had. With `is_drivers`, the record has the driver's refusal already. */
clpool_status refusal_explain(const struct engine *engine, uint64_t bytes, bool is_drivers,
                              clpool_error *error);

#endif
