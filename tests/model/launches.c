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

static struct array any_array(struct job *job, struct memory *memory, uint32_t count, uint32_t access) {
    static const int64_t zero = 0;
    struct world *world = job->world;
    struct array array = {.offset = value_of(CLPOOL_LONG, &zero)};
    if (!memory) {
        array.end = end_on_host(job, CLPOOL_UINT, count, access != CLPOOL_READ);
        const clpool_host *host = &array.end.host;
        array.pointer =
            (clpool_arg){CLPOOL_ARG_HOST, access, CLPOOL_UINT, host->flags, host->staging, host->data, count};
        return array;
    }
    bool aligned = one_in(world, 2);
    uint64_t step = aligned ? world->here->site->device.alignment_bytes : WORD;
    uint64_t start = up_to(world, (memory->bytes - (uint64_t)count * WORD) / step) * step;
    if (start == 0 && memory->type == CLPOOL_UINT)
        array.end = (struct end){.model = memory->model, .memory = memory, .buffer = memory->handle};
    else
        array.end = end_as_view(job, memory, start, CLPOOL_UINT, count);
    array.pointer =
        (clpool_arg){.kind = aligned ? CLPOOL_ARG_BUFFER : CLPOOL_ARG_PARENT, .handle = array.end.buffer};
    if (!aligned)
        array.offset = (clpool_arg){.kind = CLPOOL_ARG_OFFSET, .handle = array.end.buffer};
    return array;
}

/* Null stands for a host array. */
static struct memory *any_home(struct world *world, uint32_t count) {
    return one_in(world, 3) ? NULL : any_buffer(world, world->here, (uint64_t)count * WORD);
}

/* Work-items would race on an input that overlaps the output, unless it is the very same range. */
static struct array any_input(struct job *job, const struct array *out, uint32_t count) {
    struct world *world = job->world;
    struct memory *memory = any_home(world, count);
    if (memory && memory == out->end.memory)
        return *out;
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

/* PoCL compiles a kernel a second time for grids of 65,535 items or more. */
static uint32_t any_item_count(struct world *world) {
    struct memory *like = any_buffer(world, world->here, 1);
    uint64_t most = like ? like->bytes / WORD : 1024;
    return (uint32_t)any_count(world, most < 60000 ? most : 60000);
}

bool step_launch(struct world *world) {
    struct job job = {.world = world};
    uint32_t count = any_item_count(world);
    uint32_t keep = !one_in(world, 3);
    struct array out =
        any_array(&job, any_home(world, count), count, keep ? CLPOOL_READ_WRITE : CLPOOL_WRITE);
    struct array a = any_input(&job, &out, count);
    struct array b = any_input(&job, &out, count);
    const clpool_arg args[] = {out.pointer,
                               out.offset,
                               a.pointer,
                               a.offset,
                               b.pointer,
                               b.offset,
                               value_of(CLPOOL_UINT, &count),
                               value_of(CLPOOL_UINT, &keep)};
    bool launched = launch(&job, world->here->site->mix, count, args, sizeof args / sizeof *args);
    if (launched)
        mix_model((uint32_t *)out.end.model, (uint32_t *)a.end.model, (uint32_t *)b.end.model, count, keep);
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
