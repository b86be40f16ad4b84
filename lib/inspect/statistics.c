#include "lib/inspect/statistics.h"

#include "lib/base/host_alloc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

clpool_stats statistics_read(struct pool *pool) {
    pool_lock(pool);
    struct accounts accounts = pool->cache.accounts;
    uint64_t spilled = pool->cache.closed ? 0 : pool->buffers.away_bytes;
    pool_unlock(pool);
    clpool_stats stats = {
        .size = sizeof(clpool_stats),
        .budget = pool->cache.budget,
        .reserved_bytes = accounts.reserved,
        .live_bytes = accounts.live,
        .cached_bytes = accounts_cached(&accounts),
        .retiring_bytes = accounts.retiring,
        .requested_bytes = accounts.requested,
        .peak_reserved_bytes = accounts.peak_reserved,
        .peak_requested_bytes = accounts.peak_requested,
        .hits = accounts.hits,
        .busy_hits = accounts.busy_hits,
        .misses = accounts.misses,
        .evictions = accounts.evictions,
        .staging_live_bytes = counter_read(&pool->staging.live),
        .staging_reserved_bytes = counter_read(&pool->staging.reserved),
        .memory_objects_created = atomic_load(&pool->device.memory_objects_created),
        .programs_compiled = counter_read(&pool->programs.compiled),
        .programs_loaded = counter_read(&pool->programs.loaded),
        .device_allocations = accounts.allocations,
        .spill_budget = pool->store.budget,
        .spilled_bytes = spilled,
        .spill_reserved_bytes = counter_read(&pool->store.reserved) + counter_read(&pool->store.unpinned),
    };
    engine_read_stats(pool->engine, &stats);
    stats.host_bytes =
        stats.staging_reserved_bytes + stats.ring_bytes + stats.spill_reserved_bytes + stats.bounce_bytes;
    return stats;
}

bool statistics_next_class(struct pool *pool, uint32_t *next, clpool_class_stats *stats) {
    pool_lock(pool);
    bins_settle(&pool->cache);
    while (*next < SIZE_CLASSES && !pool->cache.bins[*next].misses && !pool->cache.bins[*next].hits &&
           !pool->cache.bins[*next].live_count && !pool->cache.bins[*next].cached_count)
        ++*next;
    bool found = *next < SIZE_CLASSES;
    if (found) {
        const struct bin *bin = &pool->cache.bins[*next];
        *stats = (clpool_class_stats){size_class_bytes((*next)++),
                                      bin->live_count,
                                      bin->cached_count,
                                      bin->waste,
                                      bin->hits,
                                      bin->misses};
    }
    pool_unlock(pool);
    return found;
}

