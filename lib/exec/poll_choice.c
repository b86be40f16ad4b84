#include "lib/exec/poll_choice.h"

#include "lib/base/basics.h"

#include <stdlib.h>

/* With a steady verdict, fewer than one wait in a hundred takes the slower way. */
enum { REST_GROWTH = 4, LONGEST_REST = 128 * TRIAL_RUN, MOST_SKIPPED_POLLS = 127 };

/* Polling uses a core, so it must gain at least this part of a step. */
enum { LEAST_GAIN_DIVISOR = 32 };

static int ascending(const void *left, const void *right) {
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

/* A mean would follow the program's pauses. */
static uint64_t median_of_run(uint64_t *times) {
    qsort(times, TRIAL_RUN, sizeof *times, ascending);
    return times[TRIAL_RUN / 2];
}

/* A new verdict may be chance, so the next trial follows it at once. */
static void end_trial(struct poll_choice *choice) {
    uint64_t polled = median_of_run(choice->step_times + (choice->prefers_sleep ? TRIAL_RUN : 0));
    uint64_t slept = median_of_run(choice->step_times + (choice->prefers_sleep ? 0 : TRIAL_RUN));
    bool prefers_sleep = polled + slept / LEAST_GAIN_DIVISOR >= slept;
    uint64_t longer_rest = smaller(REST_GROWTH * ((uint64_t)choice->rest + TRIAL_RUN), LONGEST_REST);
    choice->rest = prefers_sleep == choice->prefers_sleep ? (uint32_t)longer_rest : 0;
    choice->prefers_sleep = prefers_sleep;
    choice->waits = 0;
}

bool poll_choice_begin_wait(struct poll_choice *choice, uint64_t now) {
    ASSERT(choice->waits <= choice->rest + TRIAL_STEPS);
    if (choice->waits > choice->rest)
        choice->step_times[choice->waits - choice->rest - 1] = now - choice->waited_at;
    if (choice->waits == choice->rest + TRIAL_STEPS)
        end_trial(choice);
    choice->waited_at = now;
    bool tries_other_way = choice->waits++ >= choice->rest + TRIAL_RUN;
    if (choice->polls_to_skip) {
        choice->polls_to_skip--;
        return false;
    }
    return choice->prefers_sleep == tries_other_way;
}

void poll_choice_note_poll(struct poll_choice *choice, bool has_succeeded) {
    choice->polls_to_skip = has_succeeded ? 0 : choice->backoff;
    choice->backoff =
        has_succeeded ? choice->backoff / 2 : (uint32_t)smaller(2 * choice->backoff + 1, MOST_SKIPPED_POLLS);
}
