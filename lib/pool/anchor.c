#include "lib/pool/anchor.h"

struct anchor anchors[MOST_POOLS + 1];

static struct spin growth_lock = {.rank = RANK_LEAF};
static atomic_uint anchor_count;

struct anchor *anchor_next(struct anchor *anchor) {
    struct anchor *next = anchor ? anchor + 1 : &anchors[1];
    return next <= &anchors[atomic_load(&anchor_count)] ? next : NULL;
}

static struct anchor *add_anchor(void) {
    spin_lock(&growth_lock);
    uint32_t number = atomic_load(&anchor_count) + 1;
    struct anchor *anchor = number <= MOST_POOLS ? &anchors[number] : NULL;
    if (anchor) {
        spin_init(&anchor->lock, RANK_POOL);
        anchor->shard.number = number;
        atomic_store(&anchor->is_claimed, true);
        atomic_store(&anchor_count, number);
    }
    spin_unlock(&growth_lock);
    return anchor;
}

struct anchor *anchor_claim(void) {
    for (struct anchor *anchor = NULL; (anchor = anchor_next(anchor));)
        if (!atomic_exchange(&anchor->is_claimed, true))
            return anchor;
    return add_anchor();
}

void anchor_abandon(struct anchor *anchor) {
    spin_lock(&anchor->lock);
    ASSERT(!anchor->pool);
    handle_shard_clear(&anchor->shard);
    spin_unlock(&anchor->lock);
    atomic_store(&anchor->is_claimed, false);
}
