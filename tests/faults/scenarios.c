/* Short programs that together use every kind of operation. Each checks any result that is reported as good.
 */
#include "tests/faults/trial.h"
#include "tests/layer/adder.h"
#include "tests/layer/module.h"
#include "tests/layer/scratch.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define POOL (trial->pools[0])
#define FIRST (trial->buffers[0])
#define SECOND (trial->buffers[1])
#define ERROR (&trial->error)
#define INPUT(...) CLPOOL_HOST(.data = trial->input, .count = COUNT, __VA_ARGS__)
#define OUTPUT CLPOOL_HOST(.data = trial->output, .count = COUNT)

enum { WIDTH = 64, HEIGHT = 32 };

/* Element i must be first + i % period. */
static void expect_ramp(const uint32_t *values, uint32_t count, uint32_t first, uint32_t period) {
    for (uint32_t index = 0; index < count; index++)
        if (values[index] != first + index % period)
            trial_abort("success was reported, yet element %u is %u, not %u", index, values[index],
                        first + index % period);
}

static void await_output(struct trial *trial, uint32_t count, uint32_t first, uint32_t period) {
    STEP(clpool_op_wait(trial->op, CLPOOL_FOREVER, ERROR));
    expect_ramp(trial->output, count, first, period);
}

static void download_second(struct trial *trial, uint32_t first, uint32_t period) {
    STEP(clpool_download(OUTPUT, SECOND, 0, SUBMIT));
    await_output(trial, COUNT, first, period);
}

/* ---- Pools and memory ---- */

static void open_pool(struct trial *trial) {
    clpool_device_info device = {.size = sizeof device};
    uint32_t count = 0;
    char text[4096];
    STEP(clpool_device_list(&device, 1, sizeof device, &count, ERROR));
    STEP(clpool_pool_open(&trial->config, &POOL, ERROR));
    STEP(clpool_pool_describe(POOL, NULL, &device, ERROR));
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 1, 0, "named", &FIRST, ERROR));
    STEP(clpool_pool_stats_json(POOL, text, sizeof text, NULL, ERROR));
    STEP(clpool_leak_report(POOL, 0, text, sizeof text, NULL, ERROR));
}

static void open_on_a_context(struct trial *trial) {
    clpool_pool_info info = {.size = sizeof info};
    STEP(clpool_pool_describe(POOL, &info, NULL, ERROR));
    trial->config.context = info.context;
    STEP(clpool_pool_open(&trial->config, &trial->pools[1], ERROR));
}

static void evict_and_trim(struct trial *trial) {
    STEP(clpool_pool_reserve(POOL, BYTES / 2, 2, ERROR));
    STEP(clpool_copy(SECOND, 0, FIRST, 0, COUNT, SUBMIT));
    clpool_release(FIRST);
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 2 * COUNT, 0, "large", &FIRST, ERROR));
    clpool_release(FIRST);
    STEP(clpool_pool_trim(POOL, 0, ERROR));
    download_second(trial, 0, COUNT);
}

/* FIRST and SECOND come to lie in one slab, with its only free room before and between them. */
static void scatter(struct trial *trial) {
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 4 * COUNT, 0, NULL, &FIRST, ERROR));
    clpool_release(FIRST);
    clpool_buffer **order[] = {&trial->buffers[2], &FIRST, &trial->buffers[3], &SECOND};
    for (size_t index = 0; index < 4; index++)
        STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, COUNT, 0, "scattered", order[index], ERROR));
    clpool_release(trial->buffers[2]);
    clpool_release(trial->buffers[3]);
    STEP(clpool_fill(FIRST, 0, COUNT, &trial->input[1], sizeof(uint32_t), SUBMIT));
    STEP(clpool_upload(SECOND, 0, INPUT(), SUBMIT));
}

/* The budget is that slab, so the buffers go by way of the host. */
static void compact(struct trial *trial) {
    scatter(trial);
    if (trial->stopped)
        return;
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 2 * COUNT, 0, "large", &trial->buffers[2], ERROR));
    STEP(clpool_download(OUTPUT, FIRST, 0, SUBMIT));
    await_output(trial, COUNT, 1, 1);
    download_second(trial, 0, COUNT);
}

/* The small buffer is carved from the large one's slab, since the budget has no room for another. */
static void move_for_a_mapping(struct trial *trial) {
    void *address = NULL;
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 4 * COUNT, 0, NULL, &FIRST, ERROR));
    clpool_release(FIRST);
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, COUNT, 0, NULL, &FIRST, ERROR));
    STEP(clpool_upload(FIRST, 0, INPUT(), SUBMIT));
    STEP(adder_launch(trial->kernel, on_device(FIRST), on_device(FIRST), 0, COUNT, SUBMIT));
    STEP(clpool_mapping_begin(FIRST, CLPOOL_READ, &trial->mapping, SUBMIT));
    STEP(clpool_mapping_wait(trial->mapping, CLPOOL_FOREVER, &address, ERROR));
    expect_ramp(address, COUNT, 0, COUNT);
}

/* The large buffer is worth merging, so the small one is carved from its slab. */
static void move_in_a_trim(struct trial *trial) {
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 24 * COUNT, 0, NULL, &FIRST, ERROR));
    clpool_release(FIRST);
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, COUNT, 0, NULL, &SECOND, ERROR));
    STEP(clpool_upload(SECOND, 0, INPUT(), SUBMIT));
    STEP(clpool_pool_finish(POOL, CLPOOL_FOREVER, ERROR));
    STEP(clpool_pool_trim(POOL, 0, ERROR));
    download_second(trial, 0, COUNT);
}

