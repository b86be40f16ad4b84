#include "lib/resource/buffer.h"

void buffers_init(struct buffers *buffers, struct block_cache *cache, const clpool_config *config) {
    buffers->cache = cache;
    buffers->spills = config->spill_budget > 0;
    buffers->is_observed = buffers->spills || config->allocation_trace;
    free_list_init(&buffers->records, sizeof(struct buffer), 0);
    holders_init(&buffers->holders);
    list_init(&buffers->by_use);
    list_init(&buffers->away);
    list_init(&buffers->dead);
}

static void give_record(struct buffers *buffers, struct buffer *buffer) {
    if (buffer->record == RECORD_APART)
        free_list_give(&buffers->records, buffer);
    else
        buffer_vacate_annex(buffer);
}

void buffers_bury(struct buffers *buffers) {
    ASSERT_HELD(RANK_POOL);
    for (struct link *link; (link = list_pop(&buffers->dead));) {
        struct region *home = BUFFER_IN(link)->home;
        give_record(buffers, BUFFER_IN(link));
        spin_unlock(buffers->cache->lock);
        region_disown(home);
        spin_lock(buffers->cache->lock);
    }
}

/* Other threads may release buffers whenever the lock is dropped, so each leaves the list before that. */
static void give_up_homes(struct buffers *buffers, struct link *list) {
    for (struct link *link; (link = list_pop(list));) {
        struct region *home = BUFFER_IN(link)->home;
        list_init(link);
        BUFFER_IN(link)->home = NULL;
        spin_unlock(buffers->cache->lock);
        if (home)
            region_disown(home);
        spin_lock(buffers->cache->lock);
    }
}

void buffers_close(struct buffers *buffers) {
    spin_lock(buffers->cache->lock);
    give_up_homes(buffers, &buffers->by_use);
    give_up_homes(buffers, &buffers->away);
    buffers_bury(buffers);
    spin_unlock(buffers->cache->lock);
}

void buffers_destroy(struct buffers *buffers) {
    ASSERT(list_is_empty(&buffers->dead) && !buffers->log.first);
    holders_destroy(&buffers->holders);
    free_list_destroy(&buffers->records);
}

/* ---- Beginning and end ---- */

static bool is_listed_by_use(const struct buffers *buffers, const struct buffer *buffer) {
    return buffers->spills && buffer_can_move(buffer);
}

static void set_residency(struct buffers *buffers, struct buffer *buffer, enum residency residency) {
    ASSERT_HELD(RANK_POOL);
    uint64_t others = counter_read(&buffers->unsettled) - (buffer->residency != BUFFER_RESIDENT);
    atomic_store_explicit(&buffers->unsettled, others + (residency != BUFFER_RESIDENT), memory_order_release);
    buffer->residency = (uint8_t)residency;
    if (buffer->record == RECORD_IN_ANNEX)
        buffer->record = RECORD_LEFT_BEHIND;
}

void buffer_observe(struct buffers *buffers, struct buffer *buffer) {
    buffer->log_number = allocation_log_begin(&buffers->log, buffer->bytes);
    buffer->used_at = ++buffers->uses;
    buffer->interval = 0;
    buffer->expectation = EXPECT_NOTHING;
    if (is_listed_by_use(buffers, buffer))
        list_append(&buffers->by_use, &buffer->link);
}

void buffer_end_slowly(struct buffers *buffers, struct buffer *buffer) {
    if (buffers->is_observed && !buffer->is_adopted)
        allocation_log_end(&buffers->log, buffer->log_number);
    set_residency(buffers, buffer, BUFFER_RESIDENT);
    if (!buffer->block || is_listed_by_use(buffers, buffer))
        list_remove(&buffer->link);
    if (buffer->block)
        block_release(buffers->cache, buffer->block);
    else
        buffers->away_bytes -= buffer->bytes;
    if (buffer->home) {
        list_append(&buffers->dead, &buffer->link);
        event_count_signal(buffers->cache->wake);
    } else {
        give_record(buffers, buffer);
    }
}

void temporary_begin(struct buffers *buffers, struct buffer *temporary, struct block *block) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(!temporary->block && !block->owner);
    temporary->block = block;
    temporary->log_number = allocation_log_begin(&buffers->log, temporary->bytes);
    buffers->temporaries++;
}

void temporary_end(struct buffers *buffers, struct buffer *temporary) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(buffers->temporaries > 0);
    block_release(buffers->cache, temporary->block);
    temporary->block = NULL;
    allocation_log_end(&buffers->log, temporary->log_number);
    buffers->temporaries--;
}

/* ---- Moving ---- */

void buffer_set_wanted(struct buffers *buffers, struct buffer *buffer, bool is_wanted) {
    ASSERT_HELD(RANK_SLABS);
    ASSERT(buffer->block && buffer_can_move(buffer));
    set_residency(buffers, buffer, is_wanted ? BUFFER_WANTED : BUFFER_RESIDENT);
}

