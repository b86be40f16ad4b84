/* A node is one command on its way through the engine. An operation is a chain of nodes, each of which
 * depends on the one before, so the last stands for them all.
 *
 * A node belongs to the thread that submits it until it is queued. Then the engine's lock guards it. */
#ifndef LIB_EXEC_NODE_H
#define LIB_EXEC_NODE_H

#include "lib/exec/admission.h"
#include "lib/exec/dependency.h"
#include "lib/exec/stopwatch.h"
#include "lib/exec/timing_log.h"
#include "lib/memory/copy_job.h"
#include "lib/memory/pin.h"
#include "lib/memory/ring.h"
#include "lib/record/command.h"

struct engine;

enum node_state {
    NODE_RECORDED,    /* It has its command, and nothing else. */
    NODE_BOUND,       /* It has its cl_mems and its route. */
    NODE_QUEUED,      /* It has been accepted, and has its dependencies and its place on a stream. */
    NODE_ISSUED,      /* The driver has all of it. */
    NODE_DEVICE_DONE, /* The device has finished it, but the host may have bytes to copy. */
    NODE_SKIPPED,     /* It was refused, or the pool failed before the driver had all of it. */
    NODE_COMPLETE     /* Its outcome is known, as is that of everything that it depends on. */
};

enum fence_kind { FENCE_NODE, FENCE_CHUNK, FENCE_MAP, FENCE_RIDER };

/* A fence is an event on a stream. When it passes, the device has finished everything before it there. */
struct fence {
    struct fence *next;
    struct node *node;
    cl_event event;
    uint64_t number; /* A stream numbers its fences from 1. */
    enum fence_kind kind;
};

enum route {
    ROUTE_DIRECT, /* The driver gets the host's address. */
    ROUTE_OPEN,   /* It has yet to be chosen between direct and ring: see route.h. */
    ROUTE_RING,   /* The bytes pass through a pinned ring, in chunks. */
    ROUTE_MAPPED  /* The buffer is mapped, and the workers copy into it. */
};

enum host_use {
    HOST_READ,
    HOST_READ_AFTER_EVENT, /* An outside event may stand for the writing of this memory. */
    HOST_WRITE_BY_DEVICE,
    HOST_WRITE_BY_HOST,
    HOST_USES
};

/* This is memory that a node uses, and that the caller can reach meanwhile. */
struct host_use_range {
    struct range range;
    struct host_use_range *next; /* This leads through the node's. */
    enum host_use use;
    struct region *region; /* This is retained, or null. */
};

/* A launch has one of these for each wrapped array, and a read-back has one. */
struct wrapper {
    cl_mem memory;
    struct host_use_range use;
};

/* An upload or a download has this too. */
struct transfer {
    struct node *node;
    enum route route;
    struct host_use_range use;
    struct pin *pin;             /* This is borrowed, or null. */
    struct range exclusion;      /* See pins_exclude. */
    bool needs_ring;             /* The driver would refuse the caller's memory. */
    bool awaits_unpinning;       /* See call_pin.h. */
    bool holds_followers;        /* See deferral.h. */
    const struct row_list *rows; /* In a group, these stand for the host's side. See merge.h. */

    struct ring_allocation pinned_copy; /* A copied source goes here, or if the ring is full into the next. */
    void *bounce_buffer;
    bool has_digest;
    uint64_t digest;

    uint64_t cut_bytes;   /* So many bytes have been put into chunks. */
    uint32_t open_chunks; /* These have been cut, and not yet freed. */
    bool fills_ahead;     /* It is an upload that may be copied into the ring before it can be issued. */
    struct link filled;   /* These chunks of an upload have yet to be issued. */
    struct link in_queue; /* This is linked while it awaits its ring, or has more to fill ahead. */
    struct mapped_upload *mapped;
};

/* These are the outside events that a node waits for. Each is retained. */
struct outside_events {
    cl_event *events;
    uint32_t count;
};

enum { NO_GATE = UINT8_MAX };

struct node {
    struct node *next; /* This leads through the operation, and later through the stream. */
    struct command *command;
    enum node_state state;

