#include "lib/exec/state.h"
#include "lib/exec/token.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void push(struct token_queue *queue, struct token *token) {
    token->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = token;
    queue->last = token;
}

static struct token *pop(struct token_queue *queue) {
    struct token *token = queue->first;
    if (token)
        queue->first = token->next;
    return token;
}

clpool_status retirement_init(struct retirement *retirement, clpool_error *error) {
    mutex_init(&retirement->lock, RANK_TOKENS);
    retirement->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (retirement->descriptor < 0)
        return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY, "no file descriptor is to be had for the pool: %s",
                    strerror(errno));
    return CLPOOL_OK;
}

void retirement_destroy(struct engine *engine) {
    struct retirement *retirement = &engine->retirement;
    ASSERT(retirement_is_done(retirement) && !retirement->awaiting_all.first);
    for (struct token *token; (token = pop(&retirement->to_drain));)
        token_discard(engine, token);
    if (retirement->descriptor >= 0)
        close(retirement->descriptor);
    mutex_destroy(&retirement->lock);
}

/* ---- A token's record ---- */

clpool_status token_reserve(struct engine *engine, void *value, clpool_release_fn release, const char *label,
                            struct token **reserved, clpool_error *error) {
    struct token *token = scratch_take(engine->parts.scratch, sizeof *token);
    if (!token)
        return FAIL_HOST_MEMORY(error, "a token's record");
    *token = (struct token){.value = value, .release = release};
    spin_lock(engine->parts.pool_lock);
    clpool_status status = handle_open(engine->parts.shard, HANDLE_TOKEN, label, &token->slot, error);
    if (status == CLPOOL_OK)
        token->slot->value.object = value;
    spin_unlock(engine->parts.pool_lock);
    if (status != CLPOOL_OK)
        scratch_give(engine->parts.scratch, token);
    *reserved = status == CLPOOL_OK ? token : NULL;
    return status;
}

void token_discard(struct engine *engine, struct token *token) {
    spin_lock(engine->parts.pool_lock);
    handle_close(engine->parts.shard, token->slot);
    spin_unlock(engine->parts.pool_lock);
    scratch_give(engine->parts.scratch, token);
}

/* ---- Giving tokens back ---- */

static void give_back(struct engine *engine, struct token *token, clpool_status status) {
    ASSERT_HELD(RANK_ENGINE);
    struct retirement *retirement = &engine->retirement;
    token->status = status;
    if (token->release) {
        push(&retirement->to_call, token);
        atomic_store_explicit(&retirement->has_calls, true, memory_order_relaxed);
        event_count_signal(engine->parts.wake);
        return;
    }
    mutex_lock(&retirement->lock);
    if (!retirement->to_drain.first)
        eventfd_write(retirement->descriptor, 1);
    push(&retirement->to_drain, token);
    mutex_unlock(&retirement->lock);
}

void token_give_back(struct engine *engine, struct token *token) {
    give_back(engine, token, activity_failure(engine->parts.activity));
}

void token_park(struct engine *engine, struct token *token, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(node->state >= NODE_QUEUED && node->state != NODE_COMPLETE);
    token->next = node->tokens;
    node->tokens = token;
    engine->retirement.parked_calls += token->release != NULL;
    waiters_watch(engine, node);
}

void tokens_give_back(struct engine *engine, struct token *parked) {
    struct token *oldest = NULL;
    for (struct token *next; parked; parked = next) {
        next = parked->next;
        parked->next = oldest;
        oldest = parked;
    }
    for (struct token *next; oldest; oldest = next) {
        next = oldest->next;
        engine->retirement.parked_calls -= oldest->release != NULL;
        token_give_back(engine, oldest);
    }
}

void retirement_note_progress(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    for (struct token *token; (token = pop(&engine->retirement.awaiting_progress));)
        token_give_back(engine, token);
}

/* ---- Retiring ---- */

static void begin_retiring(struct streams *streams) {
    LIST_EACH(link, &streams->unretired) {
        struct stream *stream = STREAM_IN(link, in_unretired);
        stream->retiring = timeline_completed(&stream->timeline);
    }
}

static void end_retiring(struct engine *engine, uint64_t serial) {
    struct link *unretired = &engine->streams.unretired;
    for (struct link *link = unretired->next, *next; link != unretired; link = next) {
        next = link->next;
        struct stream *stream = STREAM_IN(link, in_unretired);
        atomic_store_explicit(&stream->retired, stream->retiring, memory_order_release);
        if (stream->retiring == timeline_completed(&stream->timeline))
            list_unlink(link);
    }
    ASSERT(serial >= engine->retirement.retired_serial);
    engine->retirement.retired_serial = serial;
}