struct field {
    const char *name;
    size_t offset;
};
#define POOL_FIELD(name)                                                                                     \
    { #name, offsetof(clpool_stats, name) }
#define CLASS_FIELD(name)                                                                                    \
    { #name, offsetof(clpool_class_stats, name) }

static const struct field pool_fields[] = {POOL_FIELD(budget),
                                           POOL_FIELD(reserved_bytes),
                                           POOL_FIELD(live_bytes),
                                           POOL_FIELD(cached_bytes),
                                           POOL_FIELD(retiring_bytes),
                                           POOL_FIELD(requested_bytes),
                                           POOL_FIELD(peak_reserved_bytes),
                                           POOL_FIELD(peak_requested_bytes),
                                           POOL_FIELD(hits),
                                           POOL_FIELD(busy_hits),
                                           POOL_FIELD(misses),
                                           POOL_FIELD(evictions),
                                           POOL_FIELD(staging_live_bytes),
                                           POOL_FIELD(staging_reserved_bytes),
                                           POOL_FIELD(ring_bytes),
                                           POOL_FIELD(memory_objects_created),
                                           POOL_FIELD(operations),
                                           POOL_FIELD(operations_in_flight),
                                           POOL_FIELD(uploaded_bytes),
                                           POOL_FIELD(downloaded_bytes),
                                           POOL_FIELD(stalls),
                                           POOL_FIELD(programs_compiled),
                                           POOL_FIELD(programs_loaded),
                                           POOL_FIELD(streams),
                                           POOL_FIELD(device_allocations),
                                           POOL_FIELD(moved_bytes),
                                           POOL_FIELD(spill_budget),
                                           POOL_FIELD(spilled_bytes),
                                           POOL_FIELD(spill_reserved_bytes),
                                           POOL_FIELD(written_back_bytes),
                                           POOL_FIELD(fetched_bytes),
                                           POOL_FIELD(bounce_bytes),
                                           POOL_FIELD(host_bytes),
                                           POOL_FIELD(registered_budget),
                                           POOL_FIELD(registered_bytes),
                                           POOL_FIELD(staged_bytes),
                                           POOL_FIELD(pinned_bytes),
                                           POOL_FIELD(wrapped_bytes),
                                           POOL_FIELD(merged_launches),
                                           POOL_FIELD(upload_ns),
                                           POOL_FIELD(kernel_ns),
                                           POOL_FIELD(download_ns),
                                           POOL_FIELD(copy_ns)};
_Static_assert(offsetof(clpool_stats, budget) + COUNT_OF(pool_fields) * sizeof(uint64_t) ==
                   sizeof(clpool_stats),
               "every field is listed");

static const struct field class_fields[] = {CLASS_FIELD(class_bytes),   CLASS_FIELD(live_blocks),
                                            CLASS_FIELD(cached_blocks), CLASS_FIELD(waste_bytes),
                                            CLASS_FIELD(hits),          CLASS_FIELD(misses)};

static void write_fields(struct text *text, const void *record, const struct field *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t value;
        memcpy(&value, (const char *)record + fields[i].offset, sizeof value);
        text_add(text, "%s\"%s\": %" PRIu64, i ? ", " : "", fields[i].name, value);
    }
}

/* ---- Holders ---- */

static int by_bytes(const void *first, const void *second) {
    const struct share *one = first;
    const struct share *other = second;
    return one->bytes != other->bytes
               ? (one->bytes < other->bytes ? 1 : -1)
               : strcmp(one->label ? one->label : "", other->label ? other->label : "");
}

static void write_shares(struct text *text, const char *name, struct share *shares, size_t count) {
    qsort(shares, count, sizeof *shares, by_bytes);
    text_add(text, ", \"%s\": [", name);
    for (size_t i = 0; i < count && shares[i].bytes; i++) {
        text_add(text, "%s{\"label\": ", i ? ", " : "");
        if (shares[i].label)
            text_add_json(text, shares[i].label);
        else
            text_add(text, "null");
        text_add(text, ", \"bytes\": %" PRIu64 "}", shares[i].bytes);
    }
    text_add(text, "]");
}

/* The shares are copied under the lock and written with none, so that a release waits only for the copy. */
static clpool_status write_holders(struct pool *pool, struct text *text, clpool_error *error) {
    struct holders *holders = &pool->buffers.holders;
    pool_lock(pool);
    size_t count = holders->count + 1;
    struct share *shares = host_alloc(count * sizeof *shares);
    if (shares) {
        holders_list(holders, shares, count);
        holders->readers++;
    }
    pool_unlock(pool);
    if (!shares)
        return FAIL_HOST_MEMORY(error, "the list of holders");
    write_shares(text, "holders", shares, count);
    for (size_t i = 0; i < count; i++)
        shares[i].bytes = shares[i].bytes_at_peak;
    write_shares(text, "peak_holders", shares, count);
    pool_lock(pool);
    holders->readers--;
    pool_unlock(pool);
    host_free(shares);
    return CLPOOL_OK;
}

clpool_status statistics_write_json(struct pool *pool, struct text *text, clpool_error *error) {
    clpool_stats stats = statistics_read(pool);
    text_add(text, "{\"device\": ");
    text_add_json(text, pool->device.info.name);
    text_add(text, ", \"label\": ");
    text_add_json(text, pool->label ? pool->label : "");
    text_add(text, ", \"workers\": %" PRIu32 ", ", stats.workers);
    write_fields(text, &stats, pool_fields, COUNT_OF(pool_fields));
    text_add(text, ", \"classes\": [");
    const char *separator = "";
    clpool_class_stats one;
    for (uint32_t next = 0; statistics_next_class(pool, &next, &one); separator = ", ") {
        text_add(text, "%s{", separator);
        write_fields(text, &one, class_fields, COUNT_OF(class_fields));
        text_add(text, "}");
    }
    text_add(text, "]");
    TRY(write_holders(pool, text, error));
    text_add(text, "}");
    return CLPOOL_OK;
}

void statistics_name_region_holders(struct pool *pool, clpool_error *error) {
    struct holders holders;
    holders_init(&holders);
    size_t index = 0;
    for (const void *handle; error && (handle = handle_next(&pool->anchor->shard, &index));) {
        if (handle_kind_of(handle) != HANDLE_STAGING)
            continue;
        pool_lock(pool);
        const struct handle_slot *slot = handle_find(&pool->anchor->shard, handle);
        if (slot && slot->value.object)
            holders_add(&holders, slot->has_label ? holders_find(&holders, slot->label) : NULL,
                        slot->value.bytes);
        pool_unlock(pool);
    }
    struct text text = error_continue(error);
    holders_describe_largest(&holders, &text);
    holders_destroy(&holders);
}
