/* A step: one command of an operation, from its planning until it has settled. An operation is a chain of
 * steps, each waiting for the one before, so the last stands for them all. */
#ifndef LIB_SCHEDULE_STEP_H
#define LIB_SCHEDULE_STEP_H

#include "lib/device/command.h"
#include "lib/memory/block.h"
#include "lib/memory/ring.h"
#include "lib/memory/staging.h"

struct scheduler;

struct use {
    struct block *block;
    uint32_t access;
};

/* What a step does to the counts of mappings and loans on its blocks. */
enum checkout_change { CHECKOUT_NONE, CHECKOUT_BEGIN, CHECKOUT_END };

/* Both run under the schedule lock. */
struct step_hooks {
    /* Optional: CLPOOL_PENDING holds the step back, and an error fails the pool. */
    clpool_status (*gate)(struct step *step, clpool_error *error);
    /* Optional: runs once, when the step settles or its plan is abandoned (then without the lock). If the
     * step succeeded, an error fails the pool. */
    clpool_status (*finish)(struct scheduler *scheduler, struct step *step, clpool_status outcome,
                            clpool_error *error);
};

enum { STEP_NAME_BYTES = 96 };

/* Its planner's until the plan is committed, and then under the schedule lock. */
struct step {
    struct step *next; /* in the plan, then in the lane */
    enum lane_id lane;
    enum queue_role queue; /* chosen when it is issued */
    uint64_t ticket;
    struct mark needs[LANES]; /* the device waits for these */
    uint64_t after[LANES];    /* tickets that must settle before it starts, for the sake of host memory */
    cl_event event;

    const struct use *uses; /* read only until the commit */
    uint32_t use_count;
    enum checkout_change checkout;
    struct use own_uses[2];

    /* A transfer's host memory. */
    bool copies_source;      /* until the plan has made the copy */
    bool awaits_writer;      /* outside work may have yet to write the source */
    bool fills_mapping;      /* the host copies into what the step before has mapped */
    bool staged;             /* travels in pieces, through a ring */
    uint32_t open_pieces;    /* cut, and not yet freed */
    uint64_t cut;            /* bytes put into pieces */
    uint64_t repeat_bytes;   /* a copied source this long is repeated to fill the box */
    struct range host_range; /* in the lane's tree, unless it is empty */
    struct region *region;   /* retained */
    struct ring_claim claim; /* the copy of a copied source */
    void *spill;             /* or, if the ring was full, this */

    void *scratch; /* see step_scratch */
    struct recycler *scratch_home;
    cl_event *outside; /* retained; in the scratch */
    uint32_t outside_count;

    bool ends_operation;
    bool is_relayed;       /* another pool waits for it */
    bool watched;          /* a token or a sleeper waits for it */
    uint64_t copied_bytes; /* its operation's share of the limit */
    struct token *tokens;

    const struct step_hooks *hooks;
    void *context;
    uint64_t digest;    /* for the hooks */
    uint64_t issued_at; /* while tracing */

    /* These two are not cleared for a new step, but for their first field. */
    struct command command;
    char name[STEP_NAME_BYTES]; /* for the trace and messages; may be empty */
};

/* The host's side of a transfer. */
static inline struct place *step_host_place(struct step *step) {
    struct place *from = &step->command.copy.from;
    return from->kind == PLACE_HOST ? from : &step->command.copy.to;
}

/* A marker in `lane`, or null. */
struct step *step_create(struct scheduler *scheduler, enum lane_id lane);

enum { SMALL_SCRATCH_BYTES = 2048, MAX_SCRATCH_BYTES = 48 * 1024 };

/* Memory that lives as long as the step; one piece a step. Null if there is none to be had. */
void *step_scratch(struct scheduler *scheduler, struct step *step, size_t bytes);

/* Gives back everything that the step holds, but runs no hook. */
void step_destroy(struct scheduler *scheduler, struct step *step);

/* For a step that was never committed. */
void step_abandon(struct scheduler *scheduler, struct step *step);

#endif
