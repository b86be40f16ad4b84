#include "lib/exec/state.h"

/* This lies on the stack of a caller that waits for room. */
struct applicant {
    struct link link;
    uint64_t copied_bytes;
};

void admission_init(struct admission *admission, const clpool_config *config) {
    admission->most_operations = config->max_operations;
    admission->most_copied_bytes = config->max_copied_bytes;
    list_init(&admission->waiting);
}

/* Every earlier applicant has an operation set aside for it. One operation may exceed the limit of bytes, if
 * no other counts against that. */
static bool has_room(const struct admission *admission, const struct applicant *applicant) {
    uint64_t operations = counter_read(&admission->in_flight);
    bool bytes_are_awaited = false;
    for (const struct link *link = admission->waiting.next;
         link != &admission->waiting && link != &applicant->link; link = link->next) {
        operations++;
        bytes_are_awaited |= CONTAINER_OF(link, struct applicant, link)->copied_bytes > 0;
    }
    bool bytes_fit = !admission->copied_bytes ||
                     admission->copied_bytes + applicant->copied_bytes <= admission->most_copied_bytes;
    return operations < admission->most_operations &&
           (!applicant->copied_bytes || (bytes_fit && !bytes_are_awaited));
}

bool admission_has_room(const struct admission *admission, uint64_t copied_bytes) {
    return has_room(admission, &(struct applicant){.copied_bytes = copied_bytes});
}

static bool is_admitted(struct engine *engine, const struct goal *goal) {
    return has_room(&engine->admission, goal->subject);
}

clpool_status admission_await(struct engine *engine, uint64_t copied_bytes, uint32_t flags,
                              clpool_error *error) {
    ASSERT_HELD(RANK_ENGINE);
    struct admission *admission = &engine->admission;
    struct applicant applicant = {.copied_bytes = copied_bytes};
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
