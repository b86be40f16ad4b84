/* Opening and closing pools, and acquiring and releasing what a thread owns in them. */
#include "tests/layer/scratch.h"
#include "tests/model/model.h"

#include <stdlib.h>
#include <string.h>

#define ANY_OF(world, array) ((array)[up_to(world, sizeof(array) / sizeof *(array)-1)])

/* ---- Pools ---- */

static clpool_config any_config(struct world *world, uint32_t threads) {
    static const uint64_t rings[] = {0, 1 << 16, 1 << 16, 1 << 18};
    static const uint64_t operations[] = {0, 0, 0, 1, 4, 32};
    static const uint64_t host_bytes[] = {0, 1 << 12, LARGEST_BYTES};
    static const uint64_t streams[] = {0, 0, 1, 2, 3, 64};
    static const uint64_t trim_delays[] = {0, 1, 20};
    clpool_config config = {.size = sizeof config, .cache = scratch_folder(), .label = "model"};
    config.registered_budget = one_in(world, 3) ? threads * (uint64_t)LARGEST_BYTES : 0;
    config.workers = (uint32_t)up_to(world, 3);
    config.ring_bytes = ANY_OF(world, rings);
    config.max_operations = ANY_OF(world, operations);
    config.max_copied_bytes = ANY_OF(world, host_bytes);
    config.max_lent_bytes = one_in(world, 2) ? ANY_OF(world, host_bytes) : 0;
    config.compute_streams = ANY_OF(world, streams);
    config.debug = one_in(world, 6) ? CLPOOL_DEBUG_GUARD | CLPOOL_DEBUG_POISON | CLPOOL_DEBUG_LENT : 0;
    config.timing = one_in(world, 6);
    config.trim_delay_ms = ANY_OF(world, trim_delays);
    if (one_in(world, 3)) {
        config.budget = MOST_FIXED_BYTES + LARGEST_BYTES + 4096;
        config.spill_budget = (1 + up_to(world, 8 * (uint64_t)threads)) * LARGEST_BYTES / 2;
    } else if (!one_in(world, 3)) {
        config.budget = (threads + 1) * (uint64_t)LARGEST_BYTES - up_to(world, LARGEST_BYTES);
    }
    return config;
}

/* Launches are merged only where memory is ample, and several may be in flight on several streams. */
static bool is_unhindered(const clpool_config *config) {
    return !config->debug && !config->timing && !config->budget && config->compute_streams != 1 &&
           config->max_operations != 1 && !config->max_lent_bytes;
}

static clpool_config config_for(struct world *world, const struct route *route, uint32_t threads) {
    bool must_be_free =
        (route->transfer == CLPOOL_TRANSFER_MERGED || route->is_discrete) && !one_in(world, 3);
    clpool_config config = any_config(world, threads);
    while (must_be_free && !is_unhindered(&config))
        config = any_config(world, threads);
    config.transfer = route->transfer;
    return config;
}

static void memory_release(struct site *site, struct memory *memory) {
    clpool_release(memory->handle);
    ledger_give(site, memory->cost);
    free(memory->model);
    *memory = (struct memory){0};
}

void site_open(struct world *world, struct site *site, const struct route *route,
               const clpool_device_info *device, uint32_t threads) {
    enum { CONSTANT_BYTES = 8192 };
    clpool_error *error = &world->error;
    clpool_config config = config_for(world, route, threads);
    config.device_id = device->id;
    /* Oclgrind runs commands inside clFlush, where it would wait for a gate and keep the opener out. */
    *site = (struct site){.route = route,
                          .info.size = sizeof site->info,
                          .device.size = sizeof site->device,
                          .budget = config.budget,
                          .spill_budget = config.spill_budget,
                          .registered_budget = config.registered_budget,
                          .first_stats.size = sizeof site->first_stats,
                          .last_stats.size = sizeof site->last_stats,
                          .is_deep = config.max_operations == 0,
                          .is_timed = config.timing,
                          .has_gates = !strstr(device->platform, "Oclgrind"),
                          .compute_streams = config.compute_streams};
    pthread_mutex_init(&site->drainer, NULL);
    MUST(clpool_pool_open(&config, &site->pool, error));
    MUST(clpool_pool_describe(site->pool, &site->info, &site->device, error));
    if (route->is_discrete && site->device.shares_host_memory)
        mismatch(&world->place, "the device does not pass for a discrete one");
    site->is_unhindered = is_unhindered(&config) && !site->info.debug;
    site->can_pin = registration_probe(world, site);
    kernels_build(world, site);

    clpool_buffer *buffer = NULL;
    MUST(
        clpool_buffer_acquire(site->pool, CLPOOL_UINT, CONSTANT_BYTES / WORD, 0, "constant", &buffer, error));
    site->constant =
        (struct memory){buffer, CLPOOL_UINT, CONSTANT_BYTES, .model = model_alloc(CONSTANT_BYTES)};
    ledger_take(site, site->constant.cost = ledger_cost(site, CONSTANT_BYTES));
    scramble(world, site->constant.model, CONSTANT_BYTES);
    MUST(clpool_upload(buffer, 0, CLPOOL_HOST(.data = site->constant.model, .count = CONSTANT_BYTES / WORD),
                       NULL, NULL, error));
}

