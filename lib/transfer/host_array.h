/* The caller's memory as one end of a transfer: copied, lent or staging. */
#ifndef LIB_TRANSFER_HOST_ARRAY_H
#define LIB_TRANSFER_HOST_ARRAY_H

#include "lib/memory/staging.h"

struct host_array {
    char *address;
    uint64_t bytes;
    clpool_type type;
    struct region *region; /* if it is staging memory */
    bool copied;           /* as a source */
};

/* `region` and its type are those of `given->staging`, or null and 0. `fallback` is the other end's type. */
clpool_status host_array_check(const clpool_host *given, struct region *region, clpool_type region_type,
                               clpool_type fallback, struct host_array *array, clpool_error *error);

#endif
