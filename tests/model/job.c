/* The parts that every submission has: options, a token, and its ends in buffers and in host memory. */
#include "tests/model/model.h"

#include <stdlib.h>
#include <string.h>

/* Host memory of one job. It is overwritten and freed at the first moment that the contract allows. */
struct parcel {
    uint8_t *block, *data; /* The data end where the block does, and may start later. */
    uint8_t *model;
    uint8_t *seen; /* what `data` held at that moment */
    uint64_t bytes;
    bool lent;
};

/* The token. It may return before the job has updated the model, so whichever is later compares. */
struct token {
    struct place place;
    atomic_int holders;
    atomic_bool returned;
    struct parcel parcels[MOST_ENDS];
    uint32_t parcel_count;
};

static _Atomic uint64_t outstanding;

uint64_t tokens_outstanding(void) {
    return outstanding;
}

struct token *job_token(struct job *job) {
    if (!job->token) {
        job->token = model_alloc(sizeof *job->token);
        *job->token = (struct token){.place = job->world->place, .holders = 2};
        atomic_fetch_add_explicit(&outstanding, 1, memory_order_relaxed);
    }
    return job->token;
}

static void parcels_take_back(struct token *token, bool lent) {
    for (struct parcel *parcel = token->parcels; parcel < token->parcels + token->parcel_count; parcel++) {
        if (parcel->lent != lent)
            continue;
        memcpy(parcel->seen, parcel->data, parcel->bytes);
        explicit_bzero(parcel->data, parcel->bytes);
        free(parcel->block);
    }
}

void token_drop(struct token *token) {
    if (--token->holders > 0)
        return;
    for (struct parcel *parcel = token->parcels; parcel < token->parcels + token->parcel_count; parcel++) {
        expect_bytes(&token->place, "the operation's own host memory", parcel->seen, parcel->model,
                     parcel->bytes);
        free(parcel->model);
    }
    free(token);
    atomic_fetch_sub_explicit(&outstanding, 1, memory_order_relaxed);
}

void token_return(void *returned, clpool_status status) {
    struct token *token = returned;
    if (status != CLPOOL_OK)
        mismatch(&token->place, "the token returned with %s", clpool_status_name(status));
    if (atomic_exchange(&token->returned, true))
        mismatch(&token->place, "the token returned twice");
    parcels_take_back(token, true);
    token_drop(token);
}

bool token_has_returned(const struct token *token) {
    return token->returned;
}

void tokens_drain(struct site *site) {
    if (pthread_mutex_trylock(&site->drainer) != 0)
        return;
    clpool_record records[16];
    uint32_t count = 0;
    while (clpool_pool_drain(site->pool, CLPOOL_ARRAY(records), &count, NULL) == CLPOOL_OK && count > 0)
        for (uint32_t index = 0; index < count; index++)
            token_return(records[index].token, records[index].status);
    pthread_mutex_unlock(&site->drainer);
}

static void job_wait_for_recent_event(struct job *job) {
    struct world *world = job->world;
    clpool_op *earlier = world->here->recent[up_to(world, RECENT_OPS - 1)];
    if (earlier)
        MUST(clpool_op_event(earlier, CLPOOL_FOREVER, &job->event, &world->error));
}

const clpool_submit *job_options(struct job *job) {
    struct world *world = job->world;
    if (one_in(world, 4))
        job_token(job);
    if (!job->event && !job->hasty && one_in(world, 50))
        job_wait_for_recent_event(job);
    if (!job->hasty && world->here->site->has_gates && one_in(world, 20))
        job->gate = any_gate(world);
    job->submit = *CLPOOL_SUBMIT(.token = job->token, .label = world->place.action);
    job->submit.flags = job->hasty || (!job->patient && one_in(world, 8)) ? CLPOOL_NO_WAIT : 0;
    job->submit.release = job->token && !one_in(world, 3) ? token_return : NULL;
    job->submit.wait_events = job->waits;
    if (job->event)
        job->waits[job->submit.wait_event_count++] = job->event;
    if (job->gate)
        job->waits[job->submit.wait_event_count++] = job->gate->event;
    ledger_begin_call(world, job->needs);
    return &job->submit;
}

/* Only a wait with no timeout, for all that is in flight, pins arrays for the call. It has to come at once.
 */
static void job_await(struct job *job) {
    struct world *world = job->world;
    if (one_in(world, 2))
        MUST(clpool_op_wait(job->op, CLPOOL_FOREVER, &world->error));
    else
        MUST(clpool_pool_finish(world->here->site->pool, CLPOOL_FOREVER, &world->error));
    MUST(clpool_op_poll(job->op, &world->error));
    if (job->submit.release && !token_has_returned(job->token))
        mismatch(&world->place, "the wait ended before the token had returned");
}

bool job_accepted(struct job *job, clpool_status status) {
    if (status == CLPOOL_OK && job->world->awaits_job)
        job_await(job);
    job->world->awaits_job = false;
    if (job->token)
        parcels_take_back(job->token, false);
    if (job->patient)
        expect_status(job->world, CLPOOL_OK, status, "the submission");
    return accepted(job->world, status, job->submit.flags);
}

static void op_keep_or_drop(struct job *job) {
    struct estate *estate = job->world->here;
    if (job->uses_plain_arena) {
        estate->plain.ops[estate->plain.op_count++] = job->op;
        return;
    }
    clpool_op *dropped = job->op;
    if (one_in(job->world, 2)) {
        clpool_op **slot = &estate->recent[up_to(job->world, RECENT_OPS - 1)];
        dropped = *slot;
        *slot = job->op;
    }
    clpool_release(dropped);
}

