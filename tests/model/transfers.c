/* Uploads, downloads, copies and fills of ranges. */
#include "tests/model/model.h"

#include <string.h>

enum { LONGEST_PATTERN = 1100 }; /* elements */

struct range {
    struct memory *memory;
    clpool_type type;
    uint64_t count, bytes;
    const struct span *span; /* This is null if the range may lie anywhere in the memory. */
};

static struct range whole(struct memory *memory) {
    return (struct range){memory, memory->type, memory->bytes / clpool_type_size(memory->type), memory->bytes,
                          NULL};
}

/* Its memory is null if the thread has no buffer here. */
static struct range any_range(struct world *world) {
    struct range range = {.memory = any_buffer(world, world->here, 1), .type = any_type(world)};
    if (range.memory) {
        range.count = any_count(world, range.memory->bytes / clpool_type_size(range.type));
        range.bytes = range.count * clpool_type_size(range.type);
    }
    return range;
}

static struct end range_end(struct job *job, struct range range) {
    if (!range.span)
        return end_in_buffer(job, range.memory, range.type, range.count);
    struct memory *memory = range.memory;
    uint64_t start = range.span->start, size = clpool_type_size(range.type);
    if (range.type == memory->type && one_in(job->world, 2))
        return (struct end){memory->model + start, memory, memory->handle, .offset = start / size};
    uint64_t lead = start % WORD; /* A view starts at a whole element of its parent. */
    struct end end = end_as_view(job, memory, start - lead, range.type, lead + range.count);
    end.offset = lead;
    end.model += lead;
    return end;
}

/* Ends a job that moves bytes from one end to the other. */
static bool move_end(struct job *job, clpool_status status, struct end to, struct end from, uint64_t bytes) {
    bool moved = job_accepted(job, status);
    if (moved)
        memcpy(to.model, from.model, bytes);
    job_end(job);
    return moved;
}

static bool upload(struct job *job, struct range range) {
    struct end to = range_end(job, range);
    struct end from = end_on_host(job, range.type, range.count, false);
    return move_end(job, clpool_upload(to.buffer, to.offset, &from.host, SUBMIT(job)), to, from, range.bytes);
}

static bool download(struct job *job, struct end to, struct range range) {
    struct end from = range_end(job, range);
    return move_end(job, clpool_download(&to.host, from.buffer, from.offset, SUBMIT(job)), to, from,
                    range.bytes);
}

static bool fill(struct job *job, struct range range) {
    struct world *world = job->world;
    uint8_t pattern[LONGEST_PATTERN * 12];
    uint64_t period = any_count(world, one_in(world, 4) ? LONGEST_PATTERN : 8) * clpool_type_size(range.type);
    scramble(world, pattern, period);
    struct end to = range_end(job, range);
    bool filled =
        job_accepted(job, clpool_fill(to.buffer, to.offset, range.count, pattern, period, SUBMIT(job)));
    if (filled)
        repeat(to.model, range.bytes, pattern, period);
    explicit_bzero(pattern, period);
    job_end(job);
    return filled;
}

void repeat(uint8_t *to, uint64_t bytes, const uint8_t *pattern, uint64_t period) {
    for (uint64_t index = 0; index < bytes; index++)
        to[index] = index < period ? pattern[index] : to[index - period];
}

/* Uploads and fills run on different queues, so each meets a different part of what the last owner left
 * running. */
void memory_overwrite(struct world *world, struct memory *memory) {
    struct job job = {world, .patient = true};
    (one_in(world, 3) ? fill : upload)(&job, whole(memory));
}

void memory_verify(struct world *world, struct memory *memory) {
    struct job job = {world, .patient = true};
    struct range range = whole(memory);
    download(&job, end_in_parcel(&job, range.type, range.count, true), range);
}

/* A download goes to memory of its own, so that only the buffer orders it. */
bool span_transfer(struct job *job, struct span span) {
    clpool_type type = (span.start | span.bytes) % WORD == 0 ? CLPOOL_UINT : CLPOOL_UCHAR;
    struct range range = {span.memory, type, span.bytes / clpool_type_size(type), span.bytes, &span};
    if (one_in(job->world, 3))
        return download(job, end_in_parcel(job, type, range.count, true), range);
    return (one_in(job->world, 2) ? fill : upload)(job, range);
}

bool step_upload(struct world *world) {
    struct range range = any_range(world);
    return range.memory && upload(&(struct job){.world = world}, range);
}

bool step_download(struct world *world) {
    struct job job = {.world = world};
    struct range range = any_range(world);
    return range.memory && download(&job, end_on_host(&job, range.type, range.count, true), range);
}

bool step_fill(struct world *world) {
    struct range range = any_range(world);
    return range.memory && fill(&(struct job){.world = world}, range);
}

bool step_transfer_and_wait(struct world *world) {
    for (uint64_t left = up_to(world, 3); left > 0; left--)
        (one_in(world, 2) ? step_upload : step_download)(world);
    world->awaits_job = true;
    return (one_in(world, 2) ? step_upload : step_download)(world);
}

bool words_transfer(struct job *job, struct end host, struct memory *memory, bool is_upload) {
    uint64_t bytes = host.host.count * WORD;
    if (!is_upload)
        return download(job, host, (struct range){memory, CLPOOL_UINT, host.host.count, bytes, NULL});
    struct end to = end_in_buffer(job, memory, CLPOOL_UINT, host.host.count);
    host.host.flags = CLPOOL_LENT;
    return move_end(job, clpool_upload(to.buffer, to.offset, &host.host, SUBMIT(job)), to, host, bytes);
}

static bool copy_from(struct world *world, struct estate *source) {
    struct job job = {.world = world};
    struct range range = any_range(world);
    struct memory *other = range.memory ? any_buffer(world, source, range.bytes) : NULL;
    if (!other)
        return false;
    if (range.bytes <= source->site->constant.bytes && one_in(world, 8))
        other = &source->site->constant;
    struct end to = end_in_buffer(&job, range.memory, range.type, range.count);
    struct end from = end_in_buffer(&job, other, range.type, range.count);
    clpool_status status =
        clpool_copy(to.buffer, to.offset, from.buffer, from.offset, range.count, SUBMIT(&job));
    if (other != range.memory || to.model + range.bytes <= from.model || from.model + range.bytes <= to.model)
        return move_end(&job, status, to, from, range.bytes);
    job_refused(&job, CLPOOL_ERROR_RANGE, status);
    return false;
}

bool step_copy(struct world *world) {
    return copy_from(world, world->here);
}

bool step_copy_between_pools(struct world *world) {
    struct estate *source = &world->estates[up_to(world, world->pool_count - 1)];
    return source != world->here && copy_from(world, source);
}

/* Small transfers are each awaited, as in a solver, until a pool on PoCL has tried both ways to wait. */
bool step_wait_in_a_loop(struct world *world) {
    enum { LEAST_WAITS = 100 };
    struct span span = {any_buffer(world, world->here, WORD), .bytes = WORD};
    bool has_waited = false;
    for (uint64_t left = LEAST_WAITS + up_to(world, LEAST_WAITS); span.memory && left > 0; left--) {
        span.start = up_to(world, span.memory->bytes / WORD - 1) * WORD;
        world->awaits_job = true;
        has_waited |= span_transfer(&(struct job){.world = world}, span);
    }
    return has_waited;
}
