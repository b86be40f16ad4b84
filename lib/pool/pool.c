#include "lib/pool/pool.h"

#include "lib/base/clock.h"
#include "lib/base/cores.h"
#include "lib/base/host_alloc.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/exec/give_back.h"
#include "lib/exec/lease.h"
#include "lib/exec/progress.h"
#include "lib/exec/registration.h"
#include "lib/exec/token.h"
#include "lib/exec/wait.h"
#include "lib/memory/age.h"
#include "lib/pool/allocation_trace.h"
#include "lib/pool/leaks.h"
#include "lib/pool/trace.h"

#include <inttypes.h>

static void destroy(struct pool *pool) {
    ASSERT(!pool->device.context && !atomic_load(&pool->trace));
    programs_destroy(&pool->programs);
    if (pool->engine)
        engine_destroy(pool->engine);
    staging_destroy(&pool->staging);
    staging_destroy(&pool->store);
    buffers_destroy(&pool->buffers);
    block_cache_destroy(&pool->cache);
    scratch_destroy(&pool->scratch);
    mutex_destroy(&pool->close_lock);
    mutex_destroy(&pool->sampler_lock);
    anchor_abandon(pool->anchor);
    host_free(pool->label);
    host_free(pool);
}

/* ---- Opening ---- */

static uint32_t default_workers(uint32_t transfer) {
    uint32_t cores = cores_usable();
    /* Staging needs cores for the caller, the pool's thread and the driver's, too. */
    if (transfer != CLPOOL_TRANSFER_DIRECT && transfer != CLPOOL_TRANSFER_WRAPPED)
        cores = cores > 8 ? cores - 2 : (uint32_t)larger(1, cores * 3 / 4);
    return (uint32_t)smaller(cores, 16);
}

static void fit_to_device(struct settings *settings, const struct device *device) {
    clpool_config *config = &settings->config;
    if (!config->budget)
        config->budget = settings_percent_of(settings->budget_percent, device->info.memory_bytes);
    if (!config->workers)
        config->workers = default_workers(device_transfer_in_use(device, config->transfer));
}

static clpool_status create_engine(struct pool *pool, const clpool_config *config, clpool_error *error) {
    struct engine_parts parts = {.device = &pool->device,
                                 .cache = &pool->cache,
                                 .buffers = &pool->buffers,
                                 .staging = &pool->staging,
                                 .store = &pool->store,
                                 .scratch = &pool->scratch,
                                 .activity = &pool->activity,
                                 .shard = &pool->anchor->shard,
                                 .pool_lock = &pool->anchor->lock,
                                 .wake = &pool->anchor->wake,
                                 .advanced = &pool->anchor->advanced,
                                 .timing = config->trace ? &pool->timing : NULL};
    return engine_create(&parts, config, &pool->engine, error);
}

static clpool_status start_traces(struct pool *pool, const struct settings *settings, clpool_error *error) {
    const clpool_config *config = &settings->config;
    struct trace *trace = NULL;
    struct allocation_trace *allocations = NULL;
    if (config->trace)
        TRY(trace_start(&pool->timing, pool->label ? pool->label : pool->device.info.name, config->trace,
                        settings->trace_is_variable, &trace, error));
    atomic_store(&pool->trace, trace);
    if (config->allocation_trace)
        TRY(allocation_trace_start(&pool->buffers.log, &pool->anchor->lock, config->allocation_trace,
                                   settings->allocation_trace_is_variable, &allocations, error));
    atomic_store(&pool->allocation_trace, allocations);
    return CLPOOL_OK;
}

static uint64_t tick_length_for(uint64_t delay_ms) {
    uint64_t delay = saturating_multiply(delay_ms, MILLISECOND);
    return delay == UINT64_MAX ? NO_DEADLINE : delay / AGE_TICKS;
}

