#include "lib/schedule/scheduler.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void enqueue(struct token_queue *queue, struct token *token) {
    token->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = token;
    queue->last = token;
}

clpool_status tokens_init(struct tokens *tokens, clpool_error *error) {
    recycler_init(&tokens->records, sizeof(struct token));
    mutex_init(&tokens->lock, RANK_TOKENS);
    tokens->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (tokens->descriptor < 0)
        return FAIL(error, CLPOOL_ERROR_OUT_OF_MEMORY, "no file descriptor is to be had for the pool: %s",
                    strerror(errno));
    return CLPOOL_OK;
}

void tokens_destroy(struct scheduler *scheduler) {
    struct tokens *tokens = &scheduler->tokens;
    for (clpool_record unread; tokens_drain_one(scheduler, &unread) == CLPOOL_OK;)
        continue;
    if (tokens->descriptor >= 0)
        close(tokens->descriptor);
    mutex_destroy(&tokens->lock);
    recycler_destroy(&tokens->records);
}

void tokens_close(struct tokens *tokens) {
    mutex_lock(&tokens->lock);
    tokens->closed = true;
    eventfd_write(tokens->descriptor, 1);
    mutex_unlock(&tokens->lock);
}

clpool_status token_reserve(struct scheduler *scheduler, void *value, clpool_release_fn release,
                            const char *label, struct token **reserved, clpool_error *error) {
    struct token *token = recycler_take(&scheduler->tokens.records);
    if (!token)
        return FAIL_HOST_MEMORY(error, "a token's record");
    *token = (struct token){.value = value, .release = release};
    spin_lock(&scheduler->domain->lock);
    clpool_status status = handle_open(scheduler->domain, HANDLE_TOKEN, label, &token->slot, error);
    if (status == CLPOOL_OK)
        token->slot->value.object = value;
    spin_unlock(&scheduler->domain->lock);
    if (status != CLPOOL_OK)
        recycler_give(&scheduler->tokens.records, token);
    *reserved = status == CLPOOL_OK ? token : NULL;
    return status;
}

void token_discard(struct scheduler *scheduler, struct token *token) {
    spin_lock(&scheduler->domain->lock);
    handle_close(scheduler->domain, token->slot);
    spin_unlock(&scheduler->domain->lock);
    recycler_give(&scheduler->tokens.records, token);
}

clpool_status tokens_drain_one(struct scheduler *scheduler, clpool_record *record) {
    struct tokens *tokens = &scheduler->tokens;
    mutex_lock(&tokens->lock);
    struct token *token = tokens->to_drain.first;
    bool closed = tokens->closed;
    eventfd_t signals;
    if (token && !(tokens->to_drain.first = token->next) && !closed)
        eventfd_read(tokens->descriptor, &signals);
    mutex_unlock(&tokens->lock);
    if (!token)
        return closed ? CLPOOL_ERROR_CLOSED : CLPOOL_PENDING;
    *record = (clpool_record){.token = token->value, .status = token->status};
    token_discard(scheduler, token);
    return CLPOOL_OK;
}

static void give_back(struct scheduler *scheduler, struct token *token, clpool_status status) {
    struct tokens *tokens = &scheduler->tokens;
    token->status = status;
    if (token->release) {
        enqueue(&tokens->to_call, token);
        atomic_store_explicit(&tokens->has_calls, true, memory_order_relaxed);
        bell_ring(&scheduler->domain->bell);
        return;
    }
    mutex_lock(&tokens->lock);
    if (!tokens->to_drain.first)
        eventfd_write(tokens->descriptor, 1);
    enqueue(&tokens->to_drain, token);
    mutex_unlock(&tokens->lock);
}

static void pass_on(struct scheduler *scheduler, struct token *token) {
    clpool_status status = token->status;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        struct mark awaited = token->awaits[lane];
        if (awaited.ticket > scheduler_settled(scheduler, lane)) {
            /* Newest first, for constant time; tokens_pass_on turns the list round. */
            token->next = awaited.step->tokens;
            awaited.step->tokens = token;
            scheduler_watch(scheduler, awaited.step);
            return;
        }
        if (awaited.ticket > atomic_load(&scheduler->lanes[lane].good))
            status = scheduler->cause.status;
    }
    give_back(scheduler, token, status);
}

static struct token *reversed(struct token *list) {
    struct token *result = NULL;
    for (struct token *next; list; list = next) {
        next = list->next;
        list->next = result;
        result = list;
    }
    return result;
}

void tokens_pass_on(struct scheduler *scheduler, struct token *list) {
    ASSERT_HELD(RANK_SCHEDULE);
    for (struct token *token = reversed(list), *next; token; token = next) {
        next = token->next;
        pass_on(scheduler, token);
    }
}

void tokens_await_progress(struct scheduler *scheduler, struct token *token) {
    token->next = scheduler->tokens.awaiting_progress;
    scheduler->tokens.awaiting_progress = token;
    if (timeline_is_idle(&scheduler->timeline) && tokens_are_all_called(&scheduler->tokens))
        tokens_note_progress(scheduler);
}

void tokens_note_progress(struct scheduler *scheduler) {
    struct token *list = reversed(scheduler->tokens.awaiting_progress);
    scheduler->tokens.awaiting_progress = NULL;
    for (struct token *next; list; list = next) {
        next = list->next;
        give_back(scheduler, list, atomic_load(&scheduler->failure));
    }
}

static void publish(struct scheduler *scheduler, uint32_t lane, uint64_t ticket) {
    atomic_store_explicit(&scheduler->lanes[lane].retired, ticket, memory_order_release);
}

void tokens_publish_retired(struct scheduler *scheduler) {
    for (uint32_t lane = 0; lane < LANES && tokens_are_all_called(&scheduler->tokens); lane++)
        publish(scheduler, lane, scheduler_settled(scheduler, lane));
}

bool tokens_call(struct scheduler *scheduler) {
    struct tokens *tokens = &scheduler->tokens;
    struct token *token = tokens->to_call.first;
    if (!token)
        return false;
    uint64_t settled[LANES];
    for (uint32_t lane = 0; lane < LANES; lane++)
        settled[lane] = scheduler_settled(scheduler, lane);
    tokens->to_call.first = NULL;
    atomic_store_explicit(&tokens->has_calls, false, memory_order_relaxed);
    tokens->calling = true;
    scheduler_unlock(scheduler);
    for (struct token *next; token; token = next) {
        next = token->next;
        struct token returned = *token;
        token_discard(scheduler, token);
        returned.release(returned.value, returned.status);
    }
    scheduler_lock(scheduler);
    tokens->calling = false;
    for (uint32_t lane = 0; lane < LANES; lane++)
        publish(scheduler, lane, settled[lane]);
    tokens_publish_retired(scheduler);
    scheduler->advances++;
    tokens_note_progress(scheduler);
    bell_ring(&scheduler->advanced);
    return true;
}
