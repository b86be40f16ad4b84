/* Staging regions are pinned memory for the caller, carved from slabs under a budget. */
#ifndef LIB_MEMORY_STAGING_H
#define LIB_MEMORY_STAGING_H

#include "lib/base/list.h"
#include "lib/base/scratch.h"
#include "lib/device/memory_object.h"

struct region {
    char *address;
    uint64_t bytes;
    struct staging *staging;
    struct staging_slab *slab; /* This is null if the region is not pinned. */
    atomic_uint references;    /* Its handle, calls under way and work in flight have one each. */
};

struct staging {
    struct device *device;
    struct scratch *scratch;
    uint64_t budget;
    atomic_ulong disowned; /* So many regions have lost their handle, but are still held by work in flight. */
    struct mutex growth;   /* This lets one thread at a time pin or unpin. */

    struct mutex lock; /* This guards the rest. */
    struct link slabs;
    counter reserved, live; /* These count pinned bytes. */
    counter unpinned;
};

void staging_init(struct staging *staging, struct device *device, struct scratch *scratch, uint64_t budget);
void staging_destroy(struct staging *staging);

/* Gives a region with one reference. CLPOOL_WOULD_BLOCK means that work in flight holds regions that may make
 * room. */
clpool_status staging_take(struct staging *staging, uint64_t bytes, struct region **taken,
                           clpool_error *error);

/* Gives a region of ordinary memory outside the budget, for bytes that must go somewhere for a moment. It
 * goes back to the system when it is released. */
clpool_status staging_take_unpinned(struct staging *staging, uint64_t bytes, struct region **taken,
                                    clpool_error *error);

static inline void region_retain(struct region *region) {
    atomic_fetch_add(&region->references, 1);
}

/* Neither of these calls the driver. region_disown drops the reference that staging_take gave. */
void region_release(struct region *region);
void region_disown(struct region *region);

/* Unpins the slabs that hold no region. */
void staging_trim(struct staging *staging);

#endif
