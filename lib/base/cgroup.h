/* The limits that control groups put on the process. */
#ifndef LIB_BASE_CGROUP_H
#define LIB_BASE_CGROUP_H

#include <stdint.h>

/* `membership` is a file like /proc/self/cgroup, and `mount` is where the groups lie. */
struct cgroups {
    const char *membership, *mount;
};

#define OWN_CGROUPS ((struct cgroups){"/proc/self/cgroup", "/sys/fs/cgroup"})

/* Each returns the tightest limit of the groups and of all their ancestors, or UINT64_MAX. The first counts
 * whole cores. */
uint64_t cgroup_cores(struct cgroups groups);
uint64_t cgroup_memory(struct cgroups groups);

/* Returns the first number in a file of the kernel's, and sets `second` to the next. A missing one is 0. */
long system_file_numbers(const char *folder, const char *name, long *second);

#endif
