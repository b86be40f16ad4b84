/* The host model of 2D and 3D transfers: one row at a time, from the header's definition. */
#ifndef TESTS_SUPPORT_BOX_H
#define TESTS_SUPPORT_BOX_H

#include <stddef.h>

#include "clpool.h"

/* Host memory that stands for one end. `place` gives the origin and pitches; its handles are ignored. */
typedef struct modelled_end {
    void *data;
    const clpool_rect *place;
    size_t element_bytes; /* the unit of the pitches */
} modelled_end;

/* `cell_bytes` is the unit of x and width: a pixel if an image takes part, else an element. */
void model_copy_box(modelled_end to, modelled_end from, const uint64_t *extent, size_t cell_bytes);
void model_fill_box(modelled_end to, const uint64_t *extent, size_t cell_bytes, const void *pattern,
                    size_t pattern_bytes);

/* The least number of elements that hold the box: the last row has no padding. */
uint64_t elements_for_box(const clpool_rect *place, const uint64_t *extent);

/* `place` with one end filled in, in scratch memory. */
const clpool_rect *in_buffer(clpool_buffer *buffer, const clpool_rect *place);
const clpool_rect *in_image(clpool_image *image, const clpool_rect *place);
const clpool_rect *on_host(const clpool_host *host, const clpool_rect *place);

#define PACKED CLPOOL_RECT(.row_pitch = 0)

#endif
