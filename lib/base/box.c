#include "lib/base/box.h"

uint64_t box_span(struct box box, struct pitches pitches) {
    if (!box.width || !box.rows || !box.slices)
        return 0;
    uint64_t last_row = saturating_add(saturating_multiply(box.slices - 1, pitches.slice),
                                       saturating_multiply(box.rows - 1, pitches.row));
    return saturating_add(last_row, box.width);
}

struct position position_after(struct position start, struct box box, uint64_t done) {
    if (done == 0)
        return start;
    uint64_t row = done / box.width;
    if (RARELY(start.pixel_bytes)) {
        ASSERT(done % start.pixel_bytes == 0);
        start.origin[0] += done % box.width / start.pixel_bytes;
        start.origin[1] += row % box.rows;
        start.origin[2] += row / box.rows;
    } else {
        start.offset += box_row_offset(box, start.pitches, row) + done % box.width;
    }
    return start;
}

bool box_overlaps(struct box box, uint64_t a, struct pitches a_pitches, uint64_t b,
                  struct pitches b_pitches) {
    if (!ranges_overlap(a, box_span(box, a_pitches), b, box_span(box, b_pitches)))
        return false;
    /* Rows rise in address, so one merge of the two lists finds any pair that meets. */
    uint64_t rows = box.rows * box.slices;
    for (uint64_t a_row = 0, b_row = 0; a_row < rows && b_row < rows;) {
        uint64_t a_at = a + box_row_offset(box, a_pitches, a_row);
        uint64_t b_at = b + box_row_offset(box, b_pitches, b_row);
        if (ranges_overlap(a_at, box.width, b_at, box.width))
            return true;
        a_row += a_at < b_at;
        b_row += a_at > b_at;
    }
    return false;
}

struct box box_next_part(struct box whole, uint64_t done, uint64_t most) {
    ASSERT(done < box_bytes(whole) && most > 0);
    if (done == 0 && box_bytes(whole) <= most)
        return whole;
    uint64_t slice_bytes = whole.width * whole.rows;
    if (done % whole.width || whole.width > most)
        return box_of_bytes(smaller(whole.width - done % whole.width, most));
    if (done % slice_bytes || slice_bytes > most)
        return (struct box){whole.width, smaller(slice_bytes - done % slice_bytes, most) / whole.width, 1};
    return (struct box){whole.width, whole.rows, smaller(box_bytes(whole) - done, most) / slice_bytes};
}
