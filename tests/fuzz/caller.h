/* A careless caller of the library, steered by the fuzzer's input. It passes stale, foreign and invented
 * handles and damaged descriptors, but keeps the rules that no library could check: its pointers are null or
 * valid. */
#ifndef TESTS_FUZZ_CALLER_H
#define TESTS_FUZZ_CALLER_H

#include "clpool.h"
#include "tests/fuzz/target.h"

#include <stdbool.h>

/* No pool gets a larger budget, so the library has no right to touch more host memory than this in one array.
 */
enum { BUDGET = 1 << 20 };

enum kind { POOL, BUFFER, IMAGE, SAMPLER, STAGING, KERNEL, OP, MAPPING, LOAN, REGISTRATION, KINDS };

/* ---- draw.c: values from the input, which reads as zeros once it is spent. Zeros give sound values. ---- */

void input_begin(const uint8_t *data, size_t bytes);
bool input_is_spent(void);

/* From 0 to `count` - 1; `count` is at most 256. */
uint32_t draw_below(uint32_t count);
#define DRAW_FROM(array) ((array)[draw_below(sizeof(array) / sizeof *(array))])

/* Whether to get the next thing wrong. */
bool draw_slip(void);

/* At most `most`, or after a slip an edge of 32 or 64 bits. */
uint64_t draw_number(uint32_t most);
uint32_t draw_enum(uint32_t most);
uint64_t draw_timeout(void);
clpool_type draw_type(void);
const char *draw_label(void);

/* Zeroed memory of exactly this size, for ASan to guard, that lasts until the input's end. */
void *room(uint64_t bytes);
void rooms_free(void);

/* Somewhere near the front of memory that all calls share, with room for any array behind it. */
void *draw_shared_memory(void);

/* Memory for `count` elements; one byte if the library has to refuse so many. */
void *room_for(clpool_type type, uint64_t count);

/* A copy of the descriptor. After a slip it is null, cut short, or has a tail. */
void *draw_descriptor(const void *sound, uint32_t size);
#define DESCRIPTOR(type, ...) ((type *)draw_descriptor(&(type){__VA_ARGS__}, sizeof(type)))

struct array {
    void *items;
    uint32_t count, stride;
};

/* The same for an array; `sound` may be null for one that the library fills. */
struct array draw_array(const void *sound, uint32_t count, uint32_t size);

/* ---- ledger.c: what the caller holds, and what each call must have done ---- */

void ledger_begin(void);

/* Releases everything, and requires that nothing is left and that every token came back. */
void ledger_end(void);

/* Mostly one of the kind's handles, which may be stale. Unless it is live, the call under way must be
 * refused. */
void *draw_handle(enum kind kind);

/* One that the library might not look at. */
void *draw_spare_handle(enum kind kind);

/* Where a call is to put a new handle. */
void *new_handle(enum kind kind);
void handle_forget(const void *handle);

/* The staging region that the call under way makes is at `*address`. */
void **new_address(void);
char *staging_address(const void *staging);

/* A token for the call under way, and the function that it returns through, if any. */
void *new_token(clpool_release_fn *release);
void token_drained(void *token);

clpool_error *call_error(void);

/* Checks what a call did against the rules that hold for all. */
void call_end(const char *name, clpool_status status);

/* ---- calls.c and submissions.c ---- */

struct call {
    const char *name;
    clpool_status (*make)(void);
};

#define CALL(function)                                                                                       \
    { #function, function }
extern const struct call plain_calls[], submitting_calls[];
extern const uint32_t plain_call_count, submitting_call_count;

/* Opens a sound pool with two buffers and an image, so that short inputs reach far. */
void calls_prepare(uint32_t transfer);

#endif
