/* A host array is the caller's memory in a transfer or a launch, once it has been checked. */
#ifndef LIB_RESOURCE_HOST_ARRAY_H
#define LIB_RESOURCE_HOST_ARRAY_H

#include "lib/memory/bounce.h"
#include "lib/memory/staging.h"

struct host_array {
    char *address;
    uint64_t bytes;
    clpool_type type;
    bool is_lent;
    struct region *region;      /* This is null unless the array lies in staging memory. */
    struct bounce_store *store; /* If this is set, the array is by now a copy in a bounce buffer. */
};

static inline uintptr_t host_array_begin(const struct host_array *array) {
    return (uintptr_t)array->address;
}

static inline uintptr_t host_array_end(const struct host_array *array) {
    return (uintptr_t)array->address + array->bytes;
}

/* `region` and its type are those of `given->staging`, or null and 0. `fallback` is the other side's type. */
clpool_status host_array_check(const clpool_host *given, struct region *region, clpool_type region_type,
                               clpool_type fallback, struct host_array *array, clpool_error *error);

#endif
