/* Boxes of bytes: the shape of every transfer. A plain range is a box of one row. */
#ifndef LIB_BASE_BOX_H
#define LIB_BASE_BOX_H

#include "lib/base/basics.h"

struct box {
    uint64_t width; /* This counts bytes. */
    uint64_t rows, slices;
};

/* How a box lies in linear memory, in bytes. */
struct pitches {
    uint64_t row, slice;
};

/* Where a box starts, in linear memory or in an image. */
struct position {
    uint32_t pixel_bytes; /* This is 0 in linear memory. */
    union {
        struct {
            uintptr_t offset; /* On the host, this is an address. */
            struct pitches pitches;
        };
        size_t origin[3]; /* In an image, this counts pixels. */
    };
};

static inline struct position position_at(uintptr_t offset, struct pitches pitches) {
    return (struct position){.offset = offset, .pitches = pitches};
}

static inline struct box box_of_bytes(uint64_t bytes) {
    return (struct box){bytes, 1, 1};
}

static inline uint64_t box_bytes(struct box box) {
    return box.width * box.rows * box.slices;
}

static inline struct pitches box_packed(struct box box) {
    return (struct pitches){box.width, box.width * box.rows};
}

static inline bool box_is_packed(struct box box, struct pitches pitches) {
    return (box.rows == 1 || pitches.row == box.width) &&
           (box.slices == 1 || pitches.slice == box.width * box.rows);
}

/* The bytes from the box's first to its last, so with no padding after the last row. The sum saturates. */
uint64_t box_span(struct box box, struct pitches pitches);

/* The offset of a row, counting rows through all slices. */
static inline uint64_t box_row_offset(struct box box, struct pitches pitches, uint64_t row) {
    return row / box.rows * pitches.slice + row % box.rows * pitches.row;
}

/* The position `done` bytes into the box, counted as if it were packed. */
struct position position_after(struct position start, struct box box, uint64_t done);

/* Whether two placements of the box share a byte. */
bool box_overlaps(struct box box, uint64_t a, struct pitches a_pitches, uint64_t b, struct pitches b_pitches);

/* The largest box of at most `most` bytes that starts `done` bytes into `whole`, counted as if packed. */
struct box box_next_part(struct box whole, uint64_t done, uint64_t most);

#endif
