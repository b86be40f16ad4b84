#include "tests/support/box.h"

#include <string.h>

#include "tests/support/data.h"

static size_t row_offset(modelled_end end, const uint64_t *extent, size_t cell_bytes, uint64_t y,
                         uint64_t z) {
    const clpool_rect *place = end.place;
    size_t row = place->row_pitch ? place->row_pitch * end.element_bytes : extent[0] * cell_bytes;
    size_t slice = place->slice_pitch ? place->slice_pitch * end.element_bytes : row * extent[1];
    return (place->origin[2] + z) * slice + (place->origin[1] + y) * row + place->origin[0] * cell_bytes;
}

void model_copy_box(modelled_end to, modelled_end from, const uint64_t *extent, size_t cell_bytes) {
    for (uint64_t z = 0; z < extent[2]; z++)
        for (uint64_t y = 0; y < extent[1]; y++)
            memcpy((uint8_t *)to.data + row_offset(to, extent, cell_bytes, y, z),
                   (uint8_t *)from.data + row_offset(from, extent, cell_bytes, y, z), extent[0] * cell_bytes);
}

void model_fill_box(modelled_end to, const uint64_t *extent, size_t cell_bytes, const void *pattern,
                    size_t pattern_bytes) {
    const void *row = repeated(pattern, pattern_bytes, extent[0] * cell_bytes);
    for (uint64_t z = 0; z < extent[2]; z++)
        for (uint64_t y = 0; y < extent[1]; y++)
            memcpy((uint8_t *)to.data + row_offset(to, extent, cell_bytes, y, z), row,
                   extent[0] * cell_bytes);
}

uint64_t elements_for_box(const clpool_rect *place, const uint64_t *extent) {
    return row_offset((modelled_end){NULL, place, 1}, extent, 1, extent[1] - 1, extent[2] - 1) + extent[0];
}

const clpool_rect *in_buffer(clpool_buffer *buffer, const clpool_rect *place) {
    clpool_rect *end = copy_of(place, sizeof *place);
    end->buffer = buffer;
    return end;
}

const clpool_rect *in_image(clpool_image *image, const clpool_rect *place) {
    clpool_rect *end = copy_of(place, sizeof *place);
    end->image = image;
    end->row_pitch = end->slice_pitch = 0;
    return end;
}

const clpool_rect *on_host(const clpool_host *host, const clpool_rect *place) {
    clpool_rect *end = copy_of(place, sizeof *place);
    end->host = copy_of(host, sizeof *host);
    return end;
}
