/* Random programs, checked against a model. Each thread owns some memory in every pool, and keeps a copy of
 * it on which it carries out each accepted operation at once. Whatever comes back from the device must equal
 * that copy. Threads share the pools, and so their blocks, queues, rings and kernels. */
#ifndef TESTS_MODEL_MODEL_H
#define TESTS_MODEL_MODEL_H

#include "clpool.h"
#include "tests/layer/layer.h"
#include "tests/layer/random.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stddef.h>

enum {
    MOST_POOLS = 8,
    LARGEST_BYTES = 256 << 10,
    BUFFERS = 6,
    IMAGES = 3,
    RECENT_OPS = 8,
    ARENA_OPS = 32,
    MOST_ENDS = 3,
    GATES = 6,
    REGISTRATIONS = 4,
    MEMS = 3,
    PAGE_BYTES = 4096,
    LARGEST_SLAB_BYTES = LARGEST_BYTES + LARGEST_BYTES / 16,
    MOST_FIXED_BYTES = 2 * LARGEST_SLAB_BYTES + 98304, /* A pool that spills has no more images and leases. */
    MOST_ITEMS = 60000, /* PoCL compiles a kernel a second time for grids of 65,535 items or more. */
    WORD = sizeof(uint32_t)
};

/* A buffer or an image of one unsigned channel, with the bytes that it must hold. */
struct memory {
    void *handle; /* null if the slot is empty */
    clpool_type type;
    uint64_t bytes;
    uint64_t shape[3]; /* of an image */
    uint8_t *model;
    uint64_t cost; /* This is what the ledger has taken for it. */
};

/* Some bytes of a buffer. */
struct span {
    struct memory *memory;
    uint64_t start, bytes;
};

/* A user event that a thread of its own completes, a short while after it is unbolted. */
struct gate {
    cl_event event; /* This is null if the slot is empty. */
    pthread_t opener;
    sem_t unbolted;
    uint32_t delay_us;
    atomic_bool is_open;
};

/* Host memory that many operations use at once, in overlapping ranges. */
struct arena {
    uint8_t *data, *model;
    clpool_staging *staging;
    clpool_op *ops[ARENA_OPS]; /* that use ordinary memory; a staging region is waited for by itself */
    uint32_t op_count;
};

/* These count bytes, and the first two only ever grow. */
struct ledger {
    _Atomic uint64_t taken, given;
    _Atomic uint64_t fixed; /* These cannot be spilled. */
    _Atomic uint64_t refusals;
};

/* This is the most that a call can need on the device. */
struct needs {
    uint64_t own;   /* These bytes are held already. */
    uint64_t added; /* These are temporaries, or a reserve. */
    bool is_reserve;
};

/* One way for a pool to move host memory. Left to itself, it goes by whether the device shares that. */
struct route {
    const char *name;
    uint32_t transfer;
    bool is_discrete; /* The device poses as one that does not. */
};

/* A pool, and what its threads share. */
struct site {
    const struct route *route;
    clpool_pool *pool;
    clpool_pool_info info;
    clpool_device_info device;
    uint64_t budget, spill_budget, registered_budget; /* Each is 0 for the default. */
    struct ledger ledger, registered;
    bool can_pin;       /* The driver can pin the caller's memory in place. */
    bool is_unhindered; /* No other setting stands in the way of a route. */
    bool is_deep;       /* The limit on operations leaves room for hundreds in flight. */
    bool is_timed;
    bool has_gates; /* The driver can keep work in flight behind a user event. */
    uint64_t compute_streams;
    clpool_stats first_stats; /* These are read before anything has been moved from registered memory. */
    clpool_stats last_stats;  /* These are read before the close. */
    clpool_kernel *mix, *shift, *image_load, *image_store;
    clpool_sampler *sampler;
    struct memory constant;
    pthread_mutex_t drainer;
};

/* Such a pool has no other way to make room. */
static inline bool site_must_compact(const struct site *site) {
    return site->budget && !site->spill_budget;
}

struct registration {
    clpool_registration *handle; /* This is null if the slot is empty. */
    struct token *token;         /* This may be null. */
    bool has_function;           /* The token returns through a release function. */
    uint64_t bytes;
};

struct own_mem {
    cl_mem memory; /* This is null once it has been given back. */
    uint64_t bytes, cost;
    uint8_t *model; /* What is read back goes behind this. */
    cl_event written, read;
};

/* What one thread owns in one pool. */
struct estate {
    struct site *site;
    struct memory buffers[BUFFERS], images[IMAGES];
    struct arena plain, pinned;
    clpool_op *recent[RECENT_OPS];
    struct registration registrations[REGISTRATIONS];
    struct own_mem mems[MEMS];
    struct gate gates[GATES];
    uint64_t gates_made;
    uint64_t given_before; /* The ledger had given this when the last call began. */
    cl_command_queue own_queue;
};

