#include "lib/base/recycler.h"

#include "lib/base/host_alloc.h"

/* Lets AddressSanitizer see the use of a record that has been given back. */
#if defined(CLPOOL_CHECKED) && __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)0)
#endif

struct recycled {
    struct recycled *next;
};

enum { ALIGNMENT = 16, BATCH_BYTES = 64 * 1024 };

void recycler_init(struct recycler *recycler, size_t record_bytes) {
    *recycler = (struct recycler){.record_bytes = round_up(record_bytes, ALIGNMENT)};
    spin_init(&recycler->lock, RANK_LEAF);
}

void recycler_destroy(struct recycler *recycler) {
    while (recycler->batches) {
        struct recycled *batch = recycler->batches;
        recycler->batches = batch->next;
        host_free(batch);
    }
    recycler->free = NULL;
}

static void *take_from_new_batch(struct recycler *recycler) {
    size_t count = larger(1, BATCH_BYTES / recycler->record_bytes);
    struct recycled *batch = host_alloc(ALIGNMENT + count * recycler->record_bytes);
    if (!batch)
        return NULL;
    spin_lock(&recycler->lock);
    batch->next = recycler->batches;
    recycler->batches = batch;
    spin_unlock(&recycler->lock);
    char *records = (char *)batch + ALIGNMENT;
    for (size_t i = count - 1; i > 0; i--)
        recycler_give(recycler, records + i * recycler->record_bytes);
    return records;
}

void *recycler_take(struct recycler *recycler) {
    spin_lock(&recycler->lock);
    struct recycled *record = recycler->free;
    if (record)
        recycler->free = record->next;
    spin_unlock(&recycler->lock);
    if (!record)
        return take_from_new_batch(recycler);
    ASAN_UNPOISON_MEMORY_REGION(record, recycler->record_bytes);
    return record;
}

void recycler_give(struct recycler *recycler, void *record) {
    struct recycled *freed = record;
    ASAN_POISON_MEMORY_REGION(freed + 1, recycler->record_bytes - sizeof *freed);
    spin_lock(&recycler->lock);
    freed->next = recycler->free;
    recycler->free = freed;
    spin_unlock(&recycler->lock);
}
