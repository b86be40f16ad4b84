#include "lib/exec/bind.h"
#include "lib/exec/fit.h"
#include "lib/exec/reclaim.h"
#include "lib/exec/state.h"
#include "lib/memory/sub_buffer.h"

#include <string.h>

/* A larger array takes longer on the link than its command does in the driver. */
#define MOST_MERGED_BYTES (128 * KIB)

/* A group's temporaries are worth having only while the budget has room for many times as much. */
enum { SEATS = MOST_LISTED_ROWS, MOST_MERGED_ARRAYS = 8, LEAST_SPARE_GROUPS = 16 };

/* This is one parameter's arrays, of all the launches in a group. */
struct column {
    struct row_list rows;
    uint32_t direction;
    struct node *upload, *download;
    const struct block *block; /* The seats are cut from this. */
    cl_mem seats[SEATS];
    struct host_use_range reads[SEATS], writes[SEATS];
};

struct group {
    uint32_t seat_count, taken;
    struct node *kernel, *last_rider, *last;
    struct dependencies awaited; /* The first launch waits for these because of its buffers. */
    uint32_t column_count;
    struct column columns[];
};

void merge_destroy_group(struct engine *engine, struct group *group) {
    dependencies_destroy(&group->awaited, engine->parts.scratch);
    scratch_give(engine->parts.scratch, group);
}

/* ---- Which launches may be merged ---- */

/* Pinned memory is promised to move with no copy, and a seat may exceed the limit of constant memory. */
static bool array_suits(struct engine *engine, const struct launch *launch,
                        const struct array_argument *array) {
    const struct host_array *host = &array->host;
    if (host->region || !host->bytes || host->bytes > MOST_MERGED_BYTES ||
        launch->kernel->parameters[array->argument].kind != CLPOOL_PARAMETER_GLOBAL)
        return false;
    return !host->is_lent || !registry_has_pin(engine, host_array_begin(host), host_array_end(host));
}

/* Returns what launches must have in common to be merged, or 0 for one that cannot be. The trace and the
 * debug modes need each command for itself. */
static uint64_t key_of(const struct operation *operation, const struct launch *launch) {
    struct engine *engine = operation->engine;
    if (operation->outside_count || launch->array_count > MOST_MERGED_ARRAYS ||
        engine->parts.device->profiles || engine->debug & ~(uint32_t)CLPOOL_DEBUG_LEAKS ||
        engine->compute_streams == 1 || launch->kernel->program->order != ORDER_BY_DATA)
        return 0;
    uint64_t key = launch->signature;
    ARRAYS_EACH(array, launch) {
        if (!array_suits(engine, launch, array))
            return 0;
        key =
            fibonacci_hash(key ^ array->host.bytes << 16 ^ (uint64_t)array->argument << 2 ^ array->direction);
    }
    return key | 1;
}

/* A copied source has no place in the ring until its group is sealed. */
static clpool_status make_sources_private(struct operation *operation, struct launch *launch) {
    ARRAYS_EACH(array, launch) {
        if (array->host.is_lent)
            continue;
        TRY(recording_blame(&operation->recording, array->argument,
                            operation_await_writers(operation, array->host.address, array->host.bytes)));
        void *copy = bounce_buffer_take(operation->engine->bounce_store, array->host.bytes);
        if (!copy)
            return FAIL_HOST_MEMORY(operation->recording.error, "a copy of the source");
        array->host.address = memcpy(copy, array->host.address, array->host.bytes);
        array->host.store = operation->engine->bounce_store;
        operation->load.copied += array->host.bytes;
    }
    return CLPOOL_OK;
}

static bool arrays_are_free(struct engine *engine, const struct launch *launch) {
    ARRAYS_EACH(array, launch) {
        unsigned uses = host_conflicts(array->direction & CLPOOL_WRITE);
        if (!array->host.store &&
            order_has_host_use(engine, host_array_begin(&array->host), host_array_end(&array->host), uses))
            return false;
    }
    return true;
}

/* ---- Runs of such launches ---- */

static void note_in_run(struct engine *engine, uint64_t key) {
    struct merges *merges = &engine->merges;
    bool goes_on = key && key == counter_read(&merges->run_key);
    bool is_burst = goes_on && engine->now < counter_read(&engine->pace.submitted_at) + BURST_GAP;
    merges->run = goes_on ? merges->run + 1 : key != 0;
    merges->unawaited = is_burst ? merges->unawaited + 1 : merges->unawaited / 2;
    uint64_t ahead =
        smaller(merges->run, larger(merges->unawaited, counter_read(&engine->admission.in_flight)));
    atomic_store_explicit(&merges->run_key, key, memory_order_relaxed);
    atomic_store_explicit(&merges->run_seats, smaller(ahead / engine->compute_streams, SEATS),
                          memory_order_relaxed);
}

