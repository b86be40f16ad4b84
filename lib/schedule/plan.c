#include "lib/schedule/plan.h"

#include "lib/base/text.h"
#include "lib/device/event.h"
#include "lib/memory/arena.h"

#include <inttypes.h>
#include <string.h>

/* A smaller copy is likely to be in the cache when it is wanted. */
#define LEAST_STREAMED (2 * MIB)

void plan_append(struct plan *plan, struct step *step) {
    step->next = NULL;
    *(plan->first ? &plan->last->next : &plan->first) = step;
    plan->last = step;
}

clpool_status plan_add(struct plan *plan, enum lane_id lane, struct step **step) {
    *step = step_create(plan->scheduler, lane);
    if (!*step)
        return FAIL_HOST_MEMORY(plan->error, "an operation");
    if (plan->scheduler->tracing && plan->options->label)
        text_copy((*step)->name, sizeof(*step)->name, plan->options->label);
    plan_append(plan, *step);
    return CLPOOL_OK;
}

static clpool_status add_outside_events(struct plan *plan, const cl_event *events, uint64_t count) {
    if (!events)
        return FAIL(plan->error, CLPOOL_ERROR_ARGUMENT, "`wait_events` is null, but its count is not 0");
    if (count > MAX_WAIT_EVENTS)
        return FAIL(plan->error, CLPOOL_ERROR_LIMIT, "%" PRIu64 " events to wait for exceed the limit of %d",
                    count, MAX_WAIT_EVENTS);
    struct step *step;
    TRY(plan_add(plan, LANE_COMPUTE, &step));
    step->outside = step_scratch(plan->scheduler, step, count * sizeof(cl_event));
    if (!step->outside)
        return FAIL_HOST_MEMORY(plan->error, "the events to wait for");
    for (; step->outside_count < count; step->outside_count++) {
        TRY(event_import(plan->scheduler->device, events[step->outside_count], plan->error));
        step->outside[step->outside_count] = events[step->outside_count];
    }
    return CLPOOL_OK;
}

clpool_status plan_begin(struct plan *plan, struct scheduler *scheduler, const clpool_submit *options,
                         clpool_error *error) {
    memset(plan, 0, offsetof(struct plan, temporaries));
    plan->scheduler = scheduler;
    plan->options = options;
    plan->error = error;
    return options->wait_event_count
               ? add_outside_events(plan, options->wait_events, options->wait_event_count)
               : CLPOOL_OK;
}

void plan_end(struct plan *plan) {
    struct scheduler *scheduler = plan->scheduler;
    for (struct step *step = plan->first, *next; step; step = next) {
        next = step->next;
        step_abandon(scheduler, step);
    }
    if (plan->token)
        token_discard(scheduler, plan->token);
    if (plan->admitted) {
        scheduler_lock(scheduler);
        counter_subtract(&scheduler->in_flight, 1);
        scheduler->copied_bytes -= plan->copied_bytes;
        scheduler_announce_advance(scheduler);
        scheduler_unlock(scheduler);
    }
    if (!plan->temporary_count)
        return;
    spin_lock(&scheduler->domain->lock);
    for (uint32_t i = 0; i < plan->temporary_count; i++)
        heap_release(scheduler->heap, plan->temporaries[i]);
    spin_unlock(&scheduler->domain->lock);
}

static clpool_status grow_block(struct scheduler *scheduler, const struct request *request, uint32_t flags,
                                struct block **block, clpool_error *error) {
    if (atomic_load(&scheduler->checkouts)) { /* a released mapping or loan may still hold memory */
        scheduler_lock(scheduler);
        order_adopt_orphans(scheduler);
        scheduler_unlock(scheduler);
    }
    /* The ladder's failed rungs must leave the caller's record alone if a later one succeeds. */
    clpool_error met;
    clpool_status status;
    for (uint64_t tries = 0;
         (status = heap_grow(scheduler->heap, request, block, &met)) == CLPOOL_WOULD_BLOCK;)
        if ((status = wait_for_memory(scheduler, flags, tries++, &met)) != CLPOOL_OK)
            break;
    if (status != CLPOOL_OK)
        return error_repeat(error, &met);
    if (!timeline_is_idle(&scheduler->timeline))
        return CLPOOL_OK;
    spin_lock(&scheduler->domain->lock);
    bool is_untidy = heap_is_untidy(scheduler->heap);
    spin_unlock(&scheduler->domain->lock);
    if (is_untidy)
        bell_ring(&scheduler->domain->bell);
    return CLPOOL_OK;
}