struct world {
    uint64_t random;
    struct estate estates[MOST_POOLS];
    uint32_t pool_count;
    struct estate *here; /* of the current step */
    struct place {
        uint64_t seed, step;
        uint32_t thread;
        const char *action;
    } place;
    bool uses_images, has_temporaries; /* These describe the current step. */
    bool awaits_job;                   /* The next job is waited for as soon as it has been accepted. */
    struct needs needs;
    clpool_error error;
};

/* ---- check.c ---- */

_Noreturn void mismatch(const struct place *place, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void expect_bytes(const struct place *place, const char *what, const void *found, const void *model,
                  uint64_t bytes);

#define EXPECT(status, call) expect_status(world, status, call, #call)
#define MUST(call) EXPECT(CLPOOL_OK, call)
void expect_status(struct world *world, clpool_status expected, clpool_status status, const char *call);

/* True if accepted; false for a refusal that the pool's limits or the call's flags explain. */
bool accepted(struct world *world, clpool_status status, uint32_t flags);

void *model_alloc(uint64_t bytes);
void *model_alloc_aligned(uint64_t bytes, uint64_t alignment);
void scramble(struct world *world, void *data, uint64_t bytes);

static inline uint64_t up_to(struct world *world, uint64_t most) {
    return random_up_to(&world->random, most);
}

static inline bool one_in(struct world *world, uint64_t odds) {
    return random_one_in(&world->random, odds);
}

/* From 1 to `most`, with every magnitude, and `most` itself, likely. */
uint64_t any_count(struct world *world, uint64_t most);
clpool_type any_type(struct world *world);

/* ---- ledger.c ---- */

/* What a buffer takes of the budget. */
uint64_t ledger_cost(const struct site *site, uint64_t bytes);
void ledger_take(struct site *site, uint64_t bytes);
void ledger_give(struct site *site, uint64_t bytes);

/* This much of the budget is not taken. */
uint64_t ledger_left(const struct site *site);

/* Counts memory that cannot be spilled, unless a pool that spills would have too much of that. */
bool ledger_fix(struct site *site, uint64_t bytes);
void ledger_unfix(struct site *site, uint64_t bytes);

/* These go before a call, and after its refusal for lack of memory. */
void ledger_begin_call(struct world *world, struct needs needs);
void ledger_judge_refusal(struct world *world);

/* ---- job.c ---- */

/* One submission in the making, with the views and host memory that it needs. */
struct job {
    struct world *world;
    struct token *token;
    clpool_submit submit;
    clpool_op *op;
    bool patient; /* never asks not to wait */
    bool hasty;   /* always asks not to wait */
    bool uses_plain_arena;
    struct needs needs;
    clpool_buffer *views[MOST_ENDS];
    uint32_t view_count;
    clpool_footprint footprints[MOST_ENDS];
    uint32_t footprint_count;
    cl_event event;
    struct gate *gate;
    cl_event waits[2]; /* These are the event and the gate's, as far as there are any. */
};

/* One end of a transfer, or one array of a launch. */
struct end {
    uint8_t *model; /* of the first element */
    struct memory *memory;
    clpool_buffer *buffer;
    uint64_t offset;
    clpool_host host;
};

/* The last arguments of a submission. */
#define SUBMIT(job) job_options(job), &(job)->op, &(job)->world->error
const clpool_submit *job_options(struct job *job);

/* Tells whether the submission was accepted. The model is to be updated between this and job_end. */
bool job_accepted(struct job *job, clpool_status status);
void job_end(struct job *job);

/* Notes that the job uses `bytes` of a buffer, or with null of the host's memory. */
void job_note_end(struct job *job, const struct memory *memory, uint64_t bytes);

/* Ends a job whose submission had to be refused, or one that was never submitted. */
void job_refused(struct job *job, clpool_status expected, clpool_status status);
void job_abandon(struct job *job);

/* `count` elements somewhere in the buffer, directly or through a view. */
struct end end_in_buffer(struct job *job, struct memory *memory, clpool_type type, uint64_t count);

/* A view of exactly the elements from `start` bytes on. */
struct end end_as_view(struct job *job, struct memory *memory, uint64_t start, clpool_type type,
                       uint64_t count);

/* Host memory in an arena or of the job's own; copied, lent or staging. */
struct end end_on_host(struct job *job, clpool_type type, uint64_t count, bool written);

/* Elements of the ordinary arena from `start` bytes on; or of a parcel, if the arena has too much in flight.
 */
struct end end_in_arena(struct job *job, uint64_t start, clpool_type type, uint64_t count, bool written);

/* Memory of the job's own, which is checked and freed when the token returns. */
struct end end_in_parcel(struct job *job, clpool_type type, uint64_t count, bool written);

/* The job's token, which is made on first use. It has two holders: the job, and the call that takes it. */
struct token *job_token(struct job *job);
void token_return(void *returned, clpool_status status);
bool token_has_returned(const struct token *token);
void token_drop(struct token *token);

void tokens_drain(struct site *site);
uint64_t tokens_outstanding(void);

/* ---- gates.c ---- */

/* A new gate in the current estate, which stays shut until it is unbolted, or for some tenths of a second. */
struct gate *gate_close(struct world *world);
void gate_unbolt(struct gate *gate);

/* A gate that is about to open, or has lately. */
struct gate *any_gate(struct world *world);
void gates_end(struct estate *estate);

/* ---- estate.c ---- */

void site_open(struct world *world, struct site *site, const struct route *route,
               const clpool_device_info *device, uint32_t threads);
void site_close(struct world *world, struct site *site);
void estate_open(struct world *world, struct site *site);

/* Acquires the first buffers. */
void estate_furnish(struct world *world);

/* Releases the device memory while the downloads that check it are still in flight. */
void estate_close(struct world *world);

/* Frees the ordinary arena. If that may still be registered, every pool must have been closed. */
void estate_free(struct world *world);

/* A buffer of at least `bytes`, or null. */
struct memory *any_buffer(struct world *world, struct estate *estate, uint64_t bytes);
struct memory *any_image(struct world *world);

/* The steps. Each returns false if it found nothing to work on, or was refused. */
bool step_renew_buffer(struct world *world);
bool step_renew_image(struct world *world);
bool step_adopt(struct world *world);
bool step_settle_plain(struct world *world);
bool step_settle_pinned(struct world *world);

/* ---- transfers.c ---- */

/* The model of a fill. */
void repeat(uint8_t *to, uint64_t bytes, const uint8_t *pattern, uint64_t period);

/* Each of these covers the whole memory, and waits rather than be refused. */
void memory_overwrite(struct world *world, struct memory *memory);
void memory_verify(struct world *world, struct memory *memory);

/* Uploads to, downloads or fills exactly these bytes, and ends the job. */
bool span_transfer(struct job *job, struct span span);

bool step_upload(struct world *world);
bool step_download(struct world *world);
bool step_copy(struct world *world);
bool step_copy_between_pools(struct world *world);
bool step_fill(struct world *world);
bool step_transfer_and_wait(struct world *world);
bool step_wait_in_a_loop(struct world *world);

/* Uploads the host's words to the buffer, or downloads to them, and ends the job. */
bool words_transfer(struct job *job, struct end host, struct memory *memory, bool is_upload);

/* ---- boxes.c ---- */

void image_overwrite(struct world *world, struct memory *image);
void image_verify(struct world *world, struct memory *image);
bool step_copy_rect(struct world *world);
bool step_copy_image(struct world *world);
bool step_fill_rect(struct world *world);

/* ---- launches.c ---- */

void kernels_build(struct world *world, struct site *site);

/* Launches a kernel that reads or changes exactly these words, and ends the job. */
bool span_launch(struct job *job, struct span span);

bool step_launch(struct world *world);
bool step_launch_on_footprint(struct world *world);
bool step_launch_in_a_loop(struct world *world);
bool step_launch_on_image(struct world *world);
bool step_launch_and_wait(struct world *world);
bool step_launch_in_a_burst(struct world *world);
bool step_launch_on_large_arrays(struct world *world);

/* ---- pipeline.c ---- */

bool site_allows_pipeline(const struct site *site);
bool step_pipeline(struct world *world);

/* ---- registrations.c ---- */

/* Finds out whether the site's driver can pin, and leaves nothing registered. */
bool registration_probe(struct world *world, struct site *site);

/* Releases the estate's registrations: all of them if its pool is closed, and else only some. */
void registrations_end(struct world *world, bool is_closed);

bool step_register(struct world *world);
bool step_register_for_a_moment(struct world *world);

/* ---- mems.c ---- */

bool step_mem(struct world *world);
void mems_end(struct world *world);

/* ---- routes.c ---- */

/* Each in turn, so that a few rounds have them all. */
const struct route *route_in_turn(uint64_t turn);

/* Adds up the routes that a closed pool has taken, and fails on one that its setting rules out. */
void routes_count(const struct place *place, const struct site *site);
void routes_report(void);

/* Names a route that pools were free to take and never did, or is null. */
const char *routes_gap(void);

/* ---- ranges.c ---- */

bool step_few_ranges(struct world *world);

/* Counts as carried out only if more than 64 ranges of one buffer were in flight at once. */
bool step_many_ranges(struct world *world);

/* ---- outside.c ---- */

bool step_map(struct world *world);
bool step_lend(struct world *world);
bool step_lend_view(struct world *world);
bool step_wait(struct world *world);
bool step_trim(struct world *world);
bool step_reserve(struct world *world);
bool step_fill_budget(struct world *world);
bool step_hint(struct world *world);

#endif