static void spill(struct trial *trial) {
    STEP(adder_launch(trial->kernel, on_device(SECOND), on_device(FIRST), 5, COUNT, SUBMIT));
    STEP(clpool_buffer_hint(FIRST, CLPOOL_NOT_NEEDED_SOON, ERROR));
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 2 * COUNT, 0, "large", &trial->buffers[2], ERROR));
    STEP(clpool_buffer_hint(FIRST, CLPOOL_NEEDED_SOON, ERROR));
    STEP(clpool_download(OUTPUT, FIRST, 0, SUBMIT));
    await_output(trial, COUNT, 0, COUNT);
    download_second(trial, 5, COUNT);
}

static void abandon_pool(struct trial *trial) {
    clpool_pool *pool = POOL;
    POOL = NULL;
    clpool_release(pool);
    STEP(clpool_copy(SECOND, 0, FIRST, 0, COUNT, NULL, NULL, ERROR));
}

static void close_in_flight(struct trial *trial) {
    void *address = NULL;
    STEP(clpool_staging_acquire(POOL, CLPOOL_UINT, COUNT, 0, NULL, &trial->staging, &address, ERROR));
    STEP(clpool_mapping_begin(SECOND, CLPOOL_WRITE, &trial->mapping, SUBMIT));
    STEP(clpool_download(OUTPUT, FIRST, 0, SUBMIT));
    STEP(clpool_pool_close(POOL, ERROR));
    expect_ramp(trial->output, COUNT, 0, COUNT);
    memset(address, 0, BYTES);
}

/* ---- Transfers ---- */

static void upload_copied(struct trial *trial) {
    STEP(clpool_upload(SECOND, 0, INPUT(), SUBMIT));
    download_second(trial, 0, COUNT);
}

static void upload_what_was_downloaded(struct trial *trial) {
    STEP(clpool_download(OUTPUT, FIRST, 0, SUBMIT));
    STEP(clpool_upload(SECOND, 0, CLPOOL_HOST(.data = trial->output, .count = COUNT, .flags = CLPOOL_LENT),
                       SUBMIT));
    STEP(clpool_upload(FIRST, 0, OUTPUT, SUBMIT));
    download_second(trial, 0, COUNT);
}

static void round_trip(struct trial *trial) {
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, COUNT, 0, NULL, &SECOND, ERROR));
    STEP(clpool_upload(SECOND, 0, INPUT(.flags = CLPOOL_LENT), SUBMIT));
    download_second(trial, 0, COUNT);
}

static void through_staging(struct trial *trial) {
    void *address = NULL;
    STEP(clpool_staging_acquire(POOL, CLPOOL_UINT, COUNT, 0, "region", &trial->staging, &address, ERROR));
    const clpool_host *region = CLPOOL_HOST(.staging = trial->staging, .count = COUNT);
    memset(address, 0, BYTES);
    STEP(clpool_download(region, FIRST, 0, SUBMIT));
    STEP(clpool_upload(SECOND, 0, region, SUBMIT));
    STEP(clpool_staging_wait(trial->staging, CLPOOL_READ, CLPOOL_FOREVER, ERROR));
    expect_ramp(address, COUNT, 0, COUNT);
    clpool_release(trial->staging);
    download_second(trial, 0, COUNT);
}

static void copy(struct trial *trial) {
    STEP(clpool_copy(SECOND, 0, FIRST, 0, COUNT, SUBMIT));
    download_second(trial, 0, COUNT);
}

static void fill(struct trial *trial) {
    enum { PERIOD = 3 * 1024 };
    STEP(clpool_fill(SECOND, 0, COUNT, trial->input, sizeof(uint32_t), SUBMIT));
    STEP(clpool_fill(SECOND, 0, COUNT, &trial->input[1], PERIOD * sizeof(uint32_t), SUBMIT));
    download_second(trial, 1, PERIOD);
}

static void copy_rects(struct trial *trial) {
    const uint64_t extent[] = {WIDTH, HEIGHT, 2};
    const clpool_rect *first = CLPOOL_RECT(.buffer = FIRST, .origin = {1, 1}, .row_pitch = WIDTH + 1);
    const clpool_rect *second = CLPOOL_RECT(.buffer = SECOND, .row_pitch = WIDTH + 7);
    STEP(clpool_copy_rect(first, CLPOOL_RECT(.host = INPUT()), extent, SUBMIT));
    STEP(clpool_copy_rect(second, first, extent, SUBMIT));
    STEP(clpool_copy_rect(CLPOOL_RECT(.host = OUTPUT), second, extent, SUBMIT));
    await_output(trial, 2 * WIDTH * HEIGHT, 0, COUNT);
}

static void fill_box(struct trial *trial, const clpool_rect *box) {
    const uint64_t extent[] = {12, 4, 1};
    STEP(clpool_fill_rect(box, extent, &trial->input[1], 3 * sizeof(uint32_t), SUBMIT));
    STEP(clpool_copy_rect(CLPOOL_RECT(.host = OUTPUT), box, extent, SUBMIT));
    await_output(trial, 12 * 4, 1, 3);
}

static void fill_rect(struct trial *trial) {
    fill_box(trial, CLPOOL_RECT(.buffer = SECOND, .origin = {2, 1}, .row_pitch = WIDTH));
}

static const clpool_image_format image_format = {.size = sizeof image_format,
                                                 .channel_type = CLPOOL_UINT,
                                                 .channels = 1,
                                                 .width = WIDTH,
                                                 .height = HEIGHT};

