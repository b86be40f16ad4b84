/* From complete to retired. A token is reserved before its operation is accepted, parked on the node that it
 * waits for, and given back once. Work retires when it is complete and the release functions that were due by
 * then have returned, so that a caller who has waited may count on them. */
#ifndef LIB_EXEC_RETIREMENT_H
#define LIB_EXEC_RETIREMENT_H

#include "lib/base/handle_table.h"
#include "lib/exec/node.h"

struct token {
    struct token *next;
    void *value;
    clpool_release_fn release;
    clpool_status status;
    uint64_t serial;          /* A token that awaits all earlier work awaits the nodes up to this one. */
    uint64_t registrations;   /* It also awaits the end of so many that have been released. */
    struct handle_slot *slot; /* This shows it in leak reports. */
};

struct token_queue {
    struct token *first, *last;
};

struct retirement {
    /* The engine's lock guards these. */
    uint64_t retired_serial; /* Every node up to this one has retired. */
    struct token_queue awaiting_all, awaiting_progress;
    struct token_queue to_call;
    atomic_bool has_calls; /* This shows whether `to_call` has any, to a reader with no lock. */
    uint64_t parked_calls; /* So many tokens with release functions are parked on nodes. */
    bool is_calling;

    int descriptor;
    struct mutex lock; /* This guards the rest. */
    struct token_queue to_drain;
    bool is_closed;
};

/* On failure too, call retirement_destroy. */
clpool_status retirement_init(struct retirement *retirement, clpool_error *error);
void retirement_destroy(struct engine *engine);

clpool_status token_reserve(struct engine *engine, void *value, clpool_release_fn release, const char *label,
                            struct token **reserved, clpool_error *error);
/* Leaves `reserved` alone if the options ask for no token. */
static inline clpool_status token_reserve_for(struct engine *engine, const clpool_submit *options,
                                              struct token **reserved, clpool_error *error) {
    if (USUALLY(!options->token && !options->release))
        return CLPOOL_OK;
    return token_reserve(engine, options->token, options->release, options->label, reserved, error);
}

void token_discard(struct engine *engine, struct token *token);

/* ---- These need the engine's lock ---- */

static inline bool retirement_is_done(const struct retirement *retirement) {
    return !retirement->to_call.first && !retirement->is_calling;
}

static inline bool retirement_expects_calls(const struct retirement *retirement) {
    return retirement->parked_calls || !retirement_is_done(retirement);
}

void token_park(struct engine *engine, struct token *token, struct node *node);

/* Gives back a token that was never parked, with the pool's status. */
void token_give_back(struct engine *engine, struct token *token);

/* Gives back the tokens that were parked on a node that is now complete. */
void tokens_give_back(struct engine *engine, struct token *parked);

/* Retires what has completed, unless release functions must run first. */
void retirement_note_completions(struct engine *engine);

/* Gives back the tokens that await any advance. */
void retirement_note_progress(struct engine *engine);

/* The progress thread runs the release functions with this, which drops the lock. Returns false if there were
 * none. */
bool retirement_call(struct engine *engine);

#endif
