#include "lib/base/scratch.h"

#include "lib/base/host_alloc.h"

enum { MOST_PREFETCHED = 4096, MOST_CACHED_RECORDS = 32 };

/* This precedes each record, so that giving one back needs no size. */
struct header {
    _Alignas(16) size_t size_class;
};

/* The sizes are 128, 192, 256, 384 and so on. */
static size_t class_bytes(size_t size_class) {
    return (2 + size_class % 2) << (SCRATCH_LEAST_BITS - 1 + size_class / 2);
}

static size_t class_of(size_t bytes) {
    size_t doubled = 2 * (size_t)bit_length((bytes - 1) >> SCRATCH_LEAST_BITS);
    return doubled - (doubled && bytes <= class_bytes(doubled - 1));
}

void scratch_init(struct scratch *scratch) {
    spin_init(&scratch->lock, RANK_LEAF);
    scratch->taken = 0;
    for (size_t i = 0; i < SCRATCH_CLASSES; i++)
        free_list_init(&scratch->classes[i], class_bytes(i), 0);
}

void scratch_destroy(struct scratch *scratch) {
    for (size_t i = 0; i < SCRATCH_CLASSES; i++)
        free_list_destroy(&scratch->classes[i]);
}

void *scratch_take(struct scratch *scratch, size_t bytes) {
    size_t size_class = class_of(sizeof(struct header) + bytes);
    struct header *header;
    if (USUALLY(size_class < SCRATCH_CLASSES)) {
        ASSERT(sizeof *header + bytes <= scratch->classes[size_class].record_bytes);
        spin_lock(&scratch->lock);
        header = free_list_take(&scratch->classes[size_class]);
        scratch->taken += header != NULL;
        const struct free_record *next =
            scratch->taken > MOST_CACHED_RECORDS ? scratch->classes[size_class].records : NULL;
        spin_unlock(&scratch->lock);
        /* With many operations in flight, a free record has left the cache, and taking a lock waits for every
         * store to it. */
        prefetch_record(next, smaller(sizeof *header + bytes, MOST_PREFETCHED));
    } else {
        header = host_alloc(sizeof *header + bytes);
    }
    if (!header)
        return NULL;
    header->size_class = size_class;
    return header + 1;
}

void scratch_give(struct scratch *scratch, void *memory) {
    if (!memory)
        return;
    struct header *header = (struct header *)memory - 1;
    if (header->size_class >= SCRATCH_CLASSES) {
        host_free(header);
        return;
    }
    spin_lock(&scratch->lock);
    ASSERT(scratch->taken > 0);
    free_list_give(&scratch->classes[header->size_class], header);
    scratch->taken--;
    spin_unlock(&scratch->lock);
}