static void fill_image(struct trial *trial) {
    STEP(clpool_sampler_acquire(POOL, NULL, "sampler", &trial->sampler, ERROR));
    STEP(clpool_image_acquire(POOL, &image_format, 0, "image", &trial->images[0], ERROR));
    fill_box(trial, CLPOOL_RECT(.image = trial->images[0], .origin = {2, 1}));
}

static void copy_images(struct trial *trial) {
    const uint64_t extent[] = {WIDTH, HEIGHT, 1};
    for (int index = 0; index < 2; index++)
        STEP(clpool_image_acquire(POOL, &image_format, 0, NULL, &trial->images[index], ERROR));
    const clpool_rect *route[] = {
        CLPOOL_RECT(.host = INPUT()),           CLPOOL_RECT(.image = trial->images[0]),
        CLPOOL_RECT(.image = trial->images[1]), CLPOOL_RECT(.buffer = SECOND, .row_pitch = WIDTH + 3),
        CLPOOL_RECT(.image = trial->images[0]), CLPOOL_RECT(.host = OUTPUT)};
    for (size_t index = 1; index < sizeof route / sizeof(void *); index++)
        STEP(clpool_copy_rect(route[index], route[index - 1], extent, SUBMIT));
    await_output(trial, WIDTH * HEIGHT, 0, COUNT);
}

/* ---- Kernels ---- */

static void build_from_cache(struct trial *trial) {
    clpool_parameter_info parameters[3];
    STEP(adder_build(POOL, &trial->kernel, ERROR));
    STEP(clpool_kernel_describe(trial->kernel, NULL, CLPOOL_ARRAY(parameters), ERROR));
    STEP(adder_launch(trial->kernel, on_device(SECOND), on_device(FIRST), 5, COUNT, SUBMIT));
    download_second(trial, 5, COUNT);
}

static void build_from_source(struct trial *trial) {
    scratch_empty();
    STEP(adder_build(POOL, &trial->kernel, ERROR));
}

/* The kernel is the module's, however it was built. */
static void launch_next(struct trial *trial) {
    clpool_arg args[] = {on_host(trial->output, 1, CLPOOL_WRITE, 0),
                         {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_UINT, .data = &(uint32_t){6}}};
    args[0].type = CLPOOL_UINT;
    STEP(clpool_launch(trial->kernel, CLPOOL_RANGE(.global = {1}), CLPOOL_ARRAY(args), SUBMIT));
    await_output(trial, 1, 7, 1);
}

/* A fault may leave the type unknown, but never wrong. */
static void build_with_typedefs(struct trial *trial) {
    const char *text = "typedef uint cell; typedef sampler_t how; kernel void k(cell a, how b) {}";
    clpool_parameter_info found;
    scratch_empty();
    STEP(clpool_kernel_build(POOL, CLPOOL_SOURCE(.text = text), "k", NULL, &trial->kernel, ERROR));
    STEP(clpool_kernel_describe(trial->kernel, NULL, &found, 1, sizeof found, ERROR));
    if (found.type != CLPOOL_UINT && (found.type || found.element_bytes || !layer_failures()))
        trial_abort("the typedef has the type %u", found.type);
}

static void put_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        trial_abort("cannot write %s", path);
}

static void build_past_a_hiding_header(struct trial *trial) {
    char home[PATH_MAX];
    scratch_empty();
    if (!getcwd(home, sizeof home) || chdir(scratch_folder()) != 0 || mkdir("my kernels", S_IRWXU) != 0)
        trial_abort("cannot work in %s", scratch_folder());
    put_file("next.h", "#error this is the wrong header");
    put_file("my kernels/next.h", MODULE_SOURCE);
    put_file("my kernels/main.cl", "#include \"next.h\"");
    const clpool_source *source = CLPOOL_SOURCE(.path = "my kernels/main.cl", .options = "-I \"my kernels\"");
    while (trial_retries(trial, clpool_kernel_build(POOL, source, "next", NULL, &trial->kernel, ERROR),
                         "building")) {
    }
    if (chdir(home) != 0)
        trial_abort("cannot return to %s", home);
}

static void build_from_spirv(struct trial *trial) {
    scratch_empty();
    STEP(clpool_kernel_build(POOL, CLPOOL_SOURCE(.spirv = module_words, .bytes = sizeof module_words), "next",
                             NULL, &trial->kernel, ERROR));
}

static void build_own_program(struct trial *trial) {
    const char *text = MODULE_SOURCE;
    clpool_pool_info info = {.size = sizeof info};
    STEP(clpool_pool_describe(POOL, &info, NULL, ERROR));
    OWN_CALL(trial->program = clCreateProgramWithSource(info.context, 1, &text, NULL, NULL));
    OWN_CALL(clBuildProgram(trial->program, 0, NULL, NULL, NULL, NULL) == CL_SUCCESS);
    trial->own_kernel = clCreateKernel(trial->program, "next", NULL);
}

static void adopt_a_kernel(struct trial *trial) {
    build_own_program(trial);
    OWN_CALL(trial->own_kernel);
    STEP(clpool_kernel_adopt(POOL, trial->own_kernel, "own", &trial->kernel, ERROR));
    launch_next(trial);
}

