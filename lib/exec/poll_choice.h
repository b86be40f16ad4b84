/* Whether a wait for brief work polls before it sleeps, where the driver runs on the host's threads.
 *
 * A poll that succeeds spares the caller a wake, which gains a tenth of a solver's step where wakes are slow.
 * But it also keeps the driver's threads off the caller's core, which loses a third where they are quick, and
 * mostly in the next submissions. So a trial now and then times a run of whole steps each way, from one wait
 * to the next. A poll that fails has taken a core from the work, and each failure makes the next poll rarer.
 *
 * A record that is all zeros is ready for use. The engine's lock guards it. */
#ifndef LIB_EXEC_POLL_CHOICE_H
#define LIB_EXEC_POLL_CHOICE_H

#include <stdbool.h>
#include <stdint.h>

enum { TRIAL_RUN = 16, TRIAL_STEPS = 2 * TRIAL_RUN };

struct poll_choice {
    bool prefers_sleep;     /* This is the verdict of the last trial. */
    uint32_t rest;          /* So many waits lie between that trial and the next. */
    uint32_t waits;         /* So many have begun since it ended. */
    uint32_t polls_to_skip; /* So many waits are to sleep in any case. */
    uint32_t backoff;       /* So many will, after the next poll that fails. */
    uint64_t waited_at;
    uint64_t step_times[TRIAL_STEPS]; /* The preferred way has the first run. */
};

/* Notes a wait that begins at `now`, and returns whether it should poll. */
bool poll_choice_begin_wait(struct poll_choice *choice, uint64_t now);

void poll_choice_note_poll(struct poll_choice *choice, bool has_succeeded);

#endif
