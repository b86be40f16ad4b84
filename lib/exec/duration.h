/* Which launches are brief. The engine learns that from the polls that it makes anyway: a launch that is seen
 * to end soon after it was issued is brief, and so is the next with the same signature, until one is seen to
 * take long.
 *
 * A wrong guess never changes a result. It can make a little work wait for one long kernel, once. */
#ifndef LIB_EXEC_DURATION_H
#define LIB_EXEC_DURATION_H

#include "lib/exec/stream.h"

enum { BRIEF_SIGNATURE_BITS = 9 };

/* The engine's lock guards this. */
struct durations {
    uint64_t brief[1 << BRIEF_SIGNATURE_BITS];
};

static inline size_t duration_slot_of(const struct launch *launch) {
    return launch->signature >> (64 - BRIEF_SIGNATURE_BITS);
}

static inline bool launch_is_brief(const struct durations *durations, const struct launch *launch) {
    return durations->brief[duration_slot_of(launch)] == launch->signature;
}

/* Learns from a node that has just been seen to end, together with its stream's nodes up to `through`. */
void durations_note_ended(struct durations *durations, const struct node *node, uint64_t through);

/* Learns from a stream whose first fence had not passed at `now`. */
void durations_note_running(struct durations *durations, const struct stream *stream, uint64_t now);

#endif
