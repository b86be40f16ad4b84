/* Runs the model in rounds. A round has a seed of its own, from which it draws its pools' settings, the
 * driver that the layer poses as, its delays and every thread's program, so that a failing round can be run
 * again alone. */
#include "tests/layer/scratch.h"
#include "tests/model/model.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MOST_THREADS = 256,
    HANG_SECONDS = 180,
    ENOUGH_TO_SEE_EVERY_STEP = 5000,
    ENOUGH_ROUNDS_TO_COMPACT = 4
};

/* This is more than one stream for each of uploads, kernels and downloads. */
enum { SEVERAL_STREAMS = 4 };

static struct {
    uint64_t seed, operations, seconds, round, threads, pools, delay_us, bare;
} options = {.seed = 1, .operations = 15000, .round = 1250, .threads = 3, .pools = 2};

static const char usage[] =
    "usage: model_test [OPTION...]; CLPOOL_DEVICE chooses the device\n"
    "  --seed N        of the first round; each later round takes the next (1)\n"
    "  --operations N  in all (15000)\n"
    "  --seconds N     stop after this long, with fewer operations (no limit)\n"
    "  --round N       operations before the pools are closed and opened with new settings (1250)\n"
    "  --threads N     1 to 256 (3)\n"
    "  --pools N       1 to 8 (2)\n"
    "  --delay N       hold commands back for up to N microseconds, and vary the callbacks (0)\n"
    "  --bare          keep no record of OpenCL objects, whose lock could hide a race\n";

static time_t start;

static bool time_is_up(void) {
    return options.seconds > 0 && (uint64_t)(time(NULL) - start) >= options.seconds;
}

