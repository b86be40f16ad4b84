/* Launches with every kind of argument. The kernels mix all their inputs, so that a wrong word spreads until
 * a download shows it. */
#include "tests/model/model.h"

#include <stdlib.h>
#include <string.h>

enum { GROUP = 16 }; /* fixed, because PoCL compiles anew for each size */

static const char source[] =
    "kernel void mix_words(global uint *out, long out_at, global const uint *a, long a_at,\n"
    "                global const uint *b, long b_at, uint count, uint keep) {\n"
    "    uint i = get_global_id(0);\n"
    "    if (i < count)\n"
    "        out[out_at + i] = (keep ? 3 * out[out_at + i] : 0) + 5 * a[a_at + i] + 9 * b[b_at + i] + i;\n"
    "}\n"
    "kernel void shift_words(global uint *words, ulong to, ulong from, uint count) {\n"
    "    uint i = get_global_id(0);\n"
    "    if (i < count)\n"
    "        words[to + i] = 3 * words[to + i] + 4 * words[from + i] + i;\n"
    "}\n"
    "#ifdef __IMAGE_SUPPORT__\n"
    "kernel void image_load(global uint *out, long at, uint count, read_only image2d_t image, sampler_t "
    "sampler) {\n"
    "    int i = get_global_id(0), width = get_image_width(image);\n"
    "    if (i < count)\n"
    "        out[at + i] = read_imageui(image, sampler, (int2)(i % width, i / width)).x;\n"
    "}\n"
    "kernel void image_store(global const uint *in, long at, uint count, write_only image2d_t image) {\n"
    "    int i = get_global_id(0), width = get_image_width(image);\n"
    "    if (i < count)\n"
    "        write_imageui(image, (int2)(i % width, i / width), (uint4)(in[at + i]));\n"
    "}\n"
    "#endif\n";

void kernels_build(struct world *world, struct site *site) {
    const clpool_source *text = CLPOOL_SOURCE(.text = source);
    MUST(clpool_kernel_build(site->pool, text, "mix_words", NULL, &site->mix, &world->error));
    MUST(clpool_kernel_build(site->pool, text, "shift_words", NULL, &site->shift, &world->error));
    if (!site->device.has_images)
        return;
    MUST(clpool_kernel_build(site->pool, text, "image_load", NULL, &site->image_load, &world->error));
    MUST(clpool_kernel_build(site->pool, text, "image_store", NULL, &site->image_store, &world->error));
    MUST(clpool_sampler_acquire(site->pool, NULL, NULL, &site->sampler, &world->error));
}

/* An array takes two arguments: a pointer and an offset. */
struct array {
    struct end end;
    clpool_arg pointer, offset;
};

static clpool_arg value_of(clpool_type type, const void *data) {
    return (clpool_arg){.kind = CLPOOL_ARG_VALUE, .type = type, .data = data};
}

static const int64_t zero = 0;

static struct array array_on_host(struct end end, uint32_t access) {
    const clpool_host *host = &end.host;
    return (struct array){
        end,
        {CLPOOL_ARG_HOST, access, CLPOOL_UINT, host->flags, host->staging, host->data, host->count},
        value_of(CLPOOL_LONG, &zero)};
}

/* Vouches that the kernel keeps to a footprint, which the caller fills in. */
static clpool_footprint *footprint_add(struct job *job, clpool_arg *parent) {
    clpool_footprint *footprint = &job->footprints[job->footprint_count++];
    *footprint = (clpool_footprint){.size = sizeof *footprint};
    parent->flags = CLPOOL_RANGED;
    parent->data = footprint;
    return footprint;
}

/* Passes words of a buffer in one of four ways: as a pointer if they are aligned, or through their parent,
 * which counts whole, as the view, or as a footprint. With a footprint the view covers just the first word.
 */
