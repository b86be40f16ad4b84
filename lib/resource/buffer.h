/* A buffer is device memory as a caller sees it: a size, a shape if it is an image, and the block that holds
 * its bytes. Commands name buffers and never blocks, so the pool may give a buffer another block, or for a
 * while none.
 *
 * A call pins the buffers that it resolves. One that it then finds resident keeps its block until the call
 * unpins it. Only the holder of the cache's growth lock moves a buffer, and only one that has no pin or no
 * block. */
#ifndef LIB_RESOURCE_BUFFER_H
#define LIB_RESOURCE_BUFFER_H

#include "lib/base/free_list.h"
#include "lib/base/handle_table.h"
#include "lib/memory/bins.h"
#include "lib/memory/staging.h"
#include "lib/resource/allocation_log.h"
#include "lib/resource/holders.h"

enum residency {
    BUFFER_RESIDENT,
    BUFFER_WANTED, /* It is being moved, or will be once its pins have gone. Calls must not add work to it. */
    BUFFER_AWAY    /* It has no block. Its bytes are in its home, or were never written. */
};

enum expectation { EXPECT_NOTHING, EXPECT_SOON, EXPECT_NOT_SOON };

/* A buffer's record lies in the annex of its first block, unless another buffer's is still there. */
enum record_state {
    RECORD_VACANT,
    RECORD_IN_ANNEX,    /* The buffer has been resident in that block all along. */
    RECORD_LEFT_BEHIND, /* It is still in the annex, but the buffer may have moved. */
    RECORD_APART
};

struct buffer {
    struct block *block;               /* A temporary has none until it is bound. */
    uint64_t bytes;                    /* This is what was asked for. The block may hold more. */
    const clpool_image_format *format; /* This is null unless the buffer is an image. */
    bool is_adopted, is_temporary;
    bool device_reads_only;
    bool is_mem;   /* It began as a pooled cl_mem. This is set before any handle has it. */
    bool is_dirty; /* The block has bytes that the home lacks. The engine's lock or a claim guards this. */

    /* The pool's lock guards the rest. */
    bool needs_whole;    /* Its uses need a block that has its slab to itself. */
    bool is_spared;      /* The call that is making room needs it. */
    uint8_t residency;   /* This is an enum residency. */
    uint32_t references; /* Handles, calls under way, leases and moves have one each. */
    uint32_t pins;
    struct holder *holder;
    struct region *home; /* This is host memory for its bytes, or null. */
    enum record_state record;

    /* These are set only as far as the pool spills or logs, or while the buffer is away. */
    struct link link;  /* It is in the list `by_use`, `away` or `dead`. */
    uint64_t used_at;  /* This is a count of uses. */
    uint64_t interval; /* So many lay between its last two, or 0 if that is not known. */
    enum expectation expectation;
    uint64_t log_number;
};

_Static_assert(sizeof(struct buffer) <= BLOCK_ANNEX_BYTES, "a buffer's record fits a block's annex");

#define BUFFER_IN(item) CONTAINER_OF(item, struct buffer, link)

/* Two buffers have one block if the caller has adopted the same cl_mem twice. */
static inline bool buffers_share_memory(const struct buffer *one, const struct buffer *other) {
    return one == other || (one->is_adopted && other->is_adopted && one->block == other->block);
}

static inline bool buffer_can_move(const struct buffer *buffer) {
    return !buffer->is_adopted && !buffer->format;
}

/* Whether the buffer must move before its next use. This needs the pool's lock. */
static inline bool buffer_is_misplaced(const struct buffer *buffer) {
    return !buffer->block || (buffer->needs_whole && !block_is_whole_and_snug(buffer->block) &&
                              !block_is_leased(buffer->block));
}

/* A view is a typed range of a buffer. Every buffer or image handle stands for one. */
struct view {
    struct buffer *buffer;
    uint64_t offset, bytes;
    clpool_type type;
};

static inline struct view view_of(const struct handle_value *value) {
    return (struct view){value->object, value->offset, value->bytes, value->type};
}

static inline struct handle_value view_as_value(struct view view) {
    return (struct handle_value){
        .object = view.buffer, .offset = view.offset, .bytes = view.bytes, .type = view.type};
}

/* These are a pool's buffers. The pool's lock guards them, and the functions below need it unless they say
 * otherwise. */
struct buffers {
    struct block_cache *cache;
    struct free_list records; /* These are for the records that lie apart. */
    bool spills;
    bool is_observed; /* The pool spills or logs. */
    struct holders holders;
    counter unsettled;    /* So many buffers are not resident. */
    uint64_t temporaries; /* So many blocks are in the hands of submissions. */
    uint64_t away_bytes;
    uint64_t uses, usual_interval;
    /* A pool that spills has its movable buffers with blocks here, the least recent first. */
    struct link by_use;
    struct link away;
    struct link dead; /* These have been released, but have a home, which cannot be freed under the lock. */
    struct allocation_log log;
};

/* These three need no lock. Closing gives up every home. */
void buffers_init(struct buffers *buffers, struct block_cache *cache, const clpool_config *config);
void buffers_close(struct buffers *buffers);
void buffers_destroy(struct buffers *buffers);

/* Frees the dead buffers, and drops the lock meanwhile. */
void buffers_bury(struct buffers *buffers);

void buffer_observe(struct buffers *buffers, struct buffer *buffer);
void buffer_end_slowly(struct buffers *buffers, struct buffer *buffer);

