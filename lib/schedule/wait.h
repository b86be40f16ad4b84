/* Waiting for work. A waiter moves the work along itself, and polls briefly before it sleeps, because a
 * callback takes several times as long as a poll to tell of a short command's end. */
#ifndef LIB_SCHEDULE_WAIT_H
#define LIB_SCHEDULE_WAIT_H

#include "lib/schedule/scheduler.h"

/* The end of an operation. */
struct receipt {
    struct mark mark;
    enum lane_id lane;
    uint64_t sequence;
};

static inline struct receipt receipt_of(const struct handle_value *value) {
    return (struct receipt){{value->object, value->ticket}, value->lane, value->sequence};
}

static inline struct handle_value receipt_as_value(struct receipt receipt) {
    return (struct handle_value){.object = receipt.mark.step,
                                 .ticket = receipt.mark.ticket,
                                 .sequence = receipt.sequence,
                                 .lane = receipt.lane};
}

struct goal {
    /* Tested under the schedule lock. */
    bool (*is_reached)(struct scheduler *scheduler, const struct goal *goal);
    struct mark marks[LANES]; /* the steps whose settling may reach it */
    bool any_advance;         /* or anything may */
    uint64_t amount;          /* for is_reached */
};

/* An `is_reached`: every mark has settled. */
bool goal_has_settled(struct scheduler *scheduler, const struct goal *goal);

/* With the lock held: waits for the goal, or under CLPOOL_NO_WAIT gives CLPOOL_WOULD_BLOCK for `reason`. */
clpool_status wait_to_proceed(struct scheduler *scheduler, const struct goal *goal, uint32_t flags,
                              const char *reason, clpool_error *error);

/* The rest take the lock themselves, and give CLPOOL_OK, CLPOOL_PENDING or the failure of the work. */

clpool_status wait_for_operation(struct scheduler *scheduler, struct receipt receipt, uint64_t deadline,
                                 clpool_error *error);
/* Until one of the marks that is set has retired, however it ended. */
clpool_status wait_for_any(struct scheduler *scheduler, const struct mark marks[LANES], uint64_t deadline,
                           clpool_error *error);
clpool_status wait_for_all_work(struct scheduler *scheduler, uint64_t deadline, clpool_error *error);
clpool_status wait_for_host_memory(struct scheduler *scheduler, const void *address, uint64_t bytes,
                                   uint32_t access, uint64_t deadline, clpool_error *error);

/* Until the driver has the operation. Sets `event`, retained, or to null if the operation has settled. */
clpool_status wait_for_issue(struct scheduler *scheduler, struct receipt receipt, uint64_t deadline,
                             cl_event *event, clpool_error *error);

/* Until nothing at all is in flight, tokens included. */
void wait_for_rest(struct scheduler *scheduler);

/* After CLPOOL_WOULD_BLOCK from the heap or the slabs. CLPOOL_OK means try again; `tries` counts from 0. */
clpool_status wait_for_memory(struct scheduler *scheduler, uint32_t flags, uint64_t tries,
                              clpool_error *error);

/* Returns the token once the operation has retired, or with null when `when` has come. */
void notify_when(struct scheduler *scheduler, struct token *token, const struct receipt *receipt,
                 uint32_t when);

static inline bool operation_has_retired(const struct scheduler *scheduler, struct receipt receipt) {
    return receipt.mark.ticket <=
           atomic_load_explicit(&scheduler->lanes[receipt.lane].retired, memory_order_acquire);
}

#endif
