#include "lib/transfer/checkout.h"

#include "lib/device/event.h"

#include <string.h>

static clpool_status conclude(struct scheduler *scheduler, struct step *end, clpool_status outcome,
                              clpool_error *error) {
    (void)outcome;
    (void)error;
    const struct checkout *checkout = end->scratch;
    if (checkout->queue)
        device_release_queue(checkout->queue);
    atomic_fetch_sub(&scheduler->checkouts, 1);
    return CLPOOL_OK;
}

static clpool_status plan_checkout(struct plan *plan, enum lane_id begin_lane, enum lane_id end_lane,
                                   const struct use *uses, uint32_t count, struct checkout **made) {
    static const struct step_hooks hooks = {.finish = conclude};
    struct scheduler *scheduler = plan->scheduler;
    struct step *begin;
    TRY(plan_add(plan, begin_lane, &begin));
    struct step *end = step_create(scheduler, end_lane);
    struct checkout *checkout =
        end ? step_scratch(scheduler, end, sizeof *checkout + count * sizeof *uses) : NULL;
    if (!checkout) {
        if (end)
            step_abandon(scheduler, end);
        return FAIL_HOST_MEMORY(plan->error, "a mapping or loan");
    }
    *checkout = (struct checkout){.end = end};
    memcpy(checkout->uses, uses, count * sizeof *uses);
    begin->uses = end->uses = checkout->uses;
    begin->use_count = end->use_count = count;
    begin->checkout = CHECKOUT_BEGIN;
    end->checkout = CHECKOUT_END;
    end->hooks = &hooks;
    atomic_fetch_add(&scheduler->checkouts, 1);
    *made = checkout;
    return CLPOOL_OK;
}

clpool_status plan_mapping(struct plan *plan, const struct span *span, uint32_t access,
                           struct checkout **checkout) {
    /* OpenCL allows no command on a mapped buffer, so even a mapping for reading shuts out all else. */
    struct use use = {span->block, CLPOOL_READ_WRITE};
    TRY(plan_checkout(plan, LANE_DOWNLOAD, LANE_UPLOAD, &use, 1, checkout));
    if (span->bytes == 0)
        return CLPOOL_OK;
    struct command command = {
        .kind = COMMAND_MAP,
        .map = {span->block->memory, span->offset, span->bytes, access, &span->block->usage.mapped}};
    plan->last->command = command;
    command.kind = COMMAND_UNMAP;
    (*checkout)->end->command = command;
    return CLPOOL_OK;
}

clpool_status plan_loan(struct plan *plan, const struct use *uses, uint32_t count, cl_command_queue queue,
                        struct checkout **checkout) {
    TRY(plan_checkout(plan, LANE_COMPUTE, LANE_COMPUTE, uses, count, checkout));
    if (!queue)
        return CLPOOL_OK;
    TRY(device_retain_queue(plan->scheduler->device, queue, plan->error));
    (*checkout)->queue = (*checkout)->end->command.marker.outside = queue;
    return CLPOOL_OK;
}

void checkout_confirm(struct checkout *checkout, const struct plan *plan) {
    struct domain *domain = plan->scheduler->domain;
    checkout->begun = plan->receipt;
    spin_lock(&domain->lock);
    for (uint32_t i = 0; i < checkout->end->use_count; i++)
        block_retain(checkout->uses[i].block);
    spin_unlock(&domain->lock);
}

void checkout_abandon(struct scheduler *scheduler, struct checkout *checkout) {
    step_abandon(scheduler, checkout->end);
}

clpool_status loan_hand_over(struct scheduler *scheduler, const struct checkout *loan, uint32_t flags,
                             cl_command_queue *queue, clpool_error *error) {
    bool may_wait = serve_allows_waiting(flags);
    cl_event begun;
    clpool_status status = wait_for_issue(scheduler, loan->begun, may_wait ? NO_DEADLINE : 0, &begun, error);
    if (status == CLPOOL_PENDING)
        return FAIL(error, CLPOOL_WOULD_BLOCK,
                    "the call would wait: earlier work has yet to reach the driver");
    if (status == CLPOOL_OK && begun && loan->queue)
        status = driver_check(error, queue_hold_until(loan->queue, begun), "ordering the given queue");
    if (begun)
        event_release(begun);
    if (status == CLPOOL_OK && !loan->queue)
        *queue = scheduler->device->queues[QUEUE_COMPUTE];
    return status;
}
