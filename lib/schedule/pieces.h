/* Staged transfers. Ordinary memory is cut into pieces that pass through a pinned ring: workers copy some
 * while the device moves others. An upload's pieces are filled, issued, then freed; a download's are issued,
 * emptied, then freed. All of it needs the schedule lock. */
#ifndef LIB_SCHEDULE_PIECES_H
#define LIB_SCHEDULE_PIECES_H

#include "lib/memory/copier.h"
#include "lib/schedule/step.h"

enum { MAX_PIECES = 64 };

struct piece {
    struct step *step;
    uint64_t start; /* in the step's box, counted as if packed */
    struct ring_claim claim;
    struct copy_job job; /* between the claim and the caller's memory */
    cl_event event;
};

/* Counts of pieces so far, each at most the one before it. */
struct pieces {
    uint64_t cut, issued, ended, freed;
    uint64_t issued_before; /* at the last look */
    struct step *uncut;     /* uploads: where filling ahead goes on */
    uint32_t large_count;   /* pieces in flight that are too large to leave until someone waits */
    struct ring ring;
    struct piece slots[MAX_PIECES];
};

void pieces_note_step(struct pieces *pieces, struct step *step);
void pieces_forget_step(struct pieces *pieces, const struct step *step);

/* These three return whether anything advanced. */

/* Starts copying for uploads, ahead of what the device has to wait for. */
bool pieces_fill_ahead(struct scheduler *scheduler);

/* Issues those of the step's pieces that are ready. The step gets its event with the last. */
bool pieces_issue(struct scheduler *scheduler, struct step *step);

/* Sees to pieces whose command or copy has ended. */
bool pieces_collect(struct scheduler *scheduler, enum lane_id lane);

/* The oldest piece that the device has yet to finish, or null. */
static inline struct piece *pieces_oldest_on_device(struct pieces *pieces) {
    return pieces->ended < pieces->issued ? &pieces->slots[pieces->ended % MAX_PIECES] : NULL;
}

#endif