/* Returns null if there is no memory. */
static inline struct buffer *buffer_take_record(struct buffers *buffers, struct block *block) {
    struct buffer *buffer = block_annex(block);
    if (RARELY(buffer->record != RECORD_VACANT)) {
        if ((buffer = free_list_take(&buffers->records)))
            buffer->record = RECORD_APART;
        return buffer;
    }
    ASAN_UNPOISON_MEMORY_REGION(buffer, offsetof(struct buffer, record));
    buffer->record = RECORD_IN_ANNEX;
    return buffer;
}

static inline void buffer_vacate_annex(struct buffer *buffer) {
    ASSERT((buffer->record == RECORD_IN_ANNEX || buffer->record == RECORD_LEFT_BEHIND) &&
           !buffer->references);
    buffer->record = RECORD_VACANT;
    ASAN_POISON_MEMORY_REGION(buffer, offsetof(struct buffer, record));
}

/* Makes a buffer with one reference, which takes over the caller's reference to the block. `label` may be
 * null. If there is no memory for its records, this releases the block and returns null. */
static inline struct buffer *buffer_create(struct buffers *buffers, struct block *block, const char *label) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(block->state == BLOCK_LIVE);
    struct holder *holder = label ? holders_find(&buffers->holders, label) : NULL;
    struct buffer *buffer = holder || !label ? buffer_take_record(buffers, block) : NULL;
    if (!buffer) {
        block_release(buffers->cache, block);
        return NULL;
    }
    /* Zeroing the whole record would be a tenth of the price of a warm acquire. */
    buffer->block = block;
    buffer->bytes = block->requested;
    buffer->format = NULL;
    buffer->is_adopted = buffer->is_temporary = buffer->device_reads_only = buffer->is_dirty = false;
    buffer->is_mem = buffer->needs_whole = buffer->is_spared = false;
    buffer->residency = BUFFER_RESIDENT;
    buffer->references = 1;
    buffer->pins = 0;
    buffer->holder = holder;
    buffer->home = NULL;
    if (RARELY(!block->is_plain)) {
        buffer->format = block->slab->format.channels ? &block->slab->format : NULL;
        buffer->device_reads_only = block->slab->device_reads_only;
        if ((buffer->is_adopted = block->slab->is_adopted))
            return buffer;
    }
    block->owner = buffer;
    holders_add(&buffers->holders, holder, buffer->bytes);
    if (RARELY(buffers->is_observed))
        buffer_observe(buffers, buffer);
    return buffer;
}

static inline void buffer_retain(struct buffer *buffer) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(buffer->references > 0);
    buffer->references++;
}

static inline void buffer_release(struct buffers *buffers, struct buffer *buffer) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(buffer->references > buffer->pins);
    if (RARELY(--buffer->references > 0))
        return;
    if (USUALLY(!buffer->is_adopted))
        holders_subtract(&buffers->holders, buffer->holder, buffer->bytes);
    if (RARELY(buffers->is_observed) || RARELY(buffer->record != RECORD_IN_ANNEX)) {
        buffer_end_slowly(buffers, buffer);
        return;
    }
    /* Working the block's address out saves waiting for a load. */
    ASSERT(!buffer->home && buffer->residency == BUFFER_RESIDENT && buffer->block == block_of_annex(buffer));
    block_release(buffers->cache, block_of_annex(buffer));
    buffer_vacate_annex(buffer);
}

/* These give a temporary its block, and take that back. */
void temporary_begin(struct buffers *buffers, struct buffer *temporary, struct block *block);
void temporary_end(struct buffers *buffers, struct buffer *temporary);

/* ---- Moving ---- */

/* Marks a buffer that has a block as wanted, or as resident again. */
void buffer_set_wanted(struct buffers *buffers, struct buffer *buffer, bool is_wanted);

/* Gives a buffer that is not resident another block, or none, and releases the one that it had. */
void buffer_replace_block(struct buffers *buffers, struct buffer *buffer, struct block *block);

/* ---- The buffers of a call ---- */

/* This is what a call has resolved, with a reference to each. */
struct held_object {
    enum handle_kind kind;
    void *object;
};

struct held_objects {
    struct held_object *items;
    uint32_t count;
    bool is_unpinned;
    bool gave_up_moves; /* There was no room for the whole blocks that they needed. */
};

/* Returns null for an object that is no buffer or image. */
static inline struct buffer *held_buffer(const struct held_objects *held, uint32_t index) {
    const struct held_object *item = &held->items[index];
    return item->kind == HANDLE_BUFFER || item->kind == HANDLE_IMAGE ? item->object : NULL;
}

/* Whether every buffer that the calling thread has pinned is sure to be resident. This needs no lock. */
static inline bool buffers_are_settled(const struct buffers *buffers) {
    return atomic_load_explicit(&buffers->unsettled, memory_order_acquire) == 0;
}

void held_set_pinned(struct held_objects *held, bool is_pinned);

/* Lets the buffers make do with shared slabs. Returns whether any needed a whole block. */
bool held_give_up_moves(struct held_objects *held);

/* Whether every buffer is resident, in a block that suits it. */
bool held_are_ready(const struct held_objects *held);

/* Checks the lists against the counts. This needs the cache's growth lock too. */
void buffers_audit(const struct buffers *buffers, struct audit *audit);

#endif
