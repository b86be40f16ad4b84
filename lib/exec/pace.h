/* Who goes to the driver, and when. Two threads in a driver slow each other down more than the second helps,
 * so in a burst of submissions only one goes there. That is the progress thread if data is streaming through
 * the rings or a deep pipeline, or the submitter does little but submit, and else the submitter, which then
 * also polls now and then, and may issue brief kernels in batches. What a long burst leaves undone, the next
 * wait or the progress thread sees to.
 *
 * When the progress thread makes the calls for a submitter, it drops the engine's lock for each, or for
 * a run of brief kernels, and sets `in_driver`. Meanwhile others may queue nodes, but may neither issue nor
 * complete any.
 *
 * All of it needs the engine's lock, unless it says otherwise. */
#ifndef LIB_EXEC_PACE_H
#define LIB_EXEC_PACE_H

#include "lib/base/clock.h"
#include "lib/exec/stream.h"

/* Submissions closer together than this are a burst. */
#define BURST_GAP (60 * MICROSECOND)

enum { LONG_BURST = 8 };

struct pace {
    _Atomic uint64_t submitted_at; /* This is 0 once the last submitter has turned to waiting. */
    atomic_bool is_delegated;      /* The submitter leaves the driver to the progress thread. */
    bool in_driver;
    bool was_deep;   /* A batch of operations has been in flight at once since the pool was last idle. */
    bool is_opening; /* The first nodes of a stream wait for the progress thread, which has been woken. */
    uint32_t awaiting_driver; /* So many callers wait for `in_driver` to end. */
    uint64_t burst;           /* So many submissions have come in quick succession. */
    uint64_t dense;           /* So many launches, copies or transfers have come with no pause or wait. */
    uint64_t brief; /* So many of the burst's latest are brief kernels, with no wait between them. */
    uint32_t bulk;  /* For so many more submissions, a large transfer counts as recent. */
    uint64_t polled_at, flushed_at;
    uint64_t woken_at_serial; /* The progress thread was last woken when this node was the newest. */
    uint64_t thread_wakes_at; /* This is NO_DEADLINE while the progress thread sleeps until it is woken. */
};

/* A stream of smaller transfers is bound by the driver, and a second thread only slows that down. */
static inline bool node_is_bulk_transfer(const struct node *node) {
    return node->transfer && !node->is_move && !node->is_merged && node_transfer_bytes(node) >= MIB;
}

static inline bool pace_is_long_burst(const struct pace *pace) {
    return pace->burst > LONG_BURST;
}

/* This needs no lock. */
static inline bool pace_is_delegated(const struct pace *pace) {
    return atomic_load_explicit(&pace->is_delegated, memory_order_relaxed);
}

/* Whether a submitter is likely to leave more to the progress thread in a moment. This needs no lock. */
static inline bool pace_expects_delegation(const struct pace *pace, uint64_t now) {
    return pace_is_delegated(pace) && now < counter_read(&pace->submitted_at) + BURST_GAP;
}

/* Sets going the operation that has just been queued, and begins with `first`. */
void pace_submission(struct engine *engine, const struct node *first);

static inline void pace_note_wait(struct pace *pace) {
    pace->dense = pace->brief = 0;
}

/* Flushes what has been issued. Kernels in a burst may share a later flush, if `may_defer`. A driver that
 * starts work unasked gets a flush only once in a millisecond, since each costs as much as half a launch. */
void pace_flush(struct engine *engine, bool may_defer);

/* The first comes before a call to the driver for a delegated node, and the second after it if that set
 * `in_driver`. Only the thread that is in the driver writes that, so it may read it with no lock. */
void pace_enter_driver(struct engine *engine, const struct node *node);
void pace_leave_driver(struct engine *engine);

/* Waits until the progress thread is out of the driver. That is one call or a few launches at most, since it
 * keeps the lock while anyone waits for this. */
void pace_await_driver(struct engine *engine);

/* Issues and flushes all that is on a foreign stream. What that depends on must have been issued. */
void pace_issue_now(struct engine *engine, struct stream *stream);

/* An upload, a launch and a download are few. More, or a transfer of many chunks, are a stream. */
bool pace_has_few_operations(const struct engine *engine);

/* Whether the thread that drives should copy slices between its polls. In a stream with cores to spare, its
 * time is better spent on the driver. */
bool pace_driver_copies(const struct engine *engine);

/* Whether kernels that could be issued are waiting for their batch to fill. */
bool pace_holds_batch(const struct engine *engine);

/* Whether the progress thread should act on the next thing that ends: anywhere, or on this stream. */
bool pace_wants_every_advance(const struct engine *engine);
bool pace_needs_attention(const struct engine *engine);
bool pace_stream_needs_attention(const struct engine *engine, const struct stream *stream);

/* Wakes the progress thread, unless it will wake in time anyway. */
void pace_wake_progress(struct engine *engine);

/* Makes the progress thread take over at once, for a thread that is going to sleep. This needs no lock. */
void pace_hand_over(struct engine *engine);

#endif