static struct step {
    const char *name;
    bool (*run)(struct world *world);
    uint64_t weight;
    _Atomic uint64_t done;
} steps[] = {
#define STEP(action, odds)                                                                                   \
    { .name = #action, .run = step_##action, .weight = (odds) }
    STEP(upload, 60),
    STEP(download, 60),
    STEP(copy, 30),
    STEP(copy_between_pools, 16),
    STEP(fill, 16),
    STEP(copy_rect, 30),
    STEP(copy_image, 24),
    STEP(fill_rect, 8),
    STEP(launch, 60),
    STEP(launch_on_image, 12),
    STEP(renew_buffer, 40),
    STEP(renew_image, 8),
    STEP(adopt, 2),
    STEP(settle_plain, 8),
    STEP(settle_pinned, 6),
    STEP(map, 4),
    STEP(lend, 6),
    STEP(lend_view, 6),
    STEP(mem, 12),
    STEP(wait, 4),
    STEP(trim, 1),
    STEP(reserve, 1),
    STEP(fill_budget, 2),
    STEP(hint, 6),
    STEP(launch_on_footprint, 16),
    STEP(launch_in_a_loop, 2),
    STEP(few_ranges, 8),
    STEP(many_ranges, 2),
    STEP(launch_in_a_burst, 8),
    STEP(launch_and_wait, 6),
    STEP(transfer_and_wait, 4),
    STEP(wait_in_a_loop, 1),
    STEP(launch_on_large_arrays, 1),
    STEP(pipeline, 1),
    STEP(register, 8),
    STEP(register_for_a_moment, 3),
};
enum { STEP_KINDS = sizeof steps / sizeof *steps };

static struct site sites[MOST_POOLS];
static clpool_device_info device = {.size = sizeof device}; /* As it is without a pose. */

/* What the rounds so far have had. */
static struct {
    uint64_t rounds;
    uint64_t rounds_as[LAYER_DRIVERS]; /* These go by the platform that the pools reported. */
    uint64_t most_streams;
    uint64_t moved_bytes, fetched_bytes, refusals, throttled;
    uint64_t spilling_pools, compacted_by_host; /* The second counts bytes, in pools that do not spill. */
    bool allowed_several_streams, had_deep_pool, had_roomy_pool, had_tight_pool, allowed_pipeline;
} coverage;

static struct step *any_step(struct world *world) {
    uint64_t total = 0;
    for (int index = 0; index < STEP_KINDS; index++)
        total += steps[index].weight;
    struct step *step = steps;
    for (uint64_t drawn = up_to(world, total - 1); drawn >= step->weight; step++)
        drawn -= step->weight;
    return step;
}

static uint64_t steps_done(void) {
    uint64_t total = 0;
    for (int index = 0; index < STEP_KINDS; index++)
        total += steps[index].done;
    return total;
}

static struct step *step_that_runs(bool (*run)(struct world *world)) {
    struct step *step = steps;
    while (step->run != run)
        step++;
    return step;
}

/* Only steps that were carried out count. */
static void take_step(struct world *world, struct step *step) {
    world->place.action = step->name;
    world->uses_images = strstr(step->name, "image") || step->run == step_fill_rect;
    world->has_temporaries =
        strstr(step->name, "launch") || strstr(step->name, "rect") || strstr(step->name, "ranges");
    if (step->run(world)) {
        atomic_fetch_add_explicit(&step->done, 1, memory_order_relaxed);
        world->place.step++;
    }
    world->awaits_job = false;
    MUST(clpool_pool_validate(world->here->site->pool, &world->error));
    if (one_in(world, 8))
        tokens_drain(world->here->site);
}

static void *thread_run(void *argument) {
    struct world *world = argument;
    for (uint32_t pool = 0; pool < world->pool_count; pool++) {
        world->here = &world->estates[pool];
        estate_open(world, &sites[pool]);
        estate_furnish(world);
    }
    while (world->place.step * options.threads < options.round && !time_is_up()) {
        world->here = &world->estates[up_to(world, world->pool_count - 1)];
        take_step(world, any_step(world));
    }
    world->place.action = "the last checks";
    for (uint32_t pool = 0; pool < world->pool_count; pool++) {
        world->here = &world->estates[pool];
        estate_close(world);
    }
    return NULL;
}

/* Some routes are only for the first work of a pool that has one submitter, or need a burst that nobody
 * interrupts, and only a lone thread knows how much of a budget is left. So the thread that opened the pool
 * begins alone. It registers nothing, so whatever it moves from pinned memory was pinned for the call. */
static void site_begin_alone(struct world *leader, struct site *site) {
    enum { WAITS = 8, WAITS_PER_BURST = 2 };
    struct world *world =
        &(struct world){.random = random_next(&leader->random), .pool_count = 1, .place = leader->place};
    world->here = world->estates;
    estate_open(world, site);
    MUST(clpool_pool_finish(site->pool, CLPOOL_FOREVER, &world->error));
    world->awaits_job = true;
    take_step(world, step_that_runs(step_launch_on_large_arrays));
    estate_furnish(world);
    for (int index = 1; index <= WAITS; index++) {
        MUST(clpool_pool_finish(site->pool, CLPOOL_FOREVER, &world->error));
        take_step(world, step_that_runs(one_in(world, 2) ? step_launch_and_wait : step_transfer_and_wait));
        take_step(world,
                  step_that_runs(index % WAITS_PER_BURST ? step_launch_in_a_loop : step_launch_in_a_burst));
    }
    MUST(clpool_pool_finish(site->pool, CLPOOL_FOREVER, &world->error));
    take_step(world, step_that_runs(step_wait_in_a_loop));
    take_step(world, step_that_runs(step_pipeline));
    take_step(world, step_that_runs(step_fill_budget));
    estate_close(world);
    estate_free(world);
    MUST(clpool_pool_stats(site->pool, &site->first_stats, &world->error));
}

static void thread_join(pthread_t thread, const struct place *place) {
    for (;;) {
        uint64_t before = steps_done();
        struct timespec deadline = {.tv_sec = time(NULL) + HANG_SECONDS};
        if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
            return;
        if (steps_done() == before)
            mismatch(place, "no thread has made progress for %d seconds", HANG_SECONDS);
    }
}

static void threads_run(struct world *leader, struct world *worlds) {
    pthread_t threads[MOST_THREADS];
    uint32_t started = 0;
    for (; started < options.threads; started++) {
        worlds[started] = (struct world){.random = random_next(&leader->random),
                                         .pool_count = (uint32_t)options.pools,
                                         .place = leader->place};
        worlds[started].place.thread = started;
        if (pthread_create(&threads[started], NULL, thread_run, &worlds[started]) != 0)
            mismatch(&leader->place, "cannot start a thread");
    }
    while (started-- > 0)
        thread_join(threads[started], &worlds[started].place);
}

static void worlds_free(struct world *worlds) {
    for (struct world *world = worlds; world < worlds + options.threads; world++)
        for (world->here = world->estates; world->here < world->estates + world->pool_count; world->here++)
            estate_free(world);
    free(worlds);
}

static void expect_nothing_left(struct world *world) {
    MUST(clpool_leak_check(NULL, 0, NULL, &world->error));
    if (tokens_outstanding() > 0)
        mismatch(&world->place, "%" PRIu64 " tokens never returned", tokens_outstanding());
    if (layer_violation())
        mismatch(&world->place, "%s", layer_violation());
    for (enum layer_kind kind = 0; kind < LAYER_HOST_BLOCK; kind++)
        if (layer_tally(kind).live > 0)
            mismatch(&world->place, "a %s outlived its pool", layer_kind_name(kind));
}

/* The device is chosen once, since a pose could change which one the pools get. */
static void device_choose(void) {
    struct world *world = &(struct world){.place = {.seed = options.seed, .action = "choosing the device"}};
    clpool_pool *pool = NULL;
    MUST(clpool_pool_open(CLPOOL_CONFIG(.cache = scratch_folder()), &pool, &world->error));
    MUST(clpool_pool_describe(pool, NULL, &device, &world->error));
    MUST(clpool_pool_close(pool, &world->error));
    clpool_release(pool);
}

/* Rounds take turns at the real driver, at one that promises only what the specification does, and at
 * NVIDIA's. Any driver can play the second, but only PoCL on the CPU, before version 7, is known to allow all
 * that the third does. */
static uint64_t driver_count(void) {
    bool is_pocl = strstr(device.platform, "Portable Computing Language") && device.kind == CLPOOL_DEVICE_CPU;
    return is_pocl && strtol(device.driver, NULL, 10) < 7 ? 3 : 2;
}

enum { PORTABLE_DRIVERS = LAYER_NVIDIA_DRIVER - LAYER_UNKNOWN_DRIVER };

/* A pose hides the real driver's name, and so would turn off the workarounds that rusticl needs. */
static enum layer_driver driver_of(uint64_t seed) {
    if (seed % driver_count() != 1)
        return seed % driver_count() ? LAYER_NVIDIA_DRIVER : LAYER_REAL_DRIVER;
    if (strcmp(device.platform, layer_driver_name(LAYER_MESA_DRIVER)) == 0)
        return LAYER_MESA_DRIVER;
    return (enum layer_driver)(LAYER_UNKNOWN_DRIVER + seed / driver_count() % PORTABLE_DRIVERS);
}

static const char *driver_name(enum layer_driver driver) {
    return driver == LAYER_REAL_DRIVER ? device.platform : layer_driver_name(driver);
}

static bool device_is_nvidia(void) {
    return strcmp(device.platform, layer_driver_name(LAYER_NVIDIA_DRIVER)) == 0;
}

/* NVIDIA's own driver refuses a box that runs out of a wrapper, which a pose hides from the library. */
static const struct route *route_of(uint64_t seed, uint64_t pool) {
    uint64_t turn = seed / driver_count() * options.pools + pool;
    bool must_not_wrap = device_is_nvidia() && driver_of(seed) != LAYER_REAL_DRIVER;
    return route_in_turn(turn + (must_not_wrap && route_in_turn(turn)->transfer == CLPOOL_TRANSFER_WRAPPED));
}

/* Under an unknown driver's pose the library asks for callbacks, which can hang NVIDIA's own driver. */
static enum layer_callbacks callback_mode(uint64_t seed) {
    if (device_is_nvidia())
        return LAYER_CALLBACKS_NEVER;
    return options.delay_us > 0 ? (enum layer_callbacks)(seed % LAYER_CALLBACK_MODES)
                                : LAYER_CALLBACKS_DRIVER;
}

static void layer_prepare(uint64_t seed) {
    layer_delay(seed, (uint32_t)options.delay_us);
    layer_set_callbacks(callback_mode(seed));
    layer_pose_as_driver(driver_of(seed));
    layer_call_kernels_brief(seed / driver_count() % 2);
    layer_keep_throttle(seed / driver_count() % 4 != 3);
}

/* A pool keeps the device that it saw when it was opened, so each has a pose of its own. */
static void device_pose(struct world *leader, const struct route *route, uint64_t seed, uint64_t pool) {
    layer_pose_as_gpu(one_in(leader, 3) || driver_of(seed) > LAYER_UNKNOWN_DRIVER);
    /* Intel's integrated and discrete GPUs have different habits. */
    bool is_intel = driver_of(seed) == LAYER_INTEL_DRIVER;
    if (route->is_discrete || (is_intel && route->transfer != CLPOOL_TRANSFER_AUTO && pool % 2))
        layer_pose_as_discrete_gpu(true);
}

static void coverage_add_round(const struct place *place) {
    coverage.rounds++;
    coverage.throttled += layer_throttled();
    for (enum layer_driver driver = 0; driver < LAYER_DRIVERS; driver++)
        coverage.rounds_as[driver] += strcmp(sites[0].device.platform, driver_name(driver)) == 0;
    for (const struct site *site = sites; site < sites + options.pools; site++) {
        routes_count(place, site);
        coverage.had_deep_pool |= site->is_deep;
        coverage.allowed_pipeline |= site_allows_pipeline(site);
        coverage.had_roomy_pool |= !site->budget;
        coverage.had_tight_pool |= site_must_compact(site);
        coverage.allowed_several_streams |= site->is_deep && site->has_gates && site->compute_streams != 1;
        if (site->last_stats.streams > coverage.most_streams)
            coverage.most_streams = site->last_stats.streams;
        coverage.moved_bytes += site->last_stats.moved_bytes;
        *(site->spill_budget ? &coverage.fetched_bytes : &coverage.compacted_by_host) +=
            site->last_stats.fetched_bytes;
        coverage.spilling_pools += site->spill_budget > 0;
        coverage.refusals += site->ledger.refusals;
    }
}

static void round_run(uint64_t seed) {
    struct world leader = {.random = seed, .place = {.seed = seed, .action = "opening"}};
    layer_prepare(seed);
    for (uint64_t pool = 0; pool < options.pools; pool++) {
        const struct route *route = route_of(seed, pool);
        device_pose(&leader, route, seed, pool);
        site_open(&leader, &sites[pool], route, &device, (uint32_t)options.threads);
        site_begin_alone(&leader, &sites[pool]);
    }
    struct world *worlds = model_alloc(options.threads * sizeof *worlds);
    threads_run(&leader, worlds);
    leader.place.action = "closing";
    for (uint64_t pool = 0; pool < options.pools; pool++)
        site_close(&leader, &sites[pool]);
    worlds_free(worlds);
    layer_await_callbacks();
    expect_nothing_left(&leader);
    coverage_add_round(&leader.place);
}

static bool options_parse(int count, char **arguments) {
    static const struct option names[] = {
        {"seed", 1, NULL, 0},  {"operations", 1, NULL, 0}, {"seconds", 1, NULL, 0},
        {"round", 1, NULL, 0}, {"threads", 1, NULL, 0},    {"pools", 1, NULL, 0},
        {"delay", 1, NULL, 0}, {"bare", 0, NULL, 0},       {0}};
    uint64_t *values[] = {&options.seed,    &options.operations, &options.seconds,  &options.round,
                          &options.threads, &options.pools,      &options.delay_us, &options.bare};
    for (int index = 0, found; (found = getopt_long(count, arguments, "", names, &index)) != -1;) {
        if (found != 0)
            return false;
        const char *text = optarg ? optarg : "1";
        if (!*text || text[strspn(text, "0123456789")])
            return false;
        *values[index] = strtoull(text, NULL, 10);
    }
    return optind == count && options.operations > 0 && options.round > 0 &&
           options.threads - 1 < MOST_THREADS && options.pools - 1 < MOST_POOLS &&
           options.delay_us <= UINT32_MAX;
}

static bool step_is_possible(const struct step *step) {
    if (strstr(step->name, "image"))
        return device.has_images;
    if (strstr(step->name, "ranges"))
        return sites[0].has_gates && coverage.had_deep_pool;
    if (step->run == step_pipeline)
        return coverage.allowed_pipeline;
    if (step->run == step_launch_on_large_arrays)
        return coverage.had_roomy_pool;
    if (step->run == step_fill_budget)
        return coverage.had_tight_pool;
    return step->run != step_copy_between_pools || options.pools > 1;
}

/* A run that is long enough but has missed something has proved less than it claims. */
static const char *coverage_gap(void) {
    for (uint64_t seed = options.seed; seed < options.seed + coverage.rounds; seed++)
        if (coverage.rounds_as[driver_of(seed)] == 0)
            return "a kind of driver never ran";
    if (steps_done() < ENOUGH_TO_SEE_EVERY_STEP)
        return NULL;
    for (const struct step *step = steps; step < steps + STEP_KINDS; step++)
        if (step->done == 0 && step_is_possible(step))
            return "a kind of step never ran";
    if (coverage.allowed_several_streams && coverage.most_streams < SEVERAL_STREAMS)
        return "no pool used several streams";
    if (coverage.spilling_pools > 1 && !coverage.fetched_bytes)
        return "no pool spilled";
    if ((coverage.had_tight_pool || coverage.rounds >= ENOUGH_ROUNDS_TO_COMPACT) && !coverage.moved_bytes)
        return "no pool moved a buffer";
    return routes_gap();
}

static bool report(double seconds) {
    for (const struct step *step = steps; step < steps + STEP_KINDS; step++)
        printf("%-24s %10" PRIu64 "\n", step->name, step->done);
    for (enum layer_driver driver = 0; driver < LAYER_DRIVERS; driver++)
        printf("%" PRIu64 " rounds as %s\n", coverage.rounds_as[driver], driver_name(driver));
    printf("up to %" PRIu64 " streams in a pool\n", coverage.most_streams);
    printf("bytes moved: %" PRIu64 " on the device, %" PRIu64 " by way of the host, %" PRIu64
           " back from a spill\n",
           coverage.moved_bytes, coverage.compacted_by_host, coverage.fetched_bytes);
    printf("%" PRIu64 " refusals for lack of memory, all of them due\n", coverage.refusals);
    printf("%" PRIu64 " times a command was throttled\n", coverage.throttled);
    routes_report();
    const char *gap = coverage_gap();
    printf("%s%s: %" PRIu64 " operations on %s in %.0f s\n", gap ? "FAILED, as " : "passed", gap ? gap : "",
           steps_done(), device.name, seconds);
    return !gap;
}

int main(int count, char **arguments) {
    if (count == 2 && strcmp(arguments[1], "--help") == 0)
        return fputs(usage, stdout) < 0;
    if (!options_parse(count, arguments)) {
        fputs(usage, stderr);
        return 2;
    }
    if (options.bare)
        layer_stop_tracking();
    scratch_folder();
    device_choose();
    time_t reported = start = time(NULL);
    for (uint64_t seed = options.seed; steps_done() < options.operations && !time_is_up(); seed++) {
        round_run(seed);
        if (time(NULL) >= reported + 30) {
            reported = time(NULL);
            fprintf(stderr, "%" PRIu64 " operations, up to seed %" PRIu64 "\n", steps_done(), seed);
        }
    }
    return report(difftime(time(NULL), start)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
