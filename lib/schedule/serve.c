/* The pool thread's share of the work. It polls, ever more rarely, and sleeps for good once nothing is in
 * flight. A callback doubles the cost of a launch and some drivers skip them, so it asks for one only as it
 * goes to sleep, and only on the next command that somebody cares about. */
#include "lib/device/event.h"
#include "lib/schedule/scheduler.h"

#define EAGER_POLLING (500 * MICROSECOND)
#define SHORTEST_NAP (1 * MILLISECOND)
#define LONGEST_NAP (20 * MILLISECOND)

/* Napping this long after the last work saves a loop of short operations from waking the thread for each. */
#define REST_BEFORE_SLEEP (10 * MILLISECOND)

enum { HINT_SEARCH = 256 };

static _Thread_local const struct scheduler *served;

void serve_begin(struct scheduler *scheduler) {
    served = scheduler;
}

bool serve_is_this_thread(const struct scheduler *scheduler) {
    return served == scheduler;
}

static bool wants_every_advance(const struct scheduler *scheduler) {
    return scheduler->progress_watchers || scheduler->tokens.awaiting_progress ||
           scheduler_has_unissued(scheduler);
}

static bool lane_needs_attention(const struct scheduler *scheduler, uint32_t id) {
    const struct lane *lane = &scheduler->lanes[id];
    return lane->head && (wants_every_advance(scheduler) || lane->watched_count ||
                          (id == LANE_DOWNLOAD && lane->pieces.large_count));
}

static bool needs_attention(const struct scheduler *scheduler) {
    return lane_needs_attention(scheduler, LANE_UPLOAD) || lane_needs_attention(scheduler, LANE_COMPUTE) ||
           lane_needs_attention(scheduler, LANE_DOWNLOAD);
}

void serve_nudge(struct scheduler *scheduler) {
    ASSERT_HELD(RANK_SCHEDULE);
    bool wake = scheduler->thread_asleep || scheduler_has_unissued(scheduler);
    for (uint32_t id = 0; id < LANES && !wake; id++)
        wake = lane_needs_attention(scheduler, id) &&
               scheduler->lanes[id].hinted <= scheduler_settled(scheduler, id);
    if (wake) {
        scheduler->thread_asleep = false;
        bell_ring(&scheduler->domain->bell);
    }
}

enum service_state serve_once(struct scheduler *scheduler, struct service *service) {
    scheduler_lock(scheduler);
    scheduler->thread_asleep = false;
    bool advanced = scheduler_pump(scheduler);
    advanced |= tokens_call(scheduler);
    /* Others' advances count too: a waiter may be retiring everything itself. */
    if (service->advances != scheduler->advances + counter_read(&scheduler->sequence)) {
        service->advances = scheduler->advances + counter_read(&scheduler->sequence);
        service->active_at = clock_now();
    }
    bool is_busy = !timeline_is_idle(&scheduler->timeline) || !tokens_are_all_called(&scheduler->tokens);
    scheduler_unlock(scheduler);
    service->again = advanced;
    if (is_busy)
        return SERVICE_BUSY;
    return clock_now() < service->active_at + REST_BEFORE_SLEEP ? SERVICE_RESTING : SERVICE_IDLE;
}

/* The event whose end would let the lane's next wanted thing happen, or null. */
static cl_event next_event_of_interest(struct scheduler *scheduler, struct lane *lane, uint64_t *ticket) {
    struct piece *piece = pieces_oldest_on_device(&lane->pieces);
    bool wants_head = wants_every_advance(scheduler);
    struct step *step = lane->head;
    if (!wants_head && lane->watched_count)
        for (int i = 0; i < HINT_SEARCH && !step->watched && step->next; i++)
            step = step->next;
    bool piece_matters = piece && (wants_head || piece->step->lane == LANE_DOWNLOAD);
    if (piece_matters && (piece->step->ticket <= step->ticket || (!wants_head && !lane->watched_count))) {
        *ticket = piece->step->ticket;
        return piece->event;
    }
    *ticket = step->ticket;
    return step->event;
}

/* Collects retained events, since a callback may run as it is registered and no lock may be held then. */
static size_t choose_hints(struct scheduler *scheduler, cl_event events[LANES]) {
    size_t count = 0;
    for (uint32_t id = 0; id < LANES; id++) {
        struct lane *lane = &scheduler->lanes[id];
        uint64_t ticket;
        cl_event event =
            lane_needs_attention(scheduler, id) ? next_event_of_interest(scheduler, lane, &ticket) : NULL;
        /* An event's address may be reused, but not within one ticket and count of pieces. */
        if (!event || (lane->hinted == ticket && lane->hinted_piece == lane->pieces.ended))
            continue;
        if (event_retain(event) == CL_SUCCESS) {
            lane->hinted = ticket;
            lane->hinted_piece = lane->pieces.ended;
            events[count++] = event;
        }
    }
    return count;
}

void serve_pause(struct scheduler *scheduler, struct service *service, uint32_t seen) {
    struct bell *bell = &scheduler->domain->bell;
    if (service->again || bell_peek(bell) != seen)
        return;
    uint64_t now = clock_now();
    uint64_t quiet_for = now - service->active_at;
    cl_event hints[LANES];
    scheduler_lock(scheduler);
    bool keeps_polling = scheduler->eager && quiet_for < EAGER_POLLING && needs_attention(scheduler);
    size_t hint_count = keeps_polling ? 0 : choose_hints(scheduler, hints);
    bool sleeps = scheduler->thread_asleep = timeline_is_idle(&scheduler->timeline) && service->may_sleep;
    scheduler_unlock(scheduler);
    for (size_t i = 0; i < hint_count; i++) {
        event_hint(hints[i], bell);
        event_release(hints[i]);
    }
    if (keeps_polling)
        bell_spin(bell, seen, now + 2 * MICROSECOND);
    else
        bell_sleep(bell, seen,
                   sleeps ? NO_DEADLINE : now + smaller(larger(quiet_for / 2, SHORTEST_NAP), LONGEST_NAP));
}
