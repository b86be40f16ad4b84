#include "tests/fuzz/caller.h"
#include "tests/layer/layer.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ENTRIES = 1024, MOST_NEW = 2, UNTOUCHED = 0x5A, POLL_US = 50, MOST_POLLS = 200000 };

struct entry {
    void *handle;
    enum kind kind;
    bool live;
    void *address;
};

struct token {
    struct token *next;
    bool accepted, has_function;
    atomic_int returns;
};

static struct entry entries[MOST_ENTRIES];
static uint32_t entry_count;
static struct token *tokens;

/* The call under way. */
static struct {
    bool has_bad_handle, has_error;
    struct entry made[MOST_NEW];
    uint32_t made_count;
    void *address;
    struct token *token;
    clpool_error error;
} call;

void ledger_begin(void) {
    entry_count = 0;
    tokens = NULL;
}

/* ---- Handles ---- */

static struct entry *entry_of(const void *handle) {
    for (uint32_t index = 0; index < entry_count; index++)
        if (entries[index].handle == handle)
            return &entries[index];
    return NULL;
}

/* Counts back from the newest, and goes round if there are too few. */
static void *recent_handle(enum kind kind, uint32_t age) {
    uint32_t count = 0;
    for (uint32_t index = 0; index < entry_count; index++)
        count += entries[index].kind == kind;
    age %= count ? count : 1;
    for (uint32_t index = entry_count; index-- > 0;)
        if (entries[index].kind == kind && age-- == 0)
            return entries[index].handle;
    return NULL;
}

void *draw_spare_handle(enum kind kind) {
    void *handle = recent_handle(kind, draw_below(8));
    if (!draw_slip())
        return handle;
    void *wrong[] = {NULL, &call, (void *)UINTPTR_MAX, NULL, NULL};
    wrong[3] = recent_handle((enum kind)draw_below(KINDS), 0);
    uintptr_t flipped = draw_below(16);
    wrong[4] = (void *)((uintptr_t)handle ^ flipped << 4 * draw_below(16));
    return DRAW_FROM(wrong);
}

void *draw_handle(enum kind kind) {
    void *handle = draw_spare_handle(kind);
    const struct entry *entry = entry_of(handle);
    call.has_bad_handle |= !entry || !entry->live || entry->kind != kind;
    return handle;
}

void *new_handle(enum kind kind) {
    if (draw_slip())
        return NULL;
    struct entry *entry = &call.made[call.made_count++];
    *entry = (struct entry){.handle = &call, .kind = kind, .live = true};
    return &entry->handle;
}

void handle_forget(const void *handle) {
    struct entry *entry = entry_of(handle);
    if (entry)
        entry->live = false;
}

void **new_address(void) {
    return draw_slip() ? NULL : &call.address;
}

char *staging_address(const void *staging) {
    const struct entry *entry = entry_of(staging);
    return entry ? entry->address : NULL;
}

/* ---- Tokens ---- */

static void token_return(void *token, clpool_status status) {
    REQUIRE(status == CLPOOL_OK, "a token returned with %s", clpool_status_name(status));
    ((struct token *)token)->returns++;
}

void token_drained(void *token) {
    token_return(token, CLPOOL_OK);
}

void *new_token(clpool_release_fn *release) {
    struct token *token = call.token = room(sizeof *token);
    token->next = tokens;
    tokens = token;
    token->has_function = draw_below(2);
    *release = token->has_function ? token_return : NULL;
    return token;
}

/* ---- The end of a call ---- */

clpool_error *call_error(void) {
    call.has_error = !draw_slip();
    memset(&call.error, UNTOUCHED, sizeof call.error);
    return call.has_error ? &call.error : NULL;
}

static void check_error(const char *name, clpool_status status) {
    const clpool_error *error = &call.error;
    if (status == CLPOOL_OK) {
        REQUIRE(error->message[0] == UNTOUCHED && error->status == UNTOUCHED * 0x01010101,
                "%s succeeded, yet wrote to the error", name);
        return;
    }
    REQUIRE(error->status == status, "%s gave %s, and its error differs", name, clpool_status_name(status));
    REQUIRE(error->message[0] && memchr(error->message, 0, sizeof error->message), "%s gave no message",
            name);
}

static void keep_new_handles(const char *name, bool accepted) {
    for (struct entry *entry = call.made; entry < call.made + call.made_count; entry++) {
        REQUIRE(accepted || !entry->handle, "%s was refused, yet did not set its handle to null", name);
        if (!accepted)
            continue;
        REQUIRE(entry->handle && entry->handle != &call, "%s succeeded, yet gave no handle", name);
        REQUIRE(!entry_of(entry->handle), "%s gave a handle that has been given before", name);
        REQUIRE(entry_count < MOST_ENTRIES, "the ledger is full");
        entry->address = call.address;
        entries[entry_count++] = *entry;
    }
}

void call_end(const char *name, clpool_status status) {
    /* Bad arguments are the library's to find: they never reach the driver, and never fail the pool. */
    REQUIRE(status != CLPOOL_ERROR_FAILED && status != CLPOOL_ERROR_CORRUPT && status != CLPOOL_ERROR_DRIVER,
            "%s gave %s: %.400s", name, clpool_status_name(status), call.error.message);
    REQUIRE(status >= CLPOOL_OK && status <= CLPOOL_ERROR_LEAK, "%s gave the unknown status %d", name,
            status);
    REQUIRE(status != CLPOOL_OK || !call.has_bad_handle, "%s accepted a bad handle", name);
    if (call.has_error)
        check_error(name, status);
    keep_new_handles(name, status == CLPOOL_OK);
    if (call.token)
        call.token->accepted = status == CLPOOL_OK;
    memset(&call, 0, sizeof call);
}

/* ---- The end of an input ---- */

static void pool_check(clpool_pool *pool) {
    clpool_error error;
    clpool_status status = clpool_pool_finish(pool, CLPOOL_FOREVER, &error);
    REQUIRE(status == CLPOOL_OK || status == CLPOOL_ERROR_CLOSED, "%s", error.message);
    REQUIRE(clpool_pool_validate(pool, &error) == CLPOOL_OK, "%s", error.message);
}

/* The pools' own threads shut them down. */
static void await_shutdown(void) {
    clpool_error error;
    int polls = 0;
    while (clpool_leak_check(NULL, 0, NULL, &error) != CLPOOL_OK) {
        REQUIRE(++polls < MOST_POLLS, "%s", error.message);
        usleep(POLL_US);
    }
    for (enum layer_kind kind = 0; kind < LAYER_HOST_BLOCK; kind++) {
        while (layer_tally(kind).live > 0) {
            REQUIRE(++polls < MOST_POLLS, "a %s was leaked", layer_kind_name(kind));
            usleep(POLL_US);
        }
    }
}

void ledger_end(void) {
    for (uint32_t index = 0; index < entry_count; index++)
        if (entries[index].live && entries[index].kind == POOL)
            pool_check(entries[index].handle);
    for (uint32_t index = 0; index < entry_count; index++)
        clpool_release(entries[index].handle);
    await_shutdown();
    REQUIRE(!layer_violation(), "%s", layer_violation());
    for (const struct token *token = tokens; token; token = token->next)
        REQUIRE(token->has_function ? token->returns == token->accepted : token->returns <= token->accepted,
                "the token of a call that was %s returned %d times", token->accepted ? "accepted" : "refused",
                token->returns);
}
