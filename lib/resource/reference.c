#include "lib/resource/reference.h"

struct operand operand_on_host(const struct host_array *array, uint64_t offset, struct pitches pitches,
                               bool as_source) {
    ASSERT(offset <= array->bytes);
    return (struct operand){{.kind = resource_kind_on_host(array, as_source), .region = array->region},
                            position_at((uintptr_t)array->address + offset, pitches)};
}

struct reference operand_reference(const struct operand *operand, struct box box, uint32_t access) {
    if (operand->resource.kind == RESOURCE_IMAGE)
        return (struct reference){operand->resource, 0, operand->resource.buffer->bytes, access};
    return (struct reference){operand->resource, operand->position.offset,
                              box_span(box, operand->position.pitches), access};
}
