#include "lib/transfer/fill.h"

#include <string.h>

#define DRIVER_FILL_REACH (2 * GIB) /* NVIDIA's fill overflows in a size or an offset from here up */
#define SEED_BYTES (64 * KIB)
#define CACHED_BYTES (2 * MIB) /* on a CPU the doubling stops here, so that the source stays in the cache */

/* The shortest period of the repeated pattern that is a power of two, or else the pattern as it is. */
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

static clpool_status fill_by_driver(struct plan *plan, const struct end *to, uint64_t bytes,
                                    struct pattern pattern) {
    struct step *step;
    TRY(plan_add(plan, LANE_COMPUTE, &step));
    step_use(step, to->block, CLPOOL_WRITE);
    step->command.kind = COMMAND_FILL;
    step->command.fill.memory = to->place.memory;
    step->command.fill.offset = to->place.offset;
    step->command.fill.bytes = bytes;
    step->command.fill.pattern_bytes = pattern.bytes;
    memcpy(step->command.fill.pattern, pattern.data, pattern.bytes);
    return CLPOOL_OK;
}

/* Given the first `done` units along one axis of `part`, copies them onward until there are `count`. */
static clpool_status spread(struct plan *plan, const struct end *start, struct box *part, uint64_t *axis,
                            uint64_t stride, uint64_t count) {
    bool on_cpu = plan->scheduler->device->info.kind == CLPOOL_DEVICE_CPU;
    for (uint64_t done = *axis; done < count; done += *axis) {
        struct end next = *start;
        next.place.offset += done * stride;
        *axis = smaller(on_cpu && box_bytes(*part) >= CACHED_BYTES ? *axis : done, count - done);
        TRY(plan_copy_command(plan, &next, start, *part));
    }
    *axis = count;
    return CLPOOL_OK;
}

static clpool_status fill_row(struct plan *plan, const struct end *to, uint64_t bytes,
                              struct pattern pattern) {
    if (driver_fills(to->place.offset, bytes, pattern))
        return fill_by_driver(plan, to, bytes, pattern);
    struct box seed = box_of_bytes(smaller(bytes, round_up(SEED_BYTES, pattern.bytes)));
    /* Only one repeat is there to be read. */
    struct box once = box_of_bytes(smaller(pattern.bytes, bytes));
    struct end source = {.place = place_on_host(pattern.data, box_packed(once)), .copied = true};
    struct step *step;
    TRY(plan_host_transfer(plan, to, &source, once, &step));
    step->repeat_bytes = once.width;
    step->command.copy.box = seed;
    plan->copied_bytes += seed.width - once.width;
    return spread(plan, to, &seed, &seed.width, 1, bytes);
}

static clpool_status fill_buffer(struct plan *plan, const struct end *to, struct box box,
                                 struct pattern pattern) {
    if (box_is_packed(box, to->place.pitches) && box.width % pattern.bytes == 0)
        return fill_row(plan, to, box_bytes(box), pattern);
    struct box filled = box_of_bytes(box.width);
    TRY(fill_row(plan, to, box.width, pattern));
    TRY(spread(plan, to, &filled, &filled.rows, to->place.pitches.row, box.rows));
    return spread(plan, to, &filled, &filled.slices, to->place.pitches.slice, box.slices);
}

clpool_status plan_fill(struct plan *plan, const struct end *to, struct box box, struct pattern pattern) {
    if (box_bytes(box) == 0)
        return CLPOOL_OK;
    TRY(plan_read_host(plan, pattern.data, pattern.bytes));
    pattern = simplest(pattern);
    if (to->place.kind == PLACE_BUFFER)
        return fill_buffer(plan, to, box, pattern);
    /* The driver's image fill takes a colour to convert, not a pixel as stored. */
    struct block *temporary;
    TRY(plan_temporary(plan, (struct request){.bytes = box_bytes(box), .depth = 1}, &temporary));
    struct end pixels = end_in_block(temporary, 0, box_packed(box));
    TRY(fill_buffer(plan, &pixels, box, pattern));
    return plan_copy_command(plan, to, &pixels, box);
}

clpool_status plan_poison(struct plan *plan, struct block *block) {
    static const char poison = (char)CLPOOL_POISON_BYTE;
    struct box box = box_of_bytes(block->requested);
    struct end whole = end_in_block(block, 0, box_packed(box));
    if (block_is_image(block)) {
        const clpool_image_format *format = &block->format;
        uint32_t pixel_bytes = (uint32_t)image_pixel_bytes(format);
        box = (struct box){format->width * pixel_bytes, format->height, larger(1, format->depth)};
        whole.place =
            (struct place){.kind = PLACE_IMAGE, .pixel_bytes = pixel_bytes, .memory = block->memory};
    }
    return plan_fill(plan, &whole, box, (struct pattern){&poison, 1});
}