static struct array array_passed_as(struct job *job, struct span span, uint32_t access, bool as_pointer) {
    struct world *world = job->world;
    struct memory *memory = span.memory;
    bool has_footprint = !as_pointer && one_in(world, 2);
    struct array array = {{memory->model, memory, .buffer = memory->handle},
                          .offset = value_of(CLPOOL_LONG, &zero)};
    if (span.start > 0 || memory->type != CLPOOL_UINT || one_in(world, 2))
        array.end = end_as_view(job, memory, span.start, CLPOOL_UINT, has_footprint ? 1 : span.bytes / WORD);
    else
        job_note_end(job, memory, 0);
    array.pointer =
        (clpool_arg){.kind = as_pointer ? CLPOOL_ARG_BUFFER : CLPOOL_ARG_PARENT, .handle = array.end.buffer};
    if (as_pointer)
        return array;
    array.offset = (clpool_arg){.kind = CLPOOL_ARG_OFFSET, .handle = array.end.buffer};
    array.pointer.flags = one_in(world, 4) ? 0 : CLPOOL_RANGED;
    if (!has_footprint)
        return array;
    clpool_footprint *footprint = footprint_add(job, &array.pointer);
    *(access == CLPOOL_READ ? &footprint->read_offset : &footprint->write_offset) = span.start / WORD;
    *(access == CLPOOL_READ ? &footprint->read_count : &footprint->write_count) = span.bytes / WORD;
    return array;
}

static struct array array_in_buffer(struct job *job, struct span span, uint32_t access) {
    bool is_aligned = span.start % job->world->here->site->device.alignment_bytes == 0;
    return array_passed_as(job, span, access, !one_in(job->world, is_aligned ? 4 : 2));
}

static struct span any_span(struct world *world, struct memory *memory, uint32_t count) {
    uint64_t bytes = (uint64_t)count * WORD;
    uint64_t step = one_in(world, 2) ? world->here->site->device.alignment_bytes : WORD;
    return (struct span){memory, up_to(world, (memory->bytes - bytes) / step) * step, bytes};
}

static struct array any_array(struct job *job, struct memory *memory, uint32_t count, uint32_t access) {
    return memory ? array_in_buffer(job, any_span(job->world, memory, count), access)
                  : array_on_host(end_on_host(job, CLPOOL_UINT, count, access != CLPOOL_READ), access);
}

/* The output's words once more, for a parameter that only reads. */
static struct array array_reread(struct job *job, struct array out) {
    const clpool_footprint *written = out.pointer.data;
    if (written) {
        clpool_footprint *footprint = footprint_add(job, &out.pointer);
        footprint->read_offset = written->write_offset;
        footprint->read_count = written->write_count;
    }
    return out;
}

static bool spans_overlap(struct span first, struct span second) {
    return first.start < second.start + second.bytes && second.start < first.start + first.bytes;
}

/* Null stands for a host array. */
static struct memory *any_home(struct world *world, uint32_t count) {
    return one_in(world, 3) ? NULL : any_buffer(world, world->here, (uint64_t)count * WORD);
}

/* Work-items would race on an input that overlaps the output, unless it is the very same range. The library
 * refuses a parent beside a written view of it, so other words of the same buffer need both to be parents. */
static struct array any_input(struct job *job, const struct array *out, uint32_t count) {
    struct world *world = job->world;
    struct memory *memory = any_home(world, count);
    if (memory && memory == out->end.memory) {
        struct span read = any_span(world, memory, count);
        struct span written = {memory, (uint64_t)(out->end.model - memory->model), read.bytes};
        bool is_apart = out->pointer.kind == CLPOOL_ARG_PARENT && !spans_overlap(read, written);
        return is_apart ? array_passed_as(job, read, CLPOOL_READ, false) : array_reread(job, *out);
    }
    if ((uint64_t)count * WORD <= world->here->site->constant.bytes && one_in(world, 8))
        memory = &world->here->site->constant;
    return any_array(job, memory, count, CLPOOL_READ);
}

static bool launch(struct job *job, clpool_kernel *kernel, uint32_t items, const clpool_arg *args,
                   uint32_t count) {
    const clpool_range *range =
        CLPOOL_RANGE(.global = {(items + GROUP - 1) / GROUP * (uint64_t)GROUP}, .local = {GROUP});
    return job_accepted(job, clpool_launch(kernel, range, args, count, sizeof *args, SUBMIT(job)));
}

