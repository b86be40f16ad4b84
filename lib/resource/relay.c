#include "lib/resource/relay.h"

#include "lib/base/error.h"
#include "lib/memory/arena.h"

struct relay {
    atomic_uint references;
    _Atomic clpool_status state;
    struct bounce_store *store;
    struct event_count *receiver;
    clpool_error failure; /* This is constant once the state is an error. */
    _Alignas(ARENA_ALIGNMENT) char bytes[];
};

struct relay *relay_create(struct bounce_store *store, uint64_t bytes, struct event_count *receiver) {
    struct relay *relay = bounce_buffer_take(store, sizeof *relay + bytes);
    if (!relay)
        return NULL;
    atomic_init(&relay->references, 1);
    atomic_init(&relay->state, CLPOOL_PENDING);
    relay->store = store;
    relay->receiver = receiver;
    return relay;
}

void relay_retain(struct relay *relay) {
    atomic_fetch_add(&relay->references, 1);
}

void relay_release(struct relay *relay) {
    if (atomic_fetch_sub(&relay->references, 1) == 1)
        bounce_buffer_give(relay->store, relay);
}

char *relay_address(struct relay *relay) {
    return relay->bytes;
}

void relay_announce(struct relay *relay, const clpool_error *failure) {
    ASSERT(relay_state(relay) == CLPOOL_PENDING);
    if (failure) {
        relay->failure = *failure;
        error_prefix(&relay->failure, -1, "in the source of a copy between pools, ");
    }
    atomic_store(&relay->state, failure ? failure->status : CLPOOL_OK);
    event_count_signal(relay->receiver);
}

clpool_status relay_state(const struct relay *relay) {
    return atomic_load(&relay->state);
}

const clpool_error *relay_failure(const struct relay *relay) {
    ASSERT(relay_state(relay) == relay->failure.status);
    return &relay->failure;
}
