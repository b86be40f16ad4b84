/* Checking the ends of 2D and 3D transfers, and turning elements and pixels into bytes. */
#ifndef LIB_TRANSFER_RECT_H
#define LIB_TRANSFER_RECT_H

#include "lib/transfer/transfer.h"

/* A clpool_rect with its handles resolved. */
struct rect_side {
    const char *role; /* for messages */
    clpool_rect given;
    struct span span; /* its block is null on the host */
    struct host_array host;
};

/* Checks that the sides' types agree. `unit` is the bytes that one step along x covers. */
clpool_status rect_unit(const struct rect_side *to, const struct rect_side *from, uint64_t *unit,
                        clpool_error *error);

/* Checks that the box lies within the side. */
clpool_status rect_locate(const struct rect_side *side, const uint64_t extent[3], uint64_t unit,
                          struct end *end, struct box *box, clpool_error *error);

#endif
