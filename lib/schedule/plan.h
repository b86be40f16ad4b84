/* A plan: an operation before it is accepted. Everything that can fail is checked and reserved while
 * planning, so a refusal changes nothing and a commit needs nothing more. */
#ifndef LIB_SCHEDULE_PLAN_H
#define LIB_SCHEDULE_PLAN_H

#include "lib/schedule/wait.h"

enum { MAX_WAIT_EVENTS = 4096, MAX_TEMPORARIES = 2 * CLPOOL_MAX_ARGS };

struct plan {
    struct scheduler *scheduler;
    const clpool_submit *options;
    clpool_error *error;
    struct step *first, *last;
    struct token *token;
    uint64_t copied_bytes;
    bool admitted;
    bool ignores_limits;    /* for a marker of the library's own, in a call that may not wait */
    struct receipt receipt; /* once committed */
    uint32_t temporary_count;
    struct block *temporaries[MAX_TEMPORARIES];
};

/* Whatever it returns, plan_end must follow. */
clpool_status plan_begin(struct plan *plan, struct scheduler *scheduler, const clpool_submit *options,
                         clpool_error *error);

/* Abandons what was not committed, and lets go of the temporary blocks. */
void plan_end(struct plan *plan);

/* Adds a marker, for the caller to make into another command. */
clpool_status plan_add(struct plan *plan, enum lane_id lane, struct step **step);
void plan_append(struct plan *plan, struct step *step);

static inline void step_use(struct step *step, struct block *block, uint32_t access) {
    ASSERT(step->use_count < COUNT_OF(step->own_uses));
    step->own_uses[step->use_count++] = (struct use){block, access};
}

/* A pooled block that goes back to the cache, busy, when the plan ends. */
clpool_status plan_temporary(struct plan *plan, struct request request, struct block **block);

/* Call before reading the caller's memory: waits for earlier work that has yet to write it. */
clpool_status plan_read_host(struct plan *plan, const void *address, uint64_t bytes);

/* Waits at the limits of work in flight, copies the copied sources, and reserves the token. */
clpool_status plan_prepare(struct plan *plan);

/* Accepts a prepared plan, unless the pool has failed or its memory is checked out. */
clpool_status plan_commit(struct plan *plan);

static inline clpool_status plan_submit(struct plan *plan) {
    TRY(plan_prepare(plan));
    return plan_commit(plan);
}

/* A block with one reference, by way of the whole out-of-memory ladder. */
clpool_status scheduler_take_block(struct scheduler *scheduler, const struct request *request, uint32_t flags,
                                   struct block **block, clpool_error *error);

#endif
