#include "lib/exec/deferral.h"
#include "lib/exec/state.h"

/* A smaller array is copied sooner than it is pinned and unpinned. */
#define LEAST_PINNED_BYTES (4 * MIB)

/* So many workers move an array of this size sooner, though they must pin a ring first. */
#define MOST_PINNED_BYTES (64 * MIB)
enum { MANY_WORKERS = 6 };

/* An array of this size is pinned and unpinned sooner than one worker copies it, even into a ring that is
 * there. */
#define LEAST_BYTES_TO_BEAT_ONE_WORKER (16 * MIB)

/* Beyond this much traffic, or this many transfers of a size, a ring is the better buy. */
#define MOST_PINNED_TRAFFIC (32 * MIB)
enum { MOST_PINNED_TRANSFERS = 4 };

/* No more than this is pinned for one wait, beside its last array. */
#define MOST_CANDIDATE_BYTES GIB

/* A candidate waits this long for a caller, and a nanosecond for so many bytes, which is little beside its
 * own time. */
#define SHORTEST_GRACE (150 * MICROSECOND)
#define LONGEST_GRACE MILLISECOND
enum { BYTES_PER_NANOSECOND = 16 };

/* Moving this much straight through the driver takes longer than pinning the smallest ring. On NVIDIA, a
 * large transfer of that kind also waits for unrelated kernels. */
#define MOST_BYPASSING_BYTES (4 * MIB)

void routes_init(struct engine *engine, uint32_t transfer) {
    const struct device *device = engine->parts.device;
    struct routes *routes = &engine->routes;
    bool is_auto = transfer == CLPOOL_TRANSFER_AUTO;
    routes->forced = transfer;
    bool would_wrap = is_auto ? device->info.shares_host_memory : transfer == CLPOOL_TRANSFER_WRAPPED;
    routes->wraps = would_wrap && !device->traits.refuses_boxes_beyond_wrappers;
    routes->uses_rings = !would_wrap && device_transfer_in_use(device, transfer) != CLPOOL_TRANSFER_DIRECT;
    routes->pins_lazily = routes->uses_rings && (is_auto || transfer == CLPOOL_TRANSFER_PINNED);
    routes->merges = routes->uses_rings && (is_auto || transfer == CLPOOL_TRANSFER_MERGED);
    routes->pinner.device = engine->parts.device;
    routes->pinner.done = engine->parts.wake;
    routes->pinner.rings[0] = &engine->source_ring;
    routes->pinner.rings[1] = &engine->chunks.up.ring;
    routes->pinner.rings[2] = &engine->chunks.down.ring;
    list_init(&routes->awaiting_ring);
}

void route_fit_ring(struct engine *engine, struct ring *ring, uint64_t bytes) {
    ring_note_traffic(ring, bytes);
    if (engine->routes.pins_lazily)
        pinner_request(&engine->routes.pinner, ring, bytes, false);
    else
        ring_fit(ring, engine->parts.device, bytes);
}

/* ---- The ring, or else the driver ---- */

static void decide(struct engine *engine, struct node *node) {
    ASSERT(node_has_route(node, ROUTE_OPEN));
    struct channel *channel = chunks_channel_of(&engine->chunks, node);
    if (counter_read(&channel->ring.capacity) && !engine_has_failed(engine)) {
        node->transfer->route = ROUTE_RING;
        channel->bypassing_bytes = 0;
        chunks_note_queued(&engine->chunks, node);
    } else {
        node->transfer->route = ROUTE_DIRECT;
        channel->bypassing_bytes += node_transfer_bytes(node);
    }
}

static bool awaits_ring(const struct engine *engine, const struct ring *ring) {
    return ring_is_growing(ring) && !counter_read(&ring->capacity) && !engine_has_failed(engine);
}

static void take_ring_or_driver(struct engine *engine, struct node *node, bool needs_ring) {
    struct channel *channel = chunks_channel_of(&engine->chunks, node);
    uint64_t bytes = node_transfer_bytes(node);
    if (engine->routes.pins_lazily && !engine_has_failed(engine))
        pinner_request(&engine->routes.pinner, &channel->ring, bytes, needs_ring);
    if (needs_ring && awaits_ring(engine, &channel->ring))
        list_append(&engine->routes.awaiting_ring, &node->transfer->in_queue);
    else
        decide(engine, node);
}

