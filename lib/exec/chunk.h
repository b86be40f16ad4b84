/* Transfers through the rings. Ordinary memory is cut into chunks that pass through pinned memory, so that
 * workers copy some while the device moves others. An upload's chunks are filled, issued and freed; a
 * download's are issued, drained and freed.
 *
 * A transfer that has to wait for other work may hold chunks for long. So it gets none of a ring's reserve,
 * which lets any transfer that is free to run get through, if only a chunk at a time.
 *
 * All of it needs the engine's lock. */
#ifndef LIB_EXEC_CHUNK_H
#define LIB_EXEC_CHUNK_H

#include "lib/exec/node.h"
#include "lib/memory/copier.h"

enum { MOST_CHUNKS = 96, RESERVED_CHUNKS = 16 };

struct chunk {
    struct link link; /* It is spare, filled, or draining; or else on the device, and in no list. */
    struct fence fence;
    uint64_t start; /* This is its place in the node's box, counted as if that were packed. */
    struct ring_allocation allocation;
    struct copy_job job; /* This copies between the allocation and the caller's memory. */
};

/* A channel has the chunks of one direction. */
struct channel {
    struct ring ring;
    uint32_t open_count;
    uint32_t large_count; /* So many of the open chunks are copied by the workers. */
    uint32_t used_records;
    uint64_t bypassing_bytes; /* So many have gone straight to the driver since the ring was last used. */
    struct link spare;
    struct chunk records[MOST_CHUNKS];
};

struct chunks {
    struct link fill_queue; /* These uploads have bytes to fill ahead. The oldest comes first. */
    struct link draining;   /* These chunks are freed when their copy is done. */
    uint64_t unissued_uploads, incomplete_uploads; /* These count the uploads that fill ahead. */
    bool fills_into_cache;
    struct channel up, down;
};

static inline struct channel *chunks_channel_of(struct chunks *chunks, const struct node *node) {
    return node->command->kind == COMMAND_UPLOAD ? &chunks->up : &chunks->down;
}

void chunks_init(struct chunks *chunks, uint64_t ring_bytes, uint32_t workers);

/* These follow a node of the ring route: when it has been given that, when it has been issued or skipped,
 * and, if it fills ahead, when it completes. */
void chunks_note_queued(struct chunks *chunks, struct node *node);
void chunks_note_issued(struct engine *engine, struct node *node);
void chunks_note_complete(struct chunks *chunks);

void chunk_pass_fence(struct engine *engine, struct fence *fence);

/* These three return whether anything advanced. */

/* Starts copying for uploads, ahead of what the device has to wait for. */
bool chunks_fill_ahead(struct engine *engine);

/* Issues those of a ready node's chunks that can go. With the last, the node is issued. */
bool chunks_issue(struct engine *engine, struct node *node);

bool chunks_free_drained(struct engine *engine);

#endif