static uint32_t seats_for(const struct engine *engine, uint64_t key) {
    if (engine->routes.forced == CLPOOL_TRANSFER_MERGED)
        return SEATS;
    const struct merges *merges = &engine->merges;
    return key == counter_read(&merges->run_key) ? (uint32_t)counter_read(&merges->run_seats) : 0;
}

/* ---- Joining ---- */

static bool fits_columns(const struct group *group, const struct launch *launch) {
    const struct launch *first = &group->kernel->command->launch;
    if (launch->kernel != first->kernel || launch->array_count != group->column_count)
        return false;
    for (uint32_t i = 0; i < group->column_count; i++)
        if (launch->arrays[i].host.bytes != group->columns[i].rows.row_bytes ||
            launch->arrays[i].direction != group->columns[i].direction)
            return false;
    return true;
}

/* Neither the group nor the rider may come to wait for anything that it has nothing to do with. */
static bool awaits_the_same(const struct group *group, const struct dependencies *wanted) {
    struct timepoint kernel = node_timepoint(group->kernel);
    DEPENDENCIES_EACH(dependency, wanted)
        if (dependency->point.timeline != kernel.timeline &&
            !dependencies_imply(&group->awaited, dependency->point))
            return false;
    DEPENDENCIES_EACH(dependency, &group->awaited)
        if (!dependencies_imply(wanted, kernel) && !dependencies_imply(wanted, dependency->point))
            return false;
    return true;
}

static bool may_join(const struct operation *operation, const struct node *rider,
                     struct dependencies *wanted) {
    struct engine *engine = operation->engine;
    const struct group *group = engine->merges.open;
    const struct launch *launch = &rider->command->launch;
    return group && operation->merge_key == counter_read(&engine->merges.open_key) &&
           fits_columns(group, launch) && admission_has_room(&engine->admission, operation->load) &&
           leases_check(engine, rider, NULL) == CLPOOL_OK && arrays_are_free(engine, launch) &&
           order_find_buffer_uses(engine, rider->command, wanted) && awaits_the_same(group, wanted);
}

static void seat_array(struct engine *engine, struct column *column, uint32_t seat,
                       const struct host_array *host) {
    column->rows.rows[seat] = host->address;
    if (column->upload) {
        counter_add(&engine->totals.uploaded_bytes, host->bytes);
        if (!host->store)
            order_add_host_use(engine, column->upload, &column->reads[seat], host, HOST_READ);
    }
    if (column->download) {
        counter_add(&engine->totals.downloaded_bytes, host->bytes);
        order_add_host_use(engine, column->download, &column->writes[seat], host, HOST_WRITE_BY_HOST);
    }
}

static void take_seat(struct operation *operation, struct node *rider) {
    struct engine *engine = operation->engine;
    struct group *group = engine->merges.open;
    const struct launch *launch = &rider->command->launch;
    ASSERT(group->taken < group->seat_count && group->kernel->state == NODE_QUEUED);
    for (uint32_t i = 0; i < group->column_count; i++) {
        launch_set_memory(launch, launch->arrays[i].slot, group->columns[i].seats[group->taken]);
        seat_array(engine, &group->columns[i], group->taken, &launch->arrays[i].host);
    }
    group->taken++;
    *(group->last_rider ? &group->last_rider->next : &group->kernel->riders) = rider;
    group->last_rider = rider;
    node_advance(rider, NODE_BOUND);
    kernel_begin_launch(launch->kernel);
    operation->recording.first = NULL;
    operation_accept_as_rider(operation, group->last);
    order_record_references(engine, group->kernel, rider->command);
    counter_add(&engine->totals.merged_launches, 1);
}

static void try_to_join(struct operation *operation, struct node *rider) {
    struct engine *engine = operation->engine;
    struct dependencies wanted;
    dependencies_init(&wanted);
    engine_lock(engine);
    engine->now = clock_now();
    if (may_join(operation, rider, &wanted)) {
        const struct node *kernel = engine->merges.open->kernel;
        take_seat(operation, rider);
        note_in_run(engine, operation->merge_key);
        atomic_store_explicit(&engine->pace.submitted_at, engine->now, memory_order_relaxed);
        if (engine->merges.open->taken == engine->merges.open->seat_count) {
            merge_seal(engine);
            pace_submission(engine, kernel);
        }
    }
    engine_unlock(engine);
    dependencies_destroy(&wanted, engine->parts.scratch);
}

