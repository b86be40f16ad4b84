/* Pitched copies and fills, between buffers, images and the host. */
#include "tests/model/model.h"

#include <string.h>

/* One end of a box: how the library is told of it, and where its rows are in the model. */
struct face {
    clpool_rect rect;
    struct end end;
    uint8_t *corner;
    uint64_t row_bytes, slice_bytes;
};

struct box {
    struct job job;
    clpool_type type;
    uint64_t extent[3];
};

static uint8_t *face_row(const struct face *face, const struct box *box, uint64_t row) {
    return face->corner + row / box->extent[1] * face->slice_bytes + row % box->extent[1] * face->row_bytes;
}

static uint64_t box_rows(const struct box *box) {
    return box->extent[1] * box->extent[2];
}

static uint64_t box_row_bytes(const struct box *box) {
    return box->extent[0] * clpool_type_size(box->type);
}

static void face_place(struct face *face, uint8_t *model, uint64_t size, uint64_t row_pitch,
                       uint64_t slice_pitch) {
    const uint64_t *origin = face->rect.origin;
    face->row_bytes = row_pitch * size;
    face->slice_bytes = slice_pitch * size;
    face->corner = model + origin[0] * size + origin[1] * face->row_bytes + origin[2] * face->slice_bytes;
}

static void face_in_image(struct face *face, struct box *box, struct memory *image) {
    *face = (struct face){.rect = *CLPOOL_RECT(.image = image->handle), .end.memory = image};
    for (int axis = 0; axis < 3; axis++)
        face->rect.origin[axis] = up_to(box->job.world, image->shape[axis] - box->extent[axis]);
    face_place(face, image->model, WORD, image->shape[0], image->shape[0] * image->shape[1]);
}

/* Draws an origin and pitches, and returns the elements up to the end of the unpadded last row. */
static uint64_t face_lay_out(struct face *face, struct box *box, bool dense) {
    struct world *world = box->job.world;
    *face = (struct face){.rect.size = sizeof face->rect};
    uint64_t *origin = face->rect.origin;
    for (int axis = 0; axis < 3 && !dense; axis++)
        origin[axis] = up_to(world, axis == 0 ? 3 : 1) * (axis < 2 || box->extent[2] > 1);
    uint64_t row = box->extent[0] + (dense ? 0 : origin[0] + up_to(world, 5));
    uint64_t slice = row * (box->extent[1] + (dense ? 0 : origin[1] + up_to(world, 1)));
    face->rect.row_pitch = row;
    face->rect.slice_pitch = slice;
    return origin[0] + box->extent[0] + (origin[1] + box->extent[1] - 1) * row +
           (origin[2] + box->extent[2] - 1) * slice;
}

static void face_bind(struct face *face, const struct box *box, struct end end) {
    face->end = end;
    face->rect.buffer = end.buffer;
    face->rect.host = end.buffer ? NULL : &face->end.host;
    face_place(face, end.model, clpool_type_size(box->type), face->rect.row_pitch, face->rect.slice_pitch);
}

static bool face_in_buffer(struct face *face, struct box *box) {
    struct world *world = box->job.world;
    uint64_t count = face_lay_out(face, box, one_in(world, 5));
    uint64_t bytes = count * clpool_type_size(box->type);
    struct memory *memory = any_buffer(world, world->here, bytes);
    if (memory)
        face_bind(face, box,
                  end_as_view(&box->job, memory, up_to(world, (memory->bytes - bytes) / WORD) * WORD,
                              box->type, count));
    return memory;
}

static bool face_on_host(struct face *face, struct box *box, bool written) {
    uint64_t count = face_lay_out(face, box, one_in(box->job.world, 5));
    bool fits = count * clpool_type_size(box->type) <= LARGEST_BYTES;
    if (fits)
        face_bind(face, box, end_on_host(&box->job, box->type, count, written));
    return fits;
}

static bool faces_overlap(const struct box *box, const struct face *first, const struct face *second) {
    if (!first->end.memory || first->end.memory != second->end.memory)
        return false;
    uint64_t width = box_row_bytes(box);
    for (uint64_t left = 0, right = 0; left < box_rows(box) && right < box_rows(box);) {
        if (face_row(first, box, left) + width <= face_row(second, box, right))
            left++;
        else if (face_row(second, box, right) + width <= face_row(first, box, left))
            right++;
        else
            return true;
    }
    return false;
}