/* Whatever this returns, `destroy` can follow once the trace is finished and the device closed. */
static clpool_status assemble(struct pool *pool, const struct settings *settings, clpool_error *error) {
    const clpool_config *config = &settings->config;
    pool->debug = config->debug;
    pool->transfer = device_transfer_in_use(&pool->device, config->transfer);
    pool->tick_length = tick_length_for(config->trim_delay_ms);
    mutex_init(&pool->close_lock, RANK_CLOSE);
    mutex_init(&pool->sampler_lock, RANK_GROWTH);
    scratch_init(&pool->scratch);
    timing_log_init(&pool->timing, &pool->scratch);
    block_cache_init(&pool->cache, &pool->anchor->lock, &pool->anchor->wake, &pool->device, &pool->activity,
                     config);
    buffers_init(&pool->buffers, &pool->cache, config);
    staging_init(&pool->staging, &pool->device, &pool->scratch, config->staging_budget);
    staging_init(&pool->store, &pool->device, &pool->scratch, config->spill_budget);
    TRY(programs_init(&pool->programs, &pool->device, config, error));
    TRY(create_engine(pool, config, error));
    if (config->label && !(pool->label = text_duplicate(config->label)))
        return FAIL_HOST_MEMORY(error, "a label");
    TRY(start_traces(pool, settings, error));
    pool->references = 1;
    if (!thread_start(&pool->progress_thread, "clpool", progress_thread_run, pool))
        return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY, "the system will not start the pool's thread");
    return CLPOOL_OK;
}

clpool_status pool_open(struct settings *settings, struct pool **opened, clpool_error *error) {
    struct pool *pool = host_alloc(sizeof *pool);
    if (!pool)
        return FAIL_HOST_MEMORY(error, "a pool");
    clpool_status status = device_open(&pool->device, &settings->config, error);
    if (status == CLPOOL_OK && !(pool->anchor = anchor_claim()))
        status = FAIL(error, CLPOOL_ERROR_LIMIT, "the process has reached the limit of %d pools", MOST_POOLS);
    if (status != CLPOOL_OK) {
        device_close(&pool->device);
        host_free(pool);
        return status;
    }
    fit_to_device(settings, &pool->device);
    status = assemble(pool, settings, error);
    if (status != CLPOOL_OK) {
        pool_finish_traces(pool, NULL);
        device_close(&pool->device);
        destroy(pool);
        return status;
    }
    pool_lock(pool);
    *opened = pool->anchor->pool = pool;
    pool_unlock(pool);
    return CLPOOL_OK;
}

/* ---- The end ---- */

void pool_unlock_and_reap_slowly(struct pool *pool) {
    ASSERT_HELD(RANK_POOL);
    struct anchor *anchor = pool->anchor;
    bool is_unwanted = !anchor->shard.live_count && !pool->references;
    bool is_over = is_unwanted && pool->state == POOL_CLOSED;
    bool concerns_thread = is_unwanted || pool->duty == THREAD_LINGER;
    if (is_over)
        anchor->pool = NULL;
    else if (pool->state == POOL_DRAINING || pool->state == POOL_STOPPING)
        event_count_signal(&pool->call_left);
    spin_unlock(&anchor->lock);
    if (is_over)
        destroy(pool);
    else if (concerns_thread)
        event_count_signal(&anchor->wake);
}

void pool_release(struct pool *pool) {
    pool_lock(pool);
    ASSERT(pool->references > 0);
    pool->references--;
    pool_unlock_and_reap(pool);
}

/* Moves on to `state`, and waits for the calls that this would have kept out. */
static void bar_entry(struct pool *pool, enum pool_state state) {
    pool_lock(pool);
    ASSERT(state == pool->state + 1);
    pool->state = state;
    while (pool->device_references || (state == POOL_STOPPING && pool->thread_references)) {
        uint32_t seen = event_count_read(&pool->call_left);
        pool_unlock(pool);
        event_count_sleep(&pool->call_left, seen, NO_DEADLINE);
        pool_lock(pool);
    }
    pool_unlock(pool);
}

clpool_status pool_finish_traces(struct pool *pool, clpool_error *error) {
    struct trace *trace = atomic_exchange(&pool->trace, NULL);
    struct allocation_trace *allocations = atomic_exchange(&pool->allocation_trace, NULL);
    clpool_status first = trace ? trace_finish(trace, engine_read_levels(pool->engine), error) : CLPOOL_OK;
    clpool_status second =
        allocations ? allocation_trace_finish(allocations, first == CLPOOL_OK ? error : NULL) : CLPOOL_OK;
    return first == CLPOOL_OK ? second : first;
}

