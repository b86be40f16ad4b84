/* A reference names the bytes that a command reads or writes, on the device or on the host. Work is ordered
 * by its references and by nothing else. */
#ifndef LIB_RESOURCE_REFERENCE_H
#define LIB_RESOURCE_REFERENCE_H

#include "lib/base/box.h"
#include "lib/resource/buffer.h"
#include "lib/resource/host_array.h"
#include "lib/resource/relay.h"

enum resource_kind {
    RESOURCE_BUFFER,
    RESOURCE_IMAGE,
    RESOURCE_COPIED,  /* This is the caller's memory, which is read before the call returns. */
    RESOURCE_LENT,    /* This is the caller's memory, which stays put until the operation retires. */
    RESOURCE_STAGING, /* This is pinned. */
    RESOURCE_RELAY,
    RESOURCE_PRIVATE /* This is host memory that only one command can reach. */
};

struct resource {
    enum resource_kind kind;
    union {
        struct buffer *buffer;
        struct region *region;
        struct relay *relay;
    };
};

static inline bool resource_is_on_device(struct resource resource) {
    return resource.kind == RESOURCE_BUFFER || resource.kind == RESOURCE_IMAGE;
}

static inline struct resource resource_of_buffer(struct buffer *buffer) {
    return (struct resource){.kind = buffer->format ? RESOURCE_IMAGE : RESOURCE_BUFFER, .buffer = buffer};
}

/* `as_source` says whether the array is read. Only then can it be a copied one. */
static inline enum resource_kind resource_kind_on_host(const struct host_array *array, bool as_source) {
    return array->region                  ? RESOURCE_STAGING
           : array->store                 ? RESOURCE_PRIVATE
           : as_source && !array->is_lent ? RESOURCE_COPIED
                                          : RESOURCE_LENT;
}

struct reference {
    struct resource resource;
    uint64_t offset; /* On the host, this is an address. */
    uint64_t bytes;
    uint32_t access;
};

static inline struct reference reference_to_buffer(struct buffer *buffer, uint64_t offset, uint64_t bytes,
                                                   uint32_t access) {
    return (struct reference){resource_of_buffer(buffer), offset, bytes, access};
}

/* An operand is where a box starts in a resource: one side of a copy, or the target of a fill. */
struct operand {
    struct resource resource;
    struct position position;
};

static inline struct operand operand_in_buffer(struct buffer *buffer, uint64_t offset,
                                               struct pitches pitches) {
    ASSERT(!buffer->format);
    return (struct operand){{.kind = RESOURCE_BUFFER, .buffer = buffer}, position_at(offset, pitches)};
}

struct operand operand_on_host(const struct host_array *array, uint64_t offset, struct pitches pitches,
                               bool as_source);

/* The reference runs from the box's first byte to its last. An image is referred to as a whole. */
struct reference operand_reference(const struct operand *operand, struct box box, uint32_t access);

#endif
