#include "lib/exec/registration.h"

#include "lib/base/pages.h"
#include "lib/base/process.h"
#include "lib/exec/state.h"

#include <inttypes.h>

/* A pool whose kernels never pause must still give its tokens back, so after this long it takes the stall. */
#define LONGEST_WAIT_FOR_A_PAUSE SECOND

struct registration {
    struct link link; /* It is live, released or ending. */
    struct link in_overlapping;
    struct range range;
    struct pin pin;
    struct token *token;
    uint64_t number;

    /* These are for its end. */
    bool knows_users;
    struct dependencies users;
    uint64_t unpin_by;
};

static struct registration *registration_in(const struct link *link) {
    return CONTAINER_OF(link, struct registration, link);
}

static uint64_t bytes_of(const struct registration *registration) {
    return registration->range.end - registration->range.begin;
}

void registry_init(struct registry *registry, uint64_t budget) {
    registry->budget = budget;
    list_init(&registry->live);
    list_init(&registry->released);
    list_init(&registry->overlapping);
    list_init(&registry->ending);
}

/* ---- The budget ---- */

static bool has_ended(struct engine *engine, const struct goal *goal) {
    return engine->registry.ended_count >= goal->amount;
}

struct goal registry_goal(const struct registry *registry) {
    return (struct goal){.is_reached = has_ended,
                         .interest = INTEREST_EVERY_ADVANCE,
                         .amount = counter_read(&registry->released_count)};
}

/* Gives CLPOOL_WOULD_BLOCK if there will be room once the released ones are gone. */
static clpool_status try_to_charge(struct engine *engine, uint64_t bytes, clpool_error *error) {
    struct registry *registry = &engine->registry;
    spin_lock(engine->parts.pool_lock);
    uint64_t live_bytes = counter_read(&registry->live_bytes);
    bool fits = saturating_add(counter_read(&registry->bytes), bytes) <= registry->budget;
    counter_add(&registry->bytes, fits ? bytes : 0);
    counter_add(&registry->live_bytes, fits ? bytes : 0);
    spin_unlock(engine->parts.pool_lock);
    if (saturating_add(live_bytes, bytes) <= registry->budget)
        return fits ? CLPOOL_OK : CLPOOL_WOULD_BLOCK;
    return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY,
                "registering %" PRIu64 " bytes beside the %" PRIu64
                " that are registered would exceed `registered_budget`, %" PRIu64 " bytes",
                bytes, live_bytes, registry->budget);
}

static bool has_room_or_none_to_come(struct engine *engine, const struct goal *goal) {
    const struct registry *registry = &engine->registry;
    return counter_read(&registry->bytes) + goal->amount <= registry->budget || registry_is_at_rest(registry);
}

static clpool_status charge(struct engine *engine, uint64_t bytes, uint32_t flags, clpool_error *error) {
    struct goal goal = {
        .is_reached = has_room_or_none_to_come, .interest = INTEREST_EVERY_ADVANCE, .amount = bytes};
    clpool_status status;
    while ((status = try_to_charge(engine, bytes, error)) == CLPOOL_WOULD_BLOCK) {
        engine_lock(engine);
        status = goal_await_to_proceed(engine, &goal, flags, "released memory has yet to be unpinned", error);
        engine_unlock(engine);
        TRY(status);
    }
    return status;
}

/* ---- Beginning ---- */

static enum pin_outcome try_to_pin(struct engine *engine, struct registration *registration) {
    enum pin_outcome outcome = pin_create(&registration->pin, engine->parts.device, registration->range.begin,
                                          registration->range.end);
    if (outcome == PIN_MADE)
        pin_share(&registration->pin);
    return outcome;
}

static void set_overlapping(struct registry *registry, struct registration *registration, bool overlaps) {
    ASSERT_HELD(RANK_POOL);
    counter_subtract(&registry->overlapping_count, list_is_linked(&registration->in_overlapping));
    list_unlink(&registration->in_overlapping);
    counter_add(&registry->overlapping_count, overlaps);
    if (overlaps)
        list_append(&registry->overlapping, &registration->in_overlapping);
}

/* Returns whether transfers will find a pin. */
static bool go_live(struct engine *engine, struct registration *registration, bool is_pinnable) {
    struct registry *registry = &engine->registry;
    enum pin_outcome outcome = is_pinnable ? try_to_pin(engine, registration) : PIN_REFUSED;
    spin_lock(engine->parts.pool_lock);
    list_append(&registry->live, &registration->link);
    set_overlapping(registry, registration, outcome == PIN_OVERLAPS);
    if (bytes_of(registration))
        range_tree_insert(&registry->by_address, &registration->range);
    spin_unlock(engine->parts.pool_lock);
    return registry_has_pin(engine, registration->range.begin, registration->range.end);
}