/* Host inputs are read before the output is written, even where they overlap it. */
static void mix_model(uint32_t *out, const uint32_t *a, const uint32_t *b, uint32_t count, bool keep) {
    uint32_t *result = model_alloc((uint64_t)count * WORD);
    for (uint32_t index = 0; index < count; index++)
        result[index] = (keep ? 3 * out[index] : 0) + 5 * a[index] + 9 * b[index] + index;
    memcpy(out, result, (size_t)count * WORD);
    free(result);
}

static uint32_t any_item_count(struct world *world) {
    struct memory *like = any_buffer(world, world->here, 1);
    uint64_t most = like ? like->bytes / WORD : 1024;
    return (uint32_t)any_count(world, most < MOST_ITEMS ? most : MOST_ITEMS);
}

/* Ends the job. */
static bool mix(struct job *job, struct array out, struct array a, struct array b, uint32_t count,
                uint32_t keep) {
    const clpool_arg args[] = {out.pointer,
                               out.offset,
                               a.pointer,
                               a.offset,
                               b.pointer,
                               b.offset,
                               value_of(CLPOOL_UINT, &count),
                               value_of(CLPOOL_UINT, &keep)};
    bool launched = launch(job, job->world->here->site->mix, count, args, sizeof args / sizeof *args);
    if (launched)
        mix_model((uint32_t *)out.end.model, (uint32_t *)a.end.model, (uint32_t *)b.end.model, count, keep);
    job_end(job);
    return launched;
}

bool step_launch(struct world *world) {
    struct job job = {.world = world};
    uint32_t count = any_item_count(world);
    uint32_t keep = !one_in(world, 3);
    struct array out =
        any_array(&job, any_home(world, count), count, keep ? CLPOOL_READ_WRITE : CLPOOL_WRITE);
    struct array a = any_input(&job, &out, count);
    struct array b = any_input(&job, &out, count);
    return mix(&job, out, a, b, count, keep);
}

bool step_launch_and_wait(struct world *world) {
    if (one_in(world, 3))
        step_launch(world);
    world->awaits_job = true;
    return step_launch(world);
}

static struct array array_in_parcel(struct job *job, uint64_t count, uint32_t access) {
    return array_on_host(end_in_parcel(job, CLPOOL_UINT, count, access != CLPOOL_READ), access);
}

/* Only large arrays need several copy threads, and only the largest make a pool on a discrete device pin them
 * or await a ring. The kernel uses their front. */
bool step_launch_on_large_arrays(struct world *world) {
    enum { LEAST_WORDS = (1 << 20) / WORD };
    if (world->here->site->budget)
        return false;
    struct job job = {.world = world};
    uint64_t out_words = world->here->site->route->is_discrete ? 4 * LEAST_WORDS : LEAST_WORDS;
    struct array out = array_in_parcel(&job, out_words + up_to(world, LEAST_WORDS / 2), CLPOOL_READ_WRITE);
    struct array a = array_in_parcel(&job, LEAST_WORDS, CLPOOL_READ);
    struct array b = any_array(&job, NULL, MOST_ITEMS, CLPOOL_READ);
    world->awaits_job |= one_in(world, 2);
    return mix(&job, out, a, b, MOST_ITEMS, true);
}

/* ---- Bursts, whose launches are alike enough to share their transfers ---- */

struct burst {
    uint32_t count, keep;
    struct memory *homes[MOST_ENDS]; /* The output's comes first. Null stands for host arrays. */
    bool as_pointers;
    bool is_in_arena, overlaps;
    uint64_t cursor;    /* The arena's next array starts here. */
    struct span newest; /* The latest launch uses these words of a buffer, if it uses any. */
};

