#include "lib/base/cores.h"

#include "lib/base/basics.h"
#include "lib/base/cgroup.h"

#include <sched.h>
#include <unistd.h>

uint32_t cores_usable(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = cgroup_cores(OWN_CGROUPS);
    return (uint32_t)larger(1, smaller(cores > 0 ? (uint64_t)cores : 1, quota));
}

/* Linux gives it in KiB. */
uint64_t cores_cache_bytes(void) {
    long unused;
    return (uint64_t)system_file_numbers("/sys/devices/system/cpu/cpu0/cache/index3", "size", &unused) * KIB;
}
