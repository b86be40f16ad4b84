#include "lib/device/traits.h"

#include "lib/base/basics.h"

#include <string.h>

/* The first row that matches a device applies. */
static const struct {
    const char *platform;
    bool needs_shared_memory;
    struct driver_traits traits;
} drivers[] = {
    {"NVIDIA CUDA",
     false,
     {.allows_disjoint_ranges = true,
      .spreads_failure = true,
      .starts_unflushed = true,
      .delays_kernel_events = true,
      .pins_wrapped_pages = true,
      .refuses_boxes_beyond_wrappers = true,
      .spins_for_callbacks = true,
      .races_on_sub_buffers = true,
      .binary_is_ptx = true}},
    {"Portable Computing Language",
     true,
     {.allows_disjoint_ranges = true,
      .runs_on_host_threads = true,
      .pins_wrapped_pages = true,
      .wraps_in_place = true,
      .aborts_without_memory = true,
      .hangs_on_failed_wait = true}},
    /* PoCL also drives GPUs and remote devices, between which it moves whole buffers. */
    {"Portable Computing Language", false, {.hangs_on_failed_wait = true}},
};

struct driver_traits driver_traits_of(const clpool_device_info *device) {
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strstr(device->platform, drivers[i].platform) &&
            (device->shares_host_memory || !drivers[i].needs_shared_memory))
            return drivers[i].traits;
    return (struct driver_traits){0};
}