static bool box_copy(struct box *box, const struct face *to, const struct face *from) {
    struct job *job = &box->job;
    clpool_status status = clpool_copy_rect(&to->rect, &from->rect, box->extent, SUBMIT(job));
    if (faces_overlap(box, to, from)) {
        job_refused(job, CLPOOL_ERROR_RANGE, status);
        return false;
    }
    bool copied = job_accepted(job, status);
    for (uint64_t row = 0; copied && row < box_rows(box); row++)
        memcpy(face_row(to, box, row), face_row(from, box, row), box_row_bytes(box));
    job_end(job);
    return copied;
}

static bool box_abandon(struct box *box) {
    job_abandon(&box->job);
    return false;
}

static struct box any_box(struct world *world) {
    bool large = one_in(world, 8);
    struct box box = {.job.world = world, .type = any_type(world)};
    box.extent[0] = any_count(world, large ? 300 : 12);
    box.extent[1] = any_count(world, large ? 60 : 6);
    box.extent[2] = any_count(world, 3);
    return box;
}

static struct box any_box_in(struct world *world, const struct memory *first, const struct memory *second) {
    struct box box = {.job.world = world, .type = CLPOOL_UINT};
    for (int axis = 0; axis < 3; axis++)
        box.extent[axis] = any_count(world, first->shape[axis] < second->shape[axis] ? first->shape[axis]
                                                                                     : second->shape[axis]);
    return box;
}

static bool box_copy_either_way(struct box *box, const struct face *device, bool other_is_written) {
    struct face other;
    if (!(one_in(box->job.world, 3) ? face_in_buffer(&other, box)
                                    : face_on_host(&other, box, other_is_written)))
        return box_abandon(box);
    return other_is_written ? box_copy(box, &other, device) : box_copy(box, device, &other);
}

bool step_copy_rect(struct world *world) {
    struct box box = any_box(world);
    struct face face;
    return face_in_buffer(&face, &box) && box_copy_either_way(&box, &face, one_in(world, 2));
}

bool step_copy_image(struct world *world) {
    struct memory *image = any_image(world);
    struct memory *other = one_in(world, 4) ? any_image(world) : NULL;
    if (!image)
        return false;
    struct box box = any_box_in(world, image, other ? other : image);
    struct face face, other_face;
    face_in_image(&face, &box, image);
    if (!other)
        return box_copy_either_way(&box, &face, one_in(world, 2));
    face_in_image(&other_face, &box, other);
    return box_copy(&box, &other_face, &face);
}

bool step_fill_rect(struct world *world) {
    struct memory *image = one_in(world, 2) ? any_image(world) : NULL;
    struct box box = image ? any_box_in(world, image, image) : any_box(world);
    struct face face;
    if (image)
        face_in_image(&face, &box, image);
    else if (!face_in_buffer(&face, &box))
        return false;
    uint8_t pattern[5 * 12];
    uint64_t period = any_count(world, 5) * clpool_type_size(box.type);
    scramble(world, pattern, period);
    bool filled =
        job_accepted(&box.job, clpool_fill_rect(&face.rect, box.extent, pattern, period, SUBMIT(&box.job)));
    for (uint64_t row = 0; filled && row < box_rows(&box); row++)
        repeat(face_row(&face, &box, row), box_row_bytes(&box), pattern, period);
    job_end(&box.job);
    return filled;
}

static void image_move_whole(struct world *world, struct memory *image, bool to_host) {
    struct box box = {.job = {world, .patient = true}, .type = CLPOOL_UINT};
    memcpy(box.extent, image->shape, sizeof box.extent);
    struct face device, host;
    face_in_image(&device, &box, image);
    uint64_t count = face_lay_out(&host, &box, true);
    face_bind(&host, &box, end_in_parcel(&box.job, CLPOOL_UINT, count, to_host));
    box_copy(&box, to_host ? &host : &device, to_host ? &device : &host);
}

void image_overwrite(struct world *world, struct memory *image) {
    image_move_whole(world, image, false);
}

void image_verify(struct world *world, struct memory *image) {
    image_move_whole(world, image, true);
}
