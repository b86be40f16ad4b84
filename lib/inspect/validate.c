#include "lib/inspect/validate.h"

#include "lib/memory/slab.h"

static void audit_handles(struct audit *audit, const struct handle_shard *shard) {
    uint64_t count = 0;
    size_t index = 0;
    for (const void *handle; (handle = handle_next(shard, &index));) {
        enum handle_kind kind = handle_kind_of(handle);
        const struct anchor *anchor = anchor_of(handle);
        count += kind != HANDLE_TOKEN;
        audit_require(audit, anchor && &anchor->shard == shard, "each handle leads to its pool");
        if (kind != HANDLE_BUFFER && kind != HANDLE_IMAGE)
            continue;
        struct view view = view_of(&handle_find(shard, handle)->value);
        const struct buffer *buffer = view.buffer;
        audit_require(audit, buffer->references > 0 && (!buffer->block || buffer->block->state == BLOCK_LIVE),
                      "each handle's block is live");
        audit_require(audit, view.offset + view.bytes <= buffer->bytes, "each handle lies within its buffer");
    }
    audit_require(audit, count == shard->live_count, "live handles are counted");
}

clpool_status validate_pool(struct pool *pool, clpool_error *error) {
    struct audit audit = {0};
    engine_audit(pool->engine, &audit);
    staging_audit(&pool->staging, &audit);
    staging_audit(&pool->store, &audit);
    slabs_lock(&pool->cache);
    if (pool->state == POOL_OPEN) {
        block_cache_audit(&pool->cache, &audit);
        buffers_audit(&pool->buffers, &audit);
    }
    audit_handles(&audit, &pool->anchor->shard);
    slabs_unlock(&pool->cache);
    return audit.broken ? FAIL(error, CLPOOL_ERROR_CORRUPT, "the pool breaks the rule that %s", audit.broken)
                        : CLPOOL_OK;
}
