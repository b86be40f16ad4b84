#include "lib/record/fill.h"

#include <string.h>

/* NVIDIA's fill overflows in a size or an offset from here up. */
#define DRIVER_FILL_REACH (2 * GIB)
#define SEED_BYTES (64 * KIB)
/* On a CPU the doubling stops here, so that the source stays in the cache. */
#define CACHED_BYTES (2 * MIB)

/* Returns the shortest period of the repeated pattern that is a power of two, or else the pattern. */
static struct pattern simplest(struct pattern pattern) {
    for (uint64_t period = 1; period <= MAX_DRIVER_PATTERN && pattern.bytes % period == 0; period *= 2)
        if (memcmp(pattern.data, pattern.data + period, pattern.bytes - period) == 0)
            return (struct pattern){pattern.data, period};
    return pattern;
}

static bool driver_fills(uint64_t offset, uint64_t bytes, struct pattern pattern) {
    bool is_power_of_two = (pattern.bytes & (pattern.bytes - 1)) == 0;
    return is_power_of_two && pattern.bytes <= MAX_DRIVER_PATTERN && (offset | bytes) % pattern.bytes == 0 &&
           offset + bytes < DRIVER_FILL_REACH;
}

static clpool_status fill_by_driver(struct recording *recording, const struct operand *to, uint64_t bytes,
                                    struct pattern pattern) {
    ASSERT(to->resource.kind == RESOURCE_BUFFER);
    struct command *command;
    TRY(recording_add(recording, COMMAND_FILL, 1, 0, NULL, &command));
    command_refer(command, (struct reference){to->resource, to->position.offset, bytes, CLPOOL_WRITE});
    command->fill.offset = to->position.offset;
    command->fill.bytes = bytes;
    command->fill.pattern_bytes = pattern.bytes;
    memcpy(command->fill.pattern, pattern.data, pattern.bytes);
    return CLPOOL_OK;
}

/* Given the first `done` units along one axis of `part`, copies them onward until there are `count`. */
static clpool_status spread(struct recording *recording, const struct operand *start, struct box *part,
                            uint64_t *axis, uint64_t stride, uint64_t count) {
    bool on_cpu = recording->device->info.kind == CLPOOL_DEVICE_CPU;
    for (uint64_t done = *axis; done < count; done += *axis) {
        struct operand next = *start;
        next.position.offset += done * stride;
        *axis = smaller(on_cpu && box_bytes(*part) >= CACHED_BYTES ? *axis : done, count - done);
        TRY(record_direct_copy(recording, &next, start, *part));
    }
    *axis = count;
    return CLPOOL_OK;
}

NOINLINE static clpool_status fill_by_doubling(struct recording *recording, const struct operand *to,
                                               uint64_t bytes, struct pattern pattern) {
    struct box seed = box_of_bytes(smaller(bytes, round_up(SEED_BYTES, pattern.bytes)));
    struct copy copy = {
        .to = *to,
        .from = {{.kind = RESOURCE_COPIED}, position_at((uintptr_t)pattern.data, box_packed(seed))},
        .box = seed,
        .repeat_bytes = smaller(pattern.bytes, bytes)};
    struct command *upload;
    TRY(record_copy_command(recording, &copy, 0, NULL, &upload));
    return spread(recording, to, &seed, &seed.width, 1, bytes);
}

static clpool_status fill_row(struct recording *recording, const struct operand *to, uint64_t bytes,
                              struct pattern pattern) {
    if (USUALLY(driver_fills(to->position.offset, bytes, pattern)))
        return fill_by_driver(recording, to, bytes, pattern);
    return fill_by_doubling(recording, to, bytes, pattern);
}

/* A fill's code has mostly left the cache since the last one, and is fetched fastest as one straight run. */
FLATTEN clpool_status record_fill(struct recording *recording, struct buffer *to, uint64_t offset,
                                  uint64_t bytes, struct pattern pattern) {
    if (RARELY(bytes == 0))
        return CLPOOL_OK;
    struct operand start = operand_in_buffer(to, offset, box_packed(box_of_bytes(bytes)));
    return fill_row(recording, &start, bytes, simplest(pattern));
}

static clpool_status fill_buffer(struct recording *recording, const struct operand *to, struct box box,
                                 struct pattern pattern) {
    if (box_is_packed(box, to->position.pitches) && box.width % pattern.bytes == 0)
        return fill_row(recording, to, box_bytes(box), pattern);
    struct box filled = box_of_bytes(box.width);
    TRY(fill_row(recording, to, box.width, pattern));
    TRY(spread(recording, to, &filled, &filled.rows, to->position.pitches.row, box.rows));
    return spread(recording, to, &filled, &filled.slices, to->position.pitches.slice, box.slices);
}

clpool_status record_box_fill(struct recording *recording, const struct operand *to, struct box box,
                              struct pattern pattern) {
    if (box_bytes(box) == 0)
        return CLPOOL_OK;
    pattern = simplest(pattern);
    if (to->resource.kind == RESOURCE_BUFFER)
        return fill_buffer(recording, to, box, pattern);
    /* The driver's image fill takes a colour to convert, not a pixel as stored. */
    struct buffer *temporary;
    TRY(recording_add_temporary(recording, (struct block_request){.bytes = box_bytes(box), .depth = 1},
                                &temporary));
    struct operand pixels = operand_in_buffer(temporary, 0, box_packed(box));
    TRY(fill_buffer(recording, &pixels, box, pattern));
    return record_direct_copy(recording, to, &pixels, box);
}

clpool_status record_poison(struct recording *recording, struct buffer *buffer) {
    static const char poison = (char)CLPOOL_POISON_BYTE;
    const clpool_image_format *format = buffer->format;
    if (!format)
        return record_fill(recording, buffer, 0, buffer->bytes, (struct pattern){&poison, 1});
    struct operand whole = {resource_of_buffer(buffer),
                            {.pixel_bytes = (uint32_t)image_pixel_bytes(format), .origin = {0}}};
    struct box box = {format->width * whole.position.pixel_bytes, format->height, larger(1, format->depth)};
    return record_box_fill(recording, &whole, box, (struct pattern){&poison, 1});
}