void site_close(struct world *world, struct site *site) {
    MUST(clpool_pool_stats(site->pool, &site->last_stats, &world->error));
    MUST(clpool_pool_close(site->pool, &world->error));
    tokens_drain(site);
    memory_release(site, &site->constant);
    void *handles[] = {site->mix,         site->shift,   site->image_load,
                       site->image_store, site->sampler, site->pool};
    for (size_t index = 0; index < sizeof handles / sizeof *handles; index++)
        clpool_release(handles[index]);
    pthread_mutex_destroy(&site->drainer);
}

/* ---- Arenas ---- */

/* Changes the front, where most operations work. */
static void arena_check_and_change(struct world *world, struct arena *arena, const char *name) {
    expect_bytes(&world->place, name, arena->data, arena->model, LARGEST_BYTES);
    uint64_t bytes = any_count(world, LARGEST_BYTES / 16);
    scramble(world, arena->model, bytes);
    memcpy(arena->data, arena->model, bytes);
}

bool step_settle_plain(struct world *world) {
    struct arena *arena = &world->here->plain;
    MUST(clpool_op_wait_all(arena->ops, arena->op_count, CLPOOL_FOREVER, &world->error));
    arena_check_and_change(world, arena, "ordinary host memory");
    while (arena->op_count > 0)
        clpool_release(arena->ops[--arena->op_count]);
    return true;
}

static void pinned_renew(struct world *world) {
    struct arena *arena = &world->here->pinned;
    void *address = NULL;
    clpool_release(arena->staging);
    MUST(clpool_staging_acquire(world->here->site->pool, CLPOOL_UINT, LARGEST_BYTES / WORD, 0, "arena",
                                &arena->staging, &address, &world->error));
    arena->data = memcpy(address, arena->model, LARGEST_BYTES);
}

bool step_settle_pinned(struct world *world) {
    struct arena *arena = &world->here->pinned;
    if (one_in(world, 4)) {
        pinned_renew(world);
    } else if (one_in(world, 2)) {
        MUST(clpool_staging_wait(arena->staging, CLPOOL_READ, CLPOOL_FOREVER, &world->error));
        expect_bytes(&world->place, "the staging region", arena->data, arena->model, LARGEST_BYTES);
    } else {
        MUST(clpool_staging_wait(arena->staging, CLPOOL_WRITE, CLPOOL_FOREVER, &world->error));
        arena_check_and_change(world, arena, "the staging region");
    }
    return true;
}

/* ---- Buffers and images ---- */

struct memory *any_buffer(struct world *world, struct estate *estate, uint64_t bytes) {
    uint64_t first = up_to(world, BUFFERS - 1);
    for (uint64_t index = first; index < first + BUFFERS; index++)
        if (estate->buffers[index % BUFFERS].bytes >= bytes)
            return &estate->buffers[index % BUFFERS];
    return NULL;
}

struct memory *any_image(struct world *world) {
    struct memory *image = &ANY_OF(world, world->here->images);
    return image->handle ? image : NULL;
}

/* A few sizes, each with some spread, so that blocks are often handed out again. */
static uint64_t any_buffer_bytes(struct world *world) {
    static const uint64_t sizes[] = {64, 1024, 1024, 4096, 4096, 4096, 32768, LARGEST_BYTES};
    uint64_t bytes = ANY_OF(world, sizes);
    if (world->here->site->spill_budget && one_in(world, 2))
        bytes = any_count(world, 4) * LARGEST_BYTES / 4;
    return bytes - up_to(world, bytes / 8 / WORD) * WORD;
}

static void buffer_retire(struct world *world, struct memory *memory) {
    if (memory->handle && !one_in(world, 4))
        memory_verify(world, memory);
    memory_release(world->here->site, memory);
}

static void image_retire(struct world *world, struct memory *image) {
    if (image->handle)
        image_verify(world, image);
    uint64_t bytes = image->bytes;
    memory_release(world->here->site, image);
    ledger_unfix(world->here->site, bytes);
}

/* The view alone then keeps the memory alive. */
static void buffer_swap_for_view(struct world *world, struct memory *memory) {
    clpool_buffer *view = NULL;
    MUST(clpool_buffer_view(memory->handle, 0, CLPOOL_UINT, memory->bytes / WORD, "heir", &view,
                            &world->error));
    clpool_release(memory->handle);
    memory->handle = view;
    memory->type = CLPOOL_UINT;
}

