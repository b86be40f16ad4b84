/* Staging regions are pinned memory for the caller, served from slabs under a budget. */
#ifndef LIB_MEMORY_STAGING_H
#define LIB_MEMORY_STAGING_H

#include "lib/base/scratch.h"
#include "lib/memory/staging_cache.h"

struct region {
    char *address;
    uint64_t bytes;
    struct staging *staging;
    struct staging_slab *slab; /* This is null if the region is not pinned. */
    atomic_uint references;    /* Its handle, calls under way and work in flight have one each. */
    bool is_owned;             /* It has not been disowned. The staging lock guards this. */
};

struct staging {
    struct device *device;
    struct scratch *scratch;
    uint64_t budget;
    struct mutex growth; /* This lets one thread at a time pin or unpin. */

    struct mutex lock;               /* This guards the rest. */
    struct link used[STAGING_KINDS]; /* These slabs have regions. */
    struct staging_cache cache;
    uint64_t used_bytes[STAGING_KINDS];
    uint64_t held_bytes;    /* This counts the slabs with an owned region, which no wait will free. */
    uint64_t owned_bytes;   /* This is what the owned regions asked for. */
    uint64_t excess_bytes;  /* This is what their dedicated slabs have beyond the pages that they need. */
    counter reserved, live; /* These count pinned bytes. */
    counter unpinned;
};

void staging_init(struct staging *staging, struct device *device, struct scratch *scratch, uint64_t budget);
void staging_destroy(struct staging *staging);

/* Gives a region with one reference. CLPOOL_WOULD_BLOCK means that there will be room once work in flight has
 * let go of the regions that were disowned. */
clpool_status staging_take(struct staging *staging, uint64_t bytes, struct region **taken,
                           clpool_error *error);

/* Gives a region of ordinary memory outside the budget, for bytes that must go somewhere for a moment. It
 * goes back to the system when it is released. */
clpool_status staging_take_unpinned(struct staging *staging, uint64_t bytes, struct region **taken,
                                    clpool_error *error);

static inline void region_retain(struct region *region) {
    atomic_fetch_add(&region->references, 1);
}

/* Neither of these calls the driver. Only region_disown may drop the reference that staging_take gave. */
void region_release(struct region *region);
void region_disown(struct region *region);

/* Unpins the slabs that hold no region. */
void staging_trim(struct staging *staging);

/* Returns whether a later tick could give anything back. This takes no lock. */
static inline bool staging_has_cache(const struct staging *staging) {
    return counter_read(&staging->cache.bytes) > 0;
}

/* Counts a tick, and if `may_unpin`, unpins the slabs that have held no region for AGE_TICKS of them. It
 * skips the tick while another thread pins or unpins. Returns staging_has_cache. */
bool staging_age(struct staging *staging, bool may_unpin);

/* Walks every slab, and checks them against the counts. */
void staging_audit(struct staging *staging, struct audit *audit);

#endif