clpool_status pool_dismantle(struct pool *pool, clpool_error *error) {
    if (pool->debug & CLPOOL_DEBUG_LEAKS)
        leaks_print(pool, false, "close");
    clpool_status status = pool_finish_traces(pool, error);
    for (size_t i = 0; i < SAMPLER_MODES; i++)
        if (pool->samplers[i])
            sampler_release(pool->samplers[i]);
    programs_close(&pool->programs);
    engine_close(pool->engine);
    buffers_close(&pool->buffers);
    staging_trim(&pool->store);
    block_cache_close(&pool->cache, false);
    return status;
}

bool pool_free_remains(struct pool *pool) {
    leases_abandon_late(pool->engine);
    bool has_leases = leases_count(pool->engine) > 0;
    if (!has_leases)
        block_cache_close(&pool->cache, true);
    staging_trim(&pool->staging);
    if (has_leases || counter_read(&pool->staging.reserved))
        return false;
    engine_release_queues(pool->engine);
    device_close(&pool->device);
    return true;
}

static clpool_status close_once(struct pool *pool, clpool_error *error) {
    bar_entry(pool, POOL_DRAINING);
    registrations_release_all(pool->engine);
    wait_for_all_work(pool->engine, NO_DEADLINE, NULL);
    bar_entry(pool, POOL_STOPPING);
    wait_for_rest(pool->engine);
    clpool_status status = pool_dismantle(pool, error);
    bool lingers = !pool_free_remains(pool);
    pool_lock(pool);
    pool->state = POOL_CLOSED;
    pool->duty = lingers ? THREAD_LINGER : THREAD_STOP;
    pool->references += lingers;
    pool_unlock(pool);
    event_count_signal(&pool->anchor->wake);
    if (lingers)
        pthread_detach(pool->progress_thread);
    else
        pthread_join(pool->progress_thread, NULL);
    tokens_close(pool->engine);
    return status;
}

clpool_status pool_close(struct pool *pool, clpool_error *error) {
    if (progress_is_driving(pool->engine))
        return FAIL(error, CLPOOL_ERROR_DEADLOCK, "a release function may not close its own pool");
    if (!progress_allows_waiting(0) &&
        (!wait_is_at_rest(pool->engine) || registrations_are_in_use(pool->engine)))
        return FAIL(error, CLPOOL_ERROR_DEADLOCK,
                    "a release function may not close a pool that has work in flight");
    mutex_lock(&pool->close_lock);
    /* Only a close changes the state while there is a reference. */
    clpool_status status = pool->state == POOL_OPEN ? close_once(pool, error) : CLPOOL_OK;
    mutex_unlock(&pool->close_lock);
    TRY(engine_health(pool->engine, error));
    return status;
}

/* ---- An open pool ---- */

clpool_status pool_sampler(struct pool *pool, const clpool_sampler_mode *mode, cl_sampler *sampler,
                           clpool_error *error) {
    if (mode->normalized_coordinates > 1 || mode->addressing > CLPOOL_ADDRESS_MIRRORED_REPEAT ||
        mode->filter > CLPOOL_FILTER_LINEAR)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "no sampler has `normalized_coordinates` %" PRIu32 ", `addressing` %" PRIu32
                    " and `filter` %" PRIu32,
                    mode->normalized_coordinates, mode->addressing, mode->filter);
    if (mode->addressing >= CLPOOL_ADDRESS_REPEAT && !mode->normalized_coordinates)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "a sampler that repeats needs `normalized_coordinates`");
    cl_sampler *kept =
        &pool->samplers[mode->addressing * 4 + mode->filter * 2 + mode->normalized_coordinates];
    mutex_lock(&pool->sampler_lock);
    clpool_status status = *kept ? CLPOOL_OK : sampler_create(&pool->device, mode, kept, error);
    *sampler = *kept;
    mutex_unlock(&pool->sampler_lock);
    return status;
}

void pool_trim(struct pool *pool, uint64_t keep_bytes) {
    /* What has ended on the device is idle, whether or not anyone has looked yet. */
    engine_poll_now(pool->engine);
    give_back_until(pool->engine, keep_bytes);
    staging_trim(&pool->store);
    staging_trim(&pool->staging);
    if (keep_bytes == 0)
        engine_trim(pool->engine);
}
