#include "lib/base/element_type.h"

#include "lib/base/basics.h"
#include "lib/base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct scalar_type scalar_types[CLPOOL_RECORD] = {
    [CLPOOL_CHAR] = {"char", 1},     [CLPOOL_UCHAR] = {"uchar", 1},   [CLPOOL_SHORT] = {"short", 2},
    [CLPOOL_USHORT] = {"ushort", 2}, [CLPOOL_INT] = {"int", 4},       [CLPOOL_UINT] = {"uint", 4},
    [CLPOOL_LONG] = {"long", 8},     [CLPOOL_ULONG] = {"ulong", 8},   [CLPOOL_HALF] = {"half", 2},
    [CLPOOL_FLOAT] = {"float", 4},   [CLPOOL_DOUBLE] = {"double", 8},
};

uint64_t type_size_of_compound(clpool_type type) {
    static const uint8_t room_for_lanes[] = {[2] = 2, [3] = 4, [4] = 4, [8] = 8, [16] = 16};
    uint32_t scalar = type_scalar(type);
    uint32_t multiple = type_multiple(type);
    if (scalar == CLPOOL_RECORD)
        return multiple;
    if (scalar > CLPOOL_RECORD || multiple >= COUNT_OF(room_for_lanes))
        return 0;
    return (uint64_t)scalar_types[scalar].bytes * room_for_lanes[multiple];
}

uint64_t type_alignment(clpool_type type) {
    return type_scalar(type) == CLPOOL_RECORD ? 1 : type_size(type);
}

struct type_name type_name(clpool_type type) {
    struct type_name name;
    uint32_t scalar = type_scalar(type);
    if (!type_size(type))
        (void)snprintf(name.text, sizeof name.text, "unknown type %" PRIu32, type);
    else if (scalar == CLPOOL_RECORD)
        (void)snprintf(name.text, sizeof name.text, "record[%" PRIu32 "]", type_multiple(type));
    else /* A precision of 0 prints nothing for 0 lanes. */
        (void)snprintf(name.text, sizeof name.text, "%s%.0" PRIu32, scalar_types[scalar].name,
                       type_multiple(type));
    return name;
}

clpool_type type_parse(const char *name) {
    /* Some drivers spell out "unsigned int". Each unsigned type follows its signed one. */
    static const char spelt_out[] = "unsigned ";
    uint32_t is_unsigned = strncmp(name, spelt_out, strlen(spelt_out)) == 0;
    name += is_unsigned * strlen(spelt_out);
    for (uint32_t scalar = CLPOOL_CHAR; scalar < CLPOOL_RECORD; scalar++) {
        size_t length = strlen(scalar_types[scalar].name);
        if (strncmp(name, scalar_types[scalar].name, length) != 0)
            continue;
        char *rest;
        unsigned long lanes = strtoul(name + length, &rest, 10);
        if (lanes > 16 || name[length] == '0' || rest[strspn(rest, " *")] != '\0')
            continue;
        clpool_type type = CLPOOL_VECTOR_OF(scalar + is_unsigned, lanes);
        return type_size(type) ? type : 0;
    }
    return 0;
}

clpool_status type_bytes(clpool_type type, uint64_t count, uint64_t *bytes, clpool_error *error) {
    uint64_t size = type_size(type);
    if (!size)
        return FAIL(error, CLPOOL_ERROR_TYPE, "%" PRIu32 " is not an element type", type);
    if (__builtin_mul_overflow(size, count, bytes))
        return FAIL(error, CLPOOL_ERROR_RANGE, "the size of %" PRIu64 " elements of %s overflows", count,
                    type_name(type).text);
    return CLPOOL_OK;
}

clpool_status type_check_equal(const char *name, clpool_type type, const char *other_name, clpool_type other,
                               clpool_error *error) {
    if (type == other)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_TYPE, "the %s has the type %s, but the %s has %s", name,
                type_name(type).text, other_name, type_name(other).text);
}
