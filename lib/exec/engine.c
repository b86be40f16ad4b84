#include "lib/base/cores.h"
#include "lib/base/host_alloc.h"
#include "lib/base/text.h"
#include "lib/exec/state.h"

clpool_status engine_create(const struct engine_parts *parts, const clpool_config *config,
                            struct engine **made, clpool_error *error) {
    struct engine *engine = *made = host_alloc(sizeof *engine);
    if (!engine)
        return FAIL_HOST_MEMORY(error, "a pool");
    const clpool_device_info *device = &parts->device->info;
    engine->parts = *parts;
    engine->debug = config->debug;
    engine->times_work = config->timing;
    engine->compute_streams = config->compute_streams;
    /* A CPU device needs every core for itself. */
    engine->may_spin = device->kind != CLPOOL_DEVICE_CPU && cores_usable() >= 4;

    uint64_t ring_bytes = smaller(config->ring_bytes, device->max_buffer_bytes);
    mutex_init(&engine->lock, RANK_ENGINE);
    copier_init(&engine->copier, config->workers, engine->may_spin);
    ring_init(&engine->source_ring, ring_bytes);
    chunks_init(&engine->chunks, ring_bytes, config->workers);
    routes_init(engine, config->transfer);
    registry_init(&engine->registry, config->registered_budget);
    streams_init(&engine->streams);
    admission_init(&engine->admission, config);
    list_init(&engine->device_line);
    list_init(&engine->staging_line);
    TRY(retirement_init(&engine->retirement, error));
    engine->bounce_store = bounce_store_create();
    return engine->bounce_store ? CLPOOL_OK : FAIL_HOST_MEMORY(error, "a pool");
}

/* ---- The rings and the bounce buffers ---- */

static struct ring *ring_at(struct engine *engine, size_t index) {
    return engine->routes.pinner.rings[index];
}

static uint64_t ring_bytes_of(const struct engine *engine) {
    return counter_read(&engine->source_ring.pinned_bytes) +
           counter_read(&engine->chunks.up.ring.pinned_bytes) +
           counter_read(&engine->chunks.down.ring.pinned_bytes);
}

/* Unpins the rings whose bits are set, unless work is in flight. Unpinning may stall until the device is
 * idle, so it is done with no lock held. */
static void unpin_rings(struct engine *engine, uint32_t chosen) {
    struct pinned slabs[RINGS * RING_SIZES];
    size_t count = 0;
    engine_lock(engine);
    /* An operation counts as in flight before it touches a ring. The end of a lease that was merely released
     * is no operation, but its nodes touch one only once they are queued. */
    bool is_unused =
        counter_read(&engine->admission.in_flight) == 0 && activity_is_idle(engine->parts.activity);
    for (size_t i = 0; i < RINGS && is_unused; i++)
        if (chosen >> i & 1)
            count += ring_take_slabs(ring_at(engine, i), slabs + count);
    engine_unlock(engine);
    for (size_t i = 0; i < count; i++)
        pinned_release(engine->parts.device, &slabs[i]);
}

void engine_trim(struct engine *engine) {
    unpin_rings(engine, (1U << RINGS) - 1);
    bounce_store_trim(engine->bounce_store);
}

bool engine_has_cache(const struct engine *engine) {
    return ring_bytes_of(engine) > 0 || bounce_store_bytes(engine->bounce_store) > 0;
}

void engine_age(struct engine *engine, bool may_unpin) {
    uint32_t aged = 0;
    for (size_t i = 0; i < RINGS; i++) {
        struct ring *ring = ring_at(engine, i);
        if (age_tick(&ring->age) && counter_read(&ring->pinned_bytes) > 0)
            aged |= 1U << i;
    }
    if (aged && may_unpin)
        unpin_rings(engine, aged);
    bounce_store_age(engine->bounce_store);
}

struct bounce_store *engine_bounce_store(const struct engine *engine) {
    return engine->bounce_store;
}

/* ---- The end ---- */

void engine_close(struct engine *engine) {
    ASSERT(activity_is_idle(engine->parts.activity) && counter_read(&engine->admission.in_flight) == 0);
    ASSERT(!counter_read(&engine->registry.bytes));
    copier_stop(&engine->copier);
    pinner_stop(&engine->routes.pinner);
    engine_trim(engine);
}

void engine_release_queues(struct engine *engine) {
    engine_lock(engine);
    completion_release_spent(&engine->completion);
    streams_release_queues(&engine->streams);
    engine_unlock(engine);
}

void engine_destroy(struct engine *engine) {
    retirement_destroy(engine);
    streams_destroy(&engine->streams);
    copier_destroy(&engine->copier);
    for (size_t i = 0; i < RINGS; i++)
        ring_destroy(ring_at(engine, i));
    if (engine->bounce_store)
        bounce_store_release(engine->bounce_store);
    mutex_destroy(&engine->lock);
    host_free(engine);
}

/* ---- Failure ---- */

clpool_status engine_health(const struct engine *engine, clpool_error *error) {
    return engine_has_failed(engine) ? error_repeat(error, &engine->cause) : CLPOOL_OK;
}

