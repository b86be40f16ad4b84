/* Functions that belong to no pool. */
#include "ffi/call.h"
#include "lib/base/element_type.h"
#include "lib/base/host_alloc.h"
#include "lib/device/discovery.h"

uint32_t clpool_version(void) {
    return CLPOOL_VERSION_MAJOR * 10000 + CLPOOL_VERSION_MINOR * 100 + CLPOOL_VERSION_PATCH;
}

const char *clpool_status_name(clpool_status status) {
    return status_name(status);
}

uint64_t clpool_type_size(clpool_type type) {
    return type_size(type);
}

uint64_t clpool_type_name(clpool_type type, char *text, uint64_t capacity) {
    struct text name = text_into(text, text ? capacity : 0);
    text_add(&name, "%s", type_name(type).text);
    return name.length;
}

clpool_status clpool_device_list(clpool_device_info *devices, uint32_t capacity, uint32_t stride,
                                 uint32_t *count, clpool_error *error) {
    struct array array;
    struct device_list list;
    TRY(require_unforked(error));
    TRY(require_pointer(count, "count", error));
    *count = 0;
    TRY(array_open(&array, devices, capacity, stride, SIZES_OF(clpool_device_info), "devices", error));
    TRY(discovery_list(&list, error));
    for (uint32_t i = 0; i < list.count && i < capacity; i++)
        array_write_sized(&array, i, &list.devices[i]);
    *count = list.count;
    host_free(list.devices);
    return CLPOOL_OK;
}
