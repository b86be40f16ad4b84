#include "lib/resource/host_array.h"

#include "lib/base/element_type.h"

#include <inttypes.h>

static clpool_status place_in_region(struct host_array *array, clpool_error *error) {
    const struct region *region = array->region;
    if (!array->address)
        array->address = region->address;
    uint64_t offset = (uintptr_t)array->address - (uintptr_t)region->address;
    if (offset > region->bytes)
        return FAIL(error, CLPOOL_ERROR_RANGE, "`data` does not point into the staging region");
    if (array->bytes > region->bytes - offset)
        return FAIL(error, CLPOOL_ERROR_RANGE,
                    "%" PRIu64 " bytes from byte %" PRIu64 " do not fit the staging region of %" PRIu64
                    " bytes",
                    array->bytes, offset, region->bytes);
    return CLPOOL_OK;
}

clpool_status host_array_check(const clpool_host *given, struct region *region, clpool_type region_type,
                               clpool_type fallback, struct host_array *array, clpool_error *error) {
    if (given->flags & ~(uint32_t)CLPOOL_LENT)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "unknown flags 0x%" PRIx32 " for host memory",
                    given->flags);
    clpool_type implied = region ? region_type : fallback;
    *array = (struct host_array){.address = (char *)(uintptr_t)given->data,
                                 .type = given->type ? given->type : implied,
                                 .region = region,
                                 .is_lent = (given->flags & CLPOOL_LENT) != 0};
    if (!array->type)
        return FAIL(error, CLPOOL_ERROR_TYPE, "the host array needs a type, since nothing else gives one");
    TRY(type_bytes(array->type, given->count, &array->bytes, error));
    if (region) {
        TRY(type_check_equal("host array", array->type, "staging region", region_type, error));
        return place_in_region(array, error);
    }
    if (!array->address && array->bytes)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the host array's `data` is null");
    if (saturating_add((uintptr_t)array->address, array->bytes) > INTPTR_MAX)
        return FAIL(error, CLPOOL_ERROR_RANGE, "a host array of %" PRIu64 " bytes exceeds the address space",
                    array->bytes);
    return CLPOOL_OK;
}
