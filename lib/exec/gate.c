#include "lib/exec/state.h"

static uint64_t bit_of(unsigned gate) {
    return (uint64_t)1 << gate;
}

static unsigned first_of(uint64_t gates) {
    return (unsigned)__builtin_ctzll(gates);
}

uint64_t gates_inherited(const struct node *node) {
    uint64_t inherited = 0;
    DEPENDENCIES_EACH(dependency, &node->dependencies) {
        const struct stream_gates *gates = &stream_of(dependency->point)->gates;
        for (uint64_t rest = timepoint_is_gated(dependency->point) ? gates->mask : 0; rest; rest &= rest - 1)
            if (gates->first_behind[first_of(rest)] <= dependency->point.value)
                inherited |= bit_of(first_of(rest));
    }
    return inherited;
}

bool gates_allow(const struct stream *stream, uint64_t gates) {
    return !(stream->gates.mask & (~gates | bit_of(SHARED_GATE)));
}

static void publish_first_gated(struct stream *stream) {
    uint64_t first = UINT64_MAX;
    for (uint64_t rest = stream->gates.mask; rest; rest &= rest - 1)
        first = smaller(first, stream->gates.first_behind[first_of(rest)]);
    atomic_store_explicit(&stream->timeline.first_gated, first, memory_order_relaxed);
}

static uint64_t shut(struct gates *gates, struct node *node) {
    /* A foreign stream may have thousands in flight, which would leave no bit for the others. */
    node->gate =
        node->stream->is_foreign ? SHARED_GATE : (uint8_t)first_of(~gates->shut | bit_of(SHARED_GATE));
    gates->shut |= bit_of(node->gate);
    gates->sharing += node->gate == SHARED_GATE;
    return bit_of(node->gate);
}

void gates_enter(struct engine *engine, struct node *node, uint64_t inherited) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state == NODE_QUEUED && node->gate == NO_GATE);
    ASSERT(!(inherited & ~engine->gates.shut));
    struct stream_gates *gates = &node->stream->gates;
    uint64_t added = (inherited | (node_is_gate(node) ? shut(&engine->gates, node) : 0)) & ~gates->mask;
    if (!added)
        return;
    gates->mask |= added;
    for (; added; added &= added - 1)
        gates->first_behind[first_of(added)] = node->value;
    publish_first_gated(node->stream);
}

void gate_open(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->gate != NO_GATE);
    unsigned gate = node->gate;
    node->gate = NO_GATE;
    if (gate == SHARED_GATE && --engine->gates.sharing > 0)
        return;
    ASSERT(engine->gates.shut & bit_of(gate));
    engine->gates.shut &= ~bit_of(gate);
    LIST_EACH(link, &engine->streams.busy) {
        struct stream *stream = STREAM_IN(link, in_use);
        if (stream->gates.mask & bit_of(gate)) {
            stream->gates.mask &= ~bit_of(gate);
            publish_first_gated(stream);
        }
    }
}

void gates_clear(struct stream *stream) {
    ASSERT(!stream->head);
    if (stream->gates.mask) {
        stream->gates.mask = 0;
        publish_first_gated(stream);
    }
}