clpool_status scheduler_take_block(struct scheduler *scheduler, const struct request *request, uint32_t flags,
                                   struct block **block, clpool_error *error) {
    spin_lock(&scheduler->domain->lock);
    *block = heap_take_cached(scheduler->heap, request);
    spin_unlock(&scheduler->domain->lock);
    return *block ? CLPOOL_OK : grow_block(scheduler, request, flags, block, error);
}

clpool_status plan_temporary(struct plan *plan, struct request request, struct block **block) {
    ASSERT(plan->temporary_count < MAX_TEMPORARIES);
    TRY(scheduler_take_block(plan->scheduler, &request, plan->options->flags, block, plan->error));
    plan->temporaries[plan->temporary_count++] = *block;
    return CLPOOL_OK;
}

clpool_status plan_read_host(struct plan *plan, const void *address, uint64_t bytes) {
    struct scheduler *scheduler = plan->scheduler;
    if (timeline_lane_is_idle(&scheduler->timeline, LANE_DOWNLOAD))
        return CLPOOL_OK;
    struct goal goal = {.is_reached = goal_has_settled};
    scheduler_lock(scheduler);
    goal.marks[LANE_DOWNLOAD] =
        order_host_mark(scheduler, LANE_DOWNLOAD, (uintptr_t)address, (uintptr_t)address + bytes);
    clpool_status status = wait_to_proceed(scheduler, &goal, plan->options->flags,
                                           "earlier work has yet to write the copied source", plan->error);
    scheduler_unlock(scheduler);
    return status;
}

/* One operation may exceed the limit of bytes, if no other counts against it. */
static bool has_room(struct scheduler *scheduler, const struct goal *goal) {
    bool bytes_fit = !goal->amount || !scheduler->copied_bytes ||
                     scheduler->copied_bytes + goal->amount <= scheduler->max_copied_bytes;
    return bytes_fit && counter_read(&scheduler->in_flight) < scheduler->max_operations;
}

static clpool_status admit(struct plan *plan) {
    struct scheduler *scheduler = plan->scheduler;
    struct goal goal = {.is_reached = has_room, .any_advance = true, .amount = plan->copied_bytes};
    scheduler_lock(scheduler);
    clpool_status status = plan->ignores_limits
                               ? CLPOOL_OK
                               : wait_to_proceed(scheduler, &goal, plan->options->flags,
                                                 "the pool is at its limit of work in flight", plan->error);
    if (status == CLPOOL_OK) {
        plan->admitted = true;
        counter_add(&scheduler->in_flight, 1);
        scheduler->copied_bytes += plan->copied_bytes;
    }
    scheduler_unlock(scheduler);
    return status;
}

/* Pinned if the ring has room; else ordinary memory, which then travels as if it were lent. */
static char *room_for_copy(struct scheduler *scheduler, struct step *step, uint64_t bytes) {
    struct ring *ring = &scheduler->source_ring;
    if (bytes <= ring->most_bytes && ring_fit(ring, scheduler->device, scheduler->growth, bytes)) {
        if (!ring_claim(ring, bytes, &step->claim)) {
            scheduler_lock(scheduler);
            scheduler_catch_up(scheduler);
            scheduler_unlock(scheduler);
            ring_claim(ring, bytes, &step->claim);
        }
        if (step->claim.address) {
            step->staged = false;
            return step->claim.address;
        }
    }
    return step->spill = spill_take(bytes);
}

static void repeat_pattern(char *to, uint64_t bytes, const char *pattern, uint64_t pattern_bytes) {
    memcpy(to, pattern, smaller(pattern_bytes, bytes));
    for (uint64_t done = pattern_bytes; done < bytes; done *= 2)
        memcpy(to + done, to, smaller(done, bytes - done));
}

