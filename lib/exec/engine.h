/* The engine runs a pool's work. It takes recorded commands, orders them by their references, places them on
 * streams, hands them to the driver and learns when they have ended. docs/architecture.md has the whole
 * story.
 *
 * Its record is private to this folder. Other layers use this header, operation.h, lease.h, loan.h, mem.h,
 * wait.h, token.h, reclaim.h, registration.h, give_back.h, progress.h, stopwatch.h and timing_log.h. Unless
 * they say otherwise, their functions may be called on any thread, with no lock held. */
#ifndef LIB_EXEC_ENGINE_H
#define LIB_EXEC_ENGINE_H

#include "lib/base/audit.h"
#include "lib/exec/stopwatch.h"
#include "lib/exec/timing_log.h"
#include "lib/memory/bounce.h"
#include "lib/memory/staging.h"
#include "lib/resource/buffer.h"

struct engine;

/* These are the parts of a pool that its engine works with. All of them outlive it. */
struct engine_parts {
    struct device *device;
    struct block_cache *cache;
    struct buffers *buffers;
    struct staging *staging;
    struct staging *store; /* This has the homes of spilled buffers. */
    struct scratch *scratch;
    struct activity *activity;
    struct handle_shard *shard;
    struct spin *pool_lock;
    struct event_count *wake;     /* The progress thread sleeps on this, which is never freed. */
    struct event_count *advanced; /* Waiters sleep on this, which is never freed either. */
    struct timing_log *timing;    /* This is null unless the pool is traced. */
};

/* If this fails but sets `made`, engine_destroy must follow. */
clpool_status engine_create(const struct engine_parts *parts, const clpool_config *config,
                            struct engine **made, clpool_error *error);

/* Stops the workers and unpins the rings. No work may be in flight. */
void engine_close(struct engine *engine);

/* Releases the streams' queues. This is apart from closing, since a loan or a mem that outlives the pool
 * may have one. */
void engine_release_queues(struct engine *engine);
void engine_destroy(struct engine *engine);

/* Notes what has ended on the device, without waiting for anything that has not. */
void engine_poll_now(struct engine *engine);

/* Unpins the rings if nothing is in flight, and frees the bounce buffers that are kept for reuse. */
void engine_trim(struct engine *engine);

/* Counts a tick, and gives back the rings and bounce buffers that have been unused for AGE_TICKS of them.
 * Rings go only if `may_unpin` and nothing is in flight. */
void engine_age(struct engine *engine, bool may_unpin);

/* Returns whether a later tick could give anything back. This takes no lock. */
bool engine_has_cache(const struct engine *engine);

/* The relays that this pool receives take their memory from here. */
struct bounce_store *engine_bounce_store(const struct engine *engine);

/* Returns CLPOOL_OK, or the cause that failed the pool. This takes no lock. */
clpool_status engine_health(const struct engine *engine, clpool_error *error);

/* Fills in the statistics of routes, rings, workers, streams and operations. This takes no lock. */
void engine_read_stats(const struct engine *engine, clpool_stats *stats);

struct memory_levels engine_read_levels(const struct engine *engine);

/* Walks every list, and checks it against the counts. */
void engine_audit(struct engine *engine, struct audit *audit);

/* A receipt stands for an accepted operation, by the timepoint of its last node. */
struct receipt {
    struct timepoint point;
    uint64_t sequence;
};

static inline struct receipt receipt_of(const struct handle_value *value) {
    return (struct receipt){{value->object, value->timeline_value}, value->sequence};
}

/* An operation has retired once it is complete and its token has been returned. This takes no lock. */
bool receipt_has_retired(struct receipt receipt);

#endif