bool step_renew_buffer(struct world *world) {
    struct memory *memory = &ANY_OF(world, world->here->buffers);
    buffer_retire(world, memory);
    clpool_type type = one_in(world, 3) ? CLPOOL_UCHAR : CLPOOL_UINT;
    uint64_t bytes = any_buffer_bytes(world);
    uint32_t flags = one_in(world, 8) ? CLPOOL_NO_WAIT : 0;
    clpool_buffer *buffer = NULL;
    uint64_t cost = ledger_cost(world->here->site, bytes);
    ledger_take(world->here->site, cost);
    ledger_begin_call(world, (struct needs){0});
    clpool_status status =
        clpool_buffer_acquire(world->here->site->pool, type, bytes / clpool_type_size(type), flags, "buffer",
                              &buffer, &world->error);
    if (!accepted(world, status, flags)) {
        ledger_give(world->here->site, cost);
        return false;
    }
    *memory = (struct memory){buffer, type, bytes, .model = model_alloc(bytes), .cost = cost};
    memory_overwrite(world, memory);
    if (one_in(world, 8))
        buffer_swap_for_view(world, memory);
    return true;
}

bool step_adopt(struct world *world) {
    struct site *site = world->here->site;
    struct memory *memory = &ANY_OF(world, world->here->buffers);
    buffer_retire(world, memory);
    uint64_t bytes = any_buffer_bytes(world);
    uint8_t *model = model_alloc(bytes);
    scramble(world, model, bytes);
    cl_mem outside = clCreateBuffer(site->info.context, CL_MEM_COPY_HOST_PTR, bytes, model, NULL);
    clpool_buffer *buffer = NULL;
    MUST(clpool_buffer_adopt(site->pool, outside, CLPOOL_UINT, NULL, "adopted", &buffer, &world->error));
    clReleaseMemObject(outside);
    *memory = (struct memory){buffer, CLPOOL_UINT, bytes, .model = model};
    return true;
}

bool step_renew_image(struct world *world) {
    static const uint64_t shapes[][3] = {{8, 8, 1}, {33, 7, 1}, {33, 7, 1}, {256, 80, 1}, {12, 5, 3}};
    if (!world->here->site->device.has_images)
        return false;
    struct memory *memory = &ANY_OF(world, world->here->images);
    image_retire(world, memory);
    const uint64_t *shape = ANY_OF(world, shapes);
    const clpool_image_format *format =
        CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_UINT, .channels = 1, .width = shape[0], .height = shape[1],
                            .depth = shape[2] > 1 ? shape[2] : 0);
    struct site *site = world->here->site;
    clpool_image *image = NULL;
    uint64_t bytes = shape[0] * shape[1] * shape[2] * WORD;
    if (!ledger_fix(site, bytes))
        return false;
    ledger_take(site, bytes);
    ledger_begin_call(world, (struct needs){0});
    if (!accepted(world, clpool_image_acquire(site->pool, format, 0, "image", &image, &world->error), 0)) {
        ledger_give(site, bytes);
        ledger_unfix(site, bytes);
        return false;
    }
    *memory =
        (struct memory){image, CLPOOL_UINT, bytes, {shape[0], shape[1], shape[2]}, model_alloc(bytes), bytes};
    image_overwrite(world, memory);
    return true;
}

/* ---- A thread's share of a pool ---- */

void estate_open(struct world *world, struct site *site) {
    struct estate *estate = world->here;
    *estate = (struct estate){.site = site};
    estate->own_queue = clCreateCommandQueue(site->info.context, site->info.device_id, 0, NULL);
    estate->plain = (struct arena){.data = model_alloc_aligned(LARGEST_BYTES, PAGE_BYTES),
                                   .model = model_alloc(LARGEST_BYTES)};
    estate->pinned.model = model_alloc(LARGEST_BYTES);
    scramble(world, estate->plain.model, LARGEST_BYTES);
    scramble(world, estate->pinned.model, LARGEST_BYTES);
    memcpy(estate->plain.data, estate->plain.model, LARGEST_BYTES);
    pinned_renew(world);
}

void estate_furnish(struct world *world) {
    for (int index = 0; index < BUFFERS; index++)
        step_renew_buffer(world);
}

void estate_close(struct world *world) {
    struct estate *estate = world->here;
    registrations_end(world, false);
    mems_end(world);
    for (int index = 0; index < BUFFERS; index++)
        buffer_retire(world, &estate->buffers[index]);
    for (int index = 0; index < IMAGES; index++)
        image_retire(world, &estate->images[index]);
    for (int index = 0; index < RECENT_OPS; index++)
        clpool_release(estate->recent[index]);
    step_settle_plain(world);
    MUST(clpool_staging_wait(estate->pinned.staging, CLPOOL_READ, CLPOOL_FOREVER, &world->error));
    expect_bytes(&world->place, "the staging region", estate->pinned.data, estate->pinned.model,
                 LARGEST_BYTES);
    clpool_release(estate->pinned.staging);
    gates_end(estate);
    clReleaseCommandQueue(estate->own_queue);
    free(estate->pinned.model);
}

void estate_free(struct world *world) {
    struct arena *arena = &world->here->plain;
    registrations_end(world, true);
    expect_bytes(&world->place, "ordinary host memory", arena->data, arena->model, LARGEST_BYTES);
    free(arena->data);
    free(arena->model);
}
