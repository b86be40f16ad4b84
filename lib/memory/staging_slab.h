/* A staging slab is one allocation of pinned memory. A shared slab has an arena, which carves small regions
 * from it. A dedicated slab serves one region at a time. */
#ifndef LIB_MEMORY_STAGING_SLAB_H
#define LIB_MEMORY_STAGING_SLAB_H

#include "lib/base/list.h"
#include "lib/base/range_tree.h"
#include "lib/device/pinned.h"

enum staging_kind { STAGING_DEDICATED, STAGING_SHARED, STAGING_KINDS };

struct staging_slab {
    /* These are constant. */
    enum staging_kind kind;
    struct pinned pinned;
    struct arena *arena;

    /* The staging lock guards the rest. */
    struct link link; /* It is in use if it has a region, and otherwise cached. */
    uint64_t region_count;
    uint64_t owned_count;   /* So many of the regions have not been disowned. */
    uint64_t owned_bytes;   /* This is how much of the slab they need, with rounding. */
    uint64_t refused_bytes; /* The arena has no room for this rounded size until a region is given back. */
    uint64_t asked_bytes;   /* It was pinned for a request of this size. */
    uint64_t cached_at;     /* This is a tick of the cache. */
    struct range by_size;   /* The cache finds a dedicated slab by this. */
};

static inline struct staging_slab *staging_slab_at(const struct link *link) {
    return CONTAINER_OF(link, struct staging_slab, link);
}

/* These two call the driver, so the staging lock must not be held. */
clpool_status staging_slab_create(struct device *device, enum staging_kind kind, uint64_t bytes,
                                  struct staging_slab **made, clpool_error *error);
void staging_slab_destroy(struct device *device, struct staging_slab *slab);

/* Returns the address of a new region, or null if there is no room. */
char *staging_slab_take(struct staging_slab *slab, uint64_t bytes);
void staging_slab_give(struct staging_slab *slab, char *address);

#endif