static void build_from_a_binary(struct trial *trial) {
    static unsigned char binary[1 << 20], *binaries[] = {binary};
    static size_t bytes;
    if (!bytes) { /* The first run meets no fault. */
        build_own_program(trial);
        clGetProgramInfo(trial->program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
        if (bytes > sizeof binary || clGetProgramInfo(trial->program, CL_PROGRAM_BINARIES, sizeof binaries,
                                                      binaries, NULL) != CL_SUCCESS)
            trial_abort("cannot get a binary of %zu bytes", bytes);
    }
    STEP(clpool_kernel_build(POOL, CLPOOL_SOURCE(.binary = binary, .bytes = bytes), "next", NULL,
                             &trial->kernel, ERROR));
    launch_next(trial);
}

static void launch_on_host_arrays(struct trial *trial) {
    clpool_arg in = on_host(trial->input, COUNT, CLPOOL_READ, 0);
    STEP(adder_launch(trial->kernel, on_host(trial->output, COUNT, CLPOOL_WRITE, 0), in, 5, COUNT, SUBMIT));
    await_output(trial, COUNT, 5, COUNT);
}

static void launch_on_a_view(struct trial *trial) {
    enum { HALF = COUNT / 2 };
    STEP(clpool_buffer_view(FIRST, HALF, 0, HALF, "half", &trial->buffers[2], ERROR));
    clpool_arg out = on_host(trial->output, HALF, CLPOOL_READ_WRITE, 0);
    STEP(adder_launch(trial->kernel, out, on_device(trial->buffers[2]), 5, HALF, SUBMIT));
    await_output(trial, HALF, HALF + 5, COUNT);
}

/* The first launches show that the kernel is brief, so that PoCL gets the last ones as a batch. */
static void launch_in_a_loop(struct trial *trial) {
    enum { FIRST_LAUNCHES = 4, LAUNCHES = 26, ITEMS = 16 };
    for (int launch = 1; launch <= LAUNCHES; launch++) {
        STEP(adder_launch(trial->kernel, on_device(FIRST), on_device(FIRST), 1, ITEMS, NULL, NULL, ERROR));
        if (launch == FIRST_LAUNCHES)
            STEP(clpool_pool_finish(POOL, CLPOOL_FOREVER, ERROR));
    }
    STEP(clpool_download(OUTPUT, FIRST, 0, SUBMIT));
    await_output(trial, ITEMS, LAUNCHES, ITEMS);
}

/* After so many operations at once, PoCL gets the first of the next from the pool's thread. */
static void stream_after_a_stream(struct trial *trial) {
    enum { FILLS = 16, ITEMS = 16 };
    for (int fill = 0; fill < FILLS; fill++)
        STEP(clpool_fill(FIRST, 0, ITEMS, trial->input, sizeof *trial->input, NULL, NULL, ERROR));
    STEP(clpool_pool_finish(POOL, CLPOOL_FOREVER, ERROR));
    STEP(clpool_upload(SECOND, 0, INPUT(.flags = CLPOOL_LENT), NULL, NULL, ERROR));
    download_second(trial, 0, COUNT);
}

/* The upload waits on the host for the download, so the launches behind it are issued in runs. */
static void launch_behind_a_backlog(struct trial *trial) {
    enum { LAUNCHES = 12, ITEMS = 16 };
    const clpool_host *words = CLPOOL_HOST(.data = trial->output, .count = ITEMS, .flags = CLPOOL_LENT);
    STEP(adder_launch(trial->kernel, on_device(FIRST), on_device(FIRST), 1, ITEMS, NULL, NULL, ERROR));
    STEP(clpool_pool_finish(POOL, CLPOOL_FOREVER, ERROR));
    STEP(clpool_download(words, FIRST, 0, NULL, NULL, ERROR));
    STEP(clpool_upload(FIRST, 0, words, NULL, NULL, ERROR));
    for (int launch = 1; launch < LAUNCHES; launch++)
        STEP(adder_launch(trial->kernel, on_device(FIRST), on_device(FIRST), 1, ITEMS, NULL, NULL, ERROR));
    STEP(clpool_download(OUTPUT, FIRST, 0, SUBMIT));
    await_output(trial, ITEMS, LAUNCHES, ITEMS);
}

static void launch_with_debug_checks(struct trial *trial) {
    clpool_arg in = on_host(trial->input, COUNT, CLPOOL_READ, CLPOOL_LENT);
    clpool_release(SECOND);
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, COUNT, 0, NULL, &SECOND, ERROR));
    STEP(adder_launch(trial->kernel, on_device(SECOND), in, 5, COUNT, SUBMIT));
    download_second(trial, 5, COUNT);
}

static void trace(struct trial *trial) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/trace.json", scratch_folder());
    char allocations[PATH_MAX];
    snprintf(allocations, sizeof allocations, "%s/allocations.txt", scratch_folder());
    trial->config.trace = path;
    trial->config.allocation_trace = allocations;
    STEP(clpool_pool_open(&trial->config, &POOL, ERROR));
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 16, 0, "traced", &FIRST, ERROR));
    STEP(clpool_fill(FIRST, 0, 16, &trial->input[1], sizeof(uint32_t), SUBMIT));
    STEP(clpool_download(CLPOOL_HOST(.data = trial->output, .count = 16), FIRST, 0, SUBMIT));
    await_output(trial, 16, 1, 1);
}

/* ---- Routes for host memory ---- */

enum { FEW = 256, FEW_BYTES = FEW * sizeof(uint32_t), MERGED_LAUNCHES = 3 };

static clpool_arg lent_input(const struct trial *trial, uint32_t first) {
    return on_host(trial->input + first, FEW, CLPOOL_READ, CLPOOL_LENT);
}

static clpool_status upload_lent(struct trial *trial, uint64_t count) {
    return clpool_upload(FIRST, 0, CLPOOL_HOST(.data = trial->input, .count = count, .flags = CLPOOL_LENT),
                         SUBMIT);
}

/* The second registration overlaps the first, and gets its pin when that has gone. The third has to wait for
 * the same, since the budget is full. */
