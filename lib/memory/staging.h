/* Staging regions: pinned memory for the caller, carved from slabs under a budget. */
#ifndef LIB_MEMORY_STAGING_H
#define LIB_MEMORY_STAGING_H

#include "lib/base/list.h"
#include "lib/base/recycler.h"
#include "lib/device/memory_object.h"

struct region {
    char *address;
    uint64_t bytes;
    struct slab *slab;
    atomic_uint references; /* its handle, calls under way and steps in flight */
};

struct staging {
    struct device *device;
    struct mutex *growth;
    uint64_t budget;
    struct recycler regions;
    struct mutex lock;
    struct link slabs;     /* lock */
    counter reserved;      /* lock */
    counter live;          /* lock: bytes */
    counter region_count;  /* lock */
    atomic_ulong disowned; /* regions whose handle is gone but which work in flight still holds */
};

void staging_init(struct staging *staging, struct device *device, struct mutex *growth, uint64_t budget);
void staging_destroy(struct staging *staging);

/* A region with one reference. CLPOOL_WOULD_BLOCK: work in flight holds regions that may make room. */
clpool_status staging_take(struct staging *staging, uint64_t bytes, struct region **taken,
                           clpool_error *error);

static inline void region_retain(struct region *region) {
    atomic_fetch_add(&region->references, 1);
}

/* Neither calls the driver. `disown` drops the reference that staging_take gave. */
void staging_release(struct staging *staging, struct region *region);
void staging_disown(struct staging *staging, struct region *region);

/* Unpins the slabs that hold no region. */
void staging_trim(struct staging *staging);

#endif
