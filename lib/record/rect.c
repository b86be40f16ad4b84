#include "lib/record/rect.h"

#include "lib/base/element_type.h"

#include <inttypes.h>

static const clpool_image_format *format_of(const struct rect_side *side) {
    return side->view.buffer ? side->view.buffer->format : NULL;
}

static clpool_type type_of(const struct rect_side *side) {
    return side->view.buffer ? side->view.type : side->host.type;
}

static clpool_status check_against_image(const clpool_image_format *format, const struct rect_side *other,
                                         clpool_error *error) {
    const clpool_image_format *second = format_of(other);
    if (second) {
        if (second->channel_type == format->channel_type && second->channels == format->channels &&
            second->normalized == format->normalized)
            return CLPOOL_OK;
        return FAIL(error, CLPOOL_ERROR_TYPE, "the images' pixels differ: (%s) and (%s)",
                    image_format_name(format).text, image_format_name(second).text);
    }
    clpool_type type = type_of(other);
    bool is_related = type_scalar(type) == format->channel_type || type_scalar(type) == CLPOOL_RECORD;
    if (is_related && image_pixel_bytes(format) % type_size(type) == 0)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_TYPE,
                "the %s holds %s, which does not make up the pixels of the image (%s)", other->role,
                type_name(type).text, image_format_name(format).text);
}

clpool_status rect_unit(const struct rect_side *to, const struct rect_side *from, uint64_t *unit,
                        clpool_error *error) {
    const struct rect_side *image = format_of(to) ? to : from;
    if (format_of(image)) {
        *unit = image_pixel_bytes(format_of(image));
        return check_against_image(format_of(image), image == to ? from : to, error);
    }
    *unit = type_size(type_of(to));
    return type_check_equal(to->role, type_of(to), from->role, type_of(from), error);
}

static clpool_status locate_in_image(const struct rect_side *side, const uint64_t extent[3],
                                     struct operand *operand, clpool_error *error) {
    const clpool_image_format *format = format_of(side);
    const uint64_t size[3] = {format->width, format->height, larger(1, format->depth)};
    const uint64_t *origin = side->given.origin;
    if (side->given.row_pitch || side->given.slice_pitch)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the %s is an image, which has no pitches", side->role);
    for (size_t axis = 0; axis < COUNT_OF(size); axis++)
        if (saturating_add(origin[axis], extent[axis]) > size[axis])
            return FAIL(error, CLPOOL_ERROR_RANGE,
                        "along %c, %" PRIu64 " pixels from %" PRIu64 " do not fit the %s image (%s)",
                        "xyz"[axis], extent[axis], origin[axis], side -> role,
                        image_format_name(format).text);
    *operand = (struct operand){
        resource_of_buffer(side->view.buffer),
        {.pixel_bytes = (uint32_t)image_pixel_bytes(format), .origin = {origin[0], origin[1], origin[2]}}};
    return CLPOOL_OK;
}

static clpool_status read_pitches(const struct rect_side *side, struct box box, struct pitches *pitches,
                                  clpool_error *error) {
    const clpool_rect *given = &side->given;
    uint64_t element = type_size(type_of(side));
    pitches->row = given->row_pitch ? saturating_multiply(given->row_pitch, element) : box.width;
    uint64_t least_slice = saturating_multiply(pitches->row, box.rows);
    pitches->slice = given->slice_pitch ? saturating_multiply(given->slice_pitch, element) : least_slice;
    if (pitches->row == UINT64_MAX || pitches->slice == UINT64_MAX)
        return FAIL(error, CLPOOL_ERROR_RANGE, "the %s's pitches or the extent overflow", side->role);
    if (pitches->row < box.width)
        return FAIL(error, CLPOOL_ERROR_RANGE,
                    "the %s's row pitch of %" PRIu64 " is less than a row of %" PRIu64 " elements",
                    side->role, given->row_pitch, box.width / element);
    if (pitches->slice < least_slice || (pitches->row && pitches->slice % pitches->row))
        return FAIL(error, CLPOOL_ERROR_RANGE,
                    "the %s's slice pitch of %" PRIu64 " must be %" PRIu64 " or more whole rows of %" PRIu64,
                    side->role, given->slice_pitch, box.rows, pitches->row / element);
    return CLPOOL_OK;
}

clpool_status rect_locate(const struct rect_side *side, const uint64_t extent[3], uint64_t unit,
                          struct operand *operand, struct box *box, clpool_error *error) {
    *box = (struct box){saturating_multiply(extent[0], unit), extent[1], extent[2]};
    if (format_of(side))
        return locate_in_image(side, extent, operand, error);
    struct pitches pitches;
    TRY(read_pitches(side, *box, &pitches, error));
    const uint64_t *origin = side->given.origin;
    uint64_t start =
        saturating_add(saturating_multiply(origin[0], unit), saturating_multiply(origin[1], pitches.row));
    start = saturating_add(start, saturating_multiply(origin[2], pitches.slice));
    uint64_t past = saturating_add(start, box_span(*box, pitches));
    uint64_t bytes = side->view.buffer ? side->view.bytes : side->host.bytes;
    uint64_t element = type_size(type_of(side));
    if (past > bytes)
        return FAIL(error, CLPOOL_ERROR_RANGE,
                    "the box reaches %s%" PRIu64 " elements into the %s, which has %" PRIu64,
                    past == UINT64_MAX ? "over " : "", past / element, side->role, bytes / element);
    *operand = side->view.buffer ? operand_in_buffer(side->view.buffer, side->view.offset + start, pitches)
                                 : operand_on_host(&side->host, start, pitches, side->is_source);
    return CLPOOL_OK;
}
