#include "lib/pool/pool.h"

#include "lib/base/host_alloc.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <inttypes.h>

static void destroy(struct pool *pool) {
    programs_destroy(&pool->programs);
    scheduler_destroy(&pool->scheduler);
    staging_destroy(&pool->staging);
    heap_destroy(&pool->heap);
    mutex_destroy(&pool->closing);
    mutex_destroy(&pool->growth);
    domain_abandon(pool->domain);
    host_free(pool->label);
    host_free(pool);
}

static uint32_t default_workers(const clpool_config *config) {
    uint32_t cores = process_usable_cores();
    /* Staging needs cores for the caller, the pool's thread and the driver's, too. */
    if (config->transfer == CLPOOL_TRANSFER_STAGED)
        cores = cores > 8 ? cores - 2 : (uint32_t)larger(1, cores * 3 / 4);
    return (uint32_t)smaller(cores, 16);
}

static void fit_to_device(clpool_config *config, const clpool_device_info *device) {
    if (!config->budget)
        config->budget = device->memory_bytes / 10 * 9;
    if (config->transfer == CLPOOL_TRANSFER_AUTO)
        config->transfer = device->shares_host_memory ? CLPOOL_TRANSFER_DIRECT : CLPOOL_TRANSFER_STAGED;
    if (!config->workers)
        config->workers = default_workers(config);
}

/* Whatever it returns, `destroy` can follow. */
static clpool_status assemble(struct pool *pool, const clpool_config *config, clpool_error *error) {
    mutex_init(&pool->closing, RANK_CLOSE);
    mutex_init(&pool->growth, RANK_GROWTH);
    heap_init(&pool->heap, pool->domain, &pool->device, &pool->scheduler.timeline, &pool->growth, config);
    staging_init(&pool->staging, &pool->device, &pool->growth, config->staging_budget);
    clpool_status status = scheduler_init(&pool->scheduler, &pool->heap, &pool->staging, config, error);
    TRY(programs_init(&pool->programs, &pool->scheduler, config, error));
    TRY(status);
    if (config->label && !(pool->label = text_duplicate(config->label)))
        return FAIL_HOST_MEMORY(error, "a label");
    pool->pins = 1;
    if (!thread_start(&pool->keeper, "clpool", keeper_run, pool))
        return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY, "the system will not start the pool's thread");
    return CLPOOL_OK;
}

clpool_status pool_open(clpool_config *config, struct pool **opened, clpool_error *error) {
    struct pool *pool = host_alloc(sizeof *pool);
    if (!pool)
        return FAIL_HOST_MEMORY(error, "a pool");
    clpool_status status = device_open(&pool->device, config, error);
    if (status == CLPOOL_OK && !(pool->domain = domain_claim()))
        status = FAIL_HOST_MEMORY(error, "a pool");
    if (status != CLPOOL_OK) {
        device_close(&pool->device);
        host_free(pool);
        return status;
    }
    fit_to_device(config, &pool->device.info);
    status = assemble(pool, config, error);
    if (status != CLPOOL_OK) {
        device_close(&pool->device);
        destroy(pool);
        return status;
    }
    spin_lock(&pool->domain->lock);
    pool->domain->owner = pool;
    spin_unlock(&pool->domain->lock);
    *opened = pool;
    return CLPOOL_OK;
}

void pool_unlock_and_reap(struct pool *pool) {
    struct domain *domain = pool->domain;
    bool is_unwanted = !domain->held && !pool->pins;
    bool is_over = is_unwanted && pool->state == POOL_CLOSED;
    bool concerns_keeper = is_unwanted || pool->duty == KEEPER_LINGER;
    if (is_over)
        domain->owner = NULL;
    else if (pool->state == POOL_DRAINING || pool->state == POOL_STOPPING)
        bell_ring(&pool->users_left);
    spin_unlock(&domain->lock);
    if (is_over)
        destroy(pool);
    else if (concerns_keeper)
        bell_ring(&domain->bell);
}

