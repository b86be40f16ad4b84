#include "lib/device/headroom.h"

#include "lib/device/discovery.h"

#include <CL/cl_ext.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* ---- The device's free memory ---- */

clpool_status headroom_init(struct device *device, clpool_error *error) {
    /* Where the device shares host memory, falling back to that costs nothing. */
    if (device->info.shares_host_memory)
        return CLPOOL_OK;
    return discovery_has_extension(device->info.id, "cl_amd_device_attribute_query",
                                   &device->tells_free_memory, error);
}

/* The driver gives the total and then the largest free block, in kibibytes. An allocation need not be one
 * block, so only the total counts. A driver that does not answer is left to decide for itself. */
static clpool_status check_free_memory(const struct device *device, uint64_t bytes, clpool_error *error) {
    size_t free_kib[2] = {0};
    cl_int code =
        clGetDeviceInfo(device->info.id, CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, sizeof free_kib, free_kib, NULL);
    uint64_t free_bytes = saturating_multiply(free_kib[0], KIB);
    if (code != CL_SUCCESS || bytes <= free_bytes)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY,
                "out of device memory: %" PRIu64 " bytes are wanted, and the driver has %" PRIu64 " free",
                bytes, free_bytes);
}

/* ---- The process's address space ---- */

/* The driver's own records need room beside the allocation. */
#define SPARE_BYTES (2 * MIB)

/* The system may refuse so much even with no limit set, and a trial is cheap beside using it. */
#define LEAST_ALWAYS_TRIED (64 * MIB)

/* This keeps two allocations, of any pools, from counting on the same room. */
static pthread_mutex_t address_space_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static bool system_would_give(uint64_t bytes) {
    if (bytes < LEAST_ALWAYS_TRIED && !is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA))
        return true;
    uint64_t tried = saturating_add(bytes, SPARE_BYTES);
    void *trial = mmap(NULL, tried, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return false;
    munmap(trial, tried);
    return true;
}

clpool_status headroom_enter(const struct device *device, uint64_t bytes, clpool_error *error) {
    if (!device->traits.aborts_without_memory)
        return device->tells_free_memory ? check_free_memory(device, bytes, error) : CLPOOL_OK;
    pthread_mutex_lock(&address_space_lock);
    if (system_would_give(bytes))
        return CLPOOL_OK;
    pthread_mutex_unlock(&address_space_lock);
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY,
                "out of device memory: the system will not give the process %" PRIu64
                " more bytes (see ulimit -v and -d)",
                bytes);
}

void headroom_leave(const struct device *device) {
    if (device->traits.aborts_without_memory)
        pthread_mutex_unlock(&address_space_lock);
}