static clpool_status copy_source(struct plan *plan, struct step *step) {
    struct scheduler *scheduler = plan->scheduler;
    struct place *from = &step->command.copy.from;
    struct box box = step->command.copy.box;
    char *copy = room_for_copy(scheduler, step, box_bytes(box));
    if (!copy)
        return FAIL_HOST_MEMORY(plan->error, "a copy of the source");
    struct copy_job job = {.to = copy,
                           .to_pitches = box_packed(box),
                           .from = place_address(from),
                           .from_pitches = from->pitches,
                           .box = box,
                           .streaming = box_bytes(box) >= LEAST_STREAMED};
    if (step->repeat_bytes)
        repeat_pattern(copy, box_bytes(box), job.from, step->repeat_bytes);
    else if (scheduler->stages)
        copier_run(&scheduler->copier, &job);
    else
        copy_job_run(&job);
    *from = place_on_host(copy, job.to_pitches);
    return CLPOOL_OK;
}

clpool_status plan_prepare(struct plan *plan) {
    struct scheduler *scheduler = plan->scheduler;
    const clpool_submit *options = plan->options;
    if (options->token || options->release)
        TRY(token_reserve(scheduler, options->token, options->release, options->label, &plan->token,
                          plan->error));
    TRY(admit(plan));
    for (struct step *step = plan->first; step; step = step->next) {
        if (step->copies_source)
            TRY(copy_source(plan, step));
        if (step->staged)
            step->staged = ring_fit(&scheduler->lanes[step->lane].pieces.ring, scheduler->device,
                                    scheduler->growth, box_bytes(step->command.copy.box));
    }
    return CLPOOL_OK;
}

static void count_bytes(struct scheduler *scheduler, const struct step *step) {
    if (step->fills_mapping)
        counter_add(&scheduler->uploaded_bytes, step->command.map.bytes);
    if (step->command.kind != COMMAND_COPY || step->lane == LANE_COMPUTE)
        return;
    counter_add(step->lane == LANE_UPLOAD ? &scheduler->uploaded_bytes : &scheduler->downloaded_bytes,
                box_bytes(step->command.copy.box));
}

static void accept_plan(struct plan *plan) {
    struct scheduler *scheduler = plan->scheduler;
    struct step *last = plan->last;
    counter_add(&scheduler->sequence, 1);
    for (struct step *step = plan->first, *previous = NULL, *next; step; previous = step, step = next) {
        next = step->next;
        order_submit(scheduler, step, previous);
        count_bytes(scheduler, step);
    }
    last->ends_operation = true;
    last->copied_bytes = plan->copied_bytes;
    plan->receipt = (struct receipt){{last, last->ticket}, last->lane, counter_read(&scheduler->sequence)};
    if (plan->token) {
        plan->token->awaits[last->lane] = plan->receipt.mark;
        tokens_pass_on(scheduler, plan->token);
    }
    plan->first = plan->last = NULL;
    plan->token = NULL;
    plan->admitted = false;
}

clpool_status plan_commit(struct plan *plan) {
    struct scheduler *scheduler = plan->scheduler;
    struct step *marker;
    ASSERT(plan->admitted);
    if (!plan->first)
        TRY(plan_add(plan, LANE_COMPUTE, &marker)); /* an empty operation still has an outcome and a token */
    scheduler_lock(scheduler);
    order_adopt_orphans(scheduler);
    /* The end of a checkout has given up its handle by now, and cannot be refused. */
    clpool_status status =
        plan->last->checkout == CHECKOUT_END ? CLPOOL_OK : scheduler_health(scheduler, plan->error);
    for (struct step *step = plan->first; step && status == CLPOOL_OK; step = step->next)
        status = atomic_load(&scheduler->checkouts) ? order_check(step, plan->error) : CLPOOL_OK;
    if (status == CLPOOL_OK) {
        accept_plan(plan);
        pace_submission(scheduler);
    }
    scheduler_unlock(scheduler);
    return status;
}
