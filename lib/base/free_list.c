#include "lib/base/free_list.h"

#include "lib/base/host_alloc.h"

enum { BATCH_BYTES = 64 * 1024 };

void free_list_init(struct free_list *list, size_t record_bytes, size_t annex_bytes) {
    ASSERT(record_bytes >= sizeof(struct free_record) && annex_bytes % CACHE_LINE_BYTES == 0);
    *list = (struct free_list){.record_bytes = round_up(record_bytes, CACHE_LINE_BYTES),
                               .annex_bytes = annex_bytes};
}

void free_list_destroy(struct free_list *list) {
    while (list->batches) {
        struct free_record *batch = list->batches;
        list->batches = batch->next;
        host_free(batch);
    }
    list->records = NULL;
}

bool free_list_grow(struct free_list *list) {
    size_t stride = list->annex_bytes + list->record_bytes;
    size_t count = larger(1, BATCH_BYTES / stride);
    struct free_record *batch = host_alloc(CACHE_LINE_BYTES + count * stride);
    if (!batch)
        return false;
    batch->next = list->batches;
    list->batches = batch;
    char *first = (char *)round_up((uintptr_t)(batch + 1), CACHE_LINE_BYTES) + list->annex_bytes;
    while (count-- > 0)
        free_list_give(list, first + count * stride);
    return true;
}
