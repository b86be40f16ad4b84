#include "lib/device/traits.h"

#include "lib/base/basics.h"

#include <stdlib.h>
#include <string.h>

enum devices { ANY_DEVICE, SHARING_MEMORY, INTEGRATED_GPU, ANY_GPU };

#define POCL_ON_CPU                                                                                          \
    .allows_disjoint_ranges = true, .runs_on_host_threads = true, .pins_wrapped_pages = true,                \
    .wraps_in_place = true, .maps_in_place = true, .aborts_without_memory = true,                            \
    .hangs_on_failed_wait = true, .knows_objects_by_name = true

/* The first row that matches a device applies. */
static const struct {
    const char *platform;
    enum devices devices;
    long least_version; /* This is the first number of the driver's. */
    struct driver_traits traits;
} drivers[] = {
    {"NVIDIA CUDA",
     ANY_DEVICE,
     0,
     {.allows_disjoint_ranges = true,
      .spreads_failure = true,
      .starts_unflushed = true,
      .slows_with_backlog = true,
      .delays_kernel_events = true,
      .pins_wrapped_pages = true,
      .refuses_boxes_beyond_wrappers = true,
      .spins_for_callbacks = true,
      .races_on_sub_buffers = true,
      .binary_is_ptx = true,
      .copies_within_images = true,
      .queues_bare_reads = true}},
    {"Portable Computing Language", SHARING_MEMORY, 7, {POCL_ON_CPU, .walks_sub_buffers = true}},
    {"Portable Computing Language", SHARING_MEMORY, 6, {POCL_ON_CPU}},
    {"Portable Computing Language", SHARING_MEMORY, 0, {POCL_ON_CPU, .miscounts_kernel_variants = true}},
    /* PoCL also drives GPUs and remote devices, between which it moves whole buffers. */
    {"Portable Computing Language",
     ANY_DEVICE,
     0,
     {.hangs_on_failed_wait = true, .knows_objects_by_name = true}},
    {"AMD Accelerated Parallel Processing", ANY_GPU, 0, {.has_32_bit_grids = true}},
    /* Intel's runtime for CPUs goes by this name too, and has none of these habits. */
    {"Intel(R) OpenCL",
     INTEGRATED_GPU,
     0,
     {.reads_in_call = true, .maps_in_call = true, .wrapper_granule = 64}},
    {"Intel(R) OpenCL", ANY_GPU, 0, {.reads_in_call = true, .must_force_host_memory = true}},
    {"rusticl",
     ANY_DEVICE,
     0,
     {.ignores_pinning = true, .mistakes_square_boxes = true, .misplaces_image_copies = true}},
    {"Oclgrind", ANY_DEVICE, 0, {.knows_objects_by_name = true}},
};

static bool is_among(const clpool_device_info *device, enum devices devices) {
    bool needs_gpu = devices == INTEGRATED_GPU || devices == ANY_GPU;
    bool needs_sharing = devices == INTEGRATED_GPU || devices == SHARING_MEMORY;
    return (!needs_gpu || device->kind == CLPOOL_DEVICE_GPU) &&
           (!needs_sharing || device->shares_host_memory);
}

struct driver_traits driver_traits_of(const clpool_device_info *device) {
    long version = strtol(device->driver, NULL, 10);
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strstr(device->platform, drivers[i].platform) && is_among(device, drivers[i].devices) &&
            version >= drivers[i].least_version)
            return drivers[i].traits;
    return (struct driver_traits){0};
}