void buffer_replace_block(struct buffers *buffers, struct buffer *buffer, struct block *block) {
    ASSERT_HELD(RANK_SLABS);
    ASSERT(buffer->residency != BUFFER_RESIDENT && (block || buffer->block));
    if (!block) {
        if (buffers->spills)
            list_remove(&buffer->link);
        list_append(&buffers->away, &buffer->link);
        buffers->away_bytes += buffer->bytes;
    } else if (!buffer->block) {
        list_remove(&buffer->link);
        if (buffers->spills)
            list_append(&buffers->by_use, &buffer->link);
        buffers->away_bytes -= buffer->bytes;
    }
    if (buffer->block)
        block_release(buffers->cache, buffer->block);
    if ((buffer->block = block))
        block->owner = buffer;
    set_residency(buffers, buffer, block ? BUFFER_RESIDENT : BUFFER_AWAY);
}

/* ---- The buffers of a call ---- */

void held_set_pinned(struct held_objects *held, bool is_pinned) {
    ASSERT_HELD(RANK_POOL);
    for (uint32_t i = 0; i < held->count && is_pinned == held->is_unpinned; i++) {
        struct buffer *buffer = held_buffer(held, i);
        if (buffer)
            buffer->pins = is_pinned ? buffer->pins + 1 : buffer->pins - 1;
    }
    held->is_unpinned = !is_pinned;
}

bool held_give_up_moves(struct held_objects *held) {
    ASSERT_HELD(RANK_POOL);
    bool had_needs = false;
    for (uint32_t i = 0; i < held->count; i++) {
        struct buffer *buffer = held_buffer(held, i);
        if (buffer && buffer->needs_whole && buffer_is_misplaced(buffer)) {
            buffer->needs_whole = false;
            had_needs = true;
        }
    }
    held->gave_up_moves |= had_needs;
    return had_needs;
}

bool held_are_ready(const struct held_objects *held) {
    ASSERT_HELD(RANK_POOL);
    for (uint32_t i = 0; i < held->count; i++) {
        const struct buffer *buffer = held_buffer(held, i);
        if (buffer && (buffer->residency != BUFFER_RESIDENT || buffer_is_misplaced(buffer)))
            return false;
    }
    return true;
}

/* ---- Auditing ---- */

/* This is what the buffers add up to. */
struct tally {
    uint64_t bytes, unsettled, movable, temporaries;
};

static void audit_owner(struct audit *audit, struct tally *tally, const struct block *block) {
    const struct buffer *buffer = block->owner;
    tally->temporaries += !buffer;
    if (!buffer)
        return;
    audit_require(audit,
                  buffer->block == block && buffer->bytes == block->requested &&
                      buffer->residency != BUFFER_AWAY,
                  "each block is its owner's");
    audit_require(audit,
                  buffer->record != RECORD_VACANT &&
                      (buffer->record != RECORD_IN_ANNEX || block_of_annex(block->owner) == block),
                  "each owner's record is where it says");
    audit_require(audit, buffer->pins <= buffer->references, "each pin has a reference");
    tally->bytes += buffer->bytes;
    tally->unsettled += buffer->residency != BUFFER_RESIDENT;
    tally->movable += buffer_can_move(buffer);
}

void buffers_audit(const struct buffers *buffers, struct audit *audit) {
    struct tally tally = {0};
    uint64_t away_bytes = 0;
    LIST_EACH(in_cache, &buffers->cache->slabs) {
        LIST_EACH(link, &SLAB_IN(in_cache)->blocks) {
            const struct block *block = BLOCK_IN(link, in_slab);
            if (block->state == BLOCK_LIVE && !block->slab->is_adopted)
                audit_owner(audit, &tally, block);
        }
    }
    LIST_EACH(link, &buffers->away) {
        const struct buffer *buffer = BUFFER_IN(link);
        audit_require(audit, buffer->residency == BUFFER_AWAY && !buffer->block && !buffer->is_dirty,
                      "a buffer that is away has left nothing on the device");
        audit_require(audit, !buffer->home || buffer->home->bytes == buffer->bytes,
                      "each home holds its buffer");
        away_bytes += buffer->bytes;
        tally.unsettled++;
    }
    audit_require(audit, list_length(&buffers->by_use) == (buffers->spills ? tally.movable : 0),
                  "every buffer that may be spilled is listed");
    audit_require(audit,
                  away_bytes == buffers->away_bytes && tally.bytes + away_bytes == buffers->holders.bytes,
                  "what is held is on the device or away");
    audit_require(audit, tally.unsettled == counter_read(&buffers->unsettled),
                  "buffers that are not resident are counted");
    audit_require(audit, tally.temporaries == buffers->temporaries, "temporaries are counted");
}
