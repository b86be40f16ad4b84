#include "lib/exec/state.h"

/* This lies on the stack of a caller that waits for room. */
struct applicant {
    struct link link;
    struct host_load load;
};

void admission_init(struct admission *admission, const clpool_config *config) {
    admission->most_operations = config->max_operations;
    admission->most_load = (struct host_load){config->max_copied_bytes, config->max_lent_bytes};
    list_init(&admission->waiting);
}

/* One operation may exceed a limit of bytes, if no other counts against that. */
static bool bytes_fit(uint64_t wanted, uint64_t awaited, uint64_t taken, uint64_t limit) {
    return !wanted || (!awaited && (!taken || taken + wanted <= limit));
}

/* Every earlier applicant has an operation set aside for it. A limit of 0 on lent bytes is none. */
static bool has_room(const struct admission *admission, const struct applicant *applicant) {
    uint64_t operations = counter_read(&admission->in_flight);
    struct host_load awaited = {0};
    for (const struct link *link = admission->waiting.next;
         link != &admission->waiting && link != &applicant->link; link = link->next) {
        operations++;
        host_load_add(&awaited, CONTAINER_OF(link, struct applicant, link)->load);
    }
    struct host_load wanted = applicant->load, taken = admission->load, limit = admission->most_load;
    return operations < admission->most_operations &&
           bytes_fit(wanted.copied, awaited.copied, taken.copied, limit.copied) &&
           (!limit.lent || bytes_fit(wanted.lent, awaited.lent, taken.lent, limit.lent));
}

bool admission_has_room(const struct admission *admission, struct host_load load) {
    return has_room(admission, &(struct applicant){.load = load});
}

static bool is_admitted(struct engine *engine, const struct goal *goal) {
    return has_room(&engine->admission, goal->subject);
}

clpool_status admission_await(struct engine *engine, struct host_load load, uint32_t flags,
                              clpool_error *error) {
    ASSERT_HELD(RANK_ENGINE);
    struct admission *admission = &engine->admission;
    struct applicant applicant = {.load = load};
    if (has_room(admission, &applicant))
        return CLPOOL_OK;
    struct goal goal = {.is_reached = is_admitted, .interest = INTEREST_EVERY_ADVANCE, .subject = &applicant};
    list_append(&admission->waiting, &applicant.link);
    clpool_status status =
        goal_await_to_proceed(engine, &goal, flags, "the pool is at its limit of work in flight", error);
    list_remove(&applicant.link);
    if (!list_is_empty(&admission->waiting))
        event_count_signal(engine->parts.advanced);
    return status;
}
