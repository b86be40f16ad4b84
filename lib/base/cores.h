/* How many cores the process may use, and the cache that they share. */
#ifndef LIB_BASE_CORES_H
#define LIB_BASE_CORES_H

#include <stdint.h>

/* Returns the cores that the calling thread's affinity and the control groups' quotas allow, at least 1. */
uint32_t cores_usable(void);

/* Returns the size of the third-level cache, or 0. */
uint64_t cores_cache_bytes(void);

#endif
