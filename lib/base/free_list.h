/* A free list holds records of one size, so that a warm loop allocates nothing. It grows in batches, and
 * shrinks only when it is destroyed. Each record starts a cache line. It has no lock: its owner names one. */
#ifndef LIB_BASE_FREE_LIST_H
#define LIB_BASE_FREE_LIST_H

#include "lib/base/basics.h"

/* These let AddressSanitizer see the use of a record that has been given back. */
#if defined(CLPOOL_CHECKED) && __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)0)
#endif

struct free_record {
    struct free_record *next;
};

struct free_list {
    size_t record_bytes;
    size_t annex_bytes; /* So many lie before each record. They start as zeros, and are the owner's. */
    struct free_record *records; /* The one given back last comes first, since it is likely to be cached. */
    struct free_record *batches;
};

void free_list_init(struct free_list *list, size_t record_bytes, size_t annex_bytes);
void free_list_destroy(struct free_list *list);

/* Adds a batch of records. Returns false if there is no memory for one. */
COLD bool free_list_grow(struct free_list *list);

/* Returns a record with undefined contents, or null. */
static inline void *free_list_take(struct free_list *list) {
    if (!list->records && !free_list_grow(list))
        return NULL;
    struct free_record *record = list->records;
    list->records = record->next;
    ASAN_UNPOISON_MEMORY_REGION(record, list->record_bytes);
    return record;
}

static inline void free_list_give(struct free_list *list, void *record) {
    struct free_record *freed = record;
    ASSERT(freed && freed != list->records);
    ASAN_POISON_MEMORY_REGION(freed + 1, list->record_bytes - sizeof *freed);
    freed->next = list->records;
    list->records = freed;
}

#endif
