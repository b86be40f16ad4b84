#include "lib/record/transfer.h"

enum { MOST_PARTS = 3 };

static bool lacks_padding(const struct operand *operand, struct box box) {
    if (operand->resource.kind != RESOURCE_BUFFER || box.rows * box.slices == 1 ||
        box_is_packed(box, operand->position.pitches))
        return false;
    struct pitches pitches = operand->position.pitches;
    uint64_t padded = box.slices > 1 ? saturating_multiply(box.slices, pitches.slice)
                                     : saturating_multiply(box.rows, pitches.row);
    return saturating_add(operand->position.offset, padded) > operand->resource.buffer->bytes;
}

/* NVIDIA refuses a box unless its buffer has room for the padding of its last slice and row. Where there is
 * none, these become copies of their own. Returns the number of copies. */
static size_t split(const struct operand *to, const struct operand *from, struct box box,
                    struct copy parts[MOST_PARTS]) {
    struct copy *part = parts;
    for (*part = (struct copy){.to = *to, .from = *from, .box = box};
         lacks_padding(&part->to, part->box) || lacks_padding(&part->from, part->box); part++) {
        struct copy *rest = part + 1;
        ASSERT(rest < parts + MOST_PARTS);
        *rest = *part;
        if (part->box.slices > 1) {
            part->box.slices--;
            rest->box.slices = 1;
        } else {
            part->box.rows--;
            rest->box.rows = 1;
        }
        rest->to.position = position_after(part->to.position, box, box_bytes(part->box));
        rest->from.position = position_after(part->from.position, box, box_bytes(part->box));
    }
    return (size_t)(part - parts) + 1;
}

clpool_status record_copy_command(struct recording *recording, const struct copy *copy, size_t extra_bytes,
                                  void **extra, struct command **command) {
    bool to_device = resource_is_on_device(copy->to.resource);
    bool from_device = resource_is_on_device(copy->from.resource);
    ASSERT((to_device || from_device) && box_bytes(copy->box) > 0);
    enum command_kind kind = !from_device ? COMMAND_UPLOAD : !to_device ? COMMAND_DOWNLOAD : COMMAND_COPY;
    TRY(recording_add(recording, kind, 2, extra_bytes, extra, command));
    struct box source_box = copy->repeat_bytes ? box_of_bytes(copy->repeat_bytes) : copy->box;
    (*command)->copy = *copy;
    command_refer(*command, operand_reference(&copy->from, source_box, CLPOOL_READ));
    command_refer(*command, operand_reference(&copy->to, copy->box, CLPOOL_WRITE));
    if (kind != COMMAND_COPY && command_host_operand(*command)->resource.kind == RESOURCE_RELAY)
        relay_retain(command_host_operand(*command)->resource.relay);
    return CLPOOL_OK;
}

/* An image's own pitch is the driver's secret, so it may be the same as the other end's. */
static bool is_square(const struct copy *copy) {
    const struct position *linear = copy->to.position.pixel_bytes ? &copy->from.position : &copy->to.position;
    const struct position *other = linear == &copy->to.position ? &copy->from.position : &copy->to.position;
    uint64_t pitch = linear->pitches.row;
    return !linear->pixel_bytes && copy->box.rows > 1 && copy->box.width != pitch &&
           (other->pixel_bytes ? copy->box.rows * other->pixel_bytes == pitch
                               : copy->box.rows == pitch && other->pitches.row == pitch);
}

/* Where the driver would mistake the box, the last row of each slice goes by itself. */
static clpool_status record_part(struct recording *recording, struct copy part) {
    struct command *command;
    if (recording->device->traits.mistakes_square_boxes && is_square(&part)) {
        struct copy last = part;
        last.to.position = position_after(part.to.position, part.box, (part.box.rows - 1) * part.box.width);
        last.from.position =
            position_after(part.from.position, part.box, (part.box.rows - 1) * part.box.width);
        last.box.rows = 1;
        part.box.rows--;
        TRY(record_copy_command(recording, &last, 0, NULL, &command));
    }
    return record_copy_command(recording, &part, 0, NULL, &command);
}

clpool_status record_direct_copy(struct recording *recording, const struct operand *to,
                                 const struct operand *from, struct box box) {
    struct copy parts[MOST_PARTS];
    for (size_t i = 0, count = split(to, from, box, parts); i < count; i++)
        TRY(record_part(recording, parts[i]));
    return CLPOOL_OK;
}

static bool boxes_overlap(const struct position *to, const struct position *from, struct box box) {
    if (!to->pixel_bytes)
        return box_overlaps(box, to->offset, to->pitches, from->offset, from->pitches);
    uint64_t extent[3] = {box.width / to->pixel_bytes, box.rows, box.slices};
    for (size_t axis = 0; axis < COUNT_OF(extent); axis++)
        if (!ranges_overlap(to->origin[axis], extent[axis], from->origin[axis], extent[axis]))
            return false;
    return true;
}