static void discard(struct engine *engine, struct registration *registration) {
    if (registration->token)
        token_discard(engine, registration->token);
    dependencies_destroy(&registration->users, engine->parts.scratch);
    scratch_give(engine->parts.scratch, registration);
}

clpool_status registration_create(struct engine *engine, uintptr_t address, uint64_t bytes,
                                  const clpool_submit *options, struct registration **made, bool *is_pinned,
                                  clpool_error *error) {
    enum page_kind pages = bytes ? pages_inspect(address, address + bytes) : PAGES_UNPINNABLE;
    if (pages == PAGES_UNMAPPED)
        return FAIL(error, CLPOOL_ERROR_RANGE,
                    "the %" PRIu64 " bytes at %p are not all memory of this process", bytes, (void *)address);
    struct registration *registration = scratch_take(engine->parts.scratch, sizeof *registration);
    if (!registration)
        return FAIL_HOST_MEMORY(error, "a registration");
    *registration = (struct registration){.range = {.begin = address, .end = address + bytes, .stamp = 1}};
    list_init(&registration->in_overlapping);
    dependencies_init(&registration->users);
    clpool_status status = token_reserve_for(engine, options, &registration->token, error);
    if (status == CLPOOL_OK)
        status = charge(engine, bytes, options->flags, error);
    if (status != CLPOOL_OK) {
        discard(engine, registration);
        return status;
    }
    *is_pinned = go_live(engine, registration, pages == PAGES_PINNABLE);
    *made = registration;
    return CLPOOL_OK;
}

/* The pool's own registration is asked for too, so that no other pool's close has to wait for its work. */
struct pin *registry_borrow_pin(struct engine *engine, uintptr_t begin, uintptr_t end) {
    if (!counter_read(&engine->registry.live_bytes))
        return NULL;
    spin_lock(engine->parts.pool_lock);
    bool is_registered = range_tree_newest(engine->registry.by_address, begin, end) != NULL;
    spin_unlock(engine->parts.pool_lock);
    return is_registered ? pin_borrow(begin, end) : NULL;
}

bool registry_has_pin(struct engine *engine, uintptr_t begin, uintptr_t end) {
    struct pin *pin = registry_borrow_pin(engine, begin, end);
    if (pin)
        pin_give_back(pin);
    return pin != NULL;
}

/* ---- Releasing ---- */

void registration_release(struct engine *engine, struct registration *registration) {
    ASSERT_HELD(RANK_POOL);
    struct registry *registry = &engine->registry;
    list_remove(&registration->link);
    list_append(&registry->released, &registration->link);
    set_overlapping(registry, registration, false);
    if (bytes_of(registration))
        range_tree_remove(&registry->by_address, &registration->range);
    counter_subtract(&registry->live_bytes, bytes_of(registration));
    counter_add(&registry->released_count, 1);
    registration->number = counter_read(&registry->released_count);
    event_count_signal(engine->parts.wake);
}

bool registrations_are_in_use(struct engine *engine) {
    bool is_any_used = false;
    spin_lock(engine->parts.pool_lock);
    LIST_EACH(link, &engine->registry.live)
        is_any_used |= pin_is_borrowed(&registration_in(link)->pin);
    spin_unlock(engine->parts.pool_lock);
    return is_any_used;
}

void registrations_release_all(struct engine *engine) {
    spin_lock(engine->parts.pool_lock);
    while (!list_is_empty(&engine->registry.live))
        registration_release(engine, registration_in(engine->registry.live.next));
    spin_unlock(engine->parts.pool_lock);
}

/* ---- Ending ---- */

/* If memory runs out, the next round tries again. */
static void find_users(struct engine *engine, struct registration *registration) {
    if (registration->knows_users)
        return;
    registration->knows_users =
        order_find_host_uses(engine, registration->range.begin, registration->range.end,
                             HOST_READS | HOST_WRITES, WAIT_ON_HOST, &registration->users);
    DEPENDENCIES_EACH(user, &registration->users)
        waiters_watch_point(engine, user->point);
}

void registry_adopt_released(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    struct registry *registry = &engine->registry;
    if (registry->adopted_count == counter_read(&registry->released_count))
        return;
    struct link *last_known = registry->ending.previous;
    spin_lock(engine->parts.pool_lock);
    for (struct link *link; (link = list_pop(&registry->released));)
        list_append(&registry->ending, link);
    registry->adopted_count = counter_read(&registry->released_count);
    spin_unlock(engine->parts.pool_lock);
    for (struct link *link = last_known->next; link != &registry->ending; link = link->next)
        find_users(engine, registration_in(link));
}

