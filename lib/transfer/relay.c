#include "lib/transfer/relay.h"

#include "lib/memory/arena.h"

struct relay {
    atomic_uint references; /* one for each step */
    _Atomic clpool_status state;
    struct bell *receiver;
    clpool_error cause;
};

enum { PAYLOAD_OFFSET = 8192 };
_Static_assert(sizeof(struct relay) <= PAYLOAD_OFFSET, "the data follows the record");

static clpool_status let_go(struct scheduler *scheduler, struct step *step, clpool_status outcome,
                            clpool_error *error) {
    (void)scheduler;
    (void)outcome;
    (void)error;
    struct relay *relay = step->context;
    if (atomic_fetch_sub(&relay->references, 1) == 1)
        spill_give(relay);
    return CLPOOL_OK;
}

static clpool_status announce(struct scheduler *scheduler, struct step *step, clpool_status outcome,
                              clpool_error *error) {
    struct relay *relay = step->context;
    if (outcome != CLPOOL_OK) {
        if (scheduler_health(scheduler, &relay->cause) == CLPOOL_OK)
            error_record(&relay->cause, outcome, "the copy was abandoned");
        error_prefix(&relay->cause, -1, "in the source of a copy between pools, ");
    }
    atomic_store(&relay->state, outcome);
    bell_ring(relay->receiver);
    return let_go(scheduler, step, outcome, error);
}

static clpool_status await_sender(struct step *step, clpool_error *error) {
    struct relay *relay = step->context;
    clpool_status state = atomic_load(&relay->state);
    return state == CLPOOL_OK || state == CLPOOL_PENDING ? state : error_repeat(error, &relay->cause);
}

static clpool_status add_leg(struct plan *plan, const struct end *to, const struct end *from, struct box box,
                             struct relay *relay, const struct step_hooks *hooks) {
    struct step *step;
    TRY(plan_host_transfer(plan, to, from, box, &step));
    step->hooks = hooks;
    step->context = relay;
    step->is_relayed = step->lane == LANE_DOWNLOAD;
    atomic_fetch_add(&relay->references, 1);
    plan->copied_bytes += box_bytes(box);
    return CLPOOL_OK;
}

static clpool_status relay_part(struct plan *receiver, const struct end *to, struct plan *sender,
                                const struct end *from, struct box box) {
    static const struct step_hooks sending = {.finish = announce};
    static const struct step_hooks receiving = {.gate = await_sender, .finish = let_go};
    struct relay *relay = spill_take(PAYLOAD_OFFSET + box_bytes(box));
    if (!relay)
        return FAIL_HOST_MEMORY(receiver->error, "a copy between pools");
    atomic_init(&relay->references, 0);
    atomic_init(&relay->state, CLPOOL_PENDING);
    relay->receiver = &receiver->scheduler->domain->bell;
    struct end host = {.place = place_on_host((char *)relay + PAYLOAD_OFFSET, box_packed(box)),
                       .internal = true};
    clpool_status status = add_leg(sender, &host, from, box, relay, &sending);
    if (status != CLPOOL_OK) {
        spill_give(relay);
        return status;
    }
    return add_leg(receiver, to, &host, box, relay, &receiving);
}

clpool_status plan_relay(struct plan *receiver, const struct end *to, struct plan *sender,
                         const struct end *from, struct box box) {
    struct part parts[MAX_PARTS];
    size_t count = box_bytes(box) ? transfer_split(to, from, box, parts) : 0;
    for (size_t i = 0; i < count; i++)
        TRY(relay_part(receiver, &parts[i].to, sender, &parts[i].from, parts[i].box));
    return CLPOOL_OK;
}

clpool_status relay_commit(struct plan *receiver, struct plan *sender) {
    /* In one order everywhere, or opposite copies could each hold the room that the other waits for. */
    bool receiver_first = (uintptr_t)receiver->scheduler < (uintptr_t)sender->scheduler;
    TRY(plan_prepare(receiver_first ? receiver : sender));
    TRY(plan_prepare(receiver_first ? sender : receiver));
    TRY(plan_commit(sender));
    return plan_commit(receiver);
}