static bool driver_takes(const struct driver_traits *traits, const struct position *to,
                         const struct position *from, struct box box, bool is_within_one) {
    if (!to->pixel_bytes != !from->pixel_bytes) {
        const struct position *image = to->pixel_bytes ? to : from;
        const struct position *buffer = image == to ? from : to;
        if (traits->misplaces_image_copies && buffer == to && buffer->offset) {
            ASSERT(!traits->allows_disjoint_ranges); /* So a buffer begins where its cl_mem does. */
            return false;
        }
        return box_is_packed(box, buffer->pitches) && buffer->offset % image->pixel_bytes == 0;
    }
    if (!is_within_one)
        return true;
    if (to->pixel_bytes)
        return traits->copies_within_images;
    if (box_is_packed(box, to->pitches) && box_is_packed(box, from->pitches))
        return true;
    /* Within one buffer, OpenCL wants equal pitches. Drivers see overlap where rows only interleave, and PoCL
     * takes a box to reach up to a slice and a row further than it does. */
    uint64_t reach = 4 * box_span(box, to->pitches);
    return to->pitches.row == from->pitches.row && to->pitches.slice == from->pitches.slice &&
           !ranges_overlap(to->offset, reach, from->offset, reach);
}

static clpool_status record_device_copy(struct recording *recording, const struct operand *to,
                                        const struct operand *from, struct box box) {
    bool is_within_one = buffers_share_memory(to->resource.buffer, from->resource.buffer);
    if (is_within_one && boxes_overlap(&to->position, &from->position, box))
        return FAIL(recording->error, CLPOOL_ERROR_RANGE, "the source and the destination overlap");
    if (driver_takes(&recording->device->traits, &to->position, &from->position, box, is_within_one))
        return record_direct_copy(recording, to, from, box);
    /* In the slab of either end, the temporary would be within one cl_mem again. */
    struct buffer *temporary;
    TRY(recording_add_temporary(recording,
                                (struct block_request){.bytes = box_bytes(box), .depth = 1, .is_whole = true},
                                &temporary));
    struct operand between = operand_in_buffer(temporary, 0, box_packed(box));
    TRY(record_direct_copy(recording, &between, from, box));
    return record_direct_copy(recording, to, &between, box);
}

clpool_status record_transfer(struct recording *recording, const struct operand *to,
                              const struct operand *from, struct box box) {
    if (box_bytes(box) == 0)
        return CLPOOL_OK;
    return resource_is_on_device(to->resource) && resource_is_on_device(from->resource)
               ? record_device_copy(recording, to, from, box)
               : record_direct_copy(recording, to, from, box);
}

/* A plain range needs no splitting, so its command is written in place. Copying operands that have only just
 * been written stalls the processor, which would add about 5% to a submission. */
static clpool_status record_range(struct recording *recording, bool is_upload, struct buffer *buffer,
                                  uint64_t offset, const struct host_array *array) {
    ASSERT(!buffer->format);
    uint64_t bytes = array->bytes;
    if (bytes == 0)
        return CLPOOL_OK;
    struct command *command;
    TRY(recording_add(recording, is_upload ? COMMAND_UPLOAD : COMMAND_DOWNLOAD, 2, 0, NULL, &command));
    struct copy *copy = &command->copy;
    enum resource_kind kind = resource_kind_on_host(array, is_upload);
    uintptr_t address = (uintptr_t)array->address;
    *(is_upload ? &copy->to : &copy->from) =
        (struct operand){{RESOURCE_BUFFER, .buffer = buffer}, {.offset = offset, .pitches = {bytes, bytes}}};
    *(is_upload ? &copy->from : &copy->to) =
        (struct operand){{kind, .region = array->region}, {.offset = address, .pitches = {bytes, bytes}}};
    copy->box = box_of_bytes(bytes);
    copy->repeat_bytes = 0;
    copy->guard = NULL;
    command->references[is_upload] = (struct reference){
        {RESOURCE_BUFFER, .buffer = buffer}, offset, bytes, is_upload ? CLPOOL_WRITE : CLPOOL_READ};
    command->references[!is_upload] = (struct reference){
        {kind, .region = array->region}, address, bytes, is_upload ? CLPOOL_READ : CLPOOL_WRITE};
    command->reference_count = 2;
    return CLPOOL_OK;
}

clpool_status record_upload(struct recording *recording, struct buffer *to, uint64_t offset,
                            const struct host_array *from) {
    return record_range(recording, true, to, offset, from);
}

clpool_status record_download(struct recording *recording, const struct host_array *to, struct buffer *from,
                              uint64_t offset) {
    return record_range(recording, false, from, offset, to);
}

static clpool_status record_relayed_part(struct recording *receiver, struct recording *sender,
                                         const struct copy *part, struct bounce_store *store,
                                         struct event_count *wake) {
    struct relay *relay = relay_create(store, box_bytes(part->box), wake);
    if (!relay)
        return FAIL_HOST_MEMORY(receiver->error, "a copy between pools");
    struct operand between = {{.kind = RESOURCE_RELAY, .relay = relay},
                              position_at((uintptr_t)relay_address(relay), box_packed(part->box))};
    clpool_status status = record_direct_copy(sender, &between, &part->from, part->box);
    if (status == CLPOOL_OK)
        status = record_direct_copy(receiver, &part->to, &between, part->box);
    relay_release(relay);
    return status;
}

clpool_status record_relayed_copy(struct recording *receiver, const struct operand *to,
                                  struct recording *sender, const struct operand *from, struct box box,
                                  struct bounce_store *store, struct event_count *wake) {
    /* A relay has one download, so the box is split first. */
    struct copy parts[MOST_PARTS];
    size_t count = box_bytes(box) ? split(to, from, box, parts) : 0;
    for (size_t i = 0; i < count; i++)
        TRY(record_relayed_part(receiver, sender, &parts[i], store, wake));
    return CLPOOL_OK;
}