static void register_memory(struct trial *trial) {
    clpool_registration **held = trial->registrations;
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, 2 * FEW, 0, NULL, &FIRST, ERROR));
    STEP(clpool_host_register(POOL, trial->input, FEW_BYTES, trial_token(trial), &held[0], NULL, ERROR));
    STEP(clpool_host_register(POOL, trial->input, 2 * FEW_BYTES, trial_token(trial), &held[1], NULL, ERROR));
    STEP(upload_lent(trial, FEW));
    clpool_release(held[0]);
    STEP(clpool_host_register(POOL, trial->output, FEW_BYTES, trial_token(trial), &held[0], NULL, ERROR));
    STEP(clpool_pool_finish(POOL, CLPOOL_FOREVER, ERROR));
    STEP(upload_lent(trial, 2 * FEW));
    STEP(clpool_download(CLPOOL_HOST(.data = trial->output, .count = FEW), FIRST, FEW, SUBMIT));
    clpool_release(held[1]);
    STEP(clpool_pool_close(POOL, ERROR));
    expect_ramp(trial->output, FEW, FEW, FEW);
}

static bool all_was_pinned(const clpool_stats *stats) {
    return stats->pinned_bytes == 4 * FEW_BYTES;
}

static void launch_on_lent_arrays(struct trial *trial) {
    clpool_arg out = on_host(trial->output, FEW, CLPOOL_WRITE, 0);
    STEP(adder_launch(trial->kernel, out, lent_input(trial, 0), 5, FEW, SUBMIT));
    await_output(trial, FEW, 5, FEW);
}

static bool both_were_wrapped(const clpool_stats *stats) {
    return stats->wrapped_bytes == 2 * FEW_BYTES;
}

static bool both_were_pinned(const clpool_stats *stats) {
    return stats->pinned_bytes == 2 * FEW_BYTES;
}

/* Rows with gaps are never pinned, and these exceed their ring. So a fault can strike on the pool's thread
 * while the caller sleeps, with the pinned upload still to be unpinned. */
static void pin_beside_a_ring(struct trial *trial) {
    enum { ROWS = RING_BYTES / FEW_BYTES };
    const uint64_t extent[] = {FEW, ROWS, 1};
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, ROWS * FEW, 0, NULL, &FIRST, ERROR));
    const clpool_rect *from = CLPOOL_RECT(.buffer = FIRST);
    const clpool_rect *to = CLPOOL_RECT(.host = OUTPUT, .row_pitch = FEW + 1);
    STEP(clpool_copy_rect(to, from, extent, SUBMIT));
    STEP(clpool_pool_finish(POOL, CLPOOL_FOREVER, ERROR));
    STEP(clpool_upload(FIRST, 0, CLPOOL_HOST(.data = trial->input + 1, .count = FEW, .flags = CLPOOL_LENT),
                       NULL, NULL, ERROR));
    STEP(clpool_copy_rect(to, from, extent, SUBMIT));
    await_output(trial, FEW, 1, FEW);
}

static bool one_was_pinned_beside_a_ring(const clpool_stats *stats) {
    return stats->pinned_bytes == FEW_BYTES && stats->staged_bytes >= RING_BYTES;
}

/* The launch in the middle has a copied input. */
static void launch_in_a_burst(struct trial *trial) {
    for (uint32_t first = 0; first < MERGED_LAUNCHES * FEW; first += FEW) {
        clpool_arg in = lent_input(trial, first);
        in.flags = first == FEW ? 0 : in.flags;
        STEP(adder_launch(trial->kernel, on_host(trial->output + first, FEW, CLPOOL_WRITE, 0), in, 5, FEW,
                          SUBMIT));
    }
    STEP(clpool_pool_finish(POOL, CLPOOL_FOREVER, ERROR));
    expect_ramp(trial->output, MERGED_LAUNCHES * FEW, 5, COUNT);
}

static bool all_were_merged(const clpool_stats *stats) {
    return stats->merged_launches == MERGED_LAUNCHES - 1;
}

/* The upload is too large to go without a ring, so it waits for the thread that pins one. The wait has a
 * timeout, or it would pin the array instead. */
static void await_a_ring(struct trial *trial) {
    enum { LARGE = (4 << 20) / sizeof(uint32_t) + FEW };
    static uint32_t large[LARGE];
    memcpy(large + LARGE - FEW, trial->input, FEW_BYTES);
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, LARGE, 0, NULL, &FIRST, ERROR));
    STEP(clpool_upload(FIRST, 0, CLPOOL_HOST(.data = large, .count = LARGE, .flags = CLPOOL_LENT), SUBMIT));
    STEP(clpool_download(CLPOOL_HOST(.data = trial->output, .count = FEW), FIRST, LARGE - FEW, SUBMIT));
    STEP(clpool_op_wait(trial->op, CLPOOL_FOREVER / 2, ERROR));
    expect_ramp(trial->output, FEW, 0, FEW);
}

static bool some_was_staged(const clpool_stats *stats) {
    return stats->staged_bytes > 0;
}

enum { BATCHES = 12, QUICK_BATCH = 1 << 18, SLOW_BATCH = 4 * QUICK_BATCH + 1024 };

/* The pool's thread issues the later uploads, and drives through the wait. They have no tokens, since a
 * release function would leave the driver to the submitter. */
