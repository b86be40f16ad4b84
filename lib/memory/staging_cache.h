/* The staging slabs that hold no region, kept so that a warm loop pins nothing.
 *
 * A dedicated slab suits only regions of nearly its size, so ever new sizes would pile slabs up. These slabs,
 * cached or not, are therefore limited to twice the most that was recently in use. If the limit evicts a slab
 * and the very request that it was pinned for misses again, the program is in a loop. The limit then rises by
 * that slab, so that the loop settles.
 *
 * All of it needs the staging lock. The functions that evict move slabs to `victims`, for the caller to
 * destroy without that lock. */
#ifndef LIB_MEMORY_STAGING_CACHE_H
#define LIB_MEMORY_STAGING_CACHE_H

#include "lib/base/audit.h"
#include "lib/base/lock.h"
#include "lib/memory/staging_slab.h"

enum { EVICTION_HASH_BITS = 9 };

/* The limit has evicted `count` slabs that were pinned for requests of `asked_bytes`. */
struct eviction {
    uint64_t asked_bytes, count;
};

struct staging_cache {
    struct link slabs[STAGING_KINDS]; /* The one that has been unused for longest comes first. */
    struct range *by_size;            /* This has the dedicated ones. */
    counter bytes;
    uint64_t dedicated_bytes;
    uint64_t limit;
    uint64_t ticks, stamps;
    struct eviction evictions[1 << EVICTION_HASH_BITS]; /* Of two that collide, the later stays. */
};

void staging_cache_init(struct staging_cache *cache);

void staging_cache_add(struct staging_cache *cache, struct staging_slab *slab);
void staging_cache_remove(struct staging_cache *cache, struct staging_slab *slab);

/* Returns the dedicated slab with `least` to `most` bytes that was used last, or null. */
struct staging_slab *staging_cache_find(const struct staging_cache *cache, uint64_t least, uint64_t most);

/* Notes that dedicated slabs of `used_bytes` are in use. */
void staging_cache_note_use(struct staging_cache *cache, uint64_t used_bytes);

/* Keeps to the limit when a dedicated slab of `bytes`, for a request of `asked_bytes`, is about to join the
 * `used_bytes` in use. */
void staging_cache_note_miss(struct staging_cache *cache, uint64_t asked_bytes, uint64_t bytes,
                             uint64_t used_bytes, struct link *victims);

/* Evicts until at most `keep_bytes` are cached. */
void staging_cache_shrink(struct staging_cache *cache, uint64_t keep_bytes, struct link *victims);

/* Evicts what has been unused for AGE_TICKS of `ticks`. */
void staging_cache_evict_aged(struct staging_cache *cache, struct link *victims);

/* Lowers the limit to what is left, once a trim or age has shown that the peak is over. */
void staging_cache_forget_peak(struct staging_cache *cache, uint64_t used_bytes);

void staging_cache_audit(const struct staging_cache *cache, struct audit *audit);

#endif