/* The cause has been written, and is made known here. */
static void publish_failure(struct engine *engine) {
    error_prefix(&engine->cause, -1, "the pool has failed: ");
    engine->completion.alive_at = clock_now();
    atomic_store_explicit(&engine->parts.activity->failure, engine->cause.status, memory_order_release);
    for (struct stream *stream = engine->streams.newest; stream; stream = stream->older)
        atomic_store(&stream->succeeded, timeline_completed(&stream->timeline));
    engine_release_holds(engine);
    event_count_signal(engine->parts.advanced);
    event_count_signal(engine->parts.wake);
}

void engine_fail(struct engine *engine, const clpool_error *cause) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(cause->status != CLPOOL_OK);
    if (engine_has_failed(engine))
        return;
    engine->cause = *cause;
    publish_failure(engine);
}

void engine_fail_call(struct engine *engine, cl_int code, const char *what) {
    ASSERT_HELD(RANK_ENGINE);
    if (engine_has_failed(engine))
        return;
    driver_record(&engine->cause, CLPOOL_ERROR_FAILED, code, what);
    publish_failure(engine);
}

void engine_fail_node(struct engine *engine, const struct node *node, cl_int code) {
    char name[NODE_NAME_BYTES];
    char what[NODE_NAME_BYTES + 48];
    struct text text = text_into(what, sizeof what);
    node_name(node, name);
    text_add(&text, "the %s%s%s", command_kind_name(node->command->kind), *name ? " " : "", name);
    engine_fail_call(engine, code, what);
}

/* ---- Polling ---- */

void engine_release_holds(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    if (RARELY(engine->merges.open))
        merge_seal(engine);
    if (routes_are_open(&engine->routes))
        routes_decide(engine, true);
}

bool engine_poll(struct engine *engine, enum poll_mode mode) {
    ASSERT_HELD(RANK_ENGINE);
    engine->now = clock_now();
    if (RARELY(leases_have_deferred(&engine->leases)))
        leases_adopt_deferred(engine);
    if (engine->pace.in_driver)
        return false;
    if (RARELY(engine->merges.open))
        merge_seal_after_pause(engine);
    bool advanced = completion_poll(engine, mode);
    advanced |= issue_ready_nodes(engine);
    pace_flush(engine, false);
    if (advanced)
        waiters_note_advance(engine);
    return advanced;
}

bool engine_collect(struct engine *engine) {
    bool advanced = !engine->pace.in_driver && completion_poll(engine, POLL_BRIEFLY);
    if (advanced)
        waiters_note_advance(engine);
    return advanced;
}

void engine_poll_in_passing(struct engine *engine) {
    if (engine_poll(engine, POLL_FULLY))
        pace_wake_progress(engine);
}

void engine_poll_now(struct engine *engine) {
    engine_lock(engine);
    engine_poll_in_passing(engine);
    engine_unlock(engine);
}

/* ---- Statistics ---- */

struct memory_levels engine_read_levels(const struct engine *engine) {
    const struct engine_parts *parts = &engine->parts;
    spin_lock(parts->pool_lock);
    struct memory_levels levels = {parts->cache->accounts.live, accounts_cached(&parts->cache->accounts),
                                   counter_read(&parts->staging->live), ring_bytes_of(engine),
                                   parts->buffers->away_bytes};
    spin_unlock(parts->pool_lock);
    return levels;
}

void engine_read_stats(const struct engine *engine, clpool_stats *stats) {
    stats->workers = (uint32_t)counter_read(&engine->copier.started);
    stats->ring_bytes = ring_bytes_of(engine);
    stats->bounce_bytes = bounce_store_bytes(engine->bounce_store);
    stats->operations = counter_read(&engine->totals.operations);
    stats->operations_in_flight = counter_read(&engine->admission.in_flight);
    stats->uploaded_bytes = counter_read(&engine->totals.uploaded_bytes);
    stats->downloaded_bytes = counter_read(&engine->totals.downloaded_bytes);
    stats->moved_bytes = counter_read(&engine->totals.moved_bytes);
    stats->written_back_bytes = counter_read(&engine->totals.written_back_bytes);
    stats->fetched_bytes = counter_read(&engine->totals.fetched_bytes);
    stats->registered_budget = engine->registry.budget;
    stats->registered_bytes = counter_read(&engine->registry.bytes);
    stats->staged_bytes = counter_read(&engine->totals.staged_bytes);
    stats->pinned_bytes = counter_read(&engine->totals.pinned_bytes);
    stats->wrapped_bytes = counter_read(&engine->totals.wrapped_bytes);
    stats->merged_launches = counter_read(&engine->totals.merged_launches);
    stats->upload_ns = counter_read(&engine->totals.device_time[TIMED_UPLOAD]);
    stats->kernel_ns = counter_read(&engine->totals.device_time[TIMED_KERNEL]);
    stats->download_ns = counter_read(&engine->totals.device_time[TIMED_DOWNLOAD]);
    stats->copy_ns = counter_read(&engine->totals.device_time[TIMED_COPY]);
    stats->stalls = counter_read(&engine->totals.stalls);
    stats->streams = counter_read(&engine->streams.count);
}