void pool_unpin(struct pool *pool) {
    spin_lock(&pool->domain->lock);
    pool->pins--;
    pool_unlock(pool);
}

/* Moves on to `state`, and waits for the calls that it would have kept out. */
static void bar_entry(struct pool *pool, enum pool_state state) {
    spin_lock(&pool->domain->lock);
    pool->state = state;
    while (pool->users || (state == POOL_STOPPING && pool->listeners)) {
        uint32_t seen = bell_peek(&pool->users_left);
        spin_unlock(&pool->domain->lock);
        bell_sleep(&pool->users_left, seen, NO_DEADLINE);
        spin_lock(&pool->domain->lock);
    }
    spin_unlock(&pool->domain->lock);
}

clpool_status pool_dismantle(struct pool *pool, clpool_error *error) {
    clpool_status status = pool->on_close ? pool->on_close(pool, error) : CLPOOL_OK;
    for (size_t i = 0; i < SAMPLER_MODES; i++)
        if (pool->samplers[i])
            sampler_release(pool->samplers[i]);
    programs_close(&pool->programs);
    scheduler_close(&pool->scheduler);
    heap_close(&pool->heap, false);
    return status;
}

bool pool_free_remains(struct pool *pool) {
    spin_lock(&pool->domain->lock);
    struct step *ends = pool->late_ends;
    pool->late_ends = NULL;
    spin_unlock(&pool->domain->lock);
    for (struct step *next; ends; ends = next) {
        next = ends->next;
        step_abandon(&pool->scheduler, ends);
    }
    bool has_checkouts = atomic_load(&pool->scheduler.checkouts) > 0;
    if (!has_checkouts)
        heap_close(&pool->heap, true);
    staging_trim(&pool->staging);
    if (has_checkouts || counter_read(&pool->staging.reserved))
        return false;
    device_close(&pool->device);
    return true;
}

static clpool_status close_once(struct pool *pool, clpool_error *error) {
    bar_entry(pool, POOL_DRAINING);
    wait_for_all_work(&pool->scheduler, NO_DEADLINE, NULL);
    bar_entry(pool, POOL_STOPPING);
    wait_for_rest(&pool->scheduler);
    clpool_status status = pool_dismantle(pool, error);
    bool lingers = !pool_free_remains(pool);
    spin_lock(&pool->domain->lock);
    pool->state = POOL_CLOSED;
    pool->duty = lingers ? KEEPER_LINGER : KEEPER_STOP;
    pool->pins += lingers;
    spin_unlock(&pool->domain->lock);
    bell_ring(&pool->domain->bell);
    if (lingers)
        pthread_detach(pool->keeper);
    else
        pthread_join(pool->keeper, NULL);
    tokens_close(&pool->scheduler.tokens);
    return status;
}

clpool_status pool_close(struct pool *pool, clpool_error *error) {
    if (serve_is_this_thread(&pool->scheduler))
        return FAIL(error, CLPOOL_ERROR_DEADLOCK, "a release function may not close its own pool");
    mutex_lock(&pool->closing);
    /* Only a close changes the state while there is a pin. */
    clpool_status status = pool->state == POOL_OPEN ? close_once(pool, error) : CLPOOL_OK;
    mutex_unlock(&pool->closing);
    TRY(scheduler_health(&pool->scheduler, error));
    return status;
}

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
    mutex_lock(&pool->growth);
    clpool_status status = *kept ? CLPOOL_OK : sampler_create(&pool->device, mode, kept, error);
    *sampler = *kept;
    mutex_unlock(&pool->growth);
    return status;
}

void pool_trim(struct pool *pool, uint64_t keep_bytes) {
    /* What has ended on the device is idle, whether or not anyone has looked yet. */
    scheduler_lock(&pool->scheduler);
    scheduler_catch_up(&pool->scheduler);
    scheduler_unlock(&pool->scheduler);
    heap_trim(&pool->heap, keep_bytes);
    staging_trim(&pool->staging);
    if (keep_bytes == 0)
        scheduler_trim(&pool->scheduler);
}