static struct burst any_burst(struct world *world) {
    enum { SMALL_WORDS = 256, LARGE_WORDS = 40000 /* This is too many to be merged. */ };
    struct burst burst = {.count = (uint32_t)any_count(world, one_in(world, 12) ? LARGE_WORDS : SMALL_WORDS)};
    burst.keep = one_in(world, 2);
    burst.as_pointers = one_in(world, 2);
    burst.is_in_arena = one_in(world, 2);
    burst.overlaps = one_in(world, 2);
    uint64_t on_host = one_in(world, 4) ? 7 : 1 + up_to(world, 6);
    for (int index = 0; index < MOST_ENDS; index++)
        if (!(on_host >> index & 1))
            burst.homes[index] = any_buffer(world, world->here, (uint64_t)burst.count * WORD);
    return burst;
}

/* The arrays follow one another, and now and then go back over those of earlier launches. */
static struct array burst_host_array(struct job *job, struct burst *burst, uint32_t access) {
    struct world *world = job->world;
    uint64_t bytes = (uint64_t)burst->count * WORD;
    if (!burst->is_in_arena || one_in(world, 8))
        return array_in_parcel(job, burst->count, access);
    if (burst->cursor + bytes > LARGEST_BYTES)
        burst->cursor = 0;
    uint64_t start = burst->cursor;
    if (burst->overlaps && one_in(world, 6))
        start -= (any_count(world, start / WORD + 1) - 1) * WORD;
    burst->cursor += bytes;
    return array_on_host(end_in_arena(job, start, CLPOOL_UINT, burst->count, access != CLPOOL_READ), access);
}

static struct array burst_array(struct job *job, struct burst *burst, struct memory *home, uint32_t access) {
    if (!home)
        return burst_host_array(job, burst, access);
    struct span span = any_span(job->world, home, burst->count);
    if (burst->as_pointers)
        span.start -= span.start % job->world->here->site->device.alignment_bytes;
    burst->newest = span;
    return array_passed_as(job, span, access, burst->as_pointers);
}

static bool burst_launch(struct world *world, struct burst *burst) {
    struct job job = {.world = world};
    struct memory **homes = burst->homes;
    struct array arrays[MOST_ENDS];
    arrays[0] = burst_array(&job, burst, homes[0], burst->keep ? CLPOOL_READ_WRITE : CLPOOL_WRITE);
    for (int index = 1; index < MOST_ENDS; index++)
        arrays[index] = homes[0] && homes[index] == homes[0]
                            ? array_reread(&job, arrays[0])
                            : burst_array(&job, burst, homes[index], CLPOOL_READ);
    return mix(&job, arrays[0], arrays[1], arrays[2], burst->count, burst->keep);
}

/* Other work comes between the launches now and then, so that they differ in what they have to wait for. Work
 * on just the words of the latest launch must wait for that, even if it has ridden with earlier ones. */
bool step_launch_in_a_burst(struct world *world) {
    enum { LONGEST_BURST = 40, MOST_BYTES_EACH = 1 << 20 };
    struct burst burst = any_burst(world);
    if (burst.is_in_arena && one_in(world, 2))
        step_settle_plain(world);
    uint64_t most = MOST_BYTES_EACH / WORD / burst.count, launched = 0;
    for (uint64_t left = 2 + up_to(world, most < LONGEST_BURST ? most : LONGEST_BURST); left > 0; left--) {
        if (one_in(world, 16))
            (one_in(world, 2) ? step_fill : step_download)(world);
        world->awaits_job = left == 1 && one_in(world, 2);
        launched += burst_launch(world, &burst);
        if (burst.newest.memory && (left == 1 || one_in(world, 8)))
            span_transfer(&(struct job){.world = world}, burst.newest);
    }
    return launched > 1;
}

/* ---- Other launches ---- */

bool span_launch(struct job *job, struct span span) {
    uint32_t count = (uint32_t)(span.bytes / WORD);
    if (one_in(job->world, 3)) {
        struct array out = array_in_parcel(job, count, CLPOOL_WRITE);
        struct array in = array_in_buffer(job, span, CLPOOL_READ);
        return mix(job, out, in, in, count, false);
    }
    struct array out = array_in_buffer(job, span, CLPOOL_READ_WRITE);
    struct array in = array_reread(job, out);
    return mix(job, out, in, in, count, true);
}

