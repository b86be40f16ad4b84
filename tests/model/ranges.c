/* Steps that aim at the order between ranges of one buffer. They cut part of it into slices, start work on
 * each behind gates that open in any order, and follow with work that ends at or just past the slices' edges.
 */
#include "tests/model/model.h"

enum {
    SLICE_GATES = 3,
    FEW_SLICES = 6,
    CROWD = 64, /* This is more ranges in flight than the library keeps apart on one buffer. */
    MOST_SLICES = 160
};
_Static_assert((int)SLICE_GATES <= (int)GATES, "closing one gate must not wait for another that is bolted");

struct slices {
    struct memory *memory;
    uint64_t count;
    uint64_t start, bytes, pitch; /* These are bytes, in whole words. */
};

/* Its memory is null if no buffer is large enough. */
static struct slices any_slices(struct world *world, uint64_t count) {
    struct slices slices = {.memory = any_buffer(world, world->here, count * WORD), .count = count};
    if (!slices.memory)
        return slices;
    uint64_t words = any_count(world, slices.memory->bytes / WORD / count);
    uint64_t aligned = world->here->site->device.alignment_bytes;
    slices.pitch = words * WORD;
    if (slices.pitch > aligned && one_in(world, 2))
        slices.pitch -= slices.pitch % aligned;
    else
        slices.start = up_to(world, (slices.memory->bytes - count * slices.pitch) / WORD) * WORD;
    slices.bytes = one_in(world, 2) ? slices.pitch : any_count(world, slices.pitch / WORD) * WORD;
    return slices;
}

static bool span_use(struct job *job, struct span span) {
    bool is_words = (span.start | span.bytes) % WORD == 0;
    return is_words && span.bytes / WORD <= MOST_ITEMS && one_in(job->world, 2) ? span_launch(job, span)
                                                                                : span_transfer(job, span);
}

/* Uses each slice once, in any order, and returns how many of the uses were accepted. */
static uint64_t slices_use(struct world *world, const struct slices *slices, struct gate *const *gates) {
    uint64_t order[MOST_SLICES], used = 0;
    for (uint64_t index = 0; index < slices->count; index++)
        order[index] = index;
    for (uint64_t left = slices->count; left > 0; left--) {
        uint64_t *drawn = &order[up_to(world, left - 1)];
        struct span span = {slices->memory, slices->start + *drawn * slices->pitch, slices->bytes};
        struct job job = {world, .hasty = true, .gate = gates[up_to(world, SLICE_GATES - 1)]};
        used += span_use(&job, span);
        *drawn = order[left - 1];
    }
    return used;
}

/* An edge of a slice, or a byte or a word to either side of it. */
static uint64_t any_edge(struct world *world, const struct slices *slices, uint64_t slice) {
    uint64_t edge = slices->start + slice * slices->pitch + (one_in(world, 2) ? slices->bytes : 0);
    uint64_t shift = one_in(world, 3) ? 0 : one_in(world, 2) ? 1 : WORD;
    if (one_in(world, 2))
        return edge >= shift ? edge - shift : edge;
    return edge + shift <= slices->memory->bytes ? edge + shift : edge;
}

static void edges_use(struct world *world, const struct slices *slices) {
    uint64_t slice = up_to(world, slices->count - 1);
    uint64_t other = slice + any_count(world, slices->count - slice) - 1;
    uint64_t first = any_edge(world, slices, slice), second = any_edge(world, slices, other);
    if (first != second)
        span_use(&(struct job){world, .hasty = true},
                 first < second ? (struct span){slices->memory, first, second - first}
                                : (struct span){slices->memory, second, first - second});
}

/* Returns how many slices were in flight at once. The gates stay bolted meanwhile, so no submission may wait.
 */
static uint64_t slices_run(struct world *world, uint64_t count) {
    struct slices slices = any_slices(world, count);
    if (!slices.memory || !world->here->site->has_gates)
        return 0;
    struct gate *gates[SLICE_GATES];
    for (int index = 0; index < SLICE_GATES; index++)
        gates[index] = gate_close(world);
    uint64_t in_flight = slices_use(world, &slices, gates);
    for (uint64_t left = 2 + count / 8; left > 0; left--)
        edges_use(world, &slices);
    for (int index = 0; index < SLICE_GATES; index++) {
        if (atomic_load_explicit(&gates[index]->is_open, memory_order_relaxed))
            in_flight = 0;
        gate_unbolt(gates[index]);
    }
    memory_verify(world, slices.memory);
    return in_flight;
}

bool step_few_ranges(struct world *world) {
    return slices_run(world, 2 + up_to(world, FEW_SLICES - 2)) > 0;
}

bool step_many_ranges(struct world *world) {
    return world->here->site->is_deep &&
           slices_run(world, CROWD + 1 + up_to(world, MOST_SLICES - CROWD - 1)) > CROWD;
}