    /* Binding sets these. */
    bool follows_outside; /* Its operation waits for outside events. */
    bool is_move;         /* The pool itself is moving a buffer. */
    bool is_merged;       /* It stands for a group of launches. */
    uint16_t wrapper_count;
    struct wrapper *wrappers;
    struct host_use_range *host_uses;
    cl_mem target, source;
    void **mapped_address;
    struct transfer *transfer;
    struct outside_events outside;
    cl_event *long_wait_list;    /* See issue_reserve_waits. */
    struct lease *lease;         /* This is set in the node that ends one. */
    char *label;                 /* This is kept only for the trace and for CLPOOL_DEBUG_LENT. */
    struct stopwatch *stopwatch; /* This is its operation's, retained; or null. */

    /* Queueing sets these. */
    struct stream *stream;
    uint64_t value;          /* This is its value on the stream's timeline. */
    uint64_t serial;         /* This numbers the nodes of all streams, in the order of submission. */
    uint32_t weight;         /* See placement.h. */
    uint64_t weight_through; /* This sums the stream's weights up to and with this node. */
    bool is_short;           /* It is soon over, even if it weighs enough to deserve a stream. */
    uint8_t gate;
    struct node *next_in_bucket, **bucket_link;

    struct node *riders; /* These launches are issued after its own. They are never queued themselves. */
    struct group *group; /* The last node of a group owns that. */

    uint32_t operations;   /* It is the last node of so many. */
    bool is_novel;         /* See variant.h. */
    bool has_handle;       /* The caller may wait for it. */
    bool is_watched;       /* A token, a sleeper or another pool waits for it. */
    struct host_load load; /* This is their share of the limits. */
    struct token *tokens;  /* The newest comes first. */

    uint64_t issued_at;
    struct fence fence; /* The node owns this event, and may have none. Its last chunk may share it. */
    struct dependencies dependencies; /* This comes last, since it need not be zeroed. */
};

/* Returns a recorded node, which lies in the command's annex. It holds nothing until it is bound, so until
 * then the caller may still destroy the command alone. */
struct node *node_of_command(struct command *command);

/* Returns the node of a new command that has room for so many references, or null. */
struct node *node_create_of_kind(struct scratch *scratch, enum command_kind kind, uint32_t most_references);

/* Notes that the node uses the host's bytes. `record` must last as long as it, and `region` may be null. */
void node_use_host(struct node *node, struct host_use_range *record, uintptr_t begin, uintptr_t end,
                   enum host_use use, struct region *region);

/* This is the only function that changes a node's state. */
static inline void node_advance(struct node *node, enum node_state next) {
    static const unsigned comes_from[] = {[NODE_BOUND] = 1U << NODE_RECORDED,
                                          [NODE_QUEUED] = 1U << NODE_BOUND,
                                          [NODE_ISSUED] = 1U << NODE_QUEUED,
                                          [NODE_DEVICE_DONE] = 1U << NODE_ISSUED,
                                          [NODE_SKIPPED] =
                                              1U << NODE_RECORDED | 1U << NODE_BOUND | 1U << NODE_QUEUED,
                                          [NODE_COMPLETE] = 1U << NODE_DEVICE_DONE | 1U << NODE_SKIPPED};
    ASSERT(comes_from[next] >> node->state & 1);
    node->state = next;
}

static ALWAYS_INLINE void node_prefetch_command(const struct node *node) {
    enum { USUAL_COMMAND_BYTES = 512 };
    prefetch_record(node + 1, USUAL_COMMAND_BYTES);
}

/* Gives back everything that a complete node holds, and its record. */
void node_destroy(struct engine *engine, struct node *node);

/* Destroys a node that was never queued. */
void node_abandon(struct engine *engine, struct node *node);

void outside_events_release(struct outside_events *outside, struct scratch *scratch);

static inline uint64_t node_transfer_bytes(const struct node *node) {
    ASSERT(node->transfer);
    return box_bytes(node->command->copy.box);
}

static inline bool node_has_route(const struct node *node, enum route route) {
    return node->transfer && node->transfer->route == route;
}

/* Whether the host is to read the node's source after outside events. It then waits for the node before it,
 * which has those. */
static inline bool node_fills_after_outside(const struct node *node) {
    return node->follows_outside && node->command->kind == COMMAND_UPLOAD && node->transfer->needs_ring;
}

/* Returns the relay that the node reads or writes, or null. */
static inline struct relay *node_relay(const struct node *node) {
    const struct resource *host = node->transfer ? &command_host_operand(node->command)->resource : NULL;
    return host && host->kind == RESOURCE_RELAY ? host->relay : NULL;
}

/* Writes the kernel's name or the kind of move, and the label, as far as the node has them. */
void node_name(const struct node *node, char name[NODE_NAME_BYTES]);

#endif