/* One argument reads some words of a buffer and changes others, as a stencil does. */
bool step_launch_on_footprint(struct world *world) {
    struct memory *memory = any_buffer(world, world->here, 2 * WORD);
    if (!memory)
        return false;
    uint32_t count = (uint32_t)any_count(world, memory->bytes / WORD / 2);
    struct span to = any_span(world, memory, count), from = any_span(world, memory, count);
    if (spans_overlap(to, from))
        from = to;
    struct job job = {.world = world};
    uint64_t to_at = to.start / WORD, from_at = from.start / WORD;
    clpool_arg args[] = {
        {.kind = CLPOOL_ARG_PARENT, .handle = end_as_view(&job, memory, to.start, CLPOOL_UINT, count).buffer},
        value_of(CLPOOL_ULONG, &to_at),
        value_of(CLPOOL_ULONG, &from_at),
        value_of(CLPOOL_UINT, &count)};
    *footprint_add(&job, &args[0]) = *CLPOOL_FOOTPRINT(.read_offset = from_at, .read_count = count,
                                                       .write_offset = to_at, .write_count = count);
    bool launched = launch(&job, world->here->site->shift, count, args, sizeof args / sizeof *args);
    uint32_t *words = (uint32_t *)memory->model;
    for (uint32_t index = 0; launched && index < count; index++)
        words[to_at + index] = 3 * words[to_at + index] + 4 * words[from_at + index] + index;
    job_end(&job);
    return launched;
}

/* A tight loop of brief kernels is issued in batches, or by the pool's thread. A refusal ends it early. */
bool step_launch_in_a_loop(struct world *world) {
    struct memory *memory = any_buffer(world, world->here, WORD);
    if (!memory)
        return false;
    struct job job = {.world = world};
    uint32_t count = 1;
    uint64_t at = up_to(world, memory->bytes / WORD - 1);
    const clpool_arg args[] = {{.kind = CLPOOL_ARG_PARENT,
                                .flags = CLPOOL_RANGED,
                                .handle = end_as_view(&job, memory, at * WORD, CLPOOL_UINT, count).buffer},
                               value_of(CLPOOL_ULONG, &at),
                               value_of(CLPOOL_ULONG, &at),
                               value_of(CLPOOL_UINT, &count)};
    clpool_kernel *shift = world->here->site->shift;
    const clpool_range *range = CLPOOL_RANGE(.global = {GROUP}, .local = {GROUP});
    uint32_t *word = (uint32_t *)memory->model + at;
    bool launched = launch(&job, shift, count, args, sizeof args / sizeof *args);
    bool goes_on = launched;
    for (uint64_t left = up_to(world, one_in(world, 4) ? 500 : 100); goes_on; left--) {
        *word *= 7;
        goes_on = left > 0 && accepted(world,
                                       clpool_launch(shift, range, args, sizeof args / sizeof *args,
                                                     sizeof *args, NULL, NULL, &world->error),
                                       0);
    }
    job_end(&job);
    return launched;
}

bool step_launch_on_image(struct world *world) {
    struct site *site = world->here->site;
    struct memory *image = any_image(world);
    if (!image || image->shape[2] > 1)
        return false;
    struct job job = {.world = world};
    bool load = one_in(world, 2);
    uint32_t count = (uint32_t)any_count(world, image->bytes / WORD);
    struct array array = any_array(&job, any_home(world, count), count, load ? CLPOOL_WRITE : CLPOOL_READ);
    const clpool_arg args[] = {array.pointer,
                               array.offset,
                               value_of(CLPOOL_UINT, &count),
                               {.kind = CLPOOL_ARG_IMAGE, .handle = image->handle},
                               {.kind = CLPOOL_ARG_SAMPLER, .handle = site->sampler}};
    bool launched = launch(&job, load ? site->image_load : site->image_store, count, args, load ? 5 : 4);
    if (launched)
        memcpy(load ? array.end.model : image->model, load ? image->model : array.end.model,
               (size_t)count * WORD);
    job_end(&job);
    return launched;
}
