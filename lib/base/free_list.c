#include "lib/base/free_list.h"

#include "lib/base/host_alloc.h"

enum { ALIGNMENT = 16, BATCH_BYTES = 64 * 1024 };

void free_list_init(struct free_list *list, size_t record_bytes) {
    ASSERT(record_bytes >= sizeof(struct free_record));
    *list = (struct free_list){.record_bytes = round_up(record_bytes, ALIGNMENT)};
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
    size_t count = larger(1, BATCH_BYTES / list->record_bytes);
    struct free_record *batch = host_alloc(ALIGNMENT + count * list->record_bytes);
    if (!batch)
        return false;
    batch->next = list->batches;
    list->batches = batch;
    while (count-- > 0)
        free_list_give(list, (char *)batch + ALIGNMENT + count * list->record_bytes);
    return true;
}
