/* Tokens: reserved before an operation is accepted, parked on the step they wait for, and given back once. */
#ifndef LIB_SCHEDULE_TOKENS_H
#define LIB_SCHEDULE_TOKENS_H

#include "lib/base/handle_table.h"
#include "lib/base/recycler.h"
#include "lib/memory/timeline.h"

struct scheduler;

struct token {
    struct token *next;
    void *value;
    clpool_release_fn release;
    clpool_status status;
    struct mark awaits[LANES];
    struct handle_slot *slot; /* shows it in leak reports */
};

struct token_queue {
    struct token *first, *last;
};

struct tokens {
    struct recycler records;
    struct token_queue to_call;      /* schedule lock: for the pool's thread */
    atomic_bool has_calls;           /* to_call is not empty */
    bool calling;                    /* schedule lock */
    struct token *awaiting_progress; /* schedule lock */
    struct mutex lock;
    struct token_queue to_drain; /* lock */
    bool closed;                 /* lock */
    int descriptor;
};

/* On failure too, call tokens_destroy. */
clpool_status tokens_init(struct tokens *tokens, clpool_error *error);
void tokens_destroy(struct scheduler *scheduler);

/* No more will come: the descriptor stays readable, like a pipe's at its end. */
void tokens_close(struct tokens *tokens);

clpool_status token_reserve(struct scheduler *scheduler, void *value, clpool_release_fn release,
                            const char *label, struct token **reserved, clpool_error *error);
void token_discard(struct scheduler *scheduler, struct token *token);

/* The oldest returned record; else CLPOOL_PENDING, or CLPOOL_ERROR_CLOSED if none will ever come. */
clpool_status tokens_drain_one(struct scheduler *scheduler, clpool_record *record);

/* ---- With the schedule lock held ---- */

/* Parks each token of the list on a step that it still awaits, or else returns it. */
void tokens_pass_on(struct scheduler *scheduler, struct token *list);

void tokens_await_progress(struct scheduler *scheduler, struct token *token);
void tokens_note_progress(struct scheduler *scheduler);

static inline bool tokens_are_all_called(const struct tokens *tokens) {
    return !tokens->to_call.first && !tokens->calling;
}

/* Lets waiters see what has settled, unless release functions must run first. */
void tokens_publish_retired(struct scheduler *scheduler);

/* For the pool's thread: runs the release functions with the lock dropped. False if there were none. */
bool tokens_call(struct scheduler *scheduler);

#endif
