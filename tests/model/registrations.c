/* Registering host memory changes no result, so the other steps go on using it as they would otherwise. What
 * is checked here is the token, the budget, and whether the pinning took. */
#include "tests/model/model.h"

#include <inttypes.h>
#include <stdlib.h>

static void judge_refusal(struct world *world, uint64_t given_before) {
    const struct site *site = world->here->site;
    uint64_t held = site->registered.taken - given_before;
    if (!site->registered_budget || held <= site->registered_budget)
        mismatch(&world->place, "a registration was refused, with at most %" PRIu64 " bytes wanted: %s", held,
                 world->error.message);
}

/* The job only holds the token, and ends here. The handle is null after a refusal. */
static struct registration registration_begin(struct job *job, const void *data, uint64_t bytes,
                                              uint32_t *is_pinned) {
    struct world *world = job->world;
    struct site *site = world->here->site;
    struct registration made = {
        .token = job->token, .has_function = job->token && !one_in(world, 3), .bytes = bytes};
    uint32_t flags = one_in(world, 8) ? CLPOOL_NO_WAIT : 0;
    const clpool_submit *submit = CLPOOL_SUBMIT(.flags = flags, .label = "registered", .token = made.token,
                                                .release = made.has_function ? token_return : NULL);
    uint64_t given_before = site->registered.given;
    site->registered.taken += bytes;
    clpool_status status =
        clpool_host_register(site->pool, data, bytes, submit, &made.handle, is_pinned, &world->error);
    if (status == CLPOOL_ERROR_OUT_OF_MEMORY)
        judge_refusal(world, given_before);
    else if (accepted(world, status, flags))
        return made;
    site->registered.given += bytes;
    job_abandon(job);
    return (struct registration){0};
}

static void expect_returned(struct world *world, const struct registration *registration, bool has_returned) {
    if (registration->token && token_has_returned(registration->token) != has_returned)
        mismatch(&world->place, "a registration's token %s",
                 has_returned ? "is overdue" : "returned too soon");
}

/* Whatever uses the memory is still in flight. */
static void registration_release(struct world *world, struct registration *registration, bool is_closed) {
    struct site *site = world->here->site;
    if (!registration->handle)
        return;
    expect_returned(world, registration, is_closed);
    clpool_release(registration->handle);
    site->registered.given += registration->bytes;
    if (!is_closed && registration->has_function && one_in(world, 6)) {
        MUST(clpool_pool_finish(site->pool, CLPOOL_FOREVER, &world->error));
        expect_returned(world, registration, true);
    }
    if (registration->token)
        token_drop(registration->token);
    *registration = (struct registration){0};
}

void registrations_end(struct world *world, bool is_closed) {
    for (int index = 0; index < REGISTRATIONS; index++)
        if (is_closed || one_in(world, 2))
            registration_release(world, &world->here->registrations[index], is_closed);
}

bool registration_probe(struct world *world, struct site *site) {
    void *page = model_alloc_aligned(PAGE_BYTES, PAGE_BYTES);
    clpool_registration *registration = NULL;
    uint32_t is_pinned = 0;
    MUST(clpool_host_register(site->pool, page, PAGE_BYTES, NULL, &registration, &is_pinned, &world->error));
    clpool_release(registration);
    MUST(clpool_pool_finish(site->pool, CLPOOL_FOREVER, &world->error));
    free(page);
    return is_pinned;
}

/* The ranges lie in an arena, mostly near its front, so they nest and overlap. One in another pool's arena
 * makes a pin that the other pool borrows, if that registers the memory too. */
bool step_register(struct world *world) {
    struct registration *slot = &world->here->registrations[up_to(world, REGISTRATIONS - 1)];
    registration_release(world, slot, false);
    if (one_in(world, 3))
        return false;
    const struct estate *owner =
        one_in(world, 3) ? &world->estates[up_to(world, world->pool_count - 1)] : world->here;
    uint64_t start = one_in(world, 2) ? 0 : any_count(world, LARGEST_BYTES / 8);
    uint64_t bytes = one_in(world, 16)  ? 0
                     : one_in(world, 2) ? LARGEST_BYTES - start
                                        : any_count(world, LARGEST_BYTES - start);
    struct job job = {.world = world};
    if (!one_in(world, 4))
        job_token(&job);
    uint32_t is_pinned = 0;
    *slot = registration_begin(&job, owner->plain.data + start, bytes, &is_pinned);
    if (is_pinned && (!slot->handle || !bytes))
        mismatch(&world->place, "a registration of nothing is said to be pinned");
    return slot->handle != NULL;
}

/* Only the registration's token keeps this memory: it is compared and freed when that returns. Later parcels
 * get its address, so a pin that outlived its token would be in their way. */
bool step_register_for_a_moment(struct world *world) {
    struct memory *memory = any_buffer(world, world->here, WORD);
    if (!memory)
        return false;
    struct job keeper = {.world = world};
    struct end host = end_in_parcel(&keeper, CLPOOL_UINT, any_count(world, memory->bytes / WORD), true);
    uint32_t is_pinned = 0;
    struct registration registration =
        registration_begin(&keeper, host.host.data, host.host.count * WORD, &is_pinned);
    if (!registration.handle)
        return false;
    if (is_pinned != world->here->site->can_pin)
        mismatch(&world->place, "fresh memory is%s pinned, unlike a fresh page", is_pinned ? "" : " not");
    for (uint64_t left = 1 + up_to(world, 2); left > 0; left--)
        words_transfer(&(struct job){.world = world}, host, memory, one_in(world, 2));
    registration_release(world, &registration, false);
    return true;
}