void job_end(struct job *job) {
    while (job->view_count > 0)
        clpool_release(job->views[--job->view_count]);
    if (job->event)
        clReleaseEvent(job->event);
    if (job->token && !job->op) {
        parcels_take_back(job->token, true);
        job->token->holders--;
    }
    if (job->token)
        token_drop(job->token);
    if (job->op)
        op_keep_or_drop(job);
}

void job_abandon(struct job *job) {
    if (job->token)
        parcels_take_back(job->token, false);
    job_end(job);
}

void job_refused(struct job *job, clpool_status expected, clpool_status status) {
    expect_status(job->world, expected, status, "the submission");
    job_abandon(job);
}

/* ---- Ends ---- */

/* Any end may pass through a temporary of its size, in a step that has those. */
void job_note_end(struct job *job, const struct memory *memory, uint64_t bytes) {
    const struct site *site = job->world->here->site;
    job->needs.own += memory ? ledger_cost(site, memory->bytes) : 0;
    job->needs.added += job->world->has_temporaries ? ledger_cost(site, bytes) : 0;
}

struct end end_as_view(struct job *job, struct memory *memory, uint64_t start, clpool_type type,
                       uint64_t count) {
    struct world *world = job->world;
    job_note_end(job, memory, count * clpool_type_size(type));
    clpool_buffer **view = &job->views[job->view_count++];
    MUST(clpool_buffer_view(memory->handle, start / clpool_type_size(memory->type), type, count, NULL, view,
                            &world->error));
    return (struct end){.model = memory->model + start, .memory = memory, .buffer = *view};
}

struct end end_in_buffer(struct job *job, struct memory *memory, clpool_type type, uint64_t count) {
    struct world *world = job->world;
    uint64_t size = clpool_type_size(type);
    uint64_t spare = memory->bytes - count * size;
    struct end end = {.model = memory->model, .memory = memory, .buffer = memory->handle};
    if (type != memory->type || one_in(world, 4)) {
        uint64_t start = up_to(world, spare / WORD) * WORD;
        spare -= start;
        end = end_as_view(job, memory, start, type, count + spare / size);
    } else {
        job_note_end(job, memory, count * size);
    }
    end.offset = up_to(world, spare / size);
    end.model += end.offset * size;
    return end;
}

static uint64_t any_alignment(struct world *world) {
    return one_in(world, 4) ? 16 : world->here->site->device.alignment_bytes;
}

/* A kernel cannot use an array in place if that is misaligned for the device, for a vector or for its type.
 */
static uint64_t any_lead(struct world *world) {
    return one_in(world, 4) ? (uint64_t)1 << up_to(world, 6) : 0;
}

struct end end_in_parcel(struct job *job, clpool_type type, uint64_t count, bool written) {
    struct token *token = job_token(job);
    struct parcel *parcel = &token->parcels[token->parcel_count++];
    uint64_t bytes = count * clpool_type_size(type);
    job_note_end(job, NULL, bytes);
    uint64_t lead = any_lead(job->world);
    *parcel = (struct parcel){.block = model_alloc_aligned(lead + bytes, any_alignment(job->world)),
                              .model = model_alloc(2 * bytes),
                              .bytes = bytes};
    parcel->data = parcel->block + lead;
    parcel->seen = parcel->model + bytes;
    parcel->lent = written || one_in(job->world, 2);
    scramble(job->world, parcel->model, bytes);
    memcpy(parcel->data, parcel->model, bytes);
    uint32_t flags = parcel->lent && !written ? CLPOOL_LENT : 0;
    return (struct end){.model = parcel->model,
                        .host =
                            *CLPOOL_HOST(.flags = flags, .type = type, .data = parcel->data, .count = count)};
}

static struct end end_at(struct job *job, const struct arena *arena, uint64_t start, clpool_type type,
                         uint64_t count, uint32_t flags) {
    job_note_end(job, NULL, count * clpool_type_size(type));
    return (struct end){.model = arena->model + start,
                        .host = *CLPOOL_HOST(.flags = flags, .type = type, .data = arena->data + start,
                                             .count = count, .staging = arena->staging)};
}

struct end end_in_arena(struct job *job, uint64_t start, clpool_type type, uint64_t count, bool written) {
    const struct arena *arena = &job->world->here->plain;
    if (arena->op_count == ARENA_OPS)
        return end_in_parcel(job, type, count, written);
    job->uses_plain_arena = true;
    return end_at(job, arena, start, type, count, !written && !one_in(job->world, 4) ? CLPOOL_LENT : 0);
}

/* Most ranges start near the front, so that they overlap. */
struct end end_on_host(struct job *job, clpool_type type, uint64_t count, bool written) {
    struct world *world = job->world;
    struct estate *estate = world->here;
    bool pinned = type == CLPOOL_UINT && estate->pinned.staging && one_in(world, 3);
    if (!pinned && one_in(world, 3))
        return end_in_parcel(job, type, count, written);
    uint64_t step = one_in(world, 3) ? estate->site->device.alignment_bytes : type == CLPOOL_UCHAR ? 1 : WORD;
    uint64_t spare = LARGEST_BYTES - count * clpool_type_size(type);
    uint64_t start = up_to(world, (spare / step) >> up_to(world, 16)) * step;
    return pinned ? end_at(job, &estate->pinned, start, type, count, 0)
                  : end_in_arena(job, start, type, count, written);
}
