/* Launches of one kernel on small host arrays share their transfers, since a command costs more than their
 * bytes. The first opens a group: its temporaries have a seat for each launch, and its nodes are held back.
 * Those that follow take the next seats, and ride on those nodes. So a group has one upload for each input,
 * one download for each output, and one node for all its kernels.
 *
 * A group is sealed, and goes on like any other operation, when it is full, when anything else is submitted
 * or awaited, or when the burst pauses. Its launches end together. So a group opens only when there are more
 * such launches than compute streams, and is only as large as each stream's share of them would be anyway.
 *
 * All of it needs the engine's lock, unless it says otherwise. */
#ifndef LIB_EXEC_MERGE_H
#define LIB_EXEC_MERGE_H

#include "lib/exec/node.h"
#include "lib/exec/operation.h"

struct group;

struct merges {
    struct group *open;
    counter open_key;   /* This is the open group's, or 0. */
    counter run_key;    /* The latest launches have this key, */
    counter run_seats;  /* and warrant a group of so many. */
    uint64_t run;       /* This counts them. */
    uint64_t unawaited; /* So many of them have come since the last wait. A pause halves it. */
};

/* ---- These need no lock ---- */

/* Accepts a launch with host arrays into the open group, if it can. If it is to open one, this gives the
 * operation its `group`. */
clpool_status merge_try_to_join(struct operation *operation);

/* Fits an operation that has a group and gives its temporaries their seats, or else takes the group away. */
clpool_status merge_make_seats(struct operation *operation);

void merge_destroy_group(struct engine *engine, struct group *group);

/* ---- These need the engine's lock ---- */

/* The first comes before an operation is accepted, if that has a key or there is a run. The second comes
 * afterwards, if it still has a group. */
void merge_before_accepting(struct operation *operation);
void merge_after_accepting(struct operation *operation);

bool merge_holds(const struct engine *engine, const struct node *node);

/* Both need an open group. */
void merge_seal(struct engine *engine);
void merge_seal_after_pause(struct engine *engine);

#endif
