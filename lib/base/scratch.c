#include "lib/base/scratch.h"

#include "lib/base/host_alloc.h"

/* This precedes each record, so that giving one back needs no size. */
struct header {
    _Alignas(16) size_t size_class;
};

void scratch_init(struct scratch *scratch) {
    spin_init(&scratch->lock, RANK_LEAF);
    for (size_t i = 0; i < SCRATCH_CLASSES; i++)
        free_list_init(&scratch->classes[i], (size_t)1 << (SCRATCH_LEAST_BITS + i));
}

void scratch_destroy(struct scratch *scratch) {
    for (size_t i = 0; i < SCRATCH_CLASSES; i++)
        free_list_destroy(&scratch->classes[i]);
}

void *scratch_take(struct scratch *scratch, size_t bytes) {
    size_t size_class = bit_length((sizeof(struct header) + bytes - 1) >> SCRATCH_LEAST_BITS);
    struct header *header;
    if (size_class < SCRATCH_CLASSES) {
        spin_lock(&scratch->lock);
        header = free_list_take(&scratch->classes[size_class]);
        spin_unlock(&scratch->lock);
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
    free_list_give(&scratch->classes[header->size_class], header);
    spin_unlock(&scratch->lock);
}
