/* The pool thread's share of the work. It polls, ever more rarely, and sleeps for good once nothing is in
 * flight. A callback doubles the cost of a launch and some drivers skip them, so it asks for one only as it
 * goes to sleep, and only on the next command that somebody cares about. */
#include "lib/device/event.h"
#include "lib/schedule/scheduler.h"

#define EAGER_POLLING (500 * MICROSECOND)
#define LONGEST_STAND_BACK (200 * MICROSECOND)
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

bool serve_allows_waiting(uint32_t flags) {
    return !(flags & CLPOOL_NO_WAIT) && !served;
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

void serve_summon(struct scheduler *scheduler) {
    atomic_store_explicit(&scheduler->submitted_at, 0, memory_order_relaxed);
    bell_ring(&scheduler->domain->bell);
}

/* Whether a submitter or a waiter is moving the work along. */
static bool is_in_other_hands(struct scheduler *scheduler) {
    return atomic_load_explicit(&scheduler->waiter_spinning, memory_order_relaxed) ||
           (counter_read(&scheduler->submitted_at) + BURST_GAP > clock_now() &&
            !atomic_load_explicit(&scheduler->delegated, memory_order_relaxed));
}

/* Taking over promptly means spinning, so without cores to spare it does so only while nothing is urgent. */
static bool stands_back(struct scheduler *scheduler) {
    return (scheduler->eager || !needs_attention(scheduler)) && is_in_other_hands(scheduler);
}

/* Not on the bell, whose every ring would cost the submitter a system call. */
static void stand_back(struct scheduler *scheduler) {
    uint64_t end = clock_now() + LONGEST_STAND_BACK;
    for (uint64_t look_at = 0, now; (now = clock_now()) < end; cpu_relax()) {
        if (now < look_at)
            continue;
        if (!is_in_other_hands(scheduler) ||
            atomic_load_explicit(&scheduler->tokens.has_calls, memory_order_relaxed))
            return;
        look_at = now + 5 * MICROSECOND;
    }
}

enum service_state serve_once(struct scheduler *scheduler, struct service *service) {
    scheduler_lock(scheduler);
    scheduler->thread_asleep = false;
    order_adopt_orphans(scheduler);
    service->stood_back = stands_back(scheduler);
    bool advanced = !service->stood_back && scheduler_pump(scheduler);
    advanced |= tokens_call(scheduler);
    /* Others' advances count too: a waiter may be retiring everything itself. */
    if (service->advances != scheduler->advances + counter_read(&scheduler->sequence)) {
        service->advances = scheduler->advances + counter_read(&scheduler->sequence);
        service->active_at = clock_now();
    }
    service->is_urgent = scheduler->eager && needs_attention(scheduler);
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
    uint64_t now = clock_now();
    if (service->stood_back && service->is_urgent) {
        stand_back(scheduler);
        return;
    }
    if (service->again || bell_peek(bell) != seen)
        return;
    uint64_t quiet_for = now - service->active_at;
    uint64_t nap = service->stood_back ? 0 : smaller(quiet_for / 2, LONGEST_NAP);
    uint64_t wake_at = now + larger(nap, SHORTEST_NAP);
    cl_event hints[LANES];
    scheduler_lock(scheduler);
    bool keeps_polling = scheduler->eager && quiet_for < EAGER_POLLING && needs_attention(scheduler);
    size_t hint_count = keeps_polling ? 0 : choose_hints(scheduler, hints);
    scheduler->thread_asleep = timeline_is_idle(&scheduler->timeline) && service->may_sleep;
    wake_at = scheduler->thread_wakes_at = scheduler->thread_asleep ? NO_DEADLINE : wake_at;
    scheduler_unlock(scheduler);
    for (size_t i = 0; i < hint_count; i++) {
        event_hint(hints[i], bell);
        event_release(hints[i]);
    }
    if (keeps_polling)
        bell_spin(bell, seen, now + 2 * MICROSECOND);
    else
        bell_sleep(bell, seen, wake_at);
}