void retirement_note_completions(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    struct retirement *retirement = &engine->retirement;
    uint64_t serial = streams_completed_serial(&engine->streams);
    atomic_store_explicit(&engine->parts.activity->completed_serial, serial, memory_order_release);
    for (const struct token *first; (first = retirement->awaiting_all.first) && first->serial <= serial &&
                                    first->registrations <= engine->registry.ended_count;)
        token_give_back(engine, pop(&retirement->awaiting_all));
    if (retirement_is_done(retirement)) {
        begin_retiring(&engine->streams);
        end_retiring(engine, serial);
    }
}

bool retirement_call(struct engine *engine) {
    ASSERT_HELD(RANK_ENGINE);
    ASSERT(!engine->retirement.is_calling);
    struct retirement *retirement = &engine->retirement;
    struct token_queue due = retirement->to_call;
    if (!due.first)
        return false;
    uint64_t serial = streams_completed_serial(&engine->streams);
    begin_retiring(&engine->streams);
    retirement->to_call.first = NULL;
    atomic_store_explicit(&retirement->has_calls, false, memory_order_relaxed);
    retirement->is_calling = true;
    engine_unlock(engine);
    for (struct token *token; (token = pop(&due));) {
        struct token returned = *token;
        token_discard(engine, token);
        returned.release(returned.value, returned.status);
    }
    engine_lock(engine);
    retirement->is_calling = false;
    end_retiring(engine, serial);
    retirement_note_completions(engine);
    engine->waiters.wake_pending = true;
    waiters_note_advance(engine);
    return true;
}

/* ---- What the caller sees ---- */

static void await_operation(struct engine *engine, struct token *token, struct timepoint point) {
    if (!timepoint_has_passed(point))
        token_park(engine, token, streams_find_node(&engine->streams, point));
    else
        give_back(engine, token,
                  point.value <= atomic_load(&stream_of(point)->succeeded) ? CLPOOL_OK
                                                                           : engine->cause.status);
}

static void await_all_work(struct engine *engine, struct token *token) {
    ASSERT_HELD(RANK_ENGINE);
    leases_adopt_deferred(engine);
    token->serial = engine->streams.serial;
    token->registrations = counter_read(&engine->registry.released_count);
    push(&engine->retirement.awaiting_all, token);
    waiters_watch_through(engine, token->serial);
    retirement_note_completions(engine);
}

static void await_progress(struct engine *engine, struct token *token) {
    push(&engine->retirement.awaiting_progress, token);
    if (engine_is_at_rest(engine))
        retirement_note_progress(engine);
}

clpool_status token_notify(struct engine *engine, const struct receipt *receipt, uint32_t when, void *value,
                           clpool_release_fn release, clpool_error *error) {
    struct token *token;
    TRY(token_reserve(engine, value, release, "notification", &token, error));
    engine_lock(engine);
    engine_release_holds(engine);
    if (receipt)
        await_operation(engine, token, receipt->point);
    else if (when == CLPOOL_WHEN_FINISHED)
        await_all_work(engine, token);
    else
        await_progress(engine, token);
    engine_unlock(engine);
    pace_hand_over(engine);
    return CLPOOL_OK;
}

clpool_status tokens_drain_one(struct engine *engine, clpool_record *record) {
    struct retirement *retirement = &engine->retirement;
    mutex_lock(&retirement->lock);
    struct token *token = pop(&retirement->to_drain);
    bool is_closed = retirement->is_closed;
    eventfd_t signals;
    if (token && !retirement->to_drain.first && !is_closed)
        eventfd_read(retirement->descriptor, &signals);
    mutex_unlock(&retirement->lock);
    if (!token)
        return is_closed ? CLPOOL_ERROR_CLOSED : CLPOOL_PENDING;
    *record = (clpool_record){.token = token->value, .status = token->status};
    token_discard(engine, token);
    return CLPOOL_OK;
}

int tokens_descriptor(const struct engine *engine) {
    return engine->retirement.descriptor;
}

void tokens_close(struct engine *engine) {
    struct retirement *retirement = &engine->retirement;
    mutex_lock(&retirement->lock);
    retirement->is_closed = true;
    eventfd_write(retirement->descriptor, 1);
    mutex_unlock(&retirement->lock);
}
