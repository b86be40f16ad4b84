#include "lib/kernel/guard.h"

#include "lib/base/text.h"
#include "lib/transfer/fill.h"

#include <inttypes.h>

static const char guard_byte = (char)0xA7;

/* The step's scratch. The names are copies, since the program may be gone by the time it is checked. */
struct inspection {
    char found[CLPOOL_GUARD_BYTES];
    char kernel[CLPOOL_MAX_NAME], parameter[CLPOOL_MAX_NAME];
    uint32_t index;
    uint64_t buffer_bytes;
};

static bool is_guarded(const struct argument *argument) {
    const struct block *block = argument->span.block;
    return block && !block->adopted && !block_is_image(block) && argument->access & CLPOOL_WRITE;
}

static struct end guard_of(const struct argument *argument) {
    struct block *block = argument->span.block;
    return end_in_block(block, block->requested, box_packed(box_of_bytes(CLPOOL_GUARD_BYTES)));
}

clpool_status plan_guard_setting(struct plan *plan, const struct argument *argument) {
    if (!is_guarded(argument))
        return CLPOOL_OK;
    struct end guard = guard_of(argument);
    return plan_fill(plan, &guard, box_of_bytes(CLPOOL_GUARD_BYTES), (struct pattern){&guard_byte, 1});
}

static clpool_status inspect(struct scheduler *scheduler, struct step *step, clpool_status outcome,
                             clpool_error *error) {
    (void)scheduler;
    const struct inspection *inspection = step->scratch;
    for (size_t at = 0; outcome == CLPOOL_OK && at < CLPOOL_GUARD_BYTES; at++) {
        if (inspection->found[at] == guard_byte)
            continue;
        error_record(error, CLPOOL_ERROR_CORRUPT,
                     "kernel %s wrote past the end of argument %" PRIu32 " (%s): byte %" PRIu64
                     " of a buffer of %" PRIu64 " bytes",
                     inspection->kernel, inspection->index, inspection->parameter,
                     inspection->buffer_bytes + at, inspection->buffer_bytes);
        error->argument = (int32_t)inspection->index;
        return CLPOOL_ERROR_CORRUPT;
    }
    return CLPOOL_OK;
}

clpool_status plan_guard_check(struct plan *plan, const struct kernel *kernel, uint32_t index,
                               const struct argument *argument) {
    static const struct step_hooks hooks = {.finish = inspect};
    if (!is_guarded(argument))
        return CLPOOL_OK;
    struct end guard = guard_of(argument);
    struct end host = {.place = place_on_host(NULL, guard.place.pitches), .internal = true};
    struct step *step;
    TRY(plan_host_transfer(plan, &host, &guard, box_of_bytes(CLPOOL_GUARD_BYTES), &step));
    struct inspection *inspection = step_scratch(plan->scheduler, step, sizeof *inspection);
    if (!inspection)
        return FAIL_HOST_MEMORY(plan->error, "a guard");
    text_copy(inspection->kernel, sizeof inspection->kernel, kernel->name);
    text_copy(inspection->parameter, sizeof inspection->parameter, kernel->parameters[index].name);
    inspection->index = index;
    inspection->buffer_bytes = argument->span.block->requested;
    step->command.copy.to = place_on_host(inspection->found, guard.place.pitches);
    step->hooks = &hooks;
    return CLPOOL_OK;
}
