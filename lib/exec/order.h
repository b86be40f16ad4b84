/* Program order: what a node must wait for, from the bytes that it and earlier nodes refer to. All of it
 * needs the engine's lock. */
#ifndef LIB_EXEC_ORDER_H
#define LIB_EXEC_ORDER_H

#include "lib/exec/node.h"

struct order {
    counter host_writes;          /* So many ranges of the caller's memory are written by incomplete nodes. */
    uint64_t host_uses;           /* So many are read or written. */
    struct timepoint last_launch; /* This is the last launch that keeps its order in the whole pool. */
};

/* Finds the dependencies of a bound node on earlier operations, and reserves what order_record needs. This
 * changes nothing that a refusal would have to undo. */
clpool_status order_prepare(struct engine *engine, struct node *node, clpool_error *error);

/* Makes a node that has just been queued known to later ones. */
void order_record(struct engine *engine, struct node *node);

/* These three are for a launch that rides on nodes which are queued already. The first leaves out
 * temporaries, reserves what the second needs, and returns false if memory has run out. */
bool order_find_buffer_uses(struct engine *engine, const struct command *command, struct dependencies *found);
void order_record_references(struct engine *engine, const struct node *node, const struct command *command);
void order_add_host_use(struct engine *engine, struct node *node, struct host_use_range *record,
                        const struct host_array *array, enum host_use use);

/* Forgets a node that is about to complete. */
void order_forget(struct engine *engine, struct node *node);

/* Adds the work that makes one of `uses`, a set of bits, of the host's bytes. Returns false if memory has run
 * out. */
bool order_find_host_uses(struct engine *engine, uintptr_t begin, uintptr_t end, unsigned uses,
                          enum wait_kind kind, struct dependencies *found);

/* Whether there is any such work. */
bool order_has_host_use(struct engine *engine, uintptr_t begin, uintptr_t end, unsigned uses);

enum {
    HOST_READS = 1U << HOST_READ | 1U << HOST_READ_AFTER_EVENT,
    HOST_WRITES = 1U << HOST_WRITE_BY_DEVICE | 1U << HOST_WRITE_BY_HOST
};

/* Returns the earlier uses of the same memory that a read or a write must follow. */
static inline unsigned host_conflicts(bool is_write) {
    return HOST_WRITES | (is_write ? HOST_READS : 1U << HOST_READ_AFTER_EVENT);
}

#endif