/* A launch that needs other commands, such as copies of its views, does not ride. */
static clpool_status try_to_ride(struct operation *operation) {
    struct recording *recording = &operation->recording;
    TRY(fit_operation(operation));
    if (recording->first != recording->launch || recording->launch->next)
        return CLPOOL_OK;
    bind_kernel(operation->engine, recording->launch);
    try_to_join(operation, node_of_command(recording->launch));
    return CLPOOL_OK;
}

/* If memory is short, the launch does without. */
static struct group *group_create(struct scratch *scratch, uint32_t column_count, uint32_t seat_count) {
    struct group *group = scratch_take(scratch, sizeof *group + column_count * sizeof(struct column));
    if (!group)
        return NULL;
    *group = (struct group){.seat_count = seat_count, .taken = 1, .column_count = column_count};
    dependencies_init(&group->awaited);
    return group;
}

clpool_status merge_try_to_join(struct operation *operation) {
    struct engine *engine = operation->engine;
    struct launch *launch = &operation->recording.launch->launch;
    uint64_t key = operation->merge_key = key_of(operation, launch);
    bool may_ride = key && key == counter_read(&engine->merges.open_key);
    uint32_t seat_count = key ? seats_for(engine, key) : 0;
    if (!may_ride && seat_count < 2)
        return CLPOOL_OK;
    TRY(make_sources_private(operation, launch));
    if (may_ride)
        TRY(try_to_ride(operation));
    if (operation->state != OPERATION_ACCEPTED && seat_count >= 2 && !operation->recording.temporaries)
        operation->group = group_create(engine->parts.scratch, launch->array_count, seat_count);
    return CLPOOL_OK;
}

/* ---- Making the seats ---- */

/* Blocks keep their sub-buffers, so those of one size are always cut alike. */
static uint64_t stride_of(const struct engine *engine, const struct array_argument *array) {
    return larger((uint64_t)1 << bit_length(array->host.bytes - 1),
                  engine->parts.device->info.alignment_bytes);
}

static bool has_ample_room(const struct engine *engine, const struct launch *launch) {
    const struct block_cache *cache = engine->parts.cache;
    uint64_t bytes = 0;
    ARRAYS_EACH(array, launch)
        bytes += SEATS * stride_of(engine, array);
    spin_lock(cache->lock);
    bool has_room = !cache->is_barred && cache->accounts.live + LEAST_SPARE_GROUPS * bytes <= cache->budget;
    spin_unlock(cache->lock);
    return has_room;
}

static void size_temporaries(const struct engine *engine, const struct launch *launch, bool has_seats) {
    ARRAYS_EACH(array, launch) {
        struct temporary *temporary = CONTAINER_OF(array->buffer, struct temporary, buffer);
        ASSERT(!temporary->buffer.block);
        temporary->buffer.bytes = temporary->request.bytes =
            has_seats ? SEATS * stride_of(engine, array) : array->host.bytes;
        temporary->request.is_whole = temporary->request.is_snug = has_seats;
    }
}

/* Seats are never worth a wait or a refusal. */
static bool take_large_temporaries(struct operation *operation, const struct launch *launch) {
    struct engine *engine = operation->engine;
    struct recording quiet = operation->recording;
    quiet.error = NULL;
    size_temporaries(engine, launch, true);
    if (reclaim_for_recording(engine, operation->held, &quiet, CLPOOL_NO_WAIT) == CLPOOL_OK)
        return true;
    bind_release_temporaries(operation);
    size_temporaries(engine, launch, false);
    return false;
}

/* The commands stand for the whole group from now on. */
static void widen_to_all_seats(const struct recording *recording) {
    for (struct command *command = recording->first; command; command = command->next)
        for (uint32_t i = 0; i < command->reference_count; i++) {
            struct reference *reference = &command->references[i];
            if (resource_is_on_device(reference->resource) && reference->resource.buffer->is_temporary)
                reference->bytes = reference->resource.buffer->bytes;
        }
}

/* A block may refuse a sub-buffer for the sake of those that it has. The group then has fewer seats. */
static clpool_status cut_seats(struct operation *operation, struct column *column,
                               const struct array_argument *array) {
    struct engine *engine = operation->engine;
    struct group *group = operation->group;
    uint64_t stride = stride_of(engine, array);
    column->rows = (struct row_list){array->host.bytes, stride, {array->host.address}};
    column->direction = array->direction;
    column->block = array->buffer->block;
    for (uint32_t seat = 0; seat < group->seat_count; seat++) {
        TRY(sub_buffer_for_view(engine->parts.cache, array->buffer->block, seat * stride, stride,
                                &column->seats[seat], operation->recording.error));
        if (!column->seats[seat])
            group->seat_count = seat;
    }
    return CLPOOL_OK;
}

static void give_up_group(struct operation *operation) {
    merge_destroy_group(operation->engine, operation->group);
    operation->group = NULL;
}