static void feed_pipeline(struct trial *trial, uint64_t count, uint64_t places) {
    static uint32_t batch[SLOW_BATCH];
    const clpool_host *lent = CLPOOL_HOST(.data = batch, .count = count, .flags = CLPOOL_LENT);
    layer_keep_throttle(true);
    memcpy(batch + count - FEW, trial->input, FEW_BYTES);
    STEP(clpool_host_register(POOL, batch, count * sizeof *batch, NULL, &trial->registrations[0], NULL,
                              ERROR));
    STEP(clpool_buffer_acquire(POOL, CLPOOL_UINT, places * count, 0, NULL, &FIRST, ERROR));
    for (uint64_t index = 0; index < BATCHES; index++)
        STEP(clpool_upload(FIRST, index % places * count, lent, NULL, NULL, ERROR));
    STEP(clpool_download(CLPOOL_HOST(.data = trial->output, .count = FEW), FIRST, places * count - FEW, NULL,
                         &trial->op, ERROR));
    STEP(clpool_op_wait(trial->op, CLPOOL_FOREVER, ERROR));
    expect_ramp(trial->output, FEW, 0, FEW);
}

static void feed_a_deep_pipeline(struct trial *trial) {
    feed_pipeline(trial, QUICK_BATCH, BATCHES);
}

static void throttle_quick_batches(struct trial *trial) {
    feed_pipeline(trial, QUICK_BATCH, 2);
}

static void throttle_slow_batches(struct trial *trial) {
    feed_pipeline(trial, SLOW_BATCH, 4);
}

static bool some_was_throttled(const clpool_stats *stats) {
    (void)stats;
    return layer_throttled() > 0;
}

/* ---- Waiting, mapping and other OpenCL code ---- */

static void notify(struct trial *trial) {
    uint64_t index = 0;
    const clpool_submit *offer = NULL;
    STEP(clpool_download(OUTPUT, FIRST, 0, SUBMIT));
    STEP((offer = trial_token(trial), clpool_op_notify(trial->op, offer->token, offer->release, ERROR)));
    for (uint32_t when = CLPOOL_WHEN_FINISHED; when <= CLPOOL_WHEN_PROGRESS; when++)
        STEP((offer = trial_token(trial),
              clpool_pool_notify(POOL, when, offer->token, offer->release, ERROR)));
    STEP(clpool_op_wait_any(&trial->op, 1, CLPOOL_FOREVER, &index, ERROR));
    STEP(clpool_op_wait_all(&trial->op, 1, CLPOOL_FOREVER, ERROR));
    expect_ramp(trial->output, COUNT, 0, COUNT);
}

static void map(struct trial *trial) {
    void *address = NULL;
    STEP(clpool_copy(SECOND, 0, FIRST, 0, COUNT, SUBMIT));
    STEP(clpool_mapping_begin(SECOND, CLPOOL_READ_WRITE, &trial->mapping, SUBMIT));
    STEP(clpool_mapping_wait(trial->mapping, CLPOOL_FOREVER, &address, ERROR));
    expect_ramp(address, COUNT, 0, COUNT);
    for (uint32_t index = 0; index < COUNT; index++)
        ((uint32_t *)address)[index]++;
    STEP(clpool_mapping_end(trial->mapping, SUBMIT));
    download_second(trial, 1, COUNT);
}

static void map_behind_an_event(struct trial *trial) {
    void *address = NULL;
    STEP(clpool_pool_open(&trial->config, &POOL, ERROR));
    STEP(clpool_buffer_from_host(POOL, CLPOOL_UINT, trial->input, COUNT, NULL, &SECOND, ERROR));
    STEP(clpool_download(OUTPUT, SECOND, 0, SUBMIT));
    STEP(clpool_op_event(trial->op, CLPOOL_FOREVER, &trial->event, ERROR));
    STEP(clpool_mapping_begin(SECOND, CLPOOL_READ, &trial->mapping, trial_submit_after_event(trial),
                              &trial->op, ERROR));
    STEP(clpool_mapping_wait(trial->mapping, CLPOOL_FOREVER, &address, ERROR));
    expect_ramp(address, COUNT, 0, COUNT);
}

static void lend(struct trial *trial) {
    clpool_loan_item items[] = {{.handle = FIRST, .access = CLPOOL_READ}, {.handle = SECOND}};
    cl_command_queue queue = NULL;
    STEP(clpool_upload(FIRST, 0, CLPOOL_HOST(.data = trial->input, .count = 16), SUBMIT));
    STEP((queue = trial->queue,
          clpool_loan_begin(POOL, CLPOOL_ARRAY(items), &queue, 0, "loan", &trial->loan, ERROR)));
    OWN_CALL(clEnqueueCopyBuffer(queue, items[0].memory, items[1].memory, 0, 0, BYTES, 0, NULL,
                                 &trial->event) == CL_SUCCESS);
    STEP(clpool_loan_end(trial->loan, trial_submit_after_event(trial), &trial->op, ERROR));
    download_second(trial, 0, COUNT);
}

static void lend_to_own_queue(struct trial *trial) {
    clpool_pool_info info = {.size = sizeof info};
    STEP(clpool_pool_describe(POOL, &info, NULL, ERROR));
    OWN_CALL(trial->queue = clCreateCommandQueue(info.context, info.device_id, 0, NULL));
    lend(trial);
}

