#include "lib/base/pages.h"
#include "lib/exec/progress.h"
#include "lib/exec/state.h"
#include "lib/memory/peers.h"

/* Unpinning that takes longer than this, and a nanosecond for so many bytes, has waited for something. */
#define LONGEST_UNPINNING (2 * MILLISECOND)
enum { BYTES_PER_NANOSECOND = 4 };

/* This lies on the stack of the caller that pins. */
struct pinning {
    struct node *nodes[MOST_PIN_CANDIDATES];
    uint32_t node_count;
    struct pin pins[MOST_PIN_CANDIDATES];
    uint32_t pin_count;
    uint64_t bytes;
};

bool call_pins_are_safe(const struct engine *engine) {
    return !engine->call_pins.is_unsafe && !engine->gates.shut && !counter_read(&engine->leases.count);
}

/* ---- Whether the caller waits for everything ---- */

static bool stream_follows(const struct stream *stream, const struct node *earlier) {
    for (const struct node *node = stream->head; node; node = node->next)
        if (dependencies_imply(&node->dependencies, node_timepoint(earlier)))
            return true;
    return false;
}

/* A pinned node completes only at the very end, so nobody else may be waiting for one: neither a later node
 * on the host, nor a token, nor perhaps another thread that has a handle. */
static bool can_end_together(const struct engine *engine, const struct stream *stream) {
    bool heeds_handles = engine->routes.forced != CLPOOL_TRANSFER_PINNED;
    for (const struct node *node = stream->head; node; node = node->next) {
        bool is_awaited_early = node->serial != engine->streams.serial &&
                                (node->is_watched || (heeds_handles && node->has_handle));
        if (is_awaited_early || dependencies_hold_host(&node->dependencies))
            return false;
    }
    return true;
}

static bool awaits_everything(const struct engine *engine, const struct timepoint *point) {
    const struct stream *awaited = point ? stream_of(*point) : NULL;
    if (awaited && point->value != awaited->queued)
        return false;
    LIST_EACH(link, &engine->streams.busy) {
        const struct stream *stream = STREAM_IN(link, in_use);
        if (!can_end_together(engine, stream) ||
            (awaited && stream != awaited && !stream_follows(awaited, stream->tail)))
            return false;
    }
    return true;
}

/* ---- Pinning and unpinning ---- */

/* An in-out array has two nodes, and one pin. A mapped file would silently stay unpinned, or be copied. */
static bool pin_range(struct pinning *pinning, struct device *device, uintptr_t begin, uintptr_t end) {
    for (uint32_t i = 0; i < pinning->pin_count; i++)
        if (pin_contains(&pinning->pins[i], begin, end))
            return true;
    if (page_is_shared((const char *)begin) ||
        pin_create(&pinning->pins[pinning->pin_count], device, begin, end) != PIN_MADE)
        return false;
    pinning->pin_count++;
    pinning->bytes += end - begin;
    return true;
}

/* The transfer starts at once, and so overlaps with pinning the next. */
static void pin_node(struct engine *engine, struct pinning *pinning, struct node *node) {
    uintptr_t begin = command_host_operand(node->command)->position.offset;
    uint64_t bytes = node_transfer_bytes(node);
    engine_unlock(engine);
    bool is_pinned = pin_range(pinning, engine->parts.device, begin, begin + bytes);
    engine_lock(engine);
    if (is_pinned) {
        node->transfer->route = ROUTE_DIRECT;
        counter_add(&engine->totals.pinned_bytes, bytes);
    } else {
        route_choose_unpinned(engine, node);
    }
    engine_poll_in_passing(engine);
}

static bool device_has_finished(struct engine *engine, const struct goal *goal) {
    LIST_EACH(link, &engine->streams.busy) {
        const struct node *unfinished = STREAM_IN(link, in_use)->unfinished;
        if (unfinished && unfinished->serial <= goal->amount)
            return false;
    }
    return true;
}

static void unpin(struct engine *engine, struct pinning *pinning) {
    engine_unlock(engine);
    uint64_t deadline = deadline_after(LONGEST_UNPINNING + pinning->bytes / BYTES_PER_NANOSECOND);
    for (uint32_t i = 0; i < pinning->pin_count; i++)
        pin_destroy(&pinning->pins[i], engine->parts.device);
    bool has_stalled = clock_now() > deadline;
    engine_lock(engine);
    engine->call_pins.is_unsafe |= has_stalled;
    for (uint32_t i = 0; i < pinning->node_count; i++)
        pinning->nodes[i]->transfer->awaits_unpinning = false;
    engine_poll_in_passing(engine);
}

/* This is not inline, so that an ordinary wait needs little stack. */
NOINLINE static void pin_and_wait(struct engine *engine) {
    struct routes *routes = &engine->routes;
    struct pinning pinning = {.node_count = routes->candidate_count};
    struct goal goal = {.is_reached = device_has_finished,
                        .interest = INTEREST_EVERY_ADVANCE,
                        .amount = engine->streams.serial};
    for (uint32_t i = 0; i < pinning.node_count; i++) {
        pinning.nodes[i] = routes->candidates[i];
        pinning.nodes[i]->transfer->awaits_unpinning = true;
    }
    routes->candidate_count = 0;
    for (uint32_t i = 0; i < pinning.node_count; i++)
        pin_node(engine, &pinning, pinning.nodes[i]);
    goal_await(engine, &goal, NO_DEADLINE, NULL);
    unpin(engine, &pinning);
}

void call_pins_try(struct engine *engine, const struct timepoint *point) {
    ASSERT_HELD(RANK_ENGINE);
    if (!engine->routes.candidate_count || !progress_allows_waiting(0))
        return;
    engine_unlock(engine);
    bool is_alone = peers_are_idle(engine->parts.cache);
    engine_lock(engine);
    bool is_safe = engine->routes.forced == CLPOOL_TRANSFER_PINNED ? !engine->gates.shut
                                                                   : is_alone && call_pins_are_safe(engine);
    if (engine->routes.candidate_count && is_safe && awaits_everything(engine, point))
        pin_and_wait(engine);
}
