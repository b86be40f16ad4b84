/* How many cores the process may use, and the cache that they share. */
#ifndef LIB_BASE_CORES_H
#define LIB_BASE_CORES_H

#include <stdint.h>

/* Returns the cores that the calling thread's affinity and the control groups' quotas allow, at least 1. */
uint32_t cores_usable(void);

/* Returns the tightest quota, in whole cores, of the control groups that `membership` lists and of all their
 * ancestors, or UINT64_MAX. `membership` is a file like /proc/self/cgroup, and `mount` is where they lie. */
uint64_t cores_within_quota(const char *membership, const char *mount);

/* Returns the size of the third-level cache, or 0. */
uint64_t cores_cache_bytes(void);

#endif