/* Neither view starts at the device's alignment, so each is lent as a copy. */
static void lend_views(struct trial *trial) {
    cl_command_queue queue = NULL;
    STEP(clpool_fill(SECOND, 0, 1, trial->input, sizeof(uint32_t), SUBMIT));
    STEP(clpool_buffer_view(FIRST, 1, 0, COUNT - 1, NULL, &trial->buffers[2], ERROR));
    STEP(clpool_buffer_view(SECOND, 1, 0, COUNT - 1, NULL, &trial->buffers[3], ERROR));
    clpool_loan_item items[] = {{.handle = trial->buffers[2], .access = CLPOOL_READ},
                                {.handle = trial->buffers[3]}};
    STEP(
        clpool_loan_begin(POOL, CLPOOL_ARRAY(items), &queue, CLPOOL_NO_OFFSETS, "loan", &trial->loan, ERROR));
    OWN_CALL(clEnqueueCopyBuffer(queue, items[0].memory, items[1].memory, 0, 0, BYTES - sizeof(uint32_t), 0,
                                 NULL, &trial->event) == CL_SUCCESS);
    STEP(clpool_loan_end(trial->loan, trial_submit_after_event(trial), &trial->op, ERROR));
    download_second(trial, 0, COUNT);
}

/* The budget leaves room for one cl_mem, so the second must follow the pool's copy from the first. */
static void use_mems(struct trial *trial) {
    clpool_pool_info info = {.size = sizeof info};
    STEP(clpool_pool_describe(POOL, &info, NULL, ERROR));
    OWN_CALL(trial->queue = clCreateCommandQueue(info.context, info.device_id, 0, NULL));
    STEP(clpool_mem_acquire(POOL, BYTES, trial->queue, 0, "mem", &trial->mem, ERROR));
    OWN_CALL(clEnqueueWriteBuffer(trial->queue, trial->mem, CL_FALSE, 0, BYTES, trial->input, 0, NULL,
                                  &trial->event) == CL_SUCCESS);
    OWN_CALL(clFlush(trial->queue) == CL_SUCCESS);
    STEP(clpool_buffer_adopt(POOL, trial->mem, CLPOOL_UINT, trial->event, NULL, &trial->buffers[2], ERROR));
    STEP(clpool_copy(SECOND, 0, trial->buffers[2], 0, COUNT, SUBMIT));
    clpool_release(trial->buffers[2]);
    STEP(clpool_mem_release(POOL, trial->mem, trial->queue, ERROR));
    STEP(clpool_mem_acquire(POOL, BYTES, trial->queue, 0, "mem", &trial->mem, ERROR));
    OWN_CALL(clEnqueueFillBuffer(trial->queue, trial->mem, "", 1, 0, BYTES, 0, NULL, NULL) == CL_SUCCESS);
    STEP(clpool_mem_release(POOL, trial->mem, NULL, ERROR));
    trial->mem = NULL;
    download_second(trial, 0, COUNT);
}

static void adopt(struct trial *trial) {
    clpool_pool_info info = {.size = sizeof info};
    STEP(clpool_pool_describe(POOL, &info, NULL, ERROR));
    OWN_CALL(trial->memory = clCreateBuffer(info.context, CL_MEM_COPY_HOST_PTR, BYTES, trial->input, NULL));
    STEP(clpool_fill(SECOND, 0, COUNT, trial->input, sizeof(uint32_t), SUBMIT));
    STEP(clpool_op_event(trial->op, CLPOOL_FOREVER, &trial->event, ERROR));
    STEP(clpool_buffer_adopt(POOL, trial->memory, CLPOOL_UINT, trial->event, "adopted", &trial->buffers[2],
                             ERROR));
    STEP(clpool_copy(SECOND, 0, trial->buffers[2], 0, COUNT, trial_submit_after_event(trial), &trial->op,
                     ERROR));
    download_second(trial, 0, COUNT);
}

static void export_past_event(struct trial *trial) {
    STEP(clpool_copy(SECOND, 0, FIRST, 0, COUNT, SUBMIT));
    STEP(clpool_pool_finish(POOL, CLPOOL_FOREVER, ERROR));
    STEP(clpool_op_event(trial->op, CLPOOL_FOREVER, &trial->event, ERROR));
}

/* Times that the driver would not tell are gone for good, so that call is not made again. */
static void take_shortcuts_in_a_timed_pool(struct trial *trial) {
    clpool_times times = {.size = sizeof times};
    STEP(clpool_buffer_from_host(POOL, CLPOOL_UINT, trial->input, COUNT, NULL, &trial->buffers[2], ERROR));
    STEP(clpool_copy(SECOND, 0, trial->buffers[2], 0, COUNT, SUBMIT));
    clpool_status status = clpool_op_times(trial->op, CLPOOL_FOREVER, &times, ERROR);
    if (status == CLPOOL_OK ? times.copy_ns == 0 : layer_failures() == 0)
        trial_abort("the copy has no time: %s", clpool_status_name(status));
    STEP(clpool_download_wait(trial->output, SECOND, 0, COUNT, ERROR));
    expect_ramp(trial->output, COUNT, 0, COUNT);
}

