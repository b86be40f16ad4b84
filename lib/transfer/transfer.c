#include "lib/transfer/transfer.h"

#include "lib/transfer/lent_check.h"
#include "lib/transfer/mapped_upload.h"

static bool lacks_padding(const struct end *end, struct box box) {
    const struct place *place = &end->place;
    uint64_t padded = box.slices > 1 ? saturating_multiply(box.slices, place->pitches.slice)
                                     : saturating_multiply(box.rows, place->pitches.row);
    return place->kind == PLACE_BUFFER && box.rows * box.slices > 1 && !box_is_packed(box, place->pitches) &&
           saturating_add(place->offset, padded) > end->block->bytes;
}

size_t transfer_split(const struct end *to, const struct end *from, struct box box,
                      struct part parts[MAX_PARTS]) {
    struct part *part = parts;
    for (*part = (struct part){*to, *from, box};
         lacks_padding(&part->to, part->box) || lacks_padding(&part->from, part->box); part++) {
        struct part *rest = part + 1;
        *rest = *part;
        if (part->box.slices > 1) {
            part->box.slices--;
            rest->box.slices = 1;
        } else {
            part->box.rows--;
            rest->box.rows = 1;
        }
        rest->to.place = place_after(part->to.place, box, box_bytes(part->box));
        rest->from.place = place_after(part->from.place, box, box_bytes(part->box));
    }
    return (size_t)(part - parts) + 1;
}

static clpool_status add_copy(struct plan *plan, enum lane_id lane, const struct end *to,
                              const struct end *from, struct box box, struct step **added) {
    TRY(plan_add(plan, lane, added));
    struct step *step = *added;
    step->command.kind = COMMAND_COPY;
    step->command.copy.to = to->place;
    step->command.copy.from = from->place;
    step->command.copy.box = box;
    if (from->block)
        step_use(step, from->block, CLPOOL_READ);
    if (to->block)
        step_use(step, to->block, CLPOOL_WRITE);
    return CLPOOL_OK;
}

void step_borrow_host(struct step *step, const struct end *host, struct box box) {
    step->host_range.begin = host->place.offset;
    step->host_range.end = host->place.offset + box_span(box, host->place.pitches);
    if ((step->region = host->region))
        region_retain(step->region);
}

clpool_status plan_host_transfer(struct plan *plan, const struct end *to, const struct end *from,
                                 struct box box, struct step **made) {
    bool is_upload = to->block != NULL;
    const struct end *host = is_upload ? from : to;
    struct step *step;
    TRY(add_copy(plan, is_upload ? LANE_UPLOAD : LANE_DOWNLOAD, to, from, box, &step));
    if (made)
        *made = step;
    /* Workers would read the source before the outside events, which may stand for its writing. */
    bool follows_outside = is_upload && plan->options->wait_event_count > 0;
    step->staged = plan->scheduler->stages && !host->region && !follows_outside;
    if (is_upload && host->copied) {
        step->copies_source = true;
        plan->copied_bytes += box_bytes(box);
        return plan_read_host(plan, place_address(&host->place), box_span(box, host->place.pitches));
    }
    if (host->internal)
        return CLPOOL_OK;
    step->awaits_writer = follows_outside;
    step_borrow_host(step, host, box);
    if (is_upload && plan->scheduler->debug & CLPOOL_DEBUG_LENT && !follows_outside)
        lent_check_attach(plan, step);
    return CLPOOL_OK;
}

clpool_status plan_copy_command(struct plan *plan, const struct end *to, const struct end *from,
                                struct box box) {
    struct part parts[MAX_PARTS];
    struct step *step;
    for (size_t i = 0, count = transfer_split(to, from, box, parts); i < count; i++)
        TRY(add_copy(plan, LANE_COMPUTE, &parts[i].to, &parts[i].from, parts[i].box, &step));
    return CLPOOL_OK;
}

static bool ends_overlap(const struct place *to, const struct place *from, struct box box) {
    if (to->kind == PLACE_BUFFER)
        return box_overlaps(box, to->offset, to->pitches, from->offset, from->pitches);
    uint64_t extent[3] = {box.width / to->pixel_bytes, box.rows, box.slices};
    for (size_t axis = 0; axis < COUNT_OF(extent); axis++)
        if (!ranges_overlap(to->origin[axis], extent[axis], from->origin[axis], extent[axis]))
            return false;
    return true;
}

static bool driver_takes(const struct end *to_end, const struct end *from_end, struct box box) {
    const struct place *to = &to_end->place;
    const struct place *from = &from_end->place;
    if (to->kind != from->kind) {
        const struct place *buffer = to->kind == PLACE_BUFFER ? to : from;
        const struct place *image = buffer == to ? from : to;
        return box_is_packed(box, buffer->pitches) && buffer->offset % image->pixel_bytes == 0;
    }
    if (to->kind == PLACE_IMAGE || to_end->block != from_end->block)
        return true;
    if (box_is_packed(box, to->pitches) && box_is_packed(box, from->pitches))
        return true;
    /* Within one buffer, OpenCL wants equal pitches. Drivers see overlap where rows only interleave, and PoCL
     * takes a box to reach up to a slice and a row further than it does. */
    uint64_t reach = 4 * box_span(box, to->pitches);
    return to->pitches.row == from->pitches.row && to->pitches.slice == from->pitches.slice &&
           !ranges_overlap(to->offset, reach, from->offset, reach);
}

static clpool_status plan_device_copy(struct plan *plan, const struct end *to, const struct end *from,
                                      struct box box) {
    if (to->block == from->block && ends_overlap(&to->place, &from->place, box))
        return FAIL(plan->error, CLPOOL_ERROR_RANGE, "the source and the destination overlap");
    if (driver_takes(to, from, box))
        return plan_copy_command(plan, to, from, box);
    struct block *temporary;
    TRY(plan_temporary(plan, (struct request){.bytes = box_bytes(box), .depth = 1}, &temporary));
    struct end between = end_in_block(temporary, 0, box_packed(box));
    TRY(plan_copy_command(plan, &between, from, box));
    return plan_copy_command(plan, to, &between, box);
}

clpool_status plan_transfer(struct plan *plan, const struct end *to, const struct end *from, struct box box) {
    if (box_bytes(box) == 0)
        return CLPOOL_OK;
    if (to->block && from->block)
        return plan_device_copy(plan, to, from, box);
    struct part parts[MAX_PARTS];
    for (size_t i = 0, count = transfer_split(to, from, box, parts); i < count; i++)
        TRY(mapped_upload_suits(plan->scheduler, &parts[i])
                ? plan_mapped_upload(plan, &parts[i])
                : plan_host_transfer(plan, &parts[i].to, &parts[i].from, parts[i].box, NULL));
    return CLPOOL_OK;
}

clpool_status plan_upload(struct plan *plan, struct block *to, uint64_t offset,
                          const struct host_array *from) {
    struct box box = box_of_bytes(from->bytes);
    struct end device = end_in_block(to, offset, box_packed(box));
    struct end host = end_on_host(from, 0, box_packed(box));
    return plan_transfer(plan, &device, &host, box);
}

clpool_status plan_download(struct plan *plan, const struct host_array *to, struct block *from,
                            uint64_t offset) {
    struct box box = box_of_bytes(to->bytes);
    struct end device = end_in_block(from, offset, box_packed(box));
    struct end host = end_on_host(to, 0, box_packed(box));
    return plan_transfer(plan, &host, &device, box);
}
