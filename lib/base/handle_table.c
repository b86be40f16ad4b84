#include "lib/base/handle_table.h"

#include "lib/base/free_list.h"
#include "lib/base/host_alloc.h"

#include <string.h>

struct handle_page *_Atomic handle_pages[CLPOOL_MAX_HANDLES / HANDLE_PAGE_SLOTS];
_Atomic uint32_t handle_page_shards[COUNT_OF(handle_pages)];
_Atomic uint64_t handle_checkpoint;

/* This guards the slots that no shard has, the pages' records and number, and each page's count and shard. */
static struct spin table_lock = {.rank = RANK_LEAF};
static struct handle_slot *unused_slots;
static struct free_list page_records = {.record_bytes = sizeof(struct handle_page)};
static size_t page_count;

const char *handle_kind_name(enum handle_kind kind) {
    static const char *const names[HANDLE_KINDS] = {"pool",           "buffer",       "image",     "sampler",
                                                    "staging region", "kernel",       "operation", "mapping",
                                                    "loan",           "registration", "cl_mem",    "token"};
    ASSERT(kind < HANDLE_KINDS);
    return names[kind];
}

static struct handle_page *page_of(const struct handle_slot *slot) {
    return atomic_load(&handle_pages[handle_page_index(handle_of(slot))]);
}

static clpool_status add_page(clpool_error *error) {
    ASSERT_HELD(RANK_LEAF);
    if (page_count == COUNT_OF(handle_pages))
        return FAIL(error, CLPOOL_ERROR_LIMIT, "the process has reached the limit of %d live handles",
                    CLPOOL_MAX_HANDLES);
    struct handle_page *page = free_list_take(&page_records);
    if (!page)
        return FAIL_HOST_MEMORY(error, "a handle");
    memset(page, 0, sizeof *page);
    for (size_t i = 0; i < HANDLE_PAGE_SLOTS; i++) {
        atomic_init(&page->slots[i].handle, HANDLE_GENERATION_UNIT | (page_count * HANDLE_PAGE_SLOTS + i));
        page->slots[i].next_free = unused_slots;
        unused_slots = &page->slots[i];
    }
    atomic_store_explicit(&handle_pages[page_count++], page, memory_order_release);
    return CLPOOL_OK;
}

static void note_taken(const struct handle_shard *shard, const struct handle_slot *slot) {
    ASSERT_HELD(RANK_LEAF);
    _Atomic uint32_t *sole = &handle_page_shards[handle_page_index(handle_of(slot))];
    counter *taken = &page_of(slot)->taken;
    bool is_sole = !counter_read(taken) || atomic_load_explicit(sole, memory_order_relaxed) == shard->number;
    atomic_store_explicit(sole, is_sole ? shard->number : 0, memory_order_release);
    counter_add(taken, 1);
}

static clpool_status grow_shard(struct handle_shard *shard, clpool_error *error) {
    ASSERT(!shard->spare && shard->spare_count == 0);
    spin_lock(&table_lock);
    clpool_status status = unused_slots ? CLPOOL_OK : add_page(error);
    for (; unused_slots && shard->spare_count < HANDLE_PAGE_SLOTS; shard->spare_count++) {
        struct handle_slot *slot = unused_slots;
        unused_slots = slot->next_free;
        slot->next_free = shard->spare;
        shard->spare = slot;
        note_taken(shard, slot);
        atomic_store_explicit(&slot->shard, shard->number, memory_order_release);
    }
    spin_unlock(&table_lock);
    return status;
}

void handle_shard_shrink(struct handle_shard *shard, uint32_t count) {
    ASSERT_HELD(RANK_POOL);
    ASSERT(count <= shard->spare_count);
    shard->spare_count -= count;
    spin_lock(&table_lock);
    for (; count > 0; count--) {
        struct handle_slot *slot = shard->spare;
        ASSERT(slot);
        shard->spare = slot->next_free;
        slot->next_free = unused_slots;
        unused_slots = slot;
        counter_subtract(&page_of(slot)->taken, 1);
        atomic_store_explicit(&slot->shard, 0, memory_order_release);
    }
    spin_unlock(&table_lock);
}

void handle_shard_clear(struct handle_shard *shard) {
    ASSERT(shard->live_count == 0);
    for (struct handle_slot *slot = shard->spare; slot; slot = slot->next_free) {
        host_free(slot->label);
        slot->label = NULL;
        slot->label_capacity = 0;
    }
    handle_shard_shrink(shard, shard->spare_count);
}

clpool_status handle_check_label(const char *label, clpool_error *error) {
    if (label && strnlen(label, CLPOOL_MAX_LABEL + 1) > CLPOOL_MAX_LABEL)
        return FAIL(error, CLPOOL_ERROR_LIMIT, "the label is longer than the limit of %d bytes",
                    CLPOOL_MAX_LABEL);
    return CLPOOL_OK;
}

static clpool_status set_label(struct handle_slot *slot, const char *label, clpool_error *error) {
    TRY(handle_check_label(label, error));
    size_t length = strlen(label);
    if (length >= slot->label_capacity) {
        uint16_t capacity = (uint16_t)round_up(length + 1, 128);
        char *room = host_alloc(capacity);
        if (!room)
            return FAIL_HOST_MEMORY(error, "a label");
        host_free(slot->label);
        slot->label = room;
        slot->label_capacity = capacity;
    }
    memcpy(slot->label, label, length + 1);
    return CLPOOL_OK;
}

clpool_status handle_prepare(struct handle_shard *shard, const char *label, clpool_error *error) {
    if (!shard->spare)
        TRY(grow_shard(shard, error));
    ASSERT(shard->spare);
    return label ? set_label(shard->spare, label, error) : CLPOOL_OK;
}

void *handle_next(const struct handle_shard *shard, size_t *index) {
    while (*index < CLPOOL_MAX_HANDLES) {
        struct handle_page *page = atomic_load(&handle_pages[*index / HANDLE_PAGE_SLOTS]);
        if (!page)
            break;
        if (!counter_read(&page->taken)) {
            *index = round_up(*index + 1, HANDLE_PAGE_SLOTS);
            continue;
        }
        const struct handle_slot *slot = &page->slots[(*index)++ % HANDLE_PAGE_SLOTS];
        void *handle = handle_of(slot);
        if (handle_slot_shard(slot) == shard->number && (uintptr_t)handle & HANDLE_LIVE)
            return handle;
    }
    return NULL;
}

void handle_explain(const struct handle_shard *shard, const void *handle, enum handle_kind kind,
                    clpool_error *error) {
    const char *name = handle_kind_name(kind);
    const struct handle_slot *slot = handle_slot_of(handle);
    enum handle_kind actual = handle_kind_of(handle);
    if (!handle)
        error_record(error, CLPOOL_ERROR_HANDLE, "the %s handle is null", name);
    else if (!slot || actual >= HANDLE_TOKEN)
        error_record(error, CLPOOL_ERROR_HANDLE, "the value given as the %s is not a clpool handle", name);
    else if (actual != kind)
        error_record(error, CLPOOL_ERROR_HANDLE, "wrong kind of handle: expected %s, got %s", name,
                     handle_kind_name(actual));
    else if (shard && handle_of(slot) == handle && handle_slot_shard(slot) != shard->number)
        error_record(error, CLPOOL_ERROR_HANDLE, "the %s belongs to another pool", name);
    else
        error_record(error, CLPOOL_ERROR_HANDLE, "the %s handle is stale: it has been released", name);
}