clpool_status merge_make_seats(struct operation *operation) {
    const struct launch *launch = &operation->recording.launch->launch;
    if (!has_ample_room(operation->engine, launch) || !take_large_temporaries(operation, launch)) {
        give_up_group(operation);
        return CLPOOL_OK;
    }
    widen_to_all_seats(&operation->recording);
    TRY(fit_operation(operation));
    for (uint32_t i = 0; i < launch->array_count; i++)
        TRY(cut_seats(operation, &operation->group->columns[i], &launch->arrays[i]));
    return CLPOOL_OK;
}

/* ---- Opening and sealing ---- */

static bool has_ring(struct engine *engine, const struct node *node) {
    return node_has_route(node, ROUTE_OPEN) &&
           counter_read(&chunks_channel_of(&engine->chunks, node)->ring.capacity) > 0;
}

/* Returns false unless the operation is only the uploads, the kernel and the downloads, all in the arrays'
 * order, and the rings can take them. */
static bool find_nodes(const struct operation *operation, struct group *group) {
    struct node *node = operation->first;
    for (uint32_t way = CLPOOL_READ; way <= CLPOOL_WRITE; way++) {
        for (struct column *column = group->columns; column < group->columns + group->column_count;
             column++) {
            struct node *transfer = column->direction & way ? node : NULL;
            if (transfer && !has_ring(operation->engine, transfer))
                return false;
            *(way == CLPOOL_READ ? &column->upload : &column->download) = transfer;
            node = transfer ? node->next : node;
        }
        if (way == CLPOOL_READ) {
            ASSERT(node); /* A kernel is no transfer, so the walk has not passed it. */
            if (node->command->kind != COMMAND_KERNEL)
                return false;
            group->kernel = node;
            node = node->next;
        }
    }
    return !node;
}

void merge_before_accepting(struct operation *operation) {
    ASSERT_HELD(RANK_ENGINE);
    struct engine *engine = operation->engine;
    struct group *group = operation->group;
    if (!operation->is_move)
        note_in_run(engine, operation->merge_key);
    if (!group)
        return;
    const struct command *kernel = operation->recording.launch;
    if (group->seat_count < 2 || !find_nodes(operation, group) || !arrays_are_free(engine, &kernel->launch) ||
        !order_find_buffer_uses(engine, kernel, &group->awaited)) {
        give_up_group(operation);
        return;
    }
    for (uint32_t i = 0; i < group->column_count; i++) {
        ASSERT(group->columns[i].block == kernel->launch.arrays[i].buffer->block);
        launch_set_memory(&kernel->launch, kernel->launch.arrays[i].slot, group->columns[i].seats[0]);
    }
    for (struct node *node = operation->first; node; node = node->next)
        node->is_merged = true;
}

void merge_after_accepting(struct operation *operation) {
    struct engine *engine = operation->engine;
    struct group *group = operation->group;
    ASSERT(group && !engine->merges.open);
    operation->group = NULL;
    group->last = operation->last;
    group->last->group = engine->merges.open = group;
    atomic_store_explicit(&engine->merges.open_key, operation->merge_key, memory_order_relaxed);
    /* A rider must not be caught behind a gate, nor be deferred with its slabs unmarked. */
    if (engine_has_failed(engine) || timepoint_is_gated(node_timepoint(group->last)) ||
        group->kernel->stream->last_deferred >= group->kernel->value)
        merge_seal(engine);
}

bool merge_holds(const struct engine *engine, const struct node *node) {
    return engine->merges.open && engine->merges.open->kernel == node;
}

static void seal_transfer(struct engine *engine, struct node *node, const struct row_list *rows,
                          uint32_t count) {
    if (!node)
        return;
    node->transfer->rows = rows;
    node->command->copy.box = box_of_bytes((count - 1) * rows->stride + rows->row_bytes);
    route_choose(engine, node);
    ASSERT(node_has_route(node, ROUTE_RING) || engine_has_failed(engine));
}

void merge_seal(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    struct group *group = engine->merges.open;
    engine->merges.open = NULL;
    atomic_store_explicit(&engine->merges.open_key, 0, memory_order_relaxed);
    for (struct column *column = group->columns; column < group->columns + group->column_count; column++) {
        seal_transfer(engine, column->upload, &column->rows, group->taken);
        seal_transfer(engine, column->download, &column->rows, group->taken);
    }
}

void merge_seal_after_pause(struct engine *engine) {
    uint64_t pause = engine->routes.forced == CLPOOL_TRANSFER_MERGED ? FORCED_ROUTE_PATIENCE : BURST_GAP;
    if (engine->now >= counter_read(&engine->pace.submitted_at) + pause)
        merge_seal(engine);
}
