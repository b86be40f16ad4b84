/* Comparing, failing, and drawing sizes and types. */
#include "tests/model/model.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Leaves without exit handlers, since other threads are still at work. */
void mismatch(const struct place *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    fprintf(stderr, "FAILED with seed %" PRIu64 " on thread %u at step %" PRIu64 " (%s): ", place->seed,
            place->thread, place->step, place->action);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void expect_bytes(const struct place *place, const char *what, const void *found, const void *model,
                  uint64_t bytes) {
    if (memcmp(found, model, bytes) == 0)
        return;
    const uint8_t *left = found, *right = model;
    uint64_t index = 0;
    while (index + 1 < bytes && left[index] == right[index])
        index++;
    mismatch(place, "byte %" PRIu64 " of %" PRIu64 " in %s is %u, not %u", index, bytes, what, left[index],
             right[index]);
}

void expect_status(struct world *world, clpool_status expected, clpool_status status, const char *call) {
    if (status != expected)
        mismatch(&world->place, "%s gave %s, not %s: %s", call, clpool_status_name(status),
                 clpool_status_name(expected), status == CLPOOL_OK ? "" : world->error.message);
}

bool accepted(struct world *world, clpool_status status, uint32_t flags) {
    if (status == CLPOOL_WOULD_BLOCK && flags & CLPOOL_NO_WAIT)
        return false;
    if (status == CLPOOL_ERROR_OUT_OF_MEMORY) {
        ledger_judge_refusal(world);
        return false;
    }
    expect_status(world, CLPOOL_OK, status, "the call");
    return true;
}

void *model_alloc(uint64_t bytes) {
    void *memory = malloc(bytes);
    if (!memory)
        abort();
    return memory;
}

void *model_alloc_aligned(uint64_t bytes, uint64_t alignment) {
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, bytes) != 0)
        abort();
    return memory;
}

void scramble(struct world *world, void *data, uint64_t bytes) {
    uint8_t *next = data;
    uint64_t bits = random_next(&world->random);
    for (; bytes >= sizeof bits; bytes -= sizeof bits, next += sizeof bits) {
        memcpy(next, &bits, sizeof bits);
        bits = random_next(&world->random);
    }
    memcpy(next, &bits, bytes);
}

uint64_t any_count(struct world *world, uint64_t most) {
    if (one_in(world, 4))
        return most;
    return 1 + up_to(world, (most - 1) >> up_to(world, 8));
}

clpool_type any_type(struct world *world) {
    static const clpool_type types[] = {CLPOOL_UINT,  CLPOOL_UINT,  CLPOOL_UINT,
                                        CLPOOL_UCHAR, CLPOOL_UCHAR, CLPOOL_RECORD_OF(12)};
    return types[up_to(world, sizeof types / sizeof *types - 1)];
}
