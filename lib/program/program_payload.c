#include "lib/program/program_payload.h"

#include "lib/base/basics.h"
#include "lib/base/element_type.h"

#include <string.h>

enum { PAYLOAD_LAYOUT = 2 };

struct header {
    uint32_t layout, parameter_bytes;
    uint64_t parameter_count, names_bytes, binary_bytes;
};

size_t payload_prefix_bytes(const struct program_payload *payload) {
    uint64_t parameters = saturating_multiply(payload->parameter_count, sizeof(clpool_parameter_info));
    return saturating_add(saturating_add(sizeof(struct header), parameters), payload->names_bytes);
}

void payload_write_prefix(const struct program_payload *payload, char *to) {
    struct header header = {PAYLOAD_LAYOUT, sizeof(clpool_parameter_info), payload->parameter_count,
                            payload->names_bytes, payload->binary_bytes};
    size_t parameters_bytes = payload->parameter_count * sizeof(clpool_parameter_info);
    memcpy(to, &header, sizeof header);
    memcpy(to + sizeof header, payload->parameters, parameters_bytes);
    memcpy(to + sizeof header + parameters_bytes, payload->names, payload->names_bytes);
}

static bool is_sound(const char *stored) {
    clpool_parameter_info info;
    memcpy(&info, stored, sizeof info);
    return info.size == sizeof info && info.kind <= CLPOOL_PARAMETER_SAMPLER &&
           info.access <= CLPOOL_READ_WRITE &&
           (!info.type || (info.element_bytes && type_size(info.type) == info.element_bytes)) &&
           memchr(info.name, 0, sizeof info.name) && memchr(info.type_name, 0, sizeof info.type_name);
}

bool payload_parse(const void *bytes, size_t length, struct program_payload *payload) {
    struct header header;
    if (length < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    const char *at = (const char *)bytes + sizeof header;
    *payload = (struct program_payload){.parameters = at,
                                        .parameter_count = header.parameter_count,
                                        .names_bytes = header.names_bytes,
                                        .binary_bytes = header.binary_bytes};
    if (header.layout != PAYLOAD_LAYOUT || header.parameter_bytes != sizeof(clpool_parameter_info) ||
        !header.names_bytes || !header.binary_bytes ||
        saturating_add(payload_prefix_bytes(payload), header.binary_bytes) != length)
        return false;
    for (size_t i = 0; i < header.parameter_count; i++, at += sizeof(clpool_parameter_info))
        if (!is_sound(at))
            return false;
    payload->names = at;
    payload->binary = at + header.names_bytes;
    return at[header.names_bytes - 1] == '\0';
}