#define USUAL (WITH_POOL | WITH_BUFFERS)
#define SCENARIO(function, ...)                                                                              \
    { .name = #function, .run = function, __VA_ARGS__ }

const struct scenario scenarios[] = {
    SCENARIO(open_pool),
    SCENARIO(open_on_a_context, .needs = WITH_POOL),
    SCENARIO(evict_and_trim, .needs = USUAL, .config = {.budget = 3 * BYTES}),
    SCENARIO(compact, .needs = WITH_POOL, .config = {.budget = 4 * BYTES}),
    SCENARIO(move_for_a_mapping, .needs = WITH_POOL | WITH_ADDER, .config = {.budget = 4 * BYTES}),
    SCENARIO(move_in_a_trim, .needs = WITH_POOL),
    SCENARIO(spill, .needs = USUAL | WITH_ADDER, .config = {.budget = 2 * BYTES, .spill_budget = 4 * BYTES}),
    SCENARIO(abandon_pool, .needs = USUAL),
    SCENARIO(close_in_flight, .needs = USUAL),
    SCENARIO(upload_copied, .needs = USUAL),
    SCENARIO(upload_what_was_downloaded, .needs = USUAL),
    {.name = "copied_by_workers", .run = round_trip, .needs = WITH_POOL, .config = {.ring_bytes = 2 * BYTES}},
    SCENARIO(through_staging, .needs = USUAL),
    SCENARIO(copy, .needs = USUAL),
    {.name = "copy_between_pools", .run = copy, .needs = USUAL | WITH_SECOND_POOL},
    SCENARIO(fill, .needs = USUAL),
    SCENARIO(copy_rects, .needs = USUAL),
    SCENARIO(fill_rect, .needs = USUAL),
    SCENARIO(fill_image, .needs = WITH_POOL),
    SCENARIO(copy_images, .needs = USUAL),
    SCENARIO(build_from_source, .needs = WITH_POOL),
    SCENARIO(build_from_cache, .needs = USUAL),
    SCENARIO(build_with_typedefs, .needs = WITH_POOL, .settings = IF_DIRECT),
    SCENARIO(build_past_a_hiding_header, .needs = WITH_POOL, .settings = IF_DIRECT),
    SCENARIO(build_from_spirv, .needs = WITH_POOL, .settings = IF_DIRECT),
    SCENARIO(build_from_a_binary, .needs = WITH_POOL, .settings = IF_DIRECT),
    SCENARIO(adopt_a_kernel, .needs = WITH_POOL, .settings = IF_DIRECT),
    SCENARIO(launch_on_host_arrays, .needs = WITH_POOL | WITH_ADDER),
    SCENARIO(launch_on_a_view, .needs = USUAL | WITH_ADDER),
    SCENARIO(launch_in_a_loop, .needs = USUAL | WITH_ADDER, .has_brief_kernels = true),
    SCENARIO(stream_after_a_stream, .needs = USUAL),
    SCENARIO(launch_behind_a_backlog, .needs = USUAL | WITH_ADDER, .settings = IF_NVIDIA,
             .has_brief_kernels = true),
    SCENARIO(launch_with_debug_checks, .needs = USUAL | WITH_ADDER,
             .config = {.debug = CLPOOL_DEBUG_GUARD | CLPOOL_DEBUG_POISON | CLPOOL_DEBUG_LENT}),
    SCENARIO(trace),
    SCENARIO(register_memory, .needs = WITH_POOL, .config = {.registered_budget = 3 * FEW_BYTES},
             .settings = IF_STAGED | IF_NVIDIA, .has_taken_route = all_was_pinned),
    {.name = "wrapped_launch",
     .run = launch_on_lent_arrays,
     .needs = WITH_POOL | WITH_ADDER,
     .config = {.transfer = CLPOOL_TRANSFER_WRAPPED},
     .settings = IF_DIRECT | IF_UNKNOWN,
     .has_taken_route = both_were_wrapped},
    {.name = "pinned_for_the_call",
     .run = launch_on_lent_arrays,
     .needs = WITH_POOL | WITH_ADDER,
     .config = {.transfer = CLPOOL_TRANSFER_PINNED},
     .settings = IF_STAGED | IF_NVIDIA,
     .has_taken_route = both_were_pinned},
    SCENARIO(pin_beside_a_ring, .needs = WITH_POOL, .config = {.transfer = CLPOOL_TRANSFER_PINNED},
             .settings = IF_STAGED, .has_taken_route = one_was_pinned_beside_a_ring),
    {.name = "merged_launches",
     .run = launch_in_a_burst,
     .needs = WITH_POOL | WITH_ADDER,
     .config = {.transfer = CLPOOL_TRANSFER_MERGED},
     .settings = IF_STAGED | IF_NVIDIA,
     .has_taken_route = all_were_merged},
    SCENARIO(await_a_ring, .needs = WITH_POOL, .config = {.ring_bytes = 8 << 20},
             .settings = IF_NVIDIA | IF_UNKNOWN, .is_discrete = true, .has_taken_route = some_was_staged),
    SCENARIO(feed_a_deep_pipeline, .needs = WITH_POOL, .settings = IF_NVIDIA, .is_discrete = true),
    SCENARIO(throttle_quick_batches, .needs = WITH_POOL, .settings = IF_NVIDIA, .is_discrete = true,
             .has_taken_route = some_was_throttled),
    SCENARIO(throttle_slow_batches, .needs = WITH_POOL, .settings = IF_NVIDIA, .is_discrete = true,
             .has_taken_route = some_was_throttled),
    SCENARIO(notify, .needs = USUAL),
    SCENARIO(map, .needs = USUAL),
    SCENARIO(map_behind_an_event, .settings = IF_UNKNOWN, .is_intel = true),
    SCENARIO(lend, .needs = USUAL),
    SCENARIO(lend_to_own_queue, .needs = USUAL),
    SCENARIO(lend_views, .needs = USUAL, .config = {.debug = CLPOOL_DEBUG_GUARD},
             .settings = IF_DIRECT | IF_NVIDIA),
    SCENARIO(use_mems, .needs = USUAL, .config = {.budget = 3 * BYTES}, .settings = IF_DIRECT | IF_NVIDIA),
    SCENARIO(adopt, .needs = USUAL),
    SCENARIO(export_past_event, .needs = USUAL),
    SCENARIO(take_shortcuts_in_a_timed_pool, .needs = USUAL, .config = {.timing = 1},
             .settings = IF_STAGED | IF_NVIDIA),
};
const int scenario_count = sizeof scenarios / sizeof *scenarios;