static bool users_are_done(struct engine *engine, struct registration *registration) {
    find_users(engine, registration);
    return pin_close(&registration->pin) && registration->knows_users &&
           dependencies_have_passed(&registration->users);
}

static bool may_be_computing(const struct engine *engine) {
    LIST_EACH(link, &engine->streams.busy) {
        struct stream *stream = STREAM_IN(link, in_use);
        if (stream->last_compute > stream->device_done &&
            !timepoint_is_gated((struct timepoint){&stream->timeline, stream->device_done + 1}))
            return true;
    }
    return false;
}

static bool may_unpin(const struct engine *engine, struct registration *registration) {
    if (!registration->pin.wrapper || engine->parts.device->traits.runs_on_host_threads)
        return true;
    if (!registration->unpin_by)
        registration->unpin_by = deadline_after(LONGEST_WAIT_FOR_A_PAUSE);
    return !may_be_computing(engine) || clock_now() >= registration->unpin_by;
}

static void unpin(struct engine *engine, struct registration *registration) {
    if (!registration->pin.wrapper)
        return;
    if (!process_enter_background()) {
        pin_abandon(&registration->pin);
        return;
    }
    engine_unlock(engine);
    pin_destroy(&registration->pin, engine->parts.device);
    process_leave_background();
    engine_lock(engine);
}

/* The release function has run by the time that a waiter sees the registration gone. */
static void end(struct engine *engine, struct registration *registration) {
    struct registry *registry = &engine->registry;
    spin_lock(engine->parts.pool_lock);
    counter_subtract(&registry->bytes, bytes_of(registration));
    spin_unlock(engine->parts.pool_lock);
    list_remove(&registration->link);
    if (registration->token)
        token_give_back(engine, registration->token);
    registration->token = NULL;
    discard(engine, registration);
    retirement_call(engine);
}

static void pin_overlapping(struct engine *engine) {
    struct registry *registry = &engine->registry;
    registry->pins_seen = pins_generation();
    if (!process_enter_background())
        return;
    engine_unlock(engine);
    spin_lock(engine->parts.pool_lock);
    for (uint64_t left = counter_read(&registry->overlapping_count);
         left && !list_is_empty(&registry->overlapping); left--) {
        struct registration *next =
            CONTAINER_OF(registry->overlapping.next, struct registration, in_overlapping);
        spin_unlock(engine->parts.pool_lock);
        enum pin_outcome outcome = try_to_pin(engine, next);
        spin_lock(engine->parts.pool_lock);
        set_overlapping(registry, next, outcome == PIN_OVERLAPS && !next->number);
    }
    spin_unlock(engine->parts.pool_lock);
    process_leave_background();
    engine_lock(engine);
}

static bool end_those_due(struct engine *engine) {
    struct link *ending = &engine->registry.ending;
    bool advanced = false;
    registry_adopt_released(engine);
    for (struct link *link = ending->next, *next; link != ending; link = next) {
        next = link->next;
        struct registration *registration = registration_in(link);
        if (users_are_done(engine, registration) && may_unpin(engine, registration)) {
            unpin(engine, registration);
            end(engine, registration);
            advanced = true;
        }
    }
    return advanced;
}

bool registry_advance(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    struct registry *registry = &engine->registry;
    bool advanced = !registry_is_at_rest(registry) && end_those_due(engine);
    if (counter_read(&registry->overlapping_count) && registry->pins_seen != pins_generation())
        pin_overlapping(engine);
    if (!advanced)
        return false;
    registry->ended_count = list_is_empty(&registry->ending)
                                ? registry->adopted_count
                                : registration_in(registry->ending.next)->number - 1;
    retirement_note_completions(engine);
    waiters_note_advance(engine);
    return true;
}

/* ---- Checking ---- */

static uint64_t bytes_in(const struct link *list) {
    uint64_t bytes = 0;
    LIST_EACH(link, list)
        bytes += bytes_of(registration_in(link));
    return bytes;
}

/* A call under way is charged before it is listed. */
void registry_audit(struct engine *engine, struct audit *audit) {
    ASSERT_HELD(RANK_ENGINE);
    const struct registry *registry = &engine->registry;
    spin_lock(engine->parts.pool_lock);
    uint64_t live_bytes = counter_read(&registry->live_bytes);
    uint64_t bytes = counter_read(&registry->bytes);
    audit_require(audit, bytes_in(&registry->live) <= live_bytes, "live registrations are counted");
    audit_require(audit, bytes == live_bytes + bytes_in(&registry->released) + bytes_in(&registry->ending),
                  "registered bytes are live, released or ending");
    audit_require(audit, bytes <= registry->budget, "registered bytes keep to their budget");
    spin_unlock(engine->parts.pool_lock);
}
