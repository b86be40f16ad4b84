#include "lib/exec/state.h"

/* Beside a transfer of more than this, the time from a poll to the next command's start does not matter. */
#define MOST_QUICK_BYTES (4 * MIB)

/* The progress thread spins for longer than the first, and naps for little beside the second. */
#define LONGEST_QUICK_HOLD (250 * MICROSECOND)
#define LONGEST_SLOW_HOLD MILLISECOND

/* A batch is three heavy nodes. The lookahead grows by a batch at a time, and shrinks far more slowly. */
enum {
    LOOKAHEAD_GAIN = 3 * WEIGHT_HEAVY,
    LOOKAHEAD_DECAY = WEIGHT_HEAVY / 8,
    MOST_LOOKAHEAD = 3 * LOOKAHEAD_GAIN
};

/* Any of these may give the progress thread a release function to run. */
static bool thread_may_be_called_away(const struct engine *engine) {
    return retirement_expects_calls(&engine->retirement) || engine->retirement.awaiting_progress.first ||
           !registry_is_at_rest(&engine->registry);
}

/* The ring of copied sources must be freed in time. A caller that waits for the driver to have a node must
 * not wait for the device, and one that submits a move must learn at once if the driver refuses it. */
static bool may_hold(const struct engine *engine) {
    return engine->parts.device->traits.slows_with_backlog && engine->may_spin &&
           !thread_may_be_called_away(engine) && !engine->admission.load.copied &&
           !engine->waiters.for_issue && !engine->newest_move.serial;
}

/* Returns 0 for any other node. The rings keep their own transfers' backlog short. */
static uint64_t direct_bulk_bytes(const struct node *node) {
    return node_has_route(node, ROUTE_DIRECT) && node_is_bulk_transfer(node) ? node_transfer_bytes(node) : 0;
}

static uint64_t weight_before(const struct node *node) {
    return node->weight_through - node->weight;
}

/* A batch that begins with a quick upload goes to the driver whole, while the one before is still running.
 * How early depends on how often that has come too late. What the device has finished does not count, since
 * it may complete only after this upload. */
static bool admits_quick_upload(struct engine *engine, const struct node *upload) {
    struct throttle *throttle = &engine->throttle;
    const struct stream *stream = upload->stream;
    uint64_t backlog = weight_before(upload) - weight_before(stream->unfinished);
    if (backlog >= throttle->lookahead + WEIGHT_HEAVY + WEIGHT_HEAVY &&
        engine->now < engine->completion.advanced_at + LONGEST_QUICK_HOLD)
        return false;
    bool is_late = !backlog && engine->now < stream->fences.passed_at + LONGEST_QUICK_HOLD;
    throttle->lookahead = is_late ? smaller(throttle->lookahead + LOOKAHEAD_GAIN, MOST_LOOKAHEAD)
                                  : throttle->lookahead - smaller(throttle->lookahead, LOOKAHEAD_DECAY);
    return true;
}

static bool feeds_link(const struct stream *stream) {
    return !stream->gates.mask && !(range_set_is_empty(&stream->host_ranges[HOST_READ]) &&
                                    range_set_is_empty(&stream->host_ranges[HOST_WRITE_BY_DEVICE]));
}

static bool has_streams_to_spare(const struct streams *streams) {
    uint32_t count = 0;
    LIST_EACH(link, &streams->busy) {
        count += feeds_link(STREAM_IN(link, in_use));
        if (count == PIPELINE_DEPTH)
            return true;
    }
    return false;
}

/* The stream runs dry for a moment, so others must keep the link busy. The gain is not worth a core, so the
 * progress thread must be polling anyway. */
static bool awaits_slow_transfer(const struct engine *engine, const struct node *node) {
    struct timepoint before = {&node->stream->timeline, node->value - 1};
    if (before.value <= node->stream->device_done ||
        !(engine->waiters.watched_count || engine->waiters.is_spinning ||
          pace_expects_delegation(&engine->pace, engine->now)))
        return false;
    const struct node *previous = streams_find_node(&engine->streams, before);
    return direct_bulk_bytes(previous) > MOST_QUICK_BYTES &&
           engine->now < larger(engine->completion.advanced_at, previous->issued_at) + LONGEST_SLOW_HOLD &&
           has_streams_to_spare(&engine->streams);
}

bool throttle_admits(struct engine *engine, const struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node == node->stream->unissued && throttle_may_apply(&engine->streams));
    if (!may_hold(engine))
        return true;
    uint64_t bytes = direct_bulk_bytes(node);
    if (bytes && bytes <= MOST_QUICK_BYTES && node->command->kind == COMMAND_UPLOAD)
        return admits_quick_upload(engine, node);
    return !awaits_slow_transfer(engine, node);
}
