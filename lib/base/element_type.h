/* Element types: one table gives their sizes and names, and parses the names in kernel signatures. */
#ifndef LIB_BASE_ELEMENT_TYPE_H
#define LIB_BASE_ELEMENT_TYPE_H

#include "clpool.h"
#include "lib/base/basics.h"

static inline clpool_type type_scalar(clpool_type type) {
    return type & 0xFF;
}

/* A vector's lanes, a record's bytes, or 0. */
static inline uint32_t type_multiple(clpool_type type) {
    return type >> 8;
}

struct scalar_type {
    const char *name;
    uint32_t bytes;
};
extern const struct scalar_type scalar_types[CLPOOL_RECORD];

uint64_t type_size_of_compound(clpool_type type);

/* Returns 0 if it is no type. A scalar's case is inline for the sake of a warm acquire. */
static inline uint64_t type_size(clpool_type type) {
    return USUALLY(type < CLPOOL_RECORD) ? scalar_types[type].bytes : type_size_of_compound(type);
}

uint64_t type_alignment(clpool_type type);

struct type_name {
    char text[32];
};
struct type_name type_name(clpool_type type);

/* The built-in type with this name, ignoring a pointer's star; 0 for any other. */
clpool_type type_parse(const char *name);

/* Checks that `type` is one and that `count` of them have a size. */
clpool_status type_bytes(clpool_type type, uint64_t count, uint64_t *bytes, clpool_error *error);

/* The names say what holds each type, for the message. */
clpool_status type_check_equal(const char *name, clpool_type type, const char *other_name, clpool_type other,
                               clpool_error *error);

#endif
