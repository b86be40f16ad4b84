/* Checking the sides of 2D and 3D transfers, and turning elements and pixels into bytes. */
#ifndef LIB_RECORD_RECT_H
#define LIB_RECORD_RECT_H

#include "lib/resource/reference.h"

/* This is a clpool_rect with its handles resolved. */
struct rect_side {
    const char *role; /* Messages call the side by this name. */
    bool is_source;
    clpool_rect given;
    struct view view; /* Its buffer is null on the host. */
    struct host_array host;
};

/* Checks that the sides' types agree. `unit` is the bytes that one step along x covers. */
clpool_status rect_unit(const struct rect_side *to, const struct rect_side *from, uint64_t *unit,
                        clpool_error *error);

/* Checks that the box lies within the side. */
clpool_status rect_locate(const struct rect_side *side, const uint64_t extent[3], uint64_t unit,
                          struct operand *operand, struct box *box, clpool_error *error);

#endif