void route_choose_unpinned(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    take_ring_or_driver(engine, node, true);
}

/* A group's transfers have their ring. */
static void choose_at_once(struct engine *engine, struct node *node, const struct channel *channel) {
    bool may_bypass = !node->is_merged && !node->transfer->needs_ring &&
                      !counter_read(&channel->ring.capacity) &&
                      channel->bypassing_bytes + node_transfer_bytes(node) < MOST_BYPASSING_BYTES &&
                      deferral_allows_bypass(engine, node);
    take_ring_or_driver(engine, node, !may_bypass);
    if (may_bypass && node_has_route(node, ROUTE_DIRECT))
        deferral_note_bypass(engine, node);
}

/* ---- Candidates for pinning ---- */

static bool pinning_pays(const struct engine *engine, const struct ring *ring, uint64_t bytes) {
    if (engine->copier.most_workers == 1 && bytes >= LEAST_BYTES_TO_BEAT_ONE_WORKER)
        return true;
    return bytes >= LEAST_PINNED_BYTES &&
           (bytes <= MOST_PINNED_BYTES || engine->copier.most_workers < MANY_WORKERS) &&
           !counter_read(&ring->wanted) &&
           counter_read(&ring->traffic) < smaller(MOST_PINNED_TRANSFERS * bytes, MOST_PINNED_TRAFFIC);
}

static bool is_candidate(const struct engine *engine, const struct node *node, const struct ring *ring) {
    bool is_chosen = engine->routes.forced == CLPOOL_TRANSFER_AUTO
                         ? pinning_pays(engine, ring, node_transfer_bytes(node)) && call_pins_are_safe(engine)
                         : engine->routes.forced == CLPOOL_TRANSFER_PINNED;
    return is_chosen && engine->parts.device->traits.pins_wrapped_pages && !node->transfer->rows &&
           box_is_packed(node->command->copy.box, command_host_operand(node->command)->position.pitches) &&
           !node_relay(node) && !engine_has_failed(engine);
}

static void dismiss_candidates(struct engine *engine) {
    struct routes *routes = &engine->routes;
    for (uint32_t i = 0; i < routes->candidate_count; i++)
        route_choose_unpinned(engine, routes->candidates[i]);
    routes->candidate_count = 0;
}

static void add_candidate(struct routes *routes, struct node *node) {
    uint64_t grace =
        smaller(SHORTEST_GRACE + node_transfer_bytes(node) / BYTES_PER_NANOSECOND, LONGEST_GRACE);
    if (!routes->candidate_count)
        routes->candidates_until =
            deadline_after(routes->forced == CLPOOL_TRANSFER_PINNED ? FORCED_ROUTE_PATIENCE : grace);
    routes->candidate_bytes =
        (routes->candidate_count ? routes->candidate_bytes : 0) + node_transfer_bytes(node);
    routes->candidates[routes->candidate_count++] = node;
}

void route_choose(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state == NODE_QUEUED && node_has_route(node, ROUTE_OPEN));
    struct channel *channel = chunks_channel_of(&engine->chunks, node);
    struct ring *ring = &channel->ring;
    if (RARELY(engine->routes.candidate_count == MOST_PIN_CANDIDATES ||
               engine->routes.candidate_bytes >= MOST_CANDIDATE_BYTES))
        dismiss_candidates(engine);
    bool may_be_pinned = is_candidate(engine, node, ring);
    ring_note_traffic(ring, node_transfer_bytes(node));
    if (RARELY(may_be_pinned))
        add_candidate(&engine->routes, node);
    else if (USUALLY(ring_suits(ring, node_transfer_bytes(node))))
        decide(engine, node);
    else
        choose_at_once(engine, node, channel);
}

void routes_decide(struct engine *engine, bool is_awaited) {
    ASSERT_HELD(RANK_ENGINE);
    struct routes *routes = &engine->routes;
    if (routes->candidate_count && (is_awaited || engine->now >= routes->candidates_until))
        dismiss_candidates(engine);
    while (!list_is_empty(&routes->awaiting_ring)) {
        struct node *node = CONTAINER_OF(routes->awaiting_ring.next, struct transfer, in_queue)->node;
        if (awaits_ring(engine, &chunks_channel_of(&engine->chunks, node)->ring))
            break;
        list_unlink(&node->transfer->in_queue);
        decide(engine, node);
    }
}
